#include "import/input.h"

#include "base/alloc.h"
#include "base/units.h"

#include <sys/stat.h>

/* Characters beyond the first plane matter to no reader, and become '?'. */
static char *put_unit(char *out, unsigned unit)
{
	if (unit >= 0xd800 && unit <= 0xdfff)
		unit = '?';
	if (unit >= 0x800) {
		*out++ = (char)(0xe0 | unit >> 12);
		*out++ = (char)(0x80 | (unit >> 6 & 0x3f));
	} else if (unit >= 0x80) {
		*out++ = (char)(0xc0 | unit >> 6);
	}
	*out++ = (char)(unit < 0x80 ? unit : 0x80 | (unit & 0x3f));
	return out;
}

static char *decode_utf16(struct input *input, const unsigned char *bytes, size_t size)
{
	bool little = input->encoding == ENCODING_UTF16_LITTLE;
	char *out = input->end;

	for (size_t i = 0; i < size; i++) {
		input->carried[input->carried_count++] = bytes[i];
		if (input->carried_count < 2)
			continue;
		out = put_unit(out,
			       (unsigned)input->carried[little] << 8 | input->carried[!little]);
		input->carried_count = 0;
	}
	return out;
}

static int append(struct input *input, const unsigned char *bytes, size_t size, struct error *error)
{
	char *end = input->encoding == ENCODING_UTF8 ? mempcpy(input->end, bytes, size)
						     : decode_utf16(input, bytes, size);
	size_t added = (size_t)(end - input->end);

	if (memchr(input->end, '\0', added))
		return fail_input(
			error,
			"it is not text: it holds a NUL byte. Save it as CSV or plain text.");
	if (!input->after_return && !memchr(input->end, '\r', added))
		input->end = end;
	for (const char *byte = input->end; byte < end; byte++) {
		bool ends_pair = input->after_return && *byte == '\n';

		input->after_return = *byte == '\r';
		if (!ends_pair)
			*input->end++ = (char)(input->after_return ? '\n' : *byte);
	}
	*input->end = '\0';
	return 0;
}

static ssize_t read_fully(int fd, unsigned char *bytes, size_t size, struct error *error)
{
	size_t done = 0;

	for (ssize_t got = 1; got > 0 && done < size; done += (size_t)got)
		if ((got = TEMP_FAILURE_RETRY(read(fd, bytes + done, size - done))) < 0)
			return fail_input_errno(error, "it cannot be read");
	return (ssize_t)done;
}

int input_fill(struct input *input, struct error *error)
{
	unsigned char bytes[INPUT_WINDOW];

	while (!input->ended && input->end - input->start <= INPUT_WINDOW) {
		size_t kept = (size_t)(input->end - input->start);
		ssize_t got = read_fully(input->fd, bytes, sizeof(bytes), error);

		memmove(input->buffer, input->start, kept);
		input->start = input->buffer;
		input->end = input->buffer + kept;
		if (got < 0 || append(input, bytes, (size_t)got, error) < 0)
			return -1;
		input->ended = (size_t)got < sizeof(bytes);
	}
	return 0;
}

struct input *input_open(int fd, struct error *error)
{
	auto_free struct input *input = must_alloc(1, sizeof(*input));
	unsigned char first[4] = {0};
	ssize_t got = read_fully(fd, first, sizeof(first), error);
	size_t mark = 0;

	input->fd = fd;
	input->start = input->end = input->buffer;
	if (memcmp(first, "\xef\xbb\xbf", 3) == 0) {
		mark = 3;
	} else if (memcmp(first, "\xff\xfe", 2) == 0 || memcmp(first, "\xfe\xff", 2) == 0) {
		input->encoding = first[0] == 0xff ? ENCODING_UTF16_LITTLE : ENCODING_UTF16_BIG;
		mark = 2;
	}
	if (got < 0 || append(input, first + mark, (size_t)got - mark, error) < 0 ||
	    input_fill(input, error) < 0)
		return NULL;
	return TAKE(input);
}

int input_line(struct input *input, char **line, struct error *error)
{
	if (input->end - input->start <= INPUT_WINDOW && !input->ended &&
	    input_fill(input, error) < 0)
		return -1;
	if (input->start == input->end)
		return 0;
	char *end = strchrnul(input->start, '\n');

	input->line++;
	if (end - input->start > INPUT_WINDOW)
		return fail_input(error, "line %" PRId64 " is longer than the limit of %s.",
				  input->line, SIZE_TEXT(INPUT_WINDOW));
	*line = input->start;
	input->start = MIN(end + 1, input->end);
	*end = '\0';
	return 1;
}

char *input_rest(struct input *input, size_t limit, const char *what, struct error *error)
{
	auto_free char *text = NULL;
	struct stat file = {0};
	size_t size = 0;

	fstat(input->fd, &file);
	while ((size_t)file.st_size <= limit && size <= limit) {
		size_t more = (size_t)(input->end - input->start);

		text = must(realloc(text, size + more + 1));
		memcpy(text + size, input->start, more + 1);
		size += more;
		input->start = input->end;
		if (input->ended && size <= limit)
			return TAKE(text);
		if (input_fill(input, error) < 0)
			return NULL;
	}
	error_set(error, true, 0, "it is larger than the limit of %s for %s.", SIZE_TEXT(limit),
		  what);
	return NULL;
}
