/* What differed between the circumstances of two results. */
#pragma once

#include "result/result.h"

/* Appends to the list differences. file is the name of after's file. */
void find_differences(json_t *differences, const char *file, json_t *before, json_t *after);
