#include "explain/spikes.h"

#include "base/alloc.h"
#include "base/file.h"
#include "import/read.h"

/* The year 2001. No machine has been up for so long. */
#define EARLIEST_DATE_NS (NS_PER_S * NS_PER_S)

struct spike_filter {
	const struct explain_session *session;
	struct spikes *spikes;
	int64_t rows, inside;
	int64_t earliest_ns, latest_ns; /* starts, as written */
};

int spike_file_check(const char *path, struct error *error)
{
	if (file_check_trusted(path, error) < 0)
		return fail_prepend(error, "--spikes: ");
	return 0;
}

static int longest_first(const void *left, const void *right)
{
	return COMPARE(span_length(((const struct spike *)right)->span),
		       span_length(((const struct spike *)left)->span));
}

static int earliest_first(const void *left, const void *right)
{
	return COMPARE(((const struct spike *)left)->span.start_ns,
		       ((const struct spike *)right)->span.start_ns);
}

static void keep_the_longest(struct spikes *spikes)
{
	LIST_SORT(spikes, longest_first);
	spikes->count = MIN(spikes->count, MOST_SPIKES);
}

static void filter_row(void *context, const struct spike_row *row)
{
	struct spike_filter *filter = context;
	struct span traced = filter->session->span;
	int64_t start_ns = row->start_ns;

	filter->rows++;
	filter->earliest_ns = MIN(filter->earliest_ns, start_ns);
	filter->latest_ns = MAX(filter->latest_ns, start_ns);
	if (start_ns >= EARLIEST_DATE_NS)
		start_ns -= filter->session->epoch_offset_ns;
	if (start_ns >= traced.end_ns || row->length_ns <= traced.start_ns - start_ns)
		return;
	filter->inside++;
	*LIST_ADD(filter->spikes) = (struct spike){
		.span = {start_ns, start_ns + row->length_ns},
		.written_start_ns = row->start_ns,
		.tid = row->tid,
	};
	if (filter->spikes->count == 2 * MOST_SPIKES)
		keep_the_longest(filter->spikes);
}

static int refuse_times(const struct spike_filter *filter, struct error *error)
{
	struct span traced = filter->session->span;
	bool is_dated = filter->earliest_ns >= EARLIEST_DATE_NS;
	int64_t offset_ns = is_dated ? filter->session->epoch_offset_ns : 0;
	int64_t before_ns = traced.start_ns + offset_ns - filter->latest_ns;
	int64_t after_ns = filter->earliest_ns - offset_ns - traced.end_ns;

	error_set(error, true, 0,
		  "no spike falls into the time that was watched, so the file is from another time "
		  "or on another clock. Read as nanoseconds %s, ",
		  is_dated ? "since 1970" : "on CLOCK_MONOTONIC");
	if (before_ns > 0)
		error_append(error, "the last began %s before the watch", DURATION_TEXT(before_ns));
	else if (after_ns > 0)
		error_append(error, "the first began %s after the watch", DURATION_TEXT(after_ns));
	else
		error_append(error, "they lie before and after the watch");
	return fail_append(error,
			   ". It ran from %" PRId64 " to %" PRId64
			   ". Write start_ns from CLOCK_MONOTONIC or CLOCK_REALTIME, and save the "
			   "file before the watch ends.",
			   traced.start_ns + offset_ns, traced.end_ns + offset_ns);
}

int spike_file_read(const char *path, const struct explain_session *session, struct spikes *spikes,
		    struct strings *notes, struct error *error)
{
	struct spike_filter filter = {session, spikes, .earliest_ns = INT64_MAX};
	auto_close int fd = file_open_trusted(path, error);

	if (fd < 0)
		return fail_prepend(error, "--spikes: ");
	int status = read_spikes(fd, filter_row, &filter, error);

	if (status == 0 && filter.rows && !filter.inside)
		status = refuse_times(&filter, error);
	if (status < 0) {
		spikes->count = 0;
		return fail_prepend(error, "--spikes: %s: ", path);
	}
	keep_the_longest(spikes);
	LIST_SORT(spikes, earliest_first);
	if (!filter.rows)
		strings_add(notes,
			    "%s lists no spike. Check that the program writes it before the watch "
			    "ends.",
			    path);
	if (filter.inside < filter.rows)
		strings_add(notes,
			    "%s of the file's %s spikes fell outside the watch, and are left out. "
			    "To have them, watch for the whole run.",
			    COUNT_TEXT(filter.rows - filter.inside), COUNT_TEXT(filter.rows));
	if (filter.inside > MOST_SPIKES)
		strings_add(notes,
			    FOR_THE_RECORD "of %s spikes, only the longest %s are explained.",
			    COUNT_TEXT(filter.inside), COUNT_TEXT(MOST_SPIKES));
	return 0;
}

/* Programs round their times, and the kernel's record of a switch is not the instant itself. */
#define SLACK_NS (2 * NS_PER_US)
#define SLACK_PER_LENGTH 50

/* How far the moment is from any at which the thread may have been running. */
static int64_t distance_from_running(const struct thread *thread, int64_t moment_ns)
{
	const struct thread_timeline *timeline = &thread->account.timeline;
	const struct state_interval *first = thread_timeline_find(timeline, moment_ns);
	const struct state_interval *last = first;

	if (moment_ns < thread->life.start_ns)
		return thread->life.start_ns - moment_ns;
	if (moment_ns > thread->life.end_ns)
		return moment_ns - thread->life.end_ns;
	if (first == thread_timeline_end(timeline) || first->start_ns > moment_ns)
		return 0;
	if (first->state == STATE_RUNNING || first->state == STATE_UNKNOWN || first->slivers_ns)
		return 0;
	while (first > timeline->items && first[-1].end_ns == first->start_ns &&
	       first[-1].state != STATE_RUNNING)
		first--;
	while (last + 1 < thread_timeline_end(timeline) && last[1].start_ns == last->end_ns &&
	       last[1].state != STATE_RUNNING)
		last++;
	return MIN(moment_ns - first->start_ns, last->end_ns - moment_ns);
}

struct candidate {
	const struct thread *thread;
	int64_t end_distance_ns, start_distance_ns;
	int64_t hindered_ns, recorded_ns;
	bool waited_for_sibling; /* throughout the spike */
};

static int64_t time_waiting_for_siblings(const struct thread_timeline *timeline, struct span span)
{
	int64_t waited_ns = 0;

	for_each_interval(interval, timeline, span)
		if (interval->woken_from_within)
			waited_ns += interval_overlap(interval, span);
	return waited_ns;
}

static struct candidate rate_candidate(const struct thread *thread, struct span span)
{
	int64_t length_ns = span.end_ns - span.start_ns;
	int64_t slack_ns = SLACK_NS + length_ns / SLACK_PER_LENGTH;
	int64_t waited_ns = time_waiting_for_siblings(&thread->account.timeline, span);
	struct candidate candidate = {
		.thread = thread,
		.end_distance_ns = MAX(distance_from_running(thread, span.end_ns) - slack_ns, 0),
		.start_distance_ns =
			MAX(distance_from_running(thread, span.start_ns) - slack_ns, 0),
		.waited_for_sibling = waited_ns > 0 && waited_ns >= length_ns - slack_ns,
	};
	struct charges charges;

	blame_timeline(&thread->account.timeline, span, &charges);
	candidate.recorded_ns = charges.total_ns;
	for (size_t i = 0; i < charges.count; i++)
		if (charges.items[i].culprit != CULPRIT_OWN_CODE)
			candidate.hindered_ns += charges.items[i].ns;
	if (candidate.hindered_ns < slack_ns)
		candidate.hindered_ns = 0;
	return candidate;
}

/*
 * Whoever timed the spike ran at its end, to read the clock, and most likely at its start. Of
 * those, a thread that was held up in between has more reason to complain than one that ran.
 * A lock's holder may be off its CPU as long as the waiter, but only the waiter is let go by a
 * sibling.
 */
static bool is_likelier(const struct candidate *left, const struct candidate *right)
{
	if (left->end_distance_ns != right->end_distance_ns)
		return left->end_distance_ns < right->end_distance_ns;
	if (left->start_distance_ns != right->start_distance_ns)
		return left->start_distance_ns < right->start_distance_ns;
	if (left->waited_for_sibling != right->waited_for_sibling)
		return left->waited_for_sibling;
	if (left->hindered_ns != right->hindered_ns)
		return left->hindered_ns > right->hindered_ns;
	return left->recorded_ns > right->recorded_ns;
}

static bool lived_during(const struct thread *thread, struct span span)
{
	return thread->life.start_ns < span.end_ns && thread->life.end_ns > span.start_ns;
}

static void guess_thread(struct spike *spike, const struct thread_table *threads)
{
	struct candidate best = {0};

	for_each_item(thread, threads) {
		if (!(*thread)->is_wanted || !lived_during(*thread, spike->span))
			continue;
		struct candidate candidate = rate_candidate(*thread, spike->span);

		spike->is_guess |= best.thread != NULL;
		if (!best.thread || is_likelier(&candidate, &best))
			best = candidate;
	}
	spike->thread = best.thread;
}

static const struct thread *named_thread(const struct spike *spike,
					 const struct thread_table *threads)
{
	for_each_item(thread, threads)
		if ((*thread)->tid == spike->tid && lived_during(*thread, spike->span))
			return *thread;
	for_each_item(thread, threads)
		if ((*thread)->inner_tid == spike->tid && lived_during(*thread, spike->span))
			return *thread;
	return NULL;
}

void spike_explain(struct spike *spike, const struct thread_table *threads,
		   const struct samples *samples)
{
	struct blame blame;

	if (spike->tid)
		spike->thread = named_thread(spike, threads);
	else
		guess_thread(spike, threads);
	if (spike->thread) {
		thread_table_blame(threads, spike->thread, spike->span, &blame);
		spike->is_adrift = distance_from_running(spike->thread, spike->span.end_ns) >
				   MAX(span_length(spike->span) / 4, 10 * SLACK_NS);
	} else {
		blame_span(&(struct thread_timeline){0}, spike->span, &blame);
	}
	diagnose(&spike->diagnosis, &blame,
		 (struct thread_span){spike->thread ? spike->thread->tid : 0, spike->span}, threads,
		 samples);
}

void spikes_note_doubts(const struct spikes *spikes, int64_t steal_ns, struct strings *notes)
{
	int64_t own_ns = 0;
	size_t ownerless = 0;
	size_t adrift = 0;
	size_t guessed = 0;

	for_each_item(spike, spikes) {
		if (spike->diagnosis.culprit == CULPRIT_OWN_CODE)
			own_ns += span_length(spike->span);
		ownerless += !spike->thread;
		adrift += spike->is_adrift;
		guessed += spike->is_guess;
	}
	if (ownerless)
		strings_add(notes,
			    "%zu of the spikes belong to no thread that was watched. "
			    "Check the file's tid column.",
			    ownerless);
	if (2 * adrift > spikes->count)
		strings_add(
			notes,
			"the thread was not running when %zu of the %zu spikes ended. If it timed "
			"them itself, the file is on another clock, and their causes are wrong: "
			"take the times from CLOCK_MONOTONIC.",
			adrift, spikes->count);
	if (own_ns && steal_ns > own_ns / 2)
		strings_add(notes,
			    "the hypervisor withheld %s from this machine, which could account for "
			    "the spikes that look like the program's own code. "
			    "Check the host first.",
			    DURATION_TEXT(steal_ns));
	if (guessed)
		strings_add(notes,
			    "each spike without a tid went to the thread that fits it best. Add a "
			    "tid column to make that certain.");
}
