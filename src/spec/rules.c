#include "spec/rules.h"

#include "base/alloc.h"
#include "base/units.h"

#include <fnmatch.h>

#define VCPU_RULE "vcpus"

int rule_blame(const struct spec *spec, const struct rule *rule, const char *key,
	       struct error *error)
{
	int line = rule->key_lines[keys_find(&rule_keys, key) - rule_keys.items];

	if (line)
		return fail_prepend(error, "%s: line %d: %s: ", spec->file, line, key);
	if (rule->line)
		return fail_prepend(error, "%s: line %d: ", spec->file, rule->line);
	return fail_prepend(error, "--pin: ");
}

int rule_check(const struct spec *spec, const struct partition *partition, const struct rule *rule,
	       struct error *error)
{
	if (!rule->patterns.count) {
		error_set(error, true, 0,
			  "rule %s names no threads. Add a line such as 'match = worker-*'.",
			  rule->name);
		return rule_blame(spec, rule, "match", error);
	}
	if (!rule->kernel && patterns_check_length(&rule->patterns, error) < 0)
		return rule_blame(spec, rule, "match", error);
	if (!rule->cpus || !partition_is_for_vcpus(partition))
		return 0;
	error_set(error, true, 0,
		  "the vCPUs of %s get its CPUs in order. Leave this line out, and name those with "
		  "the partition's own cpus.",
		  partition->name);
	return rule_blame(spec, rule, "cpus", error);
}

static int check_placed(const struct partition *partition, const struct rule *rule,
			struct error *error)
{
	if (rule->cpus && !cpus_within(rule->cpus, partition->cpus))
		return fail_input(error,
				  "CPUs %s are not all in partition %s, which has %s. Name some of "
				  "those, or write each.",
				  CPUS_TEXT(rule->cpus), partition->name,
				  CPUS_TEXT(partition->cpus));
	if (rule->kernel && (rule->cpus || rule->each) && home_is_nested(partition->home))
		return fail_input(
			error,
			"a kernel thread would have to join the cgroup of %s's program, which "
			"could then not stop. Put this rule in a partition of its own, or leave "
			"this line out to give only a priority.",
			partition->name);
	return 0;
}

int rules_check_placed(const struct spec *spec, const struct partition *partition,
		       struct error *error)
{
	for_each_item(rule, &partition->rules)
		if (check_placed(partition, rule, error) < 0)
			return rule_blame(spec, rule, "cpus", error);
	return 0;
}

void rules_add_vcpus(struct partition *partition)
{
	bool has_it = false;

	if (!partition_is_for_vcpus(partition))
		return;
	for_each_item(rule, &partition->rules) {
		rule->each |= !rule->kernel;
		has_it |= !rule->kernel && strings_have(&rule->patterns, VCPU_PATTERN);
	}
	if (has_it)
		return;
	struct rule *last = LIST_ADD(&partition->rules);

	*last = (struct rule){.name = must_copy(VCPU_RULE), .rank = MOST_RULES + 1, .each = true};
	strings_add(&last->patterns, VCPU_PATTERN);
}

bool spec_has_rules(const struct spec *spec)
{
	for_each_item(partition, spec)
		if (partition->rules.count)
			return true;
	return false;
}

bool spec_has_kernel_rules(const struct spec *spec)
{
	for_each_item(partition, spec)
		for_each_item(rule, &partition->rules)
			if (rule->kernel)
				return true;
	return false;
}

cpus_t *rules_listed_cpus(const struct partition *partition)
{
	cpus_t *cpus = cpus_new();

	for_each_item(rule, &partition->rules)
		if (rule->cpus)
			cpus_add_all(cpus, rule->cpus);
	return cpus;
}

char *rule_describe(const struct rule *rule)
{
	auto_free char *patterns = strings_join(&rule->patterns, ", ");
	auto_strings struct strings gifts = {0};

	if (rule->each)
		strings_add(&gifts, "a CPU each");
	if (rule->cpus)
		strings_add(&gifts, "CPU%s %s", PLURAL(cpus_count(rule->cpus)),
			    CPUS_TEXT(rule->cpus));
	if (rule->fifo)
		strings_add(&gifts, "SCHED_FIFO %" PRId64, rule->fifo);
	auto_free char *list = strings_join(&gifts, ", ");

	return must_format("%s%s: %s", rule->kernel ? "the kernel's " : "", patterns,
			   *list ? list : "the CPUs that are left");
}

bool rule_matches(const struct rule *rule, const struct task *task)
{
	/* From Linux 6.4, a vhost worker is a thread of the program that it serves. */
	if (rule->kernel != task->kernel && !task_is_vhost(task))
		return false;
	for_each_item(pattern, &rule->patterns)
		if (fnmatch(*pattern, task->name, 0) == 0)
			return true;
	return false;
}

const struct rule *rule_for(const struct partition *partition, const struct task *task)
{
	for_each_item(rule, &partition->rules)
		if (rule_matches(rule, task))
			return rule;
	return NULL;
}

const struct partition *partition_ruling(const struct spec *spec, const struct task *kernel_thread)
{
	const struct partition *first = NULL;
	int64_t first_rank = INT64_MAX;

	for_each_item(partition, spec) {
		const struct rule *rule = rule_for(partition, kernel_thread);

		if (!rule || !rule->kernel || partition->dormant || rule->rank >= first_rank)
			continue;
		/* One that is bound to a CPU is the concern of that CPU's partition alone. */
		if (task_is_bound(kernel_thread) && !cpus_has(partition->cpus, kernel_thread->cpu))
			continue;
		first = partition;
		first_rank = rule->rank;
	}
	return first;
}

/* Who gets what. */

struct ruled_thread *ruled_threads_add(struct ruled_threads *threads, const struct task *task,
				       const struct rule *rule, const cpus_t *now,
				       const cpus_t *allowed)
{
	struct ruled_thread *thread = LIST_ADD(threads);

	*thread = (struct ruled_thread){*task, rule, cpus_copy(now), .allowed = cpus_copy(allowed)};
	return thread;
}

static int by_age(const struct ruled_thread *left, const struct ruled_thread *right)
{
	return COMPARE(left->task.born, right->task.born)
		       ?: COMPARE(left->task.tid, right->task.tid);
}

static int64_t rank_of(const struct ruled_thread *thread)
{
	return thread->rule ? thread->rule->rank : INT64_MAX;
}

static int by_rule_and_age(const void *left, const void *right)
{
	return COMPARE(rank_of(left), rank_of(right)) ?: by_age(left, right);
}

static bool wants_own_cpu(const struct ruled_thread *thread)
{
	return thread->rule && thread->rule->each && !thread->stays && !thread->is_surplus;
}

/* A new thread has its creator's CPU, which is no claim to it. */
static bool is_first_on_its_cpu(const struct ruled_threads *threads,
				const struct ruled_thread *thread)
{
	for_each_item(other, threads)
		if (wants_own_cpu(other) && by_age(other, thread) < 0 &&
		    cpus_equal(other->now, thread->now))
			return false;
	return true;
}

static void take_cpu(struct ruled_thread *thread, int cpu, cpus_t *free, cpus_t *taken)
{
	thread->cpus = cpus_only(cpu);
	cpus_remove_all(free, thread->cpus);
	cpus_add_all(taken, thread->cpus);
}

static void give_own_cpus(const struct cpu_ranks *ranks, struct ruled_threads *threads,
			  cpus_t *free, cpus_t *taken)
{
	int left = cpus_count(free);

	for_each_item(thread, threads)
		if (wants_own_cpu(thread))
			thread->is_surplus = left-- <= 0;
	for_each_item(thread, threads)
		if (wants_own_cpu(thread) && cpus_count(thread->now) == 1 &&
		    cpus_within(thread->now, free) && is_first_on_its_cpu(threads, thread))
			take_cpu(thread, hwloc_bitmap_first(thread->now), free, taken);
	for_each_item(thread, threads) {
		if (!wants_own_cpu(thread) || thread->cpus)
			continue;
		auto_cpus cpus_t *choice = cpus_common(free, thread->allowed);

		thread->is_surplus = cpus_empty(choice);
		if (!thread->is_surplus)
			take_cpu(thread, cpu_ranks_first(ranks, choice), free, taken);
	}
}

/* The CPUs on which a thread has the best chance to run, given the top priority on each. */
static cpus_t *cpus_to_share(const int64_t *priorities, const cpus_t *allowed)
{
	cpus_t *cpus = cpus_new();
	int64_t lowest = INT64_MAX;

	for_each_cpu(cpu, allowed) {
		if (priorities[cpu] < lowest)
			hwloc_bitmap_zero(cpus);
		lowest = MIN(lowest, priorities[cpu]);
		if (priorities[cpu] == lowest)
			cpus_add(cpus, cpu);
	}
	return cpus;
}

static void give_the_rest(struct ruled_threads *threads, const cpus_t *taken)
{
	int last = 0;

	for_each_item(thread, threads)
		last = MAX(last, hwloc_bitmap_last(thread->cpus ?: thread->allowed));
	auto_free int64_t *priorities = must_alloc((size_t)last + 1, sizeof(*priorities));

	for_each_item(thread, threads)
		if (thread->rule && thread->cpus)
			for_each_cpu(cpu, thread->cpus)
				priorities[cpu] = MAX(priorities[cpu], thread->rule->fifo);
	for_each_item(thread, threads) {
		if (thread->cpus)
			continue;
		bool shares = cpus_within(thread->allowed, taken);

		thread->cpus = shares ? cpus_to_share(priorities, thread->allowed)
				      : cpus_without(thread->allowed, taken);
		thread->is_crowded = shares && !thread->rule;
	}
}

/* Of two spinners with one priority on one CPU, the second would never run. */
static void give_priorities(struct ruled_threads *threads)
{
	auto_cpus cpus_t *seated = cpus_new();
	const struct rule *rule = NULL;

	for_each_item(thread, threads) {
		if (!thread->rule || !thread->rule->fifo || thread->is_surplus)
			continue;
		if (thread->rule != rule)
			hwloc_bitmap_zero(seated);
		rule = thread->rule;
		auto_cpus cpus_t *seats = cpus_without(thread->cpus, seated);

		thread->is_surplus = cpus_empty(seats) && !rule->kernel;
		if (!thread->is_surplus)
			thread->fifo = (int)rule->fifo;
		if (!cpus_empty(seats))
			cpus_add(seated, hwloc_bitmap_first(seats));
	}
}

void rules_assign(const struct partition *partition, const struct cpu_ranks *ranks,
		  struct ruled_threads *threads)
{
	auto_cpus cpus_t *taken = rules_listed_cpus(partition);
	auto_cpus cpus_t *free = cpus_common(partition->cpus, ranks->online);

	LIST_SORT(threads, by_rule_and_age);
	for_each_item(thread, threads) {
		const struct rule *rule = thread->rule;

		if (thread->stays)
			thread->cpus = cpus_copy(thread->now);
		else if (rule && rule->cpus && cpus_overlap(rule->cpus, thread->allowed))
			thread->cpus = cpus_common(rule->cpus, thread->allowed);
		if (!thread->stays || thread->task.kernel || cpus_count(thread->now) > 1)
			continue;
		cpus_remove_all(free, thread->now);
		if (rule && rule->each)
			cpus_add_all(taken, thread->now);
	}
	cpus_remove_all(free, taken);
	give_own_cpus(ranks, threads, free, taken);
	give_the_rest(threads, taken);
	give_priorities(threads);
}

void ruled_threads_free(struct ruled_threads *threads)
{
	for_each_item(thread, threads) {
		hwloc_bitmap_free(thread->now);
		hwloc_bitmap_free(thread->allowed);
		hwloc_bitmap_free(thread->cpus);
	}
	free(threads->items);
	*threads = (struct ruled_threads){0};
}
