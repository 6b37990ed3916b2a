/* How a machine differs from a spec, and the steps that close the gap. */
#pragma once

#include "base/id_set.h"
#include "cpuset/plan/steps.h"
#include "spec/spec.h"

struct drift {
	char *text;
	cpus_t *exposed; /* the partitions' CPUs whose isolation it weakens; may be empty */
	char *refusal;	 /* if no step may mend it: why, and the way out */
	bool is_fatal;	 /* and no step may run for the other partitions either */
	bool needs_edit; /* no repair can mend it, but another spec could */
};

enum intruder_kind {
	INTRUDER_THREAD,
	INTRUDER_IRQ,
	INTRUDER_SETTING
};

enum mobility {
	IMMOVABLE,
	MOVABLE,
	MOBILITY_UNKNOWN /* of an IRQ, without the journal */
};

/* Something that can still run on a partition's CPUs. */
struct intruder {
	enum intruder_kind kind;
	int id;
	char *name;
	enum mobility mobility;
	cpus_t *cpus; /* those of the partitions that it can reach */
};

struct difference {
	struct steps steps;
	struct {
		struct drift *items; /* none if, and only if, the machine matches the spec */
		size_t count;
	} drift;
	struct {
		struct intruder *items;
		size_t count;
	} intruders;
	struct id_set stuck_irqs; /* that a step would move, if the kernel let it */
	struct strings kept;	  /* values that someone else changed, and that stay so */
	struct strings warnings;
};

/* The first drift that no step may mend, or NULL. */
const char *difference_refusal(const struct difference *difference);
/* The drift that weakens the isolation of cpus; all of it if cpus is NULL. */
void difference_problems(const struct difference *difference, const cpus_t *cpus,
			 struct strings *problems);
void difference_free(struct difference *difference);
#define auto_difference CLEANUP(difference_free)

const char *intruder_kind_name(enum intruder_kind kind);
