#include "import/read.h"

#include "base/alloc.h"
#include "base/text.h"

static json_t *read_json(struct input *input, struct error *error)
{
	auto_free char *text = input_rest(input, LARGEST_JSON, "JSON", error);

	if (!text)
		return NULL;
	if (is_rt_tests_json(text))
		return read_rt_tests_json(text, error);
	auto_json *document = parse_json(text, error);

	return !document || check_saved_result(document, error) < 0 ? NULL : TAKE(document);
}

static json_t *read_plain(struct input *input, const char *name, const struct read_options *options,
			  struct error *error)
{
	auto_free struct series *series = must_alloc(1, sizeof(*series));
	auto_notes struct notes notes = {0};
	int found = read_samples(input, options, series, &notes, error);

	if (found == 0)
		error_set(
			error, true, 0,
			"it holds no samples, and is no result of quietcore, cyclictest or oslat.");
	if (found <= 0)
		return NULL;
	json_t *result = result_new("samples");

	result_add_series(result, basename(name), series);
	result_add_notes(result, &notes);
	return result;
}

/* Not a title such as "[run 3]", nor a list such as Python prints. */
static bool looks_like_json(const char *head)
{
	head += strspn(head, " \t\n");
	if (strstr(head, "\"schema\":") || is_rt_tests_json(head))
		return true;
	if (*head != '[')
		return *head == '{';
	head += 1 + strspn(head + 1, " \t\n");
	return *head && strchr("[{\"", *head);
}

json_t *read_result(int fd, const char *name, const struct read_options *options,
		    struct error *error)
{
	auto_free struct input *input = input_open(fd, error);
	json_t *result = NULL;

	if (input && input_drop_stamps(input, error) < 0)
		free(TAKE(input));
	if (input && looks_like_json(input->start))
		result = read_json(input, error);
	else if (input && is_cyclictest_histogram(input->start))
		result = read_cyclictest_histogram(input, options, error);
	else if (input)
		result = read_plain(input, name, options, error);
	if (!result)
		error_prepend(error, "%s: ", name);
	return result;
}
