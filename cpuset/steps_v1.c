/* cgroup v1 has no partitions: everything else is swept into a housekeeping cpuset instead. */
#include "base/alloc.h"
#include "cpuset/steps.h"
#include "machine/groups.h"

static void plan_group(struct steps *steps, const char *group, const cpus_t *cpus,
		       const cpus_t *mems)
{
	steps_add(steps, STEP_CREATE_GROUP, group);
	steps_set_group_list(steps, group, "cpus", cpus);
	steps_set_group_list(steps, group, "mems", mems);
}

void steps_plan_v1(const struct survey *survey, struct steps *steps)
{
	const struct layout *layout = survey->layout;
	auto_cpus cpus_t *all_mems = cpus_from_list(survey->root_mems) ?: cpus_new();

	if (survey->machine_scope) {
		plan_group(steps, GROUP_HOUSEKEEPING, layout->housekeeping, all_mems);
		steps_add(steps, STEP_SWEEP, GROUP_HOUSEKEEPING);
	}
	plan_group(steps, GROUP_LOAD, layout->load, layout->load_mems);
	plan_group(steps, GROUP_WORKER, layout->worker, layout->worker_mems);
	if (!survey->machine_scope)
		return;
	steps_set_group(steps, GROUP_WORKER, "cpu_exclusive", "1");
	steps_set_group(steps, GROUP_WORKER, "sched_load_balance", "0");
	/* While the root balances, it does so across every CPU. */
	if (survey->root_balanced)
		steps_set(steps, hierarchy_path(survey->hierarchy, "", "sched_load_balance"),
			  SETTING_TEXT, must_copy("0"));
}
