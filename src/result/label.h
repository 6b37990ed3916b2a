/* What a series is called in tables, plots and verdicts. */
#pragma once

#include "base/json.h"

/* The series' name, after that of its file where several are shown. */
char *series_label(const json_t *series);
/* "name/tid", as threads often share a name. Without a tid, the name alone. */
char *thread_label(const json_t *thread);
/* Whether it is a thread that explain watched. */
bool series_is_thread(const json_t *series);
/* What a thread did in one piece of its lane, as in "logrotate holds CPU 3". */
char *piece_label(const json_t *piece);
/* The stall or spike that a window is around. */
char *window_label(const json_t *window);
