/* The library's qc_recorder: a program's timings, saved as a result. */
#include "base/units.h"
#include "lib/save.h"
#include "machine/describe.h"
#include "machine/groups.h"
#include "machine/sched.h"
#include "machine/tasks.h"
#include "quietcore.h"
#include "result/result.h"

struct qc_recorder {
	int64_t samples;
	struct series series;
	qc_memory *home; /* which holds this very struct */
	char *name;
	pid_t tid;
	int cpu; /* that the thread was pinned to, or -1 */
	enum isolation isolation;
	bool stopped, isolation_weakened;
	int64_t began_ns;
	struct sched_counts counts; /* at the start; once stopped, since then */
};

qc_recorder *qc_recorder_new(const char *name)
{
	if (!name) {
		errno = EINVAL;
		return NULL;
	}
	auto_free char *copy = strdup(name);

	if (!copy)
		return NULL;
	qc_memory *home = qc_memory_new(sizeof(qc_recorder));

	if (!home)
		return NULL;
	qc_recorder *recorder = qc_memory_data(home);
	auto_cpus cpus_t *cpus = task_affinity(0);

	recorder->home = home;
	recorder->name = TAKE(copy);
	recorder->tid = gettid();
	recorder->cpu = cpus && cpus_count(cpus) == 1 ? hwloc_bitmap_first(cpus) : -1;
	recorder->isolation = isolation_of_task(recorder->tid);
	recorder->counts = sched_read(recorder->tid);
	recorder->began_ns = monotonic_ns();
	return recorder;
}

void qc_recorder_add(qc_recorder *recorder, int64_t nanoseconds)
{
	series_record(&recorder->series, recorder->samples++, MAX(nanoseconds, 0));
}

void qc_recorder_stop(qc_recorder *recorder)
{
	if (recorder->stopped)
		return;
	recorder->stopped = true;
	recorder->series.duration_ns = monotonic_ns() - recorder->began_ns;
	recorder->counts = sched_since(sched_read(recorder->tid), recorder->counts);
	/* Without counts, the thread has exited, and has no isolation to compare. */
	if (sched_source(&recorder->counts))
		recorder->isolation_weakened =
			isolation_of_task(recorder->tid) < recorder->isolation;
}

/* False when memory is out. */
static bool add_recorder(json_t *result, qc_recorder *recorder)
{
	json_t *series = result_add_series(result, recorder->name, &recorder->series);

	json_put(series, "cpu", json_count(recorder->cpu));
	sched_put_json(series, &recorder->counts);
	if (recorder->isolation_weakened)
		result_invalidate(result, "a thread lost its isolation while it was recorded");
	return json_get_number(series, "samples") == (double)recorder->samples;
}

int qc_recorders_save(qc_recorder *const *recorders, size_t count, const char *path)
{
	enum isolation weakest = ISOLATION_MACHINE;

	if (!recorders || !count || !path)
		return -EINVAL;
	for (size_t i = 0; i < count; i++) {
		if (!recorders[i])
			return -EINVAL;
		qc_recorder_stop(recorders[i]);
		weakest = MIN(weakest, recorders[i]->isolation);
	}
	auto_json *result = result_new("recording");
	auto_topology struct topology topology;
	struct error error;

	if (topology_load(&topology, NULL, WITHOUT_CACHES, &error) == 0)
		json_put(result, "machine", machine_describe(&topology, recorders[0]->cpu));
	result_set_isolation(result, weakest);
	for (size_t i = 0; i < count; i++)
		if (!add_recorder(result, recorders[i]))
			return -ENOMEM;
	auto_free char *text = json_to_text(result);

	if (!text)
		return -ENOMEM;
	return save_text(path, text, strlen(text));
}

int qc_recorder_save(qc_recorder *recorder, const char *path)
{
	return qc_recorders_save(&recorder, 1, path);
}

void qc_recorder_free(qc_recorder *recorder)
{
	if (!recorder)
		return;
	free(recorder->name);
	qc_memory_free(recorder->home);
}
