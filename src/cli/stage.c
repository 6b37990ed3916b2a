#include "cli/stage.h"

#include "base/alloc.h"
#include "cli/partition_view.h"
#include "cpuset/guardian.h"
#include "cpuset/undo.h"
#include "machine/groups.h"

#define WATCH_EVERY_NS (250 * NS_PER_MS)

int stage_survey(struct stage *stage, const char *sysroot, struct error *error)
{
	struct setup_request *request = &stage->request;

	request->layout.isolation = !stage->scope		     ? ISOLATION_AFFINITY
				    : same_text(stage->scope, "own") ? ISOLATION_OWN
								     : ISOLATION_MACHINE;
	if (stage->perf_paranoid != NO_PERF_PARANOID) {
		snprintf(stage->perf_paranoid_text, sizeof(stage->perf_paranoid_text), "%" PRId64,
			 stage->perf_paranoid);
		request->perf_paranoid = stage->perf_paranoid_text;
	}
	if (topology_load(&stage->topology, sysroot, stage->detail, error) < 0)
		return -1;
	groups_lend_cpus(&stage->topology);
	return 0;
}

int stage_open(struct stage *stage, struct error *error)
{
	const struct setup_request *request = &stage->request;
	const struct layout_request *layout = &request->layout;

	if (stage_survey(stage, NULL, error) < 0)
		return -1;
	if (stage->scope)
		return setup_check_request(&stage->topology, request, error)
			       ?: require_root("--isolate", error);
	if (request->tunes || request->perf_paranoid || request->shrink_others)
		return fail_input(error, "--tune, --perf-paranoid and --shrink-others need "
					 "--isolate, or belong with 'quietcore setup'.");
	if (partition_find(&stage->partition, &stage->notes, error) < 0)
		return -1;
	if (stage->partition.stale)
		return fail(error,
			    "the journal is stale: %s. Run 'quietcore teardown' to restore the "
			    "machine, or 'quietcore setup' to start afresh.",
			    stage->partition.stale);
	if (stage_is_partitioned(stage) &&
	    (layout_request_places_worker(layout) || layout->load_cpus))
		return fail_input(error,
				  "partitions are up (worker %s, load %s), so no other layout can "
				  "be given. Run 'quietcore teardown' first.",
				  CPUS_TEXT(stage->partition.layout.worker),
				  CPUS_TEXT(stage->partition.layout.load));
	return 0;
}

int stage_layout(struct stage *stage, struct layout *layout, struct error *error)
{
	if (stage->partition.scope == ISOLATION_NONE)
		return layout_choose(&stage->topology, &stage->request.layout, layout, NULL,
				     &stage->notes, error);
	layout_copy(layout, &stage->partition.layout);
	return 0;
}

static void check(struct stage *stage, void (*examine)(const struct partition *, struct health *))
{
	auto_health struct health health = {0};

	if (stage->broken || stage->partition.scope == ISOLATION_NONE)
		return;
	examine(&stage->partition, &health);
	stage->checked_ns = monotonic_ns();
	if (health.problems.count)
		stage->broken = notes_join(&health.problems, "; ");
}

int stage_raise(struct stage *stage, struct error *error)
{
	auto_setup_result struct setup_result result = {0};

	if (!stage->scope) {
		check(stage, health_check);
		stage->never_held = stage->broken != NULL;
		return 0;
	}
	int guardian = guardian_start(error);

	if (guardian < 0)
		return -1;
	stage->guardian = guardian;
	stage->request.owned = true;
	int status = setup(&stage->topology, &stage->request, &result, error);

	notes_extend(&stage->notes, &result.outcome.warnings);
	if (status == 0) {
		stage->partition = result.partition;
		result.partition = (struct partition){0};
	}
	return status;
}

int stage_lower(struct stage *stage, struct error *error)
{
	auto_outcome struct outcome outcome = {0};

	check(stage, health_check);
	if (!stage->guardian)
		return 0;
	int status = teardown(getpid(), &outcome, error);

	/* After a failure the guardian stays, and tries again once we have gone. */
	if (status >= 0)
		guardian_dismiss(stage->guardian);
	stage->guardian = 0;
	partition_free(&stage->partition);
	tell_outcome(&outcome);
	return MIN(status, 0);
}

int stage_leave(struct stage *stage, int status, struct error *error)
{
	struct error lowering;

	if (stage_lower(stage, &lowering) == 0)
		return status;
	if (status < 0)
		tell("%s", error->message);
	*error = lowering;
	return -1;
}

void stage_free(struct stage *stage)
{
	topology_free(&stage->topology);
	partition_free(&stage->partition);
	notes_free(&stage->notes);
	free(stage->broken);
}

bool stage_is_partitioned(const struct stage *stage)
{
	return stage->scope || stage->partition.scope != ISOLATION_NONE;
}

enum isolation stage_isolation(const struct stage *stage)
{
	if (!stage_is_partitioned(stage) || stage->never_held)
		return ISOLATION_AFFINITY;
	return stage->scope ? stage->request.layout.isolation : stage->partition.scope;
}

int stage_site(const char *group, struct site *site, struct error *error)
{
	auto_free char *ours = group_of_task(getpid());

	if (geteuid() != 0 && same_text(ours, group))
		return 0;
	site->group = group;
	site->attach = hierarchy_attach;
	return require_root("joining the partition that is up", error);
}

void stage_watch(struct stage *stage)
{
	if (monotonic_ns() - stage->checked_ns >= WATCH_EVERY_NS)
		check(stage, health_check_groups);
}

void stage_step_aside(struct stage *stage, const cpus_t *cpus)
{
	auto_cpus cpus_t *now = task_affinity(0) ?: cpus_new();
	auto_cpus cpus_t *elsewhere = cpus_without(stage->topology.allowed, cpus);
	auto_cpus cpus_t *target = cpus_avoiding(now, cpus, elsewhere);

	if (task_set_affinity(0, target) < 0)
		notes_add(&stage->notes, "no other CPU is left for quietcore's controlling thread, "
					 "so it adds a little noise of its own.");
}
