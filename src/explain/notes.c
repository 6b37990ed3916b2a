#include "explain/notes.h"

#include "result/result.h"

#include <math.h>

#define NOTABLE_FAULTS_A_SECOND 10000
#define NOTABLE_IPI_SHARE 0.01
#define NOTABLE_CALLS_NS (100 * NS_PER_MS)
/* Stolen time is counted in ticks, and is worth a note above several and above this share. */
#define LEAST_STEAL_NS (50 * NS_PER_MS)
#define NOTABLE_STEAL 0.01

static bool was_stolen_from(const struct explain_session *session)
{
	int64_t all_cpus_ns =
		(session->span.end_ns - session->span.start_ns) * sysconf(_SC_NPROCESSORS_ONLN);

	return session->steal_ns > LEAST_STEAL_NS &&
	       (double)session->steal_ns > NOTABLE_STEAL * (double)all_cpus_ns;
}

static void note_overflows(int64_t lost_events, int64_t unfollowed, struct strings *notes)
{
	if (lost_events)
		strings_add(
			notes,
			"%s events were lost, as the program made them faster than they could be "
			"read. That time is shown as unknown, and blamed on nothing. "
			"Watch again while the machine is less busy.",
			COUNT_TEXT(lost_events));
	if (unfollowed)
		strings_add(notes,
			    "%s threads were not watched, as the limit is %s at a time. "
			    "Watch one of its processes at a time.",
			    COUNT_TEXT(unfollowed), COUNT_TEXT(MOST_FOLLOWED));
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
	note_overflows(session->lost_events, session->unfollowed, notes);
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
	if (session->sight.refused)
		strings_add(notes,
			    "the kernel refused the tracepoint %s, so some causes or turns may be "
			    "missing. Check what restricts BPF here.",
			    session->sight.refused);
	if (!session->sight.stacks_of_waits)
		strings_add(notes,
			    "waits and stalls have no stacks. Those need a kernel that allows perf "
			    "events, and with PREEMPT_RT also fentry.");
	if (session->steering.spells[EXTRA_SOFTIRQS].unseen_ns)
		strings_add(
			notes,
			"softirqs count as running for %s of the watch, as the program sends too "
			"many local packets to trace them cheaply. Use a remote client to have "
			"them all.",
			DURATION_TEXT(session->steering.spells[EXTRA_SOFTIRQS].unseen_ns));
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

void explanation_notes(const json_t *result, const struct explain_session *session,
		       struct strings *notes)
{
	note_blind_spots(session, notes);
	target_note_end(&session->target, notes);
	if (session->obstacle)
		return;
	note_what_the_kernel_lacks(result, session, notes);
	note_unnamed_code(result, notes);
	strings_extend(notes, &session->unwinder.notes);
}

void log_notes(const json_t *result, const struct explain_session *session, struct strings *notes)
{
	note_overflows(json_integer_value(json_object_get(result, "lost_events")),
		       session->unfollowed, notes);
	target_note_end(&session->target, notes);
	note_what_the_kernel_lacks(result, session, notes);
	note_unnamed_code(result, notes);
	strings_extend(notes, &session->unwinder.notes);
}
