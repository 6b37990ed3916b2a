#include "cpuset/write/cgroups.h"

#include "base/alloc.h"
#include "cpuset/write/value.h"

#include <fcntl.h>
#include <libcgroup.h>
#include <sys/stat.h>

/* libcgroup holds a value in 4,096 bytes. */
#define LONGEST_LIBCGROUP_VALUE 4000

#define auto_cgroup CLEANUP(cgroup_free)

/* The default logger prints to stdout. */
static void discard_log(void *data, int level, const char *format, va_list arguments)
{
	(void)data, (void)level, (void)format, (void)arguments;
}

static int fail_libcgroup(struct error *error, int code, const char *action, const char *group)
{
	if (code != ECGOTHER)
		return fail(error, "cannot %s cgroup /%s: %s.", action, group,
			    cgroup_strerror(code));
	errno = cgroup_get_last_errno();
	return fail_errno(error, "cannot %s cgroup /%s", action, group);
}

/* A fresh object for each call: libcgroup truncates a value that it is asked to replace. */
static struct cgroup *new_object(const char *group, struct error *error)
{
	static bool started;

	if (!started) {
		cgroup_set_logger(discard_log, CGROUP_LOG_ERROR, NULL);
		int code = cgroup_init();

		if (code) {
			fail_libcgroup(error, code, "start libcgroup for", group);
			return NULL;
		}
		started = true;
	}
	struct cgroup *object = must(cgroup_new_cgroup(group));

	must(cgroup_add_controller(object, CONTROLLER));
	return object;
}

int group_create(const struct hierarchy *hierarchy, const char *group, struct error *error)
{
	auto_cgroup struct cgroup *object = new_object(group, error);

	if (!object)
		return -1;
	int code = cgroup_create_cgroup(object, 1);

	if (code)
		return fail_libcgroup(error, code, "create", group);
	auto_free char *cpus = hierarchy_read(hierarchy, group, "cpus");

	if (!cpus)
		return fail(error, "cgroup /%s was created without the cpuset controller.", group);
	return 0;
}

int group_create_threaded(const struct hierarchy *hierarchy, const char *group, struct error *error)
{
	auto_free char *path = must_format("%s/%s", hierarchy->mount, group);
	auto_free char *type = hierarchy_path(hierarchy, group, "cgroup.type");

	if (mkdir(path, 0755) < 0 && errno != EEXIST)
		return fail_errno(error, "cannot create cgroup /%s", group);
	if (value_change(type, VALUE_TEXT, "threaded", error) == 0)
		return 0;
	if (error->code == EOPNOTSUPP)
		error_append(error,
			     " The program's cgroup has other cgroups below it, so it can have no "
			     "partition inside. Adopt it whole instead.");
	return -1;
}

int group_set(const struct hierarchy *hierarchy, const char *group, const char *file,
	      const char *value, struct error *error)
{
	/* libcgroup skips an empty value, and has no say in systemd's groups or below them. */
	if (!*value || strlen(value) > LONGEST_LIBCGROUP_VALUE || strpbrk(group, "/.")) {
		auto_free char *path = hierarchy_path(hierarchy, group, file);

		return value_write(path, value, error);
	}
	auto_cgroup struct cgroup *object = new_object(group, error);

	if (!object)
		return -1;
	auto_free char *name = must_format("%s%s", hierarchy->prefix, file);
	auto_free char *action = must_format("set %s to '%.200s' in", name, value);
	int code = cgroup_add_value_string(cgroup_get_controller(object, CONTROLLER), name, value);

	if (!code)
		code = cgroup_modify_cgroup(object);
	if (code)
		return fail_libcgroup(error, code, action, group);
	return 0;
}

int group_delegate(const struct hierarchy *hierarchy, const char *group, bool enable,
		   struct error *error)
{
	auto_free char *path = hierarchy_path(hierarchy, group, "cgroup.subtree_control");

	if (value_write(path, enable ? "+" CONTROLLER : "-" CONTROLLER, error) < 0)
		return -1;
	if (hierarchy_delegates(hierarchy, group) != enable)
		return fail(error, "%s did not take the change to cpuset.", path);
	return 0;
}

int group_delete(const struct hierarchy *hierarchy, const char *group, struct error *error)
{
	auto_cgroup struct cgroup *object = new_object(group, error);
	auto_free char *path = must_format("%s/%s", hierarchy->mount, group);

	if (object && !strchr(group, '/'))
		cgroup_delete_cgroup_ext(object, CGFLAG_DELETE_EMPTY_ONLY);
	/* libcgroup reports success for a group that it left, and misses one that lost cpuset. */
	if (rmdir(path) < 0 && errno != ENOENT)
		return fail_errno(error, "cannot remove cgroup /%s", group);
	return 0;
}

int group_attach(const char *group, pid_t tid, struct error *error)
{
	auto_cgroup struct cgroup *object = new_object(group, error);

	if (!object)
		return -1;
	int code = cgroup_attach_task_pid(object, tid);

	if (code)
		return fail_libcgroup(error, code, "move a task into", group);
	return 0;
}

static struct entrance entrance_at(const struct hierarchy *hierarchy, const char *group,
				   const char *file)
{
	return (struct entrance){hierarchy_path(hierarchy, group, file), .fd = -1};
}

struct entrance group_entrance(const struct hierarchy *hierarchy, const char *group)
{
	return entrance_at(hierarchy, group, hierarchy->version == 2 ? "cgroup.procs" : "tasks");
}

int entrance_admit(struct entrance *entrance, pid_t tid, struct error *error)
{
	char line[16];
	int length = snprintf(line, sizeof(line), "%d\n", tid);

	if (entrance->fd < 0)
		entrance->fd = open(entrance->path, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
	if (entrance->fd < 0 || write(entrance->fd, line, (size_t)length) < 0)
		return fail_errno(error, "cannot write '%d' to %s", tid, entrance->path);
	return 0;
}

void entrance_close(struct entrance *entrance)
{
	cleanup_close(&entrance->fd);
	free(entrance->path);
}

int group_return(const struct hierarchy *hierarchy, const char *group, pid_t tid,
		 struct error *error)
{
	auto_entrance struct entrance entrance = group_entrance(hierarchy, group);

	return entrance_admit(&entrance, tid, error);
}

int group_move_thread(const struct hierarchy *hierarchy, const char *group, pid_t tid,
		      struct error *error)
{
	auto_entrance struct entrance entrance =
		entrance_at(hierarchy, group, hierarchy_threads_file(hierarchy));

	return entrance_admit(&entrance, tid, error);
}
