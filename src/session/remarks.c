#include "session/remarks.h"

/* A unit's AllowedCPUs= or a container's --cpuset-cpus: the kernel narrows it without a word. */
static void remark_on_displaced(const struct survey *survey, const cpus_t *reserved,
				struct notes *remarks)
{
	for_each_item(entry, &survey->tree) {
		if (ledger_owns(&survey->ledger, entry->name) ||
		    !cpus_overlap(entry->claimed, reserved))
			continue;
		if (cpus_overlap(entry->effective, reserved))
			continue;
		notes_add(
			remarks,
			"cgroup /%s asks for CPUs %s, but runs on %s, as a partition has the rest. "
			"Start it in that partition, or give it other CPUs.",
			entry->name, CPUS_TEXT(entry->claimed), CPUS_TEXT(entry->effective));
	}
}

void remark_on_neighbours(const struct spec *spec, const struct survey *survey,
			  struct notes *remarks)
{
	auto_cpus cpus_t *reserved = spec_reserved(spec);

	remark_on_displaced(survey, reserved, remarks);
}
