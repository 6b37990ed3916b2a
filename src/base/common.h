/* Cleanup attributes and small macros. Cleanups free memory and descriptors, never system state. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define CLEANUP(function) __attribute__((cleanup(function)))

/* A count that could not be measured. It becomes null in JSON. */
#define UNAVAILABLE (-1)

/* Any list here is a struct with the members items and count. */
#define for_each_item(item, list)                                                                  \
	for (__auto_type item = (list)->items; (item) && (item) < (list)->items + (list)->count;   \
	     (item)++)

/* Walks the non-empty lines of text, which it cuts up. */
#define for_each_line(line, text)                                                                  \
	for (char *line##_rest = NULL, *(line) = strtok_r(text, "\n", &line##_rest); (line);       \
	     (line) = strtok_r(NULL, "\n", &line##_rest))

static inline void cleanup_free(void *pointer)
{
	int saved = errno;

	free(*(void **)pointer);
	errno = saved;
}

static inline void cleanup_close(const int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	errno = saved;
}

static inline void cleanup_closedir(DIR **folder)
{
	if (*folder)
		closedir(*folder);
}

/* readdir, to which a folder that could not be opened is empty. */
static inline struct dirent *next_dirent(DIR *folder)
{
	return folder ? readdir(folder) : NULL;
}

#define auto_free CLEANUP(cleanup_free)
#define auto_close CLEANUP(cleanup_close)
#define auto_closedir CLEANUP(cleanup_closedir)

/* Takes a pointer out of a variable that would otherwise clean it up. */
#define TAKE(pointer)                                                                              \
	({                                                                                         \
		__typeof__(pointer) taken = (pointer);                                             \
		(pointer) = NULL;                                                                  \
		taken;                                                                             \
	})

static inline bool same_text(const char *left, const char *right)
{
	return left && right && strcmp(left, right) == 0;
}

static inline bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text);

	return length >= strlen(suffix) && same_text(text + length - strlen(suffix), suffix);
}

static inline int64_t count_since(int64_t now, int64_t before)
{
	return now < 0 || before < 0 ? UNAVAILABLE : now - before;
}

static inline int64_t count_sum(int64_t left, int64_t right)
{
	return left < 0 || right < 0 ? UNAVAILABLE : left + right;
}

/* The sign of left - right, for qsort. */
#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

static inline int doubles_ascending(const void *left, const void *right)
{
	return COMPARE(*(const double *)left, *(const double *)right);
}
