#include "session/session.h"

#include "base/alloc.h"
#include "base/units.h"
#include "control/apply.h"
#include "control/members.h"
#include "control/placing.h"
#include "cpuset/converge.h"
#include "cpuset/home/home.h"
#include "cpuset/reaper.h"
#include "cpuset/teardown.h"
#include "machine/describe.h"
#include "machine/settings.h"

int session_layout(struct session *session, struct layout *layout, struct error *error)
{
	auto_cpu_pool struct cpu_pool pool = {0};
	auto_spec struct spec spec = {0};

	if (session->worker) {
		layout_of(&session->spec, session->worker, session->load, layout);
		return 0;
	}
	cpu_pool_read(&session->topology, NULL, ISOLATION_AFFINITY, &pool);
	if (spec_from_flags(&session->flags, &spec, error) < 0)
		return -1;
	if (spec_place(&spec, &pool, &session->notes, error) < 0)
		return -1;
	layout_of(&spec, spec_find(&spec, WORKER_NAME), spec_find(&spec, LOAD_NAME), layout);
	return 0;
}

bool session_asks_for_lease(const struct session *session)
{
	const struct spec_flags *flags = &session->flags;

	return session->may_lease && session->in && !session->isolate &&
	       (flags->cores || flags->cores_percent);
}

bool session_is_partitioned(const struct session *session)
{
	return session->worker != NULL;
}

enum isolation session_isolation(const struct session *session)
{
	if (!session->worker || session->never_held)
		return ISOLATION_AFFINITY;
	return partition_is_exclusive(session->worker) ? ISOLATION_MACHINE : ISOLATION_OWN;
}

void session_avoid_cpus(struct session *session, const cpus_t *cpus)
{
	auto_cpus cpus_t *now = task_affinity(0);
	auto_cpus cpus_t *elsewhere = cpus_without(session->topology.allowed, cpus);

	/* A needless pin would stay with us when the partitions change. */
	if (!now || !cpus_overlap(now, cpus) || session->has_no_way_out)
		return;
	auto_cpus cpus_t *target = cpus_avoiding(now, cpus, elsewhere);

	if (task_set_affinity(0, target) < 0)
		strings_add(&session->notes,
			    "no other CPU is left for quietcore's controlling thread, "
			    "so it adds a little noise of its own. "
			    "Leave a CPU out of --cpus to avoid that.");
}

/* --isolate: partitions for one command, beside whatever else is up. */

static bool is_ours(const struct partition *partition)
{
	return partition->owner.tid == getpid();
}

static bool needs_load(const struct session *session)
{
	return session->uses_load || session->flags.load_cpus || same_text(session->in, LOAD_NAME);
}

/* Alone, it has the usual two names. Beside others it takes no more than it needs. */
static void add_our_partitions(const struct session *session, const struct spec *asked,
			       struct spec *spec)
{
	bool alone = spec->count == 0;
	struct task self = {.tid = getpid()};

	task_read(getpid(), &self);
	for_each_item(partition, asked) {
		bool unused = partition->beside_worker && !needs_load(session);

		if (unused && !alone)
			continue;
		struct partition *ours = spec_add_copy(spec, partition);

		ours->owner = (struct task_id){self.tid, self.born};
		ours->unused = unused;
		if (alone)
			continue;
		free(ours->name);
		ours->name = must_format("%s-%d", partition->name, self.tid);
	}
}

static void drop_unused(const struct state *state, struct spec *spec)
{
	for_each_item(partition, &state->recorded.in_force) {
		auto_pids struct pids members = {0};

		if (!partition->unused)
			continue;
		members_find(&state->hierarchy, partition->cgroup, &members);
		if (!members.count)
			spec_remove(spec, partition->name);
	}
}

static int place_beside_others(struct session *session, const struct spec *asked,
			       bool may_drop_unused, struct error *error)
{
	struct spec *spec = &session->spec;

	spec_free(spec);
	state_surviving_spec(&session->state, spec);
	drop_ended_adoptions(spec);
	if (may_drop_unused)
		drop_unused(&session->state, spec);
	add_our_partitions(session, asked, spec);
	return place_on_machine(spec, &session->topology, &session->state, NULL, &session->notes,
				error);
}

static int check_name(const struct session *session, struct error *error)
{
	if (!session->in || same_text(session->in, WORKER_NAME))
		return 0;
	if (same_text(session->in, LOAD_NAME) && !flags_refuse_load(&session->flags))
		return 0;
	return fail_input(error,
			  "--in: --isolate makes no partition '%.80s'. Leave one of the two out.",
			  session->in);
}

static void find_our_partitions(struct session *session)
{
	for_each_item(partition, &session->spec) {
		if (is_ours(partition) && partition->beside_worker)
			session->load = partition;
		else if (is_ours(partition))
			session->worker = partition;
	}
	if (same_text(session->in, LOAD_NAME))
		session->worker = TAKE(session->load);
}

int isolate_reserve(struct session *session, struct error *error)
{
	auto_spec struct spec asked = {0};

	if (check_name(session, error) < 0)
		return -1;
	if (spec_from_flags(&session->flags, &asked, error) < 0)
		return -1;
	if (state_open(&session->state, JOURNAL_CREATE, &session->notes, error) < 0)
		return fail_append(error, UNCHANGED);
	session->hierarchy = session->state.hierarchy;
	int status = place_beside_others(session, &asked, false, error);

	if (status < 0)
		status = place_beside_others(session, &asked, true, error);
	if (status < 0 && session->may_take_one_core) {
		asked.items[0].cores = 1;
		status = place_beside_others(session, &asked, true, error);
	}
	if (status < 0)
		return fail_append(error, UNCHANGED);
	if (check_real_machine(&session->topology, error) < 0)
		return -1;
	find_our_partitions(session);
	return require_root("--isolate", error);
}

void isolate_unlock(struct session *session)
{
	state_close(&session->state);
}

/* Others may have come and gone since our CPUs were chosen. */
static int rejoin(struct session *session, struct spec *spec, struct error *error)
{
	if (state_open(&session->state, JOURNAL_CREATE, &session->notes, error) < 0)
		return -1;
	state_surviving_spec(&session->state, spec);
	drop_unused(&session->state, spec);
	for_each_item(partition, &session->spec) {
		if (!is_ours(partition))
			continue;
		if (spec_find(spec, partition->name))
			return fail(error,
				    "another command has set up a partition named %s meanwhile.",
				    partition->name);
		spec_add_copy(spec, partition);
	}
	return place_on_machine(spec, &session->topology, &session->state, NULL, &session->notes,
				error);
}

static int carve(struct session *session, struct error *error)
{
	auto_convergence struct convergence convergence = {0};
	auto_spec struct spec spec = {0};

	if (session->state.journal.folder_fd >= 0)
		spec_copy(&spec, &session->spec);
	else if (rejoin(session, &spec, error) < 0)
		return -1;
	int status = converge(&session->state, &spec, &convergence, error);

	strings_extend(&session->notes, &convergence.outcome.warnings);
	return status;
}

static int isolate_set_up(struct session *session, struct error *error)
{
	int reaper = reaper_start(error);
	int status = -1;

	if (reaper >= 0) {
		session->reaper = reaper;
		status = carve(session, error);
	}
	isolate_unlock(session);
	return status;
}

static void set_our_tune(struct spec *spec, const char *tune)
{
	for_each_item(partition, spec) {
		if (!is_ours(partition))
			continue;
		strings_free(&partition->machine.tunes);
		strings_add(&partition->machine.tunes, TUNES_NONE);
		if (tune)
			strings_add(&partition->machine.tunes, "%s", tune);
	}
}

int isolate_retune(struct session *session, const char *tune, struct error *error)
{
	auto_state struct state state = STATE_CLOSED;
	auto_convergence struct convergence convergence = {0};
	auto_spec struct spec spec = {0};

	if (state_open(&state, JOURNAL_WRITE, &session->notes, error) < 0)
		return -1;
	state_surviving_spec(&state, &spec);
	const struct partition *worker = spec_find(&spec, session->worker->name);

	if (!worker || !is_ours(worker))
		return fail(error, "partition %s was torn down.", session->worker->name);
	set_our_tune(&spec, tune);
	return converge(&state, &spec, &convergence, error);
}

static int isolate_tear_down(struct session *session, struct error *error)
{
	struct teardown_request request = {.owner = getpid()};
	auto_strings struct strings remaining = {0};

	isolate_unlock(session);
	if (!session->reaper)
		return 0;
	json_decref(session->machine);
	session->machine =
		machine_describe(&session->topology, hwloc_bitmap_first(session->worker->cpus));
	int status = teardown(&request, &session->undone, &remaining, error);

	/* After a failure the reaper stays, and tries again once we have gone. */
	if (status >= 0)
		reaper_dismiss(session->reaper);
	session->reaper = 0;
	return MIN(status, 0);
}

/* The start and end of the work, and whether the isolation holds in between. */

#define POLL_PARTITION_NS (250 * NS_PER_MS)
#define POLL_MACHINE_NS NS_PER_S

static void find_problems(struct session *session, const struct state *state,
			  struct strings *problems)
{
	const struct spec *in_force = &state->recorded.in_force;
	const struct partition *now = spec_find(in_force, session->worker->name);
	auto_assessment struct assessment assessment = {0};

	if (now && now->adoption.is_paused)
		return;
	if (!now || now->dormant) {
		session->torn_down = true;
		strings_add(problems, "partition %s was torn down", session->worker->name);
		return;
	}
	assess(state, in_force, SURVEY_NEEDED, &assessment);
	difference_problems(&assessment.difference, now->cpus, problems);
	if (session->checks_intruders) {
		detector_watch_machine(&session->detector, &assessment.survey);
		return;
	}
	detector_watch_partition(&session->detector, &state->hierarchy, now);
	/* A program may go on in a partition that has grown, but a measurement may not. */
	if (!now->shares_housekeeping && !cpus_equal(now->cpus, session->worker->cpus))
		strings_add(problems, "partition %s was changed to CPUs %s", now->name,
			    CPUS_TEXT(now->cpus));
}

void session_check(struct session *session)
{
	auto_state struct state state = STATE_CLOSED;
	auto_strings struct strings problems = {0};
	auto_strings struct strings ignored = {0};
	struct error error;

	if (!session->worker || session->torn_down || (session->isolate && !session->reaper))
		return;
	if (state_open(&state, JOURNAL_READ, &ignored, &error) < 0)
		strings_add(&problems, "it could not be checked: %s", error.message);
	else
		find_problems(session, &state, &problems);
	if (problems.count && !session->broken)
		session->broken = strings_join(&problems, "; ");
}

void session_poll(struct session *session)
{
	int64_t period = session->checks_intruders ? POLL_MACHINE_NS : POLL_PARTITION_NS;

	if (session->broken || monotonic_ns() - session->looked_ns < period)
		return;
	session->looked_ns = monotonic_ns();
	if (detector_sees_change(&session->detector))
		session_check(session);
}

int session_set_up(struct session *session, struct error *error)
{
	if (session->isolate && isolate_set_up(session, error) < 0)
		return -1;
	session_check(session);
	session->never_held = session->broken != NULL;
	return 0;
}

int session_tear_down(struct session *session, struct error *error)
{
	isolate_unlock(session);
	if (!session->broken)
		session_check(session);
	detector_free(&session->detector);
	return isolate_tear_down(session, error);
}

int session_repair(struct session *session, struct error *error)
{
	auto_application struct application application = {0};

	if (apply_request(&(struct request){.kind = REQUEST_REPAIR}, &application, error) < 0)
		return -1;
	free(TAKE(session->broken));
	session_check(session);
	session->never_held = session->broken != NULL;
	if (session->broken)
		return fail(error, "%s.", session->broken);
	return 0;
}

static json_t *cpus_object(const cpus_t *cpus)
{
	return json_pack("{s:o}", "cpus", json_cpus(cpus));
}

static json_t *layout_json(const struct session *session, const cpus_t *worker, const cpus_t *load)
{
	auto_cpus cpus_t *none = cpus_new();
	auto_cpus cpus_t *rest = cpus_without(session->topology.online, worker);
	auto_cpus cpus_t *mems = topology_mems_of(&session->topology, worker);
	json_t *layout = json_object();

	if (load && !cpus_within(rest, load))
		cpus_remove_all(rest, load);
	json_put(layout, "worker", cpus_object(worker));
	json_put(json_object_get(layout, "worker"), "mems", json_cpus(mems));
	json_put(layout, "load", cpus_object(load ? load : none));
	json_put(layout, "housekeeping", cpus_object(rest));
	return layout;
}

static void describe_partition(json_t *result, const struct partition *partition)
{
	auto_free char *tunes = strings_join(&partition->machine.tunes, ",");

	json_put(result, "partition", json_text(partition->name));
	if (*tunes)
		result_put_setting(result, "tune", json_text(tunes));
}

void result_describe_session(json_t *result, const struct session *session,
			     enum isolation isolation, const cpus_t *worker, const cpus_t *load)
{
	bool was_inside = isolation >= ISOLATION_OWN || session->never_held;
	json_t *machine = json_incref(session->machine);

	if (!machine)
		machine = machine_describe(&session->topology, hwloc_bitmap_first(worker));
	result_set_isolation(result, isolation);
	json_put(result, "machine", machine);
	json_put(result, "layout", layout_json(session, worker, load));
	if (was_inside && session->worker)
		describe_partition(result, session->worker);
	if (session->disturbed)
		json_object_set(result, "tenants", session->disturbed);
	result_add_notes(result, &session->notes);
	if (session->broken && was_inside) {
		auto_free char *reason =
			must_format("the isolation did not hold: %s", session->broken);

		result_invalidate(result, reason);
	}
}

void session_free(struct session *session)
{
	topology_free(&session->topology);
	state_close(&session->state);
	spec_free(&session->spec);
	detector_free(&session->detector);
	free(session->broken);
	free(session->lease);
	json_decref(session->machine);
	json_decref(session->disturbed);
	strings_free(&session->notes);
	strings_free(&session->warnings);
	outcome_free(&session->undone);
}
