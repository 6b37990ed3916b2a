#include "machine/usage.h"

#include "base/file.h"

static void read_times(pid_t tid, struct usage *usage)
{
	auto_free char *text = file_read("/proc/%d/schedstat", tid);
	char *rest;

	usage->running_ns = UNAVAILABLE;
	usage->run_delay_ns = UNAVAILABLE;
	/* A kernel that does not keep these gives zeros, or no file. */
	if (!text || same_text(text, "0 0 0"))
		return;
	usage->running_ns = strtoll(text, &rest, 10);
	usage->run_delay_ns = strtoll(rest, NULL, 10);
}

int64_t usage_run_delay_ns(pid_t tid)
{
	struct usage usage;

	read_times(tid, &usage);
	return usage.run_delay_ns;
}

bool usage_read(pid_t tid, struct usage *usage, struct task *task)
{
	struct usage now = {.counts = sched_read(tid)};

	read_times(tid, &now);
	/* Last, so that a thread that went meanwhile leaves no half of a reading. */
	if (!task_read(tid, task))
		return false;
	now.minor_faults = task->minor_faults;
	now.major_faults = task->major_faults;
	*usage = now;
	return true;
}

struct usage usage_since(const struct usage *now, const struct usage *before)
{
	return (struct usage){
		.counts = sched_since(now->counts, before->counts),
		.running_ns = count_since(now->running_ns, before->running_ns),
		.run_delay_ns = count_since(now->run_delay_ns, before->run_delay_ns),
		.minor_faults = count_since(now->minor_faults, before->minor_faults),
		.major_faults = count_since(now->major_faults, before->major_faults),
	};
}

struct usage usage_sum(const struct usage *left, const struct usage *right)
{
	return (struct usage){
		.counts = sched_sum(left->counts, right->counts),
		.running_ns = count_sum(left->running_ns, right->running_ns),
		.run_delay_ns = count_sum(left->run_delay_ns, right->run_delay_ns),
		.minor_faults = count_sum(left->minor_faults, right->minor_faults),
		.major_faults = count_sum(left->major_faults, right->major_faults),
	};
}
