#include "trace/timeline/timeline.h"

#include "base/alloc.h"
#include "result/series.h"

/* A picture cannot show less than this part of its width. */
#define PICTURE_STEPS 400
/* Two runs become one across a gap that is this small a part of each, and this short. */
#define RUN_PER_GAP 20
#define LONGEST_BRIDGED_GAP_NS (50 * NS_PER_US)

const char *thread_state_name(enum thread_state state)
{
	static const char *const names[STATE_COUNT] = {
		[STATE_RUNNING] = "running",	     [STATE_RUNNABLE] = "runnable",
		[STATE_INTERRUPTED] = "interrupted", [STATE_BLOCKED] = "blocked",
		[STATE_SLEEPING] = "sleeping",	     [STATE_UNKNOWN] = "unknown",
	};

	return names[state];
}

bool state_is_stall(enum thread_state state)
{
	return state == STATE_RUNNABLE || state == STATE_INTERRUPTED || state == STATE_BLOCKED;
}

static bool are_alike(const struct state_interval *left, const struct state_interval *right)
{
	return left->state == right->state && left->culprit == right->culprit &&
	       left->cpu == right->cpu && left->holder.tid == right->holder.tid;
}

/* Thousands of page faults in a row would otherwise each be too short to be remembered. */
static bool continues_burst(const struct thread_timeline *timeline,
			    const struct state_interval *interval)
{
	if (timeline->count < 2 || interval->state != STATE_INTERRUPTED)
		return false;
	const struct state_interval *between = &timeline->items[timeline->count - 1];
	const struct state_interval *before = between - 1;

	if (between->state != STATE_RUNNING || !are_alike(before, interval))
		return false;
	if (before->end_ns != between->start_ns || between->end_ns != interval->start_ns)
		return false;
	return interval_length(between) < SLIVER_NS;
}

static void resize(struct thread_timeline *timeline, size_t room)
{
	timeline->items = must(reallocarray(timeline->items, room, sizeof(*timeline->items)));
	timeline->room = room;
}

/* Lengthens the end of the timeline, if the interval is only more of the same. */
static bool extend(struct thread_timeline *timeline, const struct state_interval *interval)
{
	struct state_interval *last = &timeline->items[timeline->count - 1];

	if (last->end_ns == interval->start_ns && are_alike(last, interval)) {
		last->end_ns = interval->end_ns;
		return true;
	}
	if (!continues_burst(timeline, interval))
		return false;
	last[-1].slivers_ns += interval_length(last);
	last[-1].end_ns = interval->end_ns;
	timeline->count--;
	return true;
}

void thread_timeline_add(struct thread_timeline *timeline, const struct state_interval *interval)
{
	if (timeline->count && extend(timeline, interval))
		return;
	if (timeline->count == timeline->room)
		resize(timeline, timeline->room + timeline->room / 4 + 16);
	timeline->items[timeline->count++] = *interval;
}

const struct state_interval *thread_timeline_find(const struct thread_timeline *timeline,
						  int64_t moment_ns)
{
	size_t low = LIST_COUNT_UP_TO(timeline, end_ns, moment_ns);

	return low ? timeline->items + low : timeline->items;
}

void thread_timeline_replace(struct thread_timeline *timeline, struct state_interval interval)
{
	size_t first = LIST_COUNT_UP_TO(timeline, end_ns, interval.start_ns);
	size_t past = first;

	while (past < timeline->count && timeline->items[past].start_ns < interval.end_ns)
		past++;
	if (past == first)
		return;
	interval.start_ns = MIN(interval.start_ns, timeline->items[first].start_ns);
	interval.end_ns = MAX(interval.end_ns, timeline->items[past - 1].end_ns);
	timeline->items[first] = interval;
	memmove(timeline->items + first + 1, timeline->items + past,
		(timeline->count - past) * sizeof(interval));
	timeline->count -= past - first - 1;
}

/* Idle sleeps are long, and must not crowd out waits for a lock. */
static enum interval_kind kind_of(const struct state_interval *interval)
{
	if (interval->state == STATE_RUNNING)
		return INTERVAL_RUN;
	if (interval->state != STATE_SLEEPING)
		return INTERVAL_HINDRANCE;
	return interval->woken_from_within ? INTERVAL_INTERNAL_WAIT : INTERVAL_SLEEP;
}

void thread_timeline_count_kinds(const struct thread_timeline *timeline,
				 size_t counts[INTERVAL_KINDS])
{
	memset(counts, 0, INTERVAL_KINDS * sizeof(*counts));
	for_each_item(interval, timeline)
		counts[kind_of(interval)]++;
}

/* An interval of this kind must be longer than this, for at most `most` to be left. */
static int64_t floor_of_kind(const struct thread_timeline *timeline, size_t kind, size_t most)
{
	enum {
		COARSENING = 3,
		STEPS = HISTOGRAM_BUCKETS >> COARSENING
	};
	uint32_t counts[STEPS] = {0};
	size_t longer = 0;

	for_each_item(interval, timeline)
		if (kind_of(interval) == kind)
			counts[histogram_index(interval_length(interval)) >> COARSENING]++;
	for (size_t step = STEPS; step-- > 0;) {
		longer += counts[step];
		if (longer > most)
			return histogram_highest(((step + 1) << COARSENING) - 1);
	}
	return 0;
}

static bool is_pictured(const struct state_interval *interval, const struct span *pictured,
			size_t count)
{
	for (const struct span *span = pictured; span < pictured + count; span++)
		if (interval_overlap(interval, *span) >
		    (span->end_ns - span->start_ns) / PICTURE_STEPS)
			return true;
	return false;
}

/* A thread that never sleeps is cut up by every tick. Whole, its run is long enough to keep. */
static void bridge_runs(struct thread_timeline *timeline)
{
	struct state_interval *run = NULL;
	size_t kept = 0;

	for_each_item(interval, timeline) {
		int64_t gap_ns = run ? interval->start_ns - run->end_ns : INT64_MAX;
		bool is_near = gap_ns <= LONGEST_BRIDGED_GAP_NS;

		if (run && is_near && are_alike(run, interval) &&
		    gap_ns * RUN_PER_GAP <= MIN(interval_length(run), interval_length(interval))) {
			run->end_ns = interval->end_ns;
			kept = (size_t)(run - timeline->items) + 1;
			continue;
		}
		timeline->items[kept++] = *interval;
		if (interval->state == STATE_RUNNING &&
		    (!is_near || interval_length(interval) >= SLIVER_NS))
			run = &timeline->items[kept - 1];
	}
	timeline->count = kept;
}

void thread_timeline_thin(struct thread_timeline *timeline, size_t most_of_a_kind, size_t latest,
			  const struct span *pictured, size_t count)
{
	int64_t floors[INTERVAL_KINDS];
	size_t kept = 0;

	if (timeline->count <= most_of_a_kind)
		return;
	bridge_runs(timeline);
	for (size_t kind = 0; kind < INTERVAL_KINDS; kind++)
		floors[kind] = floor_of_kind(timeline, kind, most_of_a_kind);
	for_each_item(interval, timeline)
		if (interval_length(interval) > floors[kind_of(interval)] ||
		    (size_t)(thread_timeline_end(timeline) - interval) <= latest ||
		    is_pictured(interval, pictured, count))
			timeline->items[kept++] = *interval;
	timeline->count = kept;
	resize(timeline, kept + 1);
}

void thread_timeline_forget(struct thread_timeline *timeline, int64_t before_ns)
{
	size_t old = LIST_COUNT_UP_TO(timeline, end_ns, before_ns);

	if (!old)
		return;
	timeline->count -= old;
	memmove(timeline->items, timeline->items + old, timeline->count * sizeof(*timeline->items));
	if (timeline->count < timeline->room / 4)
		resize(timeline, timeline->count + 1);
}

void thread_timeline_free(struct thread_timeline *timeline)
{
	free(timeline->items);
	*timeline = (struct thread_timeline){0};
}
