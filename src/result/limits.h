/* --limit p99.9=20us,max=100us */
#pragma once

#include "result/result.h"

struct limits {
	struct limit {
		char statistic[16];
		int64_t ns;
	} items[16];
	size_t count;
};

/* Adds to limits. */
int limits_parse(const char *text, struct limits *limits, struct error *error);
/* Records each check in the result. False if a limit was exceeded, or could not be shown to hold.
 */
bool limits_apply(const struct limits *limits, json_t *result);
