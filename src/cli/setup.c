#include "cli/partition_view.h"
#include "cli/setup_options.h"

static int dry_run(const struct session *session, bool json, struct error *error)
{
	auto_setup_result struct setup_result result = {0};
	auto_notes struct notes steps = {0};

	if (setup_dry_run(&session->topology, &session->request, &result, &steps, error) < 0)
		return -1;
	if (json) {
		auto_json *document =
			document_new("dry-run", layout_json(&result.partition.layout));

		json_put(document, "steps", json_notes(&steps));
		print_json(document);
	} else {
		print_layout(&result.partition.layout);
		say("Nothing was changed. Setup would, in scope %s:", session->scope);
		for_each_item(step, &steps)
			say("  %s", *step);
	}
	tell_outcome(&result.outcome);
	return 0;
}

static void print_result(const struct setup_result *result)
{
	print_layout(&result->partition.layout);
	print_changes(result->repaired ? "This layout was up already. Repairing it changed"
				       : "Changed",
		      &result->outcome);
	print_intruders(&result->health);
	if (result->partition.scope == ISOLATION_MACHINE)
		say("Isolation: machine, verified. 'quietcore teardown' puts everything back.");
	else
		say("Isolation: own. Other programs can still use these CPUs. 'quietcore teardown' "
		    "removes the cpusets.");
}

static int set_up(const struct command *command, char **argv, struct error *error)
{
	auto_session struct session session = SESSION_DEFAULTS;
	auto_setup_result struct setup_result result = {0};
	bool json = false, only_show = false;
	const struct option options[] = {
		SETUP_OPTIONS(&session),
		CHOICE_OPTION("scope", "machine|own", &session.scope,
			      "machine (the default) moves everything else off the CPUs; own only "
			      "makes cpusets for quietcore's children"),
		FLAG_OPTION("dry-run", &only_show, "print the steps, and change nothing"),
		JSON_OPTION(&json),
		{0},
	};

	session.scope = "machine";
	if (options_parse(command, options, argv, error) < 0 ||
	    session_survey(&session, NULL, error) < 0 ||
	    setup_check_request(&session.topology, &session.request, error) < 0)
		return -1;
	if (only_show)
		return dry_run(&session, json, error);
	if (require_root("setup", error) < 0)
		return -1;
	interrupts_catch(); /* it is short, and is better finished than left halfway */
	int status = setup(&session.topology, &session.request, &result, error);

	if (status == 0 && json) {
		auto_json *document =
			document_new("setup", partition_json(&result.partition, &result.health));

		json_put(document, "changed", outcome_json(&result.outcome));
		print_json(document);
	} else if (status == 0) {
		print_result(&result);
	}
	tell_outcome(&result.outcome);
	return status;
}

const struct command command_setup = {"setup", NULL,
				      "Carve the worker and load partitions. Run again with the "
				      "same layout, it repairs them. It needs root.",
				      "sudo quietcore setup --cores 1 --tune all", set_up};
