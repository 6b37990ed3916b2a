#include "spec/spec.h"

#include "base/alloc.h"
#include "base/text.h"
#include "machine/cgroup_tree.h"
#include "machine/groups.h"
#include "machine/systemd_units.h"

#include <ctype.h>
#include <strings.h>

/* Room to tell two programs of one name apart. */
#define LONGEST_SUFFIX 8
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

struct partition *spec_add(struct spec *spec, const char *name)
{
	struct partition *partition = LIST_ADD(spec);

	keys_preset(&partition_keys, partition);
	keys_preset(&machine_keys, &partition->machine);
	partition->name = must_copy(name);
	return partition;
}

struct partition *spec_add_copy(struct spec *spec, const struct partition *partition)
{
	struct partition *copy = LIST_ADD(spec);

	*copy = *partition;
	keys_unshare(&partition_keys, copy);
	keys_unshare(&machine_keys, &copy->machine);
	return copy;
}

static void partition_free(struct partition *partition)
{
	keys_free(&partition_keys, partition);
	keys_free(&machine_keys, &partition->machine);
}

void spec_remove(struct spec *spec, const char *name)
{
	struct partition *partition = spec_find(spec, name);

	if (!partition)
		return;
	size_t following = spec->count - 1 - (size_t)(partition - spec->items);

	if (spec->housekeeping && partition->cpus)
		cpus_add_all(spec->housekeeping, partition->cpus);
	partition_free(partition);
	memmove(partition, partition + 1, following * sizeof(*partition));
	spec->count--;
}

struct partition *spec_find(const struct spec *spec, const char *name)
{
	for_each_item(partition, spec)
		if (same_text(partition->name, name))
			return partition;
	return NULL;
}

struct partition *spec_find_cgroup(const struct spec *spec, const char *cgroup)
{
	for_each_item(partition, spec) {
		if (partition->dormant)
			continue;
		if (same_text(partition->cgroup, cgroup))
			return partition;
		for_each_item(vcpu, &partition->vcpus)
			if (same_text(vcpu->cgroup, cgroup))
				return partition;
	}
	return NULL;
}

bool partition_contains(const struct partition *partition, const char *cgroup)
{
	for_each_item(vcpu, &partition->vcpus)
		if (cgroup_is_within(cgroup, vcpu->cgroup))
			return true;
	return cgroup_is_within(cgroup, partition->cgroup);
}

void partition_threads(const struct partition *partition, const struct hierarchy *hierarchy,
		       struct pids *tids)
{
	auto_cgroup_tree struct cgroup_tree tree = {0};

	if (partition->dormant)
		return;
	for_each_item(vcpu, &partition->vcpus)
		hierarchy_threads(hierarchy, vcpu->cgroup, tids);
	if (partition->vcpus.count)
		return;
	cgroup_tree_read_below(hierarchy, partition->cgroup, &tree);
	threads_below(hierarchy, &tree, partition->cgroup, tids);
}

void partition_drop_vcpus(struct partition *partition)
{
	for_each_item(vcpu, &partition->vcpus) {
		free(vcpu->cgroup);
		hwloc_bitmap_free(vcpu->cpus);
	}
	free(TAKE(partition->vcpus.items));
	partition->vcpus.count = 0;
	partition->vcpus_left_out = 0;
}

void spec_split(struct spec *split, const struct spec *spec)
{
	*split = (struct spec){0};
	for_each_item(partition, spec) {
		if (!partition->vcpus.count)
			spec_add_copy(split, partition);
		for_each_item(vcpu, &partition->vcpus) {
			struct partition *part = spec_add_copy(split, partition);

			free(part->cgroup);
			part->cgroup = must_copy(vcpu->cgroup);
			hwloc_bitmap_copy(part->cpus, vcpu->cpus);
			partition_drop_vcpus(part);
		}
	}
}

void spec_copy(struct spec *copy, const struct spec *spec)
{
	*copy = (struct spec){.file = must_copy_optional(spec->file)};
	if (spec->housekeeping)
		copy->housekeeping = cpus_copy(spec->housekeeping);
	for_each_item(partition, spec)
		spec_add_copy(copy, partition);
}

void spec_free(struct spec *spec)
{
	for_each_item(partition, spec)
		partition_free(partition);
	free(spec->items);
	free(spec->file);
	hwloc_bitmap_free(spec->housekeeping);
	*spec = (struct spec){0};
}

bool spec_is_active(const struct spec *spec)
{
	for_each_item(partition, spec)
		if (!partition->dormant)
			return true;
	return false;
}

bool spec_needs_placer(const struct spec *spec)
{
	for_each_item(partition, spec)
		if (partition_needs_placer(partition))
			return true;
	return false;
}

enum isolation spec_scope(const struct spec *spec)
{
	enum isolation scope = ISOLATION_NONE;

	for_each_item(partition, spec)
		scope = MAX(scope, partition->machine.scope);
	return scope;
}

cpus_t *spec_reserved(const struct spec *spec)
{
	cpus_t *reserved = cpus_new();

	for_each_item(partition, spec)
		if (partition_is_exclusive(partition))
			cpus_add_all(reserved, partition->cpus);
	return reserved;
}

char *spec_names(const struct spec *spec)
{
	auto_strings struct strings names = {0};

	for_each_item(partition, spec)
		*LIST_ADD(&names) = must_copy(partition->name);
	return strings_join(&names, ", ");
}

const char *spec_own_scope_advice(const struct spec *spec)
{
	bool is_for_one_command = false;

	for_each_item(partition, spec) {
		if (partition_has_program(partition) ||
		    keys_beyond_own_scope(&partition_keys, partition) ||
		    keys_beyond_own_scope(&machine_keys, &partition->machine))
			return "";
		for_each_item(rule, &partition->rules)
			if (rule->kernel)
				return "";
		is_for_one_command |= partition->owner.tid != 0;
	}
	if (is_for_one_command)
		return ", or use --isolate own";
	return spec->file ? ", or use 'scope = own'" : ", or use --scope own";
}

static json_t *partition_to_json(const struct partition *partition)
{
	json_t *object = json_object();

	keys_store(&partition_keys, partition, object);
	keys_store(&machine_keys, &partition->machine, object);
	/* The library tells an adopted partition by this member. */
	if (!partition_is_adopted(partition) && !partition->adoption.by_command)
		json_object_del(object, "adopt");
	return object;
}

json_t *spec_to_json(const struct spec *spec)
{
	auto_free char *housekeeping = spec->housekeeping ? cpus_to_list(spec->housekeeping) : NULL;
	json_t *document = json_object();
	json_t *partitions = json_array();

	for_each_item(partition, spec)
		json_push(partitions, partition_to_json(partition));
	json_put(document, "file", json_text(spec->file));
	if (housekeeping)
		json_put(document, "housekeeping", json_string(housekeeping));
	json_put(document, "partitions", partitions);
	return document;
}

enum home_kind home_of_old_cgroup(const char *cgroup)
{
	if (strchr(cgroup, '/'))
		return HOME_CHILD;
	return unit_is_slice(cgroup) ? HOME_SLICE : HOME_GROUP;
}

/* Gives whether it is whole. */
static bool partition_from_json(const json_t *object, struct partition *partition)
{
	keys_load(&partition_keys, partition, object);
	keys_load(&machine_keys, &partition->machine, object);
	if (!*json_get_text(object, "name") || !*json_get_text(object, "cgroup"))
		return false;
	if (!json_object_get(object, "home"))
		partition->home = home_of_old_cgroup(partition->cgroup);
	if (!partition->mems)
		partition->mems = cpus_new();
	for_each_item(vcpu, &partition->vcpus)
		if (!vcpu->cgroup || !vcpu->cpus)
			return false;
	for_each_item(rule, &partition->rules)
		if (!rule->name)
			return false;
	return partition->home != HOME_KIND_COUNT && partition->cpus &&
	       !cpus_empty(partition->cpus);
}

bool spec_from_json(const json_t *document, struct spec *spec)
{
	json_t *partitions = json_object_get(document, "partitions");
	bool whole = json_is_array(partitions);

	*spec = (struct spec){
		.file = must_copy_optional(json_string_value(json_object_get(document, "file"))),
		.housekeeping = cpus_from_list_or_empty(json_get_text(document, "housekeeping")),
	};
	for_each_member(object, partitions)
		whole &= partition_from_json(object, LIST_ADD(spec));
	if (!whole)
		spec_free(spec);
	return whole;
}

bool spec_equal(const struct spec *left, const struct spec *right)
{
	auto_json *left_document = spec_to_json(left);
	auto_json *right_document = spec_to_json(right);

	json_object_del(left_document, "file");
	json_object_del(right_document, "file");
	return json_equal(left_document, right_document);
}

void machine_options_copy(struct machine_options *copy, const struct machine_options *options)
{
	*copy = *options;
	keys_unshare(&machine_keys, copy);
}

void machine_options_merge(struct machine_options *options, const struct machine_options *more)
{
	strings_extend(&options->tunes, &more->tunes);
	options->shrink_others |= more->shrink_others;
	if (options->perf_paranoid == NO_PERF_PARANOID)
		options->perf_paranoid = more->perf_paranoid;
	else if (more->perf_paranoid != NO_PERF_PARANOID)
		options->perf_paranoid = MIN(options->perf_paranoid, more->perf_paranoid);
}

const char *partition_cpus_option(const struct partition *partition)
{
	if (partition->line)
		return "cpus";
	if (partition->beside_worker)
		return "--load-cpus";
	return partition_is_adopted(partition) ? "--cpus" : "--worker-cpus";
}

int partition_key_line(const struct partition *partition, const char *name)
{
	const struct key *key = keys_find(&partition_keys, name);

	return key ? partition->key_lines[key - partition_keys.items] : 0;
}

int spec_blame(const struct spec *spec, const struct partition *partition, const char *key,
	       struct error *error)
{
	int line = partition_key_line(partition, key);

	if (line)
		return fail_prepend(error, "%s: line %d: %s: ", spec->file, line, key);
	if (partition->line)
		return fail_prepend(error, "%s: line %d: ", spec->file, partition->line);
	if (text_has_word("adopt container vm", key, " "))
		return -1;
	if (same_text(key, "cpus"))
		return fail_prepend(error, "%s: ", partition_cpus_option(partition));
	return fail_prepend(error, "--%s: ", key);
}

/* In a slice's name a dash means nesting. */
static char *without_dashes(const char *name)
{
	char *copy = must_copy(name);

	for (char *dash = copy; (dash = strchr(dash, '-'));)
		*dash = '_';
	return copy;
}

static int check_unique(const struct spec *spec, const char *name, struct error *error)
{
	auto_free char *plain = without_dashes(name);

	for_each_item(other, spec) {
		auto_free char *other_plain = without_dashes(other->name);

		if (strcasecmp(plain, other_plain) != 0)
			continue;
		error_set(error, true, 0, "there is a partition '%s' already", other->name);
		if (other->line)
			error_append(error, ", on line %d", other->line);
		return fail_append(error, ". Give each its own name; letter case and - for _ do "
					  "not tell names apart.");
	}
	return 0;
}

int name_check(const struct spec *spec, const char *name, struct error *error)
{
	bool well_formed = isalnum((unsigned char)*name) && !name[strspn(name, LETTERS "_-")];

	if (!well_formed || strlen(name) > LONGEST_NAME)
		return fail_input(
			error,
			"'%.80s' cannot be the name of a cgroup and a slice. Use up to %d "
			"letters, digits, _ and -, starting with a letter or digit.",
			name, LONGEST_NAME);
	if (strcasecmp(name, "housekeeping") == 0)
		return fail_input(error, "the name housekeeping stands for the CPUs that no "
					 "partition has. Choose another.");
	if (spec->count >= MOST_PARTITIONS)
		return fail_input(error, "there can be at most %d partitions. Merge some.",
				  MOST_PARTITIONS);
	return check_unique(spec, name, error);
}

char *name_to_group(const char *name)
{
	return must_format(GROUP_PREFIX "%s", name);
}

char *name_to_slice(const char *name)
{
	auto_free char *plain = without_dashes(name);

	return must_format(SLICE_PREFIX "%s.slice", plain);
}

char *name_from_text(const char *text)
{
	text += strcspn(text, LETTERS);
	char *name = must(strndup(*text ? text : "program", LONGEST_NAME - LONGEST_SUFFIX));

	for (char *byte = name; *byte; byte++)
		if (!strchr(LETTERS "-", *byte))
			*byte = '_';
	return name;
}
