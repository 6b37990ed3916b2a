#include "cpuset/journal/journal_state.h"

#include "base/alloc.h"
#include "cpuset/journal/migrate.h"
#include "cpuset/write/unit_files.h"
#include "machine/groups.h"
#include "machine/systemd_units.h"
#include "spec/spec.h"

struct saved_value *saved_value_find(const struct journal_state *recorded, const char *path)
{
	const json_t *place = json_object_get(recorded->saved_index, path);

	if (!place)
		return NULL;
	return &recorded->saved_values.items[json_integer_value(place)];
}

struct saved_value *saved_value_add(struct journal_state *recorded, const char *path,
				    enum value_type type, const char *original)
{
	struct saved_value *saved = saved_value_find(recorded, path);

	if (!saved) {
		json_t *place = json_integer((json_int_t)recorded->saved_values.count);

		json_object_set_new_nocheck(recorded->saved_index, path, place);
		saved = LIST_ADD(&recorded->saved_values);
		saved->path = must_copy(path);
		saved->type = type;
	}
	free(saved->original);
	saved->original = must_copy(original);
	return saved;
}

bool saved_value_explains(const struct saved_value *saved, const char *value, const cpus_t *online)
{
	long long count = strtoll(value, NULL, 10);

	for_each_item(written, &saved->written) {
		if (value_equal(saved->type, value, *written, online))
			return true;
		/* The kernel finds as many pages as it can, and stops at a signal. */
		if (saved->type == VALUE_PAGES && count >= strtoll(saved->original, NULL, 10) &&
		    count < strtoll(*written, NULL, 10))
			return true;
	}
	return false;
}

void saved_value_record(const struct saved_value *saved, struct records *records)
{
	const char *type = value_type_name(saved->type);

	if (!saved->written.count)
		RECORDS_ADD(records, RECORD_SEEN, saved->path, type, saved->original);
	for_each_item(written, &saved->written)
		RECORDS_ADD(records, RECORD_SET, saved->path, type, saved->original, *written);
}

void records_add_spec(struct records *records, const struct spec *spec)
{
	auto_json *document = spec_to_json(spec);
	auto_free char *text = must(json_dumps(document, JSON_COMPACT));

	RECORDS_ADD(records, RECORD_SPEC, text);
}

void journal_state_add_home(struct journal_state *recorded, const char *cgroup, enum home_kind kind)
{
	if (kind == HOME_KIND_COUNT)
		return;
	strings_add(&recorded->groups, "%s", cgroup);
	json_object_set_new_nocheck(recorded->homes, cgroup, json_integer(kind));
}

enum home_kind journal_home(const struct journal_state *recorded, const char *cgroup)
{
	if (!strings_have(&recorded->groups, cgroup))
		return HOME_KIND_COUNT;
	return (enum home_kind)json_integer_value(json_object_get(recorded->homes, cgroup));
}

void records_add_home(struct records *records, const char *cgroup, enum home_kind kind)
{
	RECORDS_ADD(records, RECORD_HOME, cgroup, home_names[kind]);
}

static void read_saved_value(const struct record *record, struct journal_state *recorded)
{
	enum value_type type = value_type_named(record->fields[1]);
	struct saved_value *saved =
		saved_value_add(recorded, record->fields[0], type, record->fields[2]);

	saved->journalled = true;
	if (record->kind == RECORD_SET)
		strings_add(&saved->written, "%s", record->fields[3]);
	else /* whatever we wrote before is undone */
		strings_free(&saved->written);
	if (type != VALUE_FILE)
		return;
	recorded->owes_reload |= unit_file_needs_reload(saved->path);
}

static void read_bans(const struct record *record, struct bans *bans)
{
	bans_free(bans);
	bans->pid = (pid_t)strtol(record->fields[0], NULL, 10);
	bans->original = must_copy(record->fields[1]);
	bans->told = must_copy(record->fields[2]);
}

void bans_free(struct bans *bans)
{
	free(bans->original);
	free(bans->told);
	*bans = (struct bans){0};
}

static void begin_change(const struct records *records, const struct record *record,
			 struct journal_state *recorded)
{
	spec_free(&recorded->unfinished);
	if (record->kind == RECORD_LAYOUT) {
		spec_of_version_1(records, &recorded->unfinished);
	} else {
		auto_json *document = json_loads(record->fields[0], 0, NULL);

		spec_from_json(document, &recorded->unfinished);
	}
	auto_cpus cpus_t *reserved = spec_reserved(&recorded->unfinished);

	cpus_add_all(recorded->touched, reserved);
	if (recorded->phase == JOURNAL_READY)
		recorded->phase = JOURNAL_CHANGING;
}

static void finish_change(struct journal_state *recorded)
{
	if (!recorded->unfinished.count || recorded->phase == JOURNAL_UNDOING)
		return;
	spec_free(&recorded->in_force);
	recorded->in_force = recorded->unfinished;
	recorded->unfinished = (struct spec){0};
	hwloc_bitmap_free(recorded->touched);
	recorded->touched = spec_reserved(&recorded->in_force);
	recorded->phase = JOURNAL_READY;
}

static void read_record(const struct records *records, const struct record *record,
			struct journal_state *recorded)
{
	switch (record->kind) {
	case RECORD_SPEC:
	case RECORD_LAYOUT:
		begin_change(records, record, recorded);
		break;
	case RECORD_READY:
		finish_change(recorded);
		break;
	case RECORD_UNDOING:
		recorded->phase = JOURNAL_UNDOING;
		break;
	case RECORD_SEEN:
	case RECORD_SET:
		read_saved_value(record, recorded);
		break;
	case RECORD_CONTROLLER:
		recorded->enabled_controller = true;
		break;
	case RECORD_HOME:
		journal_state_add_home(recorded, record->fields[0], home_named(record->fields[1]));
		break;
	case RECORD_GROUP:
		journal_state_add_home(recorded, record->fields[0],
				       home_of_old_cgroup(record->fields[0]));
		break;
	case RECORD_RELEASED:
		strings_remove(&recorded->groups, record->fields[0]);
		break;
	case RECORD_STUCK:
		id_set_add_list(&recorded->stuck_irqs, record->fields[0]);
		break;
	case RECORD_DEAF:
		id_set_add_list(&recorded->deaf_irqs, record->fields[0]);
		break;
	case RECORD_IRQS:
		id_set_add_list(&recorded->first_irqs, record->fields[0]);
		break;
	case RECORD_DELEGATED:
		strings_remove(&recorded->delegated, record->fields[0]);
		if (same_text(record->fields[1], "1"))
			strings_add(&recorded->delegated, "%s", record->fields[0]);
		break;
	case RECORD_STARTED:
		strings_add(&recorded->started_slices, "%s", record->fields[0]);
		break;
	case RECORD_RELOADED:
		recorded->owes_reload = false;
		break;
	case RECORD_BAN:
		read_bans(record, &recorded->bans);
		break;
	case RECORD_FENCED:
		recorded->is_fenced = true;
		break;
	case RECORD_UNPINNED:
		recorded->has_pins = true;
		break;
	case RECORD_OFFLINE:
		hwloc_bitmap_free(recorded->missed);
		recorded->missed = cpus_from_list_or_empty(record->fields[0]);
		break;
	default: /* those of threads are read by the code that moves them */
		break;
	}
}

/* Otherwise CPUs that we set aside, and could not give back yet, would pass for a rival's. */
static void touch_exclusive_cpus(struct journal_state *recorded, const struct saved_value *saved)
{
	if (!ends_with(saved->path, ".cpus.exclusive"))
		return;
	auto_cpus cpus_t *theirs = cpus_from_list_or_empty(saved->original);

	for_each_item(written, &saved->written) {
		auto_cpus cpus_t *ours = cpus_from_list_or_empty(*written);

		cpus_remove_all(ours, theirs);
		cpus_add_all(recorded->touched, ours);
	}
}

void journal_state_read(const struct records *records, struct journal_state *recorded)
{
	*recorded = (struct journal_state){.touched = cpus_new(),
					   .missed = cpus_new(),
					   .saved_index = must(json_object()),
					   .homes = must(json_object())};
	if (records->count || records->whole_bytes)
		recorded->phase = JOURNAL_SETTING_UP;
	for_each_item(record, records)
		read_record(records, record, recorded);
	for_each_item(saved, &recorded->saved_values)
		touch_exclusive_cpus(recorded, saved);
}

void journal_state_free(struct journal_state *recorded)
{
	spec_free(&recorded->in_force);
	spec_free(&recorded->unfinished);
	hwloc_bitmap_free(recorded->touched);
	hwloc_bitmap_free(recorded->missed);
	for_each_item(saved, &recorded->saved_values) {
		free(saved->path);
		free(saved->original);
		strings_free(&saved->written);
	}
	free(recorded->saved_values.items);
	json_decref(recorded->saved_index);
	strings_free(&recorded->groups);
	json_decref(recorded->homes);
	strings_free(&recorded->delegated);
	strings_free(&recorded->started_slices);
	bans_free(&recorded->bans);
	id_set_free(&recorded->stuck_irqs);
	id_set_free(&recorded->deaf_irqs);
	id_set_free(&recorded->first_irqs);
	*recorded = (struct journal_state){0};
}

bool journal_owns(const struct journal_state *recorded, const char *cgroup)
{
	for_each_item(group, &recorded->groups)
		if (**group && cgroup_is_within(cgroup, *group))
			return true;
	return false;
}

bool journal_confines(const struct journal_state *recorded, const char *cgroup)
{
	return journal_owns(recorded, cgroup) && !cgroup_is_within(cgroup, GROUP_HOUSEKEEPING);
}

const char *journal_staleness(const struct journal_state *recorded)
{
	switch (recorded->phase) {
	case JOURNAL_SETTING_UP:
		return "a setup did not finish";
	case JOURNAL_CHANGING:
		return "a change did not finish";
	case JOURNAL_UNDOING:
		return "a teardown did not finish";
	default:
		return NULL;
	}
}
