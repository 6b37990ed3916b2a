#include "explain/session.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/id_set.h"
#include "machine/groups.h"
#include "machine/host.h"
#include "machine/poller.h"
#include "trace/timeline/waits.h"

#include <sys/resource.h>

/* A CPU counts as unused if the program spent this many times as long on its favourite one. */
#define UNUSED_FACTOR 50

static void avoid_cpus_start(struct avoid_cpus *avoid, const struct helper *helper)
{
	avoid->helper = helper;
	avoid->allowed = must(task_affinity(0));
	avoid->forbidden = cpus_new();
	avoid->chosen = cpus_copy(avoid->allowed);
}

static void move_to(struct avoid_cpus *avoid, const cpus_t *cpus)
{
	if (avoid->stays || cpus_empty(cpus) || cpus_equal(cpus, avoid->chosen))
		return;
	/* If those CPUs have left our cpuset meanwhile, we stay where we are. */
	if (task_set_affinity(0, cpus) < 0)
		return;
	hwloc_bitmap_copy(avoid->chosen, cpus);
	if (avoid->helper->pid)
		task_set_affinity(avoid->helper->pid, cpus);
}

/* Goes by where these threads may run. */
static void avoid_cpus_of_threads(struct avoid_cpus *avoid, const struct pids *tids)
{
	auto_cpus cpus_t *affinity = cpus_new();

	hwloc_bitmap_copy(avoid->forbidden, avoid->allowed);
	for_each_item(tid, tids)
		if (!cpus_empty(avoid->forbidden) && task_read_affinity(*tid, affinity))
			cpus_remove_all(avoid->forbidden, affinity);
	move_to(avoid, avoid->forbidden);
}

/* If they may run anywhere, goes by where they did since the last call. It resets that count. */
static void avoid_cpus_in_use(struct avoid_cpus *avoid, struct tracker *tracker)
{
	auto_cpus cpus_t *unused = cpus_new();
	int64_t least_ns = INT64_MAX;
	int64_t most_ns = 0;

	for_each_item(cpu, tracker) {
		most_ns = MAX(most_ns, cpu->used_ns);
		if (cpus_has(avoid->allowed, (int)(cpu - tracker->items)))
			least_ns = MIN(least_ns, cpu->used_ns);
	}
	for_each_item(cpu, tracker) {
		int number = (int)(cpu - tracker->items);

		if (cpu->used_ns <= MAX(least_ns, most_ns / UNUSED_FACTOR) &&
		    cpus_has(avoid->allowed, number))
			cpus_add(unused, number);
		cpu->used_ns = 0;
	}
	if (most_ns && cpus_empty(avoid->forbidden))
		move_to(avoid, unused);
}

static void avoid_cpus_free(struct avoid_cpus *avoid)
{
	cleanup_cpus(&avoid->allowed);
	cleanup_cpus(&avoid->forbidden);
	cleanup_cpus(&avoid->chosen);
}

#define POLL_NS (10 * NS_PER_MS)
/* Where each wake-up of ours counts, we wait for about so many events, a thirtieth of the ring. */
#define EVENTS_A_POLL 2000
#define LONGEST_POLL_NS (200 * NS_PER_MS)
/* What looks through /proc and the cgroups may cost a log, as a part of a CPU. */
#define LOG_COST_FACTOR 2000
#define LONGEST_LOG_SCAN_NS (5 * NS_PER_S)
#define LOG_AVOID_CPUS_NS NS_PER_S
#define SEARCH_NS (500 * NS_PER_MS)
#define AVOID_CPUS_NS (100 * NS_PER_MS)
/* Scans of /proc start often, as a command settles, and never take over 5% of a CPU. */
#define LONGEST_SCAN_NS (500 * NS_PER_MS)
#define LONGEST_UNTRACED_SCAN_NS (50 * NS_PER_MS)
/* A reader that gets no CPU among a thousand busy threads would lose their events. */
#define READER_NICENESS (-20)
/* A sample costs its thread some microseconds. */
#define FINEST_SAMPLE_NS (100 * NS_PER_US)

static void feed_tracker(void *tracker, const struct traced *record)
{
	tracker_feed(tracker, record);
}

static void drain(struct explain_session *session, int64_t until_ns)
{
	if (session->tracer)
		bpf_tracer_drain(session->tracer, until_ns, feed_tracker, &session->tracker);
}

/* A command is our child, and we may be a descendant of any other program. */
static bool is_ours(const struct explain_session *session, pid_t tid)
{
	return tid == getpid() || tid == session->unwinder.helper.pid ||
	       id_set_has(&session->threads.accounting.culprits.observers, tid);
}

static bool has_room_for(struct explain_session *session, pid_t tid)
{
	if (session->tracer)
		return bpf_tracer_add(session->tracer, tid);
	return session->threads.living < MOST_FOLLOWED;
}

/* Or its first turn would be missed. */
static void find_where_it_sleeps(struct explain_session *session, struct thread *thread)
{
	struct call call;
	uint64_t pc;

	if (call_read(thread->tid, &call, &pc))
		waits_sleep(&session->threads, thread, &call, (struct transfers){0});
}

/* The filter follows it already, so what /proc says of it holds until its next event. */
static void add_thread(struct explain_session *session, pid_t tid, int64_t now_ns)
{
	struct usage usage;
	struct task task;

	if (!usage_read(tid, &usage, &task) || task.exiting) {
		if (session->tracer)
			bpf_tracer_remove(session->tracer, tid);
		return;
	}
	struct thread *thread = thread_table_add(&session->threads, tid, now_ns);
	bool is_newborn = now_ns > session->span.start_ns && task.born >= session->began_ticks;

	thread_table_rename(&session->threads, thread, task.name);
	thread->process = task_process(tid);
	thread->first_state = task.state;
	thread->latest = usage;
	if (session->tracer && task.state == 'S')
		find_where_it_sleeps(session, thread);
	if (session->tracer || !is_newborn) {
		thread->at_start = usage;
		return;
	}
	int64_t age_ns = (int64_t)(task_ticks_now() - task.born) * NS_PER_S / sysconf(_SC_CLK_TCK);

	thread->life.start_ns = MAX(now_ns - age_ns, session->span.start_ns);
}

/* False if it is gone. */
static bool look_at(struct explain_session *session, struct thread *thread)
{
	struct task task;

	thread->latest_state = PROC_GONE;
	if (!usage_read(thread->tid, &thread->latest, &task))
		return false;
	thread_table_rename(&session->threads, thread, task.name);
	if (!session->tracer)
		thread->life.end_ns = monotonic_ns();
	if (task.state == 'Z' || task.state == PROC_GONE)
		return false;
	thread->latest_state = task.state;
	return true;
}

static void settle(struct explain_session *session, struct thread *thread, int64_t now_ns)
{
	if (!session->tracer)
		return;
	tracker_settle(&session->tracker, thread, now_ns);
	/* It went without the record that has its final counts. */
	if (thread->latest_state == PROC_GONE)
		thread->latest = USAGE_UNAVAILABLE;
}

/* A record tells of the losses before it. Later ones show only in the filter's count. */
static void drain_and_count_losses(struct explain_session *session)
{
	if (!session->tracer)
		return;
	struct filter_totals totals = bpf_tracer_totals(session->tracer);
	int64_t counted_ns = monotonic_ns();

	drain(session, INT64_MAX);
	tracker_note_losses(&session->tracker, totals.losses, counted_ns);
}

static void end_vanished_threads(struct explain_session *session, const struct pids *listed)
{
	auto_id_set struct id_set present = {0};
	auto_pids struct pids gone = {0};

	for_each_item(tid, listed)
		id_set_add(&present, *tid);
	for_each_item(item, &session->threads) {
		struct thread *thread = *item;
		bool needs_no_look = session->tracer && id_set_has(&present, thread->tid);

		if (thread->place == PLACE_ENDED || needs_no_look)
			continue;
		if (!look_at(session, thread))
			*LIST_ADD(&gone) = thread->tid;
	}
	/* Unless it was lost, the record of each one's end is on its way. */
	drain_and_count_losses(session);
	for_each_item(tid, &gone) {
		struct thread *thread = thread_table_find(&session->threads, *tid);

		if (!thread)
			continue;
		settle(session, thread, session->tracker.now_ns);
		if (session->tracer)
			bpf_tracer_remove(session->tracer, *tid);
		thread_table_end(&session->threads, thread);
	}
}

static int64_t busyness_of(const struct thread *thread)
{
	if (thread->account.time_ns[STATE_RUNNING])
		return thread->account.time_ns[STATE_RUNNING] + thread->account.lost_ns;
	return thread->latest.running_ns - thread->at_start.running_ns;
}

static void look_at_the_wanted(struct explain_session *session)
{
	auto_pids struct pids wanted = {0};
	const struct thread *busiest = NULL;

	for_each_item(item, &session->threads) {
		const struct thread *thread = *item;

		if (thread->place == PLACE_ENDED || !thread->is_wanted)
			continue;
		*LIST_ADD(&wanted) = thread->tid;
		if (!busiest || busyness_of(thread) > busyness_of(busiest))
			busiest = thread;
	}
	avoid_cpus_of_threads(&session->avoid, &wanted);
	if (busiest)
		session->isolation = isolation_of_task(busiest->tid);
}

/* It has stopped, and may come back in another cgroup. */
static void search_for_target(struct explain_session *session, struct pids *tids)
{
	int64_t began_ns = monotonic_ns();
	int64_t used_ns = posix_clock_ns(CLOCK_THREAD_CPUTIME_ID);

	if (began_ns < session->next_search_ns)
		return;
	target_find_again(&session->target);
	target_threads(&session->target, tids);
	used_ns = posix_clock_ns(CLOCK_THREAD_CPUTIME_ID) - used_ns;
	session->next_search_ns =
		began_ns + MIN(MAX(SEARCH_NS, used_ns * LOG_COST_FACTOR / 10), LONGEST_LOG_SCAN_NS);
}

/* Finds what the filter does not tell: a unit's new processes, and ends whose record was lost. */
static void scan_threads(struct explain_session *session)
{
	auto_pids struct pids listed = {0};
	int64_t unfollowed = 0;

	target_threads(&session->target, &listed);
	if (!listed.count)
		search_for_target(session, &listed);
	drain(session, INT64_MAX);
	for_each_item(tid, &listed) {
		if (is_ours(session, *tid) || thread_table_find(&session->threads, *tid))
			continue;
		if (has_room_for(session, *tid))
			add_thread(session, *tid, monotonic_ns());
		else
			unfollowed++;
	}
	session->unfollowed = MAX(session->unfollowed, unfollowed);
	end_vanished_threads(session, &listed);
	look_at_the_wanted(session);
}

static void open_tracer(struct explain_session *session)
{
	struct tracer_request request = {
		.times_faults = session->times_faults,
		.least_loss_ns = session->use == FOR_LOG ? session->threshold_ns : 0,
		.takes_no_samples = session->use == FOR_TOTALS,
		.counts_sends = session->use == FOR_TOTALS,
	};
	struct sched_param priority;
	struct error error;

	if (session->expects_spikes)
		request.finest_sample_ns = MAX(session->threshold_ns, FINEST_SAMPLE_NS);
	session->tracer = bpf_tracer_open(&request, &error);
	if (!session->tracer) {
		session->obstacle = must_copy(error.message);
		return;
	}
	if (!request.takes_no_samples)
		unwinder_start(&session->unwinder, bpf_tracer_sample_ring(session->tracer),
			       session->use == FOR_LOG);
	setpriority(PRIO_PROCESS, 0, READER_NICENESS);
	/* What we start from here on is in no such hurry. */
	if (sched_getparam(0, &priority) == 0)
		sched_setscheduler(0, task_policy(0) | SCHED_RESET_ON_FORK, &priority);
}

static int64_t steal_so_far_ns(void)
{
	auto_free char *stat = file_read("/proc/stat");

	return machine_steal_ns(stat, -1);
}

static void start_clocks(struct explain_session *session)
{
	session->steal_ns = steal_so_far_ns();
	session->began_ticks = task_ticks_now();
	int64_t wall_ns = posix_clock_ns(CLOCK_REALTIME);

	session->span.start_ns = monotonic_ns();
	session->epoch_offset_ns = wall_ns - session->span.start_ns;
}

int explain_session_begin(struct explain_session *session, struct error *error)
{
	auto_pids struct pids tids = {0};
	auto_pids struct pids followed = {0};

	avoid_cpus_start(&session->avoid, &session->unwinder.helper);
	session->avoid.stays = session->use == FOR_TOTALS;
	session->symbols.path = KALLSYMS;
	session->pause_ns = POLL_NS;
	target_threads(&session->target, &tids);
	avoid_cpus_of_threads(&session->avoid, &tids);
	open_tracer(session);
	if (session->obstacle && session->use == FOR_LOG)
		return fail(error,
			    "--follow has to trace, but %s It needs root outside a container, and "
			    "a kernel with BPF and BTF.",
			    session->obstacle);
	/* Loading took a while. */
	pids_free(&tids);
	target_threads(&session->target, &tids);
	if (tids.count)
		quotas_of_task(tids.items[0], &session->quotas);
	for_each_item(tid, &tids) {
		if (is_ours(session, *tid) || followed.count >= MOST_FOLLOWED)
			continue;
		if (has_room_for(session, *tid))
			*LIST_ADD(&followed) = *tid;
	}
	start_clocks(session);
	thread_table_start(&session->threads, &session->patterns, session->threshold_ns,
			   session->span.start_ns);
	tracker_start(&session->tracker, &session->threads, bpf_tracer_cpu_count(),
		      quota_cgroup_named);
	id_set_add(&session->threads.accounting.culprits.observers, getpid());
	if (session->tracer)
		steering_start(&session->steering, session->tracer, &session->tracker,
			       session->use == FOR_LOG);
	for_each_item(tid, &followed)
		if (!thread_table_find(&session->threads, *tid))
			add_thread(session, *tid, session->span.start_ns);
	look_at_the_wanted(session);
	return target_release(&session->target, error);
}

static void plan_scan(struct explain_session *session, int64_t began_ns)
{
	int64_t now_ns = monotonic_ns();
	int64_t longest_ns = session->tracer ? LONGEST_SCAN_NS : LONGEST_UNTRACED_SCAN_NS;
	int64_t pause_ns = MIN((now_ns - session->span.start_ns) / 2, longest_ns);

	int64_t cost_ns = now_ns - began_ns;

	if (session->use == FOR_LOG && session->threads.living)
		pause_ns = MAX(pause_ns, MIN(cost_ns * LOG_COST_FACTOR, LONGEST_LOG_SCAN_NS));
	session->next_scan_ns = now_ns + MAX(pause_ns, cost_ns * POLL_COST_FACTOR);
}

static void take_samples(struct explain_session *session, int64_t now_ns)
{
	struct culprits *culprits = &session->threads.accounting.culprits;

	session->sampled_until_ns = unwinder_collect(&session->unwinder, &session->samples);
	if (session->unwinder.helper.pid)
		id_set_add(&culprits->observers, session->unwinder.helper.pid);
	if (samples_are_too_many(&session->samples))
		steering_thin_samples(&session->steering, &session->samples, now_ns);
}

bool explain_session_continue(struct explain_session *session)
{
	int64_t left_ns = session->duration_ns - (monotonic_ns() - session->span.start_ns);

	/* The filter tells of each thread's end. A descendant may outlive the process, though. */
	bool may_have_ended =
		session->use != FOR_LOG || !session->threads.living || session->has_scanned;

	if (left_ns <= 0 || (may_have_ended && target_check_end(&session->target)))
		return false;
	int64_t events = session->tracker.events;
	int64_t last_ns = session->drained_ns;

	pause_ns(MIN(session->pause_ns, left_ns));
	session->drained_ns = monotonic_ns();
	drain(session, INT64_MAX);
	int64_t now_ns = monotonic_ns();
	int64_t pace_ns = MIN(now_ns - last_ns, NS_PER_S) * EVENTS_A_POLL /
			  (session->tracker.events - events + 1);

	session->pause_ns =
		session->use == FOR_REPORT ? POLL_NS : MIN(MAX(pace_ns, POLL_NS), LONGEST_POLL_NS);
	if (session->tracer) {
		culprits_locate(&session->threads.accounting.culprits);
		if (session->use != FOR_TOTALS)
			take_samples(session, now_ns);
		steer(&session->steering, now_ns);
		/* It slows every task, so it must end on time. */
		if (session->steering.watches_calls)
			session->pause_ns = POLL_NS;
	}
	if (now_ns >= session->next_avoid_ns) {
		avoid_cpus_in_use(&session->avoid, &session->tracker);
		session->next_avoid_ns =
			now_ns + MIN(now_ns - session->span.start_ns,
				     session->use == FOR_LOG ? LOG_AVOID_CPUS_NS : AVOID_CPUS_NS);
	}
	/* A unit that has just stopped is most likely about to start. */
	if (session->use == FOR_LOG && session->threads.count && !session->threads.living)
		session->next_scan_ns = now_ns;
	session->has_scanned = now_ns >= session->next_scan_ns && left_ns > POLL_NS;
	if (session->has_scanned) {
		scan_threads(session);
		plan_scan(session, now_ns);
	}
	return true;
}

void explain_session_catch_up(struct explain_session *session)
{
	int64_t now_ns = monotonic_ns();

	drain_and_count_losses(session);
	for_each_item(thread, &session->threads) {
		if ((*thread)->place == PLACE_ENDED)
			continue;
		if (session->tracer)
			tracker_catch_up(&session->tracker, *thread, now_ns);
		else
			look_at(session, *thread);
	}
}

static void take_last_records(struct explain_session *session)
{
	struct filter_totals totals = bpf_tracer_totals(session->tracer);

	drain(session, session->span.end_ns);
	bpf_tracer_detach(session->tracer);
	culprits_locate(&session->threads.accounting.culprits);
	tracker_note_losses(&session->tracker, totals.losses, session->span.end_ns);
	session->sight = bpf_tracer_sight(session->tracer);
	session->events = session->tracker.events;
	session->lost_events = session->tracker.lost_events;
	session->unfollowed = MAX(session->unfollowed, totals.unfollowed);
}

/* A thread that is still stuck has had no sample, as that comes after the wait. */
static void take_last_samples(struct explain_session *session)
{
	struct freezes *freezes = &session->threads.freezes;
	size_t asked = 0;

	freezes_sort(freezes);
	for_each_item(freeze, freezes)
		if (freeze->is_cut_short && asked++ < MOST_STACKS)
			unwinder_ask(&session->unwinder,
				     (struct thread_span){freeze->tid, freeze->turn.span});
	unwinder_finish(&session->unwinder, &session->samples);
}

void explain_session_name(struct explain_session *session)
{
	struct culprits *culprits = &session->threads.accounting.culprits;

	culprits_name_functions(culprits, &session->symbols);
	samples_name(&session->samples, &session->symbols, culprits);
}

void explain_session_end(struct explain_session *session)
{
	drain(session, INT64_MAX);
	/* The counts come first: a thread that exits after them leaves a record with its own. */
	for_each_item(thread, &session->threads)
		if ((*thread)->place != PLACE_ENDED)
			look_at(session, *thread);
	session->span.end_ns = monotonic_ns();
	if (session->tracer)
		take_last_records(session);
	for_each_item(item, &session->threads) {
		struct thread *thread = *item;

		if (thread->place == PLACE_ENDED)
			continue;
		settle(session, thread, session->span.end_ns);
		thread->inner_tid = task_inner_tid(thread->tid);
		if (!thread->process)
			thread->process = MAX(task_process(thread->tid), 0);
	}
	quotas_update(&session->quotas);
	session->steal_ns = count_since(steal_so_far_ns(), session->steal_ns);
	take_last_samples(session);
	bpf_tracer_close(TAKE(session->tracer));
	target_finish(&session->target);
	explain_session_name(session);
	kallsyms_free(&session->symbols);
}

void explain_session_free(struct explain_session *session)
{
	unwinder_free(&session->unwinder);
	samples_free(&session->samples);
	bpf_tracer_close(session->tracer);
	tracker_free(&session->tracker);
	thread_table_free(&session->threads);
	avoid_cpus_free(&session->avoid);
	quotas_free(&session->quotas);
	kallsyms_free(&session->symbols);
	target_free(&session->target);
	strings_free(&session->patterns);
	free(session->obstacle);
}
