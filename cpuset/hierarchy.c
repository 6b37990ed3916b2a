#include "cpuset/hierarchy.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

#include <libcgroup.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#define CONTROLLER "cpuset"
/* libcgroup holds a value in 4,096 bytes. */
#define LONGEST_LIBCGROUP_VALUE 4000

/* The default logger prints to stdout. */
static void discard_log(void *data, int level, const char *format, va_list arguments)
{
	(void)data, (void)level, (void)format, (void)arguments;
}

static int explain_absence(struct error *error)
{
	auto_free char *command_line = file_read("/proc/cmdline");
	const char *disabled = command_line ? strstr(command_line, "cgroup_disable=") : NULL;

	if (disabled && memmem(disabled, strcspn(disabled, " "), CONTROLLER, strlen(CONTROLLER)))
		return fail(error, "this kernel was booted with cgroup_disable=cpuset. Remove that "
				   "argument and reboot.");
	return fail(error,
		    "no mounted cgroup hierarchy offers the cpuset controller. Mount cgroup2, or "
		    "cgroup v1 with -o cpuset; in a container, have cpuset delegated to it.");
}

int hierarchy_find(struct hierarchy *hierarchy, struct error *error)
{
	struct statfs filesystem;

	*hierarchy = (struct hierarchy){.prefix = CONTROLLER "."};
	cgroup_set_logger(discard_log, CGROUP_LOG_ERROR, NULL);
	if (cgroup_init() != 0 || cgroup_get_subsys_mount_point(CONTROLLER, &hierarchy->mount) != 0)
		return explain_absence(error);
	if (statfs(hierarchy->mount, &filesystem) < 0)
		return fail_errno(error, "cannot examine %s", hierarchy->mount);
	hierarchy->version = filesystem.f_type == CGROUP2_SUPER_MAGIC ? 2 : 1;
	if (hierarchy->version == 1 && !file_exists("%s/cpuset.cpus", hierarchy->mount))
		hierarchy->prefix = "";
	return 0;
}

void hierarchy_free(struct hierarchy *hierarchy)
{
	free(hierarchy->mount);
	hierarchy->mount = NULL;
}

char *hierarchy_path(const struct hierarchy *hierarchy, const char *group, const char *file)
{
	bool generic = starts_with(file, "cgroup.") || same_text(file, "tasks");

	return must_format("%s/%s%s%s%s", hierarchy->mount, group, *group ? "/" : "",
			   generic ? "" : hierarchy->prefix, file);
}

char *hierarchy_read(const struct hierarchy *hierarchy, const char *group, const char *file)
{
	auto_free char *path = hierarchy_path(hierarchy, group, file);

	return file_read("%s", path);
}

bool hierarchy_reads(const struct hierarchy *hierarchy, const char *group, const char *file,
		     const char *expected)
{
	auto_free char *value = hierarchy_read(hierarchy, group, file);

	return same_text(value, expected);
}

static cpus_t *read_cpus(const struct hierarchy *hierarchy, const char *group, const char *file)
{
	auto_free char *value = hierarchy_read(hierarchy, group, file);

	return cpus_from_list(value);
}

cpus_t *hierarchy_effective_cpus(const struct hierarchy *hierarchy, const char *group)
{
	return read_cpus(hierarchy, group,
			 hierarchy->version == 2 ? "cpus.effective" : "effective_cpus");
}

bool hierarchy_has(const struct hierarchy *hierarchy, const char *group)
{
	return file_exists("%s/%s", hierarchy->mount, group);
}

bool hierarchy_delegates(const struct hierarchy *hierarchy, const char *group)
{
	if (hierarchy->version == 1)
		return true;
	auto_free char *enabled = hierarchy_read(hierarchy, group, "cgroup.subtree_control");

	return text_has_word(enabled, CONTROLLER, " ");
}

void hierarchy_threads(const struct hierarchy *hierarchy, const char *group, struct pids *tids)
{
	auto_free char *text = hierarchy_read(hierarchy, group,
					      hierarchy->version == 2 ? "cgroup.threads" : "tasks");

	pids_parse(text, tids);
}

static void add_children(const struct hierarchy *hierarchy, struct cgroup_entry parent,
			 struct cgroup_tree *tree)
{
	auto_free char *path = must_format("%s/%s", hierarchy->mount, parent.name);
	auto_closedir DIR *folder = opendir(path);

	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		if (entry->d_type != DT_DIR || same_text(entry->d_name, ".") ||
		    same_text(entry->d_name, ".."))
			continue;
		char *name =
			must_format("%s%s%s", parent.name, *parent.name ? "/" : "", entry->d_name);
		cpus_t *claimed = read_cpus(hierarchy, name, "cpus");
		cpus_t *effective = claimed ? hierarchy_effective_cpus(hierarchy, name) : NULL;

		*LIST_ADD(tree) = (struct cgroup_entry){name, !*parent.name, claimed ?: cpus_new(),
							effective ?: cpus_copy(parent.effective)};
	}
}

void hierarchy_tree(const struct hierarchy *hierarchy, struct cgroup_tree *tree)
{
	*tree = (struct cgroup_tree){0};
	*LIST_ADD(tree) =
		(struct cgroup_entry){must_copy(""), false, cpus_new(),
				      hierarchy_effective_cpus(hierarchy, "") ?: cpus_new()};
	for (size_t i = 0; i < tree->count; i++)
		add_children(hierarchy, tree->items[i], tree);
}

void cgroup_tree_free(struct cgroup_tree *tree)
{
	for_each_item(entry, tree) {
		free(entry->name);
		hwloc_bitmap_free(entry->claimed);
		hwloc_bitmap_free(entry->effective);
	}
	free(tree->items);
	*tree = (struct cgroup_tree){0};
}

bool cgroup_is_within(const char *name, const char *group)
{
	return starts_with(name, group) && (!name[strlen(group)] || name[strlen(group)] == '/');
}

/* A fresh object for each call: libcgroup truncates a value that it is asked to replace. */
static struct cgroup *new_object(const char *group)
{
	struct cgroup *object = must(cgroup_new_cgroup(group));

	must(cgroup_add_controller(object, CONTROLLER));
	return object;
}
#define auto_cgroup CLEANUP(cgroup_free)

static int fail_libcgroup(struct error *error, int code, const char *action, const char *group)
{
	if (code != ECGOTHER)
		return fail(error, "cannot %s cgroup /%s: %s.", action, group,
			    cgroup_strerror(code));
	errno = cgroup_get_last_errno();
	return fail_errno(error, "cannot %s cgroup /%s", action, group);
}

int hierarchy_create(const struct hierarchy *hierarchy, const char *group, struct error *error)
{
	auto_cgroup struct cgroup *object = new_object(group);
	int code = cgroup_create_cgroup(object, 1);

	if (code)
		return fail_libcgroup(error, code, "create", group);
	auto_free char *cpus = hierarchy_read(hierarchy, group, "cpus");

	return cpus ? 0
		    : fail(error, "cgroup /%s was created without the cpuset controller.", group);
}

int hierarchy_set(const struct hierarchy *hierarchy, const char *group, const char *file,
		  const char *value, struct error *error)
{
	if (strlen(value) > LONGEST_LIBCGROUP_VALUE) {
		auto_free char *path = hierarchy_path(hierarchy, group, file);

		return setting_write(path, value, error);
	}
	auto_cgroup struct cgroup *object = new_object(group);
	auto_free char *name = must_format("%s%s", hierarchy->prefix, file);
	auto_free char *action = must_format("set %s to '%.200s' in", name, value);
	int code = cgroup_add_value_string(cgroup_get_controller(object, CONTROLLER), name, value)
			   ?: cgroup_modify_cgroup(object);

	return code ? fail_libcgroup(error, code, action, group) : 0;
}

int hierarchy_delegate(const struct hierarchy *hierarchy, const char *group, bool enable,
		       struct error *error)
{
	auto_free char *path = hierarchy_path(hierarchy, group, "cgroup.subtree_control");

	if (setting_write(path, enable ? "+" CONTROLLER : "-" CONTROLLER, error) < 0)
		return -1;
	if (hierarchy_delegates(hierarchy, group) != enable)
		return fail(error, "%s did not take the change to cpuset.", path);
	return 0;
}

int hierarchy_attach(const char *group, pid_t tid, struct error *error)
{
	auto_cgroup struct cgroup *object = new_object(group);
	int code = cgroup_attach_task_pid(object, tid);

	return code ? fail_libcgroup(error, code, "move a task into", group) : 0;
}

int hierarchy_return(const struct hierarchy *hierarchy, const char *group, pid_t tid,
		     struct error *error)
{
	auto_free char *path = hierarchy_path(hierarchy, group,
					      hierarchy->version == 2 ? "cgroup.procs" : "tasks");
	auto_free char *number = must_format("%d", tid);

	return setting_write(path, number, error);
}

int hierarchy_delete(const struct hierarchy *hierarchy, const char *group, struct error *error)
{
	auto_cgroup struct cgroup *object = new_object(group);
	auto_free char *path = must_format("%s/%s", hierarchy->mount, group);

	/* libcgroup reports success for a group that it left, and cannot see one that lost cpuset.
	 */
	cgroup_delete_cgroup_ext(object, CGFLAG_DELETE_EMPTY_ONLY);
	if (rmdir(path) < 0 && errno != ENOENT)
		return fail_errno(error, "cannot remove cgroup /%s", group);
	return 0;
}
