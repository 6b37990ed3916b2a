#include "cpuset/health.h"

#include "base/alloc.h"
#include "base/units.h"
#include "cpuset/knobs.h"
#include "cpuset/survey.h"
#include "machine/groups.h"

static void check_cpus(const struct partition *partition, const char *group, const cpus_t *cpus,
		       struct notes *problems)
{
	auto_cpus cpus_t *effective = hierarchy_effective_cpus(&partition->hierarchy, group);

	if (!effective)
		notes_add(problems, "cpuset /%s is gone", group);
	else if (!hwloc_bitmap_isequal(effective, cpus))
		notes_add(problems, "cpuset /%s has CPUs %s instead of %s", group,
			  CPUS_TEXT(effective), CPUS_TEXT(cpus));
}

static void check_value(const struct partition *partition, const char *group, const char *file,
			const char *expected, struct notes *problems)
{
	auto_free char *value = hierarchy_read(&partition->hierarchy, group, file);

	if (value && !same_text(value, expected))
		notes_add(problems, "%s of cpuset /%s reads '%s' instead of '%s'", file, group,
			  value, expected);
}

static void check_exclusive(const struct partition *partition, struct notes *problems)
{
	const struct layout *layout = &partition->layout;

	if (partition->hierarchy.version == 1) {
		check_value(partition, GROUP_WORKER, "cpu_exclusive", "1", problems);
		check_value(partition, GROUP_WORKER, "sched_load_balance", "0", problems);
		check_value(partition, "", "sched_load_balance", "0", problems);
		return;
	}
	/* The partition file alone can say "isolated" of CPUs that are shared again. */
	auto_cpus cpus_t *shared =
		hierarchy_effective_cpus(&partition->hierarchy, "") ?: cpus_new();

	check_value(partition, GROUP_WORKER, "cpus.partition", "isolated", problems);
	if (layout_load_is_exclusive(layout))
		check_value(partition, GROUP_LOAD, "cpus.partition", "root", problems);
	hwloc_bitmap_and(shared, shared, layout->worker);
	if (!cpus_empty(shared))
		notes_add(problems, "the root cgroup can use the worker's CPUs %s",
			  CPUS_TEXT(shared));
}

static void name_rivals(const struct partition *partition, struct notes *problems)
{
	auto_cpus cpus_t *reserved = layout_reserved(&partition->layout);
	auto_cgroup_tree struct cgroup_tree tree;

	hierarchy_tree(&partition->hierarchy, &tree);
	for_each_item(entry, &tree)
		if (entry->top_level &&
		    cgroup_is_in_the_way(entry, partition->hierarchy.version, reserved))
			notes_add(problems,
				  "cgroup /%s overlaps the reserved CPUs (cpuset.cpus is %s)",
				  entry->name, CPUS_TEXT(entry->claimed));
}

void health_check_groups(const struct partition *partition, struct health *health)
{
	auto_cpus cpus_t *online = cpus_read("/sys/devices/system/cpu", "online");
	const struct layout *layout = &partition->layout;
	struct notes *problems = &health->problems;

	if (partition->stale)
		notes_add(problems, "the journal is stale: %s", partition->stale);
	if (partition->scope == ISOLATION_NONE)
		return;
	for_each_cpu(cpu, layout->worker)
		if (online && !cpus_has(online, cpu))
			notes_add(problems, "the worker's CPU %d is offline", cpu);
	auto_cpus cpus_t *load = cpus_common(layout->load, online ?: layout->load);

	check_cpus(partition, GROUP_WORKER, layout->worker, problems);
	check_cpus(partition, GROUP_LOAD, load, problems);
	if (partition->scope != ISOLATION_MACHINE)
		return;
	check_exclusive(partition, problems);
	if (problems->count)
		name_rivals(partition, problems);
}

/* Takes over name. */
static void add_intruder(struct health *health, enum intruder_kind kind, int id, char *name,
			 enum mobility mobility)
{
	*LIST_ADD(&health->intruders) = (struct intruder){kind, id, name, mobility};
}

/* cpus is scratch space. */
static bool intrudes(const struct partition *partition, pid_t tid, cpus_t *cpus, struct task *task)
{
	return task_read_affinity(tid, cpus) &&
	       hwloc_bitmap_intersects(cpus, partition->layout.worker) && task_read(tid, task) &&
	       task->state != 'Z';
}

static void find_threads(const struct partition *partition, struct health *health)
{
	auto_pids struct pids tids = {0}, suspects = {0};
	auto_cgroup_tree struct cgroup_tree tree;
	auto_cpus cpus_t *cpus = cpus_new();
	struct task task;

	hierarchy_tree(&partition->hierarchy, &tree);
	for_each_item(entry, &tree)
		if (!cgroup_is_within(entry->name, GROUP_WORKER))
			hierarchy_threads(&partition->hierarchy, entry->name, &tids);
	for_each_item(tid, &tids) {
		if (!intrudes(partition, *tid, cpus, &task))
			continue;
		if (task.movable && partition->scope == ISOLATION_MACHINE)
			*LIST_ADD(&suspects) = *tid;
		else
			add_intruder(health, INTRUDER_THREAD, *tid, must_copy(task.name),
				     task.movable ? MOVABLE : IMMOVABLE);
	}
	/* Look twice: a kernel thread is unbound as it starts, and a child may be joining the
	 * worker. */
	if (suspects.count)
		pause_ns(50 * NS_PER_MS);
	for_each_item(tid, &suspects) {
		auto_free char *group = group_of_task(*tid);

		if (group && !cgroup_is_within(group, GROUP_WORKER) &&
		    intrudes(partition, *tid, cpus, &task))
			add_intruder(health, INTRUDER_THREAD, *tid, must_copy(task.name),
				     task.movable ? MOVABLE : IMMOVABLE);
	}
}

static void find_irqs(const struct partition *partition, struct health *health)
{
	auto_irqs struct irqs irqs;

	irqs_read("", &irqs);
	for_each_item(irq, &irqs) {
		if (!hwloc_bitmap_intersects(irq->cpus, partition->layout.worker))
			continue;
		enum mobility mobility = MOBILITY_UNKNOWN;

		if (irq_is_read_only("", irq->number))
			mobility = IMMOVABLE;
		else if (partition->stuck_irqs && partition->scope == ISOLATION_MACHINE)
			mobility =
				cpus_has(partition->stuck_irqs, irq->number) ? IMMOVABLE : MOVABLE;
		add_intruder(health, INTRUDER_IRQ, irq->number, irq_name("", irq->number),
			     mobility);
	}
}

static void find_settings(const struct partition *partition, struct health *health)
{
	const cpus_t *worker = partition->layout.worker;
	auto_notes struct notes skipped = {0};
	struct knob_readings readings;

	knobs_read("", &(struct knob_choice){.machine_scope = true}, worker, &readings, &skipped);
	for_each_item(reading, &readings) {
		auto_cpus cpus_t *cpus = setting_to_cpus(reading->knob->type, reading->current);

		if (cpus && hwloc_bitmap_intersects(cpus, worker))
			add_intruder(health, INTRUDER_SETTING, UNAVAILABLE,
				     must_copy(reading->knob->name), MOVABLE);
	}
	knob_readings_free(&readings);
}

void health_check_intruders(const struct partition *partition, struct health *health)
{
	const struct intruder *first = NULL;
	size_t movable = 0;

	find_threads(partition, health);
	find_irqs(partition, health);
	find_settings(partition, health);
	for_each_item(intruder, &health->intruders)
		if (intruder->mobility == MOVABLE && !movable++)
			first = intruder;
	if (!first || partition->scope != ISOLATION_MACHINE)
		return;
	auto_free char *label = first->id < 0
					? must_copy(first->name)
					: must_format("%s %d (%s)", intruder_kind_name(first->kind),
						      first->id, first->name);

	notes_add(&health->problems,
		  "%zu movable intruder%s can run on the worker's CPUs, such as %s", movable,
		  PLURAL(movable), label);
}

void health_check(const struct partition *partition, struct health *health)
{
	health_check_groups(partition, health);
	if (partition->scope == ISOLATION_MACHINE)
		health_check_intruders(partition, health);
}

void health_free(struct health *health)
{
	for_each_item(intruder, &health->intruders)
		free(intruder->name);
	free(health->intruders.items);
	notes_free(&health->problems);
	*health = (struct health){0};
}

const char *intruder_kind_name(enum intruder_kind kind)
{
	static const char *const names[] = {"thread", "irq", "setting"};

	return names[kind];
}
