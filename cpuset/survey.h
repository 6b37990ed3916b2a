/* Everything that the steps depend on, read once before any change. */
#pragma once

#include "cpuset/hierarchy.h"
#include "cpuset/knobs.h"
#include "machine/irqs.h"
#include "spec/layout.h"

struct survey {
	const struct hierarchy *hierarchy;
	const struct layout *layout;
	const cpus_t *isolcpus;
	bool machine_scope;
	bool controller_enabled;
	bool rebuild;	    /* our groups are there, but the kernel no longer honours them */
	char *root_mems;    /* v1 only */
	bool root_balanced; /* v1 only */
	struct cgroup_tree tree;
	struct irqs irqs;
	struct knob_readings knobs;
};

/* Refuses a container or mount in which the scope cannot work, and names the fallback. */
int survey_check_host(const struct hierarchy *hierarchy, enum isolation scope, struct error *error);
/* In machine scope, makes housekeeping all that is not reserved, whatever our cpuset allows. */
int survey_take(struct survey *survey, const struct topology *topology,
		const struct hierarchy *hierarchy, struct layout *layout,
		const struct knob_choice *choice, struct notes *notes, struct error *error);
void survey_free(struct survey *survey);
#define auto_survey CLEANUP(survey_free)

/* Whether another's cgroup has to be narrowed before cpus can be exclusive. */
bool cgroup_is_in_the_way(const struct cgroup_entry *entry, int version, const cpus_t *cpus);
