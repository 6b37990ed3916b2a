#include "result/dependence.h"

#include "base/alloc.h"
#include "result/percentile.h"
#include "result/statistics.h"

#include <math.h>

/* Places in a point of the timeline. */
enum {
	POINT_MEAN = 2,
	POINT_MAX = 3
};

/* A time, and the number of samples above it. */
struct level {
	double ns, above;
};

static json_t *points_of(const json_t *series)
{
	return json_object_get(json_object_get(series, "timeline"), "points");
}

bool series_has_order(const json_t *series)
{
	return json_array_size(points_of(series)) > 0;
}

/* The edge between two buckets that is nearest to the percentile. Only there is a count exact. */
static struct level level_near(const json_t *series, double percent)
{
	double above = series_histogram_total(series);
	double wanted = above * (1 - percent / 100);
	struct level best = {INFINITY, 0};
	struct bucket bucket;

	for (size_t i = 0; series_bucket(series, i, &bucket); i++) {
		above -= bucket.count;
		if (bucket.count > 0 && fabs(above - wanted) < fabs(best.above - wanted))
			best = (struct level){bucket.high, above};
	}
	return best;
}

static double figure_of(const json_t *point, size_t place)
{
	return json_number_value(json_array_get(point, place));
}

static double median_of(json_t *points, size_t place)
{
	auto_free double *values = must_alloc(json_array_size(points), sizeof(*values));

	for_each_member(point, points)
		values[point_index] = figure_of(point, place);
	return median(values, json_array_size(points));
}

/* The correlation length, in points, of lying above a time. */
static double length_of_spells(json_t *points, size_t place, double ns)
{
	auto_free double *is_above = must_alloc(json_array_size(points), sizeof(*is_above));

	for_each_member(point, points)
		is_above[point_index] = figure_of(point, place) > ns;
	return correlation_length(is_above, json_array_size(points));
}

static double spells_across_points(json_t *points, struct level level, size_t points_above)
{
	if (points_above <= json_array_size(points) / 2)
		return length_of_spells(points, POINT_MAX, level.ns);
	/* Nearly every point reaches the level, so ask instead which are slower than usual. */
	return fmax(length_of_spells(points, POINT_MAX, median_of(points, POINT_MAX)),
		    length_of_spells(points, POINT_MEAN, median_of(points, POINT_MEAN)));
}

double series_dependence(const json_t *series, double percent)
{
	json_t *points = points_of(series);
	size_t points_above = 0;

	if (!series_has_order(series))
		return ASSUMED_DEPENDENCE;
	struct level level = level_near(series, percent);

	for_each_member(point, points)
		points_above += figure_of(point, POINT_MAX) > level.ns;
	/* The slow samples within one point are taken as one burst, of geometric length. */
	double burst = fmax(level.above / (double)MAX(points_above, 1), 1);

	return (2 * burst - 1) * spells_across_points(points, level, points_above);
}
