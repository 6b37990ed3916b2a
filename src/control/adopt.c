#include "control/adopt.h"

#include "base/alloc.h"
#include "spec/program.h"
#include "spec/rules.h"

static int find_process(pid_t pid, struct adoption *adoption, struct error *error)
{
	struct task task;

	if (!process_read_running(pid, &task))
		return fail_input(error, "there is no running process %d.", pid);
	if (task.kernel)
		return fail_input(error,
				  "process %d (%s) is a kernel thread, which cannot be adopted.",
				  pid, task.name);
	if (pid == 1 || pid == getpid())
		return fail_input(
			error,
			"process %d (%s) cannot be adopted: everything that it starts would "
			"land in the partition.",
			pid, task.name);
	pid_t process = task_process(pid);

	if (process != pid)
		return fail_input(
			error,
			"%d (%s) is a thread of process %d. Adopt that, with --threads to "
			"take only some of its threads.",
			pid, task.name, process);
	adoption->process = (struct task_id){pid, task.born};
	adoption->process_name = must_copy(task.name);
	return 0;
}

static char *default_name(const struct partition *partition)
{
	const char *unit = partition->slice ? partition->slice : partition->adoption.unit;
	const struct adoption *adoption = &partition->adoption;

	if (adoption->container)
		return name_from_text(strchr(adoption->container, ':') ?: adoption->container);
	if (!unit)
		return name_from_text(adoption->vm ?: adoption->process_name);
	auto_free char *stem = must(strndup(unit, (size_t)(strrchr(unit, '.') - unit)));

	return name_from_text(stem);
}

static int name_program(const struct adopt_request *request, struct partition *partition,
			struct error *error)
{
	const struct {
		const char *option, *key, *text;
	} names[] = {
		{"unit", "adopt", request->unit},
		{"container", "container", request->container},
		{"vm", "vm", request->vm},
		{"threads", "threads", request->threads},
	};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (names[i].text &&
		    keys_parse(&partition_keys, partition, names[i].key, names[i].text, error) < 0)
			return fail_prepend(error, "--%s: ", names[i].option);
	return request->pid ? find_process(request->pid, &partition->adoption, error) : 0;
}

static int add_rule(const struct adopt_request *request, const struct spec *spec,
		    struct partition *partition, struct error *error)
{
	if (!request->pin && !request->fifo)
		return 0;
	if (!request->pin && !partition_is_for_vcpus(partition))
		return fail_input(error,
				  "--fifo is for the threads that --pin names. Give that too.");
	struct rule *rule = LIST_ADD(&partition->rules);

	*rule = (struct rule){.name = must_copy("pin"), .each = true, .fifo = request->fifo};
	if (keys_parse(&rule_keys, rule, "match", request->pin ?: VCPU_PATTERN, error) < 0)
		return rule_blame(spec, rule, "match", error);
	return rule_check(spec, partition, rule, error);
}

int adopt_spec(const struct adopt_request *request, struct spec *spec, struct error *error)
{
	struct spec_flags flags = request->flags;
	const struct spec no_others = {0};

	if (request->balance && request->no_balance)
		return fail_input(error, "give either --balance or --no-balance.");
	flags.scope = ISOLATION_MACHINE;
	flags.load_cpus = NO_LOAD;
	if (spec_from_flags(&flags, spec, error) < 0)
		return -1;
	struct partition *partition = spec->items;

	if (name_program(request, partition, error) < 0 ||
	    add_rule(request, spec, partition, error) < 0)
		return -1;
	partition->adoption.leaves_cgroup = request->leave_cgroup;
	partition->adoption.by_command = true;
	partition->adoption.has_default_name = !request->name;
	partition->balanced = request->balance;
	partition->balance_is_open = !request->balance && !request->no_balance;
	free(partition->name);
	partition->name = request->name ? must_copy(request->name) : default_name(partition);
	if (name_check(&no_others, partition->name, error) < 0)
		return fail_prepend(error, "--name: ");
	return 0;
}

static int refuse_taken(const struct partition *partition, const struct task *task,
			const struct state *state, struct error *error)
{
	auto_free char *group = cgroup_of_task(task->tid);

	for_each_item(other, &state->recorded.in_force) {
		if (same_text(other->name, partition->name) || other->dormant)
			continue;
		if (group && partition_contains(other, group))
			return fail_input(
				error,
				"thread %d (%s) is in partition %s already. Run 'quietcore "
				"teardown %s' first.",
				task->tid, task->name, other->name, other->name);
	}
	return 0;
}

int adopt_check(const struct partition *partition, const struct state *state, struct error *error)
{
	auto_strings struct strings names = {0};
	auto_pids struct pids tids = {0};
	bool matched = false;
	bool has_pinned = !partition->rules.count;
	struct task task;

	if (!partition_is_adopted(partition))
		return 0;
	program_threads(partition, &state->hierarchy, &tids);
	auto_free char *program = program_describe(partition);

	if (!tids.count)
		return fail_input(error, "%s is not running.%s", program,
				  program_where_listed(partition));
	for_each_item(tid, &tids) {
		if (!task_read(*tid, &task))
			continue;
		if (names.count < MOST_THREADS_NAMED)
			strings_add(&names, "%s", task.name);
		if (!program_wants(partition, &task))
			continue;
		matched = true;
		has_pinned |= rule_for(partition, &task) == partition->rules.items;
		if (refuse_taken(partition, &task, state, error) < 0)
			return -1;
	}
	if (!matched)
		return refuse_thread_patterns("--threads", program, &partition->adoption.threads,
					      &names, error);
	if (!has_pinned)
		return refuse_thread_patterns("--pin", program, &partition->rules.items->patterns,
					      &names, error);
	return 0;
}
