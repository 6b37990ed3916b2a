#include "cpuset/undo.h"

#include "base/alloc.h"
#include "base/units.h"
#include "cpuset/members.h"
#include "cpuset/partition.h"
#include "cpuset/pins.h"
#include "cpuset/realtime.h"
#include "machine/groups.h"
#include "machine/irqs.h"

#define DEFAULT_IRQ_AFFINITY "/proc/irq/default_smp_affinity"

/* A set record, with the latest of a path standing for all of them. */
struct old_setting {
	const char *path, *old;
	enum setting_type type;
	const struct record *latest;
};

static bool sets_path(const struct record *record, const char *path)
{
	return record->kind == RECORD_SET && same_text(record->fields[0], path);
}

static bool is_our_value(const struct change *change, const struct old_setting *setting,
			 const char *current, const cpus_t *online)
{
	for (const struct record *record = setting->latest;; record--) {
		if (sets_path(record, setting->path) &&
		    setting_equal(setting->type, current, record->fields[3], online))
			return true;
		if (record == change->journal->records.items)
			return false;
	}
}

/* The kernel refuses some lists that name an offline CPU; then the online part has to do. */
static int write_old_value(const struct change *change, const struct old_setting *setting,
			   const cpus_t *online, struct error *error)
{
	if (setting_change(setting->path, setting->type, setting->old, error) == 0)
		return 0;
	auto_cpus cpus_t *old = setting_to_cpus(setting->type, setting->old);

	if (!old || !online || hwloc_bitmap_isincluded(old, online) ||
	    (error->code && error->code != EINVAL && error->code != ERANGE))
		return -1;
	hwloc_bitmap_and(old, old, online);
	auto_free char *rest = setting_from_cpus(setting->type, old);

	notes_add(&change->outcome->warnings,
		  "%s cannot have all of %s again, as some of those CPUs are offline.",
		  setting->path, setting->old);
	return cpus_empty(old) ? 0 : setting_change(setting->path, setting->type, rest, error);
}

static int undo_setting(const struct change *change, const struct record *record,
			const cpus_t *online, struct error *error)
{
	struct old_setting setting = {record->fields[0], record->fields[2], SETTING_TEXT, record};
	struct outcome *outcome = change->outcome;

	for (enum setting_type type = 0; type < SETTING_TYPE_COUNT; type++)
		if (same_text(record->fields[1], setting_type_name(type)))
			setting.type = type;
	auto_free char *current = setting_read(setting.path, setting.type, error);

	if (!current && error->code != ENOENT && error->code != EBUSY && error->code != ENODEV)
		return -1;
	if (!current) {
		notes_add(&outcome->warnings, "%s is gone, so it cannot be set back to %s.",
			  setting.path, setting.old);
	} else if (setting_equal(setting.type, current, setting.old, NULL)) {
		return 0;
	} else if (is_our_value(change, &setting, current, online)) {
		if (write_old_value(change, &setting, online, error) < 0)
			return -1;
		bool is_irq = starts_with(setting.path, "/proc/irq/") &&
			      !same_text(setting.path, DEFAULT_IRQ_AFFINITY);

		outcome->irqs += is_irq;
		outcome->settings += !is_irq;
		if (!is_irq)
			notes_add(&outcome->changes, "%s: %s", setting.path, setting.old);
	} else if (!setting_equal(setting.type, current, setting.old, online)) {
		notes_add(&outcome->kept, "%s is now %s (it was %s before setup)", setting.path,
			  current, setting.old);
	}
	return 0;
}

/* An IRQ that appeared meanwhile inherited our default, and gets the one from before instead. */
static void adopt_new_irqs(struct journal *journal)
{
	const struct record *known_record = records_find(&journal->records, RECORD_IRQS);
	auto_cpus cpus_t *known = known_record ? cpus_from_list(known_record->fields[0]) : NULL;
	auto_cpus cpus_t *old = NULL, *ours = NULL;
	auto_cpus cpus_t *present = irq_numbers("");

	for_each_item(record, &journal->records) {
		if (!old && sets_path(record, DEFAULT_IRQ_AFFINITY)) {
			old = cpus_from_mask(record->fields[2]);
			ours = cpus_from_mask(record->fields[3]);
		}
	}
	if (!known || !old || !ours)
		return;
	for_each_cpu(irq, present) {
		auto_cpus cpus_t *cpus = cpus_has(known, irq) ? NULL : irq_cpus("", irq);

		if (!cpus || !hwloc_bitmap_isequal(cpus, ours) || irq_is_read_only("", irq))
			continue;
		auto_free char *path = must_format("/proc/irq/%d/smp_affinity_list", irq);
		auto_free char *from = cpus_to_list(old), *to = cpus_to_list(ours);
		struct error ignored;

		/* Writing its own value back shows whether the kernel lets it move. */
		if (setting_write(path, to, &ignored) == 0)
			journal_add(journal, RECORD_SET, path, setting_type_name(SETTING_LIST),
				    from, to);
	}
}

/* Disabling the controller would silently drop a limit that someone has set since. */
static int undo_controller(const struct change *change, struct error *error)
{
	const struct hierarchy *hierarchy = change->hierarchy;
	auto_cgroup_tree struct cgroup_tree tree = {0};

	if (!hierarchy_delegates(hierarchy, ""))
		return 0;
	hierarchy_tree(hierarchy, &tree);
	for_each_item(entry, &tree) {
		if (!entry->top_level || (cpus_empty(entry->claimed) &&
					  hierarchy_reads(hierarchy, entry->name, "mems", "") &&
					  !hierarchy_delegates(hierarchy, entry->name)))
			continue;
		if (group_is_partition(entry->name))
			return fail(error, "the cpuset controller stays enabled while /%s remains.",
				    entry->name);
		notes_add(&change->outcome->kept,
			  "the cpuset controller stays enabled, as cgroup /%s now uses it",
			  entry->name);
		return 0;
	}
	return hierarchy_delegate(hierarchy, "", false, error);
}

static int undo_group(const struct change *change, const char *group, struct error *error)
{
	if (!hierarchy_has(change->hierarchy, group))
		return 0;
	if (members_disband(change, group, error) < 0)
		return -1;
	change->outcome->groups++;
	return 0;
}

static void undo_records(const struct change *change)
{
	const struct records *records = &change->journal->records;
	auto_cpus cpus_t *online = cpus_read("/sys/devices/system/cpu", "online");

	for (size_t i = records->count; i-- > 0;) {
		const struct record *record = &records->items[i];
		struct error error;
		int status = 0;

		if (record->kind == RECORD_SET)
			status = undo_setting(change, record, online, &error);
		else if (record->kind == RECORD_GROUP)
			status = undo_group(change, record->fields[0], &error);
		else if (record->kind == RECORD_CONTROLLER)
			status = undo_controller(change, &error);
		if (status < 0)
			notes_add(&change->outcome->failures, "%s", error.message);
	}
}

int undo_journal(struct journal *journal, struct outcome *outcome, struct error *error)
{
	auto_partition struct partition partition = {0};

	partition_from_records(&partition, &journal->records);
	if (hierarchy_find(&partition.hierarchy, error) < 0)
		return -1;
	auto_cpus cpus_t *reserved = partition.scope == ISOLATION_MACHINE
					     ? layout_reserved(&partition.layout)
					     : cpus_new();
	struct change change = {&partition.hierarchy, journal, reserved, outcome};

	if (!records_find(&journal->records, RECORD_UNDOING)) {
		adopt_new_irqs(journal);
		journal_add(journal, RECORD_UNDOING, NULL);
	}
	pins_record(&change, true);
	/* A full /run must not keep the machine from being restored. */
	if (journal_commit(journal, error) < 0)
		notes_add(&outcome->warnings, "%s", error->message);
	realtime_suspend(&change);
	undo_records(&change);
	pins_restore(&change);
	realtime_resume(&change);
	if (outcome->failures.count)
		return fail(error,
			    "%zu thing%s could not be restored, first of all: %s The journal is "
			    "kept: run 'quietcore teardown' again.",
			    outcome->failures.count, PLURAL(outcome->failures.count),
			    outcome->failures.items[0]);
	return journal_finish(journal, error);
}

int teardown(pid_t owner, struct outcome *outcome, struct error *error)
{
	auto_journal struct journal journal = JOURNAL_CLOSED;

	if (journal_open(&journal, STATE_FOLDER, false, &outcome->warnings, error) < 0)
		return -1;
	const struct record *record = records_find(&journal.records, RECORD_OWNER);

	if (owner && (!record || strtol(record->fields[0], NULL, 10) != owner))
		return 0;
	if (journal.records.whole_bytes)
		return undo_journal(&journal, outcome, error) < 0 ? -1 : 1;
	if (group_isolation() != ISOLATION_NONE)
		notes_add(&outcome->warnings, UNJOURNALLED_GROUP, GROUP_WORKER);
	return 0;
}
