/*
 * A partition's home: the cgroup that it lives in. Each kind has a file here, and home.c decides
 * which one a partition has, on this machine and at this moment.
 */
#pragma once

#include "cpuset/journal/change.h"
#include "cpuset/journal/state.h"
#include "cpuset/write/unit_files.h"

/* Where an adopted program is, before it is given a home. */
struct site {
	const struct state *state;
	char *program;	      /* in words */
	char *cgroup;	      /* its own, on v2; never one that we made */
	json_t *unit;	      /* the service or scope of that cgroup; NULL if there is none */
	struct pids tids;     /* none if it is not running */
	pid_t stranger;	      /* a process there that is not the program's, or 0 */
	bool is_unknown;      /* its engine could not say where it is, */
	struct error trouble; /* for this reason */
};

struct home {
	bool is_made_by_us;
	bool is_unit; /* whose cpuset is set through systemd, for as long as it is a partition */
	bool gathers; /* adopted threads have to be moved in */
	const char *taking; /* for --dry-run, before the cgroup's path */
	const char *releasing;
	/* The cgroup for an adopted program. NULL, with the harm that it would do, if there is
	 * none. */
	char *(*admit)(const struct partition *partition, const struct site *site,
		       struct error *error);
	/* Both are journalled by the caller, and can be repeated. */
	int (*take)(const struct change *change, const char *cgroup, struct error *error);
	int (*release)(const struct change *change, const char *cgroup, struct error *error);
	/* Moves the calling process in. */
	int (*enter)(const struct hierarchy *hierarchy, const char *cgroup, struct error *error);
	/* Adds the files that systemd needs for it. nodes are the machine's. May be NULL. */
	void (*list_files)(const struct partition *partition, const cpus_t *nodes,
			   struct unit_files *files);
};

const struct home *home_of(enum home_kind kind);

/* For the homes that take a whole process by a plain write. */
int home_enter_directly(const struct hierarchy *hierarchy, const char *cgroup, struct error *error);
/* For those that lie in a program's cgroup. */
int home_check_nesting(const struct site *site, struct error *error);

/*
 * Gives a home to each partition that has none, or refuses with the way that works. The others are
 * refreshed. in_force may be NULL.
 */
int homes_choose(struct spec *spec, const struct state *state, const struct spec *in_force,
		 struct strings *warnings, struct error *error);
/*
 * Brings the homes of adopted programs up to date. One that can have no new home keeps its old
 * one while that lasts, and is then dormant, with a warning. False if an engine could not say where
 * its container is, which is a warning too.
 */
bool homes_refresh(struct spec *spec, const struct state *state, struct strings *warnings);
/* Once the spec is placed: shares each virtual machine's CPUs out among its vCPUs, or refuses. */
int homes_divide(struct spec *spec, const struct state *state, struct error *error);
/*
 * Once the spec is placed: a new partition is dormant while one of its services runs outside, and
 * has a CPUAffinity= that only the partition could meet.
 */
void homes_await_restarts(struct spec *spec, const struct spec *in_force);
/* Only sees which partitions are dormant now. */
void homes_note_dormant(struct spec *spec, const struct state *state);
/* Drops the partitions of adopted processes that have ended, as those cannot come back. */
void drop_ended_adoptions(struct spec *spec);
