#include "spec/program.h"

#include "base/alloc.h"
#include "base/id_set.h"
#include "machine/containers.h"
#include "machine/systemd_units.h"

#include <fnmatch.h>

#define NEEDS_ADOPTION "it needs a program to adopt. Name one, or leave it out."

static bool adopt_the_same(const struct adoption *left, const struct adoption *right)
{
	bool same_process = left->process.tid && left->process.tid == right->process.tid;

	if (!same_process && !same_text(left->unit, right->unit) &&
	    !same_text(left->container, right->container) && !same_text(left->vm, right->vm))
		return false;
	/* One has the vCPUs, and the other some of the emulator's threads. */
	if (left->vm && !left->threads.count != !right->threads.count)
		return false;
	for_each_item(pattern, &left->threads)
		if (strings_have(&right->threads, *pattern))
			return true;
	return !left->threads.count || !right->threads.count;
}

static bool starts_what_other_has(const struct partition *partition, const struct partition *other)
{
	for_each_item(unit, &partition->units)
		if (strings_have(&other->units, *unit) || same_text(other->adoption.unit, *unit))
			return true;
	return false;
}

bool workloads_clash(const struct partition *partition, const struct partition *other)
{
	if (same_text(partition->slice, other->slice) ||
	    adopt_the_same(&partition->adoption, &other->adoption))
		return true;
	return starts_what_other_has(partition, other) || starts_what_other_has(other, partition);
}

const char *workload_slice_key(const struct partition *partition)
{
	if (partition_key_line(partition, "slice"))
		return "slice";
	return partition_key_line(partition, "units") ? "units" : workload_adoption_key(partition);
}

const char *workload_adoption_key(const struct partition *partition)
{
	if (partition->adoption.vm)
		return "vm";
	if (partition->adoption.container || partition_key_line(partition, "container"))
		return "container";
	return "adopt";
}

static int refuse(const struct spec *spec, const struct partition *partition, const char *key,
		  const char *cause, struct error *error)
{
	error_set(error, true, 0, "%s", cause);
	return spec_blame(spec, partition, key, error);
}

int workload_check(const struct spec *spec, const struct partition *partition, struct error *error)
{
	bool is_adopted = partition_is_adopted(partition);
	const struct adoption *adoption = &partition->adoption;

	if (!!adoption->unit + !!adoption->container + !!adoption->vm > 1)
		return refuse(spec, partition, workload_adoption_key(partition),
			      "a partition takes one of adopt, container and vm. Give each program "
			      "a partition of its own.",
			      error);
	if (adoption->container && adoption->threads.count)
		return refuse(
			spec, partition, "threads",
			"a container is isolated whole. Give some of its threads CPUs of their "
			"own with a rule: a [threads NAME] section, or --pin.",
			error);
	if (is_adopted && (partition->units.count || partition->slice))
		return refuse(
			spec, partition, workload_adoption_key(partition),
			"an adopted program stays in its own cgroup, so its partition can have no "
			"units or slice. Give those a partition of their own.",
			error);
	if (!is_adopted && partition->adoption.threads.count)
		return refuse(spec, partition, "threads", NEEDS_ADOPTION, error);
	if (!is_adopted && partition->adoption.leaves_cgroup)
		return refuse(spec, partition, "leave-cgroup", NEEDS_ADOPTION, error);
	return 0;
}

/* starters leads from each unit so far to the place of the partition that starts it. */
static const struct partition *find_starter(const struct spec *spec, const json_t *starters,
					    const char *unit)
{
	const json_t *place = unit ? json_object_get(starters, unit) : NULL;

	return place ? &spec->items[json_integer_value(place)] : NULL;
}

static const struct partition *find_rival(const struct spec *spec,
					  const struct partition *partition, const json_t *starters)
{
	for_each_item(unit, &partition->units)
		if (find_starter(spec, starters, *unit))
			return find_starter(spec, starters, *unit);
	for (const struct partition *other = spec->items; other < partition; other++) {
		if (same_text(partition->slice, other->slice) ||
		    adopt_the_same(&partition->adoption, &other->adoption))
			return other;
		if (other->adoption.unit && strings_have(&partition->units, other->adoption.unit))
			return other;
	}
	return find_starter(spec, starters, partition->adoption.unit);
}

int workloads_check_apart(const struct spec *spec, struct error *error)
{
	auto_json *starters = must(json_object());

	for_each_item(partition, spec) {
		const struct partition *rival = find_rival(spec, partition, starters);

		if (rival) {
			error_set(error, true, 0,
				  "partition %s has that program or slice already. It can be in "
				  "only one.",
				  rival->name);
			if (!partition->line)
				error_append(error, " Run 'quietcore teardown%s %s' first.",
					     rival->units.count ? " --restart" : "", rival->name);
			return spec_blame(spec, partition, workload_slice_key(partition), error);
		}
		for_each_item(unit, &partition->units)
			json_put(starters, *unit, json_integer(partition - spec->items));
	}
	return 0;
}

/* Its processes are no longer in the unit's cgroup, but in the root and the partition. */
static void add_departed(const struct partition *partition, const struct hierarchy *hierarchy,
			 struct pids *tids)
{
	auto_pids struct pids processes = {0};
	auto_pids struct pids inside = {0};

	hierarchy_threads(hierarchy, partition->cgroup, &inside);
	processes_of_threads(&inside, &processes);
	for_each_item(process, &processes)
		pids_of_threads(*process, tids);
}

/* On v2, a descendant that has been given a cgroup elsewhere is another program. */
static bool is_still_with(const struct partition *partition, const struct hierarchy *hierarchy,
			  pid_t descendant)
{
	const char *origin = partition->adoption.origin;

	if (hierarchy->version == 1 || !origin)
		return true;
	auto_free char *group = cgroup_of_task(descendant);

	if (!group)
		return false;
	if (same_text(group, origin) || cgroup_is_within(group, partition->cgroup))
		return true;
	/* Beside a threaded group at the top, the other threads are in the root. */
	return partition->home == HOME_GROUP && !*group;
}

static void add_process_tree(const struct partition *partition, const struct hierarchy *hierarchy,
			     struct pids *tids)
{
	pid_t process = partition->adoption.process.tid;
	auto_pids struct pids descendants = {0};

	pids_of_threads(process, tids);
	pids_of_descendants(process, &descendants);
	for_each_item(pid, &descendants)
		if (*pid != getpid() && is_still_with(partition, hierarchy, *pid))
			pids_of_threads(*pid, tids);
}

static void add_hosted(const struct partition *partition, const struct hierarchy *hierarchy,
		       struct pids *tids)
{
	const char *origin = partition->adoption.origin;
	auto_strings struct strings cgroups = {0};

	if (!origin)
		return;
	if (partition_is_for_vcpus(partition))
		vm_list_vcpus(hierarchy, origin, &cgroups);
	else
		strings_add(&cgroups, "%s%s", origin, partition->adoption.vm ? "/emulator" : "");
	for_each_item(cgroup, &cgroups)
		unit_threads(*cgroup, tids);
}

void program_threads(const struct partition *partition, const struct hierarchy *hierarchy,
		     struct pids *tids)
{
	const struct adoption *adoption = &partition->adoption;

	if (partition_is_hosted(partition)) {
		add_hosted(partition, hierarchy, tids);
		return;
	}
	if (!adoption->unit) {
		if (process_is_alive(adoption->process))
			add_process_tree(partition, hierarchy, tids);
		return;
	}
	auto_free char *cgroup = unit_cgroup(adoption->unit);

	if (cgroup)
		unit_threads(cgroup, tids);
	if (hierarchy->version == 2 && partition->home == HOME_GROUP && partition->cgroup)
		add_departed(partition, hierarchy, tids);
}

bool program_wants(const struct partition *partition, const struct task *task)
{
	for_each_item(pattern, &partition->adoption.threads)
		if (fnmatch(*pattern, task->name, 0) == 0)
			return true;
	return partition->adoption.threads.count == 0;
}

int refuse_thread_patterns(const char *option, const char *program, const struct strings *patterns,
			   const struct strings *names, struct error *error)
{
	auto_free char *pattern_list = strings_join(patterns, ", ");
	auto_free char *name_list = strings_join(names, ", ");

	return fail_input(error, "%s: no thread of %s matches '%.100s'. It has %s.", option,
			  program, pattern_list, name_list);
}

void program_find_strays(const struct partition *partition, const struct hierarchy *hierarchy,
			 struct strays *strays)
{
	auto_id_set struct id_set members = {0};
	auto_pids struct pids inside = {0};
	auto_pids struct pids tids = {0};
	struct task task;

	program_threads(partition, hierarchy, &tids);
	hierarchy_threads(hierarchy, partition->cgroup, &inside);
	for_each_item(tid, &inside)
		id_set_add(&members, *tid);
	for_each_item(tid, &tids) {
		bool is_inside = id_set_has(&members, *tid);

		if (is_inside && !partition->adoption.threads.count)
			continue;
		if (!task_read(*tid, &task) || task.state == 'Z')
			continue;
		if (program_wants(partition, &task) != is_inside)
			*LIST_ADD(is_inside ? &strays->inside : &strays->outside) = *tid;
	}
}

void strays_free(struct strays *strays)
{
	pids_free(&strays->outside);
	pids_free(&strays->inside);
}

const char *program_where_listed(const struct partition *partition)
{
	if (partition->adoption.container)
		return " 'sudo podman ps' and 'sudo docker ps' list those that are. Name a "
		       "rootless "
		       "one by its PID.";
	return partition->adoption.vm ? " 'sudo virsh list' has those that are." : "";
}

char *program_describe(const struct partition *partition)
{
	const struct adoption *adoption = &partition->adoption;

	if (adoption->unit)
		return must_copy(adoption->unit);
	if (adoption->container)
		return must_format("container %s", adoption->container);
	if (adoption->vm)
		return must_format("virtual machine %s", adoption->vm);
	return must_format("process %d (%s)", adoption->process.tid,
			   adoption->process_name ? adoption->process_name : "");
}
