/* Chooses the CPUs to measure in a partition that other programs may be in. */
#pragma once

#include "session/session.h"

/*
 * The CPUs to measure: wanted, or if that is NULL those of the partition that no other program is
 * on. Programs that will be disturbed all the same go to the session's tenants, and to warnings.
 */
cpus_t *session_choose_free_cpus(struct session *session, const cpus_t *wanted,
				 struct notes *warnings);
