#include "explain/explanation.h"

#include "base/alloc.h"
#include "explain/felt.h"
#include "explain/notes.h"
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

json_t *causes_json(struct tallies *tallies, struct culprits *culprits, size_t most)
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

/* Adds them explained, and their causes together. Gives the worst, by their places in the list. */
static struct worst result_add_spikes(json_t *result, struct explain_session *session,
				      struct spikes *spikes)
{
	struct culprits *culprits = &session->threads.accounting.culprits;
	auto_tallies struct tallies together = {0};
	json_t *entries = json_array();
	struct worst worst = {0};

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
	return worst;
}

json_t *freeze_json(struct felt_freeze *felt, const struct explain_session *session, bool is_worst)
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
	if (!is_worst)
		felt->stacks.own = felt->stacks.holder.sample = NULL;
	stacks_put(&felt->stacks, entry);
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
	return refuse_thread_patterns("--threads", session->target.name, &session->patterns, &names,
				      error);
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

	if (advice_needs_command(result, &offer))
		command = target_suggest_isolating(&session->target, *patterns ? patterns : NULL,
						   offer.cores, &refusal);
	offer.command = command;
	offer.refusal = refusal.message;
	if (*patterns)
		result_put_setting(result, "threads", json_text(patterns));
	result_add_advice(result, &offer);
}

void result_describe_watch(json_t *result, const struct explain_session *session)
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
	struct felt_freezes freezes =
		felt_freezes_of(&session->threads.freezes, &session->threads, &session->samples);
	struct worst worst_spikes = {0};

	result_describe_watch(result, session);
	json_put(result, "freezes", json_null());
	json_put(result, "freeze_count", json_null());
	if (traced)
		result_add_freezes(result, session, &freezes);
	result_add_threads(result, session, &freezes);
	free(freezes.items);
	json_put(result, "spikes", json_null());
	if (spikes)
		worst_spikes = result_add_spikes(result, session, spikes);
	if (traced) {
		result_add_overview(result, &session->threads);
		result_add_windows(result, &session->threads, &worst_spikes);
	}
	explanation_notes(result, session, &notes);
	if (spikes && traced)
		spikes_note_doubts(spikes, session->steal_ns, &notes);
	add_advice(result, session);
	result_add_notes(result, &notes);
	return result;
}
