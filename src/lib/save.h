/* Writes a file for the library, which reports a failure as a negative errno. */
#pragma once

#include "base/file.h"

static inline int save_text(const char *path, const char *text, size_t size)
{
	struct error error;

	if (file_replace(path, text, size, &error) < 0)
		return error.code ? -error.code : -EINVAL;
	return 0;
}
