#include "session/describe.h"

#include "machine/describe.h"

void result_describe_session(json_t *result, const struct session *session,
			     enum isolation isolation, const cpus_t *worker, const cpus_t *load)
{
	auto_cpus cpus_t *none = cpus_new(), *rest = cpus_without(session->topology.online, worker);
	auto_cpus cpus_t *worker_mems = topology_mems_of(&session->topology, worker);

	result_set_isolation(result, isolation);
	json_put(result, "machine",
		 machine_describe(&session->topology, hwloc_bitmap_first(worker)));
	if (load && !hwloc_bitmap_isincluded(rest, load))
		hwloc_bitmap_andnot(rest, rest, load);
	json_put(result, "layout",
		 json_pack("{s{soso}s{so}s{so}}", "worker", "cpus", json_cpus(worker), "mems",
			   json_cpus(worker_mems), "load", "cpus", json_cpus(load ?: none),
			   "housekeeping", "cpus", json_cpus(rest)));
	if (session->request.tunes)
		result_put_setting(result, "tune", json_text(session->request.tunes));
	result_add_notes(result, &session->notes);
	if (session->broken && (isolation >= ISOLATION_OWN || session->never_held)) {
		auto_json *reason = json_printf("the isolation did not hold: %s", session->broken);

		result_invalidate(result, json_string_value(reason));
	}
}
