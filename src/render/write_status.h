/* The text of status, and the parts of it that plan, setup and apply show too. */
#pragma once

#include "base/json.h"

void write_status(const json_t *status, FILE *out);
/* A line for each partition, and one for housekeeping. */
void write_partitions(const json_t *document, FILE *out);
void write_intruders(const json_t *status, FILE *out);
