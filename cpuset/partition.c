#include "cpuset/partition.h"

#include "machine/groups.h"

static const char *staleness(const struct records *records)
{
	const struct record *owner = records_find(records, RECORD_OWNER);

	if (records_find(records, RECORD_UNDOING))
		return "a teardown did not finish";
	if (!records_find(records, RECORD_READY) || !records_find(records, RECORD_LAYOUT))
		return "a setup did not finish";
	if (owner && !task_is_alive((pid_t)strtol(owner->fields[0], NULL, 10),
				    strtoull(owner->fields[1], NULL, 10)))
		return "the command that set up with --isolate has died";
	return NULL;
}

static cpus_t *list_or_empty(const char *text)
{
	return cpus_from_list(text) ?: cpus_new();
}

void partition_from_records(struct partition *partition, const struct records *records)
{
	const struct record *layout = records_find(records, RECORD_LAYOUT);
	const struct record *owner = records_find(records, RECORD_OWNER);

	if (records->whole_bytes)
		partition->stale = staleness(records);
	if (!layout)
		return;
	partition->scope = same_text(layout->fields[0], isolation_name(ISOLATION_MACHINE))
				   ? ISOLATION_MACHINE
				   : ISOLATION_OWN;
	partition->layout =
		(struct layout){list_or_empty(layout->fields[1]), list_or_empty(layout->fields[2]),
				list_or_empty(layout->fields[3]), list_or_empty(layout->fields[4]),
				list_or_empty(layout->fields[5])};
	partition->owner = owner ? (pid_t)strtol(owner->fields[0], NULL, 10) : 0;
	partition->stuck_irqs = cpus_new();
	for_each_item(record, records) {
		auto_cpus cpus_t *irq =
			record->kind == RECORD_STUCK ? cpus_from_list(record->fields[0]) : NULL;

		if (irq)
			hwloc_bitmap_or(partition->stuck_irqs, partition->stuck_irqs, irq);
	}
}

static cpus_t *group_list(const char *group, const char *file)
{
	auto_free char *text = group_read(group, file);

	return list_or_empty(text);
}

static void read_groups(struct partition *partition)
{
	struct layout *layout = &partition->layout;

	partition->scope = group_isolation();
	if (partition->scope == ISOLATION_NONE)
		return;
	*layout = (struct layout){group_list(GROUP_WORKER, "cpus"), group_list(GROUP_LOAD, "cpus"),
				  cpus_read("/sys/devices/system/cpu", "online") ?: cpus_new(),
				  group_list(GROUP_WORKER, "mems"), group_list(GROUP_LOAD, "mems")};
	hwloc_bitmap_andnot(layout->housekeeping, layout->housekeeping, layout->worker);
	if (!hwloc_bitmap_isequal(layout->housekeeping, layout->load))
		hwloc_bitmap_andnot(layout->housekeeping, layout->housekeeping, layout->load);
}

int partition_find(struct partition *partition, struct notes *notes, struct error *error)
{
	auto_journal struct journal journal = JOURNAL_CLOSED;

	*partition = (struct partition){0};
	if (geteuid() != 0)
		read_groups(partition);
	else if (journal_open(&journal, STATE_FOLDER, false, notes, error) < 0)
		return -1;
	else
		partition_from_records(partition, &journal.records);
	if (partition->scope != ISOLATION_NONE)
		return hierarchy_find(&partition->hierarchy, error);
	if (group_isolation() != ISOLATION_NONE)
		notes_add(notes, UNJOURNALLED_GROUP, GROUP_WORKER);
	return 0;
}

void partition_free(struct partition *partition)
{
	layout_free(&partition->layout);
	hierarchy_free(&partition->hierarchy);
	hwloc_bitmap_free(partition->stuck_irqs);
	*partition = (struct partition){0};
}
