/* What to do about the time that a program lost, and how much of it isolation would win back. */
#include "base/units.h"
#include "result/causes.h"
#include "result/label.h"
#include "result/verdict/verdict.h"

#include <math.h>

/* Less of the lost time than this is worth no advice. */
#define NOTABLE_SHARE 0.1
/* Without this much, the percentages would not agree with the total. */
#define SHARE_THAT_SHOWS 0.01
/* With less of the lost time than this to be won, nobody is sent to isolate. */
#define WORTH_ISOLATING 0.5
/* A loss matters if one piece of it is this long, or if it adds up to that and to this share. */
#define LENGTH_THAT_MATTERS_NS (10 * NS_PER_MS)
#define SHARE_THAT_MATTERS 0.02

struct loss {
	enum topic topic;
	double lost_ns;
	const json_t *worst; /* of its causes */
};

struct losses {
	struct loss items[TOPIC_COUNT];
	double total_ns, longest_ns;
	double removable_ns, longest_removable_ns;
	double beside_the_point_ns; /* its clients' share, and ours */
};

/* What comes of the question whether to isolate. The names are those in the JSON. */
enum outlook {
	OUTLOOK_HELPS,
	OUTLOOK_REFUSED,
	OUTLOOK_TOO_LARGE,
	OUTLOOK_NO_HELP,
	OUTLOOK_NEEDLESS,
	OUTLOOK_ISOLATED,
	OUTLOOK_COUNT
};

static const char *const outlook_names[OUTLOOK_COUNT] = {
	"helps", "refused", "too-large", "no-help", "needless", "isolated",
};

static bool is_traced(const json_t *result)
{
	return json_is_true(json_object_get(result, "traced"));
}

static enum topic topic_of(const json_t *culprit)
{
	if (json_is_true(json_object_get(culprit, "observer")))
		return TOPIC_OBSERVER;
	if (json_is_true(json_object_get(culprit, "client")))
		return TOPIC_CLIENTS;
	return cause_topic(cause_named(json_get_text(culprit, "cause")),
			   json_get_text(culprit, "name"),
			   json_is_true(json_object_get(culprit, "internal")));
}

bool advice_is_of_spikes(const json_t *result)
{
	return is_traced(result) && json_array_size(json_object_get(result, "spikes")) > 0;
}

static void add_loss(struct losses *losses, enum topic topic, double ns, double longest_ns,
		     const json_t *cause)
{
	struct loss *loss = &losses->items[topic];

	*loss = (struct loss){topic, loss->lost_ns + ns, loss->worst ? loss->worst : cause};
	losses->total_ns += ns;
	if (topic == TOPIC_CLIENTS || topic == TOPIC_OBSERVER)
		losses->beside_the_point_ns += ns;
	else
		losses->longest_ns = fmax(losses->longest_ns, longest_ns);
	if (!topic_rows[topic].isolation_helps)
		return;
	losses->removable_ns += ns;
	losses->longest_removable_ns = fmax(losses->longest_removable_ns, longest_ns);
}

/* The causes come ranked. */
static struct losses losses_in(const json_t *result, const char *list)
{
	struct losses losses = {0};

	for_each_member(cause, json_object_get(result, list))
		add_loss(&losses, topic_of(cause), json_get_number(cause, "lost_ns"),
			 json_get_number(cause, "worst_ns"), cause);
	return losses;
}

/* /proc has only the time spent waiting for a CPU, which includes that of being throttled. */
static struct losses losses_in_proc(const json_t *result)
{
	struct losses losses = {0};
	double delay_ns = 0;
	double throttled_ns = 0;

	for_each_member(series, result_series(result))
		delay_ns +=
			fmax(json_get_number(json_object_get(series, "time_ns"), "runnable"), 0);
	for_each_member(quota, json_object_get(result, "quotas"))
		throttled_ns = fmax(throttled_ns, json_get_number(quota, "throttled_ns"));
	add_loss(&losses, TOPIC_QUOTA, throttled_ns, 0, NULL);
	add_loss(&losses, TOPIC_NEIGHBOURS, fmax(delay_ns - throttled_ns, 0), 0, NULL);
	return losses;
}

static const json_t *worst_freeze(const json_t *result)
{
	return json_array_get(json_object_get(result, "freezes"), 0);
}

/* A thread that comes and goes, such as a child that saves a file, keeps no user waiting. */
static bool is_lasting(const json_t *result, const json_t *series)
{
	return json_get_number(series, "duration_ns") >= json_get_number(result, "duration_ns");
}

static bool stall_is_longest(const json_t *result)
{
	for_each_member(series, result_series(result)) {
		const json_t *stall = json_array_get(json_object_get(series, "stalls"), 0);

		if (is_lasting(result, series) &&
		    json_get_number(stall, "length_ns") >
			    json_get_number(worst_freeze(result), "length_ns"))
			return true;
	}
	return false;
}

/*
 * A pause that is twice as long holds up twice as many requests, each for twice as long. So it
 * weighs as the square of its length. All but a cause's worst count at their mean.
 */
static double weight_of(json_t *causes, bool of_rivals)
{
	double weight = 0;

	for_each_member(cause, causes) {
		enum topic topic = topic_of(cause);
		double worst_ns = fmax(json_get_number(cause, "worst_ns"), 0);
		double rest_ns = fmax(json_get_number(cause, "lost_ns") - worst_ns, 0);
		double mean_ns = rest_ns / fmax(json_get_number(cause, "stalls") - 1, 1);

		if ((topic_rows[topic].isolation_helps || topic == TOPIC_CLIENTS) == of_rivals)
			weight += worst_ns * worst_ns + rest_ns * fmin(mean_ns, worst_ns);
	}
	return weight;
}

/* Where rivals for its CPUs weigh more, the stalls have all of their time. */
static bool freezes_come_first(const json_t *result)
{
	json_t *frozen = json_object_get(result, "freeze_causes");
	double rivals = weight_of(frozen, true);

	for_each_member(series, result_series(result))
		if (is_lasting(result, series))
			rivals = fmax(rivals, weight_of(json_object_get(series, "causes"), true));
	return weight_of(frozen, false) > rivals && !stall_is_longest(result);
}

static const char *choose_basis(const json_t *result, struct losses *losses)
{
	if (advice_is_of_spikes(result)) {
		*losses = losses_in(result, "spike_causes");
		return "spikes";
	}
	if (freezes_come_first(result)) {
		*losses = losses_in(result, "freeze_causes");
		return "freezes";
	}
	*losses = is_traced(result) ? losses_in(result, "causes") : losses_in_proc(result);
	/* Several short stalls may make one freeze. */
	if (topic_rows[topic_of(worst_freeze(result))].isolation_helps)
		losses->longest_removable_ns =
			fmax(losses->longest_removable_ns,
			     json_get_number(worst_freeze(result), "length_ns"));
	return "stalls";
}

/* The program itself has said that its spikes do. */
static bool matters(const json_t *result, double ns, double longest_ns)
{
	return (advice_is_of_spikes(result) && ns > 0) || longest_ns >= LENGTH_THAT_MATTERS_NS ||
	       ns >= fmax(LENGTH_THAT_MATTERS_NS,
			  SHARE_THAT_MATTERS * json_get_number(result, "duration_ns"));
}

static enum outlook outlook_for(const json_t *result, const struct losses *losses,
				const struct isolation_offer *offer)
{
	double relevant_ns = losses->total_ns - losses->beside_the_point_ns;

	if (!worst_freeze(result) &&
	    !matters(result, losses->total_ns - losses->items[TOPIC_OBSERVER].lost_ns,
		     losses->longest_ns))
		return OUTLOOK_NEEDLESS;
	if (offer->is_isolated)
		return OUTLOOK_ISOLATED;
	if (losses->removable_ns < WORTH_ISOLATING * relevant_ns ||
	    !matters(result, losses->removable_ns, losses->longest_removable_ns))
		return OUTLOOK_NO_HELP;
	if (offer->cores > offer->spare_cores)
		return OUTLOOK_TOO_LARGE;
	return offer->command ? OUTLOOK_HELPS : OUTLOOK_REFUSED;
}

bool advice_needs_command(const json_t *result, const struct isolation_offer *offer)
{
	struct losses losses;

	choose_basis(result, &losses);
	return outlook_for(result, &losses, offer) <= OUTLOOK_REFUSED;
}

static int most_lost_first(const void *left, const void *right)
{
	return COMPARE(((const struct loss *)right)->lost_ns, ((const struct loss *)left)->lost_ns);
}

static json_t *remedy_for_neighbours(enum outlook outlook, const struct isolation_offer *offer)
{
	switch (outlook) {
	case OUTLOOK_HELPS:
		return json_string(topic_rows[TOPIC_NEIGHBOURS].remedy);
	case OUTLOOK_REFUSED:
		return json_printf("It needs CPUs of its own, but %s", offer->refusal);
	case OUTLOOK_TOO_LARGE:
		return json_printf(
			"It needs %d core%s, and this machine can spare %d. On fewer it would be "
			"slower. Lower the others' priority, or move them to another machine.",
			offer->cores, PLURAL(offer->cores), offer->spare_cores);
	case OUTLOOK_ISOLATED:
		return json_string(
			"It is isolated already: 'quietcore status' shows what shares its "
			"partition.");
	default:
		return json_string("That alone is not worth CPUs of its own.");
	}
}

static json_t *advice_json(const struct loss *loss, double total_ns, enum outlook outlook,
			   const struct isolation_offer *offer)
{
	static const char *const copied[] = {"sender",	  "pid",      "unit",
					     "container", "priority", "namesakes"};
	const struct topic_row *topic = &topic_rows[loss->topic];
	bool helps = topic->isolation_helps && outlook <= OUTLOOK_REFUSED;
	json_t *entry = json_object();

	json_put(entry, "topic", json_string(topic->name));
	json_put(entry, "fault", json_string(topic->fault));
	json_put(entry, "cause",
		 json_text(loss->worst ? json_get_text(loss->worst, "cause") : NULL));
	json_put(entry, "name", json_text(loss->worst ? json_get_text(loss->worst, "name") : NULL));
	for (size_t i = 0; i < COUNT_OF(copied); i++)
		json_object_set(entry, copied[i], json_object_get(loss->worst, copied[i]));
	json_put(entry, "lost_ns", json_nanoseconds(loss->lost_ns));
	json_put(entry, "share", json_figure(loss->lost_ns / total_ns));
	json_put(entry, "isolation_helps", json_boolean(helps));
	json_put(entry, "remedy",
		 topic->isolation_helps ? remedy_for_neighbours(outlook, offer)
					: json_string(topic->remedy));
	json_put(entry, "command", json_text(helps ? offer->command : NULL));
	return entry;
}

void result_add_advice(json_t *result, const struct isolation_offer *offer)
{
	bool traced = is_traced(result);
	struct losses losses;
	const char *basis = choose_basis(result, &losses);
	enum outlook outlook = outlook_for(result, &losses, offer);
	json_t *advice = json_array();

	qsort(losses.items, TOPIC_COUNT, sizeof(*losses.items), most_lost_first);
	for (const struct loss *loss = losses.items; loss < losses.items + TOPIC_COUNT; loss++) {
		bool is_notable =
			!json_array_size(advice) ||
			loss->lost_ns >= NOTABLE_SHARE * losses.total_ns ||
			(topic_rows[loss->topic].isolation_helps && outlook <= OUTLOOK_TOO_LARGE);

		if (outlook != OUTLOOK_NEEDLESS && loss->lost_ns > 0 &&
		    loss->topic != TOPIC_OBSERVER && is_notable)
			json_push(advice, advice_json(loss, losses.total_ns, outlook, offer));
	}
	json_put(result, "advice_basis", json_string(basis));
	json_put(result, "outlook", json_string(outlook_names[outlook]));
	json_put(result, "cores_needed", json_count(offer->cores));
	json_put(result, "lost_ns", json_nanoseconds(traced ? losses.total_ns : NAN));
	json_put(result, "removable_ns",
		 json_nanoseconds(!traced	       ? NAN
				  : offer->is_isolated ? 0
						       : losses.removable_ns));
	json_put(result, "advice", advice);
}

static bool has_outlook(const json_t *result, enum outlook outlook)
{
	return same_text(json_get_text(result, "outlook"), outlook_names[outlook]);
}

static const char *program_of(const json_t *result)
{
	return json_get_text(json_object_get(result, "program"), "name");
}

struct stalls {
	double count, lost_ns, longest_ns;
	double short_ns; /* in interrupts that were no stalls */
};

static struct stalls stalls_of(const json_t *result)
{
	struct stalls stalls = {0};

	for_each_member(cause, json_object_get(result, "causes")) {
		double short_ns = fmax(json_get_number(cause, "short_ns"), 0);

		stalls.count += json_get_number(cause, "stalls");
		stalls.lost_ns += json_get_number(cause, "lost_ns") - short_ns;
		stalls.short_ns += short_ns;
		stalls.longest_ns = fmax(stalls.longest_ns, json_get_number(cause, "worst_ns"));
	}
	return stalls;
}

/* Each of these three follows the program's name. */

static void say_stalls(const json_t *result, FILE *out)
{
	double threshold_ns = json_get_number(json_object_get(result, "settings"), "threshold_ns");
	struct stalls stalls = stalls_of(result);
	bool tells_of_short = !has_outlook(result, OUTLOOK_NEEDLESS) &&
			      stalls.short_ns > SHARE_THAT_SHOWS * stalls.lost_ns;

	if (stalls.count > 0)
		fprintf(out, "lost %s in %s stall%s of up to %s", DURATION_TEXT(stalls.lost_ns),
			COUNT_TEXT(stalls.count), PLURAL(stalls.count),
			DURATION_TEXT(fmin(stalls.longest_ns, stalls.lost_ns)));
	else
		fprintf(out, "had no stall over %s", DURATION_TEXT(threshold_ns));
	if (tells_of_short)
		fprintf(out, ", %s %s in shorter interrupts.",
			stalls.count > 0 ? "and" : "but lost", DURATION_TEXT(stalls.short_ns));
	else if (stalls.count > 0)
		fputc('.', out);
	else
		fputs(", so there is nothing for isolation to remove.", out);
}

static void say_spikes(const json_t *result, FILE *out)
{
	size_t count = json_array_size(json_object_get(result, "spikes"));

	fprintf(out, "spent %s in %s spike%s.", DURATION_TEXT(json_get_number(result, "lost_ns")),
		COUNT_TEXT(count), PLURAL(count));
}

static void say_freezes(const json_t *result, FILE *out)
{
	const json_t *worst = worst_freeze(result);
	double count = json_get_number(result, "freeze_count");
	auto_free char *answer = moment_label(worst);

	fprintf(out, "froze for %s%s: %s.",
		json_is_false(json_object_get(worst, "ended")) ? "at least " : "",
		DURATION_TEXT(json_get_number(worst, "length_ns")), answer);
	if (count > 1)
		fprintf(out, " That was the longest of %s freezes.", COUNT_TEXT(count));
}

static void say_run_delay(const json_t *result, FILE *out)
{
	const json_t *worst = json_array_get(json_object_get(result, "advice"), 0);
	double delay_ns = NAN;

	for_each_member(series, result_series(result)) {
		double ns = json_get_number(json_object_get(series, "time_ns"), "runnable");

		delay_ns = fmax(delay_ns + ns, fmax(delay_ns, ns));
	}
	fprintf(out, "In %s, %s waited for a CPU for %s",
		DURATION_TEXT(json_get_number(result, "duration_ns")), program_of(result),
		isnan(delay_ns) ? "a time that this kernel does not count"
				: DURATION_TEXT(delay_ns));
	if (same_text(json_get_text(worst, "topic"), topic_rows[TOPIC_QUOTA].name))
		fprintf(out, ". Its CPU quota stopped it for %s, and isolation will not help.",
			DURATION_TEXT(json_get_number(worst, "lost_ns")));
	else
		fputs(", which is the most that isolation could remove.", out);
	fputs(" Naming the causes needs root and a trace.", out);
}

static void say_worst(const json_t *advice, FILE *out)
{
	auto_free char *culprit = culprit_label(advice);

	fprintf(out, " %.0f%% of that went to %s", 100 * json_get_number(advice, "share"),
		json_get_text(advice, "fault"));
	if (cause_named(json_get_text(advice, "cause")) != CAUSE_OWN)
		fprintf(out, " (%s: %s)", json_get_text(advice, "cause"), culprit);
	fputc('.', out);
}

static bool is_of_freezes(const json_t *result)
{
	return same_text(json_get_text(result, "advice_basis"), "freezes");
}

static void say_what_isolation_does(const json_t *result, FILE *out)
{
	json_t *advice = json_object_get(result, "advice");
	const char *topic = json_get_text(json_array_get(advice, 0), "topic");
	double share = json_get_number(result, "removable_ns") / json_get_number(result, "lost_ns");

	for_each_member(entry, advice) {
		const char *command = json_get_text(entry, "command");

		if (!json_is_true(json_object_get(entry, "isolation_helps")))
			continue;
		fprintf(out,
			" Isolation could remove about %.0f%%, but may add delays of its own%s%s",
			100 * share, *command ? ". Try it: " : ". ",
			*command ? command : json_get_text(entry, "remedy"));
		return;
	}
	if (same_text(json_get_text(result, "isolation"), "machine"))
		fputs(" It is isolated already, so more isolation will not help.", out);
	else if (has_outlook(result, OUTLOOK_TOO_LARGE))
		fprintf(out,
			" Isolation will not help: it needs %s cores, which is more than this "
			"machine can spare.",
			COUNT_TEXT(json_get_number(result, "cores_needed")));
	else if (has_outlook(result, OUTLOOK_NO_HELP) && share >= WORTH_ISOLATING)
		fprintf(out, " Isolation will not help much: it would remove only %s.",
			DURATION_TEXT(json_get_number(result, "removable_ns")));
	else if (same_text(topic, topic_rows[TOPIC_UNKNOWN].name))
		fputs(" Whether isolation would help cannot be told.", out);
	else
		fprintf(out, " Isolation will not help: it would remove %.0f%% of %s.", 100 * share,
			is_of_freezes(result) ? "the time frozen" : "the time lost");
}

static void say_log(const json_t *result, FILE *out)
{
	const json_t *worst = json_array_get(json_object_get(result, "windows"), 0);
	double threshold_ns = json_get_number(json_object_get(result, "settings"), "threshold_ns");
	double stalls = json_get_number(result, "stall_count");
	double freezes = json_get_number(result, "freeze_count");
	auto_free char *answer = moment_label(worst);

	fprintf(out, "Since %s, %s had %s stall%s and %s freeze%s of over %s.",
		json_get_text(json_object_get(result, "follow"), "since"), program_of(result),
		COUNT_TEXT(stalls), PLURAL(stalls), COUNT_TEXT(freezes), PLURAL(freezes),
		DURATION_TEXT(threshold_ns));
	if (worst)
		fprintf(out, " The longest took %s%s, at %s: %s.",
			json_is_false(json_object_get(worst, "ended")) ? "at least " : "",
			DURATION_TEXT(json_get_number(worst, "length_ns")), moment_time(worst).text,
			answer);
}

void say_explanation(const json_t *result, FILE *out)
{
	const json_t *worst = json_array_get(json_object_get(result, "advice"), 0);

	if (!is_traced(result)) {
		say_run_delay(result, out);
		return;
	}
	if (json_get_number(result, "lost_events") > 0)
		fputs("Events were lost, so there may be more than this. ", out);
	if (result_is_log(result)) {
		say_log(result, out);
		return;
	}
	fprintf(out, "In %s, %s ", DURATION_TEXT(json_get_number(result, "duration_ns")),
		program_of(result));
	if (advice_is_of_spikes(result)) {
		say_spikes(result, out);
	} else if (is_of_freezes(result)) {
		say_freezes(result, out);
	} else {
		if (worst_freeze(result) && !stall_is_longest(result)) {
			say_freezes(result, out);
			fputs(" In all, it ", out);
		}
		say_stalls(result, out);
	}
	if (has_outlook(result, OUTLOOK_NEEDLESS) && stalls_of(result).count > 0)
		fputs(" That is too little to be worth acting on.", out);
	if (!worst)
		return;
	if (!is_of_freezes(result))
		say_worst(worst, out);
	say_what_isolation_does(result, out);
}

static double lost_ns_a_second(const json_t *result)
{
	return stalls_of(result).lost_ns * NS_PER_S / json_get_number(result, "duration_ns");
}

bool say_change_in_stalls(const json_t *report, FILE *out)
{
	const json_t *sources = json_object_get(report, "sources");
	const json_t *before = json_array_get(sources, 0);
	const json_t *after = json_array_get(sources, json_array_size(sources) - 1);

	if (!is_traced(before) || !is_traced(after))
		return false;
	fprintf(out, "Stalls took %s a second in %s, and %s a second in %s.",
		DURATION_TEXT(lost_ns_a_second(before)), file_label(before),
		DURATION_TEXT(lost_ns_a_second(after)), file_label(after));
	return true;
}
