#include "machine/cgroup_tree.h"

#include "base/alloc.h"
#include "base/file.h"
#include "machine/btf.h"

#include <sys/utsname.h>

/* Leaves set as it is, and gives false, if the file is not there. */
static bool read_into(const struct hierarchy *hierarchy, const char *group, const char *file,
		      cpus_t *set)
{
	auto_cpus cpus_t *read = hierarchy_read_cpus(hierarchy, group, file);

	if (read)
		hwloc_bitmap_copy(set, read);
	return read != NULL;
}

void cgroup_read_details(const struct hierarchy *hierarchy, struct cgroup_entry *entry)
{
	const char *name = entry->name;

	/* The root of v2 has only the second file. */
	if (!read_into(hierarchy, name, "mems", entry->mems) && !*name)
		read_into(hierarchy, name, "mems.effective", entry->mems);
	entry->delegates = hierarchy_delegates(hierarchy, name);
	if (hierarchy->version == 1) {
		entry->cpu_exclusive = hierarchy_reads(hierarchy, name, "cpu_exclusive", "1");
		entry->balanced = hierarchy_reads(hierarchy, name, "sched_load_balance", "1");
		return;
	}
	auto_free char *partition = hierarchy_read(hierarchy, name, "cpus.partition");

	if (!partition)
		return;
	snprintf(entry->partition, sizeof(entry->partition), "%s", partition);
	entry->populated = cgroup_is_populated(hierarchy, name);
	read_into(hierarchy, name, "cpus.exclusive", entry->exclusive);
}

struct cgroup_entry *cgroup_tree_add(struct cgroup_tree *tree, const char *name)
{
	struct cgroup_entry *entry = LIST_ADD(tree);

	*entry = (struct cgroup_entry){
		.name = must_copy(name),
		.top_level = *name && !strchr(name, '/'),
		.claimed = cpus_new(),
		.effective = cpus_new(),
		.mems = cpus_new(),
		.exclusive = cpus_new(),
	};
	return entry;
}

static bool is_child_folder(const struct dirent *entry)
{
	if (same_text(entry->d_name, ".") || same_text(entry->d_name, ".."))
		return false;
	return entry->d_type == DT_DIR;
}

/* parent is a copy, as the tree moves when it grows. */
static void add_children(const struct hierarchy *hierarchy, struct cgroup_entry parent,
			 bool with_details, struct cgroup_tree *tree)
{
	auto_free char *path = must_format("%s/%s", hierarchy->mount, parent.name);
	auto_closedir DIR *folder = opendir(path);
	const char *slash = *parent.name ? "/" : "";

	for (struct dirent *child; (child = next_dirent(folder));) {
		if (!is_child_folder(child))
			continue;
		auto_free char *name = must_format("%s%s%s", parent.name, slash, child->d_name);
		struct cgroup_entry *entry = cgroup_tree_add(tree, name);

		hwloc_bitmap_copy(entry->effective, parent.effective);
		if (!read_into(hierarchy, name, "cpus", entry->claimed))
			continue;
		read_into(hierarchy, name, hierarchy_effective_file(hierarchy), entry->effective);
		if (with_details && entry->top_level)
			cgroup_read_details(hierarchy, entry);
	}
}

static void read_tree(const struct hierarchy *hierarchy, bool with_details,
		      struct cgroup_tree *tree)
{
	*tree = (struct cgroup_tree){0};
	struct cgroup_entry *root = cgroup_tree_add(tree, "");

	read_into(hierarchy, "", hierarchy_effective_file(hierarchy), root->effective);
	if (with_details)
		cgroup_read_details(hierarchy, root);
	for (size_t i = 0; i < tree->count; i++)
		add_children(hierarchy, tree->items[i], with_details, tree);
}

void cgroup_tree_read(const struct hierarchy *hierarchy, struct cgroup_tree *tree)
{
	read_tree(hierarchy, true, tree);
}

void cgroup_tree_read_outline(const struct hierarchy *hierarchy, struct cgroup_tree *tree)
{
	read_tree(hierarchy, false, tree);
}

void cgroup_tree_read_below(const struct hierarchy *hierarchy, const char *cgroup,
			    struct cgroup_tree *tree)
{
	*tree = (struct cgroup_tree){0};
	cgroup_tree_add(tree, cgroup);
	for (size_t i = 0; i < tree->count; i++)
		add_children(hierarchy, tree->items[i], false, tree);
}

struct cgroup_entry *cgroup_tree_find(const struct cgroup_tree *tree, const char *name)
{
	for_each_item(entry, tree)
		if (same_text(entry->name, name))
			return entry;
	return NULL;
}

void cgroup_entry_free(struct cgroup_entry *entry)
{
	free(entry->name);
	hwloc_bitmap_free(entry->claimed);
	hwloc_bitmap_free(entry->effective);
	hwloc_bitmap_free(entry->mems);
	hwloc_bitmap_free(entry->exclusive);
}

void cgroup_tree_free(struct cgroup_tree *tree)
{
	for_each_item(entry, tree)
		cgroup_entry_free(entry);
	free(tree->items);
	*tree = (struct cgroup_tree){0};
}

bool cgroup_is_exclusive(const struct cgroup_entry *entry)
{
	if (entry->cpu_exclusive)
		return true;
	return same_text(entry->partition, PARTITION_ISOLATED) ||
	       same_text(entry->partition, PARTITION_ROOT);
}

cpus_t *cgroup_exclusive_cpus(const struct cgroup_entry *entry)
{
	if (cpus_empty(entry->exclusive) && cgroup_is_exclusive(entry))
		return cpus_copy(entry->claimed);
	return cpus_copy(entry->exclusive);
}

void threads_below(const struct hierarchy *hierarchy, const struct cgroup_tree *tree,
		   const char *cgroup, struct pids *tids)
{
	for_each_item(entry, tree)
		if (cgroup_is_within(entry->name, cgroup))
			hierarchy_threads(hierarchy, entry->name, tids);
}

bool cgroup_is_populated(const struct hierarchy *hierarchy, const char *group)
{
	auto_free char *events = hierarchy_read(hierarchy, group, "cgroup.events");

	return events && strstr(events, "populated 1");
}

const char *cgroup_own_limit(const struct hierarchy *hierarchy, const char *group)
{
	static const char *const files[] = {"memory.max", "memory.high", "cpu.max", "io.max"};

	for (size_t i = 0; i < COUNT_OF(files); i++) {
		auto_free char *limit = file_read("%s/%s/%s", hierarchy->mount, group, files[i]);

		if (limit && *limit && !starts_with(limit, "max"))
			return files[i];
	}
	return NULL;
}

enum partition_support partition_support_by_names(const char *root)
{
	if (!kernel_has_name(root, NAME_PARTITION_ROOT_STATE))
		return SUPPORT_UNKNOWN;
	/* A cpuset got its reason for being invalid in the same rework as the type "isolated". */
	if (kernel_has_name(root, NAME_PRS_ERR))
		return SUPPORT_ISOLATED;
	/* The workers' fix left no name, and a trial does the harm. This field came later. */
	if (kernel_has_name(root, NAME_USER_CPUS_PTR))
		return SUPPORT_ROOT;
	return SUPPORT_NONE;
}

static bool shows_isolated(const struct hierarchy *hierarchy, const struct cgroup_tree *tree)
{
	for_each_item(entry, tree)
		if (starts_with(entry->partition, PARTITION_ISOLATED))
			return true;
	return file_exists("%s/cpuset.cpus.isolated", hierarchy->mount);
}

enum partition_support partition_support_find(const struct hierarchy *hierarchy,
					      const struct cgroup_tree *tree)
{
	return shows_isolated(hierarchy, tree) ? SUPPORT_ISOLATED : partition_support_by_names("");
}

bool nesting_is_supported(const struct hierarchy *hierarchy)
{
	return hierarchy->version == 2 && file_exists("%s/cpuset.cpus.isolated", hierarchy->mount);
}

bool nesting_needs_lists(const char *root)
{
	/* This reason for being invalid came just after the two files were set apart. */
	return !kernel_has_name(root, NAME_PERR_ACCESS);
}

bool partitions_move_workqueues_safely(void)
{
	struct utsname system;

	/* No is always a safe answer, so the older kernels are spared the search. */
	return uname(&system) == 0 && strverscmp(system.release, "7.") >= 0 &&
	       kernel_has_name("", NAME_WORKQUEUE_HOUSEKEEPING);
}
