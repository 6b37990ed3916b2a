/* A top-level systemd slice: one of ours, or the one that the spec names. */
#include "base/alloc.h"
#include "cpuset/home/home.h"
#include "cpuset/home/members.h"
#include "cpuset/write/systemd.h"
#include "cpuset/write/unit_files.h"
#include "machine/cgroup_tree.h"
#include "machine/groups.h"
#include "machine/systemd_units.h"

static int take(const struct change *change, const char *slice, struct error *error)
{
	if (!hierarchy_has(change->hierarchy, slice))
		journal_add(change->journal, RECORD_STARTED, slice);
	if (change_commit(change, error) < 0)
		return -1;
	return systemd_start(slice, error);
}

/* Units and containers stay. The slice itself can stop only once no unit requires it. */
static int release(const struct change *change, const char *slice, struct error *error)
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
	auto_free char *kernels = must_format("%s/" KERNEL_THREADS_GROUP, slice);

	if (cgroup_tree_find(&tree, kernels) && members_remove_group(change, kernels, error) < 0)
		return -1;
	return members_end_partition(change, slice, error);
}

/* A task in a slice's own cgroup would keep services from starting there. */
static int enter(const struct hierarchy *hierarchy, const char *slice, struct error *error)
{
	(void)hierarchy;
	return systemd_make_scope(RUN_SCOPE_PREFIX, slice, getpid(), error);
}

static void list_files(const struct partition *partition, const cpus_t *nodes,
		       struct unit_files *files)
{
	const char *slice = partition->cgroup;

	(void)nodes;
	for_each_item(unit, &partition->units)
		*LIST_ADD(files) =
			(struct unit_file){drop_in_path(*unit), drop_in_for_slice(slice)};
	if (slice_is_ours(slice))
		return;
	/* Its owner's own settings would come back with the next daemon-reload. */
	auto_free char *cpus = cpus_to_list(partition->cpus);
	auto_free char *mems = partition->binds_memory ? cpus_to_list(partition->mems) : NULL;

	*LIST_ADD(files) =
		(struct unit_file){drop_in_path(slice), drop_in_for_limits(slice, cpus, mems)};
}

const struct home home_slice = {
	.is_unit = true,
	.taking = "have systemd start",
	.releasing = "end the partition, and stop the slice if nothing needs it:",
	.take = take,
	.release = release,
	.enter = enter,
	.list_files = list_files,
};
