#include "measure/activity.h"

#include "base/file.h"
#include "machine/describe.h"

void activity_read(struct activity *activity)
{
	irq_table_read("/proc/interrupts", &activity->interrupts);
	irq_table_read("/proc/softirqs", &activity->softirqs);
	activity->stat = file_read("/proc/stat");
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
		rows = rows ?: json_array();
		while (json_get_number(json_array_get(rows, place), "count") >= count)
			place++;
		if (count)
			json_array_insert_new(
				rows, place,
				json_pack("{sososI}", "label", json_text(row->label), "name",
					  json_text(*row->name ? row->name : row->label), "count",
					  (json_int_t)count));
	}
	return rows ?: json_null();
}

json_t *activity_between(const struct activity *before, const struct activity *after, int cpu)
{
	int64_t steal_ns = count_since(machine_steal_ns(after->stat, cpu),
				       machine_steal_ns(before->stat, cpu));

	return json_pack("{sososo}", "interrupts",
			 changed_rows(&before->interrupts, &after->interrupts, cpu), "softirqs",
			 changed_rows(&before->softirqs, &after->softirqs, cpu), "steal_ns",
			 json_count(steal_ns));
}

void activity_free(struct activity *activity)
{
	irq_table_free(&activity->interrupts);
	irq_table_free(&activity->softirqs);
	free(activity->stat);
}
