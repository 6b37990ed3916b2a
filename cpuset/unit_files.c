#include "cpuset/unit_files.h"

#include "base/alloc.h"
#include "cpuset/write.h"
#include "machine/units.h"

#include <fcntl.h>
#include <sys/stat.h>

#define HEADER "# Written by quietcore, and removed by 'quietcore teardown'.\n"

char *drop_in_path(const char *unit)
{
	return must_format("/run/systemd/system/%s.d/zz-quietcore.conf", unit);
}

char *property_path(const char *unit, const char *property)
{
	return must_format("/run/systemd/system.control/%s.d/50-%s.conf", unit, property);
}

char *unit_of_file(const char *path)
{
	auto_free char *folder = cgroup_parent(path);
	const char *name = cgroup_leaf(folder);

	return must(strndup(name, strlen(name) - (ends_with(name, ".d") ? strlen(".d") : 0)));
}

char *drop_in_for_slice(const char *slice)
{
	return must_format(HEADER "[Service]\nSlice=%s", slice);
}

static const char *section_of(const char *unit)
{
	if (unit_is_slice(unit))
		return "Slice";
	return ends_with(unit, ".scope") ? "Scope" : "Service";
}

/* These settings add up, unless an empty one comes first. */
static char *assignment(const char *property, const char *list)
{
	if (!list)
		return must_copy("");
	return must_format("\n%s=\n%s=%s", property, property, list);
}

char *drop_in_for_limits(const char *unit, const char *cpus, const char *mems)
{
	auto_free char *cpu_lines = assignment(CPUS_PROPERTY, cpus);
	auto_free char *mem_lines = assignment(MEMS_PROPERTY, mems);

	return must_format(HEADER "[%s]%s%s", section_of(unit), cpu_lines, mem_lines);
}

static int remove_file(const char *path, const char *folder, struct error *error)
{
	if (unlinkat(AT_FDCWD, path, 0) < 0 && errno != ENOENT)
		return fail_errno(error, "cannot remove %s", path);
	if (rmdir(folder) < 0 && errno != ENOENT && errno != ENOTEMPTY)
		return fail_errno(error, "cannot remove %s", folder);
	return 0;
}

int unit_file_write(const char *path, const char *text, struct error *error)
{
	auto_free char *folder = cgroup_parent(path);
	auto_free char *lines = must_format("%s\n", text);

	if (!*text)
		return remove_file(path, folder, error);
	if (mkdir(folder, 0755) < 0 && errno != EEXIST)
		return fail_errno(error, "cannot create %s", folder);
	if (public_file_write(path, lines) < 0)
		return fail_errno(error, "cannot write %s", path);
	return 0;
}
