/* Reads saved results and other tools' files, recognising each by its content. */
#pragma once

#include "import/input.h"
#include "import/parse_json.h"
#include "result/result.h"

struct read_options {
	int64_t unit_ns;     /* of plain samples, or 0 */
	const char *column;  /* a name, a number from 1, "all", or NULL */
	char decimal_mark;   /* '.', ',' or 0 */
	bool may_be_chatter; /* a program's output, which need not hold samples at all */
};

/* Errors start with name. */
json_t *read_result(int fd, const char *name, const struct read_options *options,
		    struct error *error);
/* Plain samples only. 1 if there were some, 0 if the file holds no number at all. */
int read_samples(struct input *input, const struct read_options *options, struct series *series,
		 struct notes *notes, struct error *error);

/* The readers behind read_result, one to a file. */
int check_saved_result(json_t *document, struct error *error);
bool is_rt_tests_json(const char *text);
json_t *read_rt_tests_json(char *text, struct error *error);
bool is_cyclictest_histogram(const char *head);
json_t *read_cyclictest_histogram(struct input *input, const struct read_options *options,
				  struct error *error);

/* One thread of cyclictest, from either of its formats. */
struct cyclictest_thread {
	json_t *buckets; /* taken over */
	double overflow, overflow_from_ns, min_ns, mean_ns, max_ns;
};
void add_cyclictest_distribution(json_t *series, const struct cyclictest_thread *thread);
