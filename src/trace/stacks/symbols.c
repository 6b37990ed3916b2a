#include "trace/stacks/symbols.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <dlfcn.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define MOST_SYMBOLS 1000000
#define MOST_BUILD_ID_BYTES 64
#define LONGEST_MANGLED_NAME 1024
#define LARGEST_PERF_MAP (64 * MIB)
#define MOST_JIT_FUNCTIONS 500000

int open_in_root(int root, const char *path)
{
	struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
	/* To open a device or a pipe, even for a look, would have effects. */
	auto_close int place = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
	struct stat status;

	if (place < 0 || fstat(place, &status) < 0 || !S_ISREG(status.st_mode))
		return -1;
	auto_free char *again = must_format("/proc/self/fd/%d", place);

	return open(again, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

struct elf_symbols {
	Dwfl *session;
	Dwfl_Module *module;
	Elf *elf;
	int root; /* while it is read */
	struct elf_function {
		uint64_t address;
		uint32_t size;
		int index;
	} * items;
	size_t count;
};

static int find_elf(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
		    char **path, Elf **elf)
{
	(void)module, (void)name, (void)base, (void)path;
	*elf = elf_shared(((struct elf_symbols *)*context)->elf);
	return -1;
}

/* libdw's own search would look in our mount namespace, and then ask debuginfod. */
static int find_debug_file(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
			   const char *file, const char *link, GElf_Word checksum, char **found)
{
	const struct elf_symbols *symbols = *context;
	char digits[2 * MOST_BUILD_ID_BYTES + 1];
	const unsigned char *id;
	GElf_Addr ignored;
	int size = dwfl_module_build_id(module, &id, &ignored);

	(void)name, (void)base, (void)file, (void)link, (void)checksum, (void)found;
	if (size < 2 || size > MOST_BUILD_ID_BYTES)
		return -1;
	for (size_t i = 0; i < (size_t)size; i++)
		snprintf(digits + 2 * i, sizeof("00"), "%02x", id[i]);
	auto_free char *path =
		must_format("/usr/lib/debug/.build-id/%.2s/%s.debug", digits, digits + 2);

	return open_in_root(symbols->root, path);
}

static int lowest_first(const void *left, const void *right)
{
	return COMPARE(((const struct elf_function *)left)->address,
		       ((const struct elf_function *)right)->address);
}

/* libdw would search the whole table for each address. */
static int index_functions(struct elf_symbols *symbols, struct error *error)
{
	int count = dwfl_module_getsymtab(symbols->module);

	if (count > MOST_SYMBOLS)
		return fail(error, "it has over %s symbols", COUNT_TEXT(MOST_SYMBOLS));
	for (int i = 0; i < count; i++) {
		GElf_Addr address;
		GElf_Sym symbol;
		const char *name = dwfl_module_getsym_info(symbols->module, i, &symbol, &address,
							   NULL, NULL, NULL);

		if (name && symbol.st_size && symbol.st_shndx != SHN_UNDEF &&
		    GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
			*LIST_ADD(symbols) =
				(struct elf_function){address, (uint32_t)symbol.st_size, i};
	}
	LIST_SORT(symbols, lowest_first);
	return 0;
}

/* The loader needs no sections, so a program runs well with these cut off or overwritten. */
static bool has_lost_sections(Elf *elf)
{
	GElf_Ehdr header;
	size_t count = 0;
	size_t size = 0;

	if (!gelf_getehdr(elf, &header) || !elf_rawfile(elf, &size))
		return true;
	if (header.e_shoff && (elf_getshdrnum(elf, &count) < 0 || !count))
		return true;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr place;

		if (!gelf_getshdr(section, &place))
			return true;
		if (place.sh_type != SHT_NOBITS &&
		    (place.sh_offset > size || place.sh_size > size - place.sh_offset))
			return true;
	}
	return false;
}

static int read_elf(struct elf_symbols *symbols, struct error *error)
{
	static const Dwfl_Callbacks callbacks = {find_elf, .find_debuginfo = find_debug_file};
	Dwarf_Addr bias;
	void **context;

	symbols->session = must(dwfl_begin(&callbacks));
	symbols->module = must(dwfl_report_module(symbols->session, "", 0, UINT64_MAX));
	dwfl_report_end(symbols->session, NULL, NULL);
	dwfl_module_info(symbols->module, &context, NULL, NULL, NULL, NULL, NULL, NULL);
	*context = symbols;
	if (has_lost_sections(symbols->elf) || !dwfl_module_getelf(symbols->module, &bias))
		return fail(error, "it is damaged");
	return index_functions(symbols, error);
}

struct elf_symbols *elf_symbols_read(Elf *elf, int root, struct error *error)
{
	struct elf_symbols *symbols = must_alloc(1, sizeof(*symbols));

	symbols->elf = elf;
	symbols->root = root;
	if (read_elf(symbols, error) == 0)
		return symbols;
	elf_symbols_free(symbols);
	return NULL;
}

static bool address_at(const struct elf_symbols *symbols, uint64_t offset, uint64_t *address)
{
	Dwarf_Addr bias;
	Elf *elf = dwfl_module_getelf(symbols->module, &bias);
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		*address = bias + segment.p_vaddr + offset - segment.p_offset;
		if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz)
			return true;
	}
	return false;
}

/* Cuts the parameters off a C++ name: they end in its last parenthesis. */
static void cut_parameters(char *name)
{
	char *place = strrchr(name, ')');

	if (!place || strchr(place, ':'))
		return;
	for (int depth = 0; place > name; place--) {
		depth += (*place == ')') - (*place == '(');
		if (!depth) {
			*place = '\0';
			return;
		}
	}
}

/* libstdc++ is loaded only now, as it would slow the start of every other command. */
static char *demangled(const char *name)
{
	static char *(*demangle)(const char *, char *, size_t *, int *);

	if (!starts_with(name, "_Z") || strnlen(name, LONGEST_MANGLED_NAME) == LONGEST_MANGLED_NAME)
		return NULL;
	if (!demangle)
		demangle = dlsym(dlopen("libstdc++.so.6", RTLD_LAZY), "__cxa_demangle");
	char *whole = demangle ? demangle(name, NULL, NULL, NULL) : NULL;

	if (whole)
		cut_parameters(whole);
	return whole;
}

/* Its version, and what the compiler did to it. Not every dot: Go has them in its names. */
static void cut_suffixes(char *name)
{
	static const char *const suffixes[] = {"@",	 ".isra.",     ".constprop.",
					       ".part.", ".lto_priv.", ".cold"};

	for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
		char *found = strstr(name, suffixes[i]);

		if (found && found != name)
			*found = '\0';
	}
}

static const char *name_at(const struct elf_symbols *symbols, size_t place)
{
	GElf_Addr address;
	GElf_Sym symbol;

	return dwfl_module_getsym_info(symbols->module, symbols->items[place].index, &symbol,
				       &address, NULL, NULL, NULL);
}

bool elf_symbols_find(const struct elf_symbols *symbols, uint64_t offset,
		      struct function_name *name)
{
	const char *best = NULL;
	uint64_t address;

	if (!address_at(symbols, offset, &address))
		return false;
	size_t low = LIST_COUNT_UP_TO(symbols, address, address);

	/* People know the alias with the fewest underscores: write, not __libc_write. */
	for (size_t i = low;
	     i-- > 0 && symbols->items[i].address == symbols->items[low - 1].address;) {
		const char *alias = name_at(symbols, i);

		if (alias && *alias &&
		    address - symbols->items[i].address < symbols->items[i].size &&
		    (!best || strspn(alias, "_") < strspn(best, "_")))
			best = alias;
	}
	if (!best)
		return false;
	auto_free char *plain = demangled(best);

	snprintf(name->text, sizeof(name->text), "%.*s", LONGEST_FUNCTION_NAME - 1,
		 plain ? plain : best);
	cut_suffixes(name->text);
	return true;
}

void elf_symbols_free(struct elf_symbols *symbols)
{
	if (!symbols)
		return;
	dwfl_end(symbols->session);
	free(symbols->items);
	free(symbols);
}

struct jit_function {
	uint64_t address;
	uint32_t size;
	uint32_t name; /* its place in the file */
};

static void add_jit_function(struct perf_map *map, const char *line)
{
	char *size_text;
	char *name;
	uint64_t address = strtoull(line, &size_text, 16);
	uint64_t size = strtoull(size_text, &name, 16);

	if (address && size && size <= UINT32_MAX && isblank((unsigned char)*name))
		*LIST_ADD(map) = (struct jit_function){address, (uint32_t)size,
						       (uint32_t)(map->read_until + (name - line))};
}

static void read_new_lines(struct perf_map *map)
{
	char start[sizeof("0x0123456789abcdef 0x0123456789abcdef  ")];
	size_t kept = 0;
	long place = map->read_until;

	fseek(map->file, place, SEEK_SET);
	/* A last line with no end is still being written. */
	for (int byte; !map->is_too_long && (byte = getc_unlocked(map->file)) != EOF;) {
		place++;
		map->is_too_long = place > LARGEST_PERF_MAP || map->count == MOST_JIT_FUNCTIONS;
		if (byte != '\n') {
			start[kept] = (char)byte;
			kept += kept < sizeof(start) - 1;
			continue;
		}
		start[kept] = '\0';
		add_jit_function(map, start);
		map->read_until = place;
		kept = 0;
	}
}

bool perf_map_find(struct perf_map *map, uint64_t address, struct function_name *name)
{
	char line[sizeof(name->text)];

	if (!map->file)
		return false;
	read_new_lines(map);
	/* The lines past the limit may have put other code at any address. */
	for (size_t i = map->is_too_long ? 0 : map->count; i-- > 0;) {
		if (address - map->items[i].address >= map->items[i].size)
			continue;
		if (fseek(map->file, map->items[i].name, SEEK_SET) < 0 ||
		    !fgets(line, sizeof(line), map->file))
			return false;
		snprintf(name->text, sizeof(name->text), "%s", text_trim(line));
		return *name->text;
	}
	return false;
}

void perf_map_close(struct perf_map *map)
{
	if (map->file)
		fclose(map->file);
	free(map->items);
	*map = (struct perf_map){0};
}
