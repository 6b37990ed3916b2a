/* Which partition each interrupt is steered onto. */
#pragma once

#include "machine/irqs.h"
#include "spec/spec.h"

/* NULL if it is to stay off them all. */
const struct partition *partition_steering(const struct spec *spec, const struct irq *irq);
/* Whether the partition asks for it by number, rather than by a pattern. */
bool partition_numbers_irq(const struct partition *partition, const struct irq *irq);
/* Refuses a number that is no IRQ, and an IRQ that two partitions ask for. */
int steering_check(const struct spec *spec, const struct irqs *irqs, struct notes *warnings,
		   struct error *error);
