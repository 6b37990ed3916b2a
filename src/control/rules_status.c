#include "control/rules_status.h"

#include "base/alloc.h"

static json_t *thread_json(const struct ruled_thread *thread, bool knows_pins)
{
	json_t *object = json_object();
	struct policy policy;
	bool is_fifo = policy_read(thread->task.tid, &policy) &&
		       (policy.kind & ~SCHED_RESET_ON_FORK) == SCHED_FIFO;

	json_put(object, "tid", json_integer(thread->task.tid));
	json_put(object, "name", json_text(thread->task.name));
	json_put(object, "cpus", json_cpus(thread->now));
	json_put(object, "fifo", is_fifo ? json_integer(policy.priority) : json_null());
	json_put(object, "pinned_itself",
		 knows_pins ? json_boolean(thread->stays && !thread->task.kernel &&
					   !thread->task.user_worker)
			    : json_null());
	return object;
}

static json_t *rule_json(const struct rule *rule, const struct thread_placement *placement,
			 bool knows_pins)
{
	static const struct ruled_threads none;
	const struct ruled_threads *threads = placement ? &placement->threads : &none;
	auto_free char *text = rule_describe(rule);
	json_t *object = json_object();
	json_t *placed = json_array();
	json_t *unplaced = json_array();

	for_each_item(thread, threads)
		if (thread->rule && same_text(thread->rule->name, rule->name) &&
		    thread->rule->rank == rule->rank)
			json_push(thread->is_surplus ? unplaced : placed,
				  thread_json(thread, knows_pins));
	json_put(object, "name", json_text(rule->name));
	json_put(object, "match", json_notes(&rule->patterns));
	json_put(object, "cpus", rule->each ? json_string("each") : json_cpus(rule->cpus));
	json_put(object, "fifo", json_count(rule->fifo ?: UNAVAILABLE));
	json_put(object, "kernel", json_boolean(rule->kernel));
	json_put(object, "summary", json_text(text));
	json_put(object, "threads", placed);
	json_put(object, "unplaced", unplaced);
	return object;
}

json_t *rules_json(const struct partition *partition, const struct thread_survey *survey)
{
	const struct thread_placement *placement =
		survey ? thread_survey_find(survey, partition->name) : NULL;
	json_t *rules = json_array();

	for_each_item(rule, &partition->rules)
		json_push(rules, rule_json(rule, placement, survey && survey->knows_pins));
	return rules;
}

bool rules_hold(const struct thread_survey *survey, const char *name)
{
	const struct thread_placement *placement = thread_survey_find(survey, name);
	auto_id_set struct id_set misplaced = {0};

	if (!placement)
		return true;
	for_each_item(change, &survey->changes)
		if (change->is_drift)
			id_set_add(&misplaced, change->task.tid);
	for_each_item(thread, &placement->threads)
		if (thread->is_surplus || id_set_has(&misplaced, thread->task.tid))
			return false;
	return true;
}

static void remark_if_unused(const struct thread_placement *placement, const struct rule *rule,
			     struct strings *remarks)
{
	const struct rule *earlier = NULL;

	for_each_item(thread, &placement->threads) {
		if (thread->rule == rule)
			return;
		if (rule_matches(rule, &thread->task))
			earlier = thread->rule;
	}
	if (earlier)
		strings_add(remarks, "rule %s has no thread, as rule %s matches first.", rule->name,
			    earlier->name);
	else
		strings_add(remarks,
			    "rule %s matches no thread now. 'ps -eLo tid,comm' lists their names.",
			    rule->name);
}

/* A server's master has its workers' name. At a reload it may count its CPUs, and find one. */
static void remark_on_master(const struct thread_placement *placement, struct strings *remarks)
{
	auto_id_set struct id_set parents = {0};

	for_each_item(thread, &placement->threads)
		if (thread->rule && !thread->task.kernel)
			id_set_add(&parents, thread->task.parent);
	for_each_item(thread, &placement->threads) {
		if (!thread->rule || thread->stays || cpus_count(thread->cpus) > 1 ||
		    !id_set_has(&parents, thread->task.tid))
			continue;
		strings_add(
			remarks,
			"rule %s gives one CPU to %s[%d], which starts the program's other "
			"processes. A program that counts its CPUs would start only one worker "
			"after a reload or a restart, so set their number in its configuration.",
			thread->rule->name, thread->task.name, thread->task.tid);
		return;
	}
}

static void remark_on_placement(const struct thread_placement *placement, struct strings *remarks)
{
	const struct partition *partition = placement->partition;
	bool has_program = false;

	for_each_item(thread, &placement->threads)
		has_program |= !thread->task.kernel;
	/* A virtual machine's last rule is ours, for the vCPUs that the others leave. */
	for_each_item(rule, &partition->rules)
		if ((has_program || rule->kernel) && rule->rank <= MOST_RULES)
			remark_if_unused(placement, rule, remarks);
	remark_on_master(placement, remarks);
	for_each_item(thread, &placement->threads) {
		if (!thread->is_crowded || partition->adoption.vm)
			continue;
		strings_add(
			remarks,
			"the rules have taken every CPU of %s, so its other threads, such as "
			"%s[%d], share CPUs %s with theirs. One more CPU would keep them apart.",
			partition->name, thread->task.name, thread->task.tid,
			CPUS_TEXT(thread->cpus));
		break;
	}
}

void remark_on_rules(const struct thread_survey *survey, struct strings *remarks)
{
	for_each_item(placement, &survey->placements)
		if (placement->is_carved)
			remark_on_placement(placement, remarks);
}
