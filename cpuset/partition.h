/* What is set up now. */
#pragma once

#include "cpuset/hierarchy.h"
#include "cpuset/journal.h"
#include "spec/layout.h"

#define UNJOURNALLED_GROUP                                                                         \
	"cgroup /%s exists, but no journal in " STATE_FOLDER " accounts for it. If no container "  \
	"made it, remove it with rmdir."

struct partition {
	enum isolation scope; /* ISOLATION_NONE if nothing is up */
	struct layout layout;
	struct hierarchy hierarchy;
	cpus_t *stuck_irqs; /* NULL without root, which the journal needs */
	pid_t owner;	    /* the command that --isolate set it up for, or 0 */
	const char *stale;  /* why it is left over, or NULL */
};

int partition_find(struct partition *partition, struct notes *notes, struct error *error);
/* Everything but the hierarchy. */
void partition_from_records(struct partition *partition, const struct records *records);
void partition_free(struct partition *partition);
#define auto_partition CLEANUP(partition_free)
