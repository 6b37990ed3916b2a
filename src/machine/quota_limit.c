#include "machine/quota_limit.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

struct quota_file {
	const char *mount, *name, *unlimited;
};

static const struct quota_file v1 = {"/sys/fs/cgroup/cpu", "cpu.cfs_quota_us", "-1"};
static const struct quota_file v2 = {"/sys/fs/cgroup", "cpu.max", "max"};

/* A quota on any group above binds too. */
static bool find_along(const char *root, const struct quota_file *file, char *group,
		       struct quota_limit *limit)
{
	if (same_text(group, "/"))
		*group = '\0';
	for (char *slash = group + strlen(group); slash; slash = strrchr(group, '/')) {
		*slash = '\0';
		auto_free char *path = must_format("%s%s/%s", file->mount, group, file->name);
		auto_free char *value = file_read("%s%s", root, path);

		if (!value || starts_with(value, file->unlimited))
			continue;
		*limit = (struct quota_limit){must_copy(group), TAKE(path), TAKE(value),
					      file->unlimited};
		return true;
	}
	return false;
}

bool quota_limit_find(const char *root, char *cgroups, struct quota_limit *limit)
{
	for_each_line(line, cgroups) {
		char *group = strstr(line, ":/");

		if (!group)
			continue;
		*group++ = '\0';
		if (same_text(line, "0:") && find_along(root, &v2, group, limit))
			return true;
		if (text_has_word(line, "cpu", ":,") && find_along(root, &v1, group, limit))
			return true;
	}
	return false;
}

void quota_limit_free(struct quota_limit *limit)
{
	free(limit->cgroup);
	free(limit->path);
	free(limit->value);
}
