#include "machine/sysroot.h"

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"

#include <limits.h>
#include <linux/magic.h>
#include <search.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define DEEPEST 64
/* These links lead all over sysfs, and nobody reads through them. */
#define UNREAD_NAMES ". .. subsystem driver firmware_node of_node"

/* What hwloc reads, and the folders that we list. */
static const char *const exposed[] = {
	"proc/cpuinfo",
	"proc/device-tree",
	"proc/hwloc-nofile-info",
	"proc/irq",
	"proc/meminfo",
	"proc/mounts",
	"proc/self/cgroup",
	"proc/self/cpuset",
	"sys/bus/cpu",
	"sys/bus/dax",
	"sys/bus/node",
	"sys/class/dmi",
	"sys/devices/system/cpu",
	"sys/devices/system/node",
	"sys/devices/virtual/dmi",
	"sys/fs/cgroup",
	"sys/kernel/mm/hugepages",
	"var/run/hwloc",
};

struct inspection {
	const char *root; /* with no link in it */
	void *folders;	  /* a search tree of those that have been seen */
	struct error *error;
};

static int inspect(struct inspection *inspection, const char *folder, const char *name, int depth);

static int by_text(const void *left, const void *right)
{
	return strcmp(left, right);
}

/* A live one, mounted there: nobody can plant anything in it, and its sizes mean nothing. */
static bool is_the_kernels(const char *path)
{
	struct statfs system;

	if (statfs(path, &system) < 0)
		return false;
	return system.f_type == SYSFS_MAGIC || system.f_type == PROC_SUPER_MAGIC;
}

static int inspect_folder(struct inspection *inspection, const char *path, int depth)
{
	if (tfind(path, &inspection->folders, by_text))
		return 0;
	if (depth > DEEPEST)
		return fail_input(inspection->error, "%s lies too deep.", path);
	char *seen = strdup(path);

	if (!seen || !tsearch(seen, &inspection->folders, by_text)) {
		free(seen);
		return fail_errno(inspection->error, "cannot examine %s", path);
	}
	auto_closedir DIR *folder = opendir(path);

	if (!folder)
		return fail_input_errno(inspection->error, "cannot list %s", path);
	for (struct dirent *entry; (entry = readdir(folder));) {
		if (text_has_word(UNREAD_NAMES, entry->d_name, " "))
			continue;
		if (inspect(inspection, path, entry->d_name, depth + 1) < 0)
			return -1;
	}
	return 0;
}

static int inspect(struct inspection *inspection, const char *folder, const char *name, int depth)
{
	struct error *error = inspection->error;
	char path[PATH_MAX + NAME_MAX + 1];
	struct stat found;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	if (stat(path, &found) < 0)
		return 0; /* then nobody can read it */
	auto_free char *real = realpath(path, NULL);

	if (!real || !path_is_within(real, inspection->root))
		return fail_input(error, "%s leads out of the tree, through a link.", path);
	if (is_the_kernels(real))
		return 0;
	if (S_ISDIR(found.st_mode))
		return inspect_folder(inspection, real, depth);
	if (!S_ISREG(found.st_mode))
		return fail_input(error, "%s is neither a file nor a folder.", path);
	if (found.st_size > FILE_CONFINED_LIMIT)
		return fail_input(error, "%s is larger than %s, which no kernel writes.", path,
				  SIZE_TEXT(FILE_CONFINED_LIMIT));
	return 0;
}

int sysroot_admit(const char *root, struct error *error)
{
	auto_free char *real = realpath(root, NULL);
	struct inspection inspection = {.root = real, .error = error};
	int status = 0;

	if (!real || !file_exists("%s/sys/devices/system/cpu", root))
		return fail_input(error,
				  "'%s' is not a machine's root: it has no sys/devices/system/cpu.",
				  root);
	if (same_text(real, "/"))
		return 0;
	for (size_t i = 0; i < COUNT_OF(exposed) && status == 0; i++)
		status = inspect(&inspection, real, exposed[i], 0);
	tdestroy(inspection.folders, free);
	if (status < 0)
		return fail_append(error, " Remove it from the copy of that machine.");
	file_confine(root);
	return 0;
}
