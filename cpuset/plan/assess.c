#include "cpuset/plan/assess.h"

#include "base/alloc.h"
#include "base/units.h"
#include "cpuset/plan/planner.h"
#include "machine/groups.h"
#include "spec/program.h"
#include "spec/steering.h"

static cpus_t *housekeeping_cpus(const struct survey *survey, const cpus_t *reserved)
{
	cpus_t *cpus = cpus_without(survey->online, reserved);

	/* Someone else's partition keeps its CPUs. */
	for_each_item(entry, &survey->tree) {
		if (!entry->top_level || journal_owns(&survey->recorded, entry->name))
			continue;
		auto_cpus cpus_t *theirs = cgroup_exclusive_cpus(entry);

		cpus_remove_all(theirs, survey->recorded.touched);
		if (!cpus_overlap(theirs, reserved))
			cpus_remove_all(cpus, theirs);
	}
	return cpus;
}

/* A partition inside another cgroup takes its CPUs without a quarrel with the top level. */
static cpus_t *reserved_at_top(const struct spec *spec)
{
	cpus_t *cpus = cpus_new();

	for_each_item(partition, spec)
		if (partition_is_exclusive(partition) && !partition_is_nested(partition))
			cpus_add_all(cpus, partition->cpus);
	return cpus;
}

static void check_cpus(struct planner *planner)
{
	for_each_item(partition, planner->spec) {
		if (partition->dormant)
			continue;
		if (partition->vcpus_left_out)
			planner_drift(
				planner, NULL,
				"partition %s has too few CPUs for the vCPUs of %s, so %" PRId64
				" of those run outside; give it more CPUs",
				partition->name, partition->adoption.vm, partition->vcpus_left_out)
				->needs_edit = true;
		if (partition_is_load(partition) &&
		    cpus_overlap(partition->cpus, planner->survey->online))
			continue;
		for_each_cpu(cpu, partition->cpus)
			if (!cpus_has(planner->survey->online, cpu))
				planner_drift(planner, partition->cpus,
					      "%s's CPU %d is offline (bring it online first)",
					      partition->name, cpu);
	}
	if (cpus_empty(planner->reserved) || !cpus_empty(planner->fallback))
		return;
	struct drift *drift =
		planner_drift(planner, NULL, "housekeeping has no CPU that the scheduler uses");

	drift->is_fatal = true;
	drift->refusal = must_copy("other partitions and these would leave housekeeping no CPU "
				   "that the scheduler uses. Reserve fewer.");
}

/* A threaded handler follows its IRQ. */
static bool serves_steered_irq(const struct planner *planner, const struct task *task)
{
	int number = task_served_irq(task);

	for_each_item(irq, &planner->survey->irqs)
		if (irq->number == number)
			return partition_steering(planner->spec, irq) != NULL;
	return false;
}

static void plan_threads(struct planner *planner)
{
	for_each_item(thread, &planner->survey->intruding_threads) {
		struct task task = thread->task;
		struct intruder intruder = {
			.kind = INTRUDER_THREAD,
			.id = task.tid,
			.name = task.name,
			.mobility = task.movable ? MOVABLE : IMMOVABLE,
		};

		if (task_served_irq(&task) >= 0 && serves_steered_irq(planner, &task))
			continue;
		planner_intruder(planner, intruder, thread->cpus);
		if (task.movable && cpus_overlap(thread->cpus, planner->reserved))
			planner->moves_pins = true;
	}
	for_each_item(tid, &planner->survey->reset_members) {
		planner_drift(planner, NULL, "process %d has lost the CPUs that it was started on",
			      *tid);
		planner->moves_pins = true;
	}
}

static void sum_up_intruders(struct planner *planner, const struct partition *partition)
{
	const struct intruder *first = NULL;
	size_t count = 0;

	for_each_item(intruder, &planner->difference->intruders) {
		if (intruder->mobility != MOVABLE || !cpus_overlap(intruder->cpus, partition->cpus))
			continue;
		if (!first)
			first = intruder;
		count++;
	}
	if (!first)
		return;
	auto_free char *label = NULL;

	if (first->id < 0)
		label = must_copy(first->name);
	else
		label = must_format("%s %d (%s)", intruder_kind_name(first->kind), first->id,
				    first->name);
	planner_drift(planner, partition->cpus,
		      "%zu movable intruder%s can run on %s's CPUs, such as %s", count,
		      PLURAL(count), partition->name, label);
}

static void plan_enabling(struct planner *planner)
{
	bool enabled = planner->survey->tree.items[0].delegates;

	/* On older kernels, merely switching the controller resets other tasks' pins. */
	if (spec_is_active(planner->spec) && !enabled) {
		steps_add(&planner->phases[PHASE_NARROW], STEP_ENABLE_CONTROLLER, "");
		planner_drift(planner, NULL, "the cpuset controller is off at the root");
		planner->moves_pins = true;
	}
}

static void plan_disabling(struct planner *planner)
{
	bool enabled = planner->survey->tree.items[0].delegates;

	if (!planner->spec->count && enabled && planner->recorded->enabled_controller)
		steps_add(&planner->phases[PHASE_CLOSE], STEP_DISABLE_CONTROLLER, "");
}

static void plan_gathering(struct planner *planner)
{
	for_each_item(name, &planner->survey->scattered) {
		const struct partition *partition = spec_find(planner->spec, *name);
		auto_free char *program = program_describe(partition);

		steps_add(&planner->phases[PHASE_CLOSE], STEP_GATHER, partition->cgroup);
		planner_drift(planner, NULL, "%s has threads on the wrong side of partition %s",
			      program, *name);
		planner->moves_pins = true;
	}
}

/* With memory bound the kernel moves the pages, and gathering moves those of newcomers. */
static bool needs_pages_moved(const struct planner *planner, const struct partition *partition)
{
	const struct partition *before =
		spec_find_cgroup(&planner->recorded->in_force, partition->cgroup);

	if (partition->dormant || partition->binds_memory)
		return false;
	if (cpus_within(planner->survey->tree.items[0].mems, partition->mems))
		return false;
	if (!cgroup_tree_find(&planner->survey->tree, partition->cgroup))
		return false;
	return !before || !cpus_equal(before->mems, partition->mems);
}

/* It is no drift, so it only comes with the steps that give a partition its CPUs. */
static void plan_pages(struct planner *planner)
{
	for_each_item(partition, planner->spec) {
		bool is_carved = false;

		for_each_item(step, &planner->phases[PHASE_CARVE])
			is_carved |= same_text(step->group, partition->cgroup);
		if (is_carved && needs_pages_moved(planner, partition))
			steps_add(&planner->phases[PHASE_TUNE], STEP_MOVE_PAGES, partition->cgroup)
				->nodes = cpus_copy(partition->mems);
	}
}

static bool disturbs_pins(const struct planner *planner)
{
	bool reshapes = false;

	if (planner->moves_pins)
		return true;
	if (!planner->spec->count && planner->recorded->has_pins)
		return true;
	for (enum phase phase = PHASE_RELEASE; phase <= PHASE_WIDEN; phase++)
		reshapes |= planner->phases[phase].count > 0;
	return reshapes &&
	       !(cpus_empty(planner->reserved) && cpus_empty(planner->recorded->touched));
}

/* A partition that went with its cgroup leaves no step, but threads may still lack its CPUs. */
static bool owes_pins(const struct planner *planner)
{
	return planner->recorded->has_pins &&
	       !cpus_within(planner->recorded->touched, planner->reserved);
}

static void put_in_order(struct planner *planner)
{
	struct steps *steps = &planner->difference->steps;
	auto_steps struct steps placing = {0};

	plan_rules(planner, steps, &placing);
	bool with_pins = disturbs_pins(planner);
	bool sweeps = planner->survey->hierarchy.version == 1 && !cpus_empty(planner->reserved);

	if (with_pins)
		steps_add(steps, STEP_SAVE_PINS, NULL);
	for (enum phase phase = 0; phase < PHASE_TUNE; phase++)
		steps_take(steps, &planner->phases[phase]);
	if (with_pins && sweeps)
		steps_add(steps, STEP_SWEEP, GROUP_HOUSEKEEPING);
	if (with_pins || owes_pins(planner))
		steps_add(steps, STEP_APPLY_PINS, NULL);
	steps_take(steps, &planner->phases[PHASE_TUNE]);
	/* Last, as a thread that spins under SCHED_FIFO holds up much of the kernel's work. */
	steps_take(steps, &placing);
}

void difference_find(const struct spec *spec, const struct survey *survey,
		     struct difference *difference)
{
	auto_cpus cpus_t *reserved = spec_reserved(spec);
	auto_cpus cpus_t *at_top = reserved_at_top(spec);
	auto_cpus cpus_t *housekeeping = housekeeping_cpus(survey, reserved);
	auto_cpus cpus_t *fallback = cpus_without(housekeeping, survey->isolcpus);
	auto_json *planned = must(json_object());
	auto_spec struct spec split = {0};
	struct planner planner = {
		.spec = spec,
		.split = &split,
		.survey = survey,
		.recorded = &survey->recorded,
		.difference = difference,
		.reserved = reserved,
		.reserved_at_top = at_top,
		.housekeeping = housekeeping,
		.fallback = fallback,
		.planned = planned,
	};

	*difference = (struct difference){0};
	spec_split(&split, spec);
	check_cpus(&planner);
	plan_groups(&planner);
	plan_enabling(&planner);
	plan_nested(&planner);
	plan_disabling(&planner);
	plan_neighbours(&planner);
	plan_memory(&planner);
	plan_units(&planner);
	plan_gathering(&planner);
	plan_pages(&planner);
	plan_threads(&planner);
	plan_settings(&planner);
	plan_irqs(&planner);
	plan_quiet(&planner);
	plan_restoring(&planner);
	for_each_item(partition, spec)
		if (partition_is_exclusive(partition))
			sum_up_intruders(&planner, partition);
	put_in_order(&planner);
	strings_free(&planner.units_in_use);
}

void assess(const struct state *state, const struct spec *spec, enum survey_depth depth,
	    struct assessment *assessment)
{
	auto_strings struct strings skipped = {0};
	auto_id_set struct id_set clear_threads = {TAKE(assessment->clear_threads.bits)};

	assessment_free(assessment);
	survey_take(state, spec, depth, &clear_threads, &assessment->survey, &skipped);
	difference_find(spec, &assessment->survey, &assessment->difference);
	strings_extend(&assessment->difference.warnings, &skipped);
}

void assessment_free(struct assessment *assessment)
{
	survey_free(&assessment->survey);
	difference_free(&assessment->difference);
	id_set_free(&assessment->clear_threads);
}
