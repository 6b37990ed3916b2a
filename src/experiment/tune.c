#include "experiment/tune.h"

#include "base/alloc.h"
#include "base/units.h"
#include "result/missed.h"
#include "result/percentile.h"

#include <math.h>

#define UNTUNED "untuned"
#define DEFAULT_TRIAL_NS (500 * NS_PER_MS)
#define LOAD_ITERATIONS_PER_THREAD INT64_C(1000000000)
/* To switch a tune, start the load and warm the worker up. */
#define USUAL_OVERHEAD_NS (150 * NS_PER_MS)

static enum tune_state state_of(const struct tune_job *job, const struct setting *tune)
{
	struct tune_reading reading;

	return tune_examine("", tune, job->choice.binding.cpus, &reading);
}

static const char *reason_to_skip(const struct tune_job *job, const struct setting *tune,
				  const struct strings *names)
{
	if (!tune->path)
		return "it cannot be switched off";
	if (state_of(job, tune) == TUNE_UNAVAILABLE)
		return "this machine lacks it";
	if (state_of(job, tune) == TUNE_IN_FORCE)
		return "it is in force already";
	if (tune->use == USE_TUNE_BY_NAME && !strings_have(names, tune->name))
		return "--tune must name it";
	return NULL;
}

/* Lists every tune that names asks for, or all of them if it is empty. */
static void list_candidates(struct tune_job *job, const struct strings *names)
{
	bool lists_all = !names->count || strings_have(names, TUNES_ALL);

	for_each_setting(tune) {
		if (!setting_is_tune(tune) || tune != setting_named(tune->name))
			continue;
		if (!lists_all && !strings_have(names, tune->name))
			continue;
		char *skipped = must_copy_optional(reason_to_skip(job, tune, names));

		*LIST_ADD(&job->candidates) = (struct candidate){tune, skipped};
	}
}

static size_t count_tried(const struct tune_job *job)
{
	size_t count = 0;

	for_each_item(candidate, &job->candidates)
		count += !candidate->skipped;
	return count;
}

static size_t count_trials(const struct tune_job *job)
{
	return (1 + count_tried(job)) * (size_t)job->rounds_wanted;
}

static void size_built_in_programs(struct tune_job *job)
{
	struct programs *programs = &job->programs;
	int threads = cpus_count(job->choice.load_cpus);

	programs->settings.duration_ns = job->duration_ns ?: DEFAULT_TRIAL_NS;
	programs->settings.most_samples = INT64_MAX;
	if (same_text(job->mode, mode_work.name)) {
		programs->mode = &mode_work;
		programs->settings.work_steps = DEFAULT_WORK_STEPS;
	} else {
		programs->mode = &mode_wake;
		programs->settings.interval_ns = NS_PER_MS;
	}
	programs->load_threads = threads;
	programs->load_iterations = threads * LOAD_ITERATIONS_PER_THREAD;
}

static int choose_cpus(struct tune_job *job, struct error *error)
{
	struct session *session = &job->session;
	struct cpu_choice *choice = &job->choice;

	session->isolate = isolation_name(ISOLATION_MACHINE);
	session->flags.tunes = TUNES_NONE;
	session->uses_load = true;
	if (cpu_choice_make(choice, session, error) < 0)
		return -1;
	/* Nothing balances a partition, so the built-in worker has no use for a second CPU. */
	if (!job->programs.worker_command)
		hwloc_bitmap_only(choice->cpus, (unsigned)hwloc_bitmap_last(choice->cpus));
	choice->load_binding.cpus = choice->load_cpus;
	return 0;
}

static int check_rounds(const struct tune_job *job, struct error *error)
{
	size_t tried = count_tried(job);

	if (!tried || (size_t)job->rounds_wanted >= fewest_pairs_for(tried))
		return 0;
	return fail_input(error,
			  "--rounds: %zu tune%s need%s at least %zu rounds, or none could get a "
			  "verdict.",
			  tried, PLURAL(tried), tried == 1 ? "s" : "", fewest_pairs_for(tried));
}

static int choose_candidates(struct tune_job *job, struct error *error)
{
	struct machine_options named = {0};
	int status = job->names ? keys_parse(&machine_keys, &named, "tune", job->names, error) : 0;
	auto_strings struct strings names = named.tunes;

	if (status < 0)
		return fail_prepend(error, "--tune: ");
	if (strings_have(&names, TUNES_NONE))
		return fail_input(error,
				  "--tune: name the tunes to try. Each is tried against none.");
	if (choose_cpus(job, error) < 0)
		return -1;
	list_candidates(job, &names);
	return check_rounds(job, error);
}

static int prepare(void *context, struct error *error)
{
	struct tune_job *job = context;

	if (choose_candidates(job, error) < 0)
		return -1;
	size_built_in_programs(job);
	job->programs.topology = &job->session.topology;
	return 0;
}

/* Puts this tune in force and no other; NULL for none. */
static int switch_to(struct tune_job *job, const struct setting *tune, struct error *error)
{
	return isolate_retune(&job->session, tune ? tune->name : NULL, error);
}

static void place_scenario(const struct tune_job *job, const char *name, struct scenario *scenario)
{
	scenario->name = name;
	scenario->isolation = ISOLATION_MACHINE;
	scenario->worker_binding = job->choice.binding;
	scenario->load_binding = job->choice.load_binding;
}

static void try_switching(struct tune_job *job, struct candidate *candidate)
{
	struct error error;

	if (switch_to(job, candidate->tune, &error) < 0)
		candidate->skipped = must_format("it could not be set: %s", error.message);
	else if (state_of(job, candidate->tune) != TUNE_IN_FORCE)
		candidate->skipped = must_copy("it could not be set");
}

/* Skips the tunes that cannot be set, and runs a trial that does not count. 0 if it was stopped. */
static int rehearse(struct tune_job *job, int64_t *trial_ns, struct error *error)
{
	auto_free struct scenario *scenario = must_alloc(1, sizeof(*scenario));
	struct progress_part part = {.whole = job->progress, .label = "warming up"};
	auto_strings struct strings ignored = {0};

	for_each_item(candidate, &job->candidates)
		if (!candidate->skipped)
			try_switching(job, candidate);
	int64_t began_ns = monotonic_ns();

	place_scenario(job, UNTUNED, scenario);
	if (switch_to(job, NULL, error) < 0)
		return -1;
	int status = scenario_take_turn(scenario, &job->programs, part, &ignored, error);

	*trial_ns = monotonic_ns() - began_ns;
	return status;
}

static double latest_figure(const struct tune_job *job, const struct scenario *scenario)
{
	auto_json *result = result_new("trial");
	json_t *series = result_add_series(result, scenario->name, &scenario->latest);

	result_put_setting(result, "interval_ns", json_count(job->programs.settings.interval_ns));
	json_put(series, "missed_periods", json_count(scenario->latest_missed));
	auto_json *corrected = series_with_missed(result, series);

	return reading_value(series_reading(corrected, job->statistic));
}

/* Someone else, such as keep or TuneD, may be setting the same things. */
static int check_alone_in_force(const struct tune_job *job, const char *wanted, struct error *error)
{
	for_each_item(candidate, &job->candidates) {
		if (candidate->skipped)
			continue;
		bool is_in_force = state_of(job, candidate->tune) == TUNE_IN_FORCE;

		if (is_in_force != same_text(candidate->tune->name, wanted))
			return fail(error, "something else switched %s %s during the experiment.",
				    candidate->tune->name, is_in_force ? "on" : "off");
	}
	return 0;
}

static int take_turn(void *context, struct trial_turn turn, double *figure, struct error *error)
{
	struct tune_job *job = context;
	struct scenario *scenario = &job->scenarios[turn.side];
	const struct setting *tune = setting_named(scenario->name);
	auto_free char *label = must_format("%s, round %zu of %" PRId64, scenario->name,
					    turn.round + 1, job->rounds_wanted);
	double share = 1 / (double)count_trials(job);
	struct progress_part part = {job->progress, label, turn.fraction, share};

	if (switch_to(job, tune, error) < 0)
		return -1;
	int status = scenario_take_turn(scenario, &job->programs, part, &job->session.notes, error);

	if (status <= 0)
		return status;
	if (check_alone_in_force(job, scenario->name, error) < 0)
		return -1;
	*figure = latest_figure(job, scenario);
	return 1;
}

static int run_rounds(struct tune_job *job, struct error *error)
{
	struct alternation alternation = {
		.sides = 1 + count_tried(job),
		.trial = take_turn,
		.context = job,
		.seed = (uint64_t)monotonic_ns(),
		.most_rounds = (size_t)job->rounds_wanted,
	};
	size_t side = 0;

	job->scenarios = must_alloc(alternation.sides, sizeof(*job->scenarios));
	place_scenario(job, UNTUNED, &job->scenarios[side++]);
	for_each_item(candidate, &job->candidates)
		if (!candidate->skipped)
			place_scenario(job, candidate->tune->name, &job->scenarios[side++]);
	if (alternation_run(&alternation, &job->rounds, error) < 0)
		return -1;
	return switch_to(job, NULL, error);
}

static void announce_length(const struct tune_job *job, const struct display *display,
			    int64_t trial_ns)
{
	size_t tried = count_tried(job);
	size_t trials = count_trials(job);
	auto_free char *text = must_format("%zu tune%s to try, in %zu trials: that will take about "
					   "%s. Ctrl-C gives the results so far.",
					   tried, PLURAL(tried), trials,
					   DURATION_TEXT((int64_t)trials * trial_ns));

	display->announce(display->progress.context, text);
}

static int perform(void *context, const struct display *display, struct error *error)
{
	struct tune_job *job = context;
	const struct programs *programs = &job->programs;
	int64_t trial_ns;

	if (!count_tried(job))
		return 0;
	if (programs->worker_command)
		display->announce(display->progress.context,
				  "running your worker once, to see how long this will take.");
	else
		announce_length(job, display, programs->settings.duration_ns + USUAL_OVERHEAD_NS);
	if (session_set_up(&job->session, error) < 0)
		return -1;
	session_avoid_cpus(&job->session, job->choice.cpus);
	job->progress = &display->progress;
	int status = rehearse(job, &trial_ns, error);

	if (status <= 0 || !count_tried(job))
		return status;
	if (programs->worker_command)
		announce_length(job, display, trial_ns);
	return run_rounds(job, error);
}

/* The result. */

static const char *const verdicts[] = {
	[DIRECTION_UNSURE] = "unclear",
	[DIRECTION_ROSE] = "harms",
	[DIRECTION_FELL] = "helps",
};

static json_t *tune_json(const char *name, const char *verdict, const char *reason)
{
	json_t *tune = json_object();

	json_put(tune, "name", json_string(name));
	json_put(tune, "verdict", json_string(verdict));
	json_put(tune, "reason", json_text(reason));
	json_put(tune, "ratio", json_null());
	json_put(tune, "rounds_needed", json_null());
	return tune;
}

static json_t *tried_json(const struct tune_job *job, const char *name, size_t side)
{
	const struct rounds *rounds = &job->rounds;
	struct ratio ratio = rounds_ratio(rounds, side);
	enum direction direction = ratio_direction(ratio);
	json_t *tune = tune_json(name, verdicts[direction], NULL);
	double factor = ratio_data_factor(ratio);
	double needed = ceil(factor * (double)rounds->count);

	if (isnan(ratio.low))
		needed = (double)fewest_pairs_for(count_tried(job));
	json_put(tune, "ratio", paired_ratio_json(ratio, rounds->count));
	if (direction == DIRECTION_UNSURE && factor != 1)
		json_put(tune, "rounds_needed", json_nanoseconds(needed));
	return tune;
}

static bool has_verdict(json_t *tunes, const char *name, enum direction direction)
{
	for_each_member(tune, tunes)
		if (same_text(json_get_text(tune, "name"), name))
			return same_text(json_get_text(tune, "verdict"), verdicts[direction]);
	return false;
}

/* The tunes that apply by default stay, unless one harms. */
static json_t *tune_line_json(json_t *tunes)
{
	auto_strings struct strings names = {0};
	auto_strings struct strings defaults = {0};
	bool default_harms = false;

	for_each_setting(tune) {
		bool harms = has_verdict(tunes, tune->name, DIRECTION_ROSE);

		if (has_verdict(tunes, tune->name, DIRECTION_FELL))
			strings_add(&names, "%s", tune->name);
		if (tune->use == USE_FREE_TUNE && !harms)
			strings_add(&defaults, "%s", tune->name);
		default_harms |= tune->use == USE_FREE_TUNE && harms;
	}
	if (default_harms || !names.count)
		strings_extend(&names, &defaults);
	auto_free char *list = strings_join(&names, ", ");

	return json_printf("tune = %s%s", default_harms ? TUNES_NONE ", " : "", list);
}

static void add_series(json_t *result, const struct tune_job *job)
{
	for (size_t side = 0; side < job->rounds.sides; side++) {
		const struct scenario *scenario = &job->scenarios[side];

		if (!scenario->rounds)
			continue;
		json_t *series = result_add_scenario(result, scenario);

		if (!job->programs.worker_command && job->programs.settings.interval_ns)
			json_put(series, "missed_periods", json_count(scenario->missed));
	}
}

static void result_add_tuning(json_t *result, const struct tune_job *job)
{
	json_t *tunes = json_array();
	size_t side = 0;

	add_series(result, job);
	for_each_item(candidate, &job->candidates) {
		const char *name = candidate->tune->name;

		if (candidate->skipped)
			json_push(tunes, tune_json(name, "skipped", candidate->skipped));
		else
			json_push(tunes, tried_json(job, name, ++side));
	}
	json_put(result, "tunes", tunes);
	json_put(result, "tune_line", tune_line_json(tunes));
}

static json_t *make_result(void *context)
{
	struct tune_job *job = context;
	const struct loop_settings *settings = &job->programs.settings;
	json_t *result = result_new("tune");

	result_put_setting(result, "cpus", json_cpus(job->choice.cpus));
	result_put_setting(result, "rounds", json_count(job->rounds_wanted));
	result_put_setting(result, "statistic", json_text(job->statistic));
	if (!job->programs.worker_command) {
		result_put_setting(result, "measure", json_text(job->programs.mode->name));
		result_put_setting(result, "duration_ns", json_count(settings->duration_ns));
		result_put_setting(result, "interval_ns",
				   json_count(settings->interval_ns ?: UNAVAILABLE));
	}
	result_put_programs(result, &job->programs);
	result_add_tuning(result, job);
	result_add_corrected(result);
	result_describe_cpu_choice(result, &job->choice, &job->session);
	result_put_setting(result, "tune", json_text(job->names));
	return result;
}

const struct work tune_work = {prepare, perform, make_result};

void tune_job_free(struct tune_job *job)
{
	session_free(&job->session);
	cpu_choice_free(&job->choice);
	for_each_item(candidate, &job->candidates)
		free(candidate->skipped);
	free(job->candidates.items);
	free(job->scenarios);
	rounds_free(&job->rounds);
}
