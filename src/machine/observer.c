#include "machine/observer.h"

#include "base/alloc.h"

/* Keeps memory bounded under a program that starts threads all day. */
#define MOST_EXITED_LISTED 256

static int by_tid(const void *left, const void *right)
{
	const struct task *one = &((const struct observed *)left)->task;
	const struct task *other = &((const struct observed *)right)->task;

	if (one->tid != other->tid)
		return COMPARE(one->tid, other->tid);
	return COMPARE(one->born, other->born);
}

static void poll_thread(struct observer *observer, size_t known, pid_t process, pid_t tid)
{
	struct observed seen = {.process = process, .now = sched_read(tid)};

	if (!task_read(tid, &seen.task))
		return;
	struct observed *thread = NULL;

	if (known)
		thread = bsearch(&seen, observer->threads.items, known, sizeof(seen), by_tid);
	if (thread)
		seen.start = thread->start;
	else if (!observer->polls)
		seen.start = seen.now;
	if (!thread)
		thread = LIST_ADD(&observer->threads);
	*thread = seen;
}

static void forget_exited(struct observer *observer, size_t unlisted_before)
{
	size_t kept = 0;
	size_t exited = 0;

	for_each_item(thread, &observer->threads) {
		exited += thread->exited;
		if (thread->exited && exited > MOST_EXITED_LISTED)
			observer->forgotten =
				sched_sum(observer->forgotten, observed_counts(thread));
		else
			observer->threads.items[kept++] = *thread;
	}
	observer->threads.count = kept;
	observer->exited = unlisted_before + exited;
}

bool observer_poll(struct observer *observer)
{
	size_t known = observer->threads.count;
	size_t unlisted = observer->exited;
	bool alive = false;

	pids_free(&observer->processes);
	*LIST_ADD(&observer->processes) = observer->pid;
	if (observer->descendants)
		pids_of_descendants(observer->pid, &observer->processes);
	for_each_item(thread, &observer->threads) {
		unlisted -= thread->exited;
		thread->exited = true;
	}
	for_each_item(process, &observer->processes) {
		auto_pids struct pids tids = {0};

		pids_of_threads(*process, &tids);
		for_each_item(tid, &tids)
			poll_thread(observer, known, *process, *tid);
	}
	LIST_SORT(&observer->threads, by_tid);
	forget_exited(observer, unlisted);
	observer->polls++;
	for_each_item(thread, &observer->threads)
		alive |= !thread->exited && thread->task.state != 'Z';
	return alive;
}

struct sched_counts observed_counts(const struct observed *thread)
{
	return sched_since(thread->now, thread->start);
}

struct sched_counts observer_total(const struct observer *observer)
{
	struct sched_counts total = observer->forgotten;

	for_each_item(thread, &observer->threads)
		total = sched_sum(total, observed_counts(thread));
	return observer->threads.count ? total : SCHED_COUNTS_UNAVAILABLE;
}

static json_t *thread_json(const struct observed *thread)
{
	struct sched_counts counts = observed_counts(thread);
	json_t *entry = json_object();
	json_t *lifetime = json_object();

	json_put(entry, "tid", json_integer(thread->task.tid));
	json_put(entry, "name", json_text(thread->task.name));
	json_put(entry, "cpu", json_integer(thread->task.cpu));
	json_put(entry, "exited", json_boolean(thread->exited));
	sched_put_json(entry, &counts);
	sched_put_json(lifetime, &thread->now);
	json_put(entry, "lifetime", lifetime);
	return entry;
}

json_t *observer_json(const struct observer *observer)
{
	struct sched_counts total = observer_total(observer);
	json_t *document = json_object();
	json_t *threads = json_array();

	for_each_item(thread, &observer->threads)
		json_push(threads, thread_json(thread));
	json_put(document, "pid", json_integer(observer->pid));
	sched_put_json(document, &total);
	json_put(document, "exited_threads", json_count((int64_t)observer->exited));
	json_put(document, "threads", threads);
	return document;
}

void observer_free(struct observer *observer)
{
	free(observer->threads.items);
	pids_free(&observer->processes);
}
