/* The commands that make, show, keep and remove partitions. */
#include "base/alloc.h"
#include "cli/emit.h"
#include "cli/shared_options.h"
#include "control/adopt.h"
#include "control/apply.h"
#include "control/keep.h"
#include "control/placing.h"
#include "control/status.h"
#include "control/units.h"
#include "cpuset/teardown.h"
#include "render/text/show.h"
#include "spec/file.h"

static void show_changes(struct screen *screen, const char *verb, const struct outcome *outcome)
{
	screen_gap(screen);
	screen_say(screen, "%s %zu cpuset%s, %zu thread%s, %zu IRQ%s and %zu setting%s%s", verb,
		   outcome->groups, PLURAL(outcome->groups), outcome->threads,
		   PLURAL(outcome->threads), outcome->irqs, PLURAL(outcome->irqs),
		   outcome->settings, PLURAL(outcome->settings),
		   outcome->changes.count ? ":" : ".");
	screen_notes(screen, "  ", &outcome->changes);
}

static int exit_status_of(const json_t *status)
{
	return json_array_size(json_object_get(status, "problems")) ? EXIT_BAD_VERDICT : 0;
}

/* setup, apply, adopt and repair: four ways to say which spec is to hold. */

static void print_dry_run(const struct application *application, bool restarts, bool json)
{
	auto_strings struct strings all = strings_copy(&application->convergence.steps);
	auto_json *document = document_new("dry-run", places_json(&application->spec));
	const struct strings *steps = &all;

	for_each_item(unit, &application->to_restart)
		if (restarts)
			strings_add(&all, "have systemd restart %s", *unit);
	json_put(document, "changed", json_boolean(steps->count > 0));
	json_put(document, "to_restart", json_notes(&application->to_restart));
	json_put(document, "steps", json_notes(steps));
	if (json) {
		print_json(document);
		return;
	}
	struct screen screen = open_screen(stdout);

	if (steps->count)
		screen_say(&screen, "Nothing was changed. It would take %s step%s, in scope %s.",
			   COUNT_TEXT(steps->count), PLURAL(steps->count),
			   isolation_name(spec_scope(&application->spec)));
	else
		screen_say(&screen,
			   "Nothing was changed, and nothing would be: the machine matches.");
	show_partitions(&screen, document);
	if (!steps->count)
		return;
	screen_gap(&screen);
	screen_say(&screen, "The steps would be:");
	screen_notes(&screen, "  ", steps);
}

/* Those that are have a remark in the status. */
static bool is_in_spec(const struct spec *spec, const char *unit)
{
	auto_strings struct strings outside = {0};

	for_each_item(partition, spec)
		services_outside(partition, &outside);
	return strings_have(&outside, unit);
}

static void show_verdict(struct screen *screen, const struct application *application,
			 const json_t *status)
{
	json_t *problems = json_object_get(status, "problems");

	if (json_array_size(problems))
		screen_emphasise(screen, EMPHASIS_BAD, "This could not be mended:");
	else if (!spec_is_active(&application->spec))
		screen_emphasise(screen, EMPHASIS_STRONG,
				 "The spec is in force, but nothing is isolated until an adopted "
				 "program runs.");
	else if (!json_is_true(json_object_get(status, "holds")))
		screen_emphasise(
			screen, EMPHASIS_STRONG,
			"The CPUs are set aside, but a service has yet to restart to get them.");
	else if (spec_scope(&application->spec) == ISOLATION_MACHINE)
		screen_emphasise(screen, EMPHASIS_STRONG,
				 "Isolation: machine, verified. 'sudo quietcore teardown' puts "
				 "everything back.");
	else
		screen_emphasise(screen, EMPHASIS_STRONG,
				 "Isolation: own. Other programs can still use these CPUs. 'sudo "
				 "quietcore teardown' removes the cpusets.");
	screen_list(screen, "  - ", problems);
}

static void show_restarts(struct screen *screen, const struct application *application)
{
	auto_strings struct strings lines = {0};

	for_each_item(unit, &application->restarted)
		strings_add(&lines, "Restarted %s.", *unit);
	for_each_item(unit, &application->to_restart)
		if (!is_in_spec(&application->spec, *unit))
			strings_add(&lines, "%s stays in its old slice until it restarts.", *unit);
	screen_notes(screen, "", &lines);
}

static void print_application(const struct application *application, const json_t *status)
{
	const struct convergence *convergence = &application->convergence;
	struct screen screen = open_screen(stdout);

	show_verdict(&screen, application, status);
	if (!convergence->steps.count && !application->restarted.count)
		screen_say(&screen, "This layout was up already, and nothing had to change.");
	show_restarts(&screen, application);
	screen_list(&screen, "Note: ", json_object_get(status, "remarks"));
	show_partitions(&screen, status);
	if (!application->was_up)
		show_intruders(&screen, status);
	if (convergence->steps.count)
		show_changes(&screen, "Changed", &convergence->outcome);
}

static int print_result(const struct command *command, const struct request *request,
			const struct application *application, bool json)
{
	const struct convergence *convergence = &application->convergence;
	auto_json *status =
		document_new(command->name, status_of(&application->spec, &convergence->final));

	json_put(status, "steps", json_notes(&convergence->steps));
	json_put(status, "restarted", json_notes(&application->restarted));
	json_put(status, "to_restart", json_notes(&application->to_restart));
	if (request->kind == REQUEST_FLAGS) {
		json_put(status, "changed", outcome_json(&convergence->outcome));
	} else {
		json_put(status, "changed",
			 json_boolean(convergence->steps.count || application->restarted.count));
		json_put(status, "changes", outcome_json(&convergence->outcome));
	}
	if (json)
		print_json(status);
	else
		print_application(application, status);
	return exit_status_of(status);
}

static int perform(const struct command *command, const struct request *request, bool json,
		   struct error *error)
{
	auto_application struct application application = {0};

	interrupts_catch(); /* it is short, and is better finished than left halfway */
	int status = apply_request(request, &application, error);

	if (status == 0 && request->dry_run)
		print_dry_run(&application, request->restart, json);
	else if (status == 0)
		status = print_result(command, request, &application, json);
	tell_outcome(&application.convergence.outcome);
	return status;
}

#define DRY_RUN_OPTION(request)                                                                    \
	FLAG_OPTION("dry-run", &(request)->dry_run, "print the steps, and change nothing")

static int set_up(const struct command *command, char **argv, struct error *error)
{
	auto_request struct request request = {.kind = REQUEST_FLAGS};
	bool json = false;
	struct spec_flags flags = SPEC_FLAGS_DEFAULTS;
	const char *scope = NULL;
	const struct option options[] = {
		SETUP_OPTIONS(&flags),
		SCOPE_OPTION(&scope),
		DRY_RUN_OPTION(&request),
		JSON_OPTION(&json),
		{0},
	};

	if (options_parse(command, options, argv, error) < 0)
		return -1;
	flags.scope = scope_named(scope);
	if (spec_from_flags(&flags, &request.spec, error) < 0)
		return -1;
	return perform(command, &request, json, error);
}

static int apply(const struct command *command, char **argv, struct error *error)
{
	auto_request struct request request = {.kind = REQUEST_FILE};
	bool json = false;
	const struct option options[] = {
		FLAG_OPTION("restart", &request.restart,
			    "restart the services that are not yet where the spec puts them"),
		DRY_RUN_OPTION(&request),
		JSON_OPTION(&json),
		{0},
	};
	int count = options_parse(command, options, argv, error);

	if (count < 0)
		return -1;
	if (count > 1)
		return fail_input(error, "apply takes one file, which holds every partition.");
	if (spec_read_file(count ? argv[0] : DEFAULT_SPEC_FILE, &request.spec, error) < 0)
		return fail_append(error, UNCHANGED);
	return perform(command, &request, json, error);
}

static int adopt(const struct command *command, char **argv, struct error *error)
{
	auto_request struct request request = {.kind = REQUEST_ADOPT};
	bool json = false;
	struct adopt_request program = {.flags = SPEC_FLAGS_DEFAULTS};
	const struct option options[] = {
		ADOPT_TARGET_OPTIONS(&program),
		WORKER_OPTIONS(&program.flags),
		ADOPT_LAYOUT_OPTIONS(&program),
		DRY_RUN_OPTION(&request),
		JSON_OPTION(&json),
		MORE_OPTIONS,
		MACHINE_OPTIONS(&program.flags),
		{0},
	};
	int count = options_parse(command, options, argv, error);

	if (count < 0)
		return -1;
	if (adopt_target_parse(argv, count, &program, error) < 0)
		return -1;
	if (adopt_spec(&program, &request.spec, error) < 0)
		return fail_append(error, UNCHANGED);
	return perform(command, &request, json, error);
}

static int repair(const struct command *command, char **argv, struct error *error)
{
	auto_request struct request request = {.kind = REQUEST_REPAIR};
	bool json = false;
	const struct option options[] = {DRY_RUN_OPTION(&request), JSON_OPTION(&json), {0}};

	if (options_parse(command, options, argv, error) < 0)
		return -1;
	return perform(command, &request, json, error);
}

const struct command command_setup = {
	"setup", NULL,
	"Carve the worker and load partitions. Run again with the same layout, it repairs them. It "
	"needs root.",
	"sudo quietcore setup --cores 1 --tune all", set_up};

const struct command command_apply = {"apply", "[FILE]",
				      "Make the machine match a spec file. It changes only what "
				      "differs. The default file is " DEFAULT_SPEC_FILE
				      ". It needs root.",
				      "sudo quietcore apply --dry-run " DEFAULT_SPEC_FILE, apply};

const struct command command_adopt = {
	"adopt", "[PID]",
	"Give a running program a partition, with no restart. A PID means that process and its "
	"descendants. Its pages move to the local node, "
	"and its CPUs go back to the machine when it exits. It needs root.",
	"sudo quietcore adopt --unit redis-server --cores 1", adopt};

const struct command command_repair = {
	"repair", NULL, "Mend whatever has drifted from the spec that is in force. It needs root.",
	"sudo quietcore repair", repair};

static void print_plan(const struct preview *preview, bool json)
{
	auto_json *document = document_new("plan", places_json(&preview->spec));

	json_put(document, "reasons", json_notes(&preview->reasons));
	json_put(document, "warnings", json_notes(&preview->warnings));
	if (json) {
		print_json(document);
		return;
	}
	struct screen screen = open_screen(stdout);
	const struct partition *first = preview->spec.items;
	auto_free char *answer =
		must_format("%s would get CPU%s %s. Nothing was changed.",
			    preview->spec.file ? first->name : "The worker",
			    PLURAL(cpus_count(first->cpus)), CPUS_TEXT(first->cpus));

	screen_emphasise(&screen, EMPHASIS_STRONG, answer);
	show_partitions(&screen, document);
	screen_gap(&screen);
	screen_notes(&screen, "", &preview->reasons);
}

static int plan(const struct command *command, char **argv, struct error *error)
{
	auto_preview struct preview preview = PREVIEW_EMPTY;
	struct spec_flags flags = SPEC_FLAGS_DEFAULTS;
	const char *sysroot = NULL;
	const char *config = NULL;
	const char *scope = NULL;
	bool json = false;
	const struct option options[] = {
		LAYOUT_OPTIONS(&flags),
		CHOICE_OPTION("scope", "machine|own", &scope,
			      "the scope to plan for (default machine)"),
		TEXT_OPTION("config", "FILE", &config, "plan for this spec instead"),
		TEXT_OPTION("sysroot", "DIR", &sysroot,
			    "plan for the machine whose /sys and /proc are in DIR"),
		JSON_OPTION(&json),
		{0},
	};

	if (options_parse(command, options, argv, error) < 0)
		return -1;
	flags.scope = scope_named(scope);
	if (config && (flags_place_worker(&flags) || flags.load_cpus || scope))
		return fail_input(error, "give either --config, or the options of setup.");
	if (preview_open(&preview, sysroot, error) < 0)
		return -1;
	if ((config ? preview_place_file(&preview, config, error)
		    : preview_place(&preview, &flags, error)) < 0)
		return -1;
	print_plan(&preview, json);
	tell_warnings(&preview.warnings);
	return 0;
}

const struct command command_plan = {"plan", NULL,
				     "Show which CPUs setup or a spec would get, and why. It "
				     "changes nothing, and needs no root.",
				     "quietcore plan --cores 1", plan};

static int status(const struct command *command, char **argv, struct error *error)
{
	auto_outputs struct outputs outputs = {0};
	auto_strings struct strings warnings = {0};
	auto_spec struct spec config = {0};
	const char *path = NULL;
	bool counts_pages = false;
	const struct option options[] = {
		TEXT_OPTION("config", "FILE", &path, "exit 3 unless the machine matches this spec"),
		FLAG_OPTION("pages", &counts_pages,
			    "count how much of the members' memory is local, which can stall them"),
		JSON_OPTION(&outputs.json),
		LIST_OPTION("output", "FILE", &outputs.paths,
			    "also write .json or .prom; may be repeated"),
		{0},
	};

	if (options_parse(command, options, argv, error) < 0)
		return -1;
	if (outputs_check(&outputs, true, error) < 0)
		return -1;
	if (path && spec_read_file(path, &config, error) < 0)
		return -1;
	json_t *body = status_take(path ? &config : NULL, counts_pages, &warnings, error);

	if (!body)
		return -1;
	auto_json *document = document_new("status", body);
	struct screen screen = open_screen(stdout);
	int written = outputs_write_files(&outputs, document, error);

	if (outputs.json)
		print_json(document);
	else
		show_status(&screen, document);
	tell_warnings(&warnings);
	return written < 0 ? -1 : exit_status_of(document);
}

const struct command command_status = {"status", NULL,
				       "Show what is set up, and whether it still holds. It lists "
				       "each partition with its members, "
				       "and exits 3 once anything has drifted from the spec.",
				       "quietcore status --json", status};

static int keep_command(const struct command *command, char **argv, struct error *error)
{
	auto_strings struct strings words = {0};
	auto_spec struct spec fallback = {0};
	struct keeper_request request = {
		.file = DEFAULT_SPEC_FILE, .words = &words, .log = tell_line};
	struct spec_flags flags = SPEC_FLAGS_DEFAULTS;
	const char *scope = NULL;
	bool may_set_up = false;
	const struct option options[] = {
		FLAG_OPTION("resume", &request.resumes,
			    "keep the spec that is in force, and read the file only at SIGHUP"),
		FLAG_OPTION(
			"or-setup", &may_set_up,
			"while there is no such file, keep what setup makes of the options below"),
		MORE_OPTIONS,
		SETUP_OPTIONS(&flags),
		SCOPE_OPTION(&scope),
		{0},
	};

	for (char **word = argv; *word; word++)
		*LIST_ADD(&words) = must_copy(*word);
	int count = options_parse(command, options, argv, error);

	if (count < 0)
		return -1;
	if (count > 1)
		return fail_input(error, "keep takes one file, which holds every partition.");
	if (count)
		request.file = argv[0];
	bool has_layout = flags_place_worker(&flags) || flags_change_machine(&flags) ||
			  flags.load_cpus || flags.memory || scope;

	if (has_layout && !may_set_up)
		return fail_input(error, "the options of setup need --or-setup.");
	flags.scope = scope_named(scope);
	if (spec_from_flags(&flags, &fallback, error) < 0)
		return -1;
	request.fallback = may_set_up ? &fallback : NULL;
	return keep(&request, error);
}

const struct command command_keep = {
	"keep", "[FILE]",
	"Apply a spec file, then stay and repair any drift. SIGHUP reads the file again, and "
	"SIGTERM tears down. It needs root.",
	"sudo quietcore keep " DEFAULT_SPEC_FILE, keep_command};

static char *teardown_verdict(const struct outcome *outcome, const struct strings *remaining)
{
	auto_free char *names = strings_join(remaining, ", ");

	if (remaining->count)
		return must_format("It is undone, and each change was read back. Still up: %s.",
				   names);
	if (outcome->incomplete)
		return must_copy(
			"The partitions are gone, but the rest could not be put back: see below.");
	if (outcome->warnings.count)
		return must_copy("The partitions are gone, and each change was read back. But see "
				 "the warnings below.");
	if (outcome->lingering.count)
		return must_copy("The partitions are gone, and each change was read back.");
	if (outcome->kept.count)
		return must_copy("The machine is restored, except as noted below. Each change was "
				 "read back.");
	return must_copy("The machine is restored. Each change was read back.");
}

static void print_teardown(const struct outcome *outcome, const struct strings *remaining)
{
	auto_free char *verdict = teardown_verdict(outcome, remaining);
	auto_free char *slices = strings_join(&outcome->lingering, ", ");
	struct screen screen = open_screen(stdout);

	screen_emphasise(&screen, outcome->incomplete ? EMPHASIS_BAD : EMPHASIS_STRONG, verdict);
	if (outcome->released)
		screen_say(&screen, "%zu thread%s left the partitions, and run%s on.",
			   outcome->released, PLURAL(outcome->released),
			   outcome->released == 1 ? "s" : "");
	if (outcome->lingering.count)
		screen_say(&screen,
			   "Services or containers run on in %s, with their own limits and on all "
			   "CPUs. A "
			   "slice goes when the last of them stops or restarts.",
			   slices);
	show_changes(&screen, "Undid", outcome);
}

static void print_teardown_json(bool was_up, const struct outcome *outcome,
				const struct strings *remaining)
{
	auto_json *document = document_new("teardown", json_object());

	json_put(document, "was_up", json_boolean(was_up));
	json_put(document, "complete", json_boolean(!outcome->incomplete));
	json_put(document, "restored", outcome_json(outcome));
	json_put(document, "remaining", json_notes(remaining));
	print_json(document);
}

static int tear_down(const struct command *command, char **argv, struct error *error)
{
	auto_outcome struct outcome outcome = {0};
	auto_strings struct strings remaining = {0};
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
		print_teardown_json(status > 0, &outcome, &remaining);
	else if (status > 0)
		print_teardown(&outcome, &remaining);
	else if (status == 0)
		say("Nothing is set up, so nothing was changed.");
	tell_outcome(&outcome);
	if (status >= 0 && outcome.incomplete)
		return EXIT_FAILURE;
	return MIN(status, 0);
}

const struct command command_teardown = {"teardown", "[NAME]",
					 "Undo one partition, or everything, and verify it. It "
					 "also finishes after a crash. Programs "
					 "in the partitions run on, outside them. It needs root.",
					 "sudo quietcore teardown", tear_down};
