#include "machine/cpu_times.h"

#include "base/units.h"

/* Numbered as in proc(5). */
enum column {
	COLUMN_IDLE = 4,
	COLUMN_IO_WAIT = 5,
	COLUMN_STEAL = 8
};

static int64_t column_ns(const char *stat, int cpu, enum column wanted)
{
	char label[32] = "cpu ";
	int64_t ticks = UNAVAILABLE;

	if (cpu >= 0)
		snprintf(label, sizeof(label), "\ncpu%d ", cpu);
	char *cursor = stat ? strstr(stat, label) : NULL;

	if (!cursor)
		return UNAVAILABLE;
	cursor += strlen(label);
	for (enum column column = 1; column <= wanted; column++) {
		const char *start = cursor;

		ticks = strtoll(start, &cursor, 10);
		if (cursor == start)
			return UNAVAILABLE;
	}
	return ticks * (NS_PER_S / sysconf(_SC_CLK_TCK));
}

int64_t machine_steal_ns(const char *stat, int cpu)
{
	return column_ns(stat, cpu, COLUMN_STEAL);
}

int64_t machine_idle_ns(const char *stat, int cpu)
{
	return count_sum(column_ns(stat, cpu, COLUMN_IDLE), column_ns(stat, cpu, COLUMN_IO_WAIT));
}
