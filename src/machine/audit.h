/* What will still cause jitter on some CPUs. It only reads, and needs no root. */
#pragma once

#include "base/notes.h"
#include "machine/topology.h"

enum severity {
	SEVERITY_HIGH,
	SEVERITY_MEDIUM,
	SEVERITY_LOW
};

struct finding {
	const char *check;
	enum severity severity;
	char *summary;
	const char *effect;
	char *fix;
};

struct audit {
	struct finding *items; /* worst first */
	size_t count;
	struct notes passed, unavailable; /* names of checks */
};

/* reserved says whether the CPUs are a machine-scope partition. */
void audit_run(const struct topology *topology, const cpus_t *cpus, bool reserved,
	       struct audit *audit);
void audit_free(struct audit *audit);
#define auto_audit CLEANUP(audit_free)
const char *severity_name(enum severity severity);
