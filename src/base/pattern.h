/* Our own extended regular expressions, each compiled when it is first needed. */
#pragma once

#include "base/common.h"

#include <regex.h>

/* Make it static, with only source and flags set. */
struct pattern {
	const char *source;
	int flags; /* for regcomp, besides REG_EXTENDED */
	regex_t *compiled;
};

/* For one that only has to match, in any letter case. */
#define ANY_CASE(source)                                                                           \
	{                                                                                          \
		source, REG_ICASE | REG_NOSUB, NULL                                                \
	}

const regex_t *pattern_compiled(struct pattern *pattern);
bool pattern_matches(struct pattern *pattern, const char *text);
