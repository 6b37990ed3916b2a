/* Thread rules: which are allowed, which one a thread has, and what each thread then gets. Pure. */
#pragma once

#include "machine/host.h"
#include "spec/spec.h"

/* As QEMU names them: "CPU 0/KVM". */
#define VCPU_PATTERN "CPU */*"

/* Refuses a rule whose keys do not go together, or not with its partition's. */
int rule_check(const struct spec *spec, const struct partition *partition, const struct rule *rule,
	       struct error *error);
/* Once the partition has its CPUs and its home. */
int rules_check_placed(const struct spec *spec, const struct partition *partition,
		       struct error *error);
/* As spec_blame. */
int rule_blame(const struct spec *spec, const struct rule *rule, const char *key,
	       struct error *error);
/* Makes the rules of a virtual machine give every vCPU a CPU. It can be repeated. */
void rules_add_vcpus(struct partition *partition);

bool spec_has_rules(const struct spec *spec);
bool spec_has_kernel_rules(const struct spec *spec);
cpus_t *rules_listed_cpus(const struct partition *partition);
/* "match-*, rx: a CPU each, SCHED_FIFO 80" */
char *rule_describe(const struct rule *rule);
bool rule_matches(const struct rule *rule, const struct task *task);
/* The first of a partition's rules that matches, or NULL. */
const struct rule *rule_for(const struct partition *partition, const struct task *task);
/* The partition whose rule for it comes first, of those in effect. NULL if there is none. */
const struct partition *partition_ruling(const struct spec *spec, const struct task *kernel_thread);

struct ruled_thread {
	struct task task;
	const struct rule *rule; /* NULL if none names it */
	cpus_t *now;		 /* its affinity */
	cpus_t *allowed;	 /* by its cgroup */
	bool stays;		 /* on its CPUs: it has pinned itself, or is not ours to move */
	/* What it is to have. */
	cpus_t *cpus;
	int fifo;	 /* 0 for its own policy */
	bool is_surplus; /* its rule has no CPU left for it, so it gets nothing */
	bool is_crowded; /* no rule names it, and the rules have taken every CPU */
};

struct ruled_threads {
	struct ruled_thread *items;
	size_t count;
};

/* It copies the sets. The pointer lasts until the next is added. */
struct ruled_thread *ruled_threads_add(struct ruled_threads *threads, const struct task *task,
				       const struct rule *rule, const cpus_t *now,
				       const cpus_t *allowed);
/* Sorts them by rule and age, and fills in what each is to have. Whoever has a CPU keeps it. */
void rules_assign(const struct partition *partition, const struct cpu_ranks *ranks,
		  struct ruled_threads *threads);
void ruled_threads_free(struct ruled_threads *threads);
#define auto_ruled_threads CLEANUP(ruled_threads_free)
