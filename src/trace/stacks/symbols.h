/*
 * Names for a program's addresses: from its ELF files, and from the list that a JIT keeps. Both are
 * untrusted, so only the unwinder's process may use this.
 */
#pragma once

#include "base/error.h"

#include <libelf.h>

#define LONGEST_FUNCTION_NAME 160

struct function_name {
	char text[LONGEST_FUNCTION_NAME];
};

/* Opens a regular file below a process's root, which no link leads out of. -1 on failure. */
int open_in_root(int root, const char *path);

/* Another reference to it, for libdw to own. */
static inline Elf *elf_shared(Elf *elf)
{
	return elf ? elf_begin(-1, ELF_C_READ_MMAP, elf) : NULL;
}

struct elf_symbols;

/* Separate debug files are looked for below root, and nowhere else. */
struct elf_symbols *elf_symbols_read(Elf *elf, int root, struct error *error);
/* False if no function lies at this offset in the file. */
bool elf_symbols_find(const struct elf_symbols *symbols, uint64_t offset,
		      struct function_name *name);
void elf_symbols_free(struct elf_symbols *symbols);

/* A line for each function: its address and size in hex, and its name. All zeros is none. */
struct perf_map {
	FILE *file;
	long read_until;
	bool is_too_long;
	struct jit_function *items;
	size_t count;
};

/* Takes in the lines that have been added since the last call. The latest for an address wins. */
bool perf_map_find(struct perf_map *map, uint64_t address, struct function_name *name);
void perf_map_close(struct perf_map *map);
