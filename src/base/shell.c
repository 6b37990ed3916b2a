#include "base/shell.h"

#include "base/alloc.h"
#include "base/text.h"

#define PLAIN_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%"

static void put_quoted(const char *word, FILE *out)
{
	fputc('\'', out);
	for (; *word; word++) {
		if (*word == '\'')
			fputs("'\\''", out);
		else
			fputc(*word, out);
	}
	fputc('\'', out);
}

static void put_escaped(const char *word, FILE *out)
{
	fputs("$'", out);
	for (const unsigned char *byte = (const unsigned char *)word; *byte; byte++) {
		if (*byte < ' ' || *byte > '~' || *byte == '\'' || *byte == '\\')
			fprintf(out, "\\%03o", *byte);
		else
			fputc(*byte, out);
	}
	fputc('\'', out);
}

char *shell_word(const char *word)
{
	if (*word && !word[strspn(word, PLAIN_BYTES)])
		return must_copy(word);
	auto_free char *printable = must(text_printable(word));
	char *text = NULL;
	size_t size;
	FILE *out = must(open_memstream(&text, &size));

	if (same_text(printable, word))
		put_quoted(word, out);
	else
		put_escaped(word, out);
	must_close_memory(out);
	return text;
}
