#include "machine/value.h"

#include "base/file.h"

static const char *const type_names[VALUE_TYPE_COUNT] = {
	[VALUE_TEXT] = "text", [VALUE_LIST] = "list",
	[VALUE_MASK] = "mask", [VALUE_REQUESTED_MASK] = "requested-mask",
	[VALUE_FILE] = "file",
};

const char *value_type_name(enum value_type type)
{
	return type_names[type];
}

enum value_type value_type_named(const char *name)
{
	for (enum value_type type = 0; type < VALUE_TYPE_COUNT; type++)
		if (same_text(name, type_names[type]))
			return type;
	return VALUE_TEXT;
}

char *value_read(const char *path, enum value_type type, struct error *error)
{
	const char *suffix = "";

	if (type == VALUE_REQUESTED_MASK && file_exists("%s_requested", path))
		suffix = "_requested";
	char *value = file_read("%s%s", path, suffix);

	if (!value && errno == ENOENT && type == VALUE_FILE)
		value = strdup("");
	if (!value)
		error_set(error, false, errno, "cannot read %s", path);
	return value;
}

bool value_is_gone(const struct error *error)
{
	return error->code == ENOENT || error->code == ENODEV;
}

bool value_equal(enum value_type type, const char *left, const char *right, const cpus_t *within)
{
	auto_cpus cpus_t *left_cpus = value_to_cpus(type, left);
	auto_cpus cpus_t *right_cpus = value_to_cpus(type, right);

	if (!left_cpus || !right_cpus)
		return same_text(left, right);
	if (within) {
		cpus_keep_only(left_cpus, within);
		cpus_keep_only(right_cpus, within);
	}
	return cpus_equal(left_cpus, right_cpus);
}

cpus_t *value_to_cpus(enum value_type type, const char *value)
{
	if (type == VALUE_TEXT || type == VALUE_FILE)
		return NULL;
	if (type == VALUE_LIST)
		return cpus_from_list(value);
	return cpus_from_mask(value);
}

char *value_from_cpus(enum value_type type, const cpus_t *cpus)
{
	if (type == VALUE_LIST)
		return cpus_to_list(cpus);
	return cpus_to_mask(cpus);
}
