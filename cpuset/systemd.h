/* Requests to systemd, over its own socket: that one is there before D-Bus is, and after. */
#pragma once

#include "base/cpus.h"

/* Each waits until the job is done. */
int systemd_start(const char *unit, struct error *error);
int systemd_stop(const char *unit, struct error *error);
/* Leaves a unit that is not running as it is. */
int systemd_restart(const char *unit, struct error *error);
int systemd_reload(struct error *error);

/* Sets AllowedCPUs or AllowedMemoryNodes until the next boot. An empty set lifts the limit. */
int systemd_allow(const char *unit, const char *property, const cpus_t *set, struct error *error);
/* Moves this process into a new scope in slice. Without root, the user's own manager does it. */
int systemd_enter_scope(const char *scope, const char *slice, struct error *error);
/* A unit's own name, which an alias leads to. NULL if there is no such unit. */
char *systemd_unit_id(const char *unit, struct error *error);
