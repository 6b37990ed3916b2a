#include "cli/emit.h"
#include "cli/partition_view.h"
#include "render/terminal.h"

static void print_status(const struct partition *partition, const struct health *health)
{
	if (partition->scope != ISOLATION_NONE) {
		print_layout(&partition->layout);
		print_intruders(health);
	}
	if (health->problems.count) {
		terminal_emphasise(stdout, EMPHASIS_BAD, "The isolation no longer holds:");
		for_each_item(problem, &health->problems)
			terminal_paragraph(stdout, "  - ", *problem);
		say("'quietcore setup' with the same layout repairs it; 'quietcore teardown' "
		    "restores the machine.");
	} else if (partition->scope == ISOLATION_NONE) {
		say("Nothing is set up.");
	} else {
		say("Isolation: %s. It holds%s.", isolation_name(partition->scope),
		    partition->scope == ISOLATION_OWN
			    ? ", but in this scope other programs may use the CPUs"
			    : "");
	}
}

static int status(const struct command *command, char **argv, struct error *error)
{
	auto_outputs struct outputs outputs = {0};
	auto_partition struct partition partition = {0};
	auto_health struct health health = {0};
	auto_notes struct notes warnings = {0};
	const struct option options[] = {
		JSON_OPTION(&outputs.json),
		LIST_OPTION("output", "FILE", &outputs.paths,
			    "also write .json or .prom; may be repeated"),
		{0},
	};

	if (options_parse(command, options, argv, error) < 0 ||
	    outputs_check(&outputs, true, error) < 0 ||
	    partition_find(&partition, &warnings, error) < 0)
		return -1;
	health_check_groups(&partition, &health);
	if (partition.scope != ISOLATION_NONE)
		health_check_intruders(&partition, &health);
	if (partition.scope != ISOLATION_NONE && geteuid() != 0)
		notes_add(&warnings, "only root can read the journal, which tells whether IRQs are "
				     "movable and whether setup finished.");
	auto_json *document = document_new("status", partition_json(&partition, &health));
	int written = outputs_write_files(&outputs, document, error);

	if (outputs.json)
		print_json(document);
	else
		print_status(&partition, &health);
	tell_warnings(&warnings);
	return written < 0 ? -1 : health.problems.count ? EXIT_BAD_VERDICT : 0;
}

const struct command command_status = {
	"status", NULL,
	"Show what is set up, and whether it still holds. It names who can still run on the "
	"worker's CPUs, and exits 3 once the isolation is broken.",
	"quietcore status --json", status};
