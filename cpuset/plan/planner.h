/* What the parts of the difference share. Each is a file here, with the steps for one thing. */
#pragma once

#include "cpuset/plan/difference.h"
#include "cpuset/plan/survey.h"

/* Steps run in this order, whichever part added them. */
enum phase {
	PHASE_CLEAR,   /* interrupts and kernel work leave the CPUs that are to be reserved */
	PHASE_RELEASE, /* our groups give up the CPUs that they are to lose */
	PHASE_NARROW,  /* other cgroups make room */
	PHASE_CARVE,   /* our groups get their CPUs */
	PHASE_WIDEN,   /* other cgroups get back what is no longer reserved */
	PHASE_SETTLE,  /* and so do interrupts and kernel work */
	PHASE_FILES,   /* systemd's */
	PHASE_CLOSE, /* adopted threads move in; or the controller goes off, once systemd has no use
			for it */
	PHASE_TUNE,
	PHASE_COUNT
};

struct planner {
	const struct spec *spec;
	const struct spec *split; /* as spec_split gives it */
	const struct survey *survey;
	const struct journal_state *recorded;
	struct difference *difference;
	struct steps phases[PHASE_COUNT];
	cpus_t *reserved;	     /* by the spec */
	cpus_t *reserved_at_top;     /* by those of its partitions that are top-level cgroups */
	cpus_t *housekeeping;	     /* online, and in nobody's partition */
	cpus_t *fallback;	     /* of those, the ones that the scheduler uses */
	json_t *planned;	     /* the paths that some part has dealt with */
	struct strings units_in_use; /* whose cpusets we are to go on holding */
	bool moves_pins;	     /* the kernel may rewrite affinities, or a thread must move */
};

/* exposed may be NULL. The pointer lasts until more drift is added. */
struct drift *planner_drift(struct planner *planner, const cpus_t *exposed, const char *format, ...)
	PRINTF_LIKE(3);
/* Lists it if it reaches a partition that should know of it. */
void planner_intruder(struct planner *planner, struct intruder intruder, const cpus_t *reach);

/*
 * The value to start from, and to give back at teardown. It is the current one where someone else
 * changed it, unless that change broke the spec and is being overridden.
 */
const char *planner_original(const struct planner *planner, const char *path, const char *current,
			     bool overridden);

void planner_mark_planned(struct planner *planner, const char *path);
/* The same for a cgroup's "cpus" or "mems". */
void planner_mark_list_planned(struct planner *planner, const char *cgroup, const char *file);
bool planner_has_planned(const struct planner *planner, const char *path);

struct assignment {
	const char *path;
	enum value_type type;
	const char *current;
	const char *original;
	const char *wanted;
	bool is_forced; /* an earlier step may change it, so it gets a step whatever it is now */
};

/* Adds a step, unless the file has the wanted value: then it gives NULL. */
struct set_step *planner_set(struct planner *planner, enum phase phase,
			     const struct assignment *assignment);
/* original, less avoided; the fallback where that leaves nothing. */
char *planner_avoiding(const struct planner *planner, enum value_type type, const char *original,
		       const cpus_t *avoided);

void plan_groups(struct planner *planner);
void plan_nested(struct planner *planner);
void plan_units(struct planner *planner);
void plan_unit_file(struct planner *planner, const char *path, const char *text);
void plan_drop_in(struct planner *planner, const char *unit, const char *text);
/* It comes before plan_units, which has systemd read its files. */
void plan_memory(struct planner *planner);
void plan_neighbours(struct planner *planner);
void plan_settings(struct planner *planner);
/* Gives whether it needs a step. */
bool plan_workqueues(struct planner *planner, const struct assignment *assignment);
void plan_irqs(struct planner *planner);
/* It rewrites some steps of plan_groups and plan_nested, and follows plan_neighbours. */
void plan_quiet(struct planner *planner);
/* Gives back each value that no other part has asked for. It follows them all. */
void plan_restoring(struct planner *planner);
/* Its steps come before and after those of every phase. */
void plan_rules(struct planner *planner, struct steps *first, struct steps *last);
