#include "cpuset/journal/state.h"

#include "base/alloc.h"
#include "base/file.h"
#include "cpuset/journal/migrate.h"
#include "cpuset/write/unit_files.h"
#include "cpuset/write/value.h"
#include "machine/cgroup_tree.h"
#include "machine/groups.h"
#include "machine/host.h"
#include "machine/systemd_units.h"
#include "spec/spec.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#define PUBLIC_DRAFT PUBLIC_SPEC ".new"

/* Records, in memory only, such as a finished setup of spec would have left. */
static void reconstruct_records(struct state *state, const struct spec *spec,
				const char *stuck_irqs)
{
	struct records *records = &state->journal.records;
	auto_spec struct spec split;

	spec_split(&split, spec);
	records_add_spec(records, spec);
	if (hierarchy_has(&state->hierarchy, GROUP_HOUSEKEEPING))
		records_add_home(records, GROUP_HOUSEKEEPING, HOME_GROUP);
	for_each_item(partition, &split)
		if (!partition->dormant)
			records_add_home(records, partition->cgroup, partition->home);
	RECORDS_ADD(records, RECORD_RELOADED, NULL);
	RECORDS_ADD(records, RECORD_STUCK, stuck_irqs);
	RECORDS_ADD(records, RECORD_READY, NULL);
}

/* Without these, a reader could not tell our files and huge pages from others'. */
static json_t *public_values(const struct journal_state *recorded)
{
	json_t *values = json_array();

	for_each_item(saved, &recorded->saved_values) {
		if (saved->type != VALUE_FILE && saved->type != VALUE_PAGES)
			continue;
		for_each_item(written, &saved->written)
			json_push(values,
				  json_pack("{s:o, s:s, s:o, s:o}", "path", json_text(saved->path),
					    "type", value_type_name(saved->type), "original",
					    json_text(saved->original), "written",
					    json_text(*written)));
	}
	return values;
}

static void reconstruct_values(struct records *records, json_t *values)
{
	for_each_member(value, values)
		RECORDS_ADD(records, RECORD_SET, json_get_text(value, "path"),
			    json_get_text(value, "type"), json_get_text(value, "original"),
			    json_get_text(value, "written"));
}

static void read_without_journal(struct state *state, struct strings *notes)
{
	auto_json *public = public_spec_read();
	auto_spec struct spec spec = {0};

	if (spec_from_json(public, &spec) && spec.count) {
		state->source = SOURCE_PUBLIC_SPEC;
		reconstruct_values(&state->journal.records, json_object_get(public, "values"));
		reconstruct_records(state, &spec, json_get_text(public, "stuck_irqs"));
		RECORDS_ADD(&state->journal.records, RECORD_DEAF,
			    json_get_text(public, "deaf_irqs"));
		if (json_is_true(json_object_get(public, "fenced")))
			RECORDS_ADD(&state->journal.records, RECORD_FENCED, NULL);
		return;
	}
	spec_free(&spec);
	if (!hierarchy_has(&state->hierarchy, GROUP_WORKER))
		return;
	/* A container may share the host's cgroups, and have a /run of its own. */
	if (geteuid() == 0 && machine_is_container(&state->hierarchy)) {
		strings_add(notes, "cgroup /" GROUP_WORKER " exists, but was not set up from this "
				   "container, so it is left alone.");
		return;
	}
	spec_of_groups(&state->hierarchy, &spec);
	state->source = SOURCE_GROUPS;
	reconstruct_records(state, &spec, "");
}

int state_open(struct state *state, enum journal_access access, struct strings *notes,
	       struct error *error)
{
	struct journal *journal = &state->journal;
	struct error no_hierarchy;

	*state = (struct state)STATE_CLOSED;
	if (geteuid() == 0 && journal_open(journal, STATE_FOLDER, access, notes, error) < 0)
		return -1;
	bool has_journal = journal->records.whole_bytes > 0;
	bool has_hierarchy = hierarchy_find(&state->hierarchy, &no_hierarchy) == 0;

	if (!has_hierarchy && has_journal) {
		*error = no_hierarchy;
		return -1;
	}
	if (has_hierarchy && !has_journal)
		read_without_journal(state, notes);
	state_refresh(state);
	return 0;
}

void state_refresh(struct state *state)
{
	journal_state_free(&state->recorded);
	journal_state_read(&state->journal.records, &state->recorded);
}

void state_close(struct state *state)
{
	journal_close(&state->journal);
	journal_state_free(&state->recorded);
}

bool state_is_orphaned(const struct state *state)
{
	if (geteuid() == 0)
		return state->source != SOURCE_JOURNAL;
	return state->source == SOURCE_PUBLIC_SPEC && !file_exists(STATE_FOLDER);
}

char *state_fault(const struct state *state)
{
	const char *staleness = journal_staleness(&state->recorded);

	if (state_is_orphaned(state))
		return must_copy("partitions are up, but their journal in " STATE_FOLDER
				 " is gone");
	if (staleness)
		return must_format("the journal is stale: %s", staleness);
	return NULL;
}

void state_surviving_spec(const struct state *state, struct spec *spec)
{
	const struct journal_state *recorded = &state->recorded;

	*spec = (struct spec){0};
	if (recorded->phase != JOURNAL_READY && recorded->phase != JOURNAL_CHANGING)
		return;
	spec_copy(spec, &recorded->in_force);
	for_each_item(partition, &recorded->in_force)
		if (partition_is_abandoned(partition))
			spec_remove(spec, partition->name);
	for_each_item(partition, spec)
		if (!task_is_alive(partition->balanced_for.tid, partition->balanced_for.born))
			partition->balanced_for = (struct task_id){0};
}

int state_publish(const struct state *state, struct error *error)
{
	auto_json *document = spec_to_json(&state->recorded.in_force);
	const struct bans *bans = &state->recorded.bans;
	auto_json *published = public_spec_read();
	auto_free char *stuck_irqs = id_set_to_list(&state->recorded.stuck_irqs);
	auto_free char *deaf_irqs = id_set_to_list(&state->recorded.deaf_irqs);

	json_put(document, "stuck_irqs", json_string(stuck_irqs));
	json_put(document, "values", public_values(&state->recorded));
	if (*deaf_irqs)
		json_put(document, "deaf_irqs", json_string(deaf_irqs));
	if (state->recorded.is_fenced)
		json_put(document, "fenced", json_true());
	if (bans->pid)
		json_put(document, "irqbalance",
			 json_pack("{s:i, s:s}", "pid", bans->pid, "bans", bans->told));
	if (json_equal(document, published))
		return 0;
	auto_free char *text = must(json_to_text(document));
	int status = public_file_write(PUBLIC_DRAFT, text);

	if (status == 0)
		status = rename(PUBLIC_DRAFT, PUBLIC_SPEC);
	if (status < 0)
		return fail_errno(error, "cannot write " PUBLIC_SPEC);
	return 0;
}

int state_withdraw(struct error *error)
{
	unlinkat(AT_FDCWD, PUBLIC_DRAFT, 0);
	unlinkat(AT_FDCWD, PLACER_LOCK, 0);
	if (unlinkat(AT_FDCWD, PUBLIC_SPEC, 0) < 0 && errno != ENOENT)
		return fail_errno(error, "cannot remove " PUBLIC_SPEC);
	return 0;
}

static bool read_public_spec(struct spec *spec)
{
	auto_json *document = public_spec_read();

	return spec_from_json(document, spec) && spec->count;
}

/* The public copy is written only once a spec is in force. */
static bool is_cut_short(const struct state *state, struct spec *public)
{
	return !state->recorded.in_force.count && read_public_spec(public);
}

bool state_may_have_leftovers(const struct state *state)
{
	auto_spec struct spec public = {0};

	return state_is_orphaned(state) || state->journal.records.damaged ||
	       is_cut_short(state, &public);
}

static void record_value(struct state *state, const char *path, enum value_type type)
{
	const struct saved_value *saved = saved_value_find(&state->recorded, path);
	struct error ignored;
	auto_free char *value = value_read(path, type, &ignored);

	if (value && *value && !(saved && saved->written.count))
		journal_add(&state->journal, RECORD_SET, path, value_type_name(type), "", value);
}

static void record_list(struct state *state, const char *cgroup, const char *file)
{
	auto_free char *path = hierarchy_path(&state->hierarchy, cgroup, file);

	record_value(state, path, VALUE_LIST);
}

static void record_home(struct state *state, const char *cgroup, enum home_kind kind)
{
	if (!journal_owns(&state->recorded, cgroup))
		records_add_home(&state->journal.records, cgroup, kind);
}

/* A child takes its own list with it. */
static void record_nested(struct state *state, const char *cgroup, enum home_kind kind)
{
	auto_cpus cpus_t *ours = hierarchy_read_cpus(&state->hierarchy, cgroup, "cpus.exclusive");
	auto_free char *above = kind == HOME_CHILD ? cgroup_parent(cgroup) : must_copy(cgroup);

	record_home(state, cgroup, kind);
	while (ours && *above) {
		auto_free char *below = above;
		auto_free char *path = hierarchy_path(&state->hierarchy, below, "cpus.exclusive");
		auto_free char *list = cpus_to_list(ours);

		/* Only these CPUs are ours: another partition may lie below it too. */
		if (*list && !saved_value_find(&state->recorded, path))
			journal_add(&state->journal, RECORD_SET, path, value_type_name(VALUE_LIST),
				    "", list);
		above = cgroup_parent(below);
	}
}

/* The name alone could be someone else's. */
static bool is_our_group(const struct hierarchy *hierarchy, const char *cgroup)
{
	if (!starts_with(cgroup_leaf(cgroup), GROUP_PREFIX) || cgroup_is_unit(cgroup))
		return false;
	return same_text(cgroup, GROUP_HOUSEKEEPING) ||
	       group_isolation(hierarchy, cgroup) == ISOLATION_MACHINE;
}

static void record_cgroup(struct state *state, const struct cgroup_entry *entry)
{
	const char *name = entry->name;
	auto_free char *drop_in = drop_in_path(cgroup_leaf(name));
	struct error ignored;

	if (is_our_group(&state->hierarchy, name)) {
		record_nested(state, name, entry->top_level ? HOME_GROUP : HOME_CHILD);
		return;
	}
	if (slice_is_ours(name) && *entry->partition && !same_text(entry->partition, "member")) {
		record_home(state, name, HOME_SLICE);
		record_list(state, name, "cpus");
		record_list(state, name, "mems");
		return;
	}
	auto_free char *text =
		cgroup_is_unit(name) ? value_read(drop_in, VALUE_FILE, &ignored) : NULL;

	if (text && strstr(text, HELPER_PREFIX))
		record_nested(state, name, HOME_IN_PLACE);
}

static void record_files(struct state *state, const char *pattern)
{
	glob_t found;

	if (glob(pattern, 0, NULL, &found) == 0)
		for (size_t i = 0; i < found.gl_pathc; i++)
			record_value(state, found.gl_pathv[i], VALUE_FILE);
	globfree(&found);
}

static void record_spec(struct state *state)
{
	auto_spec struct spec public = {0};

	if (is_cut_short(state, &public)) {
		records_add_spec(&state->journal.records, &public);
		journal_add(&state->journal, RECORD_READY, NULL);
		state_refresh(state);
	}
	auto_spec struct spec split;

	spec_split(&split, &state->recorded.in_force);
	for_each_item(partition, &split) {
		if (partition_is_nested(partition))
			record_nested(state, partition->cgroup, partition->home);
		else if (!partition->dormant)
			record_home(state, partition->cgroup, partition->home);
	}
}

bool state_record_leftovers(struct state *state)
{
	auto_cgroup_tree struct cgroup_tree tree = {0};
	size_t known = state->journal.records.count;

	if (!state->hierarchy.version)
		return false;
	record_spec(state);
	/* A container may share the host's cgroups, and have a /run of its own. */
	if (!machine_is_container(&state->hierarchy))
		cgroup_tree_read(&state->hierarchy, &tree);
	for_each_item(entry, &tree)
		record_cgroup(state, entry);
	record_files(state, UNIT_FOLDER "/*.d/" DROP_IN_NAME);
	record_files(state, UNIT_FOLDER "/*.d/" SWAP_DROP_IN_NAME);
	record_files(state, UNIT_FOLDER "/" HELPER_PREFIX "*.service");
	record_files(state, PROPERTY_FOLDER "/" SLICE_PREFIX "*.slice.d/50-Allowed*.conf");
	state_refresh(state);
	return state->journal.records.count > known;
}
