/* What cyclictest -v prints: a line for each cycle of each thread. */
#include "base/alloc.h"
#include "import/cyclictest.h"

#include <math.h>

bool is_cycle_line(const struct words *words)
{
	/* --smi adds a fourth number. */
	if (words->count < 3 || words->count > 4 || words->is_comment)
		return false;
	const char *colon = strchr(words->line, ':');

	if (!colon || !strchr(colon + 1, ':'))
		return false;
	/* The time of day has the same colons, but no padding. */
	bool is_clock = strlen(words->items[0]) == 2 && strlen(words->items[1]) == 2 &&
			strlen(words->items[2]) == 2 && colon[1] != ' ';

	return !is_clock && !isnan(word_count(words, 0)) && !isnan(word_count(words, 1));
}

int cyclictest_cycles_take(struct cyclictest_cycles *cycles, const struct words *words,
			   struct error *error)
{
	size_t index = (size_t)word_count(words, 0);
	double cycle = word_count(words, 1);
	double ns = word_count(words, 2) * (double)cycles->unit_ns;

	if (isnan(ns) || ns > LARGEST_SAMPLE_NS)
		return fail_input(error, "'%.40s' is not a latency.", words->items[2]);
	if (index >= MOST_THREADS)
		return refuse_too_many(error, MOST_THREADS, "threads");
	while (cycles->count <= index)
		*LIST_ADD(cycles) = (struct thread_cycles){0};
	struct thread_cycles *thread = &cycles->items[index];

	if (thread->samples && cycle <= thread->last_cycle)
		return refuse_second_run(error, index);
	if (__builtin_add_overflow(thread->sum_ns, (uint64_t)ns, &thread->sum_ns))
		return fail_input(error, "'%.40s' is too large for a latency.", words->items[2]);
	if (!thread->series)
		thread->series = must_alloc(1, sizeof(*thread->series));
	series_record(thread->series, thread->samples++, (int64_t)ns);
	thread->last_cycle = cycle;
	return 0;
}

/* The longest cycle may be among those that were not printed, and must not be lost. */
static void put_extremes(json_t *series, const struct thread_summary *summary, double unit_ns)
{
	json_t *latency = json_object_get(series, "latency_ns");
	double min_ns = fmin(json_get_number(latency, "min"), summary->min * unit_ns);
	double max_ns = fmax(json_get_number(latency, "max"), summary->max * unit_ns);

	json_put(latency, "min", json_nanoseconds(min_ns));
	json_put(latency, "max", json_nanoseconds(max_ns));
}

void cyclictest_cycles_add(const struct cyclictest_cycles *cycles,
			   const struct cyclictest_summary *summary, json_t *result,
			   struct notes *notes)
{
	auto_free struct series *empty = must_alloc(1, sizeof(*empty));

	for (size_t i = 0; i < MAX(cycles->count, summary->count); i++) {
		struct thread_cycles thread = {0};
		struct thread_summary summed = {0};

		if (i < cycles->count)
			thread = cycles->items[i];
		if (i < summary->count)
			summed = summary->items[i];
		if (!thread.series && !summed.is_present)
			continue;
		auto_free char *name = must_format("thread%zu", i);
		const struct series *samples = thread.series ? thread.series : empty;
		json_t *series = result_add_series(result, name, samples);
		double run = fmax(summed.cycles, thread.samples ? thread.last_cycle + 1 : 0);

		if (summed.cycles > 0)
			put_extremes(series, &summed, (double)cycles->unit_ns);
		if (run > (double)thread.samples)
			notes_add(notes,
				  "the file has a line for %" PRId64 " of the %.0f cycles of %s; "
				  "its percentiles are of those. "
				  "For all of them, use the histogram from cyclictest -h.",
				  thread.samples, run, name);
	}
}

void cyclictest_cycles_free(struct cyclictest_cycles *cycles)
{
	for_each_item(thread, cycles)
		free(thread->series);
	free(cycles->items);
}
