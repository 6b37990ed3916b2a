/* From a result to stdout, files and an exit status. */
#pragma once

#include "cli/stage.h"
#include "report/limits.h"

struct publisher {
	bool json;
	struct notes outputs, limit_texts;
	struct limits limits;
};

#define OUTPUT_OPTIONS(publisher)                                                                  \
	JSON_OPTION(&(publisher)->json),                                                           \
		LIST_OPTION("output", "FILE", &(publisher)->outputs,                               \
			    "also write .json, .html, .svg, .csv, .hgrm, .txt or .prom; may be "   \
			    "repeated"),                                                           \
		LIST_OPTION("limit", "STAT=T,...", &(publisher)->limit_texts,                      \
			    "exit 3 if exceeded, as in p99.9=20us,max=100us")

/* Before any work is done. */
int publisher_check(struct publisher *publisher, bool for_status, struct error *error);
/* Tries every file, and fails if any failed. */
int publisher_write_files(const struct publisher *publisher, const json_t *document,
			  struct error *error);
/* Gives the exit status. */
int publish(const struct publisher *publisher, json_t *result, struct error *error);
/* Does a job's work, lowers the stage however that ended, and publishes the result. */
int perform_and_publish(struct stage *stage, const struct publisher *publisher,
			int (*perform)(void *job, struct error *error),
			json_t *(*make_result)(void *job), void *job, struct error *error);
void publisher_free(struct publisher *publisher);
#define auto_publisher CLEANUP(publisher_free)

/* Records where a result was measured, the stage's notes, and whether it is valid. */
void result_describe_stage(json_t *result, const struct stage *stage, enum isolation isolation,
			   const cpus_t *worker, const cpus_t *load);

static inline void result_put_setting(json_t *result, const char *name, json_t *value)
{
	json_put(json_object_get(result, "settings"), name, value);
}
