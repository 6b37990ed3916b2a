#include "cpuset/survey.h"

#include "base/file.h"
#include "machine/groups.h"

#include <sys/stat.h>

/* The kernel gives its first namespaces fixed inode numbers. */
#define FIRST_PID_NAMESPACE 0xeffffffcU
#define FIRST_CGROUP_NAMESPACE 0xeffffffbU

#define USE_AFFINITY " Plain affinity still works: give --cpus to run or measure."

static bool is_in_namespace(const char *path, ino_t first)
{
	struct stat file;

	return stat(path, &file) == 0 && file.st_ino != first;
}

int survey_check_host(const struct hierarchy *hierarchy, enum isolation scope, struct error *error)
{
	/* Only the true root lacks cgroup.type on v2, and only it has release_agent on v1. */
	bool nested = hierarchy->version == 2 ? file_exists("%s/cgroup.type", hierarchy->mount)
					      : !file_exists("%s/release_agent", hierarchy->mount);
	auto_pids struct pids residents = {0};

	if (access(hierarchy->mount, W_OK) < 0 && errno == EROFS)
		return fail(
			error,
			"cannot make cpusets: %s is read-only, as in most containers." USE_AFFINITY,
			hierarchy->mount);
	if (scope == ISOLATION_MACHINE &&
	    (nested || is_in_namespace("/proc/self/ns/pid", FIRST_PID_NAMESPACE) ||
	     is_in_namespace("/proc/self/ns/cgroup", FIRST_CGROUP_NAMESPACE)))
		return fail(error, "machine scope needs the whole machine, and this is a "
				   "container. Run it on the host, or use --scope own.");
	if (nested && hierarchy->version == 2)
		hierarchy_threads(hierarchy, "", &residents);
	if (residents.count)
		return fail(
			error,
			"cannot make cpusets: this container's processes are in its top cgroup, "
			"and cgroup v2 then allows no child groups with cpuset." USE_AFFINITY);
	return 0;
}

static bool is_ours(const struct cgroup_entry *entry)
{
	return group_is_partition(entry->name) || cgroup_is_within(entry->name, GROUP_HOUSEKEEPING);
}

bool cgroup_is_in_the_way(const struct cgroup_entry *entry, int version, const cpus_t *cpus)
{
	/* On v2 the kernel narrows deeper groups by itself, and widens them again. */
	return !is_ours(entry) && (entry->top_level || version == 1) &&
	       hwloc_bitmap_intersects(entry->claimed, cpus);
}

/* Someone else's partition keeps its CPUs. */
static int widen_housekeeping(const struct survey *survey, struct layout *layout,
			      struct error *error)
{
	auto_cpus cpus_t *reserved = layout_reserved(layout);
	bool load_shares = !layout_load_is_exclusive(layout);

	hwloc_bitmap_andnot(layout->housekeeping, survey->tree.items[0].effective, reserved);
	for_each_item(entry, &survey->tree)
		if (entry->top_level && !is_ours(entry) &&
		    !hwloc_bitmap_intersects(entry->claimed, reserved) &&
		    hierarchy_reads(survey->hierarchy, entry->name, "cpu_exclusive", "1"))
			hwloc_bitmap_andnot(layout->housekeeping, layout->housekeeping,
					    entry->claimed);
	if (hwloc_bitmap_isincluded(layout->housekeeping, survey->isolcpus))
		return fail_input(error, "other partitions and this one would leave housekeeping "
					 "no CPU that the scheduler uses.");
	if (load_shares)
		hwloc_bitmap_and(layout->load, layout->load, layout->housekeeping);
	return 0;
}

int survey_take(struct survey *survey, const struct topology *topology,
		const struct hierarchy *hierarchy, struct layout *layout,
		const struct knob_choice *choice, struct notes *notes, struct error *error)
{
	*survey = (struct survey){
		.hierarchy = hierarchy,
		.layout = layout,
		.isolcpus = topology->isolcpus,
		.machine_scope = choice->machine_scope,
		.controller_enabled = hierarchy_delegates(hierarchy, ""),
		.root_mems = hierarchy_read(hierarchy, "", "mems"),
		.root_balanced = hierarchy_reads(hierarchy, "", "sched_load_balance", "1"),
	};
	knobs_read(topology->root, choice, layout->worker, &survey->knobs, notes);
	if (!survey->machine_scope)
		return 0;
	hierarchy_tree(hierarchy, &survey->tree);
	irqs_read(topology->root, &survey->irqs);
	return widen_housekeeping(survey, layout, error);
}

void survey_free(struct survey *survey)
{
	free(survey->root_mems);
	cgroup_tree_free(&survey->tree);
	irqs_free(&survey->irqs);
	knob_readings_free(&survey->knobs);
}
