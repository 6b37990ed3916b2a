/* Turns bytes into a file that a reader can be given, for the fuzzers and the unit tests. */
#pragma once

#include "base/file.h"

#include <sys/mman.h>

/* Gives a descriptor at the start of the bytes. The caller closes it. */
static inline int file_holding(const void *bytes, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	if (file_write_all(fd, bytes, size) < 0)
		abort();
	if (lseek(fd, 0, SEEK_SET) < 0)
		abort();
	return fd;
}
