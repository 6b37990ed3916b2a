#include "explain/totals.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "machine/host.h"

#define SATURATED 0.8

/* A process counts those of its threads, and of the children that it has collected. */
static void count_transfers(const struct thread_table *threads, struct totals *counts)
{
	auto_id_set struct id_set processes = {0};

	for_each_item(thread, threads)
		if ((*thread)->place != PLACE_ENDED && (*thread)->process > 0)
			id_set_add(&processes, (*thread)->process);
	for_each_id(process, &processes) {
		auto_free char *io = file_read("/proc/%d/io", process);

		if (!io)
			continue;
		counts->work[WORK_TRANSFERRED] +=
			text_field_number(io, "rchar") + text_field_number(io, "wchar");
		counts->calls[WORK_TRANSFERRED] +=
			text_field_number(io, "syscr") + text_field_number(io, "syscw");
	}
}

/* Those that only ever grow. For now, rest_ns is the time that neither side can have had. */
static struct totals read_counts(const struct explain_session *session)
{
	struct totals counts = {.duration_ns = monotonic_ns()};
	struct sends sends =
		session->tracer ? bpf_tracer_sends(session->tracer) : (struct sends){0};
	auto_free char *stat = file_read("/proc/stat");

	counts.work[WORK_SENT] = (int64_t)sends.bytes;
	counts.calls[WORK_SENT] = (int64_t)sends.calls;
	counts.rest_ns = count_sum(machine_idle_ns(stat, -1),
				   MAX(machine_steal_ns(stat, -1), 0) +
					   posix_clock_ns(CLOCK_PROCESS_CPUTIME_ID));
	count_transfers(&session->threads, &counts);
	return counts;
}

static void clear(struct thread *thread)
{
	memset(thread->account.time_ns, 0, sizeof(thread->account.time_ns));
	tallies_free(&thread->account.tallies);
	distribution_free(&thread->account.latency);
	thread->at_start = thread->latest;
}

void totals_begin(struct explain_session *session, struct totals *totals)
{
	explain_session_catch_up(session);
	for_each_item(thread, &session->threads)
		clear(*thread);
	clear(&session->threads.folded);
	*totals = read_counts(session);
}

/* /proc has only the time that it waited for a CPU. */
static void add_thread(struct explain_session *session, const struct thread *thread,
		       struct totals *totals, struct tallies *causes)
{
	struct culprits *culprits = &session->threads.accounting.culprits;
	const int64_t *time_ns = thread->account.time_ns;
	struct usage usage = usage_since(&thread->latest, &thread->at_start);
	bool traced = session->tracer != NULL;
	int64_t running_ns = traced ? time_ns[STATE_RUNNING] : MAX(usage.running_ns, 0);
	int64_t waiting_ns = traced ? time_ns[STATE_RUNNABLE] + time_ns[STATE_INTERRUPTED]
				    : MAX(usage.run_delay_ns, 0);

	totals->work[WORK_CPU] += running_ns;
	totals->work[WORK_WAKE_UPS] +=
		traced ? thread->account.latency.totals.count : MAX(usage.counts.voluntary, 0);
	totals->unknown_ns = MAX(totals->unknown_ns, time_ns[STATE_UNKNOWN]);
	totals->is_saturated |= thread->tid && (double)(running_ns + waiting_ns) >=
						       SATURATED * (double)totals->duration_ns;
	if (!thread->is_wanted)
		return;
	totals->lost_ns += traced ? 0 : waiting_ns;
	for_each_item(tally, &thread->account.tallies) {
		/* We share its CPUs only while it is free, which would make isolation look good. */
		if (culprits_is_observer(culprits, tally->culprit))
			continue;
		totals->lost_ns += tally->lost_ns;
		tally->culprit = culprits_anyone_like(culprits, tally->culprit);
		tallies_add(causes, culprits, *tally);
	}
}

void totals_end(struct explain_session *session, struct totals *totals, struct tallies *causes)
{
	struct totals start = *totals;

	explain_session_catch_up(session);
	*totals = read_counts(session);
	totals->duration_ns -= start.duration_ns;
	for (enum work_kind kind = 0; kind < WORK_KINDS; kind++) {
		totals->work[kind] = MAX(totals->work[kind] - start.work[kind], 0);
		totals->calls[kind] = MAX(totals->calls[kind] - start.calls[kind], 0);
	}
	for_each_item(thread, &session->threads)
		add_thread(session, *thread, totals, causes);
	add_thread(session, &session->threads.folded, totals, causes);
	totals->calls[WORK_WAKE_UPS] = totals->work[WORK_WAKE_UPS];
	int64_t unused_ns = count_since(totals->rest_ns, start.rest_ns);
	int64_t all_ns = totals->duration_ns * sysconf(_SC_NPROCESSORS_ONLN);

	totals->rest_ns = unused_ns == UNAVAILABLE
				  ? UNAVAILABLE
				  : MAX(all_ns - unused_ns - totals->work[WORK_CPU], 0);
}
