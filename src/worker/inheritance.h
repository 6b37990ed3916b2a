/* What a command inherits from us: descriptors and environment. Each changes the caller. */
#pragma once

#include "base/common.h"

/* After a fork: sockets that systemd passed to parent are now meant for us. */
void inherit_sockets_from(pid_t parent);
/* At exec, all will close but the standard three and systemd's. -1 and errno on failure. */
int inherit_no_stray_descriptors(void);
/* Leaves a standard PATH, and what describes the terminal, the locale and the service. */
void inherit_clean_environment(void);
