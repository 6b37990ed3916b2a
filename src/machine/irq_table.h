/* The per-CPU counts in /proc/interrupts and /proc/softirqs. */
#pragma once

#include "base/common.h"

struct irq_row {
	char *label; /* "24", "LOC", "TIMER" */
	char *name;  /* "ttyS0", "Local timer interrupts", "" */
	uint64_t *counts;
};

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
