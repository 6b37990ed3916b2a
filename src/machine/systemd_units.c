#include "machine/systemd_units.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "machine/cgroup_tree.h"

#define LONGEST_UNIT_NAME 240
#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789:-_.\\@"
#define UNIT_TYPES "service scope slice socket mount swap target timer path device automount"

bool unit_is_slice(const char *name)
{
	return ends_with(name, ".slice");
}

bool cgroup_is_unit(const char *name)
{
	return unit_is_slice(name) || ends_with(name, ".scope") || ends_with(name, ".service");
}

bool slice_is_ours(const char *name)
{
	return starts_with(name, SLICE_PREFIX) && unit_is_slice(name) && !strchr(name, '/');
}

bool unit_is_instance_of(const char *name, const char *unit)
{
	const char *at = strstr(unit, "@.");

	if (!at)
		return same_text(name, unit);
	return strncmp(name, unit, (size_t)(at + 1 - unit)) == 0 && ends_with(name, at + 1);
}

char *slice_cgroup(const char *slice)
{
	auto_strings struct strings parts = {0};

	if (!*slice || same_text(slice, ROOT_SLICE))
		return must_copy("");
	for (const char *dash = slice; (dash = strchr(dash, '-')); dash++)
		strings_add(&parts, "%.*s.slice", (int)(dash - slice), slice);
	strings_add(&parts, "%s", slice);
	return strings_join(&parts, "/");
}

char *unit_cgroup_in(const char *slice, const char *unit)
{
	auto_free char *parent = slice_cgroup(slice);

	return must_format("%s%s%s", parent, *parent ? "/" : "", unit);
}

char *slice_of_cgroup(const char *cgroup)
{
	auto_free char *parent = cgroup_parent(cgroup);

	return must_copy(*parent ? cgroup_leaf(parent) : ROOT_SLICE);
}

char *system_unit_above(const char *cgroup)
{
	char *above = must_copy(cgroup);

	while (!cgroup_is_system_unit(above)) {
		char *slash = strrchr(above, '/');

		if (!slash) {
			free(above);
			return NULL;
		}
		*slash = '\0';
	}
	return above;
}

char *unit_full_name(const char *name, struct error *error)
{
	const char *dot = strrchr(name, '.');

	if (!*name || *name == '.' || *name == '@' || name[strspn(name, NAME_BYTES)] ||
	    strlen(name) > LONGEST_UNIT_NAME) {
		error_set(error, true, 0,
			  "'%.80s' is not a unit's name. Write one as in redis-server.service.",
			  name);
		return NULL;
	}
	if (dot && text_has_word(UNIT_TYPES, dot + 1, " "))
		return must_copy(name);
	return must_format("%s.service", name);
}

/* Where cpuset is on v1, systemd keeps its units in a hierarchy of their own. */
static struct hierarchy systemd_hierarchy(void)
{
	if (file_exists("/sys/fs/cgroup/cgroup.controllers"))
		return (struct hierarchy){"/sys/fs/cgroup", 2, CONTROLLER "."};
	return (struct hierarchy){"/sys/fs/cgroup/systemd", 1, CONTROLLER "."};
}

bool cgroup_is_system_unit(const char *cgroup)
{
	auto_free char *parent = cgroup_parent(cgroup);

	if (!cgroup_is_unit(cgroup) || unit_is_slice(cgroup))
		return false;
	return !strstr(parent, ".service") && !strstr(parent, ".scope");
}

static bool is_running(const struct hierarchy *hierarchy, const struct cgroup_tree *tree,
		       const char *cgroup)
{
	auto_pids struct pids tids = {0};

	if (hierarchy->version == 2)
		return cgroup_is_populated(hierarchy, cgroup);
	threads_below(hierarchy, tree, cgroup, &tids);
	return tids.count > 0;
}

void running_cgroups(bool (*is_wanted)(const char *cgroup), struct strings *cgroups)
{
	struct hierarchy hierarchy = systemd_hierarchy();
	auto_cgroup_tree struct cgroup_tree tree = {0};

	cgroup_tree_read(&hierarchy, &tree);
	for_each_item(entry, &tree)
		if (is_wanted(entry->name) && is_running(&hierarchy, &tree, entry->name))
			*LIST_ADD(cgroups) = must_copy(entry->name);
}

void running_unit_cgroups(struct strings *cgroups)
{
	running_cgroups(cgroup_is_system_unit, cgroups);
}

void unit_instance_cgroups(const struct strings *units, struct strings *cgroups)
{
	auto_strings struct strings all = {0};

	if (units->count)
		running_unit_cgroups(&all);
	for_each_item(unit, units)
		for_each_item(cgroup, &all)
			if (unit_is_instance_of(cgroup_leaf(*cgroup), *unit))
				strings_add(cgroups, "%s", *cgroup);
}

char *unit_cgroup(const char *unit)
{
	auto_strings struct strings cgroups = {0};

	running_unit_cgroups(&cgroups);
	for_each_item(cgroup, &cgroups)
		if (same_text(cgroup_leaf(*cgroup), unit))
			return must_copy(*cgroup);
	return NULL;
}

void unit_threads(const char *cgroup, struct pids *tids)
{
	struct hierarchy hierarchy = systemd_hierarchy();
	auto_cgroup_tree struct cgroup_tree tree = {0};

	cgroup_tree_read_below(&hierarchy, cgroup, &tree);
	threads_below(&hierarchy, &tree, cgroup, tids);
}

char *unit_threads_path(const char *cgroup)
{
	struct hierarchy hierarchy = systemd_hierarchy();

	return hierarchy_path(&hierarchy, cgroup, hierarchy_threads_file(&hierarchy));
}

char *unit_invocation_path(const char *unit)
{
	return must_format("/run/systemd/units/invocation:%s", unit);
}
