#include "session/entry.h"

#include "base/alloc.h"
#include "cpuset/cgroups.h"
#include "cpuset/member_pins.h"
#include "cpuset/slices.h"
#include "cpuset/systemd.h"
#include "machine/throttling.h"
#include "machine/units.h"
#include "session/privilege.h"
#include "session/tenants.h"

static int join_scope(const char *slice, struct error *error)
{
	auto_free char *scope =
		must_format(RUN_SCOPE_PREFIX "%d-%" PRIu64 ".scope", getpid(), task_ticks_now());

	return systemd_enter_scope(scope, slice, error);
}

/* A task in a slice's own cgroup would keep services from starting there. */
static int join(const struct binding *binding, struct error *error)
{
	struct hierarchy hierarchy;

	if (unit_is_slice(binding->group))
		return join_scope(binding->group, error);
	if (hierarchy_find(&hierarchy, error) < 0)
		return -1;
	bool is_threaded = hierarchy_reads(&hierarchy, binding->group, "cgroup.type", "threaded");

	/* libcgroup would move us there as a thread, which works only within one domain. */
	if (!is_threaded && !strchr(binding->group, '/'))
		return group_attach(binding->group, getpid(), error);
	return group_return(&hierarchy, binding->group, getpid(), error);
}

/* The user's own manager runs inside the partition, and so does every scope that it makes. */
static int join_as_user(const struct binding *binding, struct error *error)
{
	if (join_scope(NULL, error) < 0)
		return fail_append(
			error, " Is user@%u.service running? 'loginctl enable-linger' keeps it so.",
			geteuid());
	auto_free char *group = cgroup_of_task(getpid());

	if (group && cgroup_is_within(group, binding->group))
		return 0;
	return fail(error, "user@%u.service has yet to restart to get into %s. That needs root.",
		    geteuid(), binding->group);
}

static bool holds_our_manager(const struct partition *partition)
{
	auto_free char *manager = must_format("user@%u.service", geteuid());

	return geteuid() != 0 && notes_have(&partition->units, manager);
}

static int join_and_remember(const struct binding *binding, struct error *error)
{
	auto_state struct state state = STATE_CLOSED;
	auto_notes struct notes ignored = {0};
	struct error unrecorded;

	if (join(binding, error) < 0)
		return -1;
	/* A journal that cannot be written is no reason to keep a program from starting. */
	if (state_open(&state, JOURNAL_WRITE, &ignored, &unrecorded) < 0)
		return 0;
	if (state.source == SOURCE_JOURNAL && state.ledger.phase != LEDGER_EMPTY)
		member_pins_remember(&state.journal, getpid(), binding->group, binding->cpus,
				     &unrecorded);
	return 0;
}

/* A task that joins may land beneath the spinner, and on v1 joining waits for work on its CPU. */
static int refuse_spinners(const struct session *session, const struct partition *partition,
			   struct error *error)
{
	bool is_preempt_rt = kernel_work_is_realtime("");
	auto_pids struct pids tenants = {0};

	for_each_item(other, &session->spec) {
		if (other != partition && session->hierarchy.version != 1)
			continue;
		if (is_preempt_rt || rt_limit_is_off("", other->cpus))
			find_tenants(&session->hierarchy, other->cgroup, &tenants);
	}
	pid_t spinner = find_spinner(&tenants);

	if (!spinner)
		return 0;
	const char *way_out = "leave real-time throttling and the fair server on";

	if (is_preempt_rt)
		way_out = "run it without SCHED_FIFO, as this kernel is PREEMPT_RT";
	return fail(error,
		    "joining partition %s would hang: real-time thread %d never sleeps, and "
		    "starves the kernel's work. Start the others before it, or %s.",
		    partition->name, spinner, way_out);
}

int session_bind(const struct session *session, const struct partition *partition,
		 struct binding *binding, struct error *error)
{
	auto_free char *our_group = cgroup_of_task(getpid());

	if (!partition)
		return 0;
	if (geteuid() != 0 && our_group && cgroup_is_within(our_group, partition->cgroup))
		return 0;
	binding->group = partition->cgroup;
	binding->attach = holds_our_manager(partition) ? join_as_user : join;
	if (binding->attach == join_as_user)
		return 0;
	if (require_root("joining the partition that is up", error) < 0)
		return -1;
	return refuse_spinners(session, partition, error);
}

int session_bind_program(const struct session *session, struct binding *binding,
			 struct error *error)
{
	if (session_bind(session, session->worker, binding, error) < 0)
		return -1;
	/* On v2 a program without a pin has nothing to lose. */
	if (binding->attach == join && (binding->cpus || session->hierarchy.version == 1))
		binding->attach = join_and_remember;
	return 0;
}
