#include "machine/groups.h"

#include <sys/stat.h>

json_t *public_spec_read(void)
{
	FILE *file = fopen(PUBLIC_SPEC, "re");
	json_t *document = NULL;
	struct stat status;

	if (!file)
		return NULL;
	if (fstat(fileno(file), &status) == 0 && status.st_uid == 0)
		document = json_loadf(file, 0, NULL);
	fclose(file);
	return document;
}

/* Where no partition is safe, the cgroup itself does not show that its CPUs are reserved. */
static bool is_fenced(const char *group)
{
	auto_json *spec = public_spec_read();

	if (!json_is_true(json_object_get(spec, "fenced")))
		return false;
	for_each_member(partition, json_object_get(spec, "partitions")) {
		if (!same_text(json_get_text(partition, "cgroup"), group))
			continue;
		if (json_is_true(json_object_get(partition, "shares_housekeeping")))
			return false;
		return same_text(json_get_text(partition, "scope"), "machine");
	}
	return false;
}

enum isolation group_isolation(const struct hierarchy *hierarchy, const char *group)
{
	auto_cpus cpus_t *cpus = hierarchy_read_cpus(hierarchy, group, "cpus");

	if (!cpus)
		return ISOLATION_NONE;
	if (hierarchy_reads(hierarchy, group, "cpus.partition", "isolated"))
		return ISOLATION_MACHINE;
	if (hierarchy_reads(hierarchy, group, "cpus.partition", "root"))
		return ISOLATION_MACHINE;
	if (hierarchy_reads(hierarchy, group, "cpu_exclusive", "1"))
		return ISOLATION_MACHINE;
	if (is_fenced(group))
		return ISOLATION_MACHINE;
	return ISOLATION_OWN;
}

/* Each has "name" and "cgroup". Where no spec is public, a worker group stands for itself. */
static json_t *list_partitions(void)
{
	auto_json *spec = public_spec_read();

	if (spec)
		return json_incref(json_object_get(spec, "partitions"));
	return json_pack("[{s:s, s:s}]", "name", "worker", "cgroup", GROUP_WORKER);
}

/* It holds the noisy program, and is no place for a worker. */
static bool is_load(const json_t *partition)
{
	if (json_array_size(json_object_get(partition, "units")) ||
	    *json_get_text(partition, "slice"))
		return false;
	return json_is_true(json_object_get(partition, "balance")) &&
	       !json_object_get(partition, "adopt");
}

static const json_t *partition_holding(json_t *partitions, pid_t tid)
{
	auto_free char *group = cgroup_of_task(tid);

	if (!group || !*group)
		return NULL;
	for_each_member(partition, partitions) {
		if (is_load(partition) || json_is_true(json_object_get(partition, "dormant")))
			continue;
		if (cgroup_is_within(group, json_get_text(partition, "cgroup")))
			return partition;
	}
	return NULL;
}

static const json_t *default_partition(json_t *partitions)
{
	for_each_member(partition, partitions)
		if (same_text(json_get_text(partition, "name"), "worker"))
			return partition;
	if (json_array_size(partitions) == 1)
		return json_array_get(partitions, 0);
	return NULL;
}

cpus_t *partition_cpus_for_task(pid_t tid)
{
	auto_json *partitions = list_partitions();
	const json_t *partition = partition_holding(partitions, tid);
	struct hierarchy hierarchy;
	struct error error;

	if (!partition)
		partition = default_partition(partitions);
	if (!partition || hierarchy_find(&hierarchy, &error) < 0)
		return NULL;
	const char *cgroup = json_get_text(partition, "cgroup");
	auto_cpus cpus_t *cpus = hierarchy_read_cpus(&hierarchy, cgroup, "cpus.exclusive");

	/* A program's own cgroup keeps its cpuset.cpus. */
	if (cpus && !cpus_empty(cpus))
		return TAKE(cpus);
	return hierarchy_read_cpus(&hierarchy, cgroup, "cpus");
}

enum isolation isolation_of_task(pid_t tid)
{
	auto_json *partitions = list_partitions();
	const json_t *partition = partition_holding(partitions, tid);
	auto_cpus cpus_t *cpus = task_affinity(tid);
	struct hierarchy hierarchy;
	struct error error;

	if (partition && hierarchy_find(&hierarchy, &error) == 0)
		return group_isolation(&hierarchy, json_get_text(partition, "cgroup"));
	if (cpus && cpus_count(cpus) == 1)
		return ISOLATION_AFFINITY;
	return ISOLATION_NONE;
}
