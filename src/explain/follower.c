#include "explain/follower.h"

#include "base/alloc.h"
#include "base/file.h"
#include "explain/explanation.h"

#include <malloc.h>

/* A moment waits this long for those that it may be part of, and at most so long for its stack. */
#define SHORTEST_WAIT_NS (150 * NS_PER_MS)
#define LONGEST_WAIT_NS (750 * NS_PER_MS)
#define WAITING_POLL_NS (25 * NS_PER_MS)
/* The sample of a wait is taken just after it. */
#define SAMPLE_LAG_NS (5 * NS_PER_MS)
/* One that goes on is logged at this age, and again each time that it has doubled. */
#define LASTING_NS (5 * NS_PER_S)
#define FORGET_EVERY_NS NS_PER_S
#define LONGEST_MEMORY_NS (60 * NS_PER_S)
#define RENEW_EVERY_NS (86400 * NS_PER_S)
/* Memory goes back to the kernel once the timelines have shrunk by this factor, and this much. */
#define SHRINKING_FACTOR 4
#define FEW_INTERVALS 1024
#define MOST_WARMED_THREADS 4

static struct freeze moment_of(const struct thread *thread, struct turn turn)
{
	struct freeze moment = {turn, thread->tid, .process = thread->process};

	memcpy(moment.thread_name, thread->name, sizeof(moment.thread_name));
	return moment;
}

static void note_stall(void *context, const struct account *account, struct span span)
{
	struct follower *follower = context;
	struct thread_table *threads = &follower->session->threads;
	const struct thread *thread =
		(const void *)((const char *)account - offsetof(struct thread, account));
	struct freeze stall = moment_of(thread, (struct turn){.span = span});

	if (!thread->is_wanted)
		return;
	thread_table_blame(threads, thread, span, &stall.blame);
	culprit_id culprit = charges_largest(&stall.blame.charges, CULPRIT_UNSEEN);

	/* A process that is only just starting, found on its way to a CPU. */
	if (culprit == CULPRIT_UNSEEN && thread->life.start_ns > threads->accounting.began_ns)
		return;
	if (follower->stalls.count < MOST_FREEZES) {
		*LIST_ADD(&follower->stalls) = stall;
		return;
	}
	history_count(&follower->history,
		      culprits_get(&threads->accounting.culprits, culprit)->cause,
		      span_length(span));
	storm_add(&follower->storm, NULL, span_length(span), monotonic_ns(), NULL);
}

/* Reading the program's symbols takes too long to be left until the first stall. */
static void warm_unwinder(const struct explain_session *session)
{
	for (size_t i = 0; i < MIN(session->threads.count, MOST_WARMED_THREADS); i++)
		unwinder_ask(&session->unwinder,
			     (struct thread_span){.tid = session->threads.items[i]->tid});
}

/* The kernel lists the newest first. Its functions would get their neighbours' names. */
static void read_kernel_symbols(struct follower *follower)
{
	auto_free char *module = file_read("/proc/modules") ?: must_copy("");

	module[strcspn(module, " ")] = '\0';
	if (same_text(module, follower->module))
		return;
	free(follower->module);
	follower->module = TAKE(module);
	kallsyms_free(&follower->session->symbols);
	kallsyms_name(&follower->session->symbols, 0);
}

void follower_start(struct follower *follower, struct explain_session *session, json_t *earlier)
{
	follower->session = session;
	follower->next_renewal_ns = monotonic_ns() + RENEW_EVERY_NS;
	session->threads.accounting.on_stall = note_stall;
	session->threads.accounting.context = follower;
	session->sight = bpf_tracer_sight(session->tracer);
	history_start(&follower->history, session, earlier);
	warm_unwinder(session);
	read_kernel_symbols(follower);
	follower->most_intervals = SIZE_MAX; /* loading the filter has left much behind */
}

/* Stalls and freezes that no event has ended. */

static bool is_due(const struct thread *thread, struct span span, int64_t threshold_ns)
{
	int64_t logged_ns =
		span_overlap(thread->logged, span) > 0 ? span_length(thread->logged) : 0;

	return span.start_ns &&
	       span_length(span) >= MAX(MAX(LASTING_NS, threshold_ns), 2 * logged_ns);
}

static bool is_waiting(const struct freezes *moments, pid_t tid)
{
	for_each_item(moment, moments)
		if (moment->tid == tid && moment->is_cut_short)
			return true;
	return false;
}

static void add_lasting(struct follower *follower, struct freezes *moments,
			const struct thread *thread, struct turn turn)
{
	struct explain_session *session = follower->session;
	struct freeze moment = moment_of(thread, turn);
	struct span accounted = {turn.span.start_ns, thread->life.end_ns};

	if (is_waiting(&follower->stalls, thread->tid) ||
	    is_waiting(&session->threads.freezes, thread->tid))
		return;
	moment.is_cut_short = true;
	thread_table_blame(&session->threads, thread, accounted, &moment.blame);
	charges_add(&moment.blame.charges, tracker_standing(&session->tracker, thread).culprit,
		    turn.span.end_ns - accounted.end_ns);
	*LIST_ADD(moments) = moment;
	unwinder_ask(&session->unwinder, (struct thread_span){thread->tid, turn.span});
}

static void look_at_thread(struct follower *follower, struct thread *thread, int64_t now_ns)
{
	struct thread_table *threads = &follower->session->threads;
	struct account *account = &thread->account;
	int64_t threshold_ns = threads->accounting.threshold_ns;
	enum thread_state state = tracker_standing(&follower->session->tracker, thread).state;
	int64_t since_ns =
		account->stall.charges.count ? account->stall.span.start_ns : thread->life.end_ns;

	/* Only its next event would close a stall, and it may have gone to sleep. */
	if (!state_is_stall(state) && now_ns - thread->life.end_ns > SHORTEST_WAIT_NS)
		account_end_stall(account, &threads->accounting);
	if (state_is_stall(state) && now_ns - since_ns >= LASTING_NS) {
		struct turn stall = {.span = {since_ns, now_ns}};

		if (is_due(thread, stall.span, threshold_ns))
			add_lasting(follower, &follower->stalls, thread, stall);
		return;
	}
	if (!is_due(thread, (struct span){thread->turns.turn.span.start_ns, now_ns}, threshold_ns))
		return;
	struct turn turn = turns_end(&thread->turns, now_ns);

	if (turn.span.end_ns != now_ns)
		return;
	if (thread_table_judge_now(threads, thread, &turn))
		add_lasting(follower, &threads->freezes, thread, turn);
}

/* Logging those that have their stacks. */

static struct thread *thread_of(const struct thread_table *threads, const struct freeze *moment)
{
	return (struct thread *)thread_table_find_during(threads, moment->tid, moment->turn.span);
}

static struct freezes take_ended_by(struct freezes *waiting, int64_t until_ns)
{
	struct freezes taken = {0};

	for (size_t i = waiting->count; i-- > 0;) {
		struct freeze *moment = &waiting->items[i];

		if (moment->turn.span.end_ns > until_ns)
			continue;
		/* It goes by the part that is still on record. */
		if (span_length(moment->turn.span) > LONGEST_MEMORY_NS)
			charges_add(&moment->blame.charges, CULPRIT_FORGOTTEN,
				    -charges_find(&moment->blame.charges, CULPRIT_FORGOTTEN).ns);
		*LIST_ADD(&taken) = *moment;
		*moment = waiting->items[--waiting->count];
	}
	return taken;
}

static void drop_mere_turns(struct freezes *turns, const struct thread_table *threads)
{
	for (size_t i = turns->count; i-- > 0;) {
		struct freeze *freeze = &turns->items[i];
		const struct thread *thread = thread_of(threads, freeze);

		if (!freeze->usual_ns && thread)
			freeze->usual_ns = thread_table_judge_now(threads, thread, &freeze->turn);
		if (!freeze->usual_ns)
			*freeze = turns->items[--turns->count];
	}
}

static bool is_most_of(struct span part, struct span whole)
{
	return 4 * span_overlap(part, whole) >= 3 * span_length(whole);
}

/* No time is counted twice. False for a freeze that is little more than one stall. */
static bool find_share(struct follower *follower, const struct freeze *moment, bool is_stall,
		       struct tally *share)
{
	struct thread *thread = thread_of(&follower->session->threads, moment);
	struct span logged = thread ? thread->logged : (struct span){0};
	struct span span = moment->turn.span;
	struct span rest = span;

	*share = (struct tally){.stalls = 1};
	if (span_overlap(logged, span) > 0) {
		share->stalls = !is_most_of(span, logged);
		rest.start_ns = MIN(logged.end_ns, span.end_ns);
	}
	share->lost_ns = span_length(rest);
	for (size_t i = 0; !is_stall && i < MIN(follower->recent_count, RECENT_STALLS); i++) {
		const struct thread_span *stall = &follower->recent[i];

		if (stall->tid != moment->tid)
			continue;
		if (is_most_of(stall->span, span))
			return false;
		share->lost_ns -= MAX(span_overlap(stall->span, rest), 0);
	}
	share->lost_ns = MAX(share->lost_ns, 0);
	if (is_stall && !moment->is_cut_short)
		follower->recent[follower->recent_count++ % RECENT_STALLS] =
			(struct thread_span){moment->tid, span};
	return true;
}

static int earliest_first(const void *left, const void *right)
{
	return COMPARE(((const struct felt_freeze *)left)->freeze->turn.span.start_ns,
		       ((const struct felt_freeze *)right)->freeze->turn.span.start_ns);
}

static void log_moments(struct follower *follower, struct freezes *moments, bool are_stalls,
			json_t *lines)
{
	struct explain_session *session = follower->session;
	struct felt_freezes all = felt_freezes_of(moments, &session->threads, &session->samples);
	struct tally share;

	LIST_SORT(&all, earliest_first);
	for_each_item(felt, &all) {
		const struct freeze *freeze = felt->freeze;

		if (!find_share(follower, freeze, are_stalls, &share) || !felt->threads)
			continue;
		auto_json *moment =
			must(json_pack("{s:s}", "kind", are_stalls ? "stall" : "freeze"));
		auto_json *details = freeze_json(felt, session, true);

		json_object_update(moment, details);
		if (are_stalls)
			json_object_del(moment, "usual_turn_ns");
		history_add(&follower->history, moment, share, &session->threads);
		storm_add(&follower->storm, moment, span_length(freeze->turn.span), monotonic_ns(),
			  lines);
	}
	for_each_item(moment, moments)
		if (moment->is_cut_short && thread_of(&session->threads, moment))
			thread_of(&session->threads, moment)->logged = moment->turn.span;
	free(all.items);
}

static void log_until(struct follower *follower, int64_t until_ns, json_t *lines)
{
	struct explain_session *session = follower->session;
	CLEANUP(freezes_free) struct freezes stalls = take_ended_by(&follower->stalls, until_ns);
	CLEANUP(freezes_free)
	struct freezes freezes = take_ended_by(&session->threads.freezes, until_ns);

	drop_mere_turns(&freezes, &session->threads);
	if (!stalls.count && !freezes.count)
		return;
	read_kernel_symbols(follower);
	explain_session_name(session);
	/* The clock may have been set. */
	session->epoch_offset_ns = posix_clock_ns(CLOCK_REALTIME) - monotonic_ns();
	log_moments(follower, &stalls, true, lines);
	log_moments(follower, &freezes, false, lines);
}

/* From the earliest start to the earliest end. All INT64_MAX if there is none. */
static struct span earliest_waiting(const struct follower *follower)
{
	const struct freezes *lists[] = {&follower->stalls, &follower->session->threads.freezes};
	struct span earliest = {INT64_MAX, INT64_MAX};

	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		for_each_item(moment, lists[i]) {
			earliest.start_ns = MIN(earliest.start_ns, moment->turn.span.start_ns);
			earliest.end_ns = MIN(earliest.end_ns, moment->turn.span.end_ns);
		}
	}
	return earliest;
}

static void log_the_ready(struct follower *follower, int64_t now_ns, json_t *lines)
{
	struct explain_session *session = follower->session;
	int64_t first_ns = earliest_waiting(follower).end_ns;
	int64_t sampled_ns = MIN(session->sampled_until_ns, now_ns) - SAMPLE_LAG_NS;
	int64_t until_ns = MAX(sampled_ns, now_ns - LONGEST_WAIT_NS);

	if (first_ns == INT64_MAX)
		return;
	session->pause_ns = MIN(session->pause_ns, WAITING_POLL_NS);
	if (first_ns > sampled_ns)
		unwinder_hurry(&session->unwinder);
	if (first_ns <= MIN(until_ns, now_ns - SHORTEST_WAIT_NS))
		log_until(follower, until_ns, lines);
}

/* Staying small. */

/* What a moment that has not been logged yet may have begun with. */
static int64_t earliest_needed_ns(const struct follower *follower, int64_t now_ns)
{
	int64_t earliest_ns = MIN(earliest_waiting(follower).start_ns, now_ns);

	for_each_item(item, &follower->session->threads) {
		const struct thread *thread = *item;
		const struct wait *wait = &thread->turns.wait;
		bool may_resume = wait->site && wait->site->kind == CALL_CONDITION &&
				  !wait->is_over && !wait->was_main;
		int64_t turn_ns = (may_resume ? wait->before.span.start_ns : 0)
					  ?: thread->turns.turn.span.start_ns;

		if (thread->place == PLACE_ENDED || !thread->is_wanted)
			continue;
		if (turn_ns && (thread->turns.main || thread->turns.count))
			earliest_ns = MIN(earliest_ns, turn_ns);
		if (thread->account.stall.charges.count)
			earliest_ns = MIN(earliest_ns, thread->account.stall.span.start_ns);
		if (thread->account.paused.charges.count)
			earliest_ns = MIN(earliest_ns, thread->account.paused.span.start_ns);
	}
	return MAX(earliest_ns - FORGET_EVERY_NS / 2, now_ns - LONGEST_MEMORY_NS);
}

static void forget(struct follower *follower, int64_t now_ns)
{
	struct explain_session *session = follower->session;
	struct culprits *culprits = &session->threads.accounting.culprits;
	int64_t before_ns = earliest_needed_ns(follower, now_ns);

	follower->most_intervals =
		MAX(follower->most_intervals, session->threads.accounting.intervals);
	thread_table_forget(&session->threads, before_ns);
	samples_forget(&session->samples, before_ns);
	tracker_mark_culprits(&session->tracker);
	for_each_item(sample, &session->samples)
		culprits_mark(culprits, sample->activity);
	for_each_item(stall, &follower->stalls)
		blame_mark(&stall->blame, culprits);
	culprits_sweep(culprits);
	if (follower->most_intervals >
	    SHRINKING_FACTOR * session->threads.accounting.intervals + FEW_INTERVALS) {
		malloc_trim(0);
		follower->most_intervals = 0;
	}
	follower->next_forgetting_ns = now_ns + FORGET_EVERY_NS;
}

/* The unwinder holds on to the files of programs that have ended, and so to their file systems. */
static void renew_unwinder(struct follower *follower, int64_t now_ns)
{
	struct explain_session *session = follower->session;
	bool is_empty = !session->threads.living;

	if (earliest_waiting(follower).end_ns != INT64_MAX)
		return;
	if ((is_empty && !follower->was_empty) || now_ns >= follower->next_renewal_ns) {
		id_set_remove(&session->threads.accounting.culprits.observers,
			      session->unwinder.helper.pid);
		unwinder_renew(&session->unwinder);
		warm_unwinder(session);
		follower->next_renewal_ns = now_ns + RENEW_EVERY_NS;
	}
	follower->was_empty = is_empty;
}

json_t *follower_take(struct follower *follower, bool has_ended)
{
	struct explain_session *session = follower->session;
	int64_t now_ns = session->drained_ns;
	json_t *lines = must(json_array());

	if (has_ended) {
		log_until(follower, INT64_MAX, lines);
		storm_sum_up(&follower->storm, monotonic_ns(), true, lines);
		return lines;
	}
	for_each_item(thread, &session->threads)
		if ((*thread)->place != PLACE_ENDED && (*thread)->is_wanted)
			look_at_thread(follower, *thread, now_ns);
	log_the_ready(follower, now_ns, lines);
	storm_sum_up(&follower->storm, monotonic_ns(), false, lines);
	renew_unwinder(follower, now_ns);
	if (now_ns >= follower->next_forgetting_ns)
		forget(follower, now_ns);
	return lines;
}

void follower_free(struct follower *follower)
{
	history_free(&follower->history);
	storm_free(&follower->storm);
	freezes_free(&follower->stalls);
	free(follower->module);
}
