/* Puts what compare timed into a result. */
#include "base/alloc.h"
#include "base/units.h"
#include "experiment/commands.h"
#include "experiment/findings.h"

/* A run is disturbed if it was kept off its CPU for this share of its time, and this long. */
#define DISTURBED_SHARE 0.05
#define DISTURBED_NS (200 * NS_PER_US)
/* Below this, the shell's own start is a large part of a run. */
#define SHORT_RUN_NS (5 * NS_PER_MS)

static int64_t cpu_ns(const struct timed_run *run)
{
	return run->user_ns + run->system_ns;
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
	auto_free double *times = must_alloc(runs->count, sizeof(*times));
	double count = (double)runs->count;
	double user_ns = 0;
	double system_ns = 0;
	json_t *object = json_object();

	for_each_item(run, runs) {
		times[run - runs->items] = (double)cpu_ns(run);
		user_ns += (double)run->user_ns;
		system_ns += (double)run->system_ns;
	}
	json_put(object, "p50", json_nanoseconds(median(times, runs->count)));
	json_put(object, "mean", json_nanoseconds((user_ns + system_ns) / count));
	json_put(object, "user", json_nanoseconds(user_ns / count));
	json_put(object, "system", json_nanoseconds(system_ns / count));
	return object;
}

static void add_side(json_t *result, const char *side, const char *command,
		     const struct timed_runs *runs, struct notes *notes)
{
	auto_free struct series *times = must_alloc(1, sizeof(*times));
	struct sched_counts counts = {0};

	for_each_item(run, runs) {
		series_record(times, run - runs->items, run->wall_ns);
		times->duration_ns += run->wall_ns;
		counts = sched_sum(counts, run->counts);
	}
	json_t *series = result_add_series(result, command, times);

	json_put(series, "side", json_string(side));
	json_put(series, "cpu_ns", cpu_time_json(runs));
	json_put(series, "disturbed_runs", json_count(count_disturbed(runs)));
	sched_put_json(series, &counts);
	if (runs->count && series_totals(times).min < SHORT_RUN_NS)
		notes_add(notes, "runs this short are much the shell's own start, which brings the "
				 "ratio nearer to 1. "
				 "Give each command more to do.");
}

static struct ratio cpu_ratio(const struct commands_timing *timing)
{
	size_t pairs = timing->rounds.count;
	auto_free double *ratios = must_alloc(pairs, sizeof(*ratios));

	for (size_t pair = 0; pair < pairs; pair++) {
		int64_t first_ns = cpu_ns(&timing->sides[0].items[pair]);
		int64_t second_ns = cpu_ns(&timing->sides[1].items[pair]);

		ratios[pair] = (double)MAX(second_ns, 1) / (double)MAX(first_ns, 1);
	}
	return ratio_estimate(ratios, pairs, 1);
}

void result_add_commands(json_t *result, const struct commands_plan *plan,
			 const struct commands_timing *timing, struct notes *notes)
{
	const struct rounds *rounds = &timing->rounds;
	json_t *ratio = paired_ratio_json(rounds_ratio(rounds, 1), rounds->count);

	add_side(result, "A", plan->commands[0], &timing->sides[0], notes);
	add_side(result, "B", plan->commands[1], &timing->sides[1], notes);
	json_put(ratio, "converged", json_boolean(rounds->converged));
	json_put(result, "ratio", ratio);
	json_put(result, "cpu_ratio", paired_ratio_json(cpu_ratio(timing), rounds->count));
	launch_explain_memory(&timing->stopwatch.reply.launch, notes);
	launch_explain_limits(&timing->stopwatch.reply.launch, notes);
	if (!timing->stopwatch.reply.counts_all_threads && cpus_count(plan->binding.cpus) > 1)
		notes_add(notes,
			  "migrations are those of each run's first thread. Run as root to count "
			  "them all.");
}
