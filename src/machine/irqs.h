/* The machine's interrupts: their names, and where each may go. */
#pragma once

#include "base/cpus.h"
#include "machine/irq_table.h"

struct irq {
	int number;
	cpus_t *cpus;	/* smp_affinity_list: where it may go */
	char *name;	/* as irq_name gives it */
	bool read_only; /* newer kernels take the write permission from IRQs that they manage */
};

struct irqs {
	struct irq *items; /* by number */
	size_t count;
};

void irqs_read(const char *root, struct irqs *irqs);
void irqs_free(struct irqs *irqs);
#define auto_irqs CLEANUP(irqs_free)

/* The file that says where an IRQ may go. */
char *irq_path(int number);
/* Whether a word of a spec names the IRQ: its number, or a pattern for one of its handlers. */
bool irq_matches(const struct irq *irq, const char *word);
/* Its handlers, as in "virtio0-req.1"; "" if it has none. */
char *irq_name(const char *root, int number);
/* Where it goes now. NULL if the kernel does not say. */
cpus_t *irq_effective_cpus(const char *root, int number);
