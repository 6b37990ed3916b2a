/*
 * What is asked of one partition, and where it was placed. A field that is stored, or that owns
 * memory, needs a row in keys.c.
 */
#pragma once

#include "base/strings.h"
#include "machine/isolation.h"
#include "machine/tasks.h"
#include "spec/home_kind.h"

#define MOST_PARTITIONS 1024
#define HIGHEST_NODE 1023
#define MOST_ROWS 64 /* in a table of keys */
#define MOST_RULES 256
#define LONGEST_NAME 64
#define NO_PERF_PARANOID INT64_MIN

#define WORKER_NAME "worker"
#define LOAD_NAME "load"

/* What a partition asks of the whole machine. A file says it once, under [machine]. */
struct machine_options {
	enum isolation scope; /* ISOLATION_AFFINITY in a plan that will make no cpuset */
	struct strings tunes;
	int64_t perf_paranoid;
	bool shrink_others;
};

/* The running program whose threads a partition takes where they stand. */
struct adoption {
	/* At most one of these four is set. */
	char *unit;
	char *container;
	char *vm;
	struct task_id process;

	char *process_name;
	char *origin;		/* the cgroup that any but a unit was found in, or NULL */
	char *quietcore;	/* what systemd runs before the unit starts, or NULL */
	struct strings threads; /* name patterns; none for every thread */
	bool leaves_cgroup;	/* it may, where it cannot stay */
	bool has_default_name;	/* which may be changed to keep it apart from another */
	bool by_command;	/* and not by a file */
	bool is_paused;		/* by an experiment, so it is dormant though its program runs */
};

/* What some of a partition's threads are to have. */
struct rule {
	char *name;
	char *in; /* its partition, as a file names it */
	int line;
	int key_lines[MOST_ROWS]; /* by row of rule_keys */
	int64_t rank;		  /* among all the rules of its file */
	struct strings patterns;
	bool each;    /* a CPU to itself for each thread; or */
	cpus_t *cpus; /* these; or, with NULL, those that no rule has taken */
	int64_t fifo; /* 0 to leave the policy alone */
	bool kernel;  /* it names the kernel's threads, and not the program's */
};

/* The cgroup of one vCPU. To the kernel, each is a partition by itself. */
struct vcpu {
	char *cgroup;
	cpus_t *cpus;
};

struct partition {
	char *name;
	struct machine_options machine;
	int line;		  /* of its section; 0 unless it is from a file */
	int key_lines[MOST_ROWS]; /* by row of partition_keys; 0 for a key that was not given */

	/* What was asked for. */
	char *named_cpus; /* a list as typed; NULL to choose cores */
	int64_t cores;
	int64_t cores_percent; /* of the machine's, from which cores follows; or 0 */
	int64_t least_cpus;    /* that its program needs, from which cores follows unless given */
	int64_t node;
	char *near;	  /* a device, whose node comes first */
	bool cores_given; /* otherwise one core is only the default */
	bool balanced;
	bool balance_is_open; /* nobody has said, so placing decides, or else run */
	bool binds_memory;    /* to its nodes; otherwise they only come first */
	bool beside_worker;   /* setup's load, which makes do with the cores that can be spared */
	bool unused;	      /* nobody asked for it, so it gives way while it is empty */
	struct strings irqs;  /* numbers, devices and name patterns */
	struct strings units; /* services that start inside it */
	char *slice;	      /* an existing one that is to be the partition, or NULL */
	int64_t huge_bytes;   /* to reserve on its nodes */
	bool bars_swap;
	struct adoption adoption;
	struct {
		struct rule *items; /* the first that matches a thread applies */
		size_t count;
	} rules;
	struct task_id owner; /* the command that --isolate set it up for; tid 0 if none */

	/* Where it was placed. cpus is NULL until then. */
	cpus_t *cpus;
	cpus_t *mems;
	bool shares_housekeeping;
	enum home_kind home;
	char *cgroup;
	struct {
		struct vcpu *items; /* they share out its CPUs, and the first has its cgroup */
		size_t count;
	} vcpus;
	int64_t vcpus_left_out;	     /* for lack of CPUs */
	struct task_id balanced_for; /* the run whose command needs balancing; tid 0 if none */
	bool dormant; /* its program is not there yet, or any more, so the machine has its CPUs */
};

/* Whether its CPUs are taken from everyone else. */
static inline bool partition_is_exclusive(const struct partition *partition)
{
	if (partition->shares_housekeeping || partition->dormant)
		return false;
	return partition->machine.scope == ISOLATION_MACHINE;
}

/* Whether its program is a container or a virtual machine, whose cgroup changes with each start. */
static inline bool partition_is_hosted(const struct partition *partition)
{
	return partition->adoption.container || partition->adoption.vm;
}

static inline bool partition_is_adopted(const struct partition *partition)
{
	return partition->adoption.unit || partition->adoption.process.tid ||
	       partition_is_hosted(partition);
}

/* Whether it must be seen to as threads and programs come and go. */
static inline bool partition_needs_placer(const struct partition *partition)
{
	return partition->rules.count || partition_is_hosted(partition);
}

/* With threads, a virtual machine's partition is for some of the emulator's instead. */
static inline bool partition_is_for_vcpus(const struct partition *partition)
{
	return partition->adoption.vm && !partition->adoption.threads.count;
}

/* Whether it is for a service or a running program, rather than for commands. */
static inline bool partition_has_program(const struct partition *partition)
{
	return partition->units.count || partition->slice || partition_is_adopted(partition);
}

/* Whether it is for noisy work, which needs no quiet CPUs. */
static inline bool partition_is_load(const struct partition *partition)
{
	return partition->balanced && !partition_has_program(partition);
}

/* Whether the kernel is to spread threads over its CPUs now. */
static inline bool partition_balances(const struct partition *partition)
{
	return partition->balanced || partition->balanced_for.tid;
}

/* Whether it is in effect at or inside a program's own cgroup. */
static inline bool partition_is_nested(const struct partition *partition)
{
	return !partition->dormant && home_is_nested(partition->home);
}

/* Whether the --isolate command that it belongs to has died. */
static inline bool partition_is_abandoned(const struct partition *partition)
{
	const struct task_id *owner = &partition->owner;

	return owner->tid && !task_is_alive(owner->tid, owner->born);
}

static inline const char *memory_mode_name(bool binds)
{
	return binds ? "bind" : "local";
}
