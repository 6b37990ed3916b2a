/* Which partition each interrupt is steered onto, and onto which of its CPUs. */
#pragma once

#include "machine/host.h"
#include "machine/irqs.h"
#include "spec/spec.h"

/* Marks the IRQs of the devices that spec names. The other functions need that done. */
void steering_find_devices(const char *root, const struct spec *spec, struct irqs *irqs);
/* NULL if it is to stay off them all. */
const struct partition *partition_steering(const struct spec *spec, const struct irq *irq);
/* Whether the partition asks for it by number, rather than by a device or a pattern. */
bool partition_numbers_irq(const struct partition *partition, const struct irq *irq);
/* Refuses a number that is no IRQ, and an IRQ that two partitions ask for. */
int steering_check(const struct spec *spec, const struct irqs *irqs, struct strings *warnings,
		   struct error *error);
/* For one of irqs that is steered: one CPU if it is a device's, and else all its partition's. */
cpus_t *steering_cpus(const struct spec *spec, const struct irqs *irqs, const struct irq *irq,
		      const struct cpu_ranks *ranks);
