#include "machine/spare_memory.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

/* By cgroup version. The last two are lines of memory.stat: page cache, which can be dropped. */
static const struct names {
	const char *limit, *usage, *active_cache, *inactive_cache;
} names_in[] = {
	[1] = {"memory.limit_in_bytes", "memory.usage_in_bytes", "\ntotal_active_file ",
	       "\ntotal_inactive_file "},
	[2] = {"memory.max", "memory.current", "\nactive_file ", "\ninactive_file "},
};

static int64_t number_after(const char *text, const char *name)
{
	const char *line = text ? strstr(text, name) : NULL;

	return line ? strtoll(line + strlen(name), NULL, 10) : 0;
}

static int64_t spare_in_folder(const struct names *names, const char *folder)
{
	int64_t limit;
	int64_t used;

	if (!file_read_number(&limit, "%s/%s", folder, names->limit) ||
	    !file_read_number(&used, "%s/%s", folder, names->usage))
		return INT64_MAX;
	auto_free char *stat = file_read("%s/memory.stat", folder);

	used -= number_after(stat, names->active_cache) + number_after(stat, names->inactive_cache);
	return limit - MIN(MAX(used, 0), limit);
}

int64_t spare_memory_in(const struct hierarchy *hierarchy, const char *group)
{
	char folder[2 * PATH_MAX];
	char *below_mount = folder + strlen(hierarchy->mount);
	int64_t spare = INT64_MAX;

	snprintf(folder, sizeof(folder), "%s/%s/", hierarchy->mount, group);
	for (char *slash; (slash = strrchr(below_mount, '/'));) {
		*slash = '\0';
		int64_t here = spare_in_folder(&names_in[hierarchy->version], folder);

		spare = MIN(spare, here);
	}
	return spare;
}

int64_t spare_memory(void)
{
	auto_free char *meminfo = file_read("/proc/meminfo");
	auto_free char *group = cgroup_of_task_for(gettid(), "memory");
	int64_t available_kib = text_field_number(meminfo, "MemAvailable");
	int64_t spare = INT64_MAX;
	struct hierarchy hierarchy;

	if (group && hierarchy_find_for("memory", &hierarchy))
		spare = spare_memory_in(&hierarchy, group);
	return available_kib < 0 ? spare : MIN(spare, available_kib * KIB);
}
