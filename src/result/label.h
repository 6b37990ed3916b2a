/* What a series is called in tables, plots and verdicts. */
#pragma once

#include "base/json.h"

/* The series' name, after that of its file where several are shown. */
char *series_label(const json_t *series);
