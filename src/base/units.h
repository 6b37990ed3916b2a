/* Numbers, times and sizes: strict parsing, and short text for people. */
#pragma once

#include "base/error.h"

#include <time.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)
#define KIB INT64_C(1024)
#define MIB (KIB * KIB)

int parse_integer(const char *text, int64_t lowest, int64_t highest, int64_t *value,
		  struct error *error);
/* "250us", "1.5s", "2h". The unit is required. */
int parse_duration(const char *text, int64_t *ns, struct error *error);
/* "4096", "256K", "1GiB": powers of 1,024. */
int parse_size(const char *text, int64_t *bytes, struct error *error);
/* Nanoseconds in a unit named "us", "ms", "seconds" and so on; 0 if it is no unit of time. */
int64_t time_unit_ns(const char *name, size_t length);

struct short_text {
	char text[48];
};
/* A negative or NaN value reads "unavailable". */
struct short_text format_duration(double ns);
struct short_text format_size(double bytes);
struct short_text format_count(double count);
/* Three significant digits, never an exponent. */
struct short_text format_figure(double value);
/* A duration, or else a figure of no known unit. */
struct short_text format_amount(double value, bool is_ns);
#define DURATION_TEXT(ns) (format_duration((double)(ns)).text)
#define SIZE_TEXT(bytes) (format_size((double)(bytes)).text)
#define COUNT_TEXT(count) (format_count((double)(count)).text)
#define FIGURE_TEXT(value) (format_figure(value).text)
#define PLURAL(count) ((count) == 1 ? "" : "s")

static inline int64_t posix_clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static inline int64_t monotonic_ns(void)
{
	return posix_clock_ns(CLOCK_MONOTONIC);
}

static inline struct timespec timespec_of(int64_t ns)
{
	return (struct timespec){.tv_sec = ns / NS_PER_S, .tv_nsec = ns % NS_PER_S};
}

/* A signal may end it early. */
static inline void pause_ns(int64_t ns)
{
	struct timespec length = timespec_of(ns);

	nanosleep(&length, NULL);
}
