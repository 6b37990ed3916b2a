#include "cli/options.h"
#include "machine/audit.h"
#include "render/terminal.h"
#include "session/preview.h"

static void print_names(const char *prefix, const struct notes *names)
{
	auto_free char *list = notes_join(names, ", ");

	if (names->count)
		terminal_paragraph(stdout, prefix, list);
}

static void print_audit(const struct audit *audit, const cpus_t *cpus)
{
	say("%zu source%s of jitter on CPU%s %s, worst first.", audit->count, PLURAL(audit->count),
	    PLURAL(cpus_count(cpus)), CPUS_TEXT(cpus));
	for_each_item(finding, audit) {
		char heading[80];

		snprintf(heading, sizeof(heading), "[%s] %s", severity_name(finding->severity),
			 finding->check);
		putchar('\n');
		terminal_emphasise(
			stdout, finding->severity == SEVERITY_HIGH ? EMPHASIS_BAD : EMPHASIS_STRONG,
			heading);
		terminal_paragraph(stdout, "  ", finding->summary);
		terminal_paragraph(stdout, "  Effect: ", finding->effect);
		terminal_paragraph(stdout, "  Fix:    ", finding->fix);
	}
	putchar('\n');
	print_names("Fine: ", &audit->passed);
	print_names("Unavailable here: ", &audit->unavailable);
}

static void print_audit_json(const struct audit *audit, const cpus_t *cpus)
{
	json_t *findings = json_array();

	for_each_item(finding, audit)
		json_push(findings, json_pack("{sssssossso}", "check", finding->check, "severity",
					      severity_name(finding->severity), "summary",
					      json_text(finding->summary), "effect",
					      finding->effect, "fix", json_text(finding->fix)));
	auto_json *document =
		document_new("doctor", json_pack("{sosososo}", "cpus", json_cpus(cpus), "findings",
						 findings, "fine", json_notes(&audit->passed),
						 "unavailable", json_notes(&audit->unavailable)));

	print_json(document);
}

/* Those of the partitions that are not for a load; else those that setup would take; else all. */
static cpus_t *default_cpus(struct preview *preview)
{
	struct spec_flags flags = SPEC_FLAGS_DEFAULTS;
	auto_cpus cpus_t *cpus = cpus_new();
	struct error ignored;

	for_each_item(partition, &preview->state.ledger.in_force)
		if (!partition->balanced)
			cpus_add_all(cpus, partition->cpus);
	cpus_keep_only(cpus, preview->topology.online);
	if (!cpus_empty(cpus))
		return TAKE(cpus);
	flags.scope = ISOLATION_AFFINITY;
	if (preview_place(preview, &flags, &ignored) < 0)
		return cpus_copy(preview->topology.online);
	return cpus_copy(spec_find(&preview->spec, WORKER_NAME)->cpus);
}

static int doctor(const struct command *command, char **argv, struct error *error)
{
	auto_preview struct preview preview = PREVIEW_EMPTY;
	auto_audit struct audit audit = {0};
	const char *sysroot = NULL, *list = NULL;
	bool json = false;
	const struct option options[] = {
		TEXT_OPTION("cpus", "LIST", &list, "the CPUs to examine (default: the worker's)"),
		TEXT_OPTION("sysroot", "DIR", &sysroot,
			    "examine the machine whose /sys and /proc are in DIR"),
		JSON_OPTION(&json),
		{0},
	};

	if (options_parse(command, options, argv, error) < 0)
		return -1;
	if (preview_open(&preview, sysroot, error) < 0)
		return -1;
	auto_cpus cpus_t *reserved = preview_reserved_now(&preview);
	auto_cpus cpus_t *cpus = NULL;

	if (list)
		cpus = topology_parse_cpus(&preview.topology, "--cpus", list, error);
	else
		cpus = default_cpus(&preview);
	if (!cpus)
		return -1;
	audit_run(&preview.topology, cpus, cpus_within(cpus, reserved), &audit);
	if (json)
		print_audit_json(&audit, cpus);
	else
		print_audit(&audit, cpus);
	return 0;
}

const struct command command_doctor = {
	"doctor", NULL,
	"List what will still cause jitter, each with its fix. It only reads, and needs no root.",
	"quietcore doctor", doctor};
