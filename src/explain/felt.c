#include "explain/felt.h"

#include "base/alloc.h"

/*
 * Threads that do a program's chores, by their names and by a function that they run in. Their jobs
 * come in all sizes, and nobody feels a long one unless another thread has to wait for it.
 */
static const char *const chore_threads[][MOST_PATTERNS] = {
	{"C[12] CompilerThre*", "JVMCI*", "Sweeper thread", "Service Thread", "Monitor Deflati*"},
	{"VM Thread", "VM Periodic Tas*", "GC Thread#*", "G1 *", "Z[DUW][a-z]*", "Shenandoah *"},
	{"bio_*", "jemalloc_bg_thd", "rocksdb:*", "V8Worker", ".NET BGC", ".NET Tiered*"},
	{"redis-rdb-*", "redis-aof-*"},
};
static const char *const chore_functions[][MOST_PATTERNS] = {
	{"*::PlatformWorkerThread", "*::DefaultJobWorker::Run", "runtime.gcBgMarkWorker*",
	 "runtime.bgs*"},
	{"CheckpointerMain", "BackgroundWriterMain", "WalWriterMain", "*AutoVac*",
	 "PgArchiverMain"},
};

static bool is_chore(const struct felt_freeze *felt)
{
	for (size_t i = 0; i < COUNT_OF(chore_threads); i++)
		if (patterns_match(chore_threads[i], felt->freeze->thread_name))
			return true;
	for (size_t i = 0; felt->stacks.own && i < COUNT_OF(chore_functions); i++)
		if (sample_has_function(felt->stacks.own, chore_functions[i]))
			return true;
	return false;
}

static bool covers(const struct felt_freeze *whole, const struct felt_freeze *part)
{
	struct span span = part->diagnosis.moment.span;

	return 4 * span_overlap(whole->diagnosis.moment.span, span) >= 3 * span_length(span);
}

/* A waiter's freeze tells all that its holder's would, and one waiter stands for the others. */
static void fold_into_others(struct felt_freezes *all, struct felt_freeze *felt)
{
	pid_t holder = felt->diagnosis.blame.holder.tid;

	for_each_item(other, all) {
		pid_t other_holder = other->diagnosis.blame.holder.tid;
		bool are_stopped = felt->diagnosis.culprit == CULPRIT_STOPPED &&
				   other->diagnosis.culprit == CULPRIT_STOPPED;
		bool have_one_cause = are_stopped || (holder && other_holder == holder);

		if (other == felt || !other->threads || !covers(other, felt))
			continue;
		if (other_holder != felt->freeze->tid && (!have_one_cause || other > felt))
			continue;
		other->threads += felt->threads;
		felt->threads = 0;
		if (other_holder == holder && !other->stacks.holder.sample)
			other->stacks.holder = felt->stacks.holder;
		return;
	}
}

struct felt_freezes felt_freezes_of(struct freezes *freezes, const struct thread_table *threads,
				    const struct samples *samples)
{
	struct felt_freezes all = {0};

	freezes_sort(freezes);
	for_each_item(freeze, freezes) {
		struct felt_freeze felt = {freeze, .threads = 1};

		diagnose(&felt.diagnosis, &freeze->blame,
			 (struct thread_span){freeze->tid, freeze->turn.span}, threads, samples);
		felt.stacks = diagnosis_stacks(&felt.diagnosis, samples);
		/* A thread that was asked for by name is one that matters. */
		if (!threads->patterns->count && is_chore(&felt))
			continue;
		if (!culprits_is_observer(&threads->accounting.culprits, felt.diagnosis.culprit))
			*LIST_ADD(&all) = felt;
	}
	for_each_item(felt, &all)
		fold_into_others(&all, felt);
	return all;
}
