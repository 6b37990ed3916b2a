#include "explain/storm.h"

#include "base/alloc.h"
#include "base/units.h"

/* In the long run. A storm is over once it has been quiet for as long. */
#define LINE_EVERY_NS (5 * NS_PER_S)
#define LINES_AT_ONCE 20
/* More, for what stands out from a storm. */
#define LINES_IN_RESERVE 5
#define FIRST_PERIOD_NS (2 * NS_PER_S)
#define LONGEST_PERIOD_NS (60 * NS_PER_S)
#define MOST_CULPRITS_KNOWN 64

static bool take_line(struct storm *storm, int64_t most, int64_t now_ns)
{
	int64_t paid_until_ns = MAX(storm->paid_until_ns, now_ns) + LINE_EVERY_NS;

	if (paid_until_ns - now_ns > most * LINE_EVERY_NS)
		return false;
	storm->paid_until_ns = paid_until_ns;
	return true;
}

static bool has_own_line(struct storm *storm, const json_t *moment, int64_t length_ns,
			 int64_t now_ns)
{
	auto_free char *culprit =
		must_format("%s %s", json_get_text(moment, "cause"), json_get_text(moment, "name"));
	bool is_new = !strings_have(&storm->culprits, culprit) &&
		      storm->culprits.count < MOST_CULPRITS_KNOWN;
	bool stands_out = is_new || length_ns > 2 * storm->longest_ns;

	if (!(!storm->period_ns && take_line(storm, LINES_AT_ONCE, now_ns)) &&
	    !(stands_out && take_line(storm, LINES_AT_ONCE + LINES_IN_RESERVE, now_ns)))
		return false;
	if (is_new)
		strings_add(&storm->culprits, "%s", culprit);
	storm->longest_ns = MAX(storm->longest_ns, length_ns);
	return true;
}

void storm_add(struct storm *storm, json_t *moment, int64_t length_ns, int64_t now_ns,
	       json_t *lines)
{
	storm->last_ns = now_ns;
	if (moment && has_own_line(storm, moment, length_ns, now_ns)) {
		json_array_append(lines, moment);
		return;
	}
	storm->period_ns = storm->period_ns ?: FIRST_PERIOD_NS;
	if (!storm->count++)
		storm->began_ns = now_ns;
	storm->lost_ns += length_ns;
	if (!moment || (double)length_ns <= json_get_number(storm->worst, "length_ns"))
		return;
	json_decref(storm->worst);
	storm->worst = json_copy(moment);
}

void storm_sum_up(struct storm *storm, int64_t now_ns, bool is_last, json_t *lines)
{
	bool is_over = is_last || now_ns - storm->last_ns >= LINE_EVERY_NS;

	if (storm->worst && (is_over || now_ns - storm->began_ns >= storm->period_ns)) {
		json_t *summed = json_object();

		json_put(summed, "count", json_count(storm->count));
		json_put(summed, "lost_ns", json_count(storm->lost_ns));
		json_put(summed, "period_ns", json_count(now_ns - storm->began_ns));
		json_put(storm->worst, "summed", summed);
		json_push(lines, TAKE(storm->worst));
		storm->count = storm->lost_ns = 0;
		storm->period_ns = MIN(2 * storm->period_ns, LONGEST_PERIOD_NS);
	}
	if (!is_over)
		return;
	storm->period_ns = storm->longest_ns = 0;
	strings_free(&storm->culprits);
}

void storm_free(struct storm *storm)
{
	json_decref(storm->worst);
	strings_free(&storm->culprits);
}
