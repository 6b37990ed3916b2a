/* The names of the kernel's functions. */
#pragma once

#include "base/common.h"

#define KALLSYMS "/proc/kallsyms"

struct symbols {
	struct symbol {
		uint64_t address;
		size_t name; /* its place in names */
	} * items;
	size_t count;
	char *names;
};

/* It stays empty if the file cannot be read, or hides its addresses. */
void symbols_load(struct symbols *symbols, const char *path);
/* The function that holds an address; "" if it is not known. */
const char *symbols_name(const struct symbols *symbols, uint64_t address);
void symbols_free(struct symbols *symbols);
#define auto_symbols CLEANUP(symbols_free)
