#include "result/differences.h"

static json_t *fact_or_null(const json_t *facts, const char *what)
{
	json_t *fact = json_object_get(facts, what);

	return fact ? fact : json_null();
}

static void add_difference(json_t *differences, const char *file, const char *what,
			   const json_t *before, const json_t *after)
{
	json_t *old = fact_or_null(before, what);
	json_t *new = fact_or_null(after, what);

	if (json_equal(old, new))
		return;
	json_t *difference = json_object();

	json_put(difference, "file", json_text(file));
	json_put(difference, "what", json_text(what));
	json_object_set(difference, "before", old);
	json_object_set(difference, "after", new);
	json_push(differences, difference);
}

static void compare_facts(json_t *differences, const char *file, json_t *before, json_t *after,
			  const char *ignored_key)
{
	auto_json *keys = json_object();
	const char *key;
	json_t *value;

	json_object_update(keys, before);
	json_object_update(keys, after);
	json_object_foreach(keys, key, value)
		if (!same_text(key, ignored_key))
			add_difference(differences, file, key, before, after);
}

void find_differences(json_t *differences, const char *file, json_t *before, json_t *after)
{
	json_t *old_machine = json_object_get(before, "machine");
	json_t *new_machine = json_object_get(after, "machine");
	/* A tune that was asked for may have been skipped, so the machine's own list is better. */
	bool know_tunes =
		json_object_get(old_machine, "tunes") && json_object_get(new_machine, "tunes");

	add_difference(differences, file, "kind", before, after);
	add_difference(differences, file, "isolation", before, after);
	add_difference(differences, file, "version", before, after);
	/* cpu_count and cpu_model say it shorter than cores. */
	compare_facts(differences, file, old_machine, new_machine, "cores");
	compare_facts(differences, file, json_object_get(before, "settings"),
		      json_object_get(after, "settings"), know_tunes ? "tune" : NULL);
}
