#include "cpuset/journal/rulings.h"

#include "base/alloc.h"

#define MOST_STALE_RECORDS 128

enum field {
	FIELD_OWN_CPUS = 2,
	FIELD_OWN_POLICY,
	FIELD_OWN_PRIORITY,
	FIELD_CPUS,
	FIELD_FIFO
};

static int number_in(const struct record *record, enum field field)
{
	return (int)strtol(record->fields[field], NULL, 10);
}

static int by_tid_and_place(const void *left, const void *right)
{
	const struct ruling *one = left;
	const struct ruling *other = right;

	return COMPARE(one->task.tid, other->task.tid) ?: COMPARE(one->record, other->record);
}

void rulings_load(const struct records *records, struct rulings *rulings)
{
	*rulings = (struct rulings){0};
	for_each_item(record, records) {
		if (record->kind != RECORD_RULED || record_task(record).tid <= 0)
			continue;
		*LIST_ADD(rulings) = (struct ruling){
			.task = record_task(record),
			.own_cpus = cpus_from_list_or_empty(record->fields[FIELD_OWN_CPUS]),
			.own_policy = {number_in(record, FIELD_OWN_POLICY),
				       number_in(record, FIELD_OWN_PRIORITY)},
			.cpus = cpus_from_list_or_empty(record->fields[FIELD_CPUS]),
			.fifo = number_in(record, FIELD_FIFO),
			.record = (size_t)(record - records->items),
		};
	}
	LIST_SORT(rulings, by_tid_and_place);
}

static bool is_of(const struct ruling *ruling, struct task_id task)
{
	return ruling->task.tid == task.tid && ruling->task.born == task.born;
}

const struct ruling *rulings_find(const struct rulings *rulings, struct task_id task)
{
	size_t count = LIST_COUNT_UP_TO(rulings, task.tid, task.tid);

	return count && is_of(&rulings->items[count - 1], task) ? &rulings->items[count - 1] : NULL;
}

const struct ruling *rulings_before(const struct rulings *rulings, const struct ruling *ruling)
{
	return ruling > rulings->items && is_of(ruling - 1, ruling->task) ? ruling - 1 : NULL;
}

void ruling_free(struct ruling *ruling)
{
	hwloc_bitmap_free(ruling->own_cpus);
	hwloc_bitmap_free(ruling->cpus);
}

void rulings_free(struct rulings *rulings)
{
	for_each_item(ruling, rulings)
		ruling_free(ruling);
	free(rulings->items);
	*rulings = (struct rulings){0};
}

void ruling_record(const struct ruling *ruling, struct records *records)
{
	auto_free char *tid = must_format("%d", ruling->task.tid);
	auto_free char *born = must_format("%" PRIu64, ruling->task.born);
	auto_free char *own_cpus = cpus_to_list(ruling->own_cpus);
	auto_free char *policy = must_format("%d", ruling->own_policy.kind);
	auto_free char *priority = must_format("%d", ruling->own_policy.priority);
	auto_free char *cpus = cpus_to_list(ruling->cpus);
	auto_free char *fifo = must_format("%d", ruling->fifo);

	RECORDS_ADD(records, RECORD_RULED, tid, born, own_cpus, policy, priority, cpus, fifo);
}

void rulings_carry_over(const struct records *from, struct records *to)
{
	auto_rulings struct rulings rulings;

	rulings_load(from, &rulings);
	for_each_item(ruling, &rulings) {
		bool says_nothing =
			cpus_empty(ruling->own_cpus) && cpus_empty(ruling->cpus) && !ruling->fifo;

		if (!says_nothing && ruling == rulings_find(&rulings, ruling->task) &&
		    task_is_alive(ruling->task.tid, ruling->task.born))
			records_add_copy(to, &from->items[ruling->record]);
	}
}

static bool is_of_the_dead(const struct record *record)
{
	struct task_id task;

	if (record->kind != RECORD_MEMBER && record->kind != RECORD_MOVED)
		return false;
	task = record_task(record);
	return !task_is_alive(task.tid, task.born) && !process_is_alive(task);
}

int rulings_prune(struct journal *journal, struct error *error)
{
	auto_records struct records kept = {0};

	if (journal->records.damaged || journal->records.count < MOST_STALE_RECORDS)
		return 0;
	for_each_item(record, &journal->records)
		if (record->kind != RECORD_RULED && !is_of_the_dead(record))
			records_add_copy(&kept, record);
	rulings_carry_over(&journal->records, &kept);
	if (journal->records.count - kept.count < MOST_STALE_RECORDS)
		return 0;
	return journal_replace(journal, &kept, error);
}
