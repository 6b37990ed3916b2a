#include "cli/options.h"
#include "session/keeper.h"
#include "spec/file.h"

static void log_line(const char *line)
{
	tell("%s", line);
}

static int keep_command(const struct command *command, char **argv, struct error *error)
{
	struct keeper_request request = {.file = DEFAULT_SPEC_FILE, .log = log_line};
	const struct option options[] = {
		FLAG_OPTION("resume", &request.resumes,
			    "keep the spec that is in force, and read the file only at SIGHUP"),
		{0},
	};
	int count = options_parse(command, options, argv, error);

	if (count < 0)
		return -1;
	if (count > 1)
		return fail_input(error, "keep takes one file, which holds every partition.");
	if (count)
		request.file = argv[0];
	return keep(&request, error);
}

const struct command command_keep = {
	"keep", "[FILE]",
	"Apply a spec file, then stay and repair any drift. SIGHUP reads the file again, and "
	"SIGTERM tears down. It needs root.",
	"sudo quietcore keep " DEFAULT_SPEC_FILE, keep_command};
