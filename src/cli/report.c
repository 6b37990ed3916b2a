#include "cli/emit.h"
#include "cli/read_options.h"
#include "result/allowance.h"
#include "result/compare.h"

#include <fcntl.h>

static int report(const struct command *command, char **argv, struct error *error)
{
	auto_outputs struct outputs outputs = {0};
	auto_json *results = json_array();
	struct read_words words = {0};
	const struct option options[] = {
		READ_OPTIONS(&words), MAX_CHANGE_OPTION(&outputs), OUTPUT_OPTIONS(&outputs), {0}};
	int count = options_parse(command, options, argv, error);
	struct read_options reading = read_options_of(&words);

	if (count < 0 || outputs_check(&outputs, false, error) < 0)
		return -1;
	if (count == 0)
		return fail_input(error, "report needs a file to read, or - for standard input.");
	for (char **path = argv; *path; path++) {
		bool is_stdin = same_text(*path, "-");
		auto_close int fd =
			is_stdin ? dup(STDIN_FILENO) : open(*path, O_RDONLY | O_CLOEXEC);

		if (fd < 0)
			return fail_input_errno(error, "cannot read %s", *path);
		if (outputs_spare(&outputs, is_stdin ? "/dev/stdin" : *path, error) < 0)
			return -1;
		*path = is_stdin ? "stdin" : *path;
		if (json_array_append_new(results, read_result(fd, *path, &reading, error)) < 0)
			return -1;
	}
	auto_json *result = count == 1 ? json_incref(json_array_get(results, 0))
				       : results_combine(results, argv);

	if (outputs.max_change_text && !allowance_applies_to(result))
		return fail_input(error, "--max-change needs two files with series to compare, or "
					 "one result of compare.");
	return emit(&outputs, result, error);
}

const struct command command_report = {
	"report", "FILE...",
	"Render and compare saved results. It also reads plain samples, CSV, TSV, and the files of "
	"cyclictest, oslat, rtla, HdrHistogram and hyperfine. Each file is compared with the "
	"first.",
	"quietcore report before.json after.json --output change.html", report};
