/* The machine's interrupts: how often each came, its name, and where it may go. */
#pragma once

#include "base/common.h"
#include "base/cpus.h"
#include "base/strings.h"

struct irq_row {
	char *label; /* "24", "LOC", "TIMER" */
	char *name;  /* "ttyS0", "Local timer interrupts", "" */
	uint64_t *counts;
};

/* The per-CPU counts in /proc/interrupts or /proc/softirqs. */
struct irq_table {
	struct {
		int *items; /* the CPU of each column */
		size_t count;
	} columns;
	struct {
		struct irq_row *items;
		size_t count;
	} rows;
};

/* Cuts up text. Rows that are not per CPU, such as ERR, are left out. */
bool irq_table_parse(char *text, struct irq_table *table);
bool irq_table_read(const char *path, struct irq_table *table);
/* UNAVAILABLE if the table has no such row, or no column for cpu. */
int64_t irq_table_count(const struct irq_table *table, const char *label, int cpu);
void irq_table_free(struct irq_table *table);

struct irq {
	int number;
	cpus_t *cpus;	/* smp_affinity_list: where it may go */
	char *name;	/* as irq_name gives it */
	bool read_only; /* newer kernels take the write permission from IRQs that they manage */
	struct strings devices; /* as device_mark_irqs has found */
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
/* Whether a word of a spec names the IRQ: its number, its device, or a pattern for a handler. */
bool irq_matches(const struct irq *irq, const char *word);
/* Its handlers, as in "virtio0-req.1"; "" if it has none. */
char *irq_name(const char *root, int number);
/* Where it goes now. NULL if the kernel does not say. */
cpus_t *irq_effective_cpus(const char *root, int number);
