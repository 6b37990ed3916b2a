#include "session/entry.h"

#include "base/alloc.h"
#include "base/units.h"
#include "control/apply.h"
#include "control/members.h"
#include "cpuset/home/home.h"
#include "cpuset/journal/pin_table.h"
#include "cpuset/write/systemd.h"
#include "machine/kernel.h"
#include "machine/poller.h"
#include "machine/systemd_units.h"

#include <fcntl.h>
#include <sys/file.h>

#define CHOICE_PATIENCE_NS NS_PER_S

static int join(const struct binding *binding, struct error *error)
{
	const struct partition *partition = binding->partition;
	struct hierarchy hierarchy;

	if (hierarchy_find(&hierarchy, error) < 0)
		return -1;
	return home_of(partition->home)->enter(&hierarchy, partition->cgroup, error);
}

/* The user's own manager runs inside the partition, and so does every scope that it makes. */
static int join_as_user(const struct binding *binding, struct error *error)
{
	if (systemd_make_scope(RUN_SCOPE_PREFIX, NULL, getpid(), error) < 0)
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

	return geteuid() != 0 && strings_have(&partition->units, manager);
}

static int join_and_remember(const struct binding *binding, struct error *error)
{
	auto_state struct state state = STATE_CLOSED;
	auto_strings struct strings ignored = {0};
	struct error unrecorded;

	if (join(binding, error) < 0)
		return -1;
	/* A journal that cannot be written is no reason to keep a program from starting. */
	if (state_open(&state, JOURNAL_WRITE, &ignored, &unrecorded) < 0)
		return 0;
	if (state.source == SOURCE_JOURNAL && state.recorded.phase != JOURNAL_EMPTY)
		pins_record_launch(&state.journal, getpid(), binding->group, binding->cpus,
				   &unrecorded);
	return 0;
}

/* A task that joins may land beneath the spinner, and on v1 joining waits for work on its CPU. */
static int refuse_spinners(const struct session *session, const struct partition *partition,
			   struct error *error)
{
	bool is_preempt_rt = kernel_work_is_realtime("");
	auto_pids struct pids members = {0};

	for_each_item(other, &session->spec) {
		if (other != partition && session->hierarchy.version != 1)
			continue;
		if (is_preempt_rt || rt_limit_is_off("", other->cpus))
			members_find(&session->hierarchy, other->cgroup, &members);
	}
	pid_t spinner = members_find_spinner(&members);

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
	if (partition->adoption.vm)
		return fail_input(error,
				  "no command can join partition %s, as it is a virtual machine's.",
				  partition->name);
	if (geteuid() != 0 && our_group && cgroup_is_within(our_group, partition->cgroup))
		return 0;
	binding->group = partition->cgroup;
	binding->partition = partition;
	binding->attach = holds_our_manager(partition) ? join_as_user : join;
	if (binding->attach == join_as_user)
		return 0;
	if (require_root("joining the partition that is up", error) < 0)
		return -1;
	return refuse_spinners(session, partition, error);
}

/* Commands that start together choose one after another. Anyone can hold this lock, so it is not
 * waited for long. */
static int lock_choice(const struct hierarchy *hierarchy, const char *cgroup)
{
	auto_free char *path = hierarchy_path(hierarchy, cgroup, "cpus");
	int64_t deadline = monotonic_ns() + CHOICE_PATIENCE_NS;
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0 && monotonic_ns() < deadline)
		pause_ns(NS_PER_MS);
	return fd;
}

/* The binding then widens its affinity, and it stays there. */
static void go_to_freest_cpu(const struct binding *binding)
{
	const struct partition *partition = binding->partition;
	auto_pids struct pids members = {0};
	struct hierarchy hierarchy;
	struct error ignored;

	if (hierarchy_find(&hierarchy, &ignored) < 0)
		return;
	auto_close __attribute__((unused)) int lock = lock_choice(&hierarchy, partition->cgroup);

	members_find(&hierarchy, partition->cgroup, &members);
	thread_pin(freest_cpu(&members, binding->cpus ?: partition->cpus), &ignored);
}

/* On v2 it would leave the unit's cgroup. Those of the slices above are the administrator's own. */
static int check_limits(const struct session *session, struct error *error)
{
	auto_free char *cgroup = session->hierarchy.version == 2 ? cgroup_of_task(getpid()) : NULL;
	auto_free char *unit = cgroup ? system_unit_above(cgroup) : NULL;
	const char *limit = unit ? cgroup_own_limit(&session->hierarchy, unit) : NULL;

	if (!limit)
		return 0;
	error_set(error, false, 0, "in partition %s the command would escape the %s of %s.",
		  session->worker->name, limit, cgroup_leaf(unit));
	if (ends_with(unit, ".service"))
		error_append(error, " Start it without run, and name that service with 'units =' "
				    "in a spec file.");
	return fail_append(error, " --leave-cgroup lets it escape.");
}

int session_bind_program(const struct session *session, const struct entry_request *request,
			 struct binding *binding, struct error *error)
{
	if (session_bind(session, session->worker, binding, error) < 0)
		return -1;
	if (binding->attach == join && !request->leaves_cgroup && check_limits(session, error) < 0)
		return -1;
	/* On v2 a program without a pin has nothing to lose. */
	if (binding->attach == join && (binding->cpus || session->hierarchy.version == 1))
		binding->attach = join_and_remember;
	binding->partition = session->worker;
	if (request->spreads)
		binding->choose_cpu = go_to_freest_cpu;
	return 0;
}
