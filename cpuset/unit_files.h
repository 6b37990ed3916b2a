/* The files under /run/systemd that we write, or have systemd write. */
#pragma once

#include "base/error.h"

#define CPUS_PROPERTY "AllowedCPUs"
#define MEMS_PROPERTY "AllowedMemoryNodes"

/* Ours for a unit. Its name sorts last, so that no other drop-in overrides it. */
char *drop_in_path(const char *unit);
/* The one in which systemd keeps a property that was set at run time. */
char *property_path(const char *unit, const char *property);
/* The unit that either kind of path belongs to. */
char *unit_of_file(const char *path);

/* What puts a service into a slice. */
char *drop_in_for_slice(const char *slice);
/* What holds a slice or scope to some CPUs and nodes; either may be NULL. */
char *drop_in_for_limits(const char *unit, const char *cpus, const char *mems);

/* With empty text it removes the file, and its folder if that is then empty. */
int unit_file_write(const char *path, const char *text, struct error *error);
