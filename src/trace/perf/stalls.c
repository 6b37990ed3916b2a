#include "trace/perf/stalls.h"

#include "base/units.h"

/*
 * A hypervisor that held the CPU for long hands it back with a tick pending. The tick is then in
 * the stall, but is not its cause.
 */
#define LONG_SILENCE_NS (100 * NS_PER_US)
#define SILENCE_PER_EVENT_TIME 4

void cpu_stalls_start(struct cpu_stalls *stalls, const char *self, bool sleeps,
		      int64_t threshold_ns, int64_t usual_ns)
{
	*stalls = (struct cpu_stalls){
		.sleeps = sleeps,
		.threshold_ns = threshold_ns,
		.usual_ns = usual_ns,
		.frames[0].culprit = CULPRIT_SILENCE,
	};
	culprits_start(&stalls->culprits);
	snprintf(stalls->self, sizeof(stalls->self), "%s", self);
}

static culprit_id culprit_of(struct cpu_stalls *stalls, const struct event *event)
{
	struct culprit culprit = {event->cause, event->name, .function = event->function};

	return culprits_add(&stalls->culprits, &culprit);
}

/* A frame is charged when it ends, by when a later event may have said more about it. */
static void settle(struct cpu_stalls *stalls, struct frame *frame)
{
	if (frame->charged_ns && frame->culprit == CULPRIT_LOST_EVENTS)
		stalls->blind = true;
	else if (frame->charged_ns && frame->culprit != CULPRIT_SILENCE)
		charges_add(&stalls->charges, frame->culprit, frame->charged_ns);
	frame->charged_ns = 0;
}

static void settle_all(struct cpu_stalls *stalls)
{
	for (int depth = 0; depth <= stalls->depth; depth++)
		settle(stalls, &stalls->frames[depth]);
}

static void advance(struct cpu_stalls *stalls, int64_t time_ns, const struct queued_stall *stall)
{
	if (stall) {
		int64_t from = MAX(stalls->now_ns, stall->end_ns - stall->length_ns);

		stalls->frames[stalls->depth].charged_ns +=
			MAX(MIN(time_ns, stall->end_ns) - from, 0);
	}
	stalls->now_ns = MAX(stalls->now_ns, time_ns);
}

static void switch_task(struct cpu_stalls *stalls, culprit_id next)
{
	settle_all(stalls);
	stalls->depth = 0;
	stalls->in_bare_timer = false;
	stalls->frames[0].culprit = next;
}

static void push_frame(struct cpu_stalls *stalls, const struct event *event)
{
	if (stalls->depth + 1 < DEEPEST_NESTING)
		stalls->frames[++stalls->depth] = (struct frame){culprit_of(stalls, event), 0};
}

static void pop_frame(struct cpu_stalls *stalls)
{
	if (stalls->depth > 0)
		settle(stalls, &stalls->frames[stalls->depth--]);
	if (!stalls->depth)
		stalls->in_bare_timer = false;
}

/* Hyper-V's timer interrupt has no tracepoint, so the timers that it runs stand for it. */
static void enter_bare_timer(struct cpu_stalls *stalls, const struct event *event)
{
	push_frame(stalls, event);
	stalls->in_bare_timer = true;
}

static void add_detail(struct cpu_stalls *stalls, const struct event *detail)
{
	struct frame *frame = &stalls->frames[stalls->depth];
	struct culprit culprit = *culprits_get(&stalls->culprits, frame->culprit);
	bool is_interrupt = culprit.cause == CAUSE_TIMER || culprit.cause == CAUSE_IRQ;

	if (detail->cause == CAUSE_TASK && culprit.cause == CAUSE_TASK) {
		if (culprit.function)
			settle(stalls, frame);
		culprit.function = detail->function;
		frame->culprit = culprits_add(&stalls->culprits, &culprit);
	} else if (detail->cause == CAUSE_TIMER && stalls->depth == 0) {
		enter_bare_timer(stalls, detail);
	} else if (detail->cause == CAUSE_TIMER && is_interrupt && !culprit.function) {
		frame->culprit = culprit_of(stalls, detail);
	}
}

static culprit_id next_task(struct cpu_stalls *stalls, const struct event *event)
{
	const struct culprit idle = {.cause = CAUSE_TASK, .name = "idle"};

	if (event->action == EVENT_SWITCH_TO_IDLE && stalls->sleeps)
		return CULPRIT_SILENCE;
	if (event->action == EVENT_SWITCH_TO_IDLE)
		return culprits_add(&stalls->culprits, &idle);
	if (same_text(event->name, stalls->self))
		return CULPRIT_SILENCE;
	return culprit_of(stalls, event);
}

void cpu_stalls_feed(struct cpu_stalls *stalls, const struct event *event,
		     const struct queued_stall *stall)
{
	if (event->action == EVENT_LOSS)
		switch_task(stalls, CULPRIT_LOST_EVENTS);
	advance(stalls, event->time_ns, stall);
	switch (event->action) {
	case EVENT_SWITCH:
	case EVENT_SWITCH_TO_IDLE:
		switch_task(stalls, next_task(stalls, event));
		break;
	case EVENT_ENTER:
		push_frame(stalls, event);
		break;
	case EVENT_LEAVE:
		pop_frame(stalls);
		break;
	case EVENT_TIMER_END:
		if (stalls->in_bare_timer)
			pop_frame(stalls);
		break;
	case EVENT_DETAIL:
		add_detail(stalls, event);
		break;
	case EVENT_MARK:
		if (stall && event->time_ns >= stall->end_ns - stall->length_ns)
			charges_add(&stalls->charges, culprit_of(stalls, event), 1);
		break;
	case EVENT_LOSS:
		break;
	}
}

static culprit_id pick_culprit(const struct cpu_stalls *stalls, int64_t excess_ns)
{
	int64_t explained = stalls->charges.total_ns;
	int64_t silence = excess_ns - explained;

	if (stalls->blind)
		return CULPRIT_LOST_EVENTS;
	if (silence > LONG_SILENCE_NS && silence > SILENCE_PER_EVENT_TIME * explained)
		return CULPRIT_SILENCE;
	return charges_largest(&stalls->charges, CULPRIT_SILENCE);
}

void cpu_stalls_close(struct cpu_stalls *stalls, const struct queued_stall *stall)
{
	int64_t excess_ns = stall->length_ns - stalls->usual_ns;

	advance(stalls, stall->end_ns, stall);
	settle_all(stalls);
	culprit_id culprit = pick_culprit(stalls, excess_ns);

	if (stall->length_ns > stalls->threshold_ns)
		tallies_add(&stalls->tallies, &stalls->culprits,
			    (struct tally){culprit, 1, excess_ns, .worst_ns = stall->length_ns});
	worst_insert(&stalls->worst, (struct stall){stall->position, stall->length_ns, culprit});
	charges_clear(&stalls->charges);
	stalls->blind = false;
	/* The stall ended, so it is we who run, whatever was missed. */
	switch_task(stalls, CULPRIT_SILENCE);
}

void cpu_stalls_add_unknown(struct cpu_stalls *stalls, int64_t count, int64_t lost_ns)
{
	if (count)
		tallies_add(&stalls->tallies, &stalls->culprits,
			    (struct tally){CULPRIT_LOST_EVENTS, count, .lost_ns = lost_ns});
}

void cpu_stalls_finish(struct cpu_stalls *stalls, const char *kallsyms_path)
{
	auto_kallsyms struct kallsyms symbols = {.path = kallsyms_path};

	culprits_name_functions(&stalls->culprits, &symbols);
	tallies_rank(&stalls->tallies, &stalls->culprits);
}

void cpu_stalls_put_stall(const struct cpu_stalls *stalls, int64_t position, json_t *stall)
{
	int culprit = CULPRIT_LOST_EVENTS;

	for (int i = 0; i < stalls->worst.count; i++)
		if (stalls->worst.items[i].position == position)
			culprit = stalls->worst.items[i].culprit;
	culprits_put(&stalls->culprits, (culprit_id)culprit, stall);
}

static const char *remedy_for(const struct culprit *culprit)
{
	const struct cause_row *row = &cause_rows[culprit->cause];

	if (culprit->cause == CAUSE_TASK && same_text(culprit->name, "idle"))
		return "The thread was throttled: 'quietcore doctor' shows how to lift a CPU quota "
		       "or the limit on real-time threads.";
	if (culprit->cause == CAUSE_TASK && culprit->function)
		return "Kernel work: 'quietcore doctor' lists the tunes that thin it out.";
	if (row->cpu_remedy)
		return row->cpu_remedy;
	return topic_rows[row->topic].remedy;
}

json_t *cpu_stalls_ranked(const struct cpu_stalls *stalls)
{
	json_t *ranking = json_array();

	for_each_item(tally, &stalls->tallies) {
		json_t *entry = tally_json(tally, &stalls->culprits);
		const char *remedy = remedy_for(culprits_get(&stalls->culprits, tally->culprit));

		json_put(entry, "remedy", json_string(remedy));
		json_push(ranking, entry);
	}
	return ranking;
}

void cpu_stalls_free(struct cpu_stalls *stalls)
{
	culprits_free(&stalls->culprits);
	tallies_free(&stalls->tallies);
}
