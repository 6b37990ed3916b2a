#include "experiment/compare.h"

#include "base/alloc.h"
#include "base/process.h"
#include "base/shell.h"
#include "base/units.h"
#include "result/change.h"
#include "result/runs.h"
#include "session/spreading.h"

#define DEFAULT_BUDGET_NS (8 * NS_PER_S)
#define PAIRS_PAST_BUDGET 10
/* About 1% to either side. */
#define TIGHT_WIDTH 0.02
#define PAIRS_BEFORE_TIGHT 20

struct runner {
	const struct commands_plan *plan;
	const struct progress *progress;
	struct commands_timing *timing;
	struct alternation alternation;
};

/* The command timer has the commands, and after them what prepares each. */
static size_t prepare_of(const struct commands_plan *plan, size_t side)
{
	return plan->sides + side;
}

/* Puts which command it was before the error. */
static int blame(const struct runner *runner, size_t command, struct error *error)
{
	runner->timing->command_failed = true;
	if (command >= runner->plan->sides)
		return fail_prepend(error, "the prepare command ");
	if (runner->plan->sides == 1)
		return fail_prepend(error, "the command ");
	return fail_prepend(error, "command %c ", "AB"[command]);
}

static int run_checked(const struct runner *runner, const struct batch *next,
		       const struct progress_report *report, struct timed_run *run,
		       struct error *error)
{
	const struct commands_plan *plan = runner->plan;
	size_t command = next->commands[0];
	int status = command_timer_time(&runner->timing->timer, next, runner->progress, report, run,
					error);

	if (status <= 0 || run->status == 0)
		return status;
	auto_free char *how = child_describe_end(run->status);
	auto_free char *text =
		secrets_mask(command < plan->sides ? plan->commands[command]
						   : plan->prepares[command - plan->sides]);

	error_set(error, false, 0, "%s: %.300s", how, text);
	return blame(runner, command, error);
}

static void add_to_batch(struct batch *batch, size_t command)
{
	if (batch->count < MOST_BATCHED_RUNS)
		batch->commands[batch->count++] = command;
}

/* This command, then what is left of its turn, then the turns that follow. */
static struct batch batch_from(const struct commands_plan *plan, size_t command,
			       struct trial_turn turn)
{
	struct batch batch = {0};

	add_to_batch(&batch, command);
	if (command != turn.side)
		add_to_batch(&batch, turn.side);
	for (size_t i = 0; i < turn.following_count; i++) {
		if (plan->prepares[0])
			add_to_batch(&batch, prepare_of(plan, turn.following[i]));
		add_to_batch(&batch, turn.following[i]);
	}
	return batch;
}

/* A's counterpart of a figure of B's, or NULL. */
static const struct figure *commands_counterpart(const struct commands_timing *timing,
						 const struct figure *figure)
{
	return figure_counterpart(&timing->figures[1], figure, &timing->figures[0]);
}

/* How many of B's figures have one. */
static size_t commands_count_compared(const struct commands_timing *timing)
{
	size_t count = 0;

	for_each_item(figure, &timing->figures[1])
		count += commands_counterpart(timing, figure) != NULL;
	return count;
}

static int take_figures(struct runner *runner, size_t side, bool is_warm_up, struct error *error)
{
	struct commands_timing *timing = runner->timing;
	auto_free char *output = command_timer_take_output(&timing->timer, error);

	if (!output || figures_read(&timing->figures[side], runner->plan->metric, output,
				    is_warm_up, error) < 0)
		return blame(runner, side, error);
	if (!timing->figures[0].count || !timing->figures[1].count)
		return 1;
	size_t compared = commands_count_compared(timing);

	if (!compared)
		return fail(
			error,
			"A and B have no figure in common. Of the lines that --metric matches, A's "
			"first begins '%.60s', and B's '%.60s'. They must begin alike, and both or "
			"neither have a unit of time.",
			timing->figures[0].items->name, timing->figures[1].items->name);
	/* Many figures share one error rate, and so need more pairs for an interval. */
	if (runner->alternation.rounds_past_budget)
		runner->alternation.rounds_past_budget =
			MAX(PAIRS_PAST_BUDGET, fewest_pairs_for(compared));
	return 1;
}

static int run_prepared(const struct runner *runner, struct trial_turn turn,
			const struct progress_report *report, struct timed_run *run,
			struct error *error)
{
	struct batch next;

	if (runner->plan->prepares[0]) {
		next = batch_from(runner->plan, prepare_of(runner->plan, turn.side), turn);
		int status = run_checked(runner, &next, report, run, error);

		if (status <= 0)
			return status;
	}
	next = batch_from(runner->plan, turn.side, turn);
	return run_checked(runner, &next, report, run, error);
}

static int warm_up(struct runner *runner, struct error *error)
{
	const struct commands_plan *plan = runner->plan;
	struct progress_report report = {.label = "warming up"};
	struct timed_run ignored;
	int status = 1;

	for (size_t run = 0; run < (size_t)plan->warm_ups * plan->sides && status > 0; run++) {
		struct trial_turn turn = {.side = run % plan->sides};

		status = run_prepared(runner, turn, &report, &ignored, error);
		if (status > 0 && plan->metric)
			status = take_figures(runner, turn.side, true, error);
	}
	return status;
}

static int take_turn(void *context, struct trial_turn turn, double *figure, struct error *error)
{
	struct runner *runner = context;
	auto_free char *label =
		must_format("%s %zu", runner->plan->sides > 1 ? "pair" : "run", turn.round + 1);
	struct progress_report report = {.label = label, .fraction = turn.fraction};
	struct timed_run run;
	int status = run_prepared(runner, turn, &report, &run, error);

	if (status <= 0)
		return status;
	*LIST_ADD(&runner->timing->sides[turn.side]) = run;
	*figure = (double)run.wall_ns;
	if (runner->plan->metric)
		return take_figures(runner, turn.side, false, error);
	*LIST_ADD(&runner->timing->figures[turn.side].items->values) = *figure;
	return 1;
}

static bool are_ratios_tight(void *context)
{
	const struct commands_timing *timing = ((const struct runner *)context)->timing;
	size_t compared = commands_count_compared(timing);

	for_each_item(figure, &timing->figures[1]) {
		const struct figure *first = commands_counterpart(timing, figure);

		if (first &&
		    !ratio_is_tight(ratio_of_pairs(first->values, figure->values, compared),
				    TIGHT_WIDTH))
			return false;
	}
	return true;
}

static bool are_medians_tight(void *context)
{
	const struct commands_timing *timing = ((const struct runner *)context)->timing;

	for_each_item(figure, &timing->figures[0]) {
		struct ratio level = ratio_estimate(figure->values.items, figure->values.count, 1);

		if (!(level.high / level.low < 1 + TIGHT_WIDTH))
			return false;
	}
	return true;
}

static int run_rounds(struct runner *runner, struct error *error)
{
	const struct commands_plan *plan = runner->plan;
	struct commands_timing *timing = runner->timing;
	struct alternation *alternation = &runner->alternation;

	*alternation = (struct alternation){
		.sides = plan->sides,
		.trial = take_turn,
		.context = runner,
		.seed = (uint64_t)monotonic_ns(),
		.most_rounds = (size_t)plan->runs,
		.budget_ns = plan->budget_ns,
		.is_tight = plan->sides > 1 ? are_ratios_tight : are_medians_tight,
	};
	if (!plan->runs) {
		alternation->most_rounds = MOST_RUNS;
		alternation->tight_width = TIGHT_WIDTH;
		alternation->rounds_before_tight = PAIRS_BEFORE_TIGHT;
	}
	if (!plan->runs && !plan->budget_ns)
		alternation->budget_ns = DEFAULT_BUDGET_NS;
	if (!plan->budget_ns || plan->is_gate)
		alternation->rounds_past_budget = PAIRS_PAST_BUDGET;
	if (alternation_run(alternation, &timing->rounds, error) < 0)
		return -1;
	for (size_t side = 0; side < plan->sides; side++) {
		timing->sides[side].count = timing->rounds.count;
		for_each_item(figure, &timing->figures[side])
			figure->values.count = timing->rounds.count;
	}
	return 0;
}

static int commands_time(const struct commands_plan *plan, const struct progress *progress,
			 struct commands_timing *timing, struct error *error)
{
	const char *commands[2 * MOST_SIDES + 1] = {0};
	struct runner runner = {.plan = plan, .progress = progress, .timing = timing};

	for (size_t side = 0; side < plan->sides; side++) {
		commands[side] = plan->commands[side];
		commands[prepare_of(plan, side)] = plan->prepares[side];
		if (!plan->metric)
			LIST_ADD(&timing->figures[side])->name = must_copy("wall time");
	}
	int status = command_timer_start(&timing->timer, commands, &plan->binding, plan->identity,
					 error);

	timing->timer.keeps_all_output = plan->metric != NULL;
	timing->rounds.sides = plan->sides;
	if (status == 0)
		status = warm_up(&runner, error);
	if (status > 0)
		status = run_rounds(&runner, error);
	command_timer_stop(&timing->timer);
	return status;
}

/* The result. */

/* A run is disturbed if it was kept off its CPU for this share of its time. */
#define DISTURBED_SHARE 0.05
/* Below this, the shell's own start is a large part of a run. */
#define SHORT_RUN_NS (5 * NS_PER_MS)

static int64_t cpu_ns(const struct timed_run *run)
{
	return run->user_ns + run->system_ns;
}

static int64_t wall_ns(const struct timed_run *run)
{
	return run->wall_ns;
}

static int64_t peak_bytes(const struct timed_run *run)
{
	return run->peak_bytes;
}

/* The caller frees them. */
static struct values values_of(const struct timed_runs *runs,
			       int64_t (*measure)(const struct timed_run *run))
{
	struct values values = {0};

	for_each_item(run, runs)
		*LIST_ADD(&values) = above_zero((double)measure(run));
	return values;
}

static int64_t off_cpu_ns(const struct timed_run *run)
{
	return MAX(run->wall_ns - cpu_ns(run), 0);
}

/* A command's own threads wait for each other too, but then its CPU is not lost to it. */
static bool was_disturbed(const struct timed_run *run, int64_t least_off_cpu_ns)
{
	int64_t lost_ns = MIN(run->run_delay_ns, off_cpu_ns(run));

	/* The delays of its other threads show only as more time off the CPU than is usual. */
	if (run->counts.involuntary > 0)
		lost_ns = MAX(lost_ns, off_cpu_ns(run) - least_off_cpu_ns);
	return lost_ns > DISTURBED_NS && (double)lost_ns > DISTURBED_SHARE * (double)run->wall_ns;
}

static int64_t count_disturbed(const struct timed_runs *runs)
{
	int64_t least_off_cpu_ns = INT64_MAX;
	int64_t count = 0;

	for_each_item(run, runs)
		least_off_cpu_ns = MIN(least_off_cpu_ns, off_cpu_ns(run));
	for_each_item(run, runs)
		count += was_disturbed(run, least_off_cpu_ns);
	return count;
}

static json_t *cpu_time_json(const struct timed_runs *runs)
{
	auto_values struct values times = values_of(runs, cpu_ns);
	double count = (double)runs->count;
	double user_ns = 0;
	double system_ns = 0;
	json_t *object = json_object();

	for_each_item(run, runs) {
		user_ns += (double)run->user_ns;
		system_ns += (double)run->system_ns;
	}
	json_put(object, "p50", json_nanoseconds(median(times.items, times.count)));
	json_put(object, "mean", json_nanoseconds((user_ns + system_ns) / count));
	json_put(object, "user", json_nanoseconds(user_ns / count));
	json_put(object, "system", json_nanoseconds(system_ns / count));
	return object;
}

static bool peak_is_bound(const struct timed_runs *runs)
{
	size_t bounds = 0;

	for_each_item(run, runs)
		bounds += run->peak_is_bound;
	return 2 * bounds >= runs->count;
}

static json_t *peak_memory_json(const struct timed_runs *runs)
{
	auto_values struct values peaks = values_of(runs, peak_bytes);
	json_t *object = json_object();

	json_put(object, "p50", json_amount(median(peaks.items, peaks.count)));
	json_put(object, "max",
		 peaks.count ? json_amount(peaks.items[peaks.count - 1]) : json_null());
	json_put(object, "is_bound", json_boolean(peak_is_bound(runs)));
	return object;
}

static void put_side(json_t *object, const struct commands_plan *plan, size_t side)
{
	if (plan->sides > 1)
		json_put(object, "side", json_string(side ? "B" : "A"));
}

static void add_series(json_t *result, const struct commands_plan *plan, size_t side,
		       const struct timed_runs *runs, struct strings *notes)
{
	auto_values struct values times = values_of(runs, wall_ns);
	const char *name = plan->names[side] ?: plan->commands[side];
	json_t *series = result_add_runs(result, name, times.items, times.count);
	struct sched_counts counts = {0};
	int64_t duration_ns = 0;
	bool is_short = false;

	for_each_item(run, runs) {
		duration_ns += run->wall_ns;
		counts = sched_sum(counts, run->counts);
		is_short |= run->wall_ns < SHORT_RUN_NS;
	}
	put_side(series, plan, side);
	json_put(series, "command", json_text(plan->commands[side]));
	json_put(series, "prepare", json_text(plan->prepares[side]));
	json_put(series, "duration_ns", json_count(duration_ns ?: UNAVAILABLE));
	json_put(series, "cpu_ns", cpu_time_json(runs));
	json_put(series, "peak_memory_bytes", peak_memory_json(runs));
	json_put(series, "disturbed_runs", json_count(count_disturbed(runs)));
	sched_put_json(series, &counts);
	if (is_short && !plan->metric)
		strings_add(notes, "runs this short are much the shell's own start, which brings a "
				   "ratio nearer to 1. "
				   "Give each command more to do.");
}

static void add_metrics(json_t *metrics, const struct commands_plan *plan, size_t side,
			const struct figures *figures, struct strings *notes)
{
	for_each_item(figure, figures) {
		json_t *metric = json_object();

		json_put(metric, "name", json_text(figure->name));
		put_side(metric, plan, side);
		json_put(metric, "unit", json_text(figure->is_timed ? "ns" : NULL));
		json_put_values(metric, figure->values.items, figure->values.count);
		json_push(metrics, metric);
	}
	if (figures->saw_zero)
		strings_add(notes,
			    "a figure that was printed as 0 counts as half of its last digit. "
			    "Have it printed with more digits.");
}

static json_t *ratio_json(const struct commands_timing *timing,
			  int64_t (*measure)(const struct timed_run *run))
{
	auto_values struct values first = values_of(&timing->sides[0], measure);
	auto_values struct values second = values_of(&timing->sides[1], measure);

	return paired_ratio_json(ratio_of_pairs(first, second, 1), second.count);
}

/* The surest rise is the headline; or else the surest fall; or else the one that may be worst. */
static bool is_bigger_news(struct ratio ratio, struct ratio other)
{
	enum direction direction = ratio_direction(ratio);

	if (direction == DIRECTION_ROSE || ratio_direction(other) == DIRECTION_ROSE)
		return direction == DIRECTION_ROSE && !(ratio.low <= other.low);
	if (direction == DIRECTION_FELL || ratio_direction(other) == DIRECTION_FELL)
		return direction == DIRECTION_FELL && !(ratio.high >= other.high);
	return ratio.high > other.high;
}

static void list_unmatched(json_t *result, const char *key, const struct figures *figures,
			   const struct figures *others)
{
	auto_json *names = json_array();

	for_each_item(figure, figures)
		if (!figure_counterpart(figures, figure, others))
			json_push(names, json_text(figure->name));
	if (json_array_size(names))
		json_object_set(result, key, names);
}

/* Gives a copy of the ratio that the verdict is to name, or NULL if nothing has been printed. */
static json_t *put_metric_ratios(json_t *result, const struct commands_timing *timing)
{
	size_t compared = commands_count_compared(timing);
	json_t *ratios = json_array();
	json_t *headline = NULL;

	for_each_item(figure, &timing->figures[1]) {
		const struct figure *first = commands_counterpart(timing, figure);

		if (!first)
			continue;
		struct ratio ratio = ratio_of_pairs(first->values, figure->values, compared);
		json_t *entry = paired_ratio_json(ratio, figure->values.count);

		json_put(entry, "name", json_text(figure->name));
		json_push(ratios, entry);
		if (!headline || is_bigger_news(ratio, ratio_from_json(headline)))
			headline = entry;
	}
	json_put(result, "metric_ratios", ratios);
	list_unmatched(result, "new_series", &timing->figures[1], &timing->figures[0]);
	list_unmatched(result, "gone_series", &timing->figures[0], &timing->figures[1]);
	return json_copy(headline);
}

static void put_ratios(json_t *result, const struct commands_plan *plan,
		       const struct commands_timing *timing)
{
	json_t *ratio = plan->metric ? put_metric_ratios(result, timing) : NULL;

	ratio = ratio ?: ratio_json(timing, wall_ns);
	json_put(ratio, "converged", json_boolean(timing->rounds.converged));
	json_put(result, "ratio", ratio);
	if (plan->metric)
		json_put(result, "wall_ratio", ratio_json(timing, wall_ns));
	json_put(result, "cpu_ratio", ratio_json(timing, cpu_ns));
	if (!peak_is_bound(&timing->sides[0]) && !peak_is_bound(&timing->sides[1]))
		json_put(result, "memory_ratio", ratio_json(timing, peak_bytes));
}

static void result_add_commands(json_t *result, const struct commands_plan *plan,
				const struct commands_timing *timing, struct strings *notes)
{
	if (plan->metric)
		json_put(result, "metrics", json_array());
	for (size_t side = 0; side < plan->sides; side++) {
		add_series(result, plan, side, &timing->sides[side], notes);
		if (plan->metric)
			add_metrics(metrics_of(result), plan, side, &timing->figures[side], notes);
	}
	if (plan->sides > 1)
		put_ratios(result, plan, timing);
	launch_explain_memory(&timing->timer.reply.launch, notes);
	launch_explain_limits(&timing->timer.reply.launch, notes);
	if (!timing->timer.reply.counts_all_threads && cpus_count(plan->binding.cpus) > 1)
		strings_add(notes,
			    "migrations are those of each run's first thread. Run as root to count "
			    "them all.");
}

/* In a session. */

/* Fewer CPUs would hide a lost thread, and make runtimes such as the JVM behave otherwise. */
static int prepare(void *context, struct error *error)
{
	struct compare_job *job = context;
	struct session *session = &job->session;
	const struct spec_flags *flags = &session->flags;
	bool is_asked = session->cpus || session->in || session->isolate || flags->load_cpus ||
			flags_place_worker(flags) || flags_change_machine(flags);

	if ((is_asked ? cpu_choice_make : cpu_choice_inherit)(&job->choice, session, error) < 0)
		return -1;
	job->plan.identity = &job->identity;
	job->plan.binding = job->choice.binding;
	if (!job->choice.inside && !flags->memory)
		job->plan.binding.mems = NULL;
	return 0;
}

/* In a partition that is not balanced, all of a command's threads would share one CPU. */
static void use_all_cpus(struct compare_job *job, struct spreading *spreading)
{
	if (!job->choice.inside || cpus_count(job->choice.cpus) == 1 ||
	    !spreading_is_needed(&job->session))
		return;
	spreading_balance(spreading);
	if (!spreading->is_balancing)
		strings_add(
			&job->session.notes,
			"partition %s could not be balanced, so threads that do not pin themselves "
			"may have shared one CPU. Give it 'balance = yes'.",
			job->session.worker->name);
}

static int perform(void *context, const struct display *display, struct error *error)
{
	struct compare_job *job = context;
	struct spreading spreading = {.session = &job->session};

	if (session_set_up(&job->session, error) < 0)
		return -1;
	if (!job->choice.are_inherited)
		session_avoid_cpus(&job->session, job->choice.cpus);
	use_all_cpus(job, &spreading);
	int status = commands_time(&job->plan, &display->progress, &job->timing, error);

	spreading_end(&spreading);
	return status;
}

static json_t *make_result(void *context)
{
	struct compare_job *job = context;
	const struct commands_plan *plan = &job->plan;
	json_t *result = result_new("compare");

	result_put_setting(result, "cpus", json_cpus(job->choice.cpus));
	result_put_setting(result, "runs", json_count(plan->runs ?: UNAVAILABLE));
	result_put_setting(result, "budget_ns", json_count(plan->budget_ns ?: UNAVAILABLE));
	result_put_setting(result, "warmup", json_count(plan->warm_ups));
	result_put_setting(result, "prepare",
			   json_text(job->prepares.count == 1 ? plan->prepares[0] : NULL));
	result_put_setting(result, "metric", json_text(job->metric_text));
	result_put_setting(result, "user", json_text(job->identity.user_text));
	result_add_commands(result, plan, &job->timing, &job->session.notes);
	result_describe_cpu_choice(result, &job->choice, &job->session);
	return result;
}

const struct work compare_work = {prepare, perform, make_result};

void compare_job_free(struct compare_job *job)
{
	session_free(&job->session);
	cpu_choice_free(&job->choice);
	strings_free(&job->names);
	strings_free(&job->prepares);
	if (job->plan.metric)
		regfree(&job->metric);
	for (size_t side = 0; side < MOST_SIDES; side++) {
		free(job->timing.sides[side].items);
		figures_free(&job->timing.figures[side]);
	}
	rounds_free(&job->timing.rounds);
}
