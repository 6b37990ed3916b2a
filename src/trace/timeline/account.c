#include "trace/timeline/account.h"

#include "base/alloc.h"

#define MOST_LATENCY_TIMELINES 32
/* The pauses within a stall add at most this part to it. */
#define LOST_PER_PAUSE 10
#define NARROWEST_SLOT_NS NS_PER_MS

void strip_widen(struct strip *strip, int64_t until_ns)
{
	if (!strip->slot_ns)
		strip->slot_ns = NARROWEST_SLOT_NS;
	for (; strip->slot_ns * STRIP_SLOTS < until_ns; strip->slot_ns *= 2) {
		for (size_t i = 0; i < STRIP_SLOTS; i++) {
			bool is_used = 2 * i < STRIP_SLOTS;

			strip->running[i] =
				is_used ? strip->running[2 * i] + strip->running[2 * i + 1] : 0;
			strip->stalled[i] =
				is_used ? strip->stalled[2 * i] + strip->stalled[2 * i + 1] : 0;
		}
	}
}

static void strip_add(struct strip *strip, float *slots, struct span span)
{
	strip_widen(strip, span.end_ns);
	for (int64_t i = MAX(span.start_ns, 0) / strip->slot_ns; i * strip->slot_ns < span.end_ns;
	     i++)
		slots[i] += (float)span_overlap(
			span, (struct span){i * strip->slot_ns, (i + 1) * strip->slot_ns});
}

static void clear(struct open_stall *stall)
{
	charges_clear(&stall->charges);
	stall->has_waited = false;
}

/*
 * Counts them all. The time of those in a stall goes to that stall's culprit. The others are next
 * to nothing each, but a hundred thousand a second are a third of a CPU.
 */
static void tally_interrupts(struct account *account, struct accounting *accounting,
			     const struct charges *charges, bool is_stall)
{
	for (size_t i = 0; i < charges->count; i++) {
		const struct charge *charge = &charges->items[i];
		enum cause cause = culprits_get(&accounting->culprits, charge->culprit)->cause;
		int64_t ns = is_stall ? 0 : charge->ns;

		if (!cause_rows[cause].is_interrupt)
			continue;
		accounting->interrupts[cause] += charge->times;
		tallies_add(&account->tallies, &accounting->culprits,
			    (struct tally){charge->culprit, 0, ns, ns, charge->times, ns});
	}
}

static void close_stall(struct account *account, struct accounting *accounting,
			struct open_stall *stall)
{
	int64_t lost_ns = stall->charges.total_ns;

	if (lost_ns > accounting->threshold_ns) {
		culprit_id culprit = charges_largest(&stall->charges, CULPRIT_UNSEEN);
		int64_t length_ns = stall->span.end_ns - stall->span.start_ns;
		int64_t position = MAX(stall->span.start_ns - accounting->began_ns, 0);

		accounting->stalls[culprits_get(&accounting->culprits, culprit)->cause]++;
		account->stall_count++;
		account->lost_ns += lost_ns;
		tallies_add(&account->tallies, &accounting->culprits,
			    (struct tally){culprit, 1, lost_ns, .worst_ns = length_ns});
		worst_insert(&account->worst, (struct stall){position, length_ns, culprit});
		if (accounting->on_stall)
			accounting->on_stall(accounting->context, account, stall->span);
	}
	tally_interrupts(account, accounting, &stall->charges, lost_ns > accounting->threshold_ns);
	clear(stall);
}

void account_end_stall(struct account *account, struct accounting *accounting)
{
	close_stall(account, accounting, &account->paused);
	close_stall(account, accounting, &account->stall);
}

/* One fsync waits several times, and runs a little in between. To its caller that is one stall. */
static void pause_stall(struct account *account, struct accounting *accounting)
{
	if (!account->stall.has_waited) {
		close_stall(account, accounting, &account->stall);
		return;
	}
	close_stall(account, accounting, &account->paused);
	account->paused = account->stall;
	clear(&account->stall);
}

static bool can_resume(const struct open_stall *paused, int64_t at_ns)
{
	int64_t lost_ns = paused->charges.total_ns;

	return paused->has_waited &&
	       at_ns - paused->span.start_ns - lost_ns <= lost_ns / LOST_PER_PAUSE;
}

static void resume_stall(struct account *account, struct accounting *accounting)
{
	close_stall(account, accounting, &account->stall);
	account->stall = account->paused;
	clear(&account->paused);
}

static void add_time(struct account *account, struct accounting *accounting,
		     const struct state_interval *interval)
{
	struct span span = {interval->start_ns - accounting->began_ns,
			    interval->end_ns - accounting->began_ns};

	if (interval->state == STATE_RUNNING)
		strip_add(&account->strip, account->strip.running, span);
	else if (state_is_stall(interval->state))
		strip_add(&account->strip, account->strip.stalled, span);
	account->time_ns[interval->state] += interval_length(interval);
	accounting->intervals -= account->timeline.count;
	thread_timeline_add(&account->timeline, interval);
	accounting->intervals += account->timeline.count;
}

static bool is_sliver(const struct account *account, const struct accounting *accounting,
		      const struct state_interval *interval)
{
	int64_t running_ns = interval->end_ns - account->stall.span.end_ns;

	return interval->state == STATE_RUNNING &&
	       running_ns < MIN(SLIVER_NS, accounting->threshold_ns);
}

void account_add(struct account *account, struct accounting *accounting,
		 const struct state_interval *interval)
{
	struct open_stall *stall = &account->stall;

	add_time(account, accounting, interval);
	if (!state_is_stall(interval->state)) {
		if (!is_sliver(account, accounting, interval))
			pause_stall(account, accounting);
		if (!can_resume(&account->paused, interval->end_ns))
			close_stall(account, accounting, &account->paused);
		return;
	}
	if (interval->resumes_wait && !stall->has_waited &&
	    can_resume(&account->paused, interval->start_ns))
		resume_stall(account, accounting);
	if (!stall->charges.count)
		stall->span.start_ns = interval->start_ns;
	stall->span.end_ns = interval->end_ns;
	stall->has_waited |= interval->state == STATE_BLOCKED;
	charges_add(&stall->charges, interval->culprit, interval_length(interval));
}

void account_add_blameless(struct account *account, struct accounting *accounting,
			   const struct state_interval *interval)
{
	account_end_stall(account, accounting);
	add_time(account, accounting, interval);
}

void account_join_sleeps(struct account *account, struct accounting *accounting, struct span span,
			 struct holder holder)
{
	struct state_interval sleep = {
		.start_ns = span.start_ns,
		.end_ns = span.end_ns,
		.holder = holder,
		.culprit = holder.culprit,
		.cpu = -1,
		.state = STATE_SLEEPING,
		.woken_from_within =
			culprits_get(&accounting->culprits, holder.culprit)->is_internal,
	};

	accounting->intervals -= account->timeline.count;
	thread_timeline_replace(&account->timeline, sleep);
	accounting->intervals += account->timeline.count;
}

void account_add_latency(struct account *account, struct accounting *accounting, struct span wait)
{
	int64_t latency_ns = MAX(wait.end_ns - wait.start_ns, 0);

	if (!account->latency.totals.count &&
	    accounting->latency_timelines < MOST_LATENCY_TIMELINES) {
		account->latency_timeline = must_alloc(1, sizeof(*account->latency_timeline));
		accounting->latency_timelines++;
	}
	distribution_add(&account->latency, latency_ns);
	if (account->latency_timeline)
		timeline_record(account->latency_timeline,
				MAX(wait.start_ns - accounting->began_ns, 0), latency_ns);
}

void account_forget(struct account *account, struct accounting *accounting, int64_t before_ns)
{
	accounting->intervals -= account->timeline.count;
	thread_timeline_forget(&account->timeline, before_ns);
	accounting->intervals += account->timeline.count;
	tallies_free(&account->tallies);
	account->worst = (struct worst){0};
}

void account_merge(struct account *into, struct accounting *accounting, const struct account *from)
{
	for (size_t state = 0; state < STATE_COUNT; state++)
		into->time_ns[state] += from->time_ns[state];
	distribution_merge(&into->latency, &from->latency);
	into->stall_count += from->stall_count;
	into->lost_ns += from->lost_ns;
	for (int i = 0; i < from->worst.count; i++)
		worst_insert(&into->worst, from->worst.items[i]);
	tallies_merge(&into->tallies, &accounting->culprits, &from->tallies);
}

void account_free(struct account *account, struct accounting *accounting)
{
	accounting->intervals -= account->timeline.count;
	accounting->latency_timelines -= account->latency_timeline != NULL;
	distribution_free(&account->latency);
	thread_timeline_free(&account->timeline);
	tallies_free(&account->tallies);
	free(account->latency_timeline);
	account->latency_timeline = NULL;
}
