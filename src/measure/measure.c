#include "measure/measure.h"

#include "base/alloc.h"
#include "machine/perf.h"
#include "measure/activity.h"
#include "measure/tracer.h"

#define POLL_NS (50 * NS_PER_MS)
#define EXPLAIN_POLL_NS (10 * NS_PER_MS)

struct tracing {
	struct tracepoints tracepoints;
	struct tracer *items; /* one for each of the samplers, or none */
	size_t count;
};

static void tracing_free(struct tracing *tracing)
{
	for_each_item(tracer, tracing)
		tracer_close(tracer);
	free(tracing->items);
	tracepoints_free(&tracing->tracepoints);
}

static int await_ready(const struct samplers *samplers, struct error *error)
{
	int ready;

	while ((ready = samplers_are_ready(samplers, error)) == 0)
		pause_ns(2 * NS_PER_MS);
	return ready;
}

static int start_tracing(const struct samplers_request *request, struct measurement *measurement,
			 struct tracing *tracing, struct error *error)
{
	perf_raise_descriptor_limit();
	for (size_t i = 0; i < measurement->samplers.count; i++) {
		const struct sampler *member = &measurement->samplers.items[i];
		struct causes *causes = measurement->findings[i].causes =
			must_alloc(1, sizeof(*causes));

		causes_start(causes, member->name, request->mode->sleeps,
			     member->probe->settings.threshold_ns,
			     member->probe->settings.usual_ns);
		if (tracer_open(LIST_ADD(tracing), &tracing->tracepoints, member->cpu, error) < 0)
			return -1;
	}
	for_each_item(tracer, tracing)
		tracer_enable(tracer);
	return 0;
}

static int supervise(const struct samplers_request *request, const struct progress *progress,
		     struct measurement *measurement, struct tracing *tracing, struct error *error)
{
	const struct samplers *samplers = &measurement->samplers;
	int64_t start_ns = samplers_start(samplers), duration_ns = request->settings.duration_ns;

	for (;;) {
		int done = samplers_are_done(samplers, error);
		int64_t elapsed = monotonic_ns() - start_ns;
		struct progress_report report = {request->mode->name,
						 (double)elapsed / (double)duration_ns, samplers};

		for (size_t i = 0; i < tracing->count; i++)
			tracer_drain(&tracing->items[i], samplers->items[i].probe,
				     measurement->findings[i].causes);
		if (done)
			return done;
		samplers_take_feeds(samplers);
		if (measurement->stopped_early || !progress->update(progress->context, &report)) {
			measurement->stopped_early = true;
			samplers_stop(samplers);
		}
		/* Wake right at the end, so that the counts cover the run and little else. */
		pause_ns(MIN(tracing->count ? EXPLAIN_POLL_NS : POLL_NS,
			     MAX(duration_ns - elapsed, 0) + NS_PER_MS));
	}
}

static void finish_causes(struct measurement *measurement, const struct tracing *tracing)
{
	for (size_t i = 0; i < tracing->count; i++) {
		const struct probe *probe = measurement->samplers.items[i].probe;
		struct cpu_findings *findings = &measurement->findings[i];

		causes_add_unknown(findings->causes, probe->dropped, probe->dropped_ns);
		causes_finish(findings->causes, KALLSYMS);
		findings->traced_events = tracing->items[i].events;
		findings->lost_events = tracing->items[i].lost_events;
	}
}

int measure_run(const struct samplers_request *request, const struct progress *progress,
		struct measurement *measurement, struct notes *notes, struct error *error)
{
	CLEANUP(tracing_free) struct tracing tracing = {0};
	auto_activity struct activity before = {0}, after = {0};
	struct samplers *samplers = &measurement->samplers;
	bool explain = request->settings.explain;

	*measurement = (struct measurement){0};
	if ((explain && tracepoints_load(&tracing.tracepoints, error) < 0) ||
	    samplers_launch(samplers, request, error) < 0 || await_ready(samplers, error) < 0)
		return -1;
	measurement->findings = must_alloc(samplers->count, sizeof(*measurement->findings));
	if (explain && start_tracing(request, measurement, &tracing, error) < 0)
		return -1;
	activity_read(&before);
	if (supervise(request, progress, measurement, &tracing, error) < 0)
		return -1;
	activity_read(&after);
	finish_causes(measurement, &tracing);
	for_each_item(member, samplers) {
		if (member->cpu >= 0)
			measurement->findings[member - samplers->items].activity =
				activity_between(&before, &after, member->cpu);
		placement_explain(&member->probe->placement, notes);
		if (member->probe->page_faults > 0)
			notes_add(
				notes,
				"the measuring loop took page faults, which are among its stalls.");
	}
	return 0;
}

void measurement_free(struct measurement *measurement)
{
	for (size_t i = 0; measurement->findings && i < measurement->samplers.count; i++) {
		json_decref(measurement->findings[i].activity);
		if (measurement->findings[i].causes)
			causes_free(measurement->findings[i].causes);
		free(measurement->findings[i].causes);
	}
	free(measurement->findings);
	samplers_free(&measurement->samplers);
}

void placement_explain(const struct placement *placement, struct notes *notes)
{
	if (placement->bind_cause)
		notes_add(notes, "memory could not be bound to node %d: %s.", placement->node,
			  strerror(placement->bind_cause));
	if (placement->lock_cause)
		notes_add(notes,
			  "memory could not be locked (%s), so it may be paged out. Raise the "
			  "memlock limit: ulimit -l.",
			  strerror(placement->lock_cause));
	if (placement->query_cause)
		notes_add(notes, "page placement is not verified, as the kernel would not say: %s.",
			  strerror(placement->query_cause));
	else if (placement->local_pages < placement->pages)
		notes_add(notes, "some pages are not on node %d.", placement->node);
}

void rt_limit_explain(struct rt_limit limit, struct notes *notes)
{
	if (limit.by_fair_server && limit.most_ns == UNAVAILABLE)
		notes_add(notes,
			  "while an ordinary task waits on its CPU, the kernel's fair server can "
			  "stop a SCHED_FIFO thread that never sleeps. Its share is unavailable, "
			  "as " FAIR_SERVER " cannot be read.");
	else if (limit.by_fair_server && limit.most_ns > 0)
		notes_add(notes,
			  "while an ordinary task waits on its CPU, the kernel's fair server can "
			  "stop a SCHED_FIFO thread that never sleeps for %s in each period. "
			  "'sudo quietcore setup --tune fair-server' switches it off.",
			  DURATION_TEXT(limit.most_ns));
	else if (limit.most_ns > 0)
		notes_add(notes,
			  "real-time throttling can stop a SCHED_FIFO thread that never sleeps for "
			  "%s in each period. 'sudo quietcore setup --tune rt-throttling' switches "
			  "it off.",
			  DURATION_TEXT(limit.most_ns));
}
