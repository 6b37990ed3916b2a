#include "session/session.h"

#include "base/alloc.h"
#include "base/units.h"
#include "cpuset/guardian.h"
#include "cpuset/undo.h"
#include "machine/groups.h"
#include "session/privilege.h"

#define WATCH_EVERY_NS (250 * NS_PER_MS)

int session_survey(struct session *session, const char *sysroot, struct error *error)
{
	struct setup_request *request = &session->request;

	request->layout.isolation = !session->scope		       ? ISOLATION_AFFINITY
				    : same_text(session->scope, "own") ? ISOLATION_OWN
								       : ISOLATION_MACHINE;
	if (session->perf_paranoid != NO_PERF_PARANOID) {
		snprintf(session->perf_paranoid_text, sizeof(session->perf_paranoid_text),
			 "%" PRId64, session->perf_paranoid);
		request->perf_paranoid = session->perf_paranoid_text;
	}
	if (topology_load(&session->topology, sysroot, session->detail, error) < 0)
		return -1;
	groups_lend_cpus(&session->topology);
	return 0;
}

int session_open(struct session *session, struct error *error)
{
	const struct setup_request *request = &session->request;
	const struct layout_request *layout = &request->layout;

	if (session_survey(session, NULL, error) < 0)
		return -1;
	if (session->scope)
		return setup_check_request(&session->topology, request, error)
			       ?: require_root("--isolate", error);
	if (request->tunes || request->perf_paranoid || request->shrink_others)
		return fail_input(error, "--tune, --perf-paranoid and --shrink-others need "
					 "--isolate, or belong with 'quietcore setup'.");
	if (partition_find(&session->partition, &session->notes, error) < 0)
		return -1;
	if (session->partition.stale)
		return fail(error,
			    "the journal is stale: %s. Run 'quietcore teardown' to restore the "
			    "machine, or 'quietcore setup' to start afresh.",
			    session->partition.stale);
	if (session_is_partitioned(session) &&
	    (layout_request_places_worker(layout) || layout->load_cpus))
		return fail_input(error,
				  "partitions are up (worker %s, load %s), so no other layout can "
				  "be given. Run 'quietcore teardown' first.",
				  CPUS_TEXT(session->partition.layout.worker),
				  CPUS_TEXT(session->partition.layout.load));
	return 0;
}

int session_layout(struct session *session, struct layout *layout, struct error *error)
{
	if (session->partition.scope == ISOLATION_NONE)
		return layout_choose(&session->topology, &session->request.layout, layout, NULL,
				     &session->notes, error);
	layout_copy(layout, &session->partition.layout);
	return 0;
}

static void check(struct session *session,
		  void (*examine)(const struct partition *, struct health *))
{
	auto_health struct health health = {0};

	if (session->broken || session->partition.scope == ISOLATION_NONE)
		return;
	examine(&session->partition, &health);
	session->checked_ns = monotonic_ns();
	if (health.problems.count)
		session->broken = notes_join(&health.problems, "; ");
}

int session_set_up(struct session *session, struct error *error)
{
	auto_setup_result struct setup_result result = {0};

	if (!session->scope) {
		check(session, health_check);
		session->never_held = session->broken != NULL;
		return 0;
	}
	int guardian = guardian_start(error);

	if (guardian < 0)
		return -1;
	session->guardian = guardian;
	session->request.owned = true;
	int status = setup(&session->topology, &session->request, &result, error);

	notes_extend(&session->notes, &result.outcome.warnings);
	if (status == 0) {
		session->partition = result.partition;
		result.partition = (struct partition){0};
	}
	return status;
}

int session_tear_down(struct session *session, struct error *error)
{
	check(session, health_check);
	if (!session->guardian)
		return 0;
	int status = teardown(getpid(), &session->undone, error);

	/* After a failure the guardian stays, and tries again once we have gone. */
	if (status >= 0)
		guardian_dismiss(session->guardian);
	session->guardian = 0;
	partition_free(&session->partition);
	return MIN(status, 0);
}

void session_free(struct session *session)
{
	topology_free(&session->topology);
	partition_free(&session->partition);
	notes_free(&session->notes);
	outcome_free(&session->undone);
	free(session->broken);
}

bool session_is_partitioned(const struct session *session)
{
	return session->scope || session->partition.scope != ISOLATION_NONE;
}

enum isolation session_isolation(const struct session *session)
{
	if (!session_is_partitioned(session) || session->never_held)
		return ISOLATION_AFFINITY;
	return session->scope ? session->request.layout.isolation : session->partition.scope;
}

int session_binding(const char *group, struct binding *binding, struct error *error)
{
	auto_free char *ours = group_of_task(getpid());

	if (geteuid() != 0 && same_text(ours, group))
		return 0;
	binding->group = group;
	binding->attach = hierarchy_attach;
	return require_root("joining the partition that is up", error);
}

void session_watch(struct session *session)
{
	if (monotonic_ns() - session->checked_ns >= WATCH_EVERY_NS)
		check(session, health_check_groups);
}

void session_step_aside(struct session *session, const cpus_t *cpus)
{
	auto_cpus cpus_t *now = task_affinity(0) ?: cpus_new();
	auto_cpus cpus_t *elsewhere = cpus_without(session->topology.allowed, cpus);
	auto_cpus cpus_t *target = cpus_avoiding(now, cpus, elsewhere);

	if (task_set_affinity(0, target) < 0)
		notes_add(&session->notes,
			  "no other CPU is left for quietcore's controlling thread, "
			  "so it adds a little noise of its own.");
}
