/* The program's own cgroup. Nothing moves, so its manager and its limits see no change. */
#include "base/alloc.h"
#include "cpuset/home/home.h"
#include "cpuset/home/members.h"
#include "cpuset/write/systemd.h"
#include "cpuset/write/unit_files.h"
#include "machine/cgroup_tree.h"
#include "machine/systemd_units.h"

#include <sys/stat.h>

static char *admit(const struct partition *partition, const struct site *site, struct error *error)
{
	const struct state *state = site->state;
	auto_free char *type = hierarchy_read(&state->hierarchy, site->cgroup, "cpus.partition");
	struct task stranger = {.name = ""};

	(void)partition;
	if (home_check_nesting(site, error) < 0)
		return NULL;
	if (site->stranger) {
		task_read(site->stranger, &stranger);
		error_set(error, false, 0,
			  "%s shares cgroup /%s with others, such as process %d (%s).",
			  site->program, site->cgroup, site->stranger, stranger.name);
		return NULL;
	}
	if (type && !same_text(type, "member") && !journal_owns(&state->recorded, site->cgroup)) {
		error_set(error, false, 0, "someone has made the cgroup of %s a partition already.",
			  site->program);
		return NULL;
	}
	return must_copy(site->cgroup);
}

/* systemd makes a unit's cgroup only as it starts the program, and uses one that it finds. */
static int take(const struct change *change, const char *cgroup, struct error *error)
{
	auto_free char *path = must_format("%s/%s", change->hierarchy->mount, cgroup);
	auto_free char *parent = cgroup_parent(cgroup);
	auto_free char *slice = slice_of_cgroup(cgroup);

	if (hierarchy_has(change->hierarchy, cgroup) || !cgroup_is_system_unit(cgroup))
		return 0;
	if (!hierarchy_has(change->hierarchy, parent) && systemd_start(slice, error) < 0)
		return -1;
	if (mkdir(path, 0755) < 0 && errno != EEXIST)
		return fail_errno(error, "cannot create cgroup /%s", cgroup);
	return 0;
}

static int release(const struct change *change, const char *cgroup, struct error *error)
{
	auto_free char *path = must_format("%s/%s", change->hierarchy->mount, cgroup);

	if (members_end_partition(change, cgroup, error) < 0 && !value_is_gone(error))
		return -1;
	if (!cgroup_is_system_unit(cgroup) || !hierarchy_has(change->hierarchy, cgroup) ||
	    cgroup_is_populated(change->hierarchy, cgroup))
		return 0;
	auto_json *unit = systemd_describe(cgroup_leaf(cgroup), error);

	/* It was made for a start that has not come. One that is due would fail without it. */
	if (unit && json_get_number(unit, "Job") < 1 && !*json_get_text(unit, "ControlGroup"))
		rmdir(path);
	return 0;
}

/*
 * A unit of ours beside the program's does two jobs. It runs before each start of that unit, and
 * its own need of cpuset keeps systemd from disabling the controller in their slice.
 */
static void list_files(const struct partition *partition, const cpus_t *nodes,
		       struct unit_files *files)
{
	auto_free char *cgroup = system_unit_above(partition->cgroup);

	/* An engine's unit has Delegate=, and so needs cpuset itself. */
	if (!cgroup || partition_is_hosted(partition) ||
	    (partition->dormant && !partition->adoption.unit))
		return;
	auto_free char *helper = helper_unit_name(partition->name);
	auto_free char *slice = slice_of_cgroup(cgroup);
	auto_free char *list = cpus_to_list(nodes);

	*LIST_ADD(files) = (struct unit_file){
		unit_path(helper), helper_unit_text(partition->adoption.quietcore, slice, list)};
	*LIST_ADD(files) =
		(struct unit_file){drop_in_path(cgroup_leaf(cgroup)), drop_in_for_helper(helper)};
}

const struct home home_in_place = {
	.taking = "make a partition of the program's own cgroup,",
	.releasing = "end the partition of",
	.admit = admit,
	.take = take,
	.release = release,
	.enter = home_enter_directly,
	.list_files = list_files,
};
