/* The paths and texts of the files under /run/systemd that we write, or have systemd write. */
#pragma once

#include "base/error.h"

#define CPUS_PROPERTY "AllowedCPUs"
#define MEMS_PROPERTY "AllowedMemoryNodes"

#define UNIT_FOLDER "/run/systemd/system"
#define PROPERTY_FOLDER "/run/systemd/system.control"
#define DROP_IN_NAME "zz-quietcore.conf"
#define SWAP_DROP_IN_NAME "zz-quietcore-swap.conf"
#define HELPER_PREFIX "quietcore-adopt-"

struct unit_file {
	char *path;
	char *text;
};

struct unit_files {
	struct unit_file *items;
	size_t count;
};

void unit_files_free(struct unit_files *files);
#define auto_unit_files CLEANUP(unit_files_free)

/* The caller frees what each of the others gives. */
char *unit_path(const char *unit);
/* Ours for a unit. Its name sorts last, so that no other drop-in overrides it. */
char *drop_in_path(const char *unit);
char *swap_drop_in_path(const char *unit);
/* The one in which systemd keeps a property that was set at run time. */
char *property_path(const char *unit, const char *property);
/* The unit that any of these paths belongs to. */
char *unit_of_file(const char *path);
/* All do but those that systemd wrote itself, for a slice of ours. */
bool unit_file_needs_reload(const char *path);

/* What puts a service into a slice. */
char *drop_in_for_slice(const char *slice);
/* The unit that isolates an adopted one before each start, and what ties it to that one. */
char *helper_unit_name(const char *partition);
char *drop_in_for_helper(const char *helper);
/* With quietcore NULL it runs nothing. nodes are all that the machine has. */
char *helper_unit_text(const char *quietcore, const char *slice, const char *nodes);
/* What holds a slice or scope to some CPUs and nodes; either may be NULL. */
char *drop_in_for_limits(const char *unit, const char *cpus, const char *mems);
/* What keeps a unit out of swap. */
char *drop_in_for_swap(const char *unit);
