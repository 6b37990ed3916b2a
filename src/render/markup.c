#include "render/markup.h"

#include "base/alloc.h"
#include "base/text.h"

#define MOST_BYTES_A_COLUMN 4

char *markup_shorten(const char *text, int width)
{
	auto_free char *printable = must(text_printable(text));
	size_t length = text_fit(printable, width);

	/* Combining marks take bytes, but no columns. */
	length = MIN(length, MOST_BYTES_A_COLUMN * (size_t)width);
	while (length && (printable[length] & 0xc0) == 0x80)
		length--;
	return must_format("%.*s%s", (int)length, printable, printable[length] ? "\u2026" : "");
}

void markup_text(FILE *out, const char *text, int width)
{
	auto_free char *shown = markup_shorten(text, width);

	for (const char *byte = shown; *byte; byte++) {
		if (strchr("&<>\"'", *byte))
			fprintf(out, "&#%d;", *byte);
		else
			fputc(*byte, out);
	}
}
