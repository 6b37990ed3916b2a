#include "session/services.h"

#include "base/alloc.h"
#include "cpuset/slices.h"
#include "cpuset/systemd.h"
#include "machine/units.h"

/* A template stands for each of its instances. */
static bool is_instance_of(const char *name, const char *unit)
{
	const char *at = strstr(unit, "@.");

	if (!at)
		return same_text(name, unit);
	return strncmp(name, unit, (size_t)(at + 1 - unit)) == 0 && ends_with(name, at + 1);
}

static void add_running(const char *unit, const char *slice, bool inside, struct notes *units)
{
	auto_notes struct notes cgroups = {0};

	running_unit_cgroups(&cgroups);
	for_each_item(cgroup, &cgroups)
		if (is_instance_of(cgroup_leaf(*cgroup), unit) &&
		    cgroup_is_within(*cgroup, slice) == inside)
			notes_add(units, "%s", cgroup_leaf(*cgroup));
}

void services_outside(const struct partition *partition, struct notes *units)
{
	for_each_item(unit, &partition->units)
		add_running(*unit, partition->cgroup, false, units);
}

static bool is_wanted_in(const struct spec *spec, const char *unit, const char *slice)
{
	for_each_item(partition, spec)
		if (same_text(partition->cgroup, slice) && notes_have(&partition->units, unit))
			return true;
	return false;
}

void services_misplaced(const struct spec *spec, const struct spec *before, struct notes *units)
{
	for_each_item(partition, spec)
		services_outside(partition, units);
	for_each_item(partition, before)
		for_each_item(unit, &partition->units)
			if (!is_wanted_in(spec, *unit, partition->cgroup))
				add_running(*unit, partition->cgroup, true, units);
}

int services_restart(struct notes *units, struct notes *restarted, struct error *error)
{
	while (units->count) {
		auto_free char *unit = must_copy(units->items[0]);

		if (systemd_restart(unit, error) < 0)
			return -1;
		notes_remove(units, unit);
		notes_add(restarted, "%s", unit);
	}
	return 0;
}

static int read_spec_in_force(struct spec *spec, struct hierarchy *hierarchy, struct error *error)
{
	auto_state struct state state = STATE_CLOSED;
	auto_notes struct notes ignored = {0};

	if (state_open(&state, JOURNAL_READ, &ignored, error) < 0)
		return -1;
	spec_copy(spec, &state.ledger.in_force);
	*hierarchy = state.hierarchy;
	return 0;
}

int teardown_and_restart(const struct teardown_request *request, struct outcome *outcome,
			 struct notes *remaining, struct error *error)
{
	auto_spec struct spec before = {0};
	auto_notes struct notes units = {0};
	auto_notes struct notes restarted = {0};
	struct hierarchy hierarchy;

	if (read_spec_in_force(&before, &hierarchy, error) < 0)
		return -1;
	int status = teardown(request, outcome, remaining, error);

	if (status <= 0)
		return status;
	for_each_item(name, remaining)
		spec_remove(&before, *name);
	services_misplaced(&(struct spec){0}, &before, &units);
	if (services_restart(&units, &restarted, error) < 0)
		return -1;
	for_each_item(unit, &restarted)
		notes_add(&outcome->changes, "%s: restarted", *unit);
	for_each_item(partition, &before) {
		if (!notes_have(&outcome->lingering, partition->cgroup))
			continue;
		if (slice_retire(&hierarchy, partition->cgroup, error) > 0)
			notes_remove(&outcome->lingering, partition->cgroup);
	}
	return status;
}
