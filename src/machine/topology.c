#include "machine/topology.h"

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

#include <limits.h>
#include <linux/magic.h>
#include <search.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define MOST_CACHES 16

#if HWLOC_API_VERSION >= 0x00020800
#define WITHOUT_MEMORY_ATTRIBUTES HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS
#define WITHOUT_CORE_KINDS HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS
#else
#define WITHOUT_CORE_KINDS 0
#define WITHOUT_MEMORY_ATTRIBUTES 0
#endif

#define DEEPEST 64
/* These links lead all over sysfs, and nobody reads through them. */
#define UNREAD_NAMES ". .. subsystem driver firmware_node of_node"

/* What hwloc reads, and the folders that we list. */
static const char *const exposed[] = {
	"proc/cpuinfo",
	"proc/device-tree",
	"proc/hwloc-nofile-info",
	"proc/irq",
	"proc/meminfo",
	"proc/mounts",
	"proc/self/cgroup",
	"proc/self/cpuset",
	"sys/bus/cpu",
	"sys/bus/dax",
	"sys/bus/node",
	"sys/class/dmi",
	"sys/devices/system/cpu",
	"sys/devices/system/node",
	"sys/devices/virtual/dmi",
	"sys/fs/cgroup",
	"sys/kernel/mm/hugepages",
	"var/run/hwloc",
};

/* Of a sysroot: another machine's /sys and /proc, in a folder that anyone may have made. */
struct inspection {
	const char *root; /* with no link in it */
	void *folders;	  /* a search tree of those that have been seen */
	struct error *error;
};

static int inspect(struct inspection *inspection, const char *folder, const char *name, int depth);

static int by_text(const void *left, const void *right)
{
	return strcmp(left, right);
}

/* A live one, mounted there: nobody can plant anything in it, and its sizes mean nothing. */
static bool is_the_kernels(const char *path)
{
	struct statfs system;

	if (statfs(path, &system) < 0)
		return false;
	return system.f_type == SYSFS_MAGIC || system.f_type == PROC_SUPER_MAGIC;
}

static int inspect_folder(struct inspection *inspection, const char *path, int depth)
{
	if (tfind(path, &inspection->folders, by_text))
		return 0;
	if (depth > DEEPEST)
		return fail_input(inspection->error, "%s lies too deep.", path);
	char *seen = strdup(path);

	if (!seen || !tsearch(seen, &inspection->folders, by_text)) {
		free(seen);
		return fail_errno(inspection->error, "cannot examine %s", path);
	}
	auto_closedir DIR *folder = opendir(path);

	if (!folder)
		return fail_input_errno(inspection->error, "cannot list %s", path);
	for (struct dirent *entry; (entry = readdir(folder));) {
		if (text_has_word(UNREAD_NAMES, entry->d_name, " "))
			continue;
		if (inspect(inspection, path, entry->d_name, depth + 1) < 0)
			return -1;
	}
	return 0;
}

static int inspect(struct inspection *inspection, const char *folder, const char *name, int depth)
{
	struct error *error = inspection->error;
	char path[PATH_MAX + NAME_MAX + 1];
	struct stat found;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	if (stat(path, &found) < 0)
		return 0; /* then nobody can read it */
	auto_free char *real = realpath(path, NULL);

	if (!real || !path_is_within(real, inspection->root))
		return fail_input(error, "%s leads out of the tree, through a link.", path);
	if (is_the_kernels(real))
		return 0;
	if (S_ISDIR(found.st_mode))
		return inspect_folder(inspection, real, depth);
	if (!S_ISREG(found.st_mode))
		return fail_input(error, "%s is neither a file nor a folder.", path);
	if (found.st_size > FILE_CONFINED_LIMIT)
		return fail_input(error, "%s is larger than %s, which no kernel writes.", path,
				  SIZE_TEXT(FILE_CONFINED_LIMIT));
	return 0;
}

/*
 * Confines our own reads to root from here on. hwloc's cannot be, so it fails if the part that
 * hwloc reads holds a link out of root, a huge file, or something that is no file or folder.
 */
static int sysroot_admit(const char *root, struct error *error)
{
	auto_free char *real = realpath(root, NULL);
	struct inspection inspection = {.root = real, .error = error};
	int status = 0;

	if (!real || !file_exists("%s/sys/devices/system/cpu", root))
		return fail_input(error,
				  "'%s' is not a machine's root: it has no sys/devices/system/cpu.",
				  root);
	if (same_text(real, "/"))
		return 0;
	for (size_t i = 0; i < COUNT_OF(exposed) && status == 0; i++)
		status = inspect(&inspection, real, exposed[i], 0);
	tdestroy(inspection.folders, free);
	if (status < 0)
		return fail_append(error, " Remove it from the copy of that machine.");
	return file_confine(root, error);
}

static cpus_t *read_cpu_list(const struct topology *topology, const char *name)
{
	auto_free char *text = file_read("%s/sys/devices/system/cpu/%s", topology->root, name);
	cpus_t *set = cpus_from_list(text);

	if (!set)
		set = hwloc_bitmap_alloc();
	if (set)
		cpus_keep_only(set, topology->online);
	return set;
}

static hwloc_obj_t next_node(const struct topology *topology, hwloc_obj_t node)
{
	return hwloc_get_next_obj_by_type(topology->hwloc, HWLOC_OBJ_NUMANODE, node);
}

/* hwloc lends a node without CPUs those of its neighbours, so the kernel's list has priority. */
static bool node_owns(const struct topology *topology, hwloc_obj_t node, int cpu)
{
	if (!cpus_has(node->cpuset, cpu))
		return false;
	auto_free char *text = file_read("%s/sys/devices/system/node/node%u/cpulist",
					 topology->root, node->os_index);
	auto_cpus cpus_t *listed = cpus_from_list(text);

	return !listed || cpus_has(listed, cpu);
}

static int node_of(const struct topology *topology, int cpu)
{
	for (hwloc_obj_t node = NULL; (node = next_node(topology, node));)
		if (node_owns(topology, node, cpu))
			return (int)node->os_index;
	return NO_NODE;
}

static hwloc_obj_t ancestor_of(const struct topology *topology, int cpu, hwloc_obj_type_t type)
{
	hwloc_obj_t object = hwloc_get_pu_obj_by_os_index(topology->hwloc, (unsigned)cpu);

	while (object && object->type != type)
		object = object->parent;
	return object;
}

static int find_cores(struct topology *topology)
{
	topology->cores.items = calloc((size_t)cpus_count(topology->online), sizeof(struct core));
	if (!topology->cores.items)
		return -1;
	for_each_cpu(cpu, topology->online) {
		hwloc_obj_t object = ancestor_of(topology, cpu, HWLOC_OBJ_CORE);

		if (!object)
			object = ancestor_of(topology, cpu, HWLOC_OBJ_PU);
		if (!object || hwloc_bitmap_first(object->cpuset) != cpu)
			continue;
		struct core *core = &topology->cores.items[topology->cores.count++];

		core->cpus = hwloc_bitmap_dup(object->cpuset);
		if (!core->cpus)
			return -1;
		core->node = node_of(topology, cpu);
		int kind = hwloc_cpukinds_get_by_cpuset(topology->hwloc, core->cpus, 0);

		hwloc_cpukinds_get_info(topology->hwloc, (unsigned)kind, NULL, &core->speed, NULL,
					NULL, 0);
	}
	return 0;
}

static void find_memory_nodes(struct topology *topology)
{
	const cpus_t *allowed = hwloc_topology_get_allowed_nodeset(topology->hwloc);

	for (hwloc_obj_t node = NULL; (node = next_node(topology, node));)
		if (node->attr->numanode.local_memory && cpus_has(allowed, (int)node->os_index))
			cpus_add(topology->memory_nodes, (int)node->os_index);
	if (cpus_empty(topology->memory_nodes)) /* a dump without meminfo files */
		hwloc_bitmap_copy(topology->memory_nodes, allowed);
}

static int read_cpu_sets(struct topology *topology)
{
	topology->online = hwloc_bitmap_dup(hwloc_topology_get_topology_cpuset(topology->hwloc));
	topology->allowed = hwloc_bitmap_dup(hwloc_topology_get_allowed_cpuset(topology->hwloc));
	topology->memory_nodes = hwloc_bitmap_alloc();
	if (!topology->online || !topology->allowed || !topology->memory_nodes)
		return -1;
	cpus_keep_only(topology->allowed, topology->online);
	topology->isolcpus = read_cpu_list(topology, "isolated");
	topology->nohz_full = read_cpu_list(topology, "nohz_full");
	if (!topology->isolcpus || !topology->nohz_full)
		return -1;
	return 0;
}

static int discover(struct topology *topology, const char *synthetic, enum topology_detail detail,
		    struct error *error)
{
	if (hwloc_topology_init(&topology->hwloc) < 0)
		return fail_errno(error, "cannot start hwloc");
	unsigned long flags = HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED | WITHOUT_MEMORY_ATTRIBUTES;
	hwloc_topology_t hwloc = topology->hwloc;

	/* The x86 component would run on each CPU in turn, the worker's among them. */
	hwloc_topology_set_components(hwloc, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
	if (detail == WITHOUT_SPEEDS)
		flags |= WITHOUT_CORE_KINDS;
	hwloc_topology_set_flags(hwloc, flags);
	if (detail != WITH_CACHES)
		hwloc_topology_set_cache_types_filter(hwloc, HWLOC_TYPE_FILTER_KEEP_NONE);
	if (synthetic && hwloc_topology_set_synthetic(hwloc, synthetic) < 0)
		return fail_errno(error, "cannot read the machine's topology");
	if (hwloc_topology_load(hwloc) < 0)
		return fail_errno(error, "cannot read the machine's topology");
	if (!*topology->root && !topology_is_this_machine(topology))
		topology->root = "/nonexistent"; /* a made-up machine has no files */
	if (read_cpu_sets(topology) < 0)
		return fail_errno(error, "cannot hold the machine's topology");
	if (find_cores(topology) < 0)
		return fail_errno(error, "cannot hold the machine's topology");
	find_memory_nodes(topology);
	return 0;
}

int topology_load(struct topology *topology, const char *sysroot, enum topology_detail detail,
		  struct error *error)
{
	*topology = (struct topology){.root = sysroot ? sysroot : ""};
	if (!sysroot)
		return discover(topology, NULL, detail, error);
	if (sysroot_admit(sysroot, error) < 0)
		return -1;
	setenv("HWLOC_FSROOT", sysroot, 1);
	int status = discover(topology, NULL, detail, error);

	unsetenv("HWLOC_FSROOT");
	return status;
}

int topology_synthetic(struct topology *topology, const char *description, struct error *error)
{
	*topology = (struct topology){.root = ""};
	return discover(topology, description, WITH_CACHES, error);
}

void topology_free(struct topology *topology)
{
	for_each_item(core, &topology->cores)
		hwloc_bitmap_free(core->cpus);
	free(topology->cores.items);
	hwloc_bitmap_free(topology->online);
	hwloc_bitmap_free(topology->allowed);
	hwloc_bitmap_free(topology->isolcpus);
	hwloc_bitmap_free(topology->nohz_full);
	hwloc_bitmap_free(topology->memory_nodes);
	if (topology->hwloc)
		hwloc_topology_destroy(topology->hwloc);
	*topology = (struct topology){0};
}

bool topology_is_this_machine(const struct topology *topology)
{
	return hwloc_topology_is_thissystem(topology->hwloc);
}

const struct core *topology_core_of(const struct topology *topology, int cpu)
{
	for_each_item(core, &topology->cores)
		if (cpus_has(core->cpus, cpu))
			return core;
	return NULL;
}

uint64_t topology_node_distance(const struct topology *topology, int from, int to)
{
	hwloc_obj_t source = hwloc_get_numanode_obj_by_os_index(topology->hwloc, (unsigned)from);
	hwloc_obj_t target = hwloc_get_numanode_obj_by_os_index(topology->hwloc, (unsigned)to);
	struct hwloc_distances_s *matrix = NULL;
	hwloc_uint64_t there = INT_MAX;
	hwloc_uint64_t back;
	unsigned count = 1;

	if (from == to)
		return 0;
	hwloc_distances_get_by_type(topology->hwloc, HWLOC_OBJ_NUMANODE, &count, &matrix,
				    HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0);
	if (!matrix)
		return there;
	if (source && target)
		hwloc_distances_obj_pair_values(matrix, source, target, &there, &back);
	hwloc_distances_release(topology->hwloc, matrix);
	return there;
}

int topology_memory_node(const struct topology *topology, int cpu)
{
	const struct core *core = topology_core_of(topology, cpu);
	uint64_t shortest = UINT64_MAX;
	int nearest = NO_NODE;

	for_each_cpu(node, topology->memory_nodes) {
		uint64_t distance =
			topology_node_distance(topology, core ? core->node : NO_NODE, node);

		if (distance < shortest) {
			shortest = distance;
			nearest = node;
		}
	}
	return nearest;
}

int64_t topology_cache_size(const struct topology *topology, int cpu, int level)
{
	static const hwloc_obj_type_t types[] = {HWLOC_OBJ_L1CACHE, HWLOC_OBJ_L2CACHE,
						 HWLOC_OBJ_L3CACHE};
	hwloc_obj_t cache = ancestor_of(topology, cpu, types[level - 1]);

	return cache ? (int64_t)cache->attr->cache.size : 0;
}

/* The kernel lists a CPU's caches from the first level up. NULL if it lists none. */
static cpus_t *read_last_cache(const struct topology *topology, int cpu)
{
	cpus_t *last = NULL;

	for (int index = 0; index < MOST_CACHES; index++) {
		auto_free char *mask =
			file_read("%s/sys/devices/system/cpu/cpu%d/cache/index%d/shared_cpu_map",
				  topology->root, cpu, index);

		if (!mask)
			break;
		hwloc_bitmap_free(last);
		last = cpus_from_mask(mask);
	}
	return last;
}

/* Reading one CPU's files spares setup the discovery of every cache. */
static void add_last_cache(const struct topology *topology, int cpu, cpus_t *sharers)
{
	auto_cpus cpus_t *listed = read_last_cache(topology, cpu);
	hwloc_obj_t object = hwloc_get_pu_obj_by_os_index(topology->hwloc, (unsigned)cpu);

	if (listed) {
		cpus_add_all(sharers, listed);
		return;
	}
	for (; object; object = object->parent)
		if (hwloc_obj_type_is_dcache(object->type))
			cpus_add_all(sharers, object->cpuset);
}

cpus_t *topology_cache_sharers(const struct topology *topology, const cpus_t *cpus)
{
	cpus_t *sharers = cpus_new();

	for_each_cpu(cpu, cpus)
		if (!cpus_has(sharers, cpu))
			add_last_cache(topology, cpu, sharers);
	cpus_keep_only(sharers, topology->online);
	return sharers;
}

static bool share(const struct topology *topology, int cpu, int other, hwloc_obj_type_t type)
{
	hwloc_obj_t object = ancestor_of(topology, cpu, type);

	return object && cpus_has(object->cpuset, other);
}

enum kinship topology_kinship(const struct topology *topology, int cpu, int other)
{
	const struct core *core = topology_core_of(topology, cpu);
	const struct core *other_core = topology_core_of(topology, other);

	if (core == other_core)
		return KIN_SMT;
	if (!core || !other_core || core->node != other_core->node)
		return KIN_OTHER_NODE;
	if (share(topology, cpu, other, HWLOC_OBJ_L2CACHE))
		return KIN_SHARED_L2;
	return share(topology, cpu, other, HWLOC_OBJ_L3CACHE) ? KIN_SHARED_L3 : KIN_OTHER_L3;
}

const char *kinship_name(enum kinship kinship)
{
	static const char *const names[] = {"SMT sibling", "shared L2", "shared L3", "other L3",
					    "other node"};

	return names[kinship];
}

cpus_t *topology_online_cpus(const struct topology *topology, const char *text, struct error *error)
{
	auto_cpus cpus_t *cpus = cpus_parse(text, error);

	if (cpus) {
		auto_cpus cpus_t *absent = cpus_without(cpus, topology->online);
		bool one = cpus_count(absent) == 1;

		if (cpus_empty(absent))
			return TAKE(cpus);
		error_set(error, true, 0, "CPU%s %s %s offline or absent.", one ? "" : "s",
			  CPUS_TEXT(absent), one ? "is" : "are");
	}
	error_append(error, " The online CPUs are %s.", CPUS_TEXT(topology->online));
	return NULL;
}

cpus_t *topology_parse_cpus(const struct topology *topology, const char *option, const char *text,
			    struct error *error)
{
	cpus_t *cpus = topology_online_cpus(topology, text, error);

	if (!cpus)
		error_prepend(error, "%s: ", option);
	return cpus;
}

cpus_t *topology_mems_of(const struct topology *topology, const cpus_t *cpus)
{
	cpus_t *mems = cpus_new();

	for_each_item(core, &topology->cores) {
		if (!cpus_overlap(core->cpus, cpus))
			continue;
		int node = topology_memory_node(topology, hwloc_bitmap_first(core->cpus));

		if (node != NO_NODE)
			cpus_add(mems, node);
	}
	return mems;
}
