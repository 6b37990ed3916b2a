#include "cpuset/slices.h"

#include "base/alloc.h"
#include "cpuset/members.h"
#include "cpuset/systemd.h"
#include "cpuset/unit_files.h"
#include "cpuset/write.h"
#include "machine/cgroup_tree.h"
#include "machine/host.h"
#include "machine/units.h"

/* NULL unless path is a file of a cgroup at the top. */
static char *top_level_group(const struct hierarchy *hierarchy, const char *path)
{
	auto_free char *folder = cgroup_parent(path);
	auto_free char *above = cgroup_parent(folder);

	return same_text(above, hierarchy->mount) ? must_copy(cgroup_leaf(folder)) : NULL;
}

static const char *property_of(const char *path)
{
	if (ends_with(path, "/cpuset.cpus"))
		return CPUS_PROPERTY;
	return ends_with(path, "/cpuset.mems") ? MEMS_PROPERTY : NULL;
}

bool is_unit_cpuset(const struct hierarchy *hierarchy, const char *path)
{
	auto_free char *group = top_level_group(hierarchy, path);

	if (!group || !cgroup_is_unit(group) || !property_of(path))
		return false;
	return hierarchy->version == 2 && machine_runs_systemd();
}

static int claim_property_file(const struct change *change, const char *unit, const char *property,
			       struct error *error)
{
	auto_free char *path = property_path(unit, property);

	if (ledger_claim(change->ledger, path))
		return 0;
	auto_free char *before = value_read(path, VALUE_FILE, error);

	if (!before)
		return -1;
	struct claim *claim = ledger_add_claim(change->ledger, path, VALUE_FILE, before);

	notes_add(&claim->written, "%s", property);
	claim_record(claim, &change->journal->records);
	return change_commit(change, error);
}

/* While tasks are in a cgroup, the kernel will not empty its list. All that is free will do. */
static int open_up(const struct change *change, const char *path, struct error *error)
{
	bool is_cpus = ends_with(path, "cpus");
	auto_cpus cpus_t *all = NULL;

	if (is_cpus)
		all = machine_online_cpus();
	else
		all = hierarchy_read_cpus(change->hierarchy, "", "mems.effective");
	if (!all)
		return -1;
	if (is_cpus)
		cpus_remove_all(all, change->reserved);
	auto_free char *list = cpus_to_list(all);

	if (is_cpus)
		journal_add(change->journal, RECORD_SET, path, value_type_name(VALUE_LIST), "",
			    list);
	if (change_commit(change, error) < 0)
		return -1;
	return value_change(path, VALUE_LIST, list, error);
}

/* systemd writes the file too, but in its own time, and it keeps a refusal to itself. */
static int settle_list(const struct change *change, const char *path, const char *value,
		       struct error *error)
{
	auto_free char *now = value_read(path, VALUE_LIST, error);

	if (!now)
		return -1;
	if (value_equal(VALUE_LIST, now, value, NULL))
		return 0;
	if (value_change(path, VALUE_LIST, value, error) == 0)
		return 0;
	if (!*value && error->code == ENOSPC)
		return open_up(change, path, error);
	return -1;
}

int unit_cpuset_change(const struct change *change, const char *path, const char *value,
		       struct error *error)
{
	auto_free char *unit = top_level_group(change->hierarchy, path);
	auto_cpus cpus_t *set = cpus_from_list_or_empty(value);

	if (claim_property_file(change, unit, property_of(path), error) < 0)
		return -1;
	if (systemd_allow(unit, property_of(path), set, error) < 0)
		return -1;
	if (settle_list(change, path, value, error) == 0)
		return 0;
	/* With the last limit lifted, systemd may switch the controller off at any moment. */
	if (cpus_empty(set) && value_is_gone(error))
		return 0;
	return -1;
}

int slice_retire(const struct hierarchy *hierarchy, const char *slice, struct error *error)
{
	if (cgroup_is_populated(hierarchy, slice))
		return 0;
	if (systemd_stop(slice, error) < 0 && hierarchy_has(hierarchy, slice))
		return -1;
	if (hierarchy_has(hierarchy, slice))
		return fail(error, "systemd stopped %s, but its cgroup is still there.", slice);
	return 1;
}

int slice_release(const struct change *change, const char *slice, struct error *error)
{
	auto_cgroup_tree struct cgroup_tree tree = {0};

	cgroup_tree_read_outline(change->hierarchy, &tree);
	for_each_item(entry, &tree) {
		bool is_run_scope = cgroup_is_within(entry->name, slice) &&
				    starts_with(cgroup_leaf(entry->name), RUN_SCOPE_PREFIX);

		if (!is_run_scope && !same_text(entry->name, slice))
			continue;
		if (members_let_out(change, entry->name, error) < 0)
			return -1;
	}
	if (members_end_partition(change, slice, error) < 0)
		return -1;
	if (!slice_is_ours(slice) && !notes_have(&change->ledger->started_slices, slice))
		return 0;
	int retired = slice_retire(change->hierarchy, slice, error);

	if (retired == 0 && slice_is_ours(slice))
		notes_add(&change->outcome->lingering, "%s", slice);
	return MIN(retired, 0);
}
