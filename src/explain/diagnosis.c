#include "explain/diagnosis.h"

#include "base/alloc.h"

#define MOST_PARTS 4

static void profile_free(struct profile *profile)
{
	free(profile->items);
}
#define auto_profile CLEANUP(profile_free)

static const struct culprits *culprits_in(const struct thread_table *threads)
{
	return &threads->accounting.culprits;
}

/* Keeps the samples for which the test holds, unless there is none. Gives whether there is. */
#define NARROW(profile, sample, test)                                                              \
	({                                                                                         \
		size_t kept = 0;                                                                   \
		for (size_t place = 0; place < (profile)->count; place++) {                        \
			const struct sample *(sample) = (profile)->items[place];                   \
			if (test)                                                                  \
				(profile)->items[kept++] = (sample);                               \
		}                                                                                  \
		(profile)->count = kept ? kept : (profile)->count;                                 \
		kept > 0;                                                                          \
	})

/* The timeline knows only that it ran. The samples know whether in its code or the kernel's. */
static void split_running(struct charges *charges, struct profile *profile)
{
	int64_t running_ns = charges_find(charges, CULPRIT_OWN_CODE).ns;
	struct charges before = *charges;
	double sampled_ns = 0;

	if (!running_ns || !NARROW(profile, sample, sample->facts.reason == SAMPLE_RUNNING))
		return;
	for_each_item(sample, profile)
		sampled_ns += (double)(*sample)->facts.weight_ns;
	charges_clear(charges);
	for (size_t i = 0; i < before.count; i++)
		if (before.items[i].culprit != CULPRIT_OWN_CODE)
			charges_add(charges, before.items[i].culprit, before.items[i].ns);
	for_each_item(sample, profile)
		charges_add(charges, (*sample)->activity,
			    (int64_t)((double)running_ns * (double)(*sample)->facts.weight_ns /
				      sampled_ns));
	charges->total_ns = before.total_ns;
}

static bool is_own_doing(const struct culprits *culprits, culprit_id id)
{
	enum cause cause = culprits_get(culprits, id)->cause;

	return cause == CAUSE_OWN || cause == CAUSE_SYSCALL;
}

/* Its own doing is the answer only if that took longer than everything else together. */
static culprit_id main_culprit(struct charges charges, const struct culprits *culprits)
{
	int64_t own_ns = 0;

	for (size_t i = 0; i < charges.count; i++)
		if (is_own_doing(culprits, charges.items[i].culprit))
			own_ns += charges.items[i].ns;
	for (size_t i = 0; i < charges.count; i++)
		if (is_own_doing(culprits, charges.items[i].culprit) !=
		    (2 * own_ns >= charges.total_ns))
			charges.items[i].ns = 0;
	return charges_largest(&charges, CULPRIT_FORGOTTEN);
}

/* A thread that spins for mmap_lock is woken by nobody. */
static void find_owner_of_mmap_lock(struct diagnosis *diagnosis, const struct profile *profile)
{
	for_each_item(sample, profile) {
		pid_t owner = (*sample)->facts.mmap_lock_owner;

		if ((*sample)->activity != diagnosis->culprit || !owner ||
		    owner == diagnosis->moment.tid)
			continue;
		diagnosis->blame.holder = (struct holder){owner, CULPRIT_FORGOTTEN};
		diagnosis->blame.held = diagnosis->moment.span;
	}
}

void diagnose(struct diagnosis *diagnosis, const struct blame *blame, struct thread_span moment,
	      const struct thread_table *threads, const struct samples *samples)
{
	auto_profile struct profile profile = samples_within(samples, moment);
	struct blame *ours = &diagnosis->blame;

	*diagnosis = (struct diagnosis){moment, .blame = *blame};
	charges_resolve(&ours->charges, culprits_in(threads));
	charges_resolve(&ours->upstream, culprits_in(threads));
	split_running(&ours->charges, &profile);
	diagnosis->culprit = main_culprit(ours->charges, culprits_in(threads));
	const struct culprit *culprit = culprits_get(culprits_in(threads), diagnosis->culprit);
	bool is_held = culprit->cause == CAUSE_LOCK ||
		       (culprit->cause == CAUSE_WAIT && ours->holder.culprit == diagnosis->culprit);

	if (!is_held) {
		ours->holder = (struct holder){0};
		charges_clear(&ours->upstream);
	} else if (2 * span_length(ours->held) < span_length(moment.span) &&
		   same_text(culprit->name, "mmap_lock")) {
		find_owner_of_mmap_lock(diagnosis, &profile);
	}
	if (ours->holder.tid)
		diagnosis->holder = thread_table_find_during(threads, ours->holder.tid, ours->held);
}

/* One that stands for a wait or a stall says most by being long. */
static const struct sample *longest_of(const struct profile *profile)
{
	const struct sample *longest = NULL;

	for_each_item(sample, profile)
		if (!longest || (*sample)->facts.weight_ns > longest->facts.weight_ns)
			longest = *sample;
	return longest;
}

static bool is_of_absence(const struct sample *sample)
{
	return sample->facts.reason != SAMPLE_RUNNING && sample->facts.reason != SAMPLE_WAKING;
}

static int64_t sampled_sleep_ns(const struct profile *profile)
{
	int64_t ns = 0;

	for_each_item(sample, profile)
		if ((*sample)->facts.reason == SAMPLE_WOKEN)
			ns += (*sample)->facts.weight_ns;
	return ns;
}

/* What it did meanwhile says more than where it let go. */
static void find_holder(struct holder_stack *holder, const struct diagnosis *diagnosis,
			const struct samples *samples)
{
	struct thread_span held = {diagnosis->blame.holder.tid, diagnosis->blame.held};
	auto_profile struct profile profile = samples_within(samples, held);
	int64_t slept_ns = diagnosis->blame.holder_slept_ns;

	holder->slept = 2 * slept_ns > span_length(held.span);
	/* A sleep at a home is not sampled, and the little that it did besides is no answer. */
	if (holder->slept && 3 * sampled_sleep_ns(&profile) < slept_ns) {
		if (NARROW(&profile, sample, sample->facts.reason == SAMPLE_WAKING))
			holder->sample = longest_of(&profile);
		return;
	}
	if (holder->slept)
		NARROW(&profile, sample, sample->facts.reason == SAMPLE_WOKEN);
	NARROW(&profile, sample, sample->facts.reason != SAMPLE_WAKING);
	holder->sample = profile_typical(&profile);
	holder->function = profile_function(&profile, holder->sample);
}

struct stacks diagnosis_stacks(const struct diagnosis *diagnosis, const struct samples *samples)
{
	auto_profile struct profile profile = samples_within(samples, diagnosis->moment);
	struct stacks stacks = {0};

	if (NARROW(&profile, sample,
		   sample->facts.reason == SAMPLE_RUNNING &&
			   sample->activity == diagnosis->culprit)) {
		stacks.own = profile_typical(&profile);
		stacks.function = profile_function(&profile, stacks.own);
	} else if (NARROW(&profile, sample, is_of_absence(sample))) {
		/* A wait made of retries has samples of its parts, which a stall may outweigh. */
		if (diagnosis->blame.holder.culprit == diagnosis->culprit)
			NARROW(&profile, sample, sample->facts.reason == SAMPLE_WOKEN);
		stacks.own = longest_of(&profile);
	} else if (NARROW(&profile, sample, sample->facts.reason == SAMPLE_RUNNING)) {
		stacks.own = profile_typical(&profile);
	}
	if (diagnosis->blame.holder.tid)
		find_holder(&stacks.holder, diagnosis, samples);
	return stacks;
}

const struct sample *stall_sample(struct thread_span stall, const struct samples *samples)
{
	auto_profile struct profile profile = samples_within(samples, stall);

	if (!NARROW(&profile, sample, sample->facts.reason != SAMPLE_WAKING))
		return NULL;
	NARROW(&profile, sample, is_of_absence(sample));
	return longest_of(&profile);
}

static int largest_first(const void *left, const void *right)
{
	return COMPARE(((const struct charge *)right)->ns, ((const struct charge *)left)->ns);
}

static json_t *parts_json(struct charges *charges, const struct culprits *culprits)
{
	json_t *parts = json_array();

	LIST_SORT(charges, largest_first);
	for (size_t i = 0; i < MIN(charges->count, MOST_PARTS); i++) {
		json_t *part = json_object();

		culprits_put(culprits, charges->items[i].culprit, part);
		json_put(part, "length_ns", json_count(charges->items[i].ns));
		json_push(parts, part);
	}
	return parts;
}

static json_t *holder_json(const struct diagnosis *diagnosis, const struct culprits *culprits)
{
	const struct holder *holder = &diagnosis->blame.holder;
	const struct culprit *waker = culprits_get(culprits, holder->culprit);
	const struct thread *thread = diagnosis->holder;
	const char *name = waker->cause == CAUSE_WAIT ? waker->name : NULL;
	pid_t process = thread ? thread->process : waker->process;
	json_t *entry = json_object();

	json_put(entry, "tid", json_count(holder->tid));
	json_put(entry, "pid", json_count(process ? process : UNAVAILABLE));
	json_put(entry, "name", json_text(thread ? thread->name : name));
	return entry;
}

void diagnosis_put(struct diagnosis *diagnosis, const struct culprits *culprits, json_t *object)
{
	culprits_put(culprits, diagnosis->culprit, object);
	json_put(object, "parts", parts_json(&diagnosis->blame.charges, culprits));
	if (diagnosis->blame.upstream.count)
		json_put(object, "waker_parts", parts_json(&diagnosis->blame.upstream, culprits));
	if (diagnosis->blame.holder.tid)
		json_put(object, "holder", holder_json(diagnosis, culprits));
}

void stacks_put(const struct stacks *stacks, json_t *object)
{
	json_t *holder = json_object_get(object, "holder");

	if (stacks->function)
		json_put(object, "function", json_text(stacks->function + 1));
	sample_put(stacks->own, object);
	if (!holder)
		return;
	if (stacks->holder.function)
		json_put(holder, "function", json_text(stacks->holder.function + 1));
	if (stacks->holder.slept)
		json_put(holder, "asleep", json_true());
	sample_put(stacks->holder.sample, holder);
}

void diagnosis_tally(const struct diagnosis *diagnosis, struct culprits *culprits,
		     struct tallies *tallies)
{
	const struct blame *blame = &diagnosis->blame;

	for (size_t i = 0; i < blame->charges.count; i++) {
		const struct charge *charge = &blame->charges.items[i];
		bool is_main = charge->culprit == diagnosis->culprit;
		int64_t ns = MAX(charge->ns - (is_main ? blame->upstream.total_ns : 0), 0);

		tallies_add(tallies, culprits,
			    (struct tally){charge->culprit, is_main, ns, .worst_ns = charge->ns});
	}
	for (size_t i = 0; i < blame->upstream.count; i++) {
		const struct charge *charge = &blame->upstream.items[i];

		tallies_add(tallies, culprits,
			    (struct tally){charge->culprit, 0, charge->ns, .worst_ns = charge->ns});
	}
}
