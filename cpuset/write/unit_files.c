#include "cpuset/write/unit_files.h"

#include "base/alloc.h"
#include "base/file.h"
#include "machine/systemd_units.h"

#include <fcntl.h>
#include <sys/stat.h>

#define TRANSIENT_FOLDER "/run/systemd/transient"
#define HEADER "# Written by quietcore, and removed by 'quietcore teardown'.\n"

void unit_files_free(struct unit_files *files)
{
	for_each_item(file, files) {
		free(file->path);
		free(file->text);
	}
	free(files->items);
}

char *unit_path(const char *unit)
{
	return must_format(UNIT_FOLDER "/%s", unit);
}

char *drop_in_path(const char *unit)
{
	return must_format(UNIT_FOLDER "/%s.d/" DROP_IN_NAME, unit);
}

char *swap_drop_in_path(const char *unit)
{
	return must_format(UNIT_FOLDER "/%s.d/" SWAP_DROP_IN_NAME, unit);
}

char *property_path(const char *unit, const char *property)
{
	bool is_transient = file_exists(TRANSIENT_FOLDER "/%s", unit);

	return must_format("%s/%s.d/50-%s.conf", is_transient ? TRANSIENT_FOLDER : PROPERTY_FOLDER,
			   unit, property);
}

char *unit_of_file(const char *path)
{
	auto_free char *folder = cgroup_parent(path);
	const char *name = cgroup_leaf(folder);

	if (!ends_with(name, ".d"))
		return must_copy(cgroup_leaf(path));
	return must(strndup(name, strlen(name) - strlen(".d")));
}

bool unit_file_needs_reload(const char *path)
{
	auto_free char *unit = unit_of_file(path);

	return !slice_is_ours(unit) || ends_with(path, "/" SWAP_DROP_IN_NAME);
}

char *drop_in_for_slice(const char *slice)
{
	return must_format(HEADER "[Service]\nSlice=%s", slice);
}

char *helper_unit_name(const char *partition)
{
	return must_format(HELPER_PREFIX "%s.service", partition);
}

char *drop_in_for_helper(const char *helper)
{
	return must_format(HEADER "[Unit]\nWants=%s\nAfter=%s", helper, helper);
}

static char *without_specifiers(const char *text)
{
	char *escaped = must_alloc(2 * strlen(text) + 1, 1);

	for (char *out = escaped; *text; text++) {
		if (*text == '%')
			*out++ = '%';
		*out++ = *text;
	}
	return escaped;
}

/*
 * A command in the adopted unit itself would run as root with that unit's environment, which its
 * own user may be able to write. Whatever goes wrong here, the program still starts.
 */
char *helper_unit_text(const char *quietcore, const char *slice, const char *nodes)
{
	auto_free char *program = without_specifiers(quietcore ?: "/bin/true");

	return must_format(HEADER "[Unit]\n"
				  "Description=Isolate a program before it starts\n"
				  "DefaultDependencies=no\n"
				  "StartLimitIntervalSec=0\n"
				  "CollectMode=inactive-or-failed\n"
				  "[Service]\n"
				  "Type=oneshot\n"
				  "Slice=%s\n" MEMS_PROPERTY "=%s\n"
				  "TimeoutStartSec=30\n"
				  "StandardOutput=null\n"
				  "StandardError=journal\n"
				  "ExecStart=\"-%s\" repair",
			   slice, nodes, program);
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

char *drop_in_for_swap(const char *unit)
{
	return must_format(HEADER "[%s]\nMemorySwapMax=0", section_of(unit));
}
