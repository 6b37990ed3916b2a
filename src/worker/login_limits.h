/* The real-time limits that a login gives a user, from the files that pam_limits reads. */
#pragma once

#include <pwd.h>
#include <sys/resource.h>

/* A value that no line sets is 0. */
struct login_limits {
	struct rlimit rtprio, memlock;
};

struct login_limits login_limits_of(const struct passwd *user);
