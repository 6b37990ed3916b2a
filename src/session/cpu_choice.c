#include "session/cpu_choice.h"

#include "base/alloc.h"
#include "control/apply.h"
#include "control/members.h"
#include "control/placing.h"
#include "machine/groups.h"
#include "session/lease.h"

/* The partition. */

static const struct partition *partition_with_cpus(const struct spec *spec, const char *list)
{
	auto_cpus cpus_t *cpus = list ? cpus_from_list(list) : NULL;

	for_each_item(partition, spec)
		if (cpus && !partition_is_load(partition) && cpus_overlap(cpus, partition->cpus))
			return partition;
	return NULL;
}

/* Without root, no other partition can be joined. */
static const struct partition *partition_around_us(const struct spec *spec)
{
	auto_free char *our_group = cgroup_of_task(getpid());

	for_each_item(partition, spec)
		if (our_group && !partition_is_load(partition) &&
		    cgroup_is_within(our_group, partition->cgroup))
			return partition;
	return NULL;
}

/* Those of other --isolate commands count only where there are no others. */
static const struct partition *only_partition(const struct spec *spec)
{
	const struct partition *only = NULL;

	if (spec->count == 1)
		return spec->items;
	for_each_item(partition, spec) {
		if (partition->owner.tid)
			continue;
		if (only)
			return NULL;
		only = partition;
	}
	return only;
}

static const struct partition *default_partition(const struct session *session)
{
	const struct spec *spec = &session->spec;
	const struct partition *partition = partition_with_cpus(spec, session->cpus);
	auto_cpus cpus_t *cpus = cpus_from_list(session->cpus);

	if (!partition)
		partition = partition_around_us(spec);
	if (!partition)
		partition = spec_find(spec, WORKER_NAME);
	if (!partition)
		partition = only_partition(spec);
	/* For CPUs outside them all, any partition will do to describe the machine. */
	if (!partition && cpus && cpus_within(cpus, spec->housekeeping))
		partition = spec->items;
	return partition;
}

static bool names_cpus_of(const char *list, const struct partition *partition)
{
	struct error said_later;
	auto_cpus cpus_t *cpus = list ? cpus_parse(list, &said_later) : NULL;

	return cpus && !partition->shares_housekeeping && cpus_overlap(cpus, partition->cpus);
}

static bool confines_us(const struct partition *partition)
{
	auto_free char *our_group = cgroup_of_task(getpid());

	return our_group && !partition->dormant && cgroup_is_within(our_group, partition->cgroup);
}

static bool is_for_our_manager(const struct partition *partition)
{
	auto_free char *manager = must_format("user@%u.service", geteuid());

	return geteuid() != 0 && partition->units.count == 1 &&
	       same_text(partition->units.items[0], manager);
}

/* Why a command that does not name the partition must stay out of it; NULL if it need not. */
static const char *objection_to(const struct session *session, const struct partition *partition)
{
	auto_pids struct pids members = {0};

	if (names_cpus_of(session->cpus, partition) || confines_us(partition) ||
	    is_for_our_manager(partition))
		return NULL;
	if (partition_has_program(partition))
		return "is reserved for another program";
	if (session->sharing == SHARE_WITH_MEMBERS)
		return NULL;
	members_find(&session->hierarchy, partition->cgroup, &members);
	auto_cpus cpus_t *busy = members_cpus(&members);
	bool takes_free_cpus = session->sharing == SHARE_FREE_CPUS &&
			       !partition_is_load(partition) &&
			       same_text(partition->name, WORKER_NAME);

	if (cpus_empty(busy) || (takes_free_cpus && !cpus_within(partition->cpus, busy)))
		return NULL;
	return "is in use by another program";
}

/* Plain affinity chooses among the allowed CPUs, which so far include every partition's. */
static void avoid_partitions(struct session *session, const struct spec *spec)
{
	const struct spec_flags *flags = &session->flags;

	if (session->sharing == SHARE_WITH_MEMBERS)
		return;
	for_each_item(partition, spec) {
		bool is_named = names_cpus_of(session->cpus, partition) ||
				names_cpus_of(flags->worker_cpus, partition) ||
				names_cpus_of(flags->load_cpus, partition);

		if (partition == session->worker || partition->shares_housekeeping)
			continue;
		if ((session->worker && !partition_has_program(partition)) ||
		    (partition->dormant && is_named))
			continue;
		cpus_remove_all(session->topology.allowed, partition->cpus);
	}
}

/* Leaves the command with plain affinity on housekeeping's CPUs, where it can have that. */
static int stay_out_of(struct session *session, const struct partition *partition,
		       const char *objection, struct error *error)
{
	const struct spec *spec = &session->spec;

	session->worker = NULL;
	for_each_item(around, spec)
		if (confines_us(around))
			return fail_input(
				error,
				"partition %s %s, and this command was started inside %s. "
				"Choose with --in %s or --in %s.",
				partition->name, objection, around->name, partition->name,
				around->name);
	if (session->cpus)
		return 0;
	if (session->sharing == SHARE_WITH_MEMBERS)
		return fail_input(error,
				  "partition %s %s. Give --in %s to run there all the same, or "
				  "--cpus %s for plain affinity.",
				  partition->name, objection, partition->name,
				  CPUS_TEXT(spec->housekeeping));
	strings_add(&session->notes,
		    "partition %s %s, so this ran on housekeeping's CPUs, with plain affinity. "
		    "--in %s runs it there all the same.",
		    partition->name, objection, partition->name);
	return 0;
}

static bool objects_to_all(const struct session *session)
{
	for_each_item(partition, &session->spec)
		if (!objection_to(session, partition))
			return false;
	return true;
}

/* The session is left without a worker if the command is to keep out of them all. */
static int choose_partition(struct session *session, struct error *error)
{
	const struct spec *spec = &session->spec;
	auto_free char *names = spec_names(spec);

	if (session->in)
		session->worker = spec_find(spec, session->in);
	else
		session->worker = default_partition(session);
	if (!session->worker && !session->in && objects_to_all(session))
		session->worker = spec->items;
	if (!session->worker && session->in)
		return fail_input(error,
				  "--in: there is no partition '%.80s'. These are up: %.500s.",
				  session->in, names);
	if (!session->worker)
		return fail_input(error,
				  "several partitions are up: %.500s. Choose one with --in NAME.",
				  names);
	const char *objection = session->in ? NULL : objection_to(session, session->worker);

	if (objection)
		return stay_out_of(session, session->worker, objection, error);
	session->load = spec_find(spec, LOAD_NAME);
	if (session->load &&
	    (session->load == session->worker || partition_has_program(session->load)))
		session->load = NULL;
	return 0;
}

static int refuse_stale(const char *fault, struct error *error)
{
	return fail(error,
		    "%s. Run 'quietcore teardown' to restore the machine, or 'quietcore setup' to "
		    "start afresh.",
		    fault);
}

/* With no partition up, these two names mean plain affinity. */
static int check_name_alone(const char *name, struct error *error)
{
	if (!name || same_text(name, WORKER_NAME) || same_text(name, LOAD_NAME))
		return 0;
	return fail_input(error, "--in: there is no partition '%.80s', as nothing is set up.",
			  name);
}

/* An adopted program that is not running takes its CPUs back as soon as it starts. */
static void avoid_dormant(struct session *session, const struct spec *in_force)
{
	avoid_partitions(session, in_force);
	if (session->cpus || flags_place_worker(&session->flags) ||
	    session->sharing == SHARE_WITH_MEMBERS)
		return;
	for_each_item(partition, in_force)
		strings_add(
			&session->notes,
			"partition %s waits for its program to start, so this ran on other CPUs, "
			"with plain affinity.",
			partition->name);
}

static int find_partition(struct session *session, struct error *error)
{
	auto_state struct state state = STATE_CLOSED;

	if (state_open(&state, JOURNAL_READ, &session->notes, error) < 0)
		return -1;
	auto_free char *fault = state_fault(&state);

	/* After a change that did not finish, each partition is judged by how it stands. */
	if (fault && state.recorded.phase != JOURNAL_CHANGING)
		return refuse_stale(fault, error);
	topology_lend_cpus(&session->topology, &state);
	session->hierarchy = state.hierarchy;
	if (spec_is_active(&state.recorded.in_force))
		spec_copy(&session->spec, &state.recorded.in_force);
	if (!session->spec.count) {
		avoid_dormant(session, &state.recorded.in_force);
		return check_name_alone(session->in, error);
	}
	if (choose_partition(session, error) < 0)
		return -1;
	avoid_partitions(session, &session->spec);
	if (!session->worker)
		return 0;
	if (session->worker->dormant)
		return fail(error,
			    "partition %s is not in effect, as its program is not running there.",
			    session->worker->name);
	if (partition_is_abandoned(session->worker))
		return refuse_stale("the journal is stale: " ABANDONED, error);
	if (session_asks_for_lease(session))
		return 0;
	if (flags_place_worker(&session->flags) || session->flags.load_cpus)
		return fail_input(
			error,
			"partitions are up (%s has CPUs %s), so no other layout can be "
			"given. Use --in or --isolate, or run 'quietcore teardown' first.",
			session->worker->name, CPUS_TEXT(session->worker->cpus));
	return 0;
}

/* From here on it is as if --cpus had named them. */
static int lease_cores(struct session *session, struct error *error)
{
	const struct spec_flags *flags = &session->flags;
	struct lease_request request = {
		&session->topology,   &session->hierarchy, session->worker,  flags->cores,
		flags->cores_percent, session->will_exec,  session->announce};
	struct binding trial = {0};

	if (session->cpus || flags->worker_cpus || flags->load_cpus || flags->node != NO_NODE)
		return fail_input(error, "with --in, --cores takes whichever cores are free. Name "
					 "no CPUs and no node.");
	/* Nobody should wait for a turn that they cannot use. */
	if (session_bind(session, session->worker, &trial, error) < 0)
		return -1;
	auto_cpus cpus_t *cpus = lease_take(&request, error);

	if (!cpus)
		return -1;
	session->cpus = session->lease = cpus_to_list(cpus);
	session->has_no_way_out = confines_us(session->worker);
	if (session->has_no_way_out)
		task_set_affinity(0, cpus);
	return 0;
}

int session_choose_partition(struct session *session, struct error *error)
{
	session->flags.scope =
		session->isolate ? scope_named(session->isolate) : ISOLATION_AFFINITY;
	if (topology_load(&session->topology, NULL, session->detail, error) < 0)
		return -1;
	if (session->isolate)
		return isolate_reserve(session, error);
	if (flags_change_machine(&session->flags))
		return fail_input(error, "--tune, --perf-paranoid and --shrink-others need "
					 "--isolate, or belong with 'quietcore setup'.");
	if (find_partition(session, error) < 0)
		return -1;
	return session->worker && session_asks_for_lease(session) ? lease_cores(session, error) : 0;
}

/* The CPUs. */

static void note_members(struct session *session, const struct pids *members, const cpus_t *cpus)
{
	auto_pids struct pids disturbed = {0};
	auto_strings struct strings names = {0};

	for_each_item(tid, members) {
		auto_cpus cpus_t *theirs = members_cpus(&(struct pids){tid, 1});
		struct task task;

		/* The partition of jobs has their runner too, which sleeps meanwhile. */
		if (session->lease && task_read(*tid, &task) && task.state != 'R')
			continue;
		if (cpus_overlap(theirs, cpus))
			*LIST_ADD(&disturbed) = *tid;
	}
	if (!disturbed.count)
		return;
	session->disturbed = members_json(&disturbed);
	for_each_member(process, session->disturbed)
		strings_add(&names, "%s (%.0f)", json_get_text(process, "name"),
			    json_get_number(process, "pid"));
	auto_free char *list = strings_join(&names, ", ");

	strings_add(&session->warnings,
		    "the measured CPUs are in use by %.300s. Measuring stalls that program, and it "
		    "disturbs the measurement. %s",
		    list,
		    session->lease ? "Start it with 'run --in --cores', so that it takes its turn."
				   : "Choose other CPUs with --cpus.");
	strings_extend(&session->notes, &session->warnings);
}

cpus_t *session_choose_free_cpus(struct session *session, const cpus_t *wanted)
{
	const struct partition *partition = session->worker;
	auto_pids struct pids members = {0};

	members_find(&session->hierarchy, partition->cgroup, &members);
	auto_cpus cpus_t *busy = members_cpus(&members);
	cpus_t *cpus = cpus_copy(wanted ? wanted : partition->cpus);

	if (!wanted && cpus_overlap(cpus, busy) && !cpus_within(cpus, busy)) {
		cpus_remove_all(cpus, busy);
		strings_add(&session->notes,
			    FOR_THE_RECORD "CPUs %s were left out, as other programs are on them.",
			    CPUS_TEXT(busy));
	}
	note_members(session, &members, cpus);
	return cpus;
}

/* Whether a command's memory is bound to its nodes, rather than only local. */
static bool session_binds_memory(const struct session *session)
{
	return flags_bind_memory(&session->flags) ||
	       (session->worker && session->worker->binds_memory);
}

static int choose_plain_load(struct cpu_choice *choice, struct session *session, const char *list,
			     struct layout *layout, struct error *error)
{
	const struct topology *topology = &session->topology;

	if (list)
		choice->load_cpus = topology_parse_cpus(topology, "--load-cpus", list, error);
	else if (layout->load)
		choice->load_cpus = TAKE(layout->load);
	else
		choice->load_cpus = cpus_without(topology->allowed, choice->cpus);
	return choice->load_cpus ? 0 : -1;
}

/* With plain affinity any CPUs will do, and the load may share them. */
static int choose_plain_cpus(struct cpu_choice *choice, struct session *session,
			     struct error *error)
{
	const cpus_t *allowed = session->topology.allowed;
	const char *load_list = NULL;
	auto_layout struct layout layout = {0};

	if (!flags_refuse_load(&session->flags))
		load_list = TAKE(session->flags.load_cpus);
	if (!choice->cpus && cpus_count(allowed) == 1 && !session->flags.worker_cpus)
		choice->cpus = cpus_copy(allowed);
	if (!choice->cpus) {
		if (session_layout(session, &layout, error) < 0)
			return -1;
		choice->cpus = TAKE(layout.worker);
	}
	if (choose_plain_load(choice, session, load_list, &layout, error) < 0)
		return -1;
	if (!cpus_within(choice->cpus, allowed) || !cpus_within(choice->load_cpus, allowed))
		return fail_input(error, "this process's cpuset allows only CPUs %s%s.",
				  CPUS_TEXT(allowed),
				  session->spec.count ? " outside the partitions" : "");
	if (session->uses_load && cpus_empty(choice->load_cpus))
		return fail_input(error, "too few CPUs: none is left for the load. Measure fewer, "
					 "or let it share them with --load-cpus.");
	if (session->uses_load && cpus_overlap(choice->cpus, choice->load_cpus))
		strings_add(&session->notes, FOR_THE_RECORD "the load shares the measured CPUs.");
	return 0;
}

static int enter_partition(struct cpu_choice *choice, struct session *session,
			   const struct layout *layout, struct error *error)
{
	auto_cpus cpus_t *named = TAKE(choice->cpus);

	if (session_bind(session, session->worker, &choice->binding, error) < 0)
		return fail_append(error, " To measure outside it, give --cpus among %s.",
				   CPUS_TEXT(layout->housekeeping));
	choice->cpus = session_choose_free_cpus(session, named);
	return 0;
}

static int check_outside(const struct cpu_choice *choice, const struct session *session,
			 const struct layout *layout, struct error *error)
{
	bool may_be_outside = !session->isolate && !session->in;

	if (may_be_outside && cpus_within(choice->cpus, layout->housekeeping))
		return 0;
	error_set(error, true, 0, "--cpus must lie within %s's CPUs, %s", session->worker->name,
		  CPUS_TEXT(layout->worker));
	if (may_be_outside)
		error_append(error, ", or within housekeeping's, %s",
			     CPUS_TEXT(layout->housekeeping));
	return fail_append(error, ".");
}

static int choose_partition_cpus(struct cpu_choice *choice, struct session *session,
				 struct error *error)
{
	auto_layout struct layout layout = {0};

	if (session_layout(session, &layout, error) < 0)
		return -1;
	choice->load_cpus = TAKE(layout.load);
	choice->inside = !choice->cpus || cpus_within(choice->cpus, layout.worker);
	int status = choice->inside ? enter_partition(choice, session, &layout, error)
				    : check_outside(choice, session, &layout, error);

	if (status < 0)
		return -1;
	if (!session->uses_load)
		return 0;
	return session_bind(session, session->load, &choice->load_binding, error);
}

int session_named_cpus(const struct session *session, cpus_t **cpus, struct error *error)
{
	if (!session->cpus)
		return 0;
	*cpus = topology_parse_cpus(&session->topology, "--cpus", session->cpus, error);
	return *cpus ? 0 : -1;
}

static int choose_cpus(struct cpu_choice *choice, struct session *session, struct error *error)
{
	if (session_named_cpus(session, &choice->cpus, error) < 0)
		return -1;
	if (session_is_partitioned(session))
		return choose_partition_cpus(choice, session, error);
	return choose_plain_cpus(choice, session, error);
}

int cpu_choice_make(struct cpu_choice *choice, struct session *session, struct error *error)
{
	if (session->isolate && !flags_place_worker(&session->flags))
		session->flags.worker_cpus = session->cpus;
	session->sharing = SHARE_FREE_CPUS;
	session->may_lease = true;
	if (session_choose_partition(session, error) < 0)
		return -1;
	if (choose_cpus(choice, session, error) < 0)
		return -1;
	choice->mems = topology_mems_of(&session->topology, choice->cpus);
	choice->load_mems = topology_mems_of(&session->topology, choice->load_cpus);
	choice->binding.cpus = choice->cpus;
	choice->binding.mems = choice->mems;
	choice->binding.binds_memory = session_binds_memory(session);
	choice->load_binding.cpus = choice->load_binding.group ? NULL : choice->load_cpus;
	choice->load_binding.mems = choice->load_mems;
	return 0;
}

int cpu_choice_inherit(struct cpu_choice *choice, struct session *session, struct error *error)
{
	if (topology_load(&session->topology, NULL, session->detail, error) < 0)
		return -1;
	choice->cpus = task_affinity(0);
	if (!choice->cpus)
		return fail_errno(error, "cannot tell which CPUs this process may use");
	choice->are_inherited = true;
	choice->mems = topology_mems_of(&session->topology, choice->cpus);
	choice->binding = (struct binding){.cpus = choice->cpus,
					   .mems = choice->mems,
					   .binds_memory = session_binds_memory(session)};
	return 0;
}

static int enter_as_command(struct cpu_choice *choice, const struct session *session,
			    const struct entry_request *entry, struct error *error)
{
	const struct partition *partition = session->worker;

	if (!choice->cpus)
		choice->cpus = cpus_copy(partition->cpus);
	if (!cpus_within(choice->cpus, partition->cpus))
		return fail_input(error, "--cpus: the %s partition has only CPUs %s.",
				  partition->name, CPUS_TEXT(partition->cpus));
	choice->inside = true;
	return session_bind_program(session, entry, &choice->binding, error);
}

int cpu_choice_for_command(struct cpu_choice *choice, const struct session *session,
			   const struct entry_request *entry, struct error *error)
{
	if (session_named_cpus(session, &choice->cpus, error) < 0)
		return -1;
	if (!session->worker && !choice->cpus)
		return fail(error,
			    "no partition is up. Run 'sudo quietcore setup' first, or give "
			    "--isolate; or give --cpus for plain affinity, which needs no root.");
	choice->binding.cpus = choice->cpus;
	if (session->worker && enter_as_command(choice, session, entry, error) < 0)
		return -1;
	choice->mems = topology_mems_of(&session->topology, choice->cpus);
	choice->binding.mems = choice->mems;
	choice->binding.binds_memory = session_binds_memory(session);
	return 0;
}

void result_describe_cpu_choice(json_t *result, const struct cpu_choice *choice,
				const struct session *session)
{
	enum isolation isolation = choice->inside ? session_isolation(session) : ISOLATION_AFFINITY;
	const cpus_t *load = session->uses_load ? choice->load_cpus : NULL;

	if (choice->are_inherited)
		isolation = isolation_of_task(getpid());
	result_describe_session(result, session, isolation, choice->cpus, load);
}

void cpu_choice_free(struct cpu_choice *choice)
{
	hwloc_bitmap_free(choice->cpus);
	hwloc_bitmap_free(choice->mems);
	hwloc_bitmap_free(choice->load_cpus);
	hwloc_bitmap_free(choice->load_mems);
}
