#include "session/entry.h"

#include "base/alloc.h"
#include "base/file.h"
#include "cpuset/member_pins.h"
#include "cpuset/write.h"
#include "machine/describe.h"
#include "session/privilege.h"
#include "session/tenants.h"

#define FAIR_SERVER "/sys/kernel/debug/sched/fair_server"

static int join(const struct binding *binding, struct error *error)
{
	return group_attach(binding->group, getpid(), error);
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
	auto_pids struct pids tenants = {0};

	if (machine_rt_throttle_ns("") != 0 || file_exists(FAIR_SERVER))
		return 0;
	for_each_item(other, &session->spec)
		if (other == partition || session->hierarchy.version == 1)
			find_tenants(&session->hierarchy, other->cgroup, &tenants);
	pid_t spinner = find_spinner(&tenants);

	if (!spinner)
		return 0;
	return fail(
		error,
		"joining partition %s would hang: real-time thread %d never sleeps, and "
		"real-time throttling is off. Start the others before it, or leave throttling on.",
		partition->name, spinner);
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
	binding->attach = join;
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
	if (binding->group && (binding->cpus || session->hierarchy.version == 1))
		binding->attach = join_and_remember;
	return 0;
}

static void note_tenants(struct session *session, const struct pids *tenants, const cpus_t *cpus,
			 struct notes *warnings)
{
	auto_pids struct pids disturbed = {0};
	auto_notes struct notes names = {0};

	for_each_item(tid, tenants) {
		auto_cpus cpus_t *theirs = cpus_of_tenants(&(struct pids){tid, 1});

		if (cpus_overlap(theirs, cpus))
			*LIST_ADD(&disturbed) = *tid;
	}
	if (!disturbed.count)
		return;
	session->tenants = processes_json(&disturbed);
	for_each_member(process, session->tenants)
		notes_add(&names, "%s (%.0f)", json_get_text(process, "name"),
			  json_get_number(process, "pid"));
	auto_free char *list = notes_join(&names, ", ");

	notes_add(warnings,
		  "the measured CPUs are in use by %.300s. Measuring stalls that program, and it "
		  "disturbs the measurement.",
		  list);
}

cpus_t *session_choose_free_cpus(struct session *session, const cpus_t *wanted,
				 struct notes *warnings)
{
	const struct partition *partition = session->worker;
	auto_pids struct pids tenants = {0};

	find_tenants(&session->hierarchy, partition->cgroup, &tenants);
	auto_cpus cpus_t *busy = cpus_of_tenants(&tenants);
	cpus_t *cpus = cpus_copy(wanted ? wanted : partition->cpus);

	if (!wanted && cpus_overlap(cpus, busy) && !cpus_within(cpus, busy)) {
		cpus_remove_all(cpus, busy);
		notes_add(&session->notes, "CPUs %s were left out, as other programs are on them.",
			  CPUS_TEXT(busy));
	}
	note_tenants(session, &tenants, cpus, warnings);
	return cpus;
}
