#include "cpuset/compact.h"

#include "base/alloc.h"
#include "cpuset/home/members.h"
#include "cpuset/journal/pin_table.h"
#include "cpuset/journal/rulings.h"

/* Another cgroup or IRQ of the same name would be owed nothing. */
static bool is_gone_for_good(const struct survey *survey, const struct saved_value *saved)
{
	return cgroup_is_within(saved->path, survey->hierarchy.mount) ||
	       cgroup_is_within(saved->path, "/proc/irq");
}

static void carry_saved_value(const struct survey *survey, const struct saved_value *saved,
			      struct records *records)
{
	const char *current = survey_value(survey, saved->path);
	const char *type = value_type_name(saved->type);

	/* An offline CPU's governor cannot be read, but is still owed. */
	if (!current && saved->written.count && !is_gone_for_good(survey, saved))
		saved_value_record(saved, records);
	if (!current)
		return;
	if (saved->type == VALUE_FILE) {
		if (!same_text(current, saved->original))
			RECORDS_ADD(records, RECORD_SET, saved->path, type, saved->original,
				    current);
		return;
	}
	if (!saved->written.count || value_equal(saved->type, current, saved->original, NULL))
		RECORDS_ADD(records, RECORD_SEEN, saved->path, type, current);
	else if (saved_value_explains(saved, current, survey->online))
		RECORDS_ADD(records, RECORD_SET, saved->path, type, saved->original, current);
	else /* someone else has changed it, and teardown will say so */
		saved_value_record(saved, records);
}

static void carry_cgroups(const struct survey *survey, struct records *records)
{
	const struct journal_state *recorded = &survey->recorded;

	if (recorded->enabled_controller)
		RECORDS_ADD(records, RECORD_CONTROLLER, NULL);
	if (recorded->is_fenced)
		RECORDS_ADD(records, RECORD_FENCED, NULL);
	for_each_item(group, &recorded->groups) {
		if (!cgroup_tree_find(&survey->tree, *group))
			continue;
		records_add_home(records, *group, journal_home(recorded, *group));
		if (strings_have(&recorded->started_slices, *group))
			RECORDS_ADD(records, RECORD_STARTED, *group);
	}
	for_each_item(group, &recorded->delegated)
		if (cgroup_tree_find(&survey->tree, *group))
			RECORDS_ADD(records, RECORD_DELEGATED, *group, "1");
}

static void carry_deaf_irqs(const struct survey *survey, struct records *records)
{
	for_each_item(irq, &survey->irqs) {
		auto_free char *number = must_format("%d", irq->number);

		if (!*irq->name && id_set_has(&survey->recorded.deaf_irqs, irq->number))
			RECORDS_ADD(records, RECORD_DEAF, number);
	}
}

static void carry_bans(const struct survey *survey, struct records *records)
{
	const struct bans *bans = &survey->recorded.bans;
	auto_free char *pid = must_format("%d", bans->pid);

	if (bans->pid && bans->pid == survey->irqbalance.pid)
		RECORDS_ADD(records, RECORD_BAN, pid, bans->original, bans->told);
}

int compact_journal(struct journal *journal, const struct spec *spec, const struct survey *survey,
		    const struct difference *difference, struct error *error)
{
	const struct journal_state *recorded = &survey->recorded;
	auto_free char *stuck_irqs = id_set_to_list(&difference->stuck_irqs);
	auto_free char *missed = cpus_to_list(recorded->missed);
	auto_records struct records records = {0};

	/* A first setup leaves little to drop; damaged lines must stay for someone to read. */
	if (recorded->phase == JOURNAL_SETTING_UP || journal->records.damaged) {
		journal_add(journal, RECORD_READY, NULL);
		return journal_commit(journal, error);
	}
	records_add_spec(&records, spec);
	carry_cgroups(survey, &records);
	carry_bans(survey, &records);
	carry_deaf_irqs(survey, &records);
	for_each_item(saved, &recorded->saved_values)
		carry_saved_value(survey, saved, &records);
	if (!recorded->owes_reload)
		RECORDS_ADD(&records, RECORD_RELOADED, NULL);
	RECORDS_ADD(&records, RECORD_STUCK, stuck_irqs);
	if (!cpus_empty(recorded->missed))
		RECORDS_ADD(&records, RECORD_OFFLINE, missed);
	pins_carry_over(&journal->records, spec, &records);
	rulings_carry_over(&journal->records, &records);
	members_carry_over(&journal->records, spec, &records);
	RECORDS_ADD(&records, RECORD_READY, NULL);
	return journal_replace(journal, &records, error);
}
