/* What the kernel's own counters say happened on a CPU. It needs no root. */
#pragma once

#include "base/json.h"
#include "machine/irqs.h"

struct activity {
	struct irq_table interrupts, softirqs;
	char *stat;
};

void activity_read(struct activity *activity);
json_t *activity_between(const struct activity *before, const struct activity *after, int cpu);
void activity_free(struct activity *activity);
#define auto_activity CLEANUP(activity_free)
