#include "machine/sched.h"

#include "base/file.h"
#include "base/text.h"

/* The first line holds the thread's raw name, which is too short to forge this rule. */
#define HEADER_RULE "\n--------------------"

bool sched_parse(const char *text, struct sched_counts *counts)
{
	const char *body = text ? strstr(text, HEADER_RULE) : NULL;

	counts->migrations = text_field_number(body, "se.nr_migrations");
	counts->voluntary = text_field_number(body, "nr_voluntary_switches");
	counts->involuntary = text_field_number(body, "nr_involuntary_switches");
	return counts->migrations >= 0;
}

struct sched_counts sched_read(pid_t tid)
{
	/* Unlike stat, this file is one thread's without task/TID, which is slow to look up. */
	auto_free char *text = file_read("/proc/%d/sched", tid);
	struct sched_counts counts;

	if (!sched_parse(text, &counts)) {
		auto_free char *status = file_read("/proc/%d/task/%d/status", tid, tid);

		counts.voluntary = text_field_number(status, "voluntary_ctxt_switches");
		counts.involuntary = text_field_number(status, "nonvoluntary_ctxt_switches");
	}
	return counts;
}

struct sched_counts sched_since(struct sched_counts now, struct sched_counts before)
{
	return (struct sched_counts){count_since(now.migrations, before.migrations),
				     count_since(now.voluntary, before.voluntary),
				     count_since(now.involuntary, before.involuntary)};
}

struct sched_counts sched_sum(struct sched_counts left, struct sched_counts right)
{
	return (struct sched_counts){count_sum(left.migrations, right.migrations),
				     count_sum(left.voluntary, right.voluntary),
				     count_sum(left.involuntary, right.involuntary)};
}

const char *sched_source(const struct sched_counts *counts)
{
	if (counts->migrations >= 0)
		return "/proc/PID/sched";
	return counts->voluntary >= 0 ? "/proc/PID/status" : NULL;
}

void sched_put_json(json_t *object, const struct sched_counts *counts)
{
	json_t *switches = json_object();

	json_put(switches, "voluntary", json_count(counts->voluntary));
	json_put(switches, "involuntary", json_count(counts->involuntary));
	json_put(object, "migrations", json_count(counts->migrations));
	json_put(object, "switches", switches);
	json_put(object, "counts_source", json_text(sched_source(counts)));
}
