#include "session/describe.h"

#include "base/alloc.h"
#include "machine/describe.h"

static json_t *cpus_object(const cpus_t *cpus)
{
	return json_pack("{s:o}", "cpus", json_cpus(cpus));
}

static json_t *layout_json(const struct session *session, const cpus_t *worker, const cpus_t *load)
{
	auto_cpus cpus_t *none = cpus_new();
	auto_cpus cpus_t *rest = cpus_without(session->topology.online, worker);
	auto_cpus cpus_t *mems = topology_mems_of(&session->topology, worker);
	json_t *layout = json_object();

	if (load && !cpus_within(rest, load))
		cpus_remove_all(rest, load);
	json_put(layout, "worker", cpus_object(worker));
	json_put(json_object_get(layout, "worker"), "mems", json_cpus(mems));
	json_put(layout, "load", cpus_object(load ? load : none));
	json_put(layout, "housekeeping", cpus_object(rest));
	return layout;
}

static void describe_partition(json_t *result, const struct partition *partition)
{
	auto_free char *tunes = notes_join(&partition->machine.tunes, ",");

	json_put(result, "partition", json_text(partition->name));
	if (*tunes)
		result_put_setting(result, "tune", json_text(tunes));
}

void result_describe_session(json_t *result, const struct session *session,
			     enum isolation isolation, const cpus_t *worker, const cpus_t *load)
{
	bool was_inside = isolation >= ISOLATION_OWN || session->never_held;
	json_t *machine = json_incref(session->machine);

	if (!machine)
		machine = machine_describe(&session->topology, hwloc_bitmap_first(worker));
	result_set_isolation(result, isolation);
	json_put(result, "machine", machine);
	json_put(result, "layout", layout_json(session, worker, load));
	if (was_inside && session->worker)
		describe_partition(result, session->worker);
	if (session->tenants)
		json_object_set(result, "tenants", session->tenants);
	result_add_notes(result, &session->notes);
	if (session->broken && was_inside) {
		auto_free char *reason =
			must_format("the isolation did not hold: %s", session->broken);

		result_invalidate(result, reason);
	}
}
