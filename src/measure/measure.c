#include "measure/measure.h"

#include "base/alloc.h"
#include "machine/perf.h"
#include "measure/activity.h"
#include "measure/tracer.h"

#define READY_POLL_NS (2 * NS_PER_MS)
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
	for (;;) {
		int ready = samplers_are_ready(samplers, error);

		if (ready)
			return ready;
		pause_ns(READY_POLL_NS);
	}
}

static int start_tracing(const struct samplers_request *request, struct measurement *measurement,
			 struct tracing *tracing, struct error *error)
{
	perf_raise_descriptor_limit();
	for (size_t i = 0; i < measurement->samplers.count; i++) {
		const struct sampler *sampler = &measurement->samplers.items[i];
		struct causes *causes = must_alloc(1, sizeof(*causes));
		struct tracer *tracer = LIST_ADD(tracing);

		measurement->findings[i].causes = causes;
		causes_start(causes, sampler->name, request->mode->sleeps,
			     sampler->probe->settings.threshold_ns,
			     sampler->probe->settings.usual_ns);
		if (tracer_open(tracer, &tracing->tracepoints, sampler->cpu, error) < 0)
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
	int64_t duration_ns = request->settings.duration_ns;
	int64_t poll_ns = tracing->count ? EXPLAIN_POLL_NS : POLL_NS;
	int64_t start_ns = samplers_start(samplers);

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
		if (!measurement->stopped_early)
			measurement->stopped_early = !progress_update(progress, &report);
		if (measurement->stopped_early)
			samplers_stop(samplers);
		/* Wake right at the end, so that the counts cover the run and little else. */
		pause_ns(MIN(poll_ns, MAX(duration_ns - elapsed, 0) + NS_PER_MS));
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
	auto_activity struct activity before = {0};
	auto_activity struct activity after = {0};
	struct samplers *samplers = &measurement->samplers;
	bool explain = request->settings.explain;

	*measurement = (struct measurement){0};
	if (explain && tracepoints_load(&tracing.tracepoints, error) < 0)
		return -1;
	if (samplers_launch(samplers, request, error) < 0)
		return -1;
	if (await_ready(samplers, error) < 0)
		return -1;
	measurement->findings = must_alloc(samplers->count, sizeof(*measurement->findings));
	if (explain && start_tracing(request, measurement, &tracing, error) < 0)
		return -1;
	activity_read(&before);
	if (supervise(request, progress, measurement, &tracing, error) < 0)
		return -1;
	activity_read(&after);
	finish_causes(measurement, &tracing);
	for_each_item(sampler, samplers) {
		if (sampler->cpu >= 0)
			measurement->findings[sampler - samplers->items].activity =
				activity_between(&before, &after, sampler->cpu);
		placement_explain(&sampler->probe->placement, notes);
		if (sampler->probe->page_faults > 0)
			notes_add(
				notes,
				"the measuring loop took page faults, which are among its stalls. "
				"Run as root, or raise ulimit -l, to keep its memory in place.");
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
