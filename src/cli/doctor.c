#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/options.h"
#include "render/terminal.h"
#include "session/checkup.h"

#include <math.h>

#define FIX_PREFIX "  Fix:    "
#define FIX_INDENT "          "

static void print_names(const char *prefix, const struct notes *names)
{
	auto_free char *list = notes_join(names, ", ");

	if (names->count)
		terminal_paragraph(stdout, prefix, list);
}

/* Wrapped, it could not be pasted. */
static void print_whole(const char *prefix, const char *line)
{
	auto_free char *printable = must(text_printable(line));

	printf("%s%s\n", prefix, printable);
}

static void print_finding(const struct finding *finding)
{
	auto_free char *heading =
		must_format("[%s] %s", severity_name(finding->severity), finding->check);
	bool is_bad = finding->severity == SEVERITY_HIGH;

	putchar('\n');
	terminal_emphasise(stdout, is_bad ? EMPHASIS_BAD : EMPHASIS_STRONG, heading);
	terminal_paragraph(stdout, "  ", finding->summary);
	terminal_paragraph(stdout, "  Effect: ", finding->effect);
	if (finding->advice)
		terminal_paragraph(stdout, FIX_PREFIX, finding->advice);
	if (finding->command)
		print_whole(finding->advice ? FIX_INDENT : FIX_PREFIX, finding->command);
}

static char *describe_tick(const struct tick *tick)
{
	const char *state = tick_state_name(tick->state) ?: "unavailable";
	auto_free char *reasons = notes_join(&tick->reasons, " ");

	if (isnan(tick->interrupts_per_s))
		return must_format("%s. %s", state, reasons);
	return must_format("%s, with %.0f timer interrupt%s a second. %s", state,
			   tick->interrupts_per_s, PLURAL(lround(tick->interrupts_per_s)), reasons);
}

/* CPUs of which the same is true share a line. */
static void print_ticks(const struct ticks *ticks)
{
	auto_notes struct notes descriptions = {0};

	for_each_item(tick, ticks) {
		auto_free char *description = describe_tick(tick);

		notes_add(&descriptions, "%s", description);
	}
	for_each_item(description, &descriptions) {
		auto_cpus cpus_t *cpus = cpus_new();

		for_each_item(tick, ticks) {
			auto_free char *own = describe_tick(tick);

			if (same_text(own, *description))
				cpus_add(cpus, tick->cpu);
		}
		say("The tick on CPU%s %s: %s", PLURAL(cpus_count(cpus)), CPUS_TEXT(cpus),
		    text_trim(*description));
	}
}

static void print_boot_line(const struct boot_line *line)
{
	auto_free char *arguments = notes_join(&line->arguments, " ");
	auto_free char *replaced = notes_join(&line->replaced, " ");

	if (!line->arguments.count)
		say("There is no boot line for these CPUs.");
	else if (line->in_force == ANSWER_YES)
		say("The boot line, which is in force:");
	else
		say("The boot line. Add it to the kernel's arguments in your boot loader:");
	if (line->arguments.count)
		print_whole("  ", arguments);
	if (line->replaced.count)
		say("Remove these from the present arguments: %s", replaced);
	for_each_item(remark, &line->remarks)
		say("%s", *remark);
}

static void print_audit(const struct audit *audit, const cpus_t *cpus)
{
	say("%zu source%s of jitter on CPU%s %s, worst first.", audit->count, PLURAL(audit->count),
	    PLURAL(cpus_count(cpus)), CPUS_TEXT(cpus));
	for_each_item(finding, audit)
		print_finding(finding);
	putchar('\n');
	print_names("Fine: ", &audit->passed);
	print_names("Unavailable here: ", &audit->unavailable);
	putchar('\n');
	print_ticks(&audit->ticks);
	putchar('\n');
	print_boot_line(&audit->boot_line);
}

static json_t *finding_json(const struct finding *finding)
{
	auto_free char *fix = finding_fix(finding);
	json_t *object = json_object();

	json_put(object, "check", json_text(finding->check));
	json_put(object, "severity", json_text(severity_name(finding->severity)));
	json_put(object, "summary", json_text(finding->summary));
	json_put(object, "effect", json_text(finding->effect));
	json_put(object, "fix", json_text(fix));
	json_put(object, "command", json_text(finding->command));
	return object;
}

static json_t *tick_json(const struct tick *tick)
{
	json_t *object = json_object();

	json_put(object, "cpu", json_integer(tick->cpu));
	json_put(object, "state", json_text(tick_state_name(tick->state)));
	json_put(object, "timer_interrupts_per_s", json_figure(tick->interrupts_per_s));
	json_put(object, "reasons", json_notes(&tick->reasons));
	return object;
}

static json_t *boot_line_json(const struct boot_line *line)
{
	auto_free char *arguments = notes_join(&line->arguments, " ");
	bool is_known = line->in_force != ANSWER_UNKNOWN;
	json_t *object = json_object();

	json_put(object, "line", json_text(line->arguments.count ? arguments : NULL));
	json_put(object, "in_force",
		 is_known ? json_boolean(line->in_force == ANSWER_YES) : json_null());
	json_put(object, "remove", json_notes(&line->replaced));
	json_put(object, "notes", json_notes(&line->remarks));
	return object;
}

static void print_audit_json(const struct audit *audit, const cpus_t *cpus)
{
	json_t *findings = json_array();
	json_t *ticks = json_array();
	json_t *body = json_object();

	for_each_item(finding, audit)
		json_push(findings, finding_json(finding));
	for_each_item(tick, &audit->ticks)
		json_push(ticks, tick_json(tick));
	json_put(body, "cpus", json_cpus(cpus));
	json_put(body, "findings", findings);
	json_put(body, "fine", json_notes(&audit->passed));
	json_put(body, "unavailable", json_notes(&audit->unavailable));
	json_put(body, "ticks", ticks);
	json_put(body, "boot", boot_line_json(&audit->boot_line));
	auto_json *document = document_new("doctor", body);

	print_json(document);
}

static int doctor(const struct command *command, char **argv, struct error *error)
{
	auto_audit struct audit audit = {0};
	struct checkup_request request = {0};
	bool json = false;
	const struct option options[] = {
		TEXT_OPTION("cpus", "LIST", &request.cpus,
			    "the CPUs to examine (default: the worker's)"),
		TEXT_OPTION("config", "FILE", &request.config,
			    "examine this spec's partitions, rather than those that are up"),
		TEXT_OPTION("sysroot", "DIR", &request.sysroot,
			    "examine the machine whose /sys and /proc are in DIR"),
		JSON_OPTION(&json),
		{0},
	};

	if (options_parse(command, options, argv, error) < 0)
		return -1;
	auto_cpus cpus_t *cpus = checkup_run(&request, &audit, error);

	if (!cpus)
		return -1;
	if (json)
		print_audit_json(&audit, cpus);
	else
		print_audit(&audit, cpus);
	return 0;
}

const struct command command_doctor = {
	"doctor", NULL,
	"List what will still cause jitter, each with its fix; say whether the tick has stopped; "
	"and give the boot arguments for this machine. It only reads, and needs no root.",
	"quietcore doctor", doctor};
