/* The tables that a result is shown in. Each is left empty where the result has nothing for it. */
#pragma once

#include "base/json.h"
#include "render/table.h"
#include "result/label.h"

typedef void table_builder(const json_t *result, struct table *table);

struct listed_table {
	table_builder *build;
	enum {
		MAIN,
		DETAIL /* only with --verbose */
	} rank;
};

/* Those of its text. The most important come first, as the last may find no room; {0} ends them. */
const struct listed_table *text_tables_of(const json_t *result);

/* tables.c: for every kind of result. table_of_kind is the one that only its kind has, if any. */
table_builder table_of_kind, table_of_latency, table_of_scheduling, table_of_stalls,
	table_of_worst_stalls, table_of_causes, table_of_activity, table_of_limits,
	table_of_differences, table_of_settings, table_of_machine;
/* tables_experiment.c */
table_builder table_of_load, table_of_trials, table_of_cost, table_of_recovery, table_of_sweep;
table_builder table_of_changes, table_of_intervals, table_of_commands, table_of_command_ratios,
	table_of_metrics, table_of_tunes, table_of_adoption;
/* tables_explain.c */
table_builder table_of_program, table_of_advice, table_of_time, table_of_thread_counts,
	table_of_quotas, table_of_program_causes, table_of_freezes, table_of_latest,
	table_of_spikes;

/* Two cells: the cause, and its name. */
void table_culprit_cells(struct table *table, const json_t *culprit);
void table_series_row(struct table *table, const json_t *series);
void table_count_cell(struct table *table, const json_t *object, const char *key);
void table_time_cell(struct table *table, const json_t *object, const char *key);
