/* The steps that give threads what their rules say, and that free them again. */
#include "base/alloc.h"
#include "base/units.h"
#include "cpuset/plan/planner.h"

static void check_rule(struct planner *planner, const struct thread_placement *placement,
		       const struct rule *rule)
{
	const struct partition *partition = placement->partition;
	const struct ruled_thread *first = NULL;
	size_t count = 0;
	size_t surplus = 0;

	for_each_item(thread, &placement->threads) {
		if (thread->rule != rule)
			continue;
		count++;
		surplus += thread->is_surplus;
		if (thread->is_surplus && !first)
			first = thread;
	}
	if (!first)
		return;
	planner_drift(
		planner, NULL,
		"rule %s matches %zu thread%s, and partition %s has a CPU for %zu of them, so "
		"%s[%d]%s run%s as if no rule named %s; give it more CPUs, or match fewer threads",
		rule->name, count, PLURAL(count), partition->name, count - surplus,
		first->task.name, first->task.tid, surplus > 1 ? " and others" : "",
		surplus > 1 ? "" : "s", surplus > 1 ? "them" : "it")
		->needs_edit = true;
}

/* Gives whether there is any such change. */
static bool note_changes(struct planner *planner, bool frees)
{
	const struct thread_change *first = NULL;
	size_t count = 0;

	for_each_item(change, &planner->survey->threads.changes) {
		if (change->frees != frees || !(change->is_drift || change->sets_cpus))
			continue;
		planner->moves_pins |= change->cgroup != NULL;
		first = first ?: change;
		count++;
	}
	if (first)
		planner_drift(planner, NULL, "%zu thread%s, such as %s[%d], %s", count,
			      PLURAL(count), first->task.name, first->task.tid,
			      frees ? "still with the CPUs or the priority of a rule that is gone"
				    : "without the CPUs or the priority that the rules give");
	return first != NULL;
}

static void list_rules(const struct spec *spec, struct strings *lines)
{
	for_each_item(partition, spec) {
		for_each_item(rule, &partition->rules) {
			auto_free char *text = rule_describe(rule);

			if (!partition->dormant)
				strings_add(lines, "place the threads of rule %s in %s (%s)",
					    rule->name, partition->name, text);
		}
	}
}

void plan_rules(struct planner *planner, struct steps *first, struct steps *last)
{
	auto_strings struct strings lines = {0};
	/* Any other step may bring threads in, or reset their CPUs. */
	bool is_due = planner->moves_pins;

	for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
		is_due |= planner->phases[phase].count > 0;
	if (note_changes(planner, true))
		steps_add(first, STEP_FREE_THREADS, NULL);
	is_due |= note_changes(planner, false) || first->count;
	for_each_item(placement, &planner->survey->threads.placements)
		for_each_item(rule, &placement->partition->rules)
			check_rule(planner, placement, rule);
	list_rules(planner->spec, &lines);
	if (is_due && lines.count)
		steps_add(last, STEP_PLACE_THREADS, NULL)->rules = strings_copy(&lines);
}
