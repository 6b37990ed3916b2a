/* Allocation that ends the program when memory is out. The public library must not reach it. */
#pragma once

#include "base/common.h"

#include <stdarg.h>

void *must(void *allocated) __attribute__((returns_nonnull));
void *must_alloc(size_t count, size_t size) __attribute__((returns_nonnull));
char *must_copy(const char *text) __attribute__((returns_nonnull));
/* NULL for NULL. */
char *must_copy_optional(const char *text);
char *must_format(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));
char *must_format_list(const char *format, va_list arguments) __attribute__((returns_nonnull));
void *must_grow(void *items, size_t count, size_t size) __attribute__((returns_nonnull));
/* Closes a stream from open_memstream, whose text is then whole. */
void must_close_memory(FILE *stream);

/* Appends one zeroed item to a list and gives its address. */
#define LIST_ADD(list)                                                                             \
	((list)->items = must_grow((list)->items, (list)->count, sizeof(*(list)->items)),          \
	 &(list)->items[(list)->count++])

#define LIST_SORT(list, compare)                                                                   \
	((list)->count ? qsort((list)->items, (list)->count, sizeof(*(list)->items), compare)      \
		       : (void)0)

/* In a list that is sorted by a member, how many items have that at or below a value. */
#define LIST_COUNT_UP_TO(list, member, value)                                                      \
	({                                                                                         \
		size_t low_ = 0;                                                                   \
		for (size_t high_ = (list)->count; low_ < high_;) {                                \
			size_t middle_ = (low_ + high_) / 2;                                       \
			if ((list)->items[middle_].member <= (value))                              \
				low_ = middle_ + 1;                                                \
			else                                                                       \
				high_ = middle_;                                                   \
		}                                                                                  \
		low_;                                                                              \
	})
