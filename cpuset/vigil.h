/*
 * Small detached processes that wait for one thing each, so that no daemon is needed: for an
 * adopted program to end, or for the last service to leave a slice that is no longer a partition.
 */
#pragma once

#include "cpuset/state.h"

/* Their argv[0] and name. */
#define VIGIL_NAME "qc-vigil"

/* Starts one for each adopted partition of spec and each lingering slice, where there is none. */
void vigils_start(const struct hierarchy *hierarchy, const struct spec *spec,
		  const struct notes *lingering);
/* A vigil's whole life; group is its argv[1]. */
int vigil_serve(const char *group, struct error *error);
