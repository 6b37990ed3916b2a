#include "cli/publish.h"

#include "machine/describe.h"
#include "report/formats.h"
#include "report/output.h"
#include "report/verdict.h"

#include <signal.h>

int publisher_check(struct publisher *publisher, bool for_status, struct error *error)
{
	for_each_item(text, &publisher->limit_texts)
		if (limits_parse(*text, &publisher->limits, error) < 0)
			return fail_prepend(error, "--limit: ");
	for_each_item(path, &publisher->outputs)
		if (output_check(*path, for_status, error) < 0)
			return -1;
	return 0;
}

int publisher_write_files(const struct publisher *publisher, const json_t *document,
			  struct error *error)
{
	int status = 0;

	signal(SIGXFSZ, SIG_IGN); /* so that the half-written copy is removed */
	for_each_item(path, &publisher->outputs) {
		auto_notes struct notes written = {0};
		struct error failure;

		if (output_write(*path, document, &written, &failure) < 0) {
			if (status < 0)
				tell("%s", error->message);
			*error = failure;
			status = -1;
		}
		for (size_t i = 1; i < written.count; i++)
			tell("series %zu is in %s, as the format holds only one.", i + 1,
			     written.items[i]);
	}
	return status;
}

int publish(const struct publisher *publisher, json_t *result, struct error *error)
{
	bool within_limits = limits_apply(&publisher->limits, result);

	result_conclude(result);
	/* Files first: a closed pipe on stdout ends the program. */
	int status = publisher_write_files(publisher, result, error);

	if (publisher->json)
		print_json(result);
	else
		write_text(result, stdout);
	if (status < 0)
		return -1;
	return within_limits && result_is_valid(result) ? 0 : EXIT_BAD_VERDICT;
}

int perform_and_publish(struct stage *stage, const struct publisher *publisher,
			int (*perform)(void *job, struct error *error),
			json_t *(*make_result)(void *job), void *job, struct error *error)
{
	interrupts_catch();
	int performed = perform(job, error), left = stage_leave(stage, performed, error);

	if (performed < 0)
		return -1;
	/* A failed teardown does not take the measurement with it. */
	auto_json *result = make_result(job);
	struct error publishing;
	int status = publish(publisher, result, left < 0 ? &publishing : error);

	if (left < 0 && status < 0)
		tell("%s", publishing.message);
	return left < 0 ? -1 : status;
}

void publisher_free(struct publisher *publisher)
{
	notes_free(&publisher->outputs);
	notes_free(&publisher->limit_texts);
}

void result_describe_stage(json_t *result, const struct stage *stage, enum isolation isolation,
			   const cpus_t *worker, const cpus_t *load)
{
	auto_cpus cpus_t *none = cpus_new(), *rest = cpus_without(stage->topology.online, worker);
	auto_cpus cpus_t *worker_mems = layout_mems_of(&stage->topology, worker);

	result_set_isolation(result, isolation);
	json_put(result, "machine", machine_describe(&stage->topology, hwloc_bitmap_first(worker)));
	if (load && !hwloc_bitmap_isincluded(rest, load))
		hwloc_bitmap_andnot(rest, rest, load);
	json_put(result, "layout",
		 json_pack("{s{soso}s{so}s{so}}", "worker", "cpus", json_cpus(worker), "mems",
			   json_cpus(worker_mems), "load", "cpus", json_cpus(load ?: none),
			   "housekeeping", "cpus", json_cpus(rest)));
	if (stage->request.tunes)
		result_put_setting(result, "tune", json_text(stage->request.tunes));
	result_add_notes(result, &stage->notes);
	json_put(result, "interrupted", json_boolean(interrupted()));
	if (interrupted())
		json_push(json_object_get(result, "notes"),
			  json_string("interrupted: these are the results so far."));
	if (stage->broken && (isolation >= ISOLATION_OWN || stage->never_held)) {
		auto_json *reason = json_printf("the isolation did not hold: %s", stage->broken);

		result_invalidate(result, json_string_value(reason));
	}
}
