#include "machine/groups.h"

#include "base/file.h"
#include "machine/tasks.h"

#include <limits.h>
#include <mntent.h>

char *group_read(const char *group, const char *name)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char buffer[PATH_MAX], *text = NULL;
	struct mntent mount;

	if (!mounts)
		return NULL;
	while (!text && getmntent_r(mounts, &mount, buffer, sizeof(buffer)))
		if (starts_with(mount.mnt_type, "cgroup") || same_text(mount.mnt_type, "cpuset"))
			text = file_read("%s/%s/%s%s", mount.mnt_dir, group,
					 hasmntopt(&mount, "noprefix") ? "" : "cpuset.", name);
	endmntent(mounts);
	return text;
}

cpus_t *group_cpus(const char *group)
{
	auto_free char *text = group_read(group, "cpus");

	return cpus_from_list(text);
}

enum isolation group_isolation(void)
{
	auto_cpus cpus_t *cpus = group_cpus(GROUP_WORKER);
	auto_free char *partition = group_read(GROUP_WORKER, "cpus.partition");
	auto_free char *exclusive = group_read(GROUP_WORKER, "cpu_exclusive");

	if (!cpus)
		return ISOLATION_NONE;
	return same_text(partition, "isolated") || same_text(exclusive, "1") ? ISOLATION_MACHINE
									     : ISOLATION_OWN;
}

char *group_of_task(pid_t tid)
{
	auto_free char *text = file_read("/proc/%d/task/%d/cgroup", tid, tid);
	const char *unified = NULL;

	if (!text)
		return NULL;
	for_each_line(line, text) {
		char *path = strstr(line, ":/");

		if (!path)
			continue;
		*path = '\0';
		if (same_text(line, "0:"))
			unified = path + 2;
		else if (strstr(line, ":cpuset") || strstr(line, ",cpuset"))
			return strdup(path + 2);
	}
	return strdup(unified ?: "");
}

bool group_is_partition(const char *group)
{
	return group && (starts_with(group, GROUP_WORKER) || starts_with(group, GROUP_LOAD));
}

enum isolation isolation_of_task(pid_t tid)
{
	auto_free char *group = group_of_task(tid);
	auto_cpus cpus_t *cpus = task_affinity(tid);

	if (same_text(group, GROUP_WORKER))
		return group_isolation();
	return cpus && cpus_count(cpus) == 1 ? ISOLATION_AFFINITY : ISOLATION_NONE;
}

void groups_lend_cpus(struct topology *topology)
{
	static const char *const groups[] = {GROUP_WORKER, GROUP_LOAD};
	auto_free char *ours = group_of_task(getpid());

	if (!topology_is_this_machine(topology))
		return;
	if (group_is_partition(ours) || same_text(ours, GROUP_HOUSEKEEPING))
		hwloc_bitmap_copy(topology->allowed, topology->online);
	for (size_t i = 0; i < COUNT_OF(groups); i++) {
		auto_cpus cpus_t *cpus = group_cpus(groups[i]);

		if (cpus)
			hwloc_bitmap_or(topology->allowed, topology->allowed, cpus);
	}
	hwloc_bitmap_and(topology->allowed, topology->allowed, topology->online);
}
