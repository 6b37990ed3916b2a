/* The steps that move interrupts off the partitions, or steer them onto one. */
#include "base/alloc.h"
#include "cpuset/plan/planner.h"
#include "machine/irqbalance.h"
#include "spec/steering.h"

/* Whether the IRQ is not where spec wants it. */
static bool breaches(const struct spec *spec, const cpus_t *reserved, const struct irq *irq)
{
	const struct partition *target = partition_steering(spec, irq);

	if (target)
		return !cpus_within(irq->cpus, target->cpus);
	return cpus_overlap(irq->cpus, reserved);
}

static enum mobility mobility_of(const struct planner *planner, const struct irq *irq)
{
	if (irq->read_only || id_set_has(&planner->recorded->stuck_irqs, irq->number))
		return IMMOVABLE;
	if (!*irq->name && id_set_has(&planner->recorded->deaf_irqs, irq->number))
		return IMMOVABLE;
	if (!planner->survey->knows_stuck_irqs || cpus_empty(planner->reserved))
		return MOBILITY_UNKNOWN;
	return MOVABLE;
}

static void list_as_intruder(struct planner *planner, const struct irq *irq,
			     const struct partition *target)
{
	auto_cpus cpus_t *reach = cpus_copy(irq->cpus);
	struct intruder intruder = {
		.kind = INTRUDER_IRQ,
		.id = irq->number,
		.name = irq->name,
		.mobility = mobility_of(planner, irq),
	};

	if (target)
		cpus_remove_all(reach, target->cpus);
	planner_intruder(planner, intruder, reach);
}

static void note_unsteerable(struct planner *planner, const struct irq *irq,
			     const struct partition *target)
{
	if (!partition_numbers_irq(target, irq)) {
		strings_add(&planner->difference->warnings,
			    "IRQ %d (%s) stays on CPUs %s: the kernel will not move it onto %s.",
			    irq->number, irq->name, CPUS_TEXT(irq->cpus), target->name);
		return;
	}
	struct drift *drift = planner_drift(planner, NULL, "IRQ %d (%s) cannot be steered onto %s",
					    irq->number, irq->name, target->name);

	drift->refusal = must_format("cannot steer IRQ %d (%s) onto %s: the kernel will not move "
				     "it. Remove it from irqs.",
				     irq->number, irq->name, target->name);
}

static char *wanted_cpus(const struct planner *planner, const struct irq *irq,
			 const struct partition *target, const char *original)
{
	const struct survey *survey = planner->survey;
	auto_cpus cpus_t *steered =
		target ? steering_cpus(planner->spec, &survey->irqs, irq, &survey->ranks) : NULL;

	if (steered)
		return cpus_to_list(steered);
	auto_cpus cpus_t *owed = cpus_from_list_or_empty(original);

	/* The kernel spread it everywhere when the last of its own CPUs went offline. */
	if (!cpus_overlap(owed, planner->survey->online) &&
	    cpus_overlap(irq->cpus, planner->reserved))
		return cpus_to_list(planner->fallback);
	return planner_avoiding(planner, VALUE_LIST, original, planner->reserved);
}

static void leave_alone(struct planner *planner, const struct irq *irq, const char *path,
			const struct partition *target)
{
	planner_mark_planned(planner, path);
	if (!breaches(planner->spec, planner->reserved, irq))
		return;
	if (id_set_has(&planner->recorded->stuck_irqs, irq->number))
		id_set_add(&planner->difference->stuck_irqs, irq->number);
	if (target && mobility_of(planner, irq) == IMMOVABLE &&
	    !id_set_has(&planner->recorded->deaf_irqs, irq->number))
		note_unsteerable(planner, irq, target);
}

static void plan_irq(struct planner *planner, const struct irq *irq, const cpus_t *was_reserved)
{
	const struct partition *target = partition_steering(planner->spec, irq);
	auto_free char *path = irq_path(irq->number);

	list_as_intruder(planner, irq, target);
	if (!cpus_empty(planner->reserved) && mobility_of(planner, irq) != MOVABLE) {
		leave_alone(planner, irq, path, target);
		return;
	}
	bool breached = breaches(planner->spec, planner->reserved, irq);
	bool overridden = breached && breaches(&planner->recorded->in_force, was_reserved, irq);
	auto_free char *current = cpus_to_list(irq->cpus);
	const char *original = planner_original(planner, path, current, overridden);
	auto_free char *wanted = wanted_cpus(planner, irq, target, original);
	struct assignment assignment = {path, VALUE_LIST, current, original, .wanted = wanted};
	struct set_step *step =
		planner_set(planner, breached && !target ? PHASE_CLEAR : PHASE_SETTLE, &assignment);

	if (!step)
		return;
	step->irq = irq->number;
	step->required = target && partition_numbers_irq(target, irq);
	if (target || !breached)
		planner_drift(planner, NULL, "IRQ %d (%s) is on CPUs %s instead of %s", irq->number,
			      irq->name, current, wanted);
}

static char *wanted_bans(const struct planner *planner, const char *original)
{
	auto_cpus cpus_t *cpus = bans_cpus(original);
	auto_id_set struct id_set irqs = {0};

	cpus_add_all(cpus, planner->reserved);
	id_set_add_list(&irqs, bans_irq_list(original));
	for_each_item(irq, &planner->survey->irqs)
		if (partition_steering(planner->spec, irq))
			id_set_add(&irqs, irq->number);
	auto_free char *irq_list = id_set_to_list(&irqs);

	return irqbalance_bans(cpus, irq_list);
}

static void plan_bans(struct planner *planner)
{
	const struct bans *running = &planner->survey->irqbalance;
	const struct bans *recorded = &planner->recorded->bans;

	if (!running->pid)
		return;
	bool was_told = recorded->pid == running->pid;
	const char *original = was_told ? recorded->original : running->original;
	auto_free char *wanted = wanted_bans(planner, original);

	if (same_text(wanted, was_told ? recorded->told : original))
		return;
	enum phase phase = cpus_empty(planner->reserved) ? PHASE_SETTLE : PHASE_CLEAR;

	steps_add(&planner->phases[phase], STEP_BAN, NULL)->ban =
		(struct ban_step){running->pid, TAKE(wanted), must_copy(original)};
	planner_drift(planner, NULL, "irqbalance has not been told which CPUs to leave alone");
}

void plan_irqs(struct planner *planner)
{
	auto_cpus cpus_t *was_reserved = spec_reserved(&planner->recorded->in_force);

	plan_bans(planner);
	for_each_item(irq, &planner->survey->irqs)
		plan_irq(planner, irq, was_reserved);
}
