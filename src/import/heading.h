/* What the words of a column's heading say that the column holds. */
#pragma once

#include "base/common.h"

/* The unit that a heading such as "latency_us" or "Time (ms)" names, or 0. */
int64_t heading_unit_ns(const char *heading);
bool names_an_index(const char *heading);
bool names_a_latency(const char *heading);
/* Whether it is "latency" in some form, or just "ns" or "us". "time_s" may be a clock. */
bool surely_names_a_latency(const char *heading);
/* Whether it is "Count", "frequency" or the like, and nothing more. */
bool is_count_heading(const char *heading);
bool names_a_count(const char *heading);
/* Such as "samples" or "cpu3", which are counts only beside a column of buckets. */
bool may_name_a_count(const char *heading);
bool names_buckets(const char *heading);
bool names_a_share(const char *heading);
