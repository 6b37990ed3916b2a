#include "control/units.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/units.h"
#include "cpuset/reaper.h"
#include "cpuset/write/systemd.h"
#include "cpuset/write/unit_files.h"
#include "machine/containers.h"
#include "machine/host.h"
#include "machine/systemd_units.h"
#include "spec/program.h"

#include <glob.h>
#include <systemd/sd-path.h>

#define SETTLING_NS NS_PER_S

static int refuse_slices(const struct state *state, struct error *error)
{
	if (!machine_runs_systemd())
		return fail_input(error,
				  "it needs systemd, which is not running here. Start the program "
				  "with 'quietcore run --in NAME', or adopt its PID.");
	return fail_input(
		error,
		"it needs cpuset on cgroup v2, and this machine has %s. Use 'adopt = UNIT', "
		"which works there, or boot with systemd.unified_cgroup_hierarchy=1.",
		state->hierarchy.version ? "it on v1" : "none");
}

/* Gives it its own name. unit stays NULL for a template, or if an ordinary user cannot ask. */
static int look_up(char **name, json_t **unit, struct error *error)
{
	if (strstr(*name, "@."))
		return 0;
	*unit = systemd_describe(*name, error);
	if (!*unit)
		return geteuid() == 0 ? -1 : 0;
	if (unit_says(*unit, "LoadState", "not-found"))
		return fail_input(error,
				  "there is no unit %s. 'systemctl list-unit-files' lists them.",
				  *name);
	free(*name);
	*name = must_copy(json_get_text(*unit, "Id"));
	return 0;
}

/* A wrapper runs nothing itself, as postgresql.service, and its parts start and stop with it. */
static void list_parts(const json_t *unit, struct strings *parts)
{
	if (!unit_says(unit, "Type", "oneshot") ||
	    !json_is_true(json_object_get(unit, "RemainAfterExit")))
		return;
	auto_free char *cgroup = unit_cgroup(json_get_text(unit, "Id"));

	for_each_member(part, cgroup ? NULL : json_object_get(unit, "ConsistsOf"))
		if (ends_with(json_string_value(part), ".service"))
			strings_add(parts, "%s", json_string_value(part));
}

static const char *limit_of(const char *slice)
{
	static const char *const limits[] = {"MemoryMax", "MemoryHigh", "CPUQuotaPerSecUSec",
					     "TasksMax"};
	struct error ignored;
	auto_json *unit = systemd_describe(slice, &ignored);

	for (size_t i = 0; i < COUNT_OF(limits); i++) {
		/* Every user's slice has this one by default. */
		if (starts_with(slice, "user-") && same_text(limits[i], "TasksMax"))
			continue;
		if (json_is_integer(json_object_get(unit, limits[i])))
			return starts_with(limits[i], "CPUQuota") ? "CPUQuota" : limits[i];
	}
	return NULL;
}

static int check_slices_left(const struct partition *partition, const json_t *unit,
			     struct error *error)
{
	auto_free char *ours = name_to_slice(partition->name);
	auto_free char *cgroup = slice_cgroup(json_get_text(unit, "Slice"));
	const char *name = json_get_text(unit, "Id");

	for (char *rest = cgroup, *slice; *cgroup && (slice = strsep(&rest, "/"));) {
		const char *limit =
			same_text(slice, partition->slice ?: ours) ? NULL : limit_of(slice);

		if (limit)
			return fail_input(
				error,
				"in another slice, %s would escape the %s= of %s. Set that limit "
				"on the service instead; or, from Linux 6.8, write 'adopt = %s'.",
				name, limit, slice, name);
	}
	return 0;
}

static int resolve_services(struct partition *partition, struct error *error)
{
	for (size_t i = 0; i < partition->units.count; i++) {
		auto_json *unit = NULL;

		if (look_up(&partition->units.items[i], &unit, error) < 0)
			return -1;
		if (check_slices_left(partition, unit, error) < 0)
			return -1;
		list_parts(unit, &partition->units);
	}
	return 0;
}

int unit_resolve(char **name, struct error *error)
{
	auto_strings struct strings parts = {0};
	auto_json *unit = NULL;

	if (strstr(*name, "@."))
		return fail_input(error, "%s is a template. Name one of its instances.", *name);
	if (look_up(name, &unit, error) < 0)
		return -1;
	list_parts(unit, &parts);
	auto_free char *names = strings_join(&parts, ", ");

	if (parts.count > 1)
		return fail_input(error,
				  "%s has no process, and stands for %.600s. Name one of those.",
				  *name, names);
	if (parts.count == 1) {
		free(*name);
		*name = TAKE(names);
	}
	return 0;
}

char *quadlet_service(const char *container)
{
	auto_free char *service = machine_runs_systemd() ? container_service(container) : NULL;
	struct error ignored;
	auto_json *unit = service ? systemd_describe(service, &ignored) : NULL;

	return ends_with(json_get_text(unit, "SourcePath"), ".container") ? TAKE(service) : NULL;
}

static int resolve_partition(const struct spec *spec, struct partition *partition,
			     const struct state *state, struct error *error)
{
	bool has_slices = state->hierarchy.version == 2 && machine_runs_systemd();

	if ((partition->units.count || partition->slice) && !has_slices) {
		refuse_slices(state, error);
		return spec_blame(spec, partition, workload_slice_key(partition), error);
	}
	if (resolve_services(partition, error) < 0)
		return spec_blame(spec, partition, "units", error);
	/* As a unit, it has its partition before it starts. */
	if (partition->adoption.container)
		partition->adoption.unit = quadlet_service(partition->adoption.container);
	if (!partition->adoption.unit)
		return 0;
	free(TAKE(partition->adoption.container));
	if (!machine_runs_systemd())
		refuse_slices(state, error);
	else if (unit_resolve(&partition->adoption.unit, error) == 0)
		return 0;
	return spec_blame(spec, partition, "adopt", error);
}

int units_resolve(struct spec *spec, const struct state *state, struct error *error)
{
	for_each_item(partition, spec) {
		if (partition->cgroup)
			continue;
		if (resolve_partition(spec, partition, state, error) < 0)
			return -1;
		if (workload_check(spec, partition, error) < 0)
			return -1;
	}
	return 0;
}

/* A template, "prefix-.service.d" and "service.d" each speak for many units. */
static void add_units_of_file(const char *path, struct strings *names)
{
	auto_free char *unit = unit_of_file(path);
	size_t stem = strlen(unit) - strlen("service");
	bool is_for_many = !stem || ends_with(unit, "@.service") || ends_with(unit, "-.service");
	auto_free char *pattern = must_format("%.*s*.service", (int)(stem ? stem - 1 : 0), unit);

	if (is_for_many)
		systemd_list_loaded(pattern, names);
	else
		strings_add(names, "%s", unit);
}

static void search_folder(const char *folder, struct strings *names)
{
	auto_free char *units = must_format("%s/*.service", folder);
	auto_free char *drop_ins = must_format("%s/*service.d/*.conf", folder);
	glob_t found;

	glob(units, GLOB_NOSORT, NULL, &found);
	glob(drop_ins, GLOB_NOSORT | GLOB_APPEND, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		auto_free char *text = file_read("%s", found.gl_pathv[i]);

		if (text && strstr(text, "CPUAffinity"))
			add_units_of_file(found.gl_pathv[i], names);
	}
	globfree(&found);
}

/* systemd would have to load every unit to say. So its files give the suspects, and it the facts.
 */
static void list_suspects(const struct spec *spec, struct strings *names)
{
	char **folders = NULL;

	for_each_item(partition, spec) {
		for_each_item(unit, &partition->units)
			if (strchr(*unit, '@') && !strstr(*unit, "@."))
				strings_add(names, "%s", *unit);
		if (partition->adoption.unit && strchr(partition->adoption.unit, '@'))
			strings_add(names, "%s", partition->adoption.unit);
	}
	if (sd_path_lookup_strv(SD_PATH_SYSTEMD_SEARCH_SYSTEM_UNIT, NULL, &folders) < 0)
		return;
	auto_strings struct strings searched = {0};

	for (char **folder = folders; *folder; folder++) {
		auto_free char *real = realpath(*folder, NULL);

		if (real && !strings_have(&searched, real))
			search_folder(real, names);
		strings_add(&searched, "%s", real ?: "");
		free(*folder);
	}
	free(folders);
}

void units_find_pinned(const struct spec *spec, struct cpu_pool *pool)
{
	auto_strings struct strings names = {0};
	struct error ignored;

	if (machine_runs_systemd() && spec_scope(spec) == ISOLATION_MACHINE)
		list_suspects(spec, &names);
	for_each_item(name, &names) {
		auto_json *unit = systemd_describe(*name, &ignored);
		auto_cpus cpus_t *cpus = json_to_cpus(json_object_get(unit, "CPUAffinity"));

		if (cpus && !cpus_empty(cpus))
			*LIST_ADD(&pool->pinned_units) =
				(struct pinned_unit){must_copy(json_get_text(unit, "Id")),
						     unit_next_cgroup(unit), TAKE(cpus)};
	}
}

static void add_running(const struct strings *named, const char *slice, bool inside,
			struct strings *units)
{
	auto_strings struct strings cgroups = {0};

	unit_instance_cgroups(named, &cgroups);
	for_each_item(cgroup, &cgroups)
		if (cgroup_is_within(*cgroup, slice) == inside)
			strings_add(units, "%s", cgroup_leaf(*cgroup));
}

void services_outside(const struct partition *partition, struct strings *units)
{
	add_running(&partition->units, partition->cgroup, false, units);
}

static bool is_wanted_in(const struct spec *spec, const char *unit, const char *slice)
{
	for_each_item(partition, spec)
		if (same_text(partition->cgroup, slice) && strings_have(&partition->units, unit))
			return true;
	return false;
}

void services_misplaced(const struct spec *spec, const struct spec *before, struct strings *units)
{
	for_each_item(partition, spec)
		services_outside(partition, units);
	for_each_item(partition, before) {
		auto_strings struct strings unwanted = {0};

		for_each_item(unit, &partition->units)
			if (!is_wanted_in(spec, *unit, partition->cgroup))
				strings_add(&unwanted, "%s", *unit);
		add_running(&unwanted, partition->cgroup, true, units);
	}
}

/* systemd calls a simple service started before its program has so much as been executed. */
static int check_survivors(const struct strings *units, struct error *error)
{
	if (units->count)
		pause_ns(SETTLING_NS);
	for_each_item(name, units) {
		auto_json *unit = systemd_describe(*name, error);

		if (!unit)
			return -1;
		if (unit_says(unit, "Result", "success") && json_get_number(unit, "NRestarts") < 1)
			continue;
		return fail(error, "%s failed as it restarted; 'journalctl -u %s' says why.", *name,
			    *name);
	}
	return 0;
}

int services_restart(struct strings *units, struct strings *restarted, struct error *error)
{
	while (units->count) {
		auto_free char *unit = must_copy(units->items[0]);

		strings_remove(units, unit);
		strings_add(restarted, "%s", unit);
		if (systemd_restart(unit, error) < 0)
			return -1;
	}
	return check_survivors(restarted, error);
}

static int read_spec_in_force(struct spec *spec, struct error *error)
{
	auto_state struct state state = STATE_CLOSED;
	auto_strings struct strings ignored = {0};

	if (state_open(&state, JOURNAL_READ, &ignored, error) < 0)
		return -1;
	spec_copy(spec, &state.recorded.in_force);
	return 0;
}

/* The reapers would do it too, but after we have told the user. */
static int clear_slices(struct outcome *outcome, struct error *error)
{
	auto_state struct state state = STATE_CLOSED;

	if (state_open(&state, JOURNAL_CREATE, &outcome->warnings, error) < 0)
		return -1;
	reapers_start(&state, &state.recorded.in_force, outcome);
	return 0;
}

int teardown_and_restart(const struct teardown_request *request, struct outcome *outcome,
			 struct strings *remaining, struct error *error)
{
	auto_spec struct spec before = {0};
	auto_strings struct strings units = {0};
	auto_strings struct strings restarted = {0};

	if (read_spec_in_force(&before, error) < 0)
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
		strings_add(&outcome->changes, "%s: restarted", *unit);
	return clear_slices(outcome, error) < 0 ? -1 : status;
}
