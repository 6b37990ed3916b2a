/* Whether the isolation still holds, judged by what the kernel really does. It changes nothing. */
#pragma once

#include "cpuset/partition.h"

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

/* Something that can still run on the worker's CPUs. */
struct intruder {
	enum intruder_kind kind;
	int id;
	char *name;
	enum mobility mobility;
};

struct health {
	struct notes problems; /* none while it holds */
	struct {
		struct intruder *items;
		size_t count;
	} intruders;
};

/* The cpusets only: a few reads, so it can be polled. */
void health_check_groups(const struct partition *partition, struct health *health);
/* In own scope, intruders are listed but are no problem. */
void health_check_intruders(const struct partition *partition, struct health *health);
/* The cpusets, and in machine scope the intruders too. */
void health_check(const struct partition *partition, struct health *health);
void health_free(struct health *health);
#define auto_health CLEANUP(health_free)

const char *intruder_kind_name(enum intruder_kind kind);
