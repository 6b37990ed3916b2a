#include "control/keep.h"

#include "base/alloc.h"
#include "base/strings.h"
#include "base/units.h"
#include "control/apply.h"
#include "cpuset/detector.h"
#include "cpuset/reaper.h"
#include "cpuset/teardown.h"
#include "cpuset/write/cgroups.h"
#include "cpuset/write/systemd.h"
#include "machine/devices.h"
#include "machine/groups.h"
#include "machine/host.h"
#include "machine/systemd_units.h"
#include "spec/file.h"

#include <malloc.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/times.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-event.h>

/* Tells a fight with another manager from ordinary drift. */
struct backoff {
	struct strings last_drift;
	int64_t last_repair_ns;
	int rounds;	  /* repairs in a row that met the same drift again */
	int64_t pause_ns; /* 0 while there is no fight */
};

#define ROUNDS_OF_A_FIGHT 5
/* Longer than irqbalance waits between two scans. */
#define QUIET_PERIOD_NS (30 * NS_PER_S)
#define FIRST_PAUSE_NS (10 * NS_PER_S)
#define LONGEST_PAUSE_NS (320 * NS_PER_S)

static bool have_any_in_common(const struct strings *left, const struct strings *right)
{
	for_each_item(text, left)
		if (strings_have(right, *text))
			return true;
	return false;
}

/* After each repair, with what it mended or why it failed. True if the pause has just grown. */
static bool backoff_note_repair(struct backoff *backoff, const struct strings *drift,
				int64_t now_ns)
{
	bool is_soon = now_ns - backoff->last_repair_ns < backoff->pause_ns + QUIET_PERIOD_NS;
	int64_t pause_before = backoff->pause_ns;

	if (is_soon && have_any_in_common(drift, &backoff->last_drift))
		backoff->rounds++;
	else
		backoff->rounds = 1;
	strings_free(&backoff->last_drift);
	backoff->last_drift = strings_copy(drift);
	backoff->last_repair_ns = now_ns;
	if (backoff->rounds < ROUNDS_OF_A_FIGHT)
		backoff->pause_ns = 0;
	else
		backoff->pause_ns = MIN(MAX(2 * pause_before, FIRST_PAUSE_NS), LONGEST_PAUSE_NS);
	return backoff->pause_ns > pause_before;
}

static bool backoff_allows(const struct backoff *backoff, int64_t now_ns)
{
	return now_ns - backoff->last_repair_ns >= backoff->pause_ns;
}

static void backoff_free(struct backoff *backoff)
{
	strings_free(&backoff->last_drift);
	*backoff = (struct backoff){0};
}

#define LOOK_EVERY_NS NS_PER_S
/* A whole survey, for what the detector cannot see, takes no more than this share of a CPU. */
#define SURVEY_COST_FACTOR 5000
#define SHORTEST_SURVEY_PAUSE_NS (30 * NS_PER_S)
/* For drivers that are still loading, this soon after the machine has started. */
#define DEVICE_PATIENCE_NS (10 * NS_PER_S)
#define BOOT_NS (300 * NS_PER_S)

struct keeper {
	const struct keeper_request *request;
	char *file;
	char *program; /* where ours was when we started, which an upgrade replaces */
	struct detector detector;
	struct backoff backoff;
	char *invocations;	   /* of the adopted units, as of the last round */
	struct strings unmendable; /* as last logged */
	int64_t next_survey_ns;
	bool is_ready;
};

static void keeper_free(struct keeper *keeper)
{
	free(keeper->file);
	free(keeper->program);
	free(keeper->invocations);
	detector_free(&keeper->detector);
	backoff_free(&keeper->backoff);
	strings_free(&keeper->unmendable);
}

static PRINTF_LIKE(2) void log_line(const struct keeper *keeper, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	auto_free char *line = must_format_list(format, arguments);

	va_end(arguments);
	keeper->request->log(line);
}

/* With that of the container engines' commands that we have run. */
static int64_t cpu_time_ns(void)
{
	struct tms spent;

	times(&spent);
	return posix_clock_ns(CLOCK_PROCESS_CPUTIME_ID) +
	       (spent.tms_cutime + spent.tms_cstime) * (NS_PER_S / sysconf(_SC_CLK_TCK));
}

static void log_unmendable(struct keeper *keeper, const struct assessment *assessment)
{
	auto_strings struct strings problems = {0};

	difference_problems(&assessment->difference, NULL, &problems);
	for_each_item(problem, &problems)
		if (!strings_have(&keeper->unmendable, *problem))
			log_line(keeper, "cannot be mended for now: %s.", *problem);
	strings_free(&keeper->unmendable);
	keeper->unmendable = strings_copy(&problems);
}

static void note_round(struct keeper *keeper, const struct strings *drift)
{
	if (backoff_note_repair(&keeper->backoff, drift, monotonic_ns()))
		log_line(keeper,
			 "backing off for %s: the same drift keeps coming back, so another manager "
			 "seems to be fighting over it (%s).",
			 DURATION_TEXT(keeper->backoff.pause_ns), drift->items[0]);
}

/* A program's new threads are no fight, however often they come. */
static bool is_routine(const struct convergence *convergence)
{
	const struct outcome *outcome = &convergence->outcome;

	return convergence->gathered && !outcome->irqs && !outcome->settings;
}

/* Gives whether anything was tried. */
static bool repair(struct keeper *keeper)
{
	auto_application struct application application = {0};
	const struct convergence *convergence = &application.convergence;
	auto_strings struct strings failure = {0};
	struct error error;

	if (apply_request(&(struct request){.kind = REQUEST_REPAIR}, &application, &error) < 0) {
		if (application.nothing_is_up)
			return false;
		strings_add(&failure, "%s", error.message);
		log_line(keeper, "cannot repair: %s", error.message);
		note_round(keeper, &failure);
		return true;
	}
	auto_free char *mended = strings_join(&convergence->mended, "; ");

	if (convergence->steps.count)
		log_line(keeper, "repaired: %s.", mended);
	if (convergence->steps.count && !is_routine(convergence))
		note_round(keeper, &convergence->mended);
	log_unmendable(keeper, &convergence->final);
	return convergence->steps.count > 0;
}

/* A unit that restarts brings the same drift each time, and is no rival. */
static void forgive_restarts(struct keeper *keeper, const struct spec *spec)
{
	auto_strings struct strings all = {0};

	for_each_item(partition, spec) {
		auto_free char *path = partition->adoption.unit
					       ? unit_invocation_path(partition->adoption.unit)
					       : NULL;
		char id[64] = "";

		if (partition_is_hosted(partition) && !partition->dormant)
			strings_add(&all, "%s", partition->cgroup);
		if (path && readlink(path, id, sizeof(id) - 1) > 0)
			strings_add(&all, "%s", id);
	}
	auto_free char *before = keeper->invocations;

	keeper->invocations = strings_join(&all, " ");
	if (!same_text(before, keeper->invocations))
		backoff_free(&keeper->backoff);
}

static void arm_detector(struct keeper *keeper)
{
	auto_state struct state state = STATE_CLOSED;
	auto_survey struct survey survey = {0};
	auto_strings struct strings ignored = {0};
	struct error error;

	if (state_open(&state, JOURNAL_READ, &ignored, &error) < 0)
		return;
	if (!state.hierarchy.version)
		return;
	forgive_restarts(keeper, &state.recorded.in_force);
	survey_take(&state, &state.recorded.in_force, SURVEY_SETTINGS, NULL, &survey, &ignored);
	detector_watch_machine(&keeper->detector, &survey);
}

/*
 * The detector is armed first, so that nothing can change unseen between the two. After a repair
 * it therefore sees our own writes, and the next round finds nothing to do.
 */
static void make_round(struct keeper *keeper)
{
	int64_t began = cpu_time_ns();

	arm_detector(keeper);
	bool acted = repair(keeper);
	int64_t pause_ns =
		MAX(SURVEY_COST_FACTOR * (cpu_time_ns() - began), SHORTEST_SURVEY_PAUSE_NS);

	keeper->next_survey_ns = acted ? 0 : monotonic_ns() + pause_ns;
	malloc_trim(0);
}

static void execute_successor(const struct keeper *keeper)
{
	const struct strings *words = keeper->request->words;
	auto_free char **argv = must_alloc(words->count + 4, sizeof(*argv));
	char **next = argv;

	*next++ = keeper->program;
	*next++ = "keep";
	if (!keeper->request->resumes)
		*next++ = "--resume";
	for_each_item(word, words)
		*next++ = *word;
	execv(keeper->program, argv);
}

static bool was_replaced(const char *program)
{
	struct stat running, installed;

	if (stat("/proc/self/exe", &running) < 0 || running.st_nlink > 0)
		return false;
	/* A rename unlinks the old file a moment before the name leads to the new one. */
	return stat(program, &installed) == 0 &&
	       (installed.st_dev != running.st_dev || installed.st_ino != running.st_ino);
}

static void hand_over_if_upgraded(struct keeper *keeper)
{
	if (!keeper->program || !was_replaced(keeper->program))
		return;
	/* It fails while the new file is still being written; then we carry on. */
	if (program_is_roots(keeper->program)) {
		execute_successor(keeper);
		return;
	}
	log_line(
		keeper,
		"%s was replaced, but others than root can write there, so the old program carries "
		"on. Start keep again to use the new one.",
		keeper->program);
	free(TAKE(keeper->program));
}

static bool is_round_due(struct keeper *keeper, int64_t now_ns)
{
	if (!backoff_allows(&keeper->backoff, now_ns))
		return false;
	if (now_ns >= keeper->next_survey_ns)
		return true;
	return detector_sees_change(&keeper->detector) || placer_has_died();
}

static int on_tick(sd_event_source *source, uint64_t now_us, void *context)
{
	struct keeper *keeper = context;
	int64_t now = monotonic_ns();

	(void)now_us;
	hand_over_if_upgraded(keeper);
	if (is_round_due(keeper, now))
		make_round(keeper);
	return sd_event_source_set_time_relative(source, LOOK_EVERY_NS / NS_PER_US);
}

static void read_spec_in_force(struct spec *spec)
{
	auto_state struct state state = STATE_CLOSED;
	auto_strings struct strings ignored = {0};
	struct error error;

	if (state_open(&state, JOURNAL_READ, &ignored, &error) == 0)
		state_surviving_spec(&state, spec);
}

static int read_wanted_spec(const struct keeper *keeper, struct spec *spec, struct error *error)
{
	auto_spec struct spec in_force = {0};

	if (!keeper->request->fallback || access(keeper->file, F_OK) == 0)
		return spec_read_file(keeper->file, spec, error);
	read_spec_in_force(&in_force);
	/* Default options are no reason to undo what someone has applied on purpose. */
	if (in_force.file && !same_text(in_force.file, keeper->file))
		return fail(error, "there is no %s, and %s has been applied.", keeper->file,
			    in_force.file);
	spec_copy(spec, keeper->request->fallback);
	return 0;
}

/* A bond or a VLAN is made only once we are ready, and far cores are better than none. */
static void await_devices(const struct keeper *keeper, struct spec *spec)
{
	int64_t deadline = monotonic_ns() + DEVICE_PATIENCE_NS;

	if (posix_clock_ns(CLOCK_BOOTTIME) > BOOT_NS || keeper->is_ready)
		return;
	for_each_item(partition, spec) {
		while (partition->near && !device_exists("", partition->near)) {
			pause_ns(DEVICE_PATIENCE_NS / 100);
			if (monotonic_ns() < deadline)
				continue;
			log_line(keeper,
				 "warning: there is no device %s yet, so %s's cores may be far "
				 "from it.",
				 partition->near, partition->name);
			free(TAKE(partition->near));
		}
	}
}

static int apply_file(struct keeper *keeper, struct error *error)
{
	auto_application struct application application = {0};
	auto_request struct request request = {.kind = REQUEST_KEPT_FILE};

	if (read_wanted_spec(keeper, &request.spec, error) < 0)
		return -1;
	await_devices(keeper, &request.spec);
	if (apply_request(&request, &application, error) < 0)
		return -1;
	auto_free char *names = spec_names(&application.spec);

	for_each_item(warning, &application.convergence.outcome.warnings)
		log_line(keeper, "warning: %s", *warning);
	log_line(keeper, "applied %s in %zu step%s; the partitions are %s.",
		 request.spec.file ?: "the options", application.convergence.steps.count,
		 PLURAL(application.convergence.steps.count), names);
	for_each_item(unit, &application.to_restart)
		log_line(keeper, "%s has yet to restart to get where the spec puts it.", *unit);
	backoff_free(&keeper->backoff);
	keeper->next_survey_ns = 0;
	return 0;
}

static int on_hangup(sd_event_source *source, const struct signalfd_siginfo *signal, void *context)
{
	struct keeper *keeper = context;
	struct error error;

	(void)source, (void)signal;
	if (apply_file(keeper, &error) < 0)
		log_line(keeper, "keeping the old spec: %s", error.message);
	return 0;
}

static int serve(struct keeper *keeper, struct error *error)
{
	CLEANUP(sd_event_unrefp) sd_event *loop = NULL;
	CLEANUP(sd_event_source_unrefp) sd_event_source *tick = NULL;
	int status = sd_event_default(&loop);

	/* A signal with no handler ends the loop. */
	if (status >= 0)
		status = sd_event_add_signal(loop, NULL, SIGTERM, NULL, NULL);
	if (status >= 0)
		status = sd_event_add_signal(loop, NULL, SIGINT, NULL, NULL);
	if (status >= 0)
		status = sd_event_add_signal(loop, NULL, SIGHUP, on_hangup, keeper);
	if (status >= 0)
		status = sd_event_add_time_relative(loop, &tick, CLOCK_MONOTONIC, 0, 1000, on_tick,
						    keeper);
	if (status >= 0)
		status = sd_event_source_set_enabled(tick, SD_EVENT_ON);
	if (status >= 0)
		status = sd_event_loop(loop);
	if (status >= 0)
		return 0;
	errno = -status;
	return fail_errno(error, "the isolation stays up, but keep cannot go on");
}

static void block_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGHUP);
	sigaddset(&signals, SIGPIPE);
	sigprocmask(SIG_BLOCK, &signals, NULL);
}

static int tear_down(const struct keeper *keeper, struct error *error)
{
	auto_outcome struct outcome outcome = {0};
	auto_strings struct strings remaining = {0};
	auto_spec struct spec in_force = {0};

	if (systemd_is_restarting_us()) {
		log_line(keeper, "the service is restarting, so everything stays up.");
		return 0;
	}
	sd_notify(false, "STOPPING=1");
	read_spec_in_force(&in_force);
	for_each_item(partition, &in_force)
		if (partition->adoption.by_command)
			log_line(keeper,
				 "partition %s, which the adopt command made, goes too, and is in "
				 "no file.",
				 partition->name);
	int status = teardown(&(struct teardown_request){0}, &outcome, &remaining, error);

	for_each_item(warning, &outcome.warnings)
		log_line(keeper, "warning: %s", *warning);
	for_each_item(kept, &outcome.kept)
		log_line(keeper, "kept what someone else changed: %s.", *kept);
	if (status > 0)
		log_line(keeper, "tore down.");
	return MIN(status, 0);
}

/* Started from a shell inside a partition, we would be its noise. */
static void leave_partitions(void)
{
	auto_state struct state state = STATE_CLOSED;
	auto_strings struct strings ignored = {0};
	auto_free char *group = cgroup_of_task(getpid());
	struct error error;

	if (state_open(&state, JOURNAL_READ, &ignored, &error) < 0)
		return;
	if (!group || !journal_confines(&state.recorded, group))
		return;
	bool has_housekeeping = hierarchy_has(&state.hierarchy, GROUP_HOUSEKEEPING);

	group_return(&state.hierarchy, has_housekeeping ? GROUP_HOUSEKEEPING : "", getpid(),
		     &error);
}

/* After a crash, a typo in the file must not leave the spec in force unkept. */
static int begin(struct keeper *keeper, struct error *error)
{
	auto_spec struct spec in_force = {0};

	if (keeper->request->resumes) {
		log_line(keeper, "carrying on with the spec in force.");
		return 0;
	}
	if (apply_file(keeper, error) == 0)
		return 0;
	read_spec_in_force(&in_force);
	if (!in_force.count)
		return -1;
	log_line(keeper, "keeping the old spec: %s", error->message);
	return 0;
}

int keep(const struct keeper_request *request, struct error *error)
{
	CLEANUP(keeper_free)
	struct keeper keeper = {
		.request = request,
		.file = must_copy(request->file),
		.program = own_program(),
	};

	if (require_root("keep", error) < 0)
		return -1;
	block_signals();
	if (begin(&keeper, error) < 0)
		return -1;
	leave_partitions();
	keeper.is_ready = true;
	sd_notify(false, "READY=1");
	if (serve(&keeper, error) < 0)
		return -1;
	return tear_down(&keeper, error);
}
