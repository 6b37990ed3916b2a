#include "measure/counters.h"

#include "base/file.h"

#include <sys/ioctl.h>

static const struct {
	const char *name;
	uint32_t type;
	uint64_t config;
} kinds[COUNTER_KINDS] = {
	{"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
	{"cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
	{"L1-dcache-load-misses", PERF_TYPE_HW_CACHE,
	 PERF_COUNT_HW_CACHE_L1D | PERF_COUNT_HW_CACHE_OP_READ << 8 |
		 PERF_COUNT_HW_CACHE_RESULT_MISS << 16},
	{"task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
	{"cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
};

static bool is_denial(int cause)
{
	return cause == EACCES || cause == EPERM;
}

struct counter counter_open(enum counter_kind kind, pid_t pid)
{
	struct perf_event_attr attributes = {
		.type = kinds[kind].type,
		.config = kinds[kind].config,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.disabled = 1,
		.inherit = pid != 0,
		.enable_on_exec = pid != 0,
	};
	struct counter counter = {perf_open(&attributes, pid, -1), COUNTER_COUNTED, UNAVAILABLE};

	if (counter.fd >= 0)
		return counter;
	counter.state = is_denial(errno) ? COUNTER_DENIED : COUNTER_MISSING;
	/*
	 * Counting without the kernel may be allowed, but would show migrations as 0. It is tried
	 * only to learn whether the counter exists at all.
	 */
	attributes.exclude_kernel = 1;
	auto_close int probe = perf_open(&attributes, pid, -1);

	if (probe < 0 && !is_denial(errno))
		counter.state = COUNTER_MISSING;
	return counter;
}

void counter_start(const struct counter *counter)
{
	if (counter->fd >= 0)
		ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0);
}

void counter_scale(struct counter *counter, uint64_t raw, uint64_t enabled_ns, uint64_t running_ns)
{
	if (!running_ns) {
		counter->state = COUNTER_NOT_COUNTED;
		counter->value = UNAVAILABLE;
		return;
	}
	counter->state = running_ns < enabled_ns ? COUNTER_SCALED : COUNTER_COUNTED;
	counter->value = (int64_t)((double)raw * ((double)enabled_ns / (double)running_ns));
}

void counter_finish(struct counter *counter)
{
	uint64_t values[3];

	if (counter->fd < 0)
		return;
	if (read(counter->fd, values, sizeof(values)) == sizeof(values))
		counter_scale(counter, values[0], values[1], values[2]);
	else
		counter->state = COUNTER_NOT_COUNTED;
	close(counter->fd);
	counter->fd = -1;
}

const char *counter_name(enum counter_kind kind)
{
	return kinds[kind].name;
}

const char *counter_state_name(enum counter_state state)
{
	static const char *const names[] = {"counted", "scaled", "not counted", "missing",
					    "denied"};

	return names[state];
}

static char *names_in_state(const struct counter *counters, enum counter_state state)
{
	auto_notes struct notes names = {0};

	for (enum counter_kind kind = 0; kind < COUNTER_KINDS; kind++)
		if (counters[kind].state == state)
			notes_add(&names, "%s", counter_name(kind));
	return names.count ? notes_join(&names, ", ") : NULL;
}

void counters_explain(const struct counter *counters, struct notes *notes)
{
	auto_free char *missing = names_in_state(counters, COUNTER_MISSING);
	auto_free char *denied = names_in_state(counters, COUNTER_DENIED);
	auto_free char *paranoid = file_read("/proc/sys/kernel/perf_event_paranoid");

	if (missing)
		notes_add(notes,
			  "no such counter on this machine, as is usual in virtual ones: %s.",
			  missing);
	if (denied)
		notes_add(notes,
			  "permission was denied for %s (perf_event_paranoid is %s). Run as root, "
			  "or after 'sudo quietcore setup --perf-paranoid 1'.",
			  denied, paranoid ?: "unknown");
}
