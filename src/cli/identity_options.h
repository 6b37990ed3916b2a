/* The options that say as whom a user's command runs, shared by all that start one. */
#pragma once

#include "cli/options.h"
#include "worker/identity.h"

#define IDENTITY_OPTION_NAMES "--user, --clean-env, --rtprio and --memlock"

#define IDENTITY_OPTIONS(identity, what)                                                           \
	TEXT_OPTION("user", "USER", &(identity)->user_text, "run " what " as this user"),          \
		FLAG_OPTION("clean-env", &(identity)->cleans_environment,                          \
			    "give " what " a fresh environment"),                                  \
		TEXT_OPTION("rtprio", "PRIO", &(identity)->rtprio_text,                            \
			    "let " what " take real-time priorities up to PRIO"),                  \
		TEXT_OPTION("memlock", "SIZE", &(identity)->memlock_text,                          \
			    "let " what " lock this much memory, or 'unlimited'")
