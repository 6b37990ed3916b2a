/* What a partition is to hold: services, an existing slice, or an adopted program. */
#pragma once

#include "spec/spec.h"

/* Each takes a user's text. A slice, wherever it is named, becomes the partition itself. */
int workload_add_units(struct partition *partition, const char *list, struct error *error);
int workload_set_slice(struct partition *partition, const char *name, struct error *error);
int workload_set_adopted_unit(struct partition *partition, const char *name, struct error *error);
int workload_add_threads(struct partition *partition, const char *list, struct error *error);

/* That these go together, and that no partition before it in spec has the same. */
int workload_check(const struct spec *spec, const struct partition *partition, struct error *error);
/* Whether two partitions want the same slice, service or threads. */
bool workloads_clash(const struct partition *partition, const struct partition *other);
/* The key by which a partition got its slice, for errors. */
enum spec_key workload_slice_key(const struct partition *partition);

/* Refuses a program or a slice that two partitions name. */
int workloads_check_apart(const struct spec *spec, struct error *error);
