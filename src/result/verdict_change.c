#include "result/verdict_change.h"

#include "result/change.h"
#include "result/compare.h"
#include "result/percentile.h"

#include <math.h>

/* A figure that grew by this factor is told even where it may be chance. */
#define ALARMING_RATIO 10

/* One statistic of one change. */
struct pick {
	const json_t *change; /* NULL if there is none */
	const char *statistic;
	double factor;
};

struct news {
	struct pick rise, fall;
	struct pick alarm;  /* the largest growth that is not sure */
	struct pick widest; /* the p99 that is furthest from its counterpart */
	bool is_all_close;  /* every p50 and p99 is surely within a notable ratio */
};

static void keep_larger(struct pick *kept, struct pick candidate)
{
	if (candidate.factor > kept->factor)
		*kept = candidate;
}

static void weigh(const json_t *change, const char *statistic, struct news *news)
{
	struct ratio ratio = change_ratio(change, statistic);
	double before = fmax(change_figure(change, "before_ns", statistic), 1);
	double seen = change_figure(change, "after_ns", statistic) / before;

	switch (ratio_direction(ratio)) {
	case DIRECTION_ROSE:
		keep_larger(&news->rise, (struct pick){change, statistic, ratio.low});
		break;
	case DIRECTION_FELL:
		keep_larger(&news->fall, (struct pick){change, statistic, 1 / ratio.high});
		break;
	case DIRECTION_UNSURE:
		if (!isnan(change_figure(change, "before_ns", statistic)))
			keep_larger(&news->alarm, (struct pick){change, statistic, seen});
		break;
	}
	if (same_text(statistic, "p99"))
		keep_larger(&news->widest, (struct pick){change, statistic, fmax(seen, 1 / seen)});
	if (same_text(statistic, "p50") || same_text(statistic, "p99"))
		news->is_all_close &= ratio_data_factor(ratio) == 1;
}

static struct news gather_news(json_t *changes)
{
	struct news news = {.widest = {json_array_get(changes, 0), "p99", 0}, .is_all_close = true};

	for_each_member(change, changes) {
		for (const struct statistic *each = percentile_statistics; each->name; each++)
			weigh(change, each->name, &news);
		weigh(change, "max", &news);
	}
	if (news.alarm.factor < ALARMING_RATIO * fmax(news.rise.factor, 1))
		news.alarm.change = NULL;
	return news;
}

/* A sure ratio of 1.004 must not read as 1.00. */
static struct short_text format_ratio(double ratio)
{
	struct short_text text = format_figure(ratio);

	if (ratio >= 1 && ratio < NOTABLE_RATIO)
		snprintf(text.text, sizeof(text.text), "%.3f", ratio);
	return text;
}

void say_interval(struct ratio ratio, FILE *out)
{
	if (!isnan(ratio.low) && !isnan(ratio.high))
		fprintf(out, " (95%% interval %s to %s)", format_ratio(ratio.low).text,
			format_ratio(ratio.high).text);
	else if (!isnan(ratio.low))
		fprintf(out, " (95%% interval: at least %s)", format_ratio(ratio.low).text);
	else if (!isnan(ratio.high))
		fprintf(out, " (95%% interval: at most %s)", format_ratio(ratio.high).text);
}

void say_doubt(const json_t *change, const char *statistic, FILE *out)
{
	const json_t *interval = json_object_get(json_object_get(change, "intervals"), statistic);
	struct ratio ratio = ratio_from_json(interval);
	double more_data = json_get_number(interval, "more_data");

	fprintf(out, "Cannot tell whether %s changed: it was %s in %s and %s in %s", statistic,
		DURATION_TEXT(change_figure(change, "before_ns", statistic)),
		json_get_text(change, "before"),
		DURATION_TEXT(change_figure(change, "after_ns", statistic)),
		json_get_text(change, "after"));
	if (*json_get_text(interval, "reason")) {
		fprintf(out, ", but %s", json_get_text(interval, "reason"));
	} else if (!isnan(ratio.estimate)) {
		fprintf(out, ", a ratio of %s", format_ratio(ratio.estimate).text);
		say_interval(ratio, out);
	}
	fputc('.', out);
	if (more_data > 1)
		fprintf(out, " About %s times as many samples would settle it.",
			COUNT_TEXT(more_data));
}

static void say_sure_change(struct pick pick, FILE *out)
{
	struct ratio ratio = change_ratio(pick.change, pick.statistic);
	bool has_fallen = ratio_direction(ratio) == DIRECTION_FELL;

	if (has_fallen)
		ratio = ratio_inverse(ratio);
	fprintf(out, "From %s to %s, %s %s", json_get_text(pick.change, "before"),
		json_get_text(pick.change, "after"), pick.statistic, has_fallen ? "fell" : "rose");
	if (!isnan(ratio.estimate))
		fprintf(out, " by a factor of %s", format_ratio(ratio.estimate).text);
	say_interval(ratio, out);
	fprintf(out, ", from %s to %s.",
		DURATION_TEXT(change_figure(pick.change, "before_ns", pick.statistic)),
		DURATION_TEXT(change_figure(pick.change, "after_ns", pick.statistic)));
}

void say_changes(const json_t *result, FILE *out)
{
	json_t *changes = json_object_get(result, "changes");
	struct news news = gather_news(changes);
	const char *gap = "";

	if (!json_object_get(json_array_get(changes, 0), "intervals")) {
		fputs("Cannot tell what changed, as this comparison was saved without intervals. "
		      "Compare its files again.",
		      out);
		return;
	}
	if (news.alarm.change) {
		say_doubt(news.alarm.change, news.alarm.statistic, out);
		gap = " ";
	}
	if (news.rise.change) {
		fputs(gap, out);
		say_sure_change(news.rise, out);
		gap = " ";
	}
	if (news.fall.change) {
		fputs(gap, out);
		say_sure_change(news.fall, out);
		gap = " ";
	}
	if (*gap)
		return;
	say_doubt(news.widest.change, news.widest.statistic, out);
	if (news.is_all_close)
		fputs(" Any change in p50 or p99 is under 10%.", out);
}
