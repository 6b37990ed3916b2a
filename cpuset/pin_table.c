#include "cpuset/pin_table.h"

#include "base/alloc.h"

static int by_tid(const void *left, const void *right)
{
	const struct pin *left_pin = left;
	const struct pin *right_pin = right;

	return COMPARE(left_pin->task.tid, right_pin->task.tid);
}

static int by_tid_then_age(const void *left, const void *right)
{
	const struct pin *left_pin = left;
	const struct pin *right_pin = right;

	if (left_pin->task.tid != right_pin->task.tid)
		return by_tid(left, right);
	return COMPARE(left_pin->record, right_pin->record);
}

static void keep_latest(struct pin_table *table)
{
	size_t kept = 0;

	LIST_SORT(table, by_tid_then_age);
	for (size_t i = 0; i < table->count; i++) {
		struct pin *pin = &table->items[i];
		bool superseded = i + 1 < table->count && pin[1].task.tid == pin->task.tid;

		if (superseded)
			hwloc_bitmap_free(pin->cpus);
		else
			table->items[kept++] = *pin;
	}
	table->count = kept;
}

static void add_unpinned(const struct record *record, size_t place, struct pin_table *table)
{
	auto_pids struct pids tids = {0};

	pids_parse(record->fields[0], &tids);
	for_each_item(tid, &tids)
		*LIST_ADD(table) = (struct pin){.task.tid = *tid, .record = place};
}

void pin_table_load(const struct records *records, enum record_kind kind, struct pin_table *table)
{
	*table = (struct pin_table){0};
	for (size_t i = 0; i < records->count; i++) {
		const struct record *record = &records->items[i];

		if (record->kind == kind)
			*LIST_ADD(table) = (struct pin){record_task(record), i,
							cpus_from_list(record->fields[2])};
		else if (record->kind == RECORD_UNPINNED && kind == RECORD_PIN)
			add_unpinned(record, i, table);
	}
	keep_latest(table);
}

const struct pin *pin_table_find(const struct pin_table *table, pid_t tid)
{
	struct pin key = {.task.tid = tid};

	if (!table->count)
		return NULL;
	const struct pin *pin = bsearch(&key, table->items, table->count, sizeof(key), by_tid);

	if (pin && pin->cpus && !task_is_alive(tid, pin->task.born))
		return NULL;
	return pin;
}

void pin_table_free(struct pin_table *table)
{
	for_each_item(pin, table)
		hwloc_bitmap_free(pin->cpus);
	free(table->items);
	*table = (struct pin_table){0};
}

pid_t creator_of(const struct task *task)
{
	pid_t process = task_process(task->tid);

	return process == task->tid ? task->parent : process;
}
