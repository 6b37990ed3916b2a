#include "base/pattern.h"

#include "base/alloc.h"

const regex_t *pattern_compiled(struct pattern *pattern)
{
	if (pattern->compiled)
		return pattern->compiled;
	regex_t *compiled = must_alloc(1, sizeof(*compiled));
	int status = regcomp(compiled, pattern->source, REG_EXTENDED | pattern->flags);

	pattern->compiled = must(status == 0 ? compiled : NULL);
	return compiled;
}

bool pattern_matches(struct pattern *pattern, const char *text)
{
	return regexec(pattern_compiled(pattern), text, 0, NULL, 0) == 0;
}
