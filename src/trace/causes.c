#include "trace/causes.h"

#include "base/units.h"

/*
 * A hypervisor that held the CPU for long hands it back with a tick pending. The tick is then in
 * the stall, but is not its cause.
 */
#define LONG_SILENCE_NS (100 * NS_PER_US)
#define SILENCE_PER_EVENT_TIME 4

enum {
	TALLY_UNKNOWN,
	TALLY_OUTSIDE
};

static const struct {
	const char *name, *remedy;
} kinds[] = {
	[CAUSE_UNKNOWN] = {"unknown", "Events were lost. Try again with a higher --threshold."},
	[CAUSE_OUTSIDE] = {"outside", "The kernel saw nothing: look at the hypervisor (dedicated "
				      "vCPUs), firmware (SMIs), idle states and the SMT sibling."},
	[CAUSE_TASK] = {"task", "Reserve the CPU: sudo quietcore setup"},
	[CAUSE_IRQ] = {"irq", "Move it with 'sudo quietcore setup'; if the kernel manages it, boot "
			      "with isolcpus=managed_irq,CPUS."},
	[CAUSE_SOFTIRQ] = {"softirq",
			   "Move the interrupt that raises it with 'sudo quietcore setup'; for "
			   "RCU, TIMER and SCHED, boot with nohz_full=CPUS rcu_nocbs=CPUS."},
	[CAUSE_TIMER] = {"timer", "Boot with nohz_full=CPUS to stop the tick; 'sudo quietcore "
				  "setup --tune watchdog' stops the watchdog's timer."},
	[CAUSE_IPI] = {"ipi", "Another CPU asked for this. Avoid munmap and mprotect in the "
			      "worker's process, and tools that read per-CPU state."},
};

void causes_start(struct causes *causes, const char *self, bool sleeps, int64_t threshold_ns,
		  int64_t usual_ns)
{
	*causes = (struct causes){
		.sleeps = sleeps,
		.threshold_ns = threshold_ns,
		.usual_ns = usual_ns,
		.tallies = {[TALLY_UNKNOWN].culprit = {CAUSE_UNKNOWN, "lost events", 0},
			    [TALLY_OUTSIDE].culprit = {CAUSE_OUTSIDE, "no kernel event", 0}},
		.tally_count = 2,
		.frames[0].culprit.cause = CAUSE_OUTSIDE,
	};
	snprintf(causes->self, sizeof(causes->self), "%s", self);
}

static struct tally *tally_of(struct causes *causes, struct culprit culprit)
{
	for (;;) {
		for (struct tally *tally = causes->tallies;
		     tally < causes->tallies + causes->tally_count; tally++)
			if (tally->culprit.cause == culprit.cause &&
			    tally->culprit.function == culprit.function &&
			    same_text(tally->culprit.name, culprit.name))
				return tally;
		/* The last few are kept for one "(others)" of each cause. */
		if (causes->tally_count < MOST_CULPRITS - (int)COUNT_OF(kinds) ||
		    (same_text(culprit.name, "(others)") && !culprit.function))
			break;
		culprit = (struct culprit){culprit.cause, "(others)", 0};
	}
	causes->tallies[causes->tally_count].culprit = culprit;
	return &causes->tallies[causes->tally_count++];
}

/* A frame is charged when it ends, by when a later event may have said more about it. */
static void settle(struct causes *causes, struct frame *frame)
{
	if (frame->charged_ns && frame->culprit.cause == CAUSE_UNKNOWN)
		causes->blind = true;
	else if (frame->charged_ns && frame->culprit.cause != CAUSE_OUTSIDE)
		tally_of(causes, frame->culprit)->charged_ns += frame->charged_ns;
	frame->charged_ns = 0;
}

static void settle_all(struct causes *causes)
{
	for (int depth = 0; depth <= causes->depth; depth++)
		settle(causes, &causes->frames[depth]);
}

static void advance(struct causes *causes, int64_t time_ns, const struct queued_stall *stall)
{
	if (stall) {
		int64_t from = MAX(causes->now_ns, stall->end_ns - stall->length_ns);

		causes->frames[causes->depth].charged_ns +=
			MAX(MIN(time_ns, stall->end_ns) - from, 0);
	}
	causes->now_ns = MAX(causes->now_ns, time_ns);
}

static void switch_task(struct causes *causes, struct culprit next)
{
	settle_all(causes);
	causes->depth = 0;
	causes->frames[0].culprit = next;
}

static void add_detail(struct causes *causes, const struct culprit *detail)
{
	struct frame *frame = &causes->frames[causes->depth];

	if (detail->cause == CAUSE_TASK && frame->culprit.cause == CAUSE_TASK) {
		if (frame->culprit.function)
			settle(causes, frame);
		frame->culprit.function = detail->function;
	} else if (detail->cause == CAUSE_TIMER && !frame->culprit.function &&
		   (frame->culprit.cause == CAUSE_TIMER || frame->culprit.cause == CAUSE_IRQ)) {
		frame->culprit = *detail;
	}
}

void causes_feed(struct causes *causes, const struct event *event, const struct queued_stall *stall)
{
	const struct culprit ourselves = {.cause = CAUSE_OUTSIDE};

	if (event->action == EVENT_LOSS)
		switch_task(causes, (struct culprit){.cause = CAUSE_UNKNOWN});
	advance(causes, event->time_ns, stall);
	switch (event->action) {
	case EVENT_SWITCH:
		switch_task(causes, same_text(event->culprit.name, causes->self) ? ourselves
										 : event->culprit);
		break;
	case EVENT_SWITCH_TO_IDLE:
		switch_task(causes,
			    causes->sleeps ? ourselves : (struct culprit){CAUSE_TASK, "idle", 0});
		break;
	case EVENT_ENTER:
		if (causes->depth + 1 < DEEPEST_NESTING)
			causes->frames[++causes->depth] = (struct frame){event->culprit, 0};
		break;
	case EVENT_LEAVE:
		if (causes->depth > 0)
			settle(causes, &causes->frames[causes->depth--]);
		break;
	case EVENT_DETAIL:
		add_detail(causes, &event->culprit);
		break;
	case EVENT_MARK:
		if (stall && event->time_ns >= stall->end_ns - stall->length_ns)
			tally_of(causes, event->culprit)->charged_ns++;
		break;
	case EVENT_LOSS:
		break;
	}
}

static int pick_culprit(struct causes *causes, int64_t excess_ns)
{
	int64_t explained = 0, most = 0;
	int winner = TALLY_OUTSIDE;

	for (int i = 0; i < causes->tally_count; i++) {
		struct tally *tally = &causes->tallies[i];

		explained += tally->charged_ns;
		if (tally->charged_ns > most) {
			most = tally->charged_ns;
			winner = i;
		}
		tally->charged_ns = 0;
	}
	int64_t silence = excess_ns - explained;

	if (causes->blind)
		return TALLY_UNKNOWN;
	return silence > LONG_SILENCE_NS && silence > SILENCE_PER_EVENT_TIME * explained
		       ? TALLY_OUTSIDE
		       : winner;
}

void causes_close(struct causes *causes, const struct queued_stall *stall)
{
	int64_t excess_ns = stall->length_ns - causes->usual_ns;

	advance(causes, stall->end_ns, stall);
	settle_all(causes);
	int winner = pick_culprit(causes, excess_ns);
	struct tally *tally = &causes->tallies[winner];

	if (stall->length_ns > causes->threshold_ns) {
		tally->stalls++;
		tally->lost_ns += excess_ns;
		tally->worst_ns = MAX(tally->worst_ns, stall->length_ns);
	}
	worst_insert(&causes->worst, (struct stall){stall->position, stall->length_ns, winner});
	causes->blind = false;
	/* The stall ended, so it is we who run, whatever was missed. */
	switch_task(causes, (struct culprit){.cause = CAUSE_OUTSIDE});
}

void causes_add_unknown(struct causes *causes, int64_t stalls, int64_t lost_ns)
{
	causes->tallies[TALLY_UNKNOWN].stalls += stalls;
	causes->tallies[TALLY_UNKNOWN].lost_ns += lost_ns;
}

void causes_name_functions(struct causes *causes, const char *kallsyms_path)
{
	FILE *symbols = fopen(kallsyms_path, "re");
	char line[1024], *rest;

	if (!symbols)
		return;
	while (fgets(line, sizeof(line), symbols)) {
		uint64_t address = strtoull(line, &rest, 16);

		if (!address || strlen(rest) <= strlen(" t "))
			continue;
		rest += strlen(" t ");
		for (int i = 0; i < causes->tally_count; i++)
			if (causes->tallies[i].culprit.function == address)
				snprintf(causes->tallies[i].function_name,
					 sizeof(causes->tallies[i].function_name), "%.*s",
					 (int)strcspn(rest, "\t\n"), rest);
	}
	fclose(symbols);
}

static void put_culprit(const struct tally *tally, json_t *object)
{
	const char *name = tally->culprit.name, *function = tally->function_name;

	if (tally->culprit.cause == CAUSE_TIMER && *function)
		name = starts_with(function, "tick_") ? "tick" : function;
	json_put(object, "cause", json_string(kinds[tally->culprit.cause].name));
	json_put(object, "name", json_text(name));
	if (*function)
		json_put(object, "function", json_text(function));
}

void causes_put_stall(const struct causes *causes, int64_t position, json_t *stall)
{
	int culprit = TALLY_UNKNOWN;

	for (int i = 0; i < causes->worst.count; i++)
		if (causes->worst.items[i].position == position)
			culprit = causes->worst.items[i].culprit;
	put_culprit(&causes->tallies[culprit], stall);
}

static const char *remedy_for(const struct culprit *culprit)
{
	if (culprit->cause == CAUSE_TASK && same_text(culprit->name, "idle"))
		return "The thread was throttled: lift its cgroup's CPU quota, or with SCHED_FIFO "
		       "use 'sudo quietcore setup --tune rt-throttling'.";
	if (culprit->cause == CAUSE_TASK && culprit->function)
		return "Kernel work: 'sudo quietcore setup --tune all' moves or thins out most of "
		       "it.";
	return kinds[culprit->cause].remedy;
}

json_t *causes_ranked(const struct causes *causes)
{
	json_t *ranking = json_array();

	for (int i = 0; i < causes->tally_count; i++) {
		const struct tally *tally = &causes->tallies[i];
		size_t place = 0;

		if (!tally->stalls)
			continue;
		json_t *entry = json_object();

		put_culprit(tally, entry);
		json_put(entry, "stalls", json_count(tally->stalls));
		json_put(entry, "lost_ns", json_count(tally->lost_ns));
		json_put(entry, "worst_ns", json_count(tally->worst_ns ?: UNAVAILABLE));
		json_put(entry, "remedy", json_string(remedy_for(&tally->culprit)));
		while (json_get_number(json_array_get(ranking, place), "lost_ns") >=
		       (double)tally->lost_ns)
			place++;
		json_array_insert_new(ranking, place, entry);
	}
	return ranking;
}
