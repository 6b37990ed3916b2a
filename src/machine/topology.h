/* The machine's cores, caches and memory nodes, discovered once through hwloc. */
#pragma once

#include "base/cpus.h"

#define NO_NODE (-1)
/* The words in a mask of nodes, for the kernel's own limit of 1,024. */
#define NODE_WORDS 16
#define NODE_BITS (NODE_WORDS * 64UL)

struct core {
	cpus_t *cpus; /* its online hardware threads */
	int node;     /* NO_NODE if the kernel does not say */
	int speed;    /* higher is a faster kind of core */
};

struct topology {
	hwloc_topology_t hwloc;
	const char *root; /* prefix of /sys and /proc: "" for this machine */
	cpus_t *online;
	cpus_t *allowed;  /* by our cpuset; a taskset around us does not count */
	cpus_t *isolcpus; /* taken from the scheduler at boot */
	cpus_t *nohz_full;
	cpus_t *memory_nodes; /* those that have memory and that we may use */
	struct {
		struct core *items; /* in order of their lowest CPU */
		size_t count;
	} cores;
};

/* How close two CPUs are. */
enum kinship {
	KIN_SMT,
	KIN_SHARED_L2,
	KIN_SHARED_L3,
	KIN_OTHER_L3,
	KIN_OTHER_NODE,
	KIN_COUNT
};

/* Caches are slow to discover, and only kinship and cache sizes need them. */
enum topology_detail {
	WITHOUT_CACHES,
	WITH_CACHES,
	WITHOUT_SPEEDS /* nor caches. To learn a core's speed, a driver may interrupt it. */
};

/* sysroot is NULL for this machine. Naming one confines reads, and briefly sets HWLOC_FSROOT. */
int topology_load(struct topology *topology, const char *sysroot, enum topology_detail detail,
		  struct error *error);
/* From one of hwloc's synthetic descriptions, such as "numa:2 core:2 pu:2". */
int topology_synthetic(struct topology *topology, const char *description, struct error *error);
void topology_free(struct topology *topology);
#define auto_topology CLEANUP(topology_free)

bool topology_is_this_machine(const struct topology *topology);
const struct core *topology_core_of(const struct topology *topology, int cpu);
/* As the firmware has it; very large where it does not say. */
uint64_t topology_node_distance(const struct topology *topology, int from, int to);
/* The CPU's own node if that has memory, else the nearest that has. */
int topology_memory_node(const struct topology *topology, int cpu);
/* The size of the CPU's data cache at level 1, 2 or 3; 0 if unknown. */
int64_t topology_cache_size(const struct topology *topology, int cpu, int level);
/* The online CPUs that share a last-level cache with any of cpus. Empty if caches are unknown. */
cpus_t *topology_cache_sharers(const struct topology *topology, const cpus_t *cpus);
enum kinship topology_kinship(const struct topology *topology, int cpu, int other);
const char *kinship_name(enum kinship kinship);
/* A user's list of CPUs that are all online. */
cpus_t *topology_online_cpus(const struct topology *topology, const char *text,
			     struct error *error);
/* The same, where an error should name the option. */
cpus_t *topology_parse_cpus(const struct topology *topology, const char *option, const char *text,
			    struct error *error);
/* The memory nodes for a set of CPUs. */
cpus_t *topology_mems_of(const struct topology *topology, const cpus_t *cpus);
