#include "trace/stacks/unwind.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "machine/tasks.h"
#include "trace/calls.h"
#include "trace/stacks/symbols.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#define MOST_FILES 512
#define MOST_SPACES 16
#define MOST_MAPPINGS 8192
#define MOST_FRAMES 96
/* Maps are read again after so long; or sooner, if a sample lies outside them. */
#define FRESH_MAPS_NS (5 * NS_PER_S)
#define REREAD_MAPS_NS (100 * NS_PER_MS)
#define VDSO "[vdso]"

/* For each of DWARF's registers, its word in a sample. */
#ifdef __aarch64__
static const uint8_t dwarf_registers[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
					  11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
					  22, 23, 24, 25, 26, 27, 28, 29, 30, 31};
#define PC_WORD 32
#else
static const uint8_t dwarf_registers[] = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16};
#define PC_WORD 16
#endif

/* A file that some process runs code from. */
struct code_file {
	struct suspect id;
	Elf *elf;		     /* NULL if it is of no use */
	struct elf_symbols *symbols; /* or NULL */
	bool is_open, is_elf;
};

struct mapping {
	uint64_t start, end, offset;
	uint64_t base;		/* where the start of its file lies; 0 if that is not mapped */
	struct code_file *file; /* NULL for a JIT's code */
};

struct address_space {
	struct unwinding *unwinding;
	pid_t process;
	uint32_t program;
	int64_t read_ns;
	int root;
	struct mapping *items; /* the executable ones, in order */
	size_t count;
	Dwfl *session;
	struct perf_map jit;
	/* While a sample is unwound. */
	const struct raw_sample *raw;
	pid_t tid; /* whose files in /proc are read */
	size_t pages, frames;
	const struct code_file *last_file;
	struct unwound_sample *sample;
};

/* Files. */

static struct code_file *file_known_as(struct unwinding *unwinding, dev_t device, ino_t inode,
				       const char *path)
{
	for_each_item(file, &unwinding->files)
		if ((*file)->id.inode == inode && (*file)->id.device == device)
			return *file;
	if (unwinding->files.count == MOST_FILES)
		return NULL;
	struct code_file *file = must_alloc(1, sizeof(*file));

	*file = (struct code_file){.id = {device, inode, ""}};
	snprintf(file->id.path, sizeof(file->id.path), "%s", path);
	/* NOLINTNEXTLINE(bugprone-sizeof-expression): it is a list of pointers */
	*LIST_ADD(&unwinding->files) = file;
	return file;
}

static bool is_shunned(const struct unwinding *unwinding, const struct suspect *file)
{
	for_each_item(shunned, unwinding->shunned)
		if (shunned->inode == file->inode && shunned->device == file->device)
			return true;
	return false;
}

/* Every process has the same, so ours will do. Its sections end it. */
static int copy_vdso(void)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const Elf64_Ehdr *image = (void *)getauxval(AT_SYSINFO_EHDR);
	int fd = image ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	if (fd >= 0)
		file_write_all(fd, image,
			       image->e_shoff + (size_t)image->e_shnum * image->e_shentsize);
	return fd;
}

/* map_files has the very file, even if it was replaced or lies in another mount namespace. */
static int open_mapped(const struct address_space *space, const struct mapping *mapping)
{
	auto_free char *link = must_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, space->tid,
					   mapping->start, mapping->end);
	struct stat status;

	if (same_text(mapping->file->id.path, VDSO))
		return copy_vdso();
	if (stat(link, &status) == 0)
		return S_ISREG(status.st_mode) ? open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
	/* The process has ended, or we are in a container. A replaced file has a suffix. */
	return open_in_root(space->root, mapping->file->id.path);
}

static void open_file(struct address_space *space, const struct mapping *mapping)
{
	struct code_file *file = mapping->file;
	char magic[SELFMAG];
	struct error error;

	*space->unwinding->reading = file->id;
	if (file->is_open)
		return;
	file->is_open = true;
	file->is_elf = true;
	if (is_shunned(space->unwinding, &file->id))
		return;
	auto_close int fd = open_mapped(space, mapping);

	if (fd < 0) {
		strings_add(&space->unwinding->notes,
			    "%.300s cannot be opened, so stacks end there, with an offset.",
			    file->id.path);
		return;
	}
	/* Some JITs keep their code in a file. */
	file->is_elf = pread(fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
	if (!file->is_elf)
		return;
	/* libdw would map it writable, and so spend our limit on the heap. */
	file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	elf_cntl(file->elf, ELF_C_FDDONE);
	file->symbols = elf_symbols_read(file->elf, space->root, &error);
	if (!file->symbols)
		strings_add(
			&space->unwinding->notes,
			"the symbols of %.300s were not read, as %s. Stacks give offsets there.",
			file->id.path, error.message);
}

/* Address spaces. */

static const struct mapping *mapping_at(const struct address_space *space, uint64_t address)
{
	for_each_item(mapping, space)
		if (address - mapping->start < mapping->end - mapping->start)
			return mapping;
	return NULL;
}

/* Each frame's file is opened before libdw asks for it. */
static int find_elf(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
		    char **path, Elf **elf)
{
	const struct code_file *file = *context;

	(void)module, (void)name, (void)base, (void)path;
	*elf = elf_shared(file->elf);
	return -1;
}

static int find_no_debug_file(Dwfl_Module *module, void **context, const char *name,
			      Dwarf_Addr base, const char *file, const char *link,
			      GElf_Word checksum, char **found)
{
	(void)module, (void)context, (void)name, (void)base, (void)file, (void)link;
	(void)checksum, (void)found;
	return -1;
}

static uint64_t first_page_of(const struct raw_sample *raw)
{
	return raw->registers[call_registers.sp] & -(uint64_t)STACK_PAGE_BYTES;
}

static bool read_stack(Dwfl *session, Dwarf_Addr address, Dwarf_Word *word, void *context)
{
	const struct address_space *space = context;
	uint64_t offset = address - first_page_of(space->raw);

	(void)session;
	if (!space->pages || offset > space->pages * STACK_PAGE_BYTES - sizeof(*word))
		return false;
	memcpy(word, (const char *)space->raw->stack + offset, sizeof(*word));
	return true;
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
	const struct raw_sample *raw = ((struct address_space *)context)->raw;

	for (size_t i = 0; i < COUNT_OF(dwarf_registers); i++) {
		size_t word = dwarf_registers[i];
		Dwarf_Word value = raw->registers[word];

		if (raw->facts.reason != SAMPLE_ASLEEP || value)
			dwfl_thread_state_registers(thread, (int)i, 1, &value);
	}
	dwfl_thread_state_register_pc(thread, raw->registers[PC_WORD]);
	return true;
}

static pid_t next_thread(Dwfl *session, void *context, void **thread)
{
	(void)session, (void)context, (void)thread;
	return 0;
}

static bool get_thread(Dwfl *session, pid_t tid, void *context, void **thread)
{
	(void)session, (void)tid;
	*thread = context;
	return true;
}

/* libdw takes the architecture from a file. */
static Elf *our_own_elf(void)
{
	static Elf *elf;

	if (!elf)
		elf = elf_begin(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), ELF_C_READ_MMAP,
				NULL);
	return elf;
}

static void start_session(struct address_space *space)
{
	static const Dwfl_Callbacks files = {find_elf, .find_debuginfo = find_no_debug_file};
	static const Dwfl_Thread_Callbacks threads = {next_thread, get_thread, read_stack,
						      .set_initial_registers = set_registers};
	uint64_t last_base = 0;

	dwfl_end(space->session);
	space->session = must(dwfl_begin(&files));
	/* Backwards, so that a file whose code is in several mappings reaches to the last. */
	for (size_t i = space->count; i-- > 0;) {
		const struct mapping *mapping = &space->items[i];
		void **context;

		if (!mapping->file || !mapping->base || mapping->base == last_base)
			continue;
		last_base = mapping->base;
		Dwfl_Module *module =
			dwfl_report_module(space->session, "", mapping->base, mapping->end);

		if (dwfl_module_info(module, &context, NULL, NULL, NULL, NULL, NULL, NULL))
			*context = mapping->file;
	}
	dwfl_report_end(space->session, NULL, NULL);
	dwfl_attach_state(space->session, our_own_elf(), space->process, &threads, space);
}

/* A line is "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH". */
static void read_maps(struct address_space *space, FILE *maps)
{
	struct {
		uint64_t address, inode;
	} base = {0};
	char line[PATH_MAX + 128];

	while (space->count < MOST_MAPPINGS && fgets(line, sizeof(line), maps)) {
		struct mapping mapping = {0};
		char *rest;

		mapping.start = strtoull(line, &rest, 16);
		mapping.end = strtoull(rest + (*rest == '-'), &rest, 16);
		if (strlen(rest) < strlen(" r-xp "))
			continue;
		bool is_code = rest[3] == 'x';

		mapping.offset = strtoull(rest + strlen(" r-xp"), &rest, 16);
		unsigned major = (unsigned)strtoul(rest, &rest, 16);
		unsigned minor = (unsigned)strtoul(rest + (*rest == ':'), &rest, 16);
		uint64_t inode = strtoull(rest, &rest, 10);
		const char *path = text_trim(rest);

		if (same_text(path, VDSO))
			inode = 1;
		if (inode && !mapping.offset)
			base = (__typeof__(base)){mapping.start, inode};
		if (!is_code)
			continue;
		if (inode) {
			mapping.file =
				file_known_as(space->unwinding, makedev(major, minor), inode, path);
			mapping.base = base.inode == inode ? base.address : 0;
		}
		*LIST_ADD(space) = mapping;
	}
}

/* Through the thread, as the first of its process may have ended. If it has, what we knew stays. */
static void refresh(struct address_space *space)
{
	auto_free char *path = must_format("/proc/%d/maps", space->tid);
	FILE *maps = fopen(path, "re");
	int first = maps ? getc(maps) : EOF;

	space->read_ns = monotonic_ns();
	if (first != EOF) {
		ungetc(first, maps);
		space->count = 0;
		read_maps(space, maps);
		start_session(space);
	}
	if (maps)
		fclose(maps);
}

static void space_free(struct address_space *space)
{
	dwfl_end(space->session);
	perf_map_close(&space->jit);
	cleanup_close(&space->root);
	free(space->items);
	free(space);
}

static struct address_space *space_of(struct unwinding *unwinding, pid_t process, pid_t tid,
				      const struct raw_sample *raw)
{
	struct address_space *space = NULL;
	size_t place = 0;

	for (; place < unwinding->spaces.count && !space; place++)
		if (unwinding->spaces.items[place]->process == process &&
		    unwinding->spaces.items[place]->program == raw->facts.program)
			space = unwinding->spaces.items[place];
	if (!space) {
		auto_free char *root = must_format("/proc/%d/root", tid);

		if (place == MOST_SPACES)
			space_free(unwinding->spaces.items[--unwinding->spaces.count]);
		space = must_alloc(1, sizeof(*space));
		*space = (struct address_space){unwinding, process, raw->facts.program,
						.root = open(root, O_PATH | O_CLOEXEC)};
		/* NOLINTNEXTLINE(bugprone-sizeof-expression): it is a list of pointers */
		*LIST_ADD(&unwinding->spaces) = space;
		place = unwinding->spaces.count;
	}
	while (--place > 0)
		unwinding->spaces.items[place] = unwinding->spaces.items[place - 1];
	unwinding->spaces.items[0] = space;
	space->tid = tid;
	bool is_known = mapping_at(space, raw->registers[PC_WORD]) != NULL;

	if (monotonic_ns() - space->read_ns > (is_known ? FRESH_MAPS_NS : REREAD_MAPS_NS))
		refresh(space);
	return space;
}

/* Frames. */

/* Anyone may write in /tmp, so it counts only if it is the program's own, or root's. */
static void open_perf_map(struct address_space *space)
{
	auto_free char *path = must_format("/tmp/perf-%d.map", task_inner_tid(space->process));
	auto_close int fd = open_in_root(space->root, path);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return;
	auto_free char *about = file_read("/proc/%d/status", space->process);

	if (!status.st_uid || (about && text_field_number(about, "Uid") == status.st_uid))
		space->jit.file = fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "r");
}

static enum frame_kind name_jit_frame(struct address_space *space, uint64_t address,
				      struct function_name *name)
{
	bool was_too_long = space->jit.is_too_long;

	if (!space->jit.file)
		open_perf_map(space);
	if (perf_map_find(&space->jit, address, name))
		return FRAME_NAMED;
	if (space->jit.is_too_long && !was_too_long)
		strings_add(&space->unwinding->notes,
			    "the perf map of process %d is too large to read, so its compiled "
			    "functions have no names.",
			    space->process);
	*name = (struct function_name){UNNAMED_JIT};
	return FRAME_JIT;
}

static bool is_system_library(const char *name)
{
	static const char *const patterns[MOST_PATTERNS] = {
		"lib[cm][.-]*", "libpthread[.-]*", "libstdc++.*", "ld-*", "\\[vdso\\]",
	};

	return patterns_match(patterns, name);
}

static enum frame_kind name_frame(struct address_space *space, const struct mapping *mapping,
				  uint64_t address, struct function_name *name)
{
	if (mapping->file)
		open_file(space, mapping);
	if (!mapping->file || !mapping->file->is_elf)
		return name_jit_frame(space, address, name);
	const struct code_file *file = mapping->file;
	uint64_t offset = address - mapping->start + mapping->offset;
	bool is_named = file->symbols && elf_symbols_find(file->symbols, offset, name);

	if (!is_named)
		snprintf(name->text, sizeof(name->text), "%.100s+%#" PRIx64,
			 basename(file->id.path), offset);
	if (is_system_library(basename(file->id.path)))
		return FRAME_SYSTEM;
	return is_named ? FRAME_NAMED : FRAME_UNNAMED;
}

/* A word that points at no code may be the program's data, and must never be shown. */
static int take_frame(Dwfl_Frame *frame, void *context)
{
	struct address_space *space = context;
	struct function_name name;
	Dwarf_Addr address;

	/* To ask whether it is a call's return address would unwind it, before its file is open. */
	if (!dwfl_frame_pc(frame, &address, NULL) || space->frames == MOST_FRAMES)
		return DWARF_CB_ABORT;
	address -= space->frames++ > 0;
	const struct mapping *mapping = mapping_at(space, address);

	if (!mapping)
		return DWARF_CB_ABORT;
	enum frame_kind kind = name_frame(space, mapping, address, &name);

	if (space->frames > 1 && mapping->file != space->last_file)
		unwound_sample_add(space->sample, FRAME_BORDER, "");
	space->last_file = mapping->file;
	return unwound_sample_add(space->sample, kind, name.text) ? DWARF_CB_OK : DWARF_CB_ABORT;
}

void unwind(struct unwinding *unwinding, const struct raw_sample *raw, size_t pages,
	    struct unwound_sample *sample)
{
	struct address_space *space = space_of(unwinding, raw->facts.process, raw->facts.tid, raw);
	pid_t parent = raw->facts.forked_from;

	/* A child that serves one request may be gone before its maps are read. */
	if (!space->session && parent)
		space = space_of(unwinding, parent, parent, raw);
	*sample = (struct unwound_sample){.facts = raw->facts};
	memcpy(sample->kernel, raw->kernel, sizeof(sample->kernel));
	space->raw = raw;
	space->pages = pages;
	space->frames = 0;
	space->sample = sample;
	if (space->session)
		dwfl_getthread_frames(space->session, raw->facts.tid, take_frame, space);
	unwinding->reading->inode = 0;
}

size_t sample_sleeper(pid_t tid, struct raw_sample *raw)
{
	struct call call;
	uint64_t pc;
	size_t pages = 0;

	if (!call_read(tid, &call, &pc))
		return 0;
	memset(raw, 0, offsetof(struct raw_sample, stack));
	raw->facts = (struct sample_facts){.tid = tid,
					   .process = task_process(tid),
					   .call = call.number,
					   .reason = SAMPLE_ASLEEP};
	raw->registers[call_registers.sp] = call.sp;
	raw->registers[PC_WORD] = pc;
	for (; pages < STACK_PAGES; pages++) {
		struct iovec ours = {raw->stack[pages], STACK_PAGE_BYTES};
		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		struct iovec theirs = {(void *)(first_page_of(raw) + pages * STACK_PAGE_BYTES),
				       STACK_PAGE_BYTES};

		if (process_vm_readv(tid, &ours, 1, &theirs, 1, 0) != STACK_PAGE_BYTES)
			break;
	}
	return pages;
}
