#include "cli/thread_table.h"

#include "base/units.h"

static void count_cells(struct table *table, const struct sched_counts *counts)
{
	table_cell(table, "%s", COUNT_TEXT(counts->migrations));
	table_cell(table, "%s", COUNT_TEXT(counts->involuntary));
	table_cell(table, "%s", COUNT_TEXT(counts->voluntary));
}

void table_of_threads(const struct observer *observer, const struct sched_counts *total,
		      bool lifetime, struct table *table)
{
	table_start(table, NULL, "<thread|tid|CPU|migrations|involuntary|voluntary");
	if (lifetime)
		table_cell(table, "ever migrated");
	for_each_item(thread, &observer->threads) {
		struct sched_counts counts = observed_counts(thread);

		table_row(table, thread->task.name);
		table_cell(table, "%d", thread->task.tid);
		table_cell(table, thread->exited ? "(%d)" : "%d", thread->task.cpu);
		count_cells(table, &counts);
		if (lifetime)
			table_cell(table, "%s", COUNT_TEXT(thread->now.migrations));
	}
	table_row(table, "total");
	table_cell(table, "%s", "");
	table_cell(table, "%s", "");
	count_cells(table, total);
}
