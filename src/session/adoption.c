#include "session/adoption.h"

#include "base/alloc.h"
#include "control/placing.h"
#include "control/units.h"
#include "cpuset/home/home.h"
#include "cpuset/reaper.h"
#include "machine/systemd_units.h"
#include "spec/program.h"

/* It is the last of the spec. */
static void take_placed(struct session *session, const struct spec *spec)
{
	spec_free(&session->spec);
	spec_copy(&session->spec, spec);
	session->worker = &session->spec.items[spec->count - 1];
}

/* We and the probe would be isolated with it. */
static int check_program(const struct session *session, struct error *error)
{
	auto_free char *program = program_describe(session->worker);
	auto_pids struct pids tids = {0};

	program_threads(session->worker, &session->hierarchy, &tids);
	for_each_item(tid, &tids)
		if (*tid == getpid())
			return fail_input(error,
					  "this command is itself a part of %s. Run it from "
					  "outside." UNCHANGED,
					  program);
	return 0;
}

static int refuse_adopted(const struct spec *asked, const struct state *state, struct error *error)
{
	auto_spec struct spec surviving = {0};

	state_surviving_spec(state, &surviving);
	drop_ended_adoptions(&surviving);
	for_each_item(partition, &surviving) {
		if (!workloads_clash(partition, asked->items))
			continue;
		if (partition->owner.tid)
			return fail_input(error,
					  "process %d is trying that program already. Wait for it "
					  "to end." UNCHANGED,
					  partition->owner.tid);
		return fail_input(
			error,
			"that program has partition %s already, so it cannot be tried "
			"without one. Run 'sudo quietcore teardown%s %s' first." UNCHANGED,
			partition->name, partition->units.count ? " --restart" : "",
			partition->name);
	}
	return 0;
}

int adoption_plan(struct session *session, const struct adopt_request *program, struct error *error)
{
	auto_request struct request request = {.kind = REQUEST_ADOPT, .dry_run = true};
	auto_application struct application application = {0};
	auto_state struct state state = STATE_CLOSED;
	struct task self = {.tid = getpid()};

	if (adopt_spec(program, &request.spec, error) < 0)
		return fail_append(error, UNCHANGED);
	if (require_root("experiment adopt", error) < 0)
		return -1;
	if (state_open(&state, JOURNAL_READ, &session->notes, error) < 0 ||
	    units_resolve(&request.spec, &state, error) < 0)
		return fail_append(error, UNCHANGED);
	if (refuse_adopted(&request.spec, &state, error) < 0)
		return -1;
	state_close(&state);
	task_read(getpid(), &self);
	request.spec.items->owner = (struct task_id){self.tid, self.born};
	if (apply_request(&request, &application, error) < 0)
		return -1;
	strings_extend(&session->warnings, &application.convergence.outcome.warnings);
	take_placed(session, &application.spec);
	session->isolate = isolation_name(ISOLATION_MACHINE);
	if (hierarchy_find(&session->hierarchy, error) < 0 ||
	    topology_load(&session->topology, NULL, WITHOUT_CACHES, error) < 0)
		return -1;
	return check_program(session, error);
}

/* Gives ours in spec, as the journal has it; or, the first time, as it was planned. */
static struct partition *find_ours(struct session *session, const struct state *state,
				   struct spec *spec, bool is_first, struct error *error)
{
	state_surviving_spec(state, spec);
	drop_ended_adoptions(spec);
	struct partition *ours = spec_find(spec, session->worker->name);

	if (is_first && !ours)
		return spec_add_copy(spec, session->worker);
	if (ours && ours->owner.tid == getpid())
		return ours;
	error_set(error, false, 0,
		  is_first ? "another command has set up a partition named %s meanwhile."
			   : "partition %s was torn down meanwhile.",
		  session->worker->name);
	return NULL;
}

static int change(struct session *session, bool is_on, bool is_for_good, struct error *error)
{
	auto_convergence struct convergence convergence = {0};
	auto_state struct state state = STATE_CLOSED;
	auto_spec struct spec spec = {0};
	bool is_first = !session->reaper;
	int reaper = is_first ? reaper_start(error) : session->reaper;

	if (reaper < 0)
		return -1;
	session->reaper = reaper;
	detector_free(&session->detector);
	if (state_open(&state, JOURNAL_CREATE, &session->notes, error) < 0 ||
	    converge_clear_stale(&state, &session->notes, error) < 0)
		return -1;
	struct partition *ours = find_ours(session, &state, &spec, is_first, error);

	if (!ours)
		return -1;
	ours->adoption.is_paused = !is_on;
	if (is_for_good)
		ours->owner = (struct task_id){0};
	/* Others may have come and gone since its CPUs were chosen. */
	if (is_first &&
	    place_on_machine(&spec, &session->topology, &state, NULL, &session->notes, error) < 0)
		return -1;
	homes_refresh(&spec, &state, &session->notes);
	ours = spec_find(&spec, session->worker->name);
	if (is_on && ours->dormant)
		return fail(error, "the program of partition %s has stopped.", ours->name);
	int status = is_on ? converge(&state, &spec, &convergence, error)
			   : converge_down(&state, &spec, &convergence.outcome, error);

	strings_extend(&session->notes, &convergence.outcome.warnings);
	if (status == 0 && is_on)
		detector_watch_partition(&session->detector, &state.hierarchy, ours);
	return status;
}

int adoption_switch(struct session *session, bool is_on, struct error *error)
{
	return change(session, is_on, false, error);
}

int adoption_keep(struct session *session, struct error *error)
{
	return change(session, true, true, error);
}

static void add_words(struct strings *lines, const char *key, const struct strings *words)
{
	auto_free char *list = strings_join(words, ", ");

	if (words->count)
		strings_add(lines, "%s = %s", key, list);
}

static void add_machine_lines(const struct machine_options *machine, struct strings *lines)
{
	if (machine->tunes.count || machine->shrink_others ||
	    machine->perf_paranoid != NO_PERF_PARANOID)
		strings_add(lines, "[machine]");
	add_words(lines, "tune", &machine->tunes);
	if (machine->shrink_others)
		strings_add(lines, "shrink-others = yes");
	if (machine->perf_paranoid != NO_PERF_PARANOID)
		strings_add(lines, "perf-paranoid = %" PRId64, machine->perf_paranoid);
}

void adoption_spec_lines(const struct session *session, struct strings *lines)
{
	const struct partition *partition = session->worker;
	const struct adoption *adoption = &partition->adoption;
	/* A file cannot name a PID, but it can the service that has been isolated for one. */
	bool is_service = partition_is_nested(partition) && adoption->origin &&
			  !adoption->threads.count && cgroup_is_system_unit(partition->cgroup) &&
			  ends_with(partition->cgroup, ".service");
	const char *unit = adoption->unit ?: is_service ? cgroup_leaf(partition->cgroup) : NULL;

	add_machine_lines(&partition->machine, lines);
	strings_add(lines, "[partition %s]", partition->name);
	if (adoption->container)
		strings_add(lines, "container = %s", adoption->container);
	else if (adoption->vm)
		strings_add(lines, "vm = %s", adoption->vm);
	else if (unit)
		strings_add(lines, "adopt = %s", unit);
	else
		strings_add(lines, "# Start the program with: quietcore run --in %s",
			    partition->name);
	if (unit || partition_is_hosted(partition))
		add_words(lines, "threads", &adoption->threads);
	strings_add(lines, "cpus = %s", CPUS_TEXT(partition->cpus));
	if (cpus_count(partition->cpus) > 1)
		strings_add(lines, "balance = %s", partition->balanced ? "yes" : "no");
	if (partition->binds_memory)
		strings_add(lines, "memory = bind");
	for_each_item(rule, &partition->rules) {
		strings_add(lines, "[threads %s]", partition->name);
		strings_add(lines, "in = %s", partition->name);
		add_words(lines, "match", &rule->patterns);
		strings_add(lines, "cpus = each");
		if (rule->fifo)
			strings_add(lines, "fifo = %" PRId64, rule->fifo);
	}
}
