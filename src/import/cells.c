#include "import/cells.h"

#include "base/text.h"

static bool is_blank(char byte, char delimiter)
{
	return byte == ' ' || (byte == '\t' && delimiter != '\t');
}

static bool ends_cell(char byte, char delimiter)
{
	return !byte || byte == delimiter || (delimiter == ' ' && byte == '\t');
}

/* Moves the text to where the opening quote was. Gives what follows, and where the text ends. */
static char *unquote(char *cursor, char **end, bool *unclosed)
{
	for (*end = cursor++; *cursor; *(*end)++ = *cursor++)
		if (*cursor == '"' && *++cursor != '"')
			return cursor;
	*unclosed = true;
	return cursor;
}

void cells_split(char *line, char delimiter, struct cells *cells)
{
	size_t count = 0;

	cells->count = 0;
	cells->overflow = cells->unclosed = false;
	for (bool more = true; more; count++) {
		while (is_blank(*line, delimiter))
			line++;
		char *cell = line, *end = line;

		if (*line == '"')
			line = unquote(line, &end, &cells->unclosed);
		while (!ends_cell(*line, delimiter))
			*end++ = *line++;
		more = *line++ != '\0';
		while (end > cell && is_blank(end[-1], delimiter))
			end--;
		*end = '\0';
		while (is_blank(*cell, delimiter))
			cell++;
		if (count < MOST_CELLS)
			cells->items[count] = cell;
		if (*cell && count < MOST_CELLS)
			cells->count = count + 1;
		cells->overflow |= *cell && count >= MOST_CELLS;
	}
	cells->trailing = count > cells->count && delimiter != ' ';
}
