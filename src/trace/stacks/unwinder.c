#include "trace/stacks/unwinder.h"

#include "base/alloc.h"
#include "base/units.h"
#include "machine/host.h"

#include <bpf/libbpf.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>

#define PAUSE_MS 10
#define LONGEST_PAUSE_MS 100
#define UNHURRIED_PAUSE_MS 1000
/* Of requests, as the kernel counts them: about 40, and a sixth of what a socket holds. */
#define MOST_UNREAD_BYTES (32 * KIB)
/* It pauses for this many times as long as it worked, and so takes at most a fifth of a CPU. */
#define PAUSE_PER_WORK 4
#define NICENESS 10
#define HEAP_BYTES (96 * MIB)
/* For one sample. The second is for a file system that does not answer. */
#define MOST_CPU_S 5
#define MOST_WAIT_S 60
#define LAST_WAIT_NS (10 * NS_PER_S)
#define MOST_DEATHS 8
#define MOST_NOTES 8
#define MOST_SAMPLES_AT_ONCE 64

/* The process. */

struct job {
	const struct helper *helper;
	struct unwinding unwinding;
	size_t notes_sent, taken;
	int64_t clock_offset_ns;
};

/* Either signal kills us. */
static void set_deadlines(bool is_on)
{
	setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = is_on ? MOST_CPU_S : 0},
		  NULL);
	alarm(is_on ? MOST_WAIT_S : 0);
}

static void answer(struct job *job, const struct raw_sample *raw, size_t pages, int64_t time_ns)
{
	const struct strings *notes = &job->unwinding.notes;
	struct unwound_sample sample;
	struct error note;

	set_deadlines(true);
	unwind(&job->unwinding, raw, pages, &sample);
	set_deadlines(false);
	sample.facts.time_ns = time_ns;
	helper_send(job->helper, &sample, sizeof(sample));
	for (; job->notes_sent < MIN(notes->count, MOST_NOTES); job->notes_sent++) {
		error_set(&note, false, 0, "%s", notes->items[job->notes_sent]);
		helper_send_error(job->helper, &note);
	}
}

static int take_sample(void *context, void *data, size_t size)
{
	const struct raw_sample *raw = data;
	struct job *job = context;

	answer(job, raw, (size - offsetof(struct raw_sample, stack)) / STACK_PAGE_BYTES,
	       raw->facts.time_ns + job->clock_offset_ns);
	return ++job->taken % MOST_SAMPLES_AT_ONCE ? 0 : -EAGAIN;
}

/* False once it has been told to finish. */
static bool take_request(struct job *job, int pause_ms)
{
	struct pollfd channel = {job->helper->channel, .events = POLLIN};
	struct thread_span request;
	struct error ignored;

	if (poll(&channel, 1, pause_ms) <= 0)
		return true;
	if (helper_receive(job->helper, &request, sizeof(request), &ignored) <= 0)
		return false;
	if (!request.tid)
		return true;
	auto_free struct raw_sample *raw = must_alloc(1, sizeof(*raw));
	size_t pages = sample_sleeper(request.tid, raw);

	raw->facts.weight_ns = span_length(request.span);
	if (pages)
		answer(job, raw, pages, request.span.end_ns);
	return true;
}

static _Noreturn void serve(struct unwinder *unwinder)
{
	struct job job = {
		.helper = &unwinder->helper,
		.unwinding = {&unwinder->shared->reading, .shunned = &unwinder->shunned},
		.clock_offset_ns = machine_monotonic_offset_ns(),
	};
	int idle_pause_ms = unwinder->is_unhurried ? UNHURRIED_PAUSE_MS : PAUSE_MS;
	int pause_ms = PAUSE_MS;

	helper_close_inherited(job.helper, 0, unwinder->ring);
	/* A core dump would hold the program's memory. A limit of 1 stops one to a pipe too. */
	setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1});
	setrlimit(RLIMIT_DATA, &(struct rlimit){HEAP_BYTES, HEAP_BYTES});
	setpriority(PRIO_PROCESS, 0, NICENESS);
	child_reset_signals(NULL);
	signal(SIGPROF, SIG_DFL);
	signal(SIGALRM, SIG_DFL);
	signal(SIGUSR1, SIG_IGN); /* which systemctl kill sends to all of a unit */
	struct ring_buffer *ring = must(ring_buffer__new(unwinder->ring, take_sample, &job, NULL));

	while (take_request(&job, pause_ms)) {
		int64_t began_ns = posix_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
		int64_t now_ns = monotonic_ns();
		int taken = ring_buffer__consume(ring);

		if (taken >= 0)
			unwinder->shared->caught_up_ns = now_ns;
		int64_t work_ms = (posix_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - began_ns) / NS_PER_MS;

		pause_ms =
			taken ? (int)MIN(MAX(work_ms * PAUSE_PER_WORK, PAUSE_MS), LONGEST_PAUSE_MS)
			      : idle_pause_ms;
	}
	while (ring_buffer__consume(ring) == -EAGAIN)
		continue;
	_exit(0);
}

/* Its supervisor. */

static void launch(struct unwinder *unwinder)
{
	struct helper_options options = {"the unwinder", "qc-unwinder", .own_group = true,
					 .dies_with_us = true};
	struct error error;

	unwinder->shared->reading.inode = 0;
	pid_t pid = helper_fork(&unwinder->helper, options, &error);

	if (pid == 0)
		serve(unwinder);
	if (pid < 0)
		strings_add(&unwinder->notes, "there are no stacks: %s", error.message);
}

void unwinder_start(struct unwinder *unwinder, int ring, bool is_unhurried)
{
	void *shared = mmap(NULL, sizeof(*unwinder->shared), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	*unwinder = (struct unwinder){.ring = ring,
				      .is_unhurried = is_unhurried,
				      .shared = must(shared == MAP_FAILED ? NULL : shared)};
	launch(unwinder);
}

static void note_suspect(struct unwinder *unwinder, const char *fault)
{
	strings_add(&unwinder->notes,
		    "%.300s could not be read, as it is damaged, too large or too slow: the "
		    "unwinder %s. Stacks end there, with an offset.",
		    unwinder->shared->reading.path, fault);
}

/* The next one starts at the same sample, and leaves that file alone. True if there is one. */
static bool replace(struct unwinder *unwinder)
{
	int status = helper_end(&unwinder->helper);
	auto_free char *end = child_describe_end(status);

	if (!status)
		return false;
	if (!unwinder->shared->reading.inode || ++unwinder->deaths == MOST_DEATHS) {
		strings_add(&unwinder->notes, "later stacks are missing, as the unwinder %s.", end);
		return false;
	}
	note_suspect(unwinder, end);
	*LIST_ADD(&unwinder->shunned) = unwinder->shared->reading;
	launch(unwinder);
	return unwinder->helper.pid > 0;
}

enum news {
	NEWS_NONE,
	NEWS_TAKEN,
	NEWS_ENDED,
};

static enum news take_news(struct unwinder *unwinder, struct samples *samples, int64_t wait_ns)
{
	struct pollfd channel = {unwinder->helper.channel, .events = POLLIN};
	struct unwound_sample sample;
	struct error note;

	if (TEMP_FAILURE_RETRY(poll(&channel, 1, (int)(MAX(wait_ns, 0) / NS_PER_MS))) <= 0)
		return NEWS_NONE;
	int status = helper_receive(&unwinder->helper, &sample, sizeof(sample), &note);

	if (status > 0)
		samples_add(samples, &sample);
	if (status < 0)
		strings_add(&unwinder->notes, "%s", note.message);
	return status ? NEWS_TAKEN : NEWS_ENDED;
}

int64_t unwinder_collect(struct unwinder *unwinder, struct samples *samples)
{
	int64_t caught_up_ns = unwinder->shared->caught_up_ns;

	for (int i = 0; unwinder->helper.pid && i < MOST_SAMPLES_AT_ONCE; i++) {
		enum news news = take_news(unwinder, samples, 0);

		if (news == NEWS_ENDED)
			replace(unwinder);
		if (news != NEWS_TAKEN)
			return caught_up_ns;
	}
	return unwinder->helper.pid ? 0 : INT64_MAX;
}

void unwinder_ask(const struct unwinder *unwinder, struct thread_span request)
{
	int unread = 0;

	/* It may be waiting to send to us, so we must never have to wait for it. */
	if (unwinder->helper.pid && ioctl(unwinder->helper.channel, SIOCOUTQ, &unread) == 0 &&
	    unread < MOST_UNREAD_BYTES)
		helper_send(&unwinder->helper, &request, sizeof(request));
}

void unwinder_hurry(const struct unwinder *unwinder)
{
	unwinder_ask(unwinder, (struct thread_span){0});
}

/* One that hangs in a file system may outlast SIGKILL, so nothing waits for it. */
static void abandon(struct unwinder *unwinder)
{
	if (!unwinder->helper.pid)
		return;
	kill(unwinder->helper.pid, SIGKILL);
	close(unwinder->helper.channel);
	unwinder->helper = (struct helper){.channel = -1};
}

void unwinder_renew(struct unwinder *unwinder)
{
	/* One that is busy may hang in a file system, and is left to its deadlines. */
	if (unwinder->helper.pid && unwinder->shared->reading.inode)
		return;
	helper_kill(&unwinder->helper);
	unwinder->deaths = 0;
	launch(unwinder);
}

void unwinder_finish(struct unwinder *unwinder, struct samples *samples)
{
	while (unwinder->helper.pid) {
		int64_t deadline_ns = monotonic_ns() + LAST_WAIT_NS;
		enum news news;

		setpriority(PRIO_PROCESS, (id_t)unwinder->helper.pid, 0);
		shutdown(unwinder->helper.channel, SHUT_WR);
		do
			news = take_news(unwinder, samples, deadline_ns - monotonic_ns());
		while (news == NEWS_TAKEN);
		if (news == NEWS_ENDED) {
			replace(unwinder);
			continue;
		}
		if (unwinder->shared->reading.inode)
			note_suspect(unwinder, "ran out of time");
		else
			strings_add(&unwinder->notes,
				    "some stacks are missing, as the unwinder ran out of time.");
		abandon(unwinder);
	}
}

void unwinder_free(struct unwinder *unwinder)
{
	abandon(unwinder);
	if (unwinder->shared)
		munmap(unwinder->shared, sizeof(*unwinder->shared));
	free(unwinder->shunned.items);
	strings_free(&unwinder->notes);
}
