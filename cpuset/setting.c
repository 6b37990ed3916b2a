#include "cpuset/setting.h"

#include "base/alloc.h"
#include "base/file.h"

#include <fcntl.h>

const char *setting_type_name(enum setting_type type)
{
	static const char *const names[] = {"text", "list", "mask", "requested-mask"};

	return names[type];
}

char *setting_read(const char *path, enum setting_type type, struct error *error)
{
	bool requested = type == SETTING_REQUESTED_MASK && file_exists("%s_requested", path);
	char *value = file_read("%s%s", path, requested ? "_requested" : "");

	if (!value)
		error_set(error, false, errno, "cannot read %s", path);
	return value;
}

int setting_write(const char *path, const char *value, struct error *error)
{
	/* With the newline, an empty value reaches the kernel too. */
	auto_free char *line = must_format("%s\n", value);
	auto_close int fd = open(path, O_WRONLY | O_TRUNC | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0 || write(fd, line, strlen(line)) < 0)
		return fail_errno(error, "cannot write '%.200s' to %s", value, path);
	return 0;
}

int setting_change(const char *path, enum setting_type type, const char *value, struct error *error)
{
	if (setting_write(path, value, error) < 0)
		return -1;
	auto_free char *now = setting_read(path, type, error);

	if (!now)
		return -1;
	if (!setting_equal(type, now, value, NULL))
		return fail(error, "%s took '%.200s' but now reads '%.200s'.", path, value, now);
	return 0;
}

bool setting_equal(enum setting_type type, const char *left, const char *right,
		   const cpus_t *within)
{
	auto_cpus cpus_t *left_cpus = setting_to_cpus(type, left);
	auto_cpus cpus_t *right_cpus = setting_to_cpus(type, right);

	if (!left_cpus || !right_cpus)
		return same_text(left, right);
	hwloc_bitmap_xor(left_cpus, left_cpus, right_cpus);
	return within ? !hwloc_bitmap_intersects(left_cpus, within) : cpus_empty(left_cpus);
}

cpus_t *setting_to_cpus(enum setting_type type, const char *value)
{
	if (type == SETTING_TEXT)
		return NULL;
	return type == SETTING_LIST ? cpus_from_list(value) : cpus_from_mask(value);
}

char *setting_from_cpus(enum setting_type type, const cpus_t *cpus)
{
	return type == SETTING_LIST ? cpus_to_list(cpus) : cpus_to_mask(cpus);
}
