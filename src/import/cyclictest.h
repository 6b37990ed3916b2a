/* The three things that cyclictest prints. One file may hold all of them. */
#pragma once

#include "import/readers.h"

#define MOST_THREADS 1024

enum cyclictest_footer {
	FOOTER_TOTAL,
	FOOTER_MIN,
	FOOTER_MEAN,
	FOOTER_MAX,
	FOOTER_OVERFLOWS,
	FOOTERS
};

/* From -h and --histfile. */
struct cyclictest_histogram {
	bool has_title, has_footer;
	struct tally_table table;
	struct numbers footers[FOOTERS];
};

/* The last "T: 0 (700) ..." line of each thread. */
struct cyclictest_summary {
	struct thread_summary {
		bool is_present;
		double tid, cycles, min, mean, max;
	} * items;
	size_t count;
	int64_t layout_unit_ns; /* what the width of its fields shows, or 0 */
};

/* From -v. */
struct cyclictest_cycles {
	struct thread_cycles {
		struct series *series; /* or NULL */
		int64_t samples;
		double last_cycle;
		uint64_t sum_ns;
	} * items;
	size_t count;
	int64_t unit_ns; /* that the samples were recorded in */
};

bool is_histogram_title(const struct words *words);
/* FOOTERS if the line is none. */
enum cyclictest_footer histogram_footer_of(const struct words *words);
/* Takes any line: one that is not the histogram's is passed over, unless it is among the rows. */
int cyclictest_histogram_take(struct cyclictest_histogram *histogram, const struct words *words,
			      struct error *error);
int cyclictest_histogram_add(const struct cyclictest_histogram *histogram, int64_t unit_ns,
			     json_t *result, struct error *error);
void cyclictest_histogram_free(struct cyclictest_histogram *histogram);

bool is_summary_line(const struct words *words);
int cyclictest_summary_take(struct cyclictest_summary *summary, const struct words *words,
			    struct error *error);
void cyclictest_summary_add(const struct cyclictest_summary *summary, int64_t unit_ns,
			    json_t *result);

/* "thread: cycle: latency". */
bool is_cycle_line(const struct words *words);
int cyclictest_cycles_take(struct cyclictest_cycles *cycles, const struct words *words,
			   struct error *error);
/* The summary, which may be empty, tells of cycles that were not printed. */
void cyclictest_cycles_add(const struct cyclictest_cycles *cycles,
			   const struct cyclictest_summary *summary, json_t *result,
			   struct notes *notes);
void cyclictest_cycles_free(struct cyclictest_cycles *cycles);

/* The error for a thread whose cycles are counted from the start a second time. */
int refuse_second_run(struct error *error, size_t thread);
/* Adds an empty series, and lends it. */
json_t *result_add_thread(json_t *result, size_t thread);
