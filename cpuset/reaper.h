/*
 * The reaper: a small detached process that waits for one thing to end, and then gives back what
 * that held, so that no daemon is needed. It waits for a command that set up with --isolate, for an
 * adopted program, or for a service to leave a slice that it only lingers in.
 */
#pragma once

#include "cpuset/journal/change.h"

/* Its argv[0] and name. It avoids "quietcore", so that pkill and killall spare it. */
#define REAPER_NAME "qc-reaper"
/* With this as its argv[1], it is the placer instead. */
#define PLACER_WORD "placer"

/*
 * Starts one that waits for this process. Gives a descriptor; it tears down our partitions when
 * that closes without reaper_dismiss.
 */
int reaper_start(struct error *error);
void reaper_dismiss(int fd);
/*
 * Clears what need linger no longer. Starts one for the rest, and for each adopted partition; and
 * the placer, if spec needs that.
 */
void reapers_start(const struct state *state, const struct spec *spec, struct outcome *outcome);
/* Only root can tell. */
bool placer_has_died(void);
/* A reaper's whole life. awaited is its argv[1]: a PID, or /CGROUP. 1 if it tore down for a PID. */
int reaper_main(const char *awaited, struct outcome *outcome, struct error *error);
