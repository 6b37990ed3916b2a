#include "trace/blame.h"

#include "base/alloc.h"

void charges_add(struct charges *charges, culprit_id culprit, int64_t ns)
{
	struct charge *least = charges->items;

	charges->total_ns += ns;
	for (size_t i = 0; i < charges->count; i++) {
		struct charge *charge = &charges->items[i];

		if (charge->culprit == culprit) {
			charge->ns += ns;
			return;
		}
		if (charge->ns < least->ns)
			least = charge;
	}
	if (charges->count < MOST_CHARGES)
		charges->items[charges->count++] = (struct charge){culprit, ns};
	else if (least->ns < ns)
		*least = (struct charge){culprit, ns};
}

culprit_id charges_largest(const struct charges *charges, culprit_id fallback)
{
	struct charge largest = {fallback, 0};

	for (size_t i = 0; i < charges->count; i++)
		if (charges->items[i].ns > largest.ns)
			largest = charges->items[i];
	return largest.culprit;
}

void charges_clear(struct charges *charges)
{
	charges->count = 0;
	charges->total_ns = 0;
}

static struct tally *find_tally(const struct tallies *tallies, culprit_id culprit)
{
	for_each_item(tally, tallies)
		if (tally->culprit == culprit)
			return tally;
	return NULL;
}

void tallies_add(struct tallies *tallies, struct culprits *culprits, struct tally more)
{
	struct tally *tally = find_tally(tallies, more.culprit);

	if (!tally && tallies->count >= MOST_TALLIES) {
		more.culprit = culprits_others(culprits, more.culprit);
		tally = find_tally(tallies, more.culprit);
	}
	if (!tally) {
		*LIST_ADD(tallies) = more;
		return;
	}
	tally->stalls += more.stalls;
	tally->lost_ns += more.lost_ns;
	tally->worst_ns = MAX(tally->worst_ns, more.worst_ns);
}

void tallies_merge(struct tallies *into, struct culprits *culprits, const struct tallies *from)
{
	for_each_item(tally, from) {
		struct tally more = *tally;

		more.culprit = culprits_resolve(culprits, tally->culprit);
		tallies_add(into, culprits, more);
	}
}

static int most_lost_first(const void *left, const void *right)
{
	return COMPARE(((const struct tally *)right)->lost_ns,
		       ((const struct tally *)left)->lost_ns);
}

void tallies_rank(struct tallies *tallies, struct culprits *culprits)
{
	auto_tallies struct tallies unranked = *tallies;

	*tallies = (struct tallies){0};
	tallies_merge(tallies, culprits, &unranked);
	LIST_SORT(tallies, most_lost_first);
}

json_t *tally_json(const struct tally *tally, const struct culprits *culprits)
{
	json_t *entry = json_object();

	culprits_put(culprits, tally->culprit, entry);
	json_put(entry, "stalls", json_count(tally->stalls));
	json_put(entry, "lost_ns", json_count(tally->lost_ns));
	json_put(entry, "worst_ns", json_count(tally->worst_ns ? tally->worst_ns : UNAVAILABLE));
	return entry;
}

void tallies_free(struct tallies *tallies)
{
	free(tallies->items);
	*tallies = (struct tallies){0};
}
