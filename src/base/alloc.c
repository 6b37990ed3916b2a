#include "base/alloc.h"

void *must(void *allocated)
{
	if (!allocated) {
		fputs("quietcore: out of memory\n", stderr);
		_exit(1);
	}
	return allocated;
}

void *must_alloc(size_t count, size_t size)
{
	return must(calloc(MAX(count, 1), size));
}

char *must_copy(const char *text)
{
	return must(strdup(text));
}

char *must_copy_optional(const char *text)
{
	return text ? must_copy(text) : NULL;
}

char *must_format_list(const char *format, va_list arguments)
{
	char *text;

	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	return must(text);
}

char *must_format(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = must_format_list(format, arguments);

	va_end(arguments);
	return text;
}

void must_close_memory(FILE *stream)
{
	bool failed = ferror(stream);

	if (fclose(stream) != 0 || failed)
		must(NULL);
}

/* Capacity is implied: it doubles whenever the count reaches a power of two. */
void *must_grow(void *items, size_t count, size_t size)
{
	if ((count & (count - 1)) == 0)
		items = must(reallocarray(items, MAX(2 * count, 1), size));
	memset((char *)items + count * size, 0, size);
	return items;
}
