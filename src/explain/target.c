#include "explain/target.h"

#include "base/alloc.h"
#include "base/process.h"
#include "base/shell.h"
#include "base/text.h"
#include "base/units.h"
#include "control/adopt.h"
#include "control/apply.h"
#include "control/units.h"
#include "machine/containers.h"
#include "machine/groups.h"
#include "machine/host.h"
#include "machine/systemd_units.h"

/* Time for a command to save its spikes. */
#define GRACE_NS (5 * NS_PER_S)
#define MOST_NAMES 2

/* A wrapper may become the real program. A command keeps its number until we collect it. */
static void take_name(struct target *target)
{
	auto_strings struct strings names = {0};
	struct task task;

	for_each_item(process, &target->processes) {
		if (!task_read(process->tid, &task) ||
		    (!target->argv && task.born != process->born))
			return;
		if (names.count < MOST_NAMES)
			strings_add(&names, "%s", task.name);
		else if (!strings_have(&names, task.name))
			strings_add(&names, "others");
	}
	if (!names.count)
		return;
	free(target->name);
	target->name = strings_join(&names, " and ");
}

int target_add_process(struct target *target, pid_t pid, struct error *error)
{
	pid_t process = task_process(pid);
	struct task task;

	if (process <= 0 || !process_read_running(process, &task))
		return fail_input(error, "there is no running process %d.", pid);
	if (task.kernel)
		return fail_input(error, "process %d (%s) is a kernel thread, not a program.", pid,
				  task.name);
	if (process == getpid())
		return fail_input(error, "process %d is this very command.", pid);
	for_each_item(known, &target->processes)
		if (known->tid == process)
			return 0;
	*LIST_ADD(&target->processes) = (struct task_id){process, task.born};
	take_name(target);
	return 0;
}

int target_find_partition(struct target *target, const char *name, struct error *error)
{
	auto_json *document = public_spec_read();
	auto_pids struct pids tids = {0};

	spec_from_json(document, &target->spec);
	auto_free char *list = spec_names(&target->spec);

	if (!spec_find(&target->spec, name))
		return fail_input(error, "--in: there is no partition '%.80s'. %s%s.", name,
				  *list ? "These are up: " : "Nothing is set up", list);
	target->partition = must_copy(name);
	target->name = must_format("partition %s", name);
	target_threads(target, &tids);
	if (!tids.count)
		return fail_input(error, "nothing runs in partition %s.", name);
	return 0;
}

int target_find_unit(struct target *target, const char *name, struct error *error)
{
	if (text_is_number(name))
		return fail_input(error,
				  "%s is no unit. For a process, run 'quietcore explain %s'.", name,
				  name);
	target->unit = unit_full_name(name, error);
	if (!target->unit)
		return fail_prepend(error, "--unit: ");
	if (!cgroup_is_unit(target->unit) || unit_is_slice(target->unit))
		return fail_input(error, "%s cannot be explained. Name a service or a scope.",
				  target->unit);
	target->cgroup = unit_cgroup(target->unit);
	/* It may be an alias, or a wrapper such as postgresql.service. */
	if (!target->cgroup && machine_runs_systemd()) {
		if (unit_resolve(&target->unit, error) < 0)
			return -1;
		target->cgroup = unit_cgroup(target->unit);
	}
	if (!target->cgroup && !(target->is_for_log && machine_runs_systemd()))
		return fail_input(error, "%s is not running.", target->unit);
	target->name = must_copy(target->unit);
	return 0;
}

int target_find_container(struct target *target, const char *name, struct error *error)
{
	if (container_check_name(name, error) < 0)
		return fail_prepend(error, "--container: ");
	auto_free char *service = quadlet_service(name);

	if (service)
		return target_find_unit(target, service, error);
	if (container_find(name, &target->cgroup, error) < 0)
		return -1;
	if (!target->cgroup)
		return fail_input(error,
				  "container %s is not running, or is another user's. 'podman "
				  "ps' and 'docker ps' list those that are.",
				  name);
	target->container = must_copy(name);
	target->name = must_format("container %s", name);
	return 0;
}

int target_find_vm(struct target *target, const char *name, struct error *error)
{
	auto_pids struct pids tids = {0};

	if (vm_check_name(name, error) < 0)
		return fail_prepend(error, "--vm: ");
	target->cgroup = vm_find(name);
	if (!target->cgroup)
		return fail_input(error,
				  "virtual machine %s is not running. 'sudo virsh list' has "
				  "those that are.",
				  name);
	target->vm = must_copy(name);
	target->name = must_format("virtual machine %s", name);
	target_threads(target, &tids);
	if (!tids.count)
		return fail_input(error,
				  "libvirt has made no cgroups for the vCPUs of %s. Name its "
				  "QEMU process by its PID.",
				  name);
	return 0;
}

int target_prepare_command(struct target *target, const struct launch_request *request,
			   struct error *error)
{
	if (launch_prepare(request, &target->launch, error) < 0)
		return -1;
	target->argv = request->argv;
	LIST_ADD(&target->processes)->tid = target->launch.pid;
	target->name = must_copy(basename(request->argv[0]));
	target->is_held = true;
	return 0;
}

int target_release(struct target *target, struct error *error)
{
	if (!target->is_held)
		return 0;
	target->is_held = false;
	if (launch_release(&target->launch, error) == 0)
		return 0;
	error->bad_input = true;
	return -1;
}

static void add_cgroup_threads(const struct target *target, struct pids *tids)
{
	auto_strings struct strings vcpus = {0};
	struct hierarchy hierarchy;
	struct error ignored;

	if ((target->unit || target->container) && target->cgroup)
		unit_threads(target->cgroup, tids);
	if (!(target->partition || target->vm) || hierarchy_find(&hierarchy, &ignored) < 0)
		return;
	if (target->partition && spec_find(&target->spec, target->partition))
		partition_threads(spec_find(&target->spec, target->partition), &hierarchy, tids);
	else if (target->vm)
		vm_list_vcpus(&hierarchy, target->cgroup, &vcpus);
	for_each_item(vcpu, &vcpus)
		hierarchy_threads(&hierarchy, *vcpu, tids);
}

void target_threads(const struct target *target, struct pids *tids)
{
	auto_pids struct pids processes = {0};

	add_cgroup_threads(target, tids);
	/* A command's orphans come to us. */
	if (target->argv)
		pids_of_descendants(getpid(), &processes);
	for_each_item(process, &target->processes) {
		if (target->argv || !process_is_alive(*process))
			continue;
		*LIST_ADD(&processes) = process->tid;
		pids_of_descendants(process->tid, &processes);
	}
	for_each_item(process, &processes)
		pids_of_threads(*process, tids);
}

/* Asking an engine is slow, and is of use only once a container has come. */
static char *find_container_again(struct target *target)
{
	auto_strings struct strings cgroups = {0};
	char *cgroup = NULL;
	struct error ignored;

	running_cgroups(cgroup_is_hosted, &cgroups);
	auto_free char *hosted = strings_join(&cgroups, " ");

	if (same_text(hosted, target->hosted) ||
	    container_find(target->container, &cgroup, &ignored) < 0)
		return NULL;
	free(target->hosted);
	target->hosted = TAKE(hosted);
	return cgroup;
}

void target_find_again(struct target *target)
{
	char *cgroup = NULL;

	if (target->unit)
		cgroup = unit_cgroup(target->unit);
	else if (target->container)
		cgroup = find_container_again(target);
	else if (target->vm)
		cgroup = vm_find(target->vm);
	if (cgroup) {
		free(target->cgroup);
		target->cgroup = cgroup;
	}
	if (target->partition) {
		auto_json *document = public_spec_read();

		spec_free(&target->spec);
		spec_from_json(document, &target->spec);
	}
}

bool target_check_end(struct target *target)
{
	target->has_ended = target->processes.count > 0;
	for_each_item(process, &target->processes)
		target->has_ended =
			target->has_ended && (target->argv ? child_has_ended(process->tid)
							   : !process_is_alive(*process));
	return target->has_ended;
}

void target_finish(struct target *target)
{
	if (!target->is_for_log)
		take_name(target);
	if (!target->argv)
		return;
	if (target_check_end(target)) {
		target->status = child_wait(target->launch.pid);
		return;
	}
	launch_end_all(GRACE_NS);
	target->was_ended_by_us = true;
}

static char *command_line(char *const *argv)
{
	auto_strings struct strings words = {0};

	for (; *argv; argv++)
		*LIST_ADD(&words) = shell_word(*argv);
	return strings_join(&words, " ");
}

json_t *target_json(const struct target *target)
{
	auto_free char *command = target->argv ? command_line(target->argv) : NULL;
	bool has_status = target->argv && target->has_ended;
	json_t *program = json_object();
	json_t *pids = json_array();

	json_put(program, "name", json_text(target->name));
	for_each_item(process, &target->processes)
		json_push(pids, json_count(process->tid));
	json_put(program, "pid",
		 json_count(target->processes.count ? target->processes.items->tid : UNAVAILABLE));
	json_put(program, "pids", pids);
	json_put(program, "partition", json_text(target->partition));
	json_put(program, "unit", json_text(target->unit));
	json_put(program, "container", json_text(target->container));
	json_put(program, "vm", json_text(target->vm));
	json_put(program, "command", json_text(command));
	json_put(program, "ended", json_boolean(target->has_ended));
	json_put(program, "exit_status",
		 json_count(has_status ? child_shell_status(target->status) : UNAVAILABLE));
	return program;
}

void target_note_end(const struct target *target, struct strings *notes)
{
	launch_explain_limits(&target->launch, notes);
	if (target->was_ended_by_us) {
		strings_add(notes, "the command was still running after the watch, and was ended. "
				   "Give its PID instead, to leave a program running.");
	} else if (target->argv && target->status) {
		auto_free char *end = child_describe_end(target->status);

		strings_add(notes, "the command %s. Check that it did its work.", end);
	} else if (!target->argv && target->has_ended) {
		strings_add(notes, FOR_THE_RECORD "the process ended, and the watch with it.");
	}
}

static char *target_operand(const struct target *target)
{
	const char *name = target->unit ?: target->container ?: target->vm;
	const char *option = target->unit ? "unit" : target->vm ? "vm" : "container";
	auto_free char *word = name ? shell_word(name) : NULL;

	return word ? must_format("--%s %s", option, word)
		    : must_format("%d", target->processes.items->tid);
}

static char *trial_command(const struct target *target, const char *threads, int cores)
{
	auto_free char *operand = target_operand(target);
	auto_free char *patterns = threads ? shell_word(threads) : must_copy("");

	if (!cores)
		return must_format("quietcore experiment adopt %s", operand);
	return must_format("quietcore experiment adopt %s%s%s --cores %d", operand,
			   threads ? " --threads " : "", patterns, cores);
}

/* A command is not running now, and can only be tried for its cores. */
static int dry_run(const struct target *target, const char *threads, int cores, struct error *error)
{
	auto_request struct request request = {.kind = REQUEST_ADOPT, .dry_run = true};
	auto_application struct application application = {0};
	struct adopt_request adoption = {
		.pid = target->processes.count ? target->processes.items->tid : 0,
		.unit = target->unit,
		.container = target->container,
		.vm = target->vm,
		.threads = threads,
		.flags = SPEC_FLAGS_DEFAULTS,
	};

	adoption.flags.cores = cores;
	if (target->argv) {
		struct partition *partition = spec_add(&request.spec, "trial");

		partition->cores = cores;
		partition->adoption.has_default_name = true;
	} else if (adopt_spec(&adoption, &request.spec, error) < 0) {
		return -1;
	}
	if (apply_request(&request, &application, error) == 0)
		return 0;
	if (ends_with(error->message, UNCHANGED))
		error->message[strlen(error->message) - strlen(UNCHANGED)] = '\0';
	return -1;
}

static int check_suggestible(const struct target *target, const char *threads, struct error *error)
{
	if (target->partition)
		return fail(error,
			    "other tasks may use its partition: 'quietcore status' names them.");
	if (target->processes.count > 1)
		return fail(error, "adopt takes one program at a time. Explain each alone.");
	if (target->argv ? threads != NULL : target->has_ended)
		return fail(error, "adopt needs it running. Start it, and explain it by its PID.");
	return 0;
}

char *target_suggest_isolating(const struct target *target, const char *threads, int cores,
			       struct error *error)
{
	if (check_suggestible(target, threads, error) < 0)
		return NULL;
	/* Every vCPU gets a CPU, whichever of them suffer. */
	if (target->vm) {
		threads = NULL;
		cores = 0;
	}
	if (!target->argv) {
		auto_free char *command = trial_command(target, threads, cores);

		if (dry_run(target, threads, cores, error) == 0)
			return must_format("sudo %s", command);
		error_prepend(error, "'%s' would be refused: ", command);
		return NULL;
	}
	if (dry_run(target, threads, cores, error) < 0)
		return NULL;
	auto_free char *command = command_line(target->argv);
	auto_free char *masked = secrets_mask(command);

	/* With a mask in it, the command would run, but wrongly. */
	return must_format("sudo quietcore run --isolate machine --cores %d --load-cpus none -- %s",
			   cores, same_text(masked, command) ? command : "COMMAND");
}

void target_free(struct target *target)
{
	if (target->is_held)
		launch_abandon(&target->launch);
	free(target->name);
	free(target->processes.items);
	free(target->unit);
	free(target->container);
	free(target->vm);
	spec_free(&target->spec);
	free(target->partition);
	free(target->cgroup);
	free(target->hosted);
	*target = (struct target){0};
}
