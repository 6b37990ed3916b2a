#include "import/input.h"

#include "base/alloc.h"
#include "base/units.h"

#include <iconv.h>
#include <sys/stat.h>

static const struct mark {
	const char *bytes;
	size_t size;
	const char *encoding;
} marks[] = {
	{"\xef\xbb\xbf", 3, NULL},	 {"\xff\xfe\0\0", 4, "UTF-32LE"},
	{"\0\0\xfe\xff", 4, "UTF-32BE"}, {"\xff\xfe", 2, "UTF-16LE"},
	{"\xfe\xff", 2, "UTF-16BE"},
};

static void drop_bytes(struct input *input, size_t count)
{
	input->byte_count -= count;
	memmove(input->bytes, input->bytes + count, input->byte_count);
}

static void take_byte_order_mark(struct input *input)
{
	for (const struct mark *mark = marks; mark < marks + COUNT_OF(marks); mark++) {
		if (input->byte_count < mark->size)
			continue;
		if (memcmp(input->bytes, mark->bytes, mark->size) != 0)
			continue;
		input->encoding = mark->encoding;
		drop_bytes(input, mark->size);
		return;
	}
}

static int read_bytes(struct input *input, struct error *error)
{
	while (!input->ended && input->byte_count < sizeof(input->bytes)) {
		char *free_part = input->bytes + input->byte_count;
		size_t room = sizeof(input->bytes) - input->byte_count;
		ssize_t got = TEMP_FAILURE_RETRY(read(input->fd, free_part, room));

		if (got < 0)
			return fail_input_errno(error, "it cannot be read");
		input->byte_count += (size_t)got;
		input->ended = got == 0;
	}
	return 0;
}

/* Moves *end past the text. Half a character stays in bytes, for the next read to complete. */
static int decode(struct input *input, char **end, struct error *error)
{
	size_t room = (size_t)(input->buffer + sizeof(input->buffer) - 1 - *end);
	size_t left = input->byte_count;
	char *bytes = input->bytes;

	if (!input->encoding) {
		*end = mempcpy(*end, bytes, left);
		input->byte_count = 0;
		return 0;
	}
	iconv_t converter = iconv_open("UTF-8", input->encoding);

	if ((intptr_t)converter == -1)
		return fail_errno(error, "this system cannot convert %s", input->encoding);
	size_t status = iconv(converter, &bytes, &left, end, &room);
	bool can_be_completed = errno == EINVAL && !input->ended;

	iconv_close(converter);
	if (status == SIZE_MAX && !can_be_completed)
		return fail_input(error,
				  "it starts as %s, but is damaged or cut short. Save it again as "
				  "UTF-8.",
				  input->encoding);
	drop_bytes(input, input->byte_count - left);
	return 0;
}

/* Gives the new end. */
static char *unify_line_ends(struct input *input, char *text, char *end)
{
	char *out = text;

	if (!input->after_return && !memchr(text, '\r', (size_t)(end - text)))
		return end;
	for (const char *byte = text; byte < end; byte++) {
		bool ends_pair = input->after_return && *byte == '\n';

		input->after_return = *byte == '\r';
		if (!ends_pair)
			*out++ = (char)(input->after_return ? '\n' : *byte);
	}
	return out;
}

static int append_text(struct input *input, struct error *error)
{
	char *fresh = stamps_put_back(&input->stamps, input->end);
	char *end = fresh;

	if (decode(input, &end, error) < 0)
		return -1;
	if (memchr(fresh, '\0', (size_t)(end - fresh)))
		return fail_input(
			error,
			"it is not text: it holds a NUL byte. Save it as CSV or plain text.");
	end = unify_line_ends(input, fresh, end);
	input->end = stamps_remove(&input->stamps, input->end, end, input->ended);
	*input->end = '\0';
	return 0;
}

int input_fill(struct input *input, struct error *error)
{
	while (!input->ended && input->end - input->start <= INPUT_WINDOW) {
		size_t kept = (size_t)(input->end - input->start);

		memmove(input->buffer, input->start, kept);
		input->start = input->buffer;
		input->end = input->buffer + kept;
		if (read_bytes(input, error) < 0)
			return -1;
		if (append_text(input, error) < 0)
			return -1;
	}
	return 0;
}

struct input *input_open(int fd, struct error *error)
{
	auto_free struct input *input = must_alloc(1, sizeof(*input));

	input->fd = fd;
	input->start = input->buffer;
	input->end = input->buffer;
	if (read_bytes(input, error) < 0)
		return NULL;
	take_byte_order_mark(input);
	if (append_text(input, error) < 0)
		return NULL;
	if (input_fill(input, error) < 0)
		return NULL;
	return TAKE(input);
}

int input_drop_stamps(struct input *input, struct error *error)
{
	stamps_find(&input->stamps, input->start);
	input->end = stamps_remove(&input->stamps, input->start, input->end, input->ended);
	*input->end = '\0';
	return input_fill(input, error);
}

int input_line(struct input *input, char **line, struct error *error)
{
	bool runs_low = input->end - input->start <= INPUT_WINDOW && !input->ended;

	if (runs_low && input_fill(input, error) < 0)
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
