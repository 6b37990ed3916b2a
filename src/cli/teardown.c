#include "cpuset/teardown.h"
#include "cli/options.h"
#include "cli/outcome.h"
#include "session/services.h"
#include "session/status.h"

static void print_result(const struct outcome *outcome, const struct notes *remaining)
{
	auto_free char *names = notes_join(remaining, ", ");

	print_changes("Undid", outcome);
	if (outcome->released)
		say("%zu thread%s left the partitions, and run%s on.", outcome->released,
		    PLURAL(outcome->released), outcome->released == 1 ? "s" : "");
	for_each_item(slice, &outcome->lingering)
		say("Services or containers run on in %s, which no longer confines them. It goes "
		    "when the last of them stops or restarts.",
		    *slice);
	if (remaining->count)
		say("Each was read back. Still up: %s.", names);
	else if (outcome->incomplete)
		say("The partitions are gone, but the rest could not be put back: see below.");
	else if (outcome->kept.count || outcome->warnings.count)
		say("Each was read back. The machine is restored, except as noted below.");
	else
		say("Each was read back. The machine is restored.");
}

static void print_result_json(bool was_up, const struct outcome *outcome,
			      const struct notes *remaining)
{
	auto_json *document = document_new("teardown", json_object());

	json_put(document, "was_up", json_boolean(was_up));
	json_put(document, "restored", outcome_json(outcome));
	json_put(document, "remaining", json_notes(remaining));
	print_json(document);
}

static int tear_down(const struct command *command, char **argv, struct error *error)
{
	auto_outcome struct outcome outcome = {0};
	auto_notes struct notes remaining = {0};
	bool json = false;
	bool restart = false;
	const struct option options[] = {
		FLAG_OPTION("restart", &restart,
			    "restart the services that were in it, so that they leave its slice"),
		JSON_OPTION(&json),
		{0},
	};
	int count = options_parse(command, options, argv, error);
	struct teardown_request request = {.name = argv[0]};

	if (count < 0)
		return -1;
	if (count > 1)
		return fail_input(error,
				  "teardown takes one partition's name, or none for them all.");
	if (require_root("teardown", error) < 0)
		return -1;
	interrupts_catch();
	int status = restart ? teardown_and_restart(&request, &outcome, &remaining, error)
			     : teardown(&request, &outcome, &remaining, error);

	if (status >= 0 && json)
		print_result_json(status > 0, &outcome, &remaining);
	else if (status > 0)
		print_result(&outcome, &remaining);
	else if (status == 0)
		say("Nothing is set up, so nothing was changed.");
	tell_outcome(&outcome);
	return MIN(status, 0);
}

const struct command command_teardown = {"teardown", "[NAME]",
					 "Undo one partition, or everything, and verify it. It "
					 "also finishes after a crash. Programs "
					 "in the partitions run on, outside them. It needs root.",
					 "sudo quietcore teardown", tear_down};
