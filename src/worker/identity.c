#include "worker/identity.h"

#include "base/units.h"
#include "worker/inheritance.h"

#include <grp.h>

bool identity_is_asked_for(const struct identity *identity)
{
	return identity->user_text || identity->rtprio_text || identity->memlock_text ||
	       identity->cleans_environment;
}

static bool find_by_number(struct identity *identity, uid_t uid)
{
	struct passwd *found;

	getpwuid_r(uid, &identity->user, identity->user_strings, sizeof(identity->user_strings),
		   &found);
	if (!found)
		identity->user.pw_name = NULL;
	return found;
}

static int find_user(struct identity *identity, struct error *error)
{
	const char *name = identity->user_text;
	struct passwd *found;
	int64_t uid;

	getpwnam_r(name, &identity->user, identity->user_strings, sizeof(identity->user_strings),
		   &found);
	if (found)
		return 0;
	bool is_number = parse_integer(name, 0, UINT32_MAX - 1, &uid, error) == 0;

	if (is_number && find_by_number(identity, (uid_t)uid))
		return 0;
	return fail_input(error, "--user: there is no user '%.60s'.", name);
}

static int parse_limits(struct identity *identity, struct error *error)
{
	int64_t value;

	if (identity->rtprio_text) {
		if (parse_integer(identity->rtprio_text, 0, 99, &value, error) < 0)
			return fail_prepend(error, "--rtprio: ");
		identity->rtprio = (rlim_t)value;
	}
	if (same_text(identity->memlock_text, "unlimited")) {
		identity->memlock = RLIM_INFINITY;
	} else if (identity->memlock_text) {
		if (parse_size(identity->memlock_text, &value, error) < 0)
			return fail_prepend(error, "--memlock: ");
		identity->memlock = (rlim_t)value;
	}
	return 0;
}

static bool changes_user(const struct identity *identity)
{
	uid_t uid = identity->user.pw_uid;

	return identity->user_text && (uid != getuid() || uid != geteuid());
}

int identity_resolve(struct identity *identity, struct error *error)
{
	if (parse_limits(identity, error) < 0)
		return -1;
	if (identity->user_text && find_user(identity, error) < 0)
		return -1;
	if (!identity->user_text && identity->cleans_environment)
		find_by_number(identity, geteuid());
	if (changes_user(identity))
		identity->login = login_limits_of(&identity->user);
	return 0;
}

static int set_limit(unsigned resource, rlim_t value)
{
	return setrlimit(resource, &(struct rlimit){value, value});
}

/* It never lowers one: a unit's LimitMEMLOCK= is meant for the command. */
static void raise_limit(unsigned resource, struct rlimit wanted, int *cause)
{
	struct rlimit limit;

	getrlimit(resource, &limit);
	limit.rlim_max = MAX(limit.rlim_max, wanted.rlim_max);
	limit.rlim_cur = MAX(limit.rlim_cur, wanted.rlim_cur);
	limit.rlim_cur = MIN(limit.rlim_cur, limit.rlim_max);
	if (setrlimit(resource, &limit) < 0)
		*cause = errno;
}

int identity_set_limits(const struct identity *identity, int *login_cause, struct error *error)
{
	if (!identity->rtprio_text)
		raise_limit(RLIMIT_RTPRIO, identity->login.rtprio, login_cause);
	else if (set_limit(RLIMIT_RTPRIO, identity->rtprio) < 0)
		return fail_errno(error, "--rtprio cannot raise the limit, which needs root");
	if (!identity->memlock_text)
		raise_limit(RLIMIT_MEMLOCK, identity->login.memlock, login_cause);
	else if (set_limit(RLIMIT_MEMLOCK, identity->memlock) < 0)
		return fail_errno(error, "--memlock cannot raise the limit, which needs root");
	return 0;
}

static int become(const struct passwd *user)
{
	if (initgroups(user->pw_name, user->pw_gid) < 0)
		return -1;
	if (setgid(user->pw_gid) < 0)
		return -1;
	return setuid(user->pw_uid);
}

int identity_assume(const struct identity *identity, struct error *error)
{
	const struct passwd *user = &identity->user;
	bool changes = changes_user(identity);
	bool closes = identity->user_text && !identity->keeps_descriptors;

	if (closes && inherit_no_stray_descriptors() < 0)
		return fail_errno(error, "cannot list the descriptors to close");
	if (changes && become(user) < 0)
		return fail_errno(error, "cannot become user %s, which needs root", user->pw_name);
	if (identity->cleans_environment)
		inherit_clean_environment();
	if (!user->pw_name || !(changes || identity->cleans_environment))
		return 0;
	setenv("HOME", user->pw_dir, 1);
	setenv("USER", user->pw_name, 1);
	setenv("LOGNAME", user->pw_name, 1);
	if (identity->cleans_environment)
		setenv("SHELL", user->pw_shell, 1);
	return 0;
}
