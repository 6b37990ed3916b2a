/*
 * Other threads' affinities. The kernel rewrites them whenever a partition comes or goes, and
 * does not always put them back, so they are recorded like any setting.
 */
#pragma once

#include "cpuset/change.h"

/*
 * Adds to the journal what each thread should get back. The first call takes every thread as it
 * is; later ones add those born since, and those that someone else has re-pinned.
 */
void pins_record(const struct change *change, bool tearing_down);
/* Gives each thread its recorded CPUs, less the reserved ones. */
void pins_apply(const struct change *change);
/* Gives each thread its recorded CPUs, and reads them back. */
void pins_restore(const struct change *change);
