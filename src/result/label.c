#include "result/label.h"

#include "base/alloc.h"

char *series_label(const json_t *series)
{
	const char *name = json_get_text(series, "name"), *source = json_get_text(series, "source");

	return !*source || same_text(source, name) ? must_copy(name)
						   : must_format("%s: %s", source, name);
}
