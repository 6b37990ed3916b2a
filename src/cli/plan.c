#include "cli/partition_view.h"
#include "cli/setup_options.h"

static int plan(const struct command *command, char **argv, struct error *error)
{
	auto_session struct session session = SESSION_DEFAULTS;
	auto_notes struct notes reasons = {0};
	auto_layout struct layout layout = {0};
	const char *sysroot = NULL;
	bool json = false;
	const struct option options[] = {
		LAYOUT_OPTIONS(&session),
		CHOICE_OPTION("scope", "machine|own", &session.scope,
			      "the scope to plan for (default machine)"),
		TEXT_OPTION("sysroot", "DIR", &sysroot,
			    "plan for the machine whose /sys and /proc are in DIR"),
		JSON_OPTION(&json),
		{0},
	};

	session.scope = "machine";
	if (options_parse(command, options, argv, error) < 0 ||
	    session_survey(&session, sysroot, error) < 0 ||
	    layout_choose(&session.topology, &session.request.layout, &layout, &reasons,
			  &session.notes, error) < 0)
		return -1;
	if (json) {
		auto_json *document = document_new("plan", layout_json(&layout));

		json_put(document, "reasons", json_notes(&reasons));
		json_put(document, "warnings", json_notes(&session.notes));
		print_json(document);
	} else {
		print_layout(&layout);
		putchar('\n');
		for_each_item(reason, &reasons)
			say("%s", *reason);
	}
	tell_warnings(&session.notes);
	return 0;
}

const struct command command_plan = {
	"plan", NULL,
	"Show which CPUs setup would choose, and why. It changes nothing, and needs no root.",
	"quietcore plan --cores 1", plan};
