#include "machine/observer.h"

#include "base/alloc.h"

/* Keeps memory bounded under a program that starts threads all day. */
#define MOST_EXITED_LISTED 256

static int by_tid(const void *left, const void *right)
{
	const struct task *one = &((const struct observed *)left)->task;
	const struct task *other = &((const struct observed *)right)->task;

	return COMPARE(one->tid, other->tid) ?: COMPARE(one->born, other->born);
}

static void poll_thread(struct observer *observer, size_t known, pid_t process, pid_t tid)
{
	struct observed seen = {.process = process, .now = sched_read(tid)};

	if (!task_read(tid, &seen.task))
		return;
	struct observed *thread =
		known ? bsearch(&seen, observer->threads.items, known, sizeof(seen), by_tid) : NULL;

	if (thread)
		seen.start = thread->start;
	else if (!observer->polls)
		seen.start = seen.now;
	*(thread ?: LIST_ADD(&observer->threads)) = seen;
}

static void forget_exited(struct observer *observer, size_t unlisted_before)
{
	size_t kept = 0, listed = 0;

	observer->exited = unlisted_before;
	for_each_item(thread, &observer->threads) {
		observer->exited += thread->exited;
		if (thread->exited && ++listed > MOST_EXITED_LISTED)
			observer->forgotten =
				sched_sum(observer->forgotten, observed_counts(thread));
		else
			observer->threads.items[kept++] = *thread;
	}
	observer->threads.count = kept;
}

bool observer_poll(struct observer *observer)
{
	size_t known = observer->threads.count, unlisted = observer->exited;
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

json_t *observer_json(const struct observer *observer)
{
	struct sched_counts total = observer_total(observer);
	json_t *document = json_object(), *threads = json_array();

	for_each_item(thread, &observer->threads) {
		struct sched_counts counts = observed_counts(thread);
		json_t *lifetime = json_object();
		json_t *entry = json_pack("{sisosisb}", "tid", thread->task.tid, "name",
					  json_text(thread->task.name), "cpu", thread->task.cpu,
					  "exited", thread->exited);

		sched_put_json(entry, &counts);
		sched_put_json(lifetime, &thread->now);
		json_put(entry, "lifetime", lifetime);
		json_push(threads, entry);
	}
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
