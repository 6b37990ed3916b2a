#include "explain/explanation.h"

#include "base/alloc.h"
#include "explain/felt.h"
#include "explain/windows.h"
#include "machine/describe.h"
#include "result/verdict/verdict.h"
#include "spec/program.h"

#include <math.h>

/* Shared among the series, so that a thousand threads still fit in memory as JSON. */
#define BUCKETS_IN_ALL 24000
#define STALLS_IN_ALL 2000
#define FEWEST_BUCKETS 16
#define FEWEST_STALLS 2
#define MOST_FREEZES_LISTED 100
#define MOST_PLOTTED_THREADS 8

/* What each series is made from. */
struct series_maker {
	struct explain_session *session;
	const struct felt_freezes *freezes;
	size_t buckets, stalls;
	struct window worst[MOST_STACKS]; /* of all threads' stalls */
	size_t worst_count;
};

static void put_when(json_t *entry, const struct explain_session *session, struct span span)
{
	struct timespec wall = timespec_of(span.start_ns + session->epoch_offset_ns);
	char seconds[sizeof("2026-01-02T03:04:05")] = "";
	struct tm parts;

	strftime(seconds, sizeof(seconds), "%FT%T", gmtime_r(&wall.tv_sec, &parts));
	json_put(entry, "at_ns", json_count(MAX(span.start_ns - session->span.start_ns, 0)));
	json_put(entry, "time",
		 json_printf("%s.%03" PRId64 "Z", seconds, wall.tv_nsec / NS_PER_MS));
	json_put(entry, "length_ns", json_count(span_length(span)));
}

static json_t *time_json(const struct thread *thread, const struct usage *usage, bool traced)
{
	json_t *times = json_object();

	for (enum thread_state state = 0; state < STATE_COUNT; state++) {
		int64_t ns = traced ? thread->account.time_ns[state] : UNAVAILABLE;

		if (!traced && state == STATE_RUNNING)
			ns = usage->running_ns;
		if (!traced && state == STATE_RUNNABLE)
			ns = usage->run_delay_ns;
		json_put(times, thread_state_name(state), json_count(ns));
	}
	return times;
}

static json_t *causes_json(struct tallies *tallies, struct culprits *culprits, size_t most)
{
	json_t *causes = json_array();

	tallies_rank(tallies, culprits);
	for (size_t i = 0; i < MIN(tallies->count, most) && tallies->items[i].lost_ns; i++)
		json_push(causes, tally_json(&tallies->items[i], culprits));
	return causes;
}

static bool is_among_the_worst(const struct series_maker *maker, const struct thread *thread,
			       struct span span)
{
	for (size_t i = 0; i < maker->worst_count; i++)
		if (maker->worst[i].thread == thread &&
		    maker->worst[i].span.start_ns == span.start_ns)
			return true;
	return false;
}

static void put_stalls(json_t *series, struct thread *thread, const struct series_maker *maker)
{
	struct explain_session *session = maker->session;
	struct culprits *culprits = &session->threads.accounting.culprits;
	struct account *account = &thread->account;

	for (size_t i = 0; i < (size_t)account->worst.count; i++) {
		const struct stall *stall = &account->worst.items[i];
		int64_t start_ns = session->span.start_ns + stall->position;
		struct thread_span moment = {thread->tid, {start_ns, start_ns + stall->length_ns}};
		bool is_worst = is_among_the_worst(maker, thread, moment.span);

		if (i >= maker->stalls && !is_worst)
			break;
		json_t *entry = json_object();

		put_when(entry, session, moment.span);
		if (is_worst || maker->stalls >= WORST_STALLS)
			culprits_put(culprits, (culprit_id)stall->culprit, entry);
		else
			culprits_put_briefly(culprits, (culprit_id)stall->culprit, entry);
		if (is_worst)
			sample_put(stall_sample(moment, &session->samples), entry);
		json_push(json_object_get(series, "stalls"), entry);
	}
	json_put(series, "causes", causes_json(&account->tallies, culprits, maker->stalls));
}

static void put_turns(json_t *series, const struct thread *thread, const struct series_maker *maker)
{
	bool traced = !maker->session->obstacle;
	int64_t longest_ns = UNAVAILABLE;
	int64_t count = 0;

	for_each_item(felt, maker->freezes) {
		struct span span = felt->diagnosis.moment.span;

		if (felt->freeze->tid != thread->tid || span_overlap(span, thread->life) <= 0)
			continue;
		longest_ns = MAX(longest_ns, span_length(span));
		count++;
	}
	json_put(series, "usual_turn_ns", json_count(turns_usual_ns(&thread->turns)));
	json_put(series, "freeze_count", json_count(traced ? count : UNAVAILABLE));
	json_put(series, "longest_freeze_ns", json_count(longest_ns));
}

static void add_thread(json_t *result, struct thread *thread, const struct series_maker *maker)
{
	json_t *series = must(result_add_empty_series(result, thread->name));
	struct usage usage = usage_since(&thread->latest, &thread->at_start);
	struct account *account = &thread->account;
	bool traced = !maker->session->obstacle;

	json_put(series, "tid", json_count(thread->tid ? thread->tid : UNAVAILABLE));
	json_put(series, "pid", json_count(thread->process ? thread->process : UNAVAILABLE));
	json_put(series, "ended", json_boolean(thread->place == PLACE_ENDED));
	json_put(series, "duration_ns", json_count(thread->life.end_ns - thread->life.start_ns));
	json_put(series, "time_ns", time_json(thread, &usage, traced));
	sched_put_json(series, &usage.counts);
	json_put(series, "page_faults",
		 json_count(count_sum(usage.minor_faults, usage.major_faults)));
	json_put(series, "major_faults", json_count(usage.major_faults));
	json_put(series, "lost_events", json_count(traced ? thread->lost_events : UNAVAILABLE));
	json_put(series, "threshold_ns", json_count(maker->session->threshold_ns));
	json_put(series, "stall_count", json_count(traced ? account->stall_count : UNAVAILABLE));
	json_put(series, "lost_ns", json_count(traced ? account->lost_ns : UNAVAILABLE));
	put_turns(series, thread, maker);
	series_put_distribution(series, &account->latency, maker->buckets);
	distribution_free(&account->latency);
	if (traced)
		put_stalls(series, thread, maker);
	else
		json_put(series, "causes", json_null());
	if (account->latency_timeline &&
	    json_array_size(result_series(result)) <= MOST_PLOTTED_THREADS)
		json_put(series, "timeline", timeline_json(account->latency_timeline, true));
}

static int most_hindered_first(const void *left_item, const void *right_item)
{
	const struct thread *left = *(struct thread *const *)left_item;
	const struct thread *right = *(struct thread *const *)right_item;
	struct usage left_usage = usage_since(&left->latest, &left->at_start);
	struct usage right_usage = usage_since(&right->latest, &right->at_start);

	if (left->frozen_ns != right->frozen_ns)
		return COMPARE(right->frozen_ns, left->frozen_ns);
	if (left->account.lost_ns != right->account.lost_ns)
		return COMPARE(right->account.lost_ns, left->account.lost_ns);
	if (left->account.time_ns[STATE_RUNNING] != right->account.time_ns[STATE_RUNNING])
		return COMPARE(right->account.time_ns[STATE_RUNNING],
			       left->account.time_ns[STATE_RUNNING]);
	if (left_usage.run_delay_ns != right_usage.run_delay_ns)
		return COMPARE(right_usage.run_delay_ns, left_usage.run_delay_ns);
	return COMPARE(left->tid, right->tid);
}

/* A series for each wanted thread, the most hindered first; and their causes together. */
static void result_add_threads(json_t *result, struct explain_session *session,
			       const struct felt_freezes *freezes)
{
	struct thread_table *threads = &session->threads;
	struct accounting *accounting = &threads->accounting;
	auto_tallies struct tallies together = {0};
	size_t wanted = 1;

	for_each_item(thread, threads) {
		wanted += (*thread)->is_wanted;
		(*thread)->frozen_ns = 0;
		for_each_item(felt, freezes)
			if (felt->freeze->tid == (*thread)->tid)
				(*thread)->frozen_ns += span_length(felt->diagnosis.moment.span);
	}
	/* NOLINTNEXTLINE(bugprone-sizeof-expression): it is a list of pointers */
	LIST_SORT(threads, most_hindered_first);
	struct series_maker maker = {session, freezes, MAX(BUCKETS_IN_ALL / wanted, FEWEST_BUCKETS),
				     .stalls = MAX(STALLS_IN_ALL / wanted, FEWEST_STALLS)};

	maker.worst_count = thread_table_windows(threads, maker.worst, MOST_STACKS);
	for_each_item(thread, threads) {
		if (!(*thread)->is_wanted)
			continue;
		tallies_merge(&together, &accounting->culprits, &(*thread)->account.tallies);
		add_thread(result, *thread, &maker);
	}
	if (threads->folded_count) {
		tallies_merge(&together, &accounting->culprits, &threads->folded.account.tallies);
		add_thread(result, &threads->folded, &maker);
	}
	if (!session->obstacle)
		json_put(result, "causes", causes_json(&together, &accounting->culprits, SIZE_MAX));
	else
		json_put(result, "causes", json_null());
}

static json_t *spike_json(struct spike *spike, const struct explain_session *session, bool is_worst)
{
	const struct thread *thread = spike->thread;
	json_t *entry = json_object();

	put_when(entry, session, spike->span);
	json_put(entry, "start_ns", json_count(spike->written_start_ns));
	json_put(entry, "tid", json_count(thread ? thread->tid : UNAVAILABLE));
	json_put(entry, "thread", json_text(thread ? thread->name : NULL));
	json_put(entry, "thread_guessed", json_boolean(spike->is_guess));
	diagnosis_put(&spike->diagnosis, &session->threads.accounting.culprits, entry);
	if (!is_worst)
		return entry;
	struct stacks stacks = diagnosis_stacks(&spike->diagnosis, &session->samples);

	stacks_put(&stacks, entry);
	return entry;
}

/* Explains the spikes, and adds them with their causes together. */
static void result_add_spikes(json_t *result, struct explain_session *session,
			      struct spikes *spikes)
{
	struct culprits *culprits = &session->threads.accounting.culprits;
	auto_tallies struct tallies together = {0};
	json_t *entries = json_array();
	struct worst worst = {0};

	/* Here a stall's position is the spike's place in the list. */
	for_each_item(spike, spikes)
		worst_insert(&worst,
			     (struct stall){spike - spikes->items, span_length(spike->span), 0});
	for_each_item(spike, spikes) {
		bool is_worst = false;

		for (int i = 0; i < MIN(worst.count, MOST_STACKS); i++)
			is_worst |= worst.items[i].position == spike - spikes->items;
		spike_explain(spike, &session->threads, &session->samples);
		diagnosis_tally(&spike->diagnosis, culprits, &together);
		json_push(entries, spike_json(spike, session, is_worst));
	}
	json_put(result, "spikes", entries);
	json_put(result, "spike_causes", causes_json(&together, culprits, SIZE_MAX));
}

static json_t *freeze_json(struct felt_freeze *felt, const struct explain_session *session,
			   bool is_worst)
{
	const struct freeze *freeze = felt->freeze;
	json_t *entry = json_object();

	put_when(entry, session, freeze->turn.span);
	json_put(entry, "tid", json_count(freeze->tid));
	json_put(entry, "thread", json_text(freeze->thread_name));
	json_put(entry, "threads", json_count(felt->threads));
	json_put(entry, "usual_turn_ns", json_count(freeze->usual_ns));
	json_put(entry, "ended", json_boolean(!freeze->is_cut_short));
	diagnosis_put(&felt->diagnosis, &session->threads.accounting.culprits, entry);
	if (felt->diagnosis.culprit == CULPRIT_OWN_CODE && felt->stacks.function)
		json_put(entry, "name", json_text(felt->stacks.function + 1));
	stacks_put(is_worst ? &felt->stacks : &(struct stacks){.function = felt->stacks.function},
		   entry);
	return entry;
}

static void result_add_freezes(json_t *result, struct explain_session *session,
			       const struct felt_freezes *freezes)
{
	struct culprits *culprits = &session->threads.accounting.culprits;
	auto_tallies struct tallies together = {0};
	json_t *entries = json_array();
	int64_t count = 0;

	for_each_item(felt, freezes) {
		if (!felt->threads)
			continue;
		diagnosis_tally(&felt->diagnosis, culprits, &together);
		if (count < MOST_FREEZES_LISTED)
			json_push(entries, freeze_json(felt, session, count < MOST_STACKS));
		count++;
	}
	json_put(result, "freezes", entries);
	json_put(result, "freeze_count", json_count(count));
	json_put(result, "freeze_causes", causes_json(&together, culprits, SIZE_MAX));
}

/* Threads that share a core may keep it this busy. Beyond that they queue for one another. */
#define FULL_CORE 0.8
/* One that has a core to itself leaves room for so much of other threads' work. */
#define SPARE_DEMAND 0.05
#define NOTABLE_FAULTS_A_SECOND 10000
#define NOTABLE_IPI_SHARE 0.01
#define NOTABLE_CALLS_NS (100 * NS_PER_MS)
/* Stolen time is counted in ticks, and is worth a note above several and above this share. */
#define LEAST_STEAL_NS (50 * NS_PER_MS)
#define NOTABLE_STEAL 0.01

int explanation_check(const struct explain_session *session, struct error *error)
{
	auto_strings struct strings names = {0};

	for_each_item(thread, &session->threads) {
		if ((*thread)->is_wanted)
			return 0;
		if (names.count < MOST_THREADS_NAMED)
			strings_add(&names, "%s", (*thread)->name);
	}
	if (!names.count)
		return fail_input(error, "%s ended before it could be watched.",
				  session->target.name);
	return refuse_thread_patterns(session->target.name, &session->patterns, &names, error);
}

static json_t *quotas_json(const struct quotas *quotas)
{
	json_t *entries = json_array();

	for_each_item(quota, quotas) {
		json_t *entry = json_object();

		json_put(entry, "cgroup", json_text(quota->cgroup));
		json_put(entry, "throttled_periods", json_count(quota->throttled_periods));
		json_put(entry, "throttled_ns", json_count(quota->throttled_ns));
		json_push(entries, entry);
	}
	return entries;
}

static bool was_stolen_from(const struct explain_session *session)
{
	int64_t all_cpus_ns =
		(session->span.end_ns - session->span.start_ns) * sysconf(_SC_NPROCESSORS_ONLN);

	return session->steal_ns > LEAST_STEAL_NS &&
	       (double)session->steal_ns > NOTABLE_STEAL * (double)all_cpus_ns;
}

static void note_blind_spots(const struct explain_session *session, struct strings *notes)
{
	if (session->obstacle)
		strings_add(
			notes,
			"these figures are from /proc alone, which misses short-lived threads, "
			"because %s %s would add wake-up "
			"latencies, each stall with its cause, the causes of spikes, and pictures.",
			session->obstacle,
			geteuid() ? "Running as root"
				  : "Root outside a container, on a kernel with BPF and BTF,");
	if (session->threads.freezes.forgotten)
		strings_add(notes,
			    FOR_THE_RECORD
			    "only the longest freezes are counted: %s long turns were left out.",
			    COUNT_TEXT(session->threads.freezes.forgotten));
	if (session->lost_events)
		strings_add(
			notes,
			"%s events were lost, as the program made them faster than they could be "
			"read. That time is shown as unknown, and blamed on nothing. "
			"Watch again while the machine is less busy.",
			COUNT_TEXT(session->lost_events));
	if (session->unfollowed)
		strings_add(notes,
			    "%s threads were not watched, as the limit is %s at a time. "
			    "Watch one of its processes at a time.",
			    COUNT_TEXT(session->unfollowed), COUNT_TEXT(MOST_FOLLOWED));
	if (session->threads.folded_count)
		strings_add(notes,
			    FOR_THE_RECORD
			    "%s ended threads, those that lost least, are added up as one.",
			    COUNT_TEXT(session->threads.folded_count));
	if (was_stolen_from(session))
		strings_add(
			notes,
			"the hypervisor withheld %s from this machine's CPUs. The kernel cannot "
			"tell when, so that time counts towards whatever was running. "
			"Check the host before you blame the program.",
			DURATION_TEXT(session->steal_ns));
}

static double sum_over_series(const json_t *result, const char *key)
{
	double sum = 0;

	for_each_member(series, result_series(result))
		sum += fmax(json_get_number(series, key), 0);
	return sum;
}

/* A lack is for the record, unless it bears on this result. */
static void note_what_the_kernel_lacks(const json_t *result, const struct explain_session *session,
				       struct strings *notes)
{
	double duration_ns = json_get_number(result, "duration_ns");
	double faults = sum_over_series(result, "page_faults");
	double ipi_ns = 0;

	for_each_member(cause, json_object_get(result, "causes"))
		if (cause_named(json_get_text(cause, "cause")) == CAUSE_IPI)
			ipi_ns += json_get_number(cause, "lost_ns");
	if (session->times_faults && !session->sight.faults)
		strings_add(notes, FOR_THE_RECORD
			    "the kernel refuses its page fault counters, so a fault that did "
			    "not wait counts as running.");
	if (!session->times_faults && faults / duration_ns * NS_PER_S > NOTABLE_FAULTS_A_SECOND)
		strings_add(notes,
			    "its %s page faults count as running, unless they had to wait. "
			    "Add --faults to time them.",
			    COUNT_TEXT(faults));
	if (!session->sight.senders)
		strings_add(notes,
			    "%sthis kernel does not tell who sent an IPI, or what for. "
			    "That needs Linux 6.5, or fentry.",
			    ipi_ns > NOTABLE_IPI_SHARE * duration_ns ? "" : FOR_THE_RECORD);
	if (!session->sight.stacks_of_waits)
		strings_add(notes,
			    "waits and stalls have no stacks. Those need a kernel that allows perf "
			    "events, and with PREEMPT_RT also fentry.");
	if (session->steering.softirqs_unseen_ns)
		strings_add(
			notes,
			"softirqs count as running for %s of the watch, as the program sends too "
			"many local packets to trace them cheaply. Use a remote client to have "
			"them all.",
			DURATION_TEXT(session->steering.softirqs_unseen_ns));
	if (session->steering.calls_watched_ns > NOTABLE_CALLS_NS)
		strings_add(
			notes,
			"this kernel refuses fentry, so following a loop that never sleeps took a "
			"tracepoint that slowed all system calls, for %s. Keep such watches short.",
			DURATION_TEXT(session->steering.calls_watched_ns));
	else if (!session->sight.polls)
		strings_add(notes, FOR_THE_RECORD "this kernel refuses fentry, so an event loop "
						  "that does not sleep is followed by its reads.");
}

static void note_unnamed_code(const json_t *result, struct strings *notes)
{
	const json_t *worst = json_array_get(json_object_get(result, "freezes"), 0);

	if (strstr(json_get_text(worst, "function"), "+0x"))
		strings_add(
			notes,
			"%s has no symbol. To name it, install that file's debug symbols, which "
			"Debian has in a -dbgsym package.",
			json_get_text(worst, "function"));
	if (same_text(json_get_text(worst, "name"), UNNAMED_JIT))
		strings_add(notes, UNNAMED_JIT
			    " is code that the program compiled as it ran. To name it, have the "
			    "program write a perf map: start Node with --perf-basic-prof, or run "
			    "'jcmd PID "
			    "Compiler.perfmap' for Java.");
}

/* As many as would hold the time that its threads ran and wanted to. */
static int cores_needed(const json_t *result)
{
	double duration_ns = json_get_number(result, "duration_ns");
	double shared = 0;
	int whole = 0;

	for_each_member(series, result_series(result)) {
		const json_t *times = json_object_get(series, "time_ns");
		double demand = (fmax(json_get_number(times, "running"), 0) +
				 fmax(json_get_number(times, "interrupted"), 0) +
				 fmax(json_get_number(times, "runnable"), 0)) /
				duration_ns;

		if (demand >= FULL_CORE && json_get_number(series, "tid") > 0)
			whole++;
		else
			shared += demand;
	}
	return MAX(whole + (int)fmax(ceil((shared - (whole ? SPARE_DEMAND : 0)) / FULL_CORE), 0),
		   1);
}

static void add_advice(json_t *result, const struct explain_session *session)
{
	json_t *cores = json_object_get(json_object_get(result, "machine"), "cores");
	auto_free char *patterns = strings_join(&session->patterns, ",");
	auto_free char *command = NULL;
	struct error refusal = {0};
	struct isolation_offer offer = {
		.is_isolated = session->isolation == ISOLATION_MACHINE,
		.cores = cores_needed(result),
		.spare_cores = MAX((int)json_array_size(cores) - 1, 0),
	};

	if (!offer.is_isolated && offer.cores <= offer.spare_cores)
		command = target_suggest_isolating(&session->target, *patterns ? patterns : NULL,
						   offer.cores, &refusal);
	offer.command = command;
	offer.refusal = refusal.message;
	if (*patterns)
		result_put_setting(result, "threads", json_text(patterns));
	result_add_advice(result, &offer);
}

static void describe_session(json_t *result, const struct explain_session *session)
{
	bool traced = !session->obstacle;
	auto_topology struct topology topology;
	struct error ignored;

	result_set_isolation(result, session->isolation);
	result_put_setting(result, "threshold_ns", json_count(session->threshold_ns));
	if (topology_load(&topology, NULL, WITHOUT_CACHES, &ignored) == 0)
		json_put(result, "machine", machine_describe(&topology, -1));
	json_put(result, "program", target_json(&session->target));
	json_put(result, "traced", json_boolean(traced));
	json_put(result, "began_ns", json_count(session->span.start_ns));
	json_put(result, "duration_ns", json_count(session->span.end_ns - session->span.start_ns));
	json_put(result, "traced_events", json_count(traced ? session->events : UNAVAILABLE));
	json_put(result, "lost_events", json_count(traced ? session->lost_events : UNAVAILABLE));
	json_put(result, "steal_ns", json_count(session->steal_ns));
	json_put(result, "quotas", quotas_json(&session->quotas));
}

json_t *explanation_of(struct explain_session *session, struct spikes *spikes)
{
	json_t *result = must(result_new("explain"));
	auto_strings struct strings notes = {0};
	bool traced = !session->obstacle;
	struct felt_freezes freezes = felt_freezes_of(&session->threads, &session->samples);

	describe_session(result, session);
	note_blind_spots(session, &notes);
	target_note_end(&session->target, &notes);
	json_put(result, "freezes", json_null());
	json_put(result, "freeze_count", json_null());
	if (traced)
		result_add_freezes(result, session, &freezes);
	result_add_threads(result, session, &freezes);
	free(freezes.items);
	json_put(result, "spikes", json_null());
	if (spikes)
		result_add_spikes(result, session, spikes);
	if (spikes && traced)
		spikes_note_doubts(spikes, session->steal_ns, &notes);
	if (traced) {
		result_add_overview(result, &session->threads);
		result_add_windows(result, &session->threads);
		note_what_the_kernel_lacks(result, session, &notes);
		note_unnamed_code(result, &notes);
		strings_extend(&notes, &session->unwinder.notes);
	}
	add_advice(result, session);
	result_add_notes(result, &notes);
	return result;
}
