/* Judges a result, and puts the judgement into words. */
#pragma once

#include "base/units.h"
#include "result/result.h"
#include "result/statistics.h"

/* conclude.c */

/* Sets "verdict": what the result comes to, in a sentence. */
void result_conclude(json_t *result);
/* Whether it is invalid, failed a limit or a --max-change, or is bad by its kind's own test. */
bool result_is_bad(const json_t *result);
/* Of several files, or of the commands in one. */
void say_comparison(const json_t *result, FILE *out);

/* limits.c: --limit, such as "p99.9=20us,max=100us", and the growth that --max-change allows. */

struct limits {
	struct limit {
		char statistic[16];
		int64_t ns;
	} items[16];
	size_t count;
};

/* Adds to limits. */
int limits_parse(const char *text, struct limits *limits, struct error *error);
/* Records each check in the result. False if a limit was exceeded, or is not shown to hold. */
bool limits_apply(const struct limits *limits, json_t *result);
/* Gives the share, such as 0.05. */
int allowance_parse(const char *text, double *share, struct error *error);
/* Whether the result compares anything. */
bool allowance_applies_to(const json_t *result);
/* Records the check in the result. */
void allowance_apply(double share, bool is_strict, json_t *result);
/* Whether something surely grew by more than is allowed; or, if that is strict, may have. */
bool allowance_is_broken(const json_t *result);

/* experiment.c */

void say_migration(const json_t *result, FILE *out);
void say_sweep(const json_t *result, FILE *out);
void say_placement(const json_t *result, FILE *out);
/* It ends with the tune_line. */
void say_tunes(const json_t *result, FILE *out);
void say_commands(const json_t *result, FILE *out);
/* What a placement result's verdict rests on: its best scenario against free. NULL without both. */
json_t *placement_change(const json_t *result);
/* Whether a point of a sweep shows a loss that is both certain and worth avoiding. */
bool sweep_point_pays(const json_t *point);

/* trial.c: experiment adopt. */

void say_trial(const json_t *result, FILE *out);
bool trial_is_control(const json_t *result);
/* It harms, or was to be kept and is not. */
bool trial_is_bad(const json_t *result);
/* Its figures, in the order in which they are shown. The caller owns the list. */
json_t *trial_figures(const json_t *result);
/* One side of one of its figures, in that figure's unit. */
struct short_text trial_amount(const json_t *figure, const char *side);

/* explain.c: what to do about the time that a program lost, and the verdicts of explain. */

/* What isolating the program would take. */
struct isolation_offer {
	bool is_isolated; /* already */
	int cores, spare_cores;
	const char *command; /* or NULL */
	const char *refusal; /* a clause that says why there is none, though the cores are there */
};

/* Whether it would give the offer's command, if there were one. */
bool advice_needs_command(const json_t *result, const struct isolation_offer *offer);
/* Adds "advice", worst first, with what it rests on. */
void result_add_advice(json_t *result, const struct isolation_offer *offer);
/* Whether it goes by the program's spikes, rather than by its freezes or stalls. */
bool advice_is_of_spikes(const json_t *result);
void say_explanation(const json_t *result, FILE *out);
/* For a report on several. False, and nothing said, unless its first and last file are traces. */
bool say_change_in_stalls(const json_t *report, FILE *out);

/* change.c: phrases for any verdict that compares. */

/* The worst news among a result's changes, of which there is at least one. */
void say_changes(const json_t *result, FILE *out);
/* The series that are new or gone, if any, after a blank. */
void say_unmatched(const json_t *result, FILE *out);
/* "Cannot tell", with the figures, and how much more data would settle it. */
void say_doubt(const json_t *change, const char *statistic, FILE *out);
/* " (95% interval 1.2 to 1.5)", or as much of it as is known. */
void say_interval(struct ratio ratio, FILE *out);
void say_too_few_pairs(double pairs, const char *what, size_t needed, FILE *out);
/* How many pairs of trials, after a blank, unless a notable difference is ruled out already. */
void say_what_would_settle(struct ratio ratio, double pairs, FILE *out);
