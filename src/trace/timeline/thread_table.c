#include "trace/timeline/thread_table.h"

#include "base/alloc.h"

#include <fnmatch.h>

/* Under 8 MiB. */
#define MOST_INTERVALS 196608
/* With more threads than this, only a stalled thread itself keeps the detail around its stall. */
#define MOST_PICTURED_THREADS 16
/* More than get a window, as not every long turn proves a freeze. */
#define PICTURED_TURNS (2 * MOST_WINDOWS)
#define LONGEST_START_UP_NS (10 * NS_PER_S)

void thread_table_start(struct thread_table *threads, const struct strings *patterns,
			int64_t threshold_ns, int64_t now_ns)
{
	*threads = (struct thread_table){
		.patterns = patterns,
		.accounting = {.threshold_ns = threshold_ns, .began_ns = now_ns},
		.folded = {.name = "(other ended threads)",
			   .is_wanted = true,
			   .place = PLACE_ENDED},
	};
	culprits_start(&threads->accounting.culprits);
}

struct thread *thread_table_find(const struct thread_table *threads, pid_t tid)
{
	struct thread *thread = LIST_FIRST(&threads->chains[(unsigned)tid % THREAD_CHAINS]);

	while (thread && thread->tid != tid)
		thread = LIST_NEXT(thread, in_chain);
	return thread;
}

const struct thread *thread_table_find_during(const struct thread_table *threads, pid_t tid,
					      struct span span)
{
	const struct thread *living = thread_table_find(threads, tid);

	if (living && living->life.start_ns < span.end_ns)
		return living;
	for_each_item(thread, threads)
		if ((*thread)->tid == tid && span_overlap((*thread)->life, span) > 0)
			return *thread;
	return NULL;
}

void thread_table_blame(const struct thread_table *threads, const struct thread *thread,
			struct span span, struct blame *blame)
{
	blame_span(&thread->account.timeline, span, blame);
	const struct thread *holder =
		blame->holder.tid
			? thread_table_find_during(threads, blame->holder.tid, blame->held)
			: NULL;

	if (holder)
		blame_upstream(&thread->account.timeline, &holder->account.timeline, blame);
}

struct thread *thread_table_add(struct thread_table *threads, pid_t tid, int64_t now_ns)
{
	struct thread *thread = must_alloc(1, sizeof(*thread));

	thread->tid = tid;
	thread->cpu = -1;
	thread->life = (struct span){now_ns, now_ns};
	thread_table_rename(threads, thread, "");
	/* NOLINTNEXTLINE(bugprone-sizeof-expression): it is a list of pointers */
	*LIST_ADD(threads) = thread;
	LIST_INSERT_HEAD(&threads->chains[(unsigned)tid % THREAD_CHAINS], thread, in_chain);
	threads->living++;
	return thread;
}

void thread_table_rename(const struct thread_table *threads, struct thread *thread,
			 const char *name)
{
	snprintf(thread->name, sizeof(thread->name), "%.*s", (int)sizeof(thread->name) - 1, name);
	thread->is_wanted = !threads->patterns->count;
	for_each_item(pattern, threads->patterns)
		thread->is_wanted |= fnmatch(*pattern, thread->name, 0) == 0;
}

static void fold(struct thread_table *threads, const struct thread *thread)
{
	struct thread *sum = &threads->folded;
	struct usage usage = usage_since(&thread->latest, &thread->at_start);

	account_merge(&sum->account, &threads->accounting, &thread->account);
	sum->life.end_ns += thread->life.end_ns - thread->life.start_ns;
	sum->latest = usage_sum(&sum->latest, &usage);
	sum->lost_events = MAX(sum->lost_events, thread->lost_events);
	threads->folded_count++;
}

static int64_t wanted_lost_ns(const struct thread *thread)
{
	return thread->is_wanted ? thread->account.lost_ns + thread->frozen_ns : -1;
}

static void drop(struct thread_table *threads, struct thread **thread)
{
	account_free(&(*thread)->account, &threads->accounting);
	free(*thread);
	*thread = threads->items[--threads->count];
}

static void fold_least_delayed(struct thread_table *threads)
{
	struct thread **least = NULL;

	for_each_item(thread, threads) {
		if ((*thread)->place != PLACE_ENDED)
			continue;
		if (!least || wanted_lost_ns(*thread) < wanted_lost_ns(*least))
			least = thread;
	}
	if (!least)
		return;
	if ((*least)->is_wanted)
		fold(threads, *least);
	drop(threads, least);
}

/*
 * The kernel gives one of a server's workers nearly all of a light load. One that began during the
 * watch may only have been starting up, at the earliest moment that is to be judged.
 */
static const struct turns *model_for(const struct thread_table *threads,
				     const struct thread *thread, int64_t earliest_ns)
{
	bool is_young = thread->life.start_ns > threads->accounting.began_ns &&
			earliest_ns - thread->life.start_ns < LONGEST_START_UP_NS;

	if (turns_usual_ns(&thread->turns) != UNAVAILABLE || is_young)
		return &thread->turns;
	for_each_item(twin, threads)
		if (turns_need_twin(&thread->turns, &(*twin)->turns) &&
		    same_text((*twin)->name, thread->name))
			return &(*twin)->turns;
	return &thread->turns;
}

void thread_table_judge(struct thread_table *threads, const struct thread *thread)
{
	freezes_judge(&threads->freezes, thread->tid, thread->is_wanted ? &thread->turns : NULL,
		      model_for(threads, thread, thread->life.start_ns));
}

int64_t thread_table_judge_now(const struct thread_table *threads, const struct thread *thread,
			       const struct turn *turn)
{
	const struct turns *model = model_for(threads, thread, turn->span.start_ns);

	if (!thread->is_wanted || !turns_is_freeze(&thread->turns, model, turn))
		return 0;
	return turns_usual_ns(model);
}

void thread_table_end(struct thread_table *threads, struct thread *thread)
{
	account_end_stall(&thread->account, &threads->accounting);
	thread_table_judge(threads, thread);
	for_each_item(freeze, &threads->freezes)
		if (freeze->tid == thread->tid)
			thread->frozen_ns += span_length(freeze->turn.span);
	thread->place = PLACE_ENDED;
	LIST_REMOVE(thread, in_chain);
	threads->living--;
	if (thread->is_wanted) {
		struct dying *dying = &threads->dying[(unsigned)thread->tid % THREAD_CHAINS];

		dying->tid = thread->tid;
		memcpy(dying->name, thread->name, sizeof(dying->name) - 1);
	}
	if (threads->count - threads->living > MOST_ENDED_THREADS)
		fold_least_delayed(threads);
}

/* Nothing tells when it is gone, and its number may then go to a stranger. */
bool thread_table_is_dying(const struct thread_table *threads, pid_t tid, const char *name)
{
	const struct dying *dying = &threads->dying[(unsigned)tid % THREAD_CHAINS];

	return tid && dying->tid == tid && same_text(dying->name, name);
}

struct span window_span(const struct thread_table *threads, struct span span)
{
	int64_t margin_ns = span_length(span) / 4;

	return (struct span){MAX(span.start_ns - margin_ns, threads->accounting.began_ns),
			     span.end_ns + margin_ns};
}

size_t thread_table_windows(const struct thread_table *threads, struct window *windows, size_t most)
{
	size_t count = 0;

	for_each_item(thread, threads) {
		const struct worst *worst = &(*thread)->account.worst;

		for (int i = 0; (*thread)->is_wanted && i < worst->count; i++) {
			const struct stall *stall = &worst->items[i];
			int64_t start_ns = threads->accounting.began_ns + stall->position;
			size_t place = count;

			while (place && span_length(windows[place - 1].span) < stall->length_ns)
				place--;
			if (place == most)
				break;
			count = MIN(count + 1, most);
			memmove(&windows[place + 1], &windows[place],
				(count - 1 - place) * sizeof(*windows));
			windows[place] =
				(struct window){*thread, {start_ns, start_ns + stall->length_ns}};
		}
	}
	return count;
}

/* How many intervals of a kind each timeline may keep, for a third of the memory to be in use. */
static size_t fair_share(const struct thread_table *threads)
{
	auto_free size_t *counts = must_alloc(threads->count * INTERVAL_KINDS, sizeof(*counts));
	size_t share = MOST_INTERVALS / 3;

	for (size_t i = 0; i < threads->count; i++)
		thread_timeline_count_kinds(&threads->items[i]->account.timeline,
					    &counts[i * INTERVAL_KINDS]);
	for (; share > 1; share = share * 7 / 8) {
		size_t total = 0;

		for (size_t i = 0; i < threads->count * INTERVAL_KINDS; i++)
			total += MIN(counts[i], share);
		if (total <= MOST_INTERVALS / 3)
			break;
	}
	return share;
}

static size_t pictured_spans(const struct thread_table *threads, const struct thread *thread,
			     const struct window *windows, size_t window_count, struct span *spans)
{
	bool are_few = threads->count <= MOST_PICTURED_THREADS;
	size_t count = 0;

	for (size_t i = 0; i < window_count; i++)
		if (are_few || windows[i].thread == thread)
			spans[count++] = window_span(threads, windows[i].span);
	for (size_t i = 0; i < MIN(threads->freezes.count, PICTURED_TURNS); i++) {
		const struct freeze *freeze = &threads->freezes.items[i];

		if (are_few || freeze->tid == thread->tid ||
		    freeze->blame.holder.tid == thread->tid)
			spans[count++] = window_span(threads, freeze->turn.span);
	}
	return count;
}

/* A turn that may yet prove a freeze is blamed by what is left of it then. */
static size_t count_of_open_turn(const struct thread *thread, size_t most)
{
	const struct thread_timeline *timeline = &thread->account.timeline;
	int64_t start_ns = thread->turns.turn.span.start_ns;

	if (!start_ns || !timeline->count || thread->place == PLACE_ENDED)
		return 0;
	return MIN(
		(size_t)(thread_timeline_end(timeline) - thread_timeline_find(timeline, start_ns)),
		most);
}

void thread_table_thin(struct thread_table *threads)
{
	struct window windows[MOST_WINDOWS];

	if (threads->accounting.intervals < MOST_INTERVALS)
		return;
	size_t window_count = thread_table_windows(threads, windows, MOST_WINDOWS);
	size_t share = fair_share(threads);

	freezes_sort(&threads->freezes);
	threads->accounting.intervals = 0;
	for_each_item(thread, threads) {
		struct span pictured[MOST_WINDOWS + PICTURED_TURNS];
		size_t count = pictured_spans(threads, *thread, windows, window_count, pictured);

		thread_timeline_thin(&(*thread)->account.timeline, share,
				     count_of_open_turn(*thread, share / 2), pictured, count);
		threads->accounting.intervals += (*thread)->account.timeline.count;
	}
}

static void mark_culprits_of(const struct thread *thread, struct culprits *culprits)
{
	culprits_mark(culprits, thread->held_by);
	culprits_mark(culprits, thread->last_wait.holder.culprit);
	charges_mark(&thread->account.stall.charges, culprits);
	charges_mark(&thread->account.paused.charges, culprits);
	for_each_item(interval, &thread->account.timeline) {
		culprits_mark(culprits, interval->culprit);
		culprits_mark(culprits, interval->holder.culprit);
	}
}

void thread_table_forget(struct thread_table *threads, int64_t before_ns)
{
	struct accounting *accounting = &threads->accounting;

	account_forget(&threads->folded.account, accounting, before_ns);
	for (size_t i = threads->count; i-- > 0;) {
		struct thread *thread = threads->items[i];

		if (thread->place == PLACE_ENDED && thread->life.end_ns < before_ns) {
			drop(threads, &threads->items[i]);
			continue;
		}
		account_forget(&thread->account, accounting, before_ns);
		mark_culprits_of(thread, &accounting->culprits);
	}
	for_each_item(freeze, &threads->freezes)
		blame_mark(&freeze->blame, &accounting->culprits);
	culprits_mark(&accounting->culprits, threads->release.holder.culprit);
}

void thread_table_free(struct thread_table *threads)
{
	for_each_item(thread, threads) {
		account_free(&(*thread)->account, &threads->accounting);
		free(*thread);
	}
	account_free(&threads->folded.account, &threads->accounting);
	culprits_free(&threads->accounting.culprits);
	freezes_free(&threads->freezes);
	free(threads->items);
	*threads = (struct thread_table){0};
}
