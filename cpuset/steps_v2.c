/* cgroup v2: two top-level groups, which in machine scope are partitions. */
#include "cpuset/steps.h"
#include "machine/groups.h"

/* partition is NULL for a plain cpuset. */
static void plan_group(const struct survey *survey, struct steps *steps, const char *group,
		       const cpus_t *cpus, const cpus_t *mems, const char *partition)
{
	steps_add(steps, STEP_CREATE_GROUP, group);
	/* systemd disables cpuset at the root on each reload, unless a child has it enabled too. */
	steps_add(steps, STEP_GUARD_GROUP, group);
	/* Only a round trip through "member" revives a partition on every kernel. */
	if (partition && survey->rebuild)
		steps_set_group(steps, group, "cpus.partition", "member");
	/* Linux 6.12 takes isolcpus= CPUs only into a partition that is isolated already. */
	if (partition && hwloc_bitmap_intersects(cpus, survey->isolcpus))
		steps_set_group(steps, group, "cpus.partition", partition)->unchecked = true;
	steps_set_group_list(steps, group, "cpus", cpus);
	steps_set_group_list(steps, group, "mems", mems);
	if (partition)
		steps_set_group(steps, group, "cpus.partition", partition);
}

void steps_plan_v2(const struct survey *survey, struct steps *steps)
{
	const struct layout *layout = survey->layout;
	bool machine = survey->machine_scope;

	if (!survey->controller_enabled)
		steps_add(steps, STEP_ENABLE_CONTROLLER, "");
	plan_group(survey, steps, GROUP_WORKER, layout->worker, layout->worker_mems,
		   machine ? "isolated" : NULL);
	plan_group(survey, steps, GROUP_LOAD, layout->load, layout->load_mems,
		   machine && layout_load_is_exclusive(layout) ? "root" : NULL);
}
