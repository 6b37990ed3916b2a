#include "experiment/commands.h"

#include "base/alloc.h"
#include "base/units.h"
#include "worker/child.h"

#define DEFAULT_BUDGET_NS (8 * NS_PER_S)
#define PAIRS_PAST_DEFAULT_BUDGET 10
/* About 1% to either side. */
#define TIGHT_WIDTH 0.02
#define PAIRS_BEFORE_TIGHT 20
#define PREPARE COMMAND_SIDES

struct contest {
	const struct commands_plan *plan;
	const struct progress *progress;
	struct commands_timing *timing;
};

static int run_checked(const struct contest *contest, const struct batch *next,
		       const struct progress_report *report, struct timed_run *run,
		       struct error *error)
{
	static const char *const names[] = {"command A", "command B", "the prepare command"};
	const struct commands_plan *plan = contest->plan;
	struct commands_timing *timing = contest->timing;
	size_t command = next->commands[0];
	int status =
		stopwatch_time(&timing->stopwatch, next, contest->progress, report, run, error);

	if (status <= 0 || run->status == 0)
		return status;
	auto_free char *how = child_describe_end(run->status);

	timing->command_failed = true;
	return fail(error, "%s %s: %.300s", names[command], how,
		    command == PREPARE ? plan->prepare : plan->commands[command]);
}

static void add_to_batch(struct batch *batch, size_t command)
{
	if (batch->count < MOST_BATCHED_RUNS)
		batch->commands[batch->count++] = command;
}

/* This command, then what is left of its turn, then the turns that follow. */
static struct batch batch_from(const struct commands_plan *plan, size_t command, struct turn turn)
{
	struct batch batch = {0};

	add_to_batch(&batch, command);
	if (command == PREPARE)
		add_to_batch(&batch, turn.side);
	for (size_t i = 0; i < turn.following_count; i++) {
		if (plan->prepare)
			add_to_batch(&batch, PREPARE);
		add_to_batch(&batch, turn.following[i]);
	}
	return batch;
}

static int run_prepared(const struct contest *contest, struct turn turn,
			const struct progress_report *report, struct timed_run *run,
			struct error *error)
{
	struct batch next;

	if (contest->plan->prepare) {
		next = batch_from(contest->plan, PREPARE, turn);
		int status = run_checked(contest, &next, report, run, error);

		if (status <= 0)
			return status;
	}
	next = batch_from(contest->plan, turn.side, turn);
	return run_checked(contest, &next, report, run, error);
}

static int warm_up(const struct contest *contest, struct error *error)
{
	struct progress_report report = {.label = "warming up"};
	struct timed_run ignored;
	int status = 1;

	for (int64_t run = 0; run < contest->plan->warm_ups * COMMAND_SIDES && status > 0; run++) {
		struct turn turn = {.side = (size_t)run % COMMAND_SIDES};

		status = run_prepared(contest, turn, &report, &ignored, error);
	}
	return status;
}

static int take_turn(void *context, struct turn turn, double *figure, struct error *error)
{
	const struct contest *contest = context;
	auto_free char *label = must_format("pair %zu", turn.round + 1);
	struct progress_report report = {.label = label, .fraction = turn.fraction};
	struct timed_run run;
	int status = run_prepared(contest, turn, &report, &run, error);

	if (status <= 0)
		return status;
	*LIST_ADD(&contest->timing->sides[turn.side]) = run;
	*figure = (double)run.wall_ns;
	return 1;
}

static int run_pairs(struct contest *contest, struct error *error)
{
	const struct commands_plan *plan = contest->plan;
	struct commands_timing *timing = contest->timing;
	struct alternation alternation = {
		.sides = COMMAND_SIDES,
		.trial = take_turn,
		.context = contest,
		.seed = (uint64_t)monotonic_ns(),
		.most_rounds = (size_t)plan->runs,
		.budget_ns = plan->budget_ns,
	};

	if (!plan->runs) {
		alternation.most_rounds = MOST_RUNS;
		alternation.tight_width = TIGHT_WIDTH;
		alternation.rounds_before_tight = PAIRS_BEFORE_TIGHT;
	}
	if (!plan->runs && !plan->budget_ns) {
		alternation.budget_ns = DEFAULT_BUDGET_NS;
		alternation.rounds_past_budget = PAIRS_PAST_DEFAULT_BUDGET;
	}
	if (alternation_run(&alternation, &timing->rounds, error) < 0)
		return -1;
	for (size_t side = 0; side < COMMAND_SIDES; side++)
		timing->sides[side].count = timing->rounds.count;
	return 0;
}

int commands_time(const struct commands_plan *plan, const struct progress *progress,
		  struct commands_timing *timing, struct error *error)
{
	const char *commands[] = {plan->commands[0], plan->commands[1], plan->prepare, NULL};
	struct contest contest = {plan, progress, timing};
	int status = stopwatch_start(&timing->stopwatch, commands, &plan->binding, plan->identity,
				     error);

	timing->rounds.sides = COMMAND_SIDES;
	if (status == 0)
		status = warm_up(&contest, error);
	if (status > 0)
		status = run_pairs(&contest, error);
	stopwatch_stop(&timing->stopwatch);
	return status;
}

void commands_timing_free(struct commands_timing *timing)
{
	for (size_t side = 0; side < COMMAND_SIDES; side++)
		free(timing->sides[side].items);
	rounds_free(&timing->rounds);
}
