#include "experiment/evidence.h"

#include "base/units.h"

#include <math.h>

/* A sure change in the time lost counts from NOTABLE_RATIO, and from so much a second. */
#define NOTABLE_LOSS_NS NS_PER_MS
/* One in the work done, or in what the probe measures, counts from this factor. */
#define FELT_RATIO 1.02
/* Harm is plain if the two sides' values lie this far apart. Six rounds do so by chance once in
 * 924. */
#define PLAIN_GAP 1.25
#define PLAIN_LOSS_NS (20 * NS_PER_MS)
/* To look after each round is as if there were this many times the figures to pick from. */
#define LOOKS 100

static enum trial_side other_side(enum trial_side side)
{
	return side == SIDE_FREE ? SIDE_ISOLATED : SIDE_FREE;
}

static struct values side_of(const struct evidence *evidence, const struct gauge *gauge,
			     enum trial_side side)
{
	return (struct values){gauge->sides[side].items, evidence->rounds};
}

/* Each is judged twice, if the first rounds leave doubt. */
static size_t count_tests(const struct evidence *evidence)
{
	return 2 * (2 + evidence->probe.count);
}

size_t evidence_fewest_rounds(const struct evidence *evidence)
{
	return fewest_pairs_for(count_tests(evidence));
}

static struct ratio ratio_among(const struct evidence *evidence, const struct gauge *gauge,
				size_t comparisons)
{
	return ratio_of_pairs(side_of(evidence, gauge, SIDE_FREE),
			      side_of(evidence, gauge, SIDE_ISOLATED), comparisons);
}

struct ratio evidence_ratio(const struct evidence *evidence, const struct gauge *gauge)
{
	bool has_enough = evidence->rounds >= evidence_fewest_rounds(evidence);

	return ratio_among(evidence, gauge, has_enough ? count_tests(evidence) : 1);
}

static double mean_change(const struct evidence *evidence, const struct gauge *gauge)
{
	double sum = 0;

	for (size_t round = 0; round < evidence->rounds; round++)
		sum += gauge->sides[SIDE_ISOLATED].items[round] -
		       gauge->sides[SIDE_FREE].items[round];
	return sum / (double)evidence->rounds;
}

static bool lies_far_above(const struct evidence *evidence, const struct gauge *gauge,
			   enum trial_side upper)
{
	double least = INFINITY;
	double most = 0;

	for (size_t round = 0; round < evidence->rounds; round++) {
		least = fmin(least, gauge->sides[upper].items[round]);
		most = fmax(most, gauge->sides[other_side(upper)].items[round]);
	}
	return least > PLAIN_GAP * most;
}

#define LESS_DONE "it gets less done"
#define PROBE_WORSE "the probe fares worse"
#define MORE_LOST "it loses more time"

/* NULL if there is none. */
static const char *plain_harm(const struct evidence *evidence)
{
	bool probe_gains = false;
	bool probe_loses = false;

	if (!evidence->rounds)
		return NULL;
	for_each_item(gauge, &evidence->probe) {
		probe_gains |= mean_change(evidence, gauge) < 0;
		probe_loses |= lies_far_above(evidence, gauge, SIDE_ISOLATED);
	}
	if (lies_far_above(evidence, evidence->work, SIDE_FREE))
		return LESS_DONE;
	if (probe_gains)
		return NULL;
	if (probe_loses)
		return PROBE_WORSE;
	if (lies_far_above(evidence, evidence->lost, SIDE_ISOLATED) &&
	    mean_change(evidence, evidence->lost) > PLAIN_LOSS_NS &&
	    evidence_ratio(evidence, evidence->work).estimate < NOTABLE_RATIO)
		return MORE_LOST;
	return NULL;
}

bool evidence_suggests_harm(const struct evidence *evidence)
{
	return plain_harm(evidence) != NULL;
}

/* Not sure, but too much and too often to be passed over. */
static bool leans(const struct evidence *evidence, const struct gauge *gauge, enum trial_side upper)
{
	double estimate = evidence_ratio(evidence, gauge).estimate;
	size_t rounds = 0;

	for (size_t round = 0; round < evidence->rounds; round++)
		rounds += gauge->sides[upper].items[round] >
			  gauge->sides[other_side(upper)].items[round];
	return 4 * rounds >= 3 * evidence->rounds &&
	       (upper == SIDE_FREE ? 1 / estimate : estimate) > NOTABLE_RATIO;
}

static enum direction sure_change(struct ratio ratio, double least)
{
	return fmax(ratio.estimate, 1 / ratio.estimate) < least ? DIRECTION_UNSURE
								: ratio_direction(ratio);
}

/* The probe is the program's user, so it overrules the time lost. Nothing overrules the work done.
 */
static struct judgement judge_among(const struct evidence *evidence, size_t comparisons)
{
	struct ratio work = ratio_among(evidence, evidence->work, comparisons);
	struct ratio lost = ratio_among(evidence, evidence->lost, comparisons);
	bool loss_matters = fabs(mean_change(evidence, evidence->lost)) >= NOTABLE_LOSS_NS;
	enum direction loss = loss_matters ? sure_change(lost, NOTABLE_RATIO) : DIRECTION_UNSURE;
	enum direction done = sure_change(work, FELT_RATIO);
	bool probe_gains = false;
	bool probe_loses = false;
	bool probe_may_lose = false;

	for_each_item(gauge, &evidence->probe) {
		struct ratio ratio = ratio_among(evidence, gauge, comparisons);

		probe_gains |= sure_change(ratio, FELT_RATIO) == DIRECTION_FELL;
		probe_loses |= sure_change(ratio, FELT_RATIO) == DIRECTION_ROSE;
		probe_may_lose |= leans(evidence, gauge, SIDE_ISOLATED);
	}
	bool gains = probe_gains || loss == DIRECTION_FELL;

	if (done == DIRECTION_FELL && (work.estimate < 1 / NOTABLE_RATIO || !gains))
		return (struct judgement){OUTCOME_HARMS, LESS_DONE};
	if (probe_loses && !probe_gains)
		return (struct judgement){OUTCOME_HARMS, PROBE_WORSE};
	if (probe_loses)
		return (struct judgement){OUTCOME_UNCLEAR,
					  "the probe gains in one figure, and loses in another"};
	if (gains && (done == DIRECTION_FELL || leans(evidence, evidence->work, SIDE_FREE)))
		return (struct judgement){OUTCOME_UNCLEAR, "it waits less, but may get less done"};
	if (probe_gains)
		return (struct judgement){OUTCOME_HELPS, "the probe fares better"};
	if (gains && probe_may_lose)
		return (struct judgement){OUTCOME_UNCLEAR,
					  "it loses less time, but the probe may fare worse"};
	if (gains)
		return (struct judgement){OUTCOME_HELPS, "it loses less time"};
	/* With more to do it has more to wait for, so the loss counts for each piece of work. */
	if (evidence->work_is_output && sure_change(work, NOTABLE_RATIO) == DIRECTION_ROSE &&
	    !probe_may_lose && (loss != DIRECTION_ROSE || lost.estimate < work.estimate))
		return (struct judgement){OUTCOME_HELPS, "it gets more done"};
	if (loss == DIRECTION_ROSE && work.estimate >= NOTABLE_RATIO)
		return (struct judgement){OUTCOME_UNCLEAR,
					  "it loses more time, but may get more done"};
	if (loss == DIRECTION_ROSE)
		return (struct judgement){OUTCOME_HARMS, MORE_LOST};
	return (struct judgement){OUTCOME_UNCLEAR,
				  loss_matters ? "the difference may be chance"
					       : "the difference is too small to matter"};
}

bool evidence_shows_harm(const struct evidence *evidence)
{
	if (evidence->rounds < FEWEST_PAIRS)
		return false;
	return plain_harm(evidence) ||
	       (evidence->rounds >= fewest_pairs_for(LOOKS * count_tests(evidence)) &&
		judge_among(evidence, LOOKS * count_tests(evidence)).outcome == OUTCOME_HARMS);
}

struct judgement evidence_judge(const struct evidence *evidence)
{
	if (evidence->rounds >= FEWEST_PAIRS && plain_harm(evidence))
		return (struct judgement){OUTCOME_HARMS, plain_harm(evidence)};
	if (evidence->rounds < evidence_fewest_rounds(evidence))
		return (struct judgement){OUTCOME_UNCLEAR, "there were too few rounds"};
	return judge_among(evidence, count_tests(evidence));
}

static bool is_large(const struct evidence *evidence, const struct gauge *gauge)
{
	struct ratio ratio = evidence_ratio(evidence, gauge);

	return ratio_direction(ratio) == DIRECTION_UNSURE &&
	       fabs(log(ratio.estimate)) > log(PLAIN_GAP);
}

bool evidence_wants_more(const struct evidence *evidence)
{
	if (evidence->rounds < evidence_fewest_rounds(evidence) ||
	    evidence_judge(evidence).outcome != OUTCOME_UNCLEAR)
		return false;
	for_each_item(gauge, &evidence->probe)
		if (is_large(evidence, gauge))
			return true;
	return is_large(evidence, evidence->work) ||
	       (is_large(evidence, evidence->lost) &&
		fabs(mean_change(evidence, evidence->lost)) >= NOTABLE_LOSS_NS);
}

void gauge_free(struct gauge *gauge)
{
	for (enum trial_side side = 0; side < TRIAL_SIDES; side++)
		values_free(&gauge->sides[side]);
}
