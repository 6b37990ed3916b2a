/* Facts about the system that we run in, which need no topology. */
#pragma once

#include "machine/hierarchy.h"

#include <stdint.h>

#define CPU_LISTS "/sys/devices/system/cpu"
#define CLOCKSOURCE_FOLDER "/sys/devices/system/clocksource/clocksource0"
#define CURRENT_CLOCKSOURCE CLOCKSOURCE_FOLDER "/current_clocksource"
#define AVAILABLE_CLOCKSOURCES CLOCKSOURCE_FOLDER "/available_clocksource"

/* Each is empty where the kernel does not say. */
cpus_t *machine_online_cpus(void);
cpus_t *machine_offline_cpus(void);
cpus_t *machine_isolcpus(void);

/* An order of CPUs in which every core comes once before any comes twice. */
struct cpu_ranks {
	cpus_t *online;
	cpus_t *siblings; /* those that are not the first hardware thread of their core */
};

/* It knows the siblings only among the given CPUs. */
void cpu_ranks_read(const char *root, const cpus_t *cpus, struct cpu_ranks *ranks);
/* Of some CPUs, the first and the last in that order; -1 if there is none. */
int cpu_ranks_first(const struct cpu_ranks *ranks, const cpus_t *cpus);
int cpu_ranks_last(const struct cpu_ranks *ranks, const cpus_t *cpus);
void cpu_ranks_free(struct cpu_ranks *ranks);
#define auto_cpu_ranks CLEANUP(cpu_ranks_free)

bool machine_runs_systemd(void);
/* The inode number of our PID namespace; 0 if it is the first one. */
uint32_t machine_pid_namespace(void);
/* How far our CLOCK_MONOTONIC is ahead of the kernel's, in a time namespace. */
int64_t machine_monotonic_offset_ns(void);
/* Whether we see only a part of the machine's processes or cgroups. */
bool machine_is_container(const struct hierarchy *hierarchy);
/* Whether the hierarchy's top is not the kernel's root cgroup. */
bool hierarchy_is_nested(const struct hierarchy *hierarchy);

/* Each reads below root, and gives NULL where the machine does not say. */
char *machine_hypervisor(const char *root);
char *machine_clocksource(const char *root);
char *machine_huge_pages(const char *root); /* the mode of transparent ones */

/*
 * How a CPU has spent its time since boot, from the text of /proc/stat. cpu -1 is all of them
 * together. Each gives UNAVAILABLE if stat is NULL, or does not say.
 */
int64_t machine_steal_ns(const char *stat, int cpu);
int64_t machine_idle_ns(const char *stat, int cpu);

/* Where this program is installed. NULL once it has been replaced or removed. */
char *own_program(void);
/* Whether root alone can have written the file at an absolute path, or can put another there. */
bool program_is_roots(const char *path);
