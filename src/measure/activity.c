#include "measure/activity.h"

#include "base/file.h"
#include "machine/describe.h"

void activity_read(struct activity *activity)
{
	irq_table_read("/proc/interrupts", &activity->interrupts);
	irq_table_read("/proc/softirqs", &activity->softirqs);
	activity->stat = file_read("/proc/stat");
}

static json_t *row_json(const char *label, const char *name, uint32_t count)
{
	json_t *row = json_object();

	json_put(row, "label", json_text(label));
	json_put(row, "name", json_text(*name ? name : label));
	json_put(row, "count", json_count(count));
	return row;
}

/* The rows that changed, most first; null if the CPU has no column. */
static json_t *changed_rows(const struct irq_table *before, const struct irq_table *after, int cpu)
{
	json_t *rows = NULL;

	for_each_item(row, &after->rows) {
		int64_t now = irq_table_count(after, row->label, cpu);
		int64_t then = irq_table_count(before, row->label, cpu);
		/* The kernel counts in 32 bits, and wraps. */
		uint32_t count = (uint32_t)(now - MAX(then, 0));
		size_t place = 0;

		if (now < 0 || !before->rows.count)
			break;
		if (!rows)
			rows = json_array();
		while (json_get_number(json_array_get(rows, place), "count") >= count)
			place++;
		if (count)
			json_array_insert_new(rows, place, row_json(row->label, row->name, count));
	}
	return rows ? rows : json_null();
}

json_t *activity_between(const struct activity *before, const struct activity *after, int cpu)
{
	int64_t steal_ns = count_since(machine_steal_ns(after->stat, cpu),
				       machine_steal_ns(before->stat, cpu));
	json_t *activity = json_object();

	json_put(activity, "interrupts",
		 changed_rows(&before->interrupts, &after->interrupts, cpu));
	json_put(activity, "softirqs", changed_rows(&before->softirqs, &after->softirqs, cpu));
	json_put(activity, "steal_ns", json_count(steal_ns));
	return activity;
}

void activity_free(struct activity *activity)
{
	irq_table_free(&activity->interrupts);
	irq_table_free(&activity->softirqs);
	free(activity->stat);
}
