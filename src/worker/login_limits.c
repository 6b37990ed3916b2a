#include "worker/login_limits.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

#include <glob.h>
#include <grp.h>
#include <strings.h>

/* A line overrides earlier ones, unless they name the user more closely. */
enum closeness {
	FOR_OTHERS,
	FOR_EVERYONE,
	FOR_GROUP,
	FOR_USER
};

struct bound {
	rlim_t value;
	enum closeness closeness;
};

struct bounds {
	struct bound soft, hard;
};

struct reading {
	const struct passwd *user;
	gid_t *groups;
	int group_count;
	struct bounds rtprio, memlock;
};

static bool is_member(const struct reading *reading, gid_t gid)
{
	for (int i = 0; i < reading->group_count; i++)
		if (reading->groups[i] == gid)
			return true;
	return false;
}

/* "LOW:HIGH", "LOW:" for all from there, or ":ONE". */
static bool is_in_range(const char *range, unsigned long id)
{
	const char *high = strchr(range, ':') + 1;

	if (*range == ':')
		return id == strtoul(high, NULL, 10);
	if (id < strtoul(range, NULL, 10))
		return false;
	return !*high || id <= strtoul(high, NULL, 10);
}

static bool is_in_group(const struct reading *reading, const char *name)
{
	if (*name == ':')
		return is_member(reading, (gid_t)strtoul(name + 1, NULL, 10));
	if (strchr(name, ':'))
		return is_in_range(name, reading->user->pw_gid);
	const struct group *group = getgrnam(name);

	return group && is_member(reading, group->gr_gid);
}

static enum closeness closeness_of(const struct reading *reading, const char *domain)
{
	if (same_text(domain, "*"))
		return FOR_EVERYONE;
	if (*domain == '@')
		return is_in_group(reading, domain + 1) ? FOR_GROUP : FOR_OTHERS;
	if (strchr(domain, ':'))
		return is_in_range(domain, reading->user->pw_uid) ? FOR_USER : FOR_OTHERS;
	return same_text(domain, reading->user->pw_name) ? FOR_USER : FOR_OTHERS;
}

static bool parse_value(const char *text, int64_t unit, rlim_t *value)
{
	struct error ignored;
	int64_t number;

	*value = RLIM_INFINITY;
	if (text_has_word("unlimited infinity -1", text, " "))
		return true;
	if (parse_integer(text, 0, INT64_MAX / unit, &number, &ignored) < 0)
		return false;
	*value = (rlim_t)(number * unit);
	return true;
}

static void offer(struct bound *bound, struct bound offered)
{
	if (offered.closeness >= bound->closeness)
		*bound = offered;
}

static void read_line(struct reading *reading, char *line)
{
	char domain[256], type[16], item[16], value[32];
	struct bound offered;

	line[strcspn(line, "#")] = '\0';
	if (sscanf(line, "%255s %15s %15s %31s", domain, type, item, value) != 4)
		return;
	bool is_memlock = strcasecmp(item, "memlock") == 0;
	struct bounds *bounds = is_memlock ? &reading->memlock : &reading->rtprio;

	if (!is_memlock && strcasecmp(item, "rtprio") != 0)
		return;
	if (!parse_value(value, is_memlock ? KIB : 1, &offered.value))
		return;
	offered.closeness = closeness_of(reading, domain);
	if (offered.closeness == FOR_OTHERS)
		return;
	bool both = same_text(type, "-");

	if (both || strcasecmp(type, "soft") == 0)
		offer(&bounds->soft, offered);
	if (both || strcasecmp(type, "hard") == 0)
		offer(&bounds->hard, offered);
}

static void read_file(struct reading *reading, const char *path)
{
	auto_free char *text = file_read("%s", path);

	if (!text)
		return;
	for_each_line(line, text)
		read_line(reading, line);
}

static struct rlimit limit_of(const struct bounds *bounds)
{
	struct rlimit limit = {bounds->soft.value, bounds->hard.value};

	if (bounds->hard.closeness != FOR_OTHERS)
		limit.rlim_cur = MIN(limit.rlim_cur, limit.rlim_max);
	return limit;
}

struct login_limits login_limits_of(const struct passwd *user)
{
	int most = (int)sysconf(_SC_NGROUPS_MAX) + 1;
	auto_free gid_t *groups = must_alloc((size_t)most, sizeof(*groups));
	struct reading reading = {.user = user, .groups = groups};
	glob_t files = {0};

	reading.group_count = getgrouplist(user->pw_name, user->pw_gid, groups, &most);
	read_file(&reading, "/etc/security/limits.conf");
	glob("/etc/security/limits.d/*.conf", 0, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++)
		read_file(&reading, files.gl_pathv[i]);
	globfree(&files);
	return (struct login_limits){limit_of(&reading.rtprio), limit_of(&reading.memlock)};
}
