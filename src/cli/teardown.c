#include "cli/options.h"
#include "cli/partition_view.h"
#include "cpuset/undo.h"

static void print_result(const struct outcome *outcome)
{
	print_changes("Undid", outcome);
	if (outcome->released)
		say("%zu thread%s left the partitions, and run%s on.", outcome->released,
		    PLURAL(outcome->released), outcome->released == 1 ? "s" : "");
	if (outcome->kept.count || outcome->warnings.count)
		say("Each was read back. The machine is restored, except as noted below.");
	else
		say("Each was read back. The machine is restored.");
}

static int tear_down(const struct command *command, char **argv, struct error *error)
{
	auto_outcome struct outcome outcome = {0};
	bool json = false;
	const struct option options[] = {JSON_OPTION(&json), {0}};

	if (options_parse(command, options, argv, error) < 0 || require_root("teardown", error) < 0)
		return -1;
	interrupts_catch();
	int status = teardown(0, &outcome, error);

	if (status >= 0 && json) {
		auto_json *document =
			document_new("teardown", json_pack("{sbso}", "was_up", status, "restored",
							   outcome_json(&outcome)));

		print_json(document);
	} else if (status > 0) {
		print_result(&outcome);
	} else if (status == 0) {
		say("Nothing is set up, so nothing was changed.");
	}
	tell_outcome(&outcome);
	return MIN(status, 0);
}

const struct command command_teardown = {
	"teardown", NULL,
	"Undo setup, and verify it. It also finishes after a crash. Programs in the partitions run "
	"on, outside them. It needs root.",
	"sudo quietcore teardown", tear_down};
