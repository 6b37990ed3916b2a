#include "explain/steering.h"

#define BAR_EVERY_NS (100 * NS_PER_MS)
/* A CPU that has been silent for longer than the slowest tick has none. */
#define TICKLESS_NS (11 * NS_PER_MS)
/* A thread that has settled down to spin must not be interrupted for ever. */
#define LONGEST_PRODDED_TURN_NS (2 * NS_PER_S)
/* A probe slows every task's system calls, so it is brief, and rare. */
#define AWAKE_BEFORE_PROBE_NS (20 * NS_PER_MS)
#define PROBE_NS (20 * NS_PER_MS)
#define BETWEEN_PROBES_NS (2 * NS_PER_S)
#define MOST_PROBE_DOUBLINGS 5
#define MOST_DELIVERIES_A_SECOND 20000
#define SOFTIRQS_SEEN_NS (50 * NS_PER_MS)
#define SOFTIRQS_UNSEEN_NS NS_PER_S
/* After a softirq has stalled it. */
#define SOFTIRQS_SUSPECT_NS (2 * NS_PER_S)

void steering_start(struct steering *steering, struct bpf_tracer *tracer, struct tracker *tracker)
{
	*steering = (struct steering){tracer, tracker, .last_ns = tracker->now_ns,
				      .softirqs.since_ns = tracker->now_ns};
	tracker->sees_polls = bpf_tracer_sight(tracer).polls;
	bpf_tracer_set_bar(tracer, tracker->threads->accounting.threshold_ns);
}

/* Half, as a stall may come in pieces. */
static void raise_bar(const struct steering *steering)
{
	const struct thread_table *threads = steering->tracker->threads;
	struct window worst[MOST_STACKS];

	if (thread_table_windows(threads, worst, MOST_STACKS) == MOST_STACKS)
		bpf_tracer_set_bar(steering->tracer,
				   MAX(span_length(worst[MOST_STACKS - 1].span) / 2,
				       threads->accounting.threshold_ns));
}

static void tell_homes(const struct steering *steering, struct thread *thread)
{
	struct homes homes = turns_homes(&thread->turns, steering->tracker->sees_polls);

	if (memcmp(&homes, &thread->told_homes, sizeof(homes)) != 0)
		bpf_tracer_set_homes(steering->tracer, thread->tid, &homes);
	thread->told_homes = homes;
}

static void prod_if_tickless(const struct steering *steering, const struct thread *thread,
			     int64_t now_ns)
{
	int64_t age_ns = now_ns - thread->turns.turn.span.start_ns;

	if (thread->place != PLACE_ON_CPU || age_ns < TICKLESS_NS ||
	    age_ns > LONGEST_PRODDED_TURN_NS)
		return;
	int64_t usual_ns = turns_usual_ns(&thread->turns);

	if (usual_ns != UNAVAILABLE && age_ns > 2 * usual_ns &&
	    now_ns - steering->tracker->items[thread->cpu].heard_ns > TICKLESS_NS)
		bpf_tracer_interrupt(steering->tracer, thread->cpu);
}

/* A thread that stays awake may be frozen, or may be polling unseen. */
static void probe_if_in_doubt(struct steering *steering, struct thread *thread, int64_t now_ns)
{
	bool is_awake = thread->place == PLACE_ON_CPU || thread->place == PLACE_QUEUED;

	if (!is_awake || !turns_may_spin(&thread->turns) || now_ns < thread->next_probe_ns)
		return;
	if (now_ns - MAX(thread->turns.awake_ns, thread->life.start_ns) < AWAKE_BEFORE_PROBE_NS)
		return;
	if (now_ns > steering->probe_ends_ns + BETWEEN_PROBES_NS || !steering->probe_ends_ns)
		steering->probe_ends_ns = now_ns + PROBE_NS;
	if (now_ns >= steering->probe_ends_ns)
		return;
	/* One that has never had a turn is most likely a batch job. */
	thread->probes += !thread->turns.main && thread->probes < MOST_PROBE_DOUBLINGS;
	thread->next_probe_ns = now_ns + (BETWEEN_PROBES_NS << thread->probes);
}

static void watch_calls(struct steering *steering, bool is_needed, int64_t now_ns)
{
	bool is_wanted = is_needed || now_ns < steering->probe_ends_ns;

	if (is_needed && steering->watches_calls)
		steering->calls_watched_ns += now_ns - steering->last_ns;
	if (is_wanted == steering->watches_calls)
		return;
	steering->watches_calls = is_wanted;
	if (!is_wanted) {
		bpf_tracer_drop_extra(steering->tracer, EXTRA_CALLS);
		return;
	}
	bpf_tracer_add_extra(steering->tracer, EXTRA_CALLS);
	/* Attaching takes a while. */
	steering->tracker->calls_seen_ns = now_ns;
	steering->probe_ends_ns = monotonic_ns() + PROBE_NS;
}

/*
 * Each packet that a program sends over loopback or a veth runs a softirq, which is only part of
 * its own system call. To trace tens of thousands a second would cost more than all else together.
 * So while the other softirqs do it no harm, they are looked at only now and then.
 */
static void ration_softirqs(struct steering *steering, int64_t now_ns)
{
	struct softirq_spell *spell = &steering->softirqs;
	int64_t length_ns = now_ns - spell->since_ns;

	if (spell->is_blind)
		steering->softirqs_unseen_ns += now_ns - steering->last_ns;
	if (length_ns < (spell->is_blind ? SOFTIRQS_UNSEEN_NS : SOFTIRQS_SEEN_NS))
		return;
	const struct accounting *accounting = &steering->tracker->threads->accounting;
	struct softirq_spell next = {now_ns, bpf_tracer_totals(steering->tracer).own_deliveries,
				     .stalls = accounting->softirq_stalls,
				     .wary_until_ns = spell->wary_until_ns};

	if (next.stalls != spell->stalls)
		next.wary_until_ns = now_ns + SOFTIRQS_SUSPECT_NS;
	next.is_blind = !spell->is_blind && now_ns >= next.wary_until_ns &&
			(next.deliveries - spell->deliveries) * NS_PER_S / length_ns >
				MOST_DELIVERIES_A_SECOND;
	if (next.is_blind)
		bpf_tracer_drop_extra(steering->tracer, EXTRA_SOFTIRQS);
	else if (spell->is_blind)
		bpf_tracer_add_extra(steering->tracer, EXTRA_SOFTIRQS);
	*spell = next;
}

void steer(struct steering *steering, int64_t now_ns)
{
	bool sees_polls = steering->tracker->sees_polls;
	bool needs_calls = false;

	for_each_item(item, steering->tracker->threads) {
		struct thread *thread = *item;

		if (thread->place == PLACE_ENDED)
			continue;
		if (thread->life.end_ns >= steering->last_ns)
			tell_homes(steering, thread);
		if (!thread->is_wanted)
			continue;
		prod_if_tickless(steering, thread, now_ns);
		needs_calls |= turns_spin(&thread->turns);
		if (!sees_polls)
			probe_if_in_doubt(steering, thread, now_ns);
	}
	if (!sees_polls)
		watch_calls(steering, needs_calls, now_ns);
	ration_softirqs(steering, now_ns);
	if (now_ns >= steering->next_bar_ns) {
		raise_bar(steering);
		steering->next_bar_ns = now_ns + BAR_EVERY_NS;
	}
	steering->last_ns = now_ns;
}

void steering_thin_samples(const struct steering *steering, struct samples *samples, int64_t now_ns)
{
	struct thread_table *threads = steering->tracker->threads;
	/* Twice as many long turns as get stacks, each with its holder; and the stalls. */
	struct thread_span spans[5 * MOST_STACKS];
	struct window stalls[MOST_STACKS];
	size_t count = thread_table_windows(threads, stalls, MOST_STACKS);

	for (size_t i = 0; i < count; i++)
		spans[i] = (struct thread_span){stalls[i].thread->tid, stalls[i].span};
	freezes_sort(&threads->freezes);
	for (size_t i = 0; i < MIN(threads->freezes.count, 2 * MOST_STACKS); i++) {
		const struct freeze *freeze = &threads->freezes.items[i];

		spans[count++] = (struct thread_span){freeze->tid, freeze->turn.span};
		spans[count++] = (struct thread_span){freeze->blame.holder.tid, freeze->blame.held};
	}
	samples_thin(samples, spans, count, now_ns);
}
