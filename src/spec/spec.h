/* The spec: what should hold on the machine, as one value, whether from flags or from a file. */
#pragma once

#include "base/json.h"
#include "machine/hierarchy.h"
#include "machine/topology.h"
#include "spec/keys.h"
#include "spec/partition.h"

struct spec {
	struct partition *items;
	size_t count;
	char *file; /* NULL unless it is from one */
	cpus_t *housekeeping;
};

/* The pointer lasts until the next partition is added or removed. */
struct partition *spec_add(struct spec *spec, const char *name);
struct partition *spec_add_copy(struct spec *spec, const struct partition *partition);
/* Its CPUs go back to housekeeping. */
void spec_remove(struct spec *spec, const char *name);
/* NULL if there is none. */
struct partition *spec_find(const struct spec *spec, const char *name);
/* The partition in effect that has this cgroup, or NULL. */
struct partition *spec_find_cgroup(const struct spec *spec, const char *cgroup);
void spec_copy(struct spec *copy, const struct spec *spec);
/* A copy with the partitions that the kernel sees: one for each vCPU of a virtual machine. */
void spec_split(struct spec *split, const struct spec *spec);
void spec_free(struct spec *spec);
#define auto_spec CLEANUP(spec_free)

/* Whether any partition is in effect, rather than dormant. */
bool spec_is_active(const struct spec *spec);
bool spec_needs_placer(const struct spec *spec);
/* The strongest scope of any partition; ISOLATION_NONE if there is none. */
enum isolation spec_scope(const struct spec *spec);
/* The CPUs that are taken from everyone else. */
cpus_t *spec_reserved(const struct spec *spec);
/* "feed, engine" */
char *spec_names(const struct spec *spec);
/* ", or use --scope own", as this spec would say it; empty if it cannot have own scope. */
const char *spec_own_scope_advice(const struct spec *spec);

/* A placed spec as JSON, for the journal and its public copy. */
json_t *spec_to_json(const struct spec *spec);
/* False, with spec empty, if document is not a whole spec. */
bool spec_from_json(const json_t *document, struct spec *spec);
/* Whether both would be stored alike. It does not matter which file they came from. */
bool spec_equal(const struct spec *left, const struct spec *right);
/* Journals before version 3 stored no home, as the cgroup's name told it. */
enum home_kind home_of_old_cgroup(const char *cgroup);

void machine_options_copy(struct machine_options *copy, const struct machine_options *options);
/* Adds whatever more asks for. */
void machine_options_merge(struct machine_options *options, const struct machine_options *more);

/* Whether a cgroup is one of the partition's, or lies below one. */
bool partition_contains(const struct partition *partition, const char *cgroup);
/* Appends the threads in those cgroups; none while it is dormant. */
void partition_threads(const struct partition *partition, const struct hierarchy *hierarchy,
		       struct pids *tids);
void partition_drop_vcpus(struct partition *partition);
/* The key or option with which the user names its CPUs. */
const char *partition_cpus_option(const struct partition *partition);
/* The line of the file on which a key was given; 0 if it was not. */
int partition_key_line(const struct partition *partition, const char *name);
/* Puts before an error where the key was given: a file's line, or a flag. Gives -1. */
int spec_blame(const struct spec *spec, const struct partition *partition, const char *key,
	       struct error *error);

/* What a partition may be called, and the cgroup that follows from its name. */

/* Checks a name for a partition that is about to be added to spec. */
int name_check(const struct spec *spec, const char *name, struct error *error);
char *name_to_group(const char *name);
char *name_to_slice(const char *name);
/* Some other text, made fit to be a name. */
char *name_from_text(const char *text);
