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
#define SPELL_NS (50 * NS_PER_MS)
/* Attaching a tracepoint interrupts every CPU, which a log must not do each second. */
#define LOG_PATIENCE 30

/*
 * Some tracepoints fire so often to no purpose that they would cost more than all else together.
 * Those are dropped, unless their cause has lately harmed the program: by a stall, or by its
 * number.
 */
static const struct ration {
	enum tracer_extra extra;
	enum cause cause;
	int64_t most_in_vain, harmful_number; /* in a spell */
	int64_t longest_blind_ns, wary_ns;
} rations[] = {
	/* Each packet that it sends over loopback or a veth runs a softirq, within its own call. */
	{EXTRA_SOFTIRQS, CAUSE_SOFTIRQ, 1000, INT64_MAX, NS_PER_S, 2 * NS_PER_S},
	/* Each wake-up of an idle CPU is an IPI. Those that hit the program are seen regardless. */
	{EXTRA_SENDERS, CAUSE_IPI, 100, 50, INT64_MAX, 10 * NS_PER_S},
};

static void set_bar(const struct steering *steering)
{
	const struct thread_table *threads = steering->tracker->threads;
	int64_t threshold_ns = threads->accounting.threshold_ns;
	struct window worst[MOST_STACKS];
	bool are_many = !steering->is_for_log &&
			thread_table_windows(threads, worst, MOST_STACKS) == MOST_STACKS;
	int64_t whole_ns = are_many ? span_length(worst[MOST_STACKS - 1].span) : threshold_ns;

	bpf_tracer_set_bar(steering->tracer,
			   (struct bar){whole_ns, MAX(whole_ns / 2, threshold_ns)});
}

void steering_start(struct steering *steering, struct bpf_tracer *tracer, struct tracker *tracker,
		    bool is_for_log)
{
	*steering = (struct steering){tracer, tracker, is_for_log, .last_ns = tracker->now_ns};
	tracker->sees_polls = bpf_tracer_sight(tracer).polls;
	set_bar(steering);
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

static void ration(struct steering *steering, const struct ration *ration, int64_t now_ns)
{
	const struct accounting *accounting = &steering->tracker->threads->accounting;
	struct spell *spell = &steering->spells[ration->extra];
	struct ration_counts counts = {.stalls = accounting->stalls[ration->cause],
				       .interrupts = accounting->interrupts[ration->cause]};
	int64_t length_ns = now_ns - MAX(spell->since_ns, accounting->began_ns);
	/* A spell is longer when we were kept from reading. */
	int64_t interrupts = (counts.interrupts - spell->at_start.interrupts) * SPELL_NS /
			     MAX(length_ns, SPELL_NS);

	if (counts.stalls > spell->at_start.stalls || interrupts >= ration->harmful_number)
		spell->wary_until_ns = now_ns + ration->wary_ns;
	bool is_wary = now_ns < spell->wary_until_ns;
	bool was_blind = spell->blind_since_ns != 0;
	int64_t blind_ns =
		(now_ns - spell->blind_since_ns) / (steering->is_for_log ? LOG_PATIENCE : 1);
	bool must_look = was_blind && (is_wary || blind_ns >= ration->longest_blind_ns);

	if (was_blind)
		spell->unseen_ns += now_ns - steering->last_ns;
	if (!must_look && length_ns < SPELL_NS)
		return;
	counts.in_vain = bpf_tracer_totals(steering->tracer).in_vain[ration->extra];
	if (must_look) {
		bpf_tracer_add_extra(steering->tracer, ration->extra);
		spell->blind_since_ns = 0;
	} else if (!was_blind && !is_wary &&
		   (counts.in_vain - spell->at_start.in_vain) * SPELL_NS / length_ns >
			   ration->most_in_vain) {
		bpf_tracer_drop_extra(steering->tracer, ration->extra);
		spell->blind_since_ns = now_ns;
	}
	spell->since_ns = now_ns;
	spell->at_start = counts;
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
	for (size_t i = 0; i < COUNT_OF(rations); i++)
		ration(steering, &rations[i], now_ns);
	if (now_ns >= steering->next_bar_ns && !steering->is_for_log) {
		set_bar(steering);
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
