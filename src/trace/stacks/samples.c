#include "trace/stacks/samples.h"

#include "base/alloc.h"
#include "base/units.h"
#include "trace/calls.h"

#define MOST_BYTES (4 * MIB)
#define RECENT_NS (2 * NS_PER_S)
/* An inner function says more, so each call inwards need keep only this share of the time. */
#define KEPT_BY_A_CALL 0.93
#define LEAST_SHARE 0.75

#define for_each_frame(frame, frames)                                                              \
	for (const char *(frame) = (frames)->text;                                                 \
	     (frame) && (frame) < (frames)->text + (frames)->size; (frame) += strlen(frame) + 1)

bool unwound_sample_add(struct unwound_sample *sample, enum frame_kind kind, const char *name)
{
	size_t size = 1 + strlen(name) + 1;

	if (size > sizeof(sample->frames) - sample->size)
		return false;
	snprintf(sample->frames + sample->size, size, "%c%s", kind, name);
	sample->size += size;
	return true;
}

static struct frames frames_copy(const void *data, size_t size)
{
	struct frames frames = {must_alloc(size + 1, 1), size};

	memcpy(frames.text, data, size);
	return frames;
}

static size_t bytes_of(const struct sample *sample)
{
	return sizeof(*sample) + sample->user.size + sample->kernel.size;
}

static void sample_free(struct sample *sample)
{
	free(sample->user.text);
	free(sample->kernel.text);
}

void samples_add(struct samples *samples, const struct unwound_sample *unwound)
{
	size_t depth = 0;

	while (depth < SAMPLE_KERNEL_DEPTH && unwound->kernel[depth])
		depth++;
	struct sample sample = {
		.facts = unwound->facts,
		.user = frames_copy(unwound->frames, MIN(unwound->size, FRAMES_BYTES)),
		.kernel = frames_copy(unwound->kernel, depth * sizeof(*unwound->kernel)),
	};

	*LIST_ADD(samples) = sample;
	samples->bytes += bytes_of(&sample);
}

bool samples_are_too_many(const struct samples *samples)
{
	return samples->bytes > MOST_BYTES;
}

/* One that is taken after a wait comes a moment too late, and is inside whatever follows. */
static bool is_within(const struct sample *sample, struct thread_span within)
{
	const struct sample_facts *facts = &sample->facts;
	struct span before = {facts->time_ns - facts->weight_ns, facts->time_ns};

	if (facts->tid != within.tid)
		return false;
	if (facts->reason != SAMPLE_WOKEN && facts->time_ns >= within.span.start_ns &&
	    facts->time_ns <= within.span.end_ns)
		return true;
	return facts->reason != SAMPLE_RUNNING &&
	       2 * span_overlap(before, within.span) >=
		       MIN(facts->weight_ns, span_length(within.span));
}

static int worthiest_first(const void *left_item, const void *right_item)
{
	const struct sample *left = left_item;
	const struct sample *right = right_item;

	if (left->worth != right->worth)
		return COMPARE(right->worth, left->worth);
	/* The last digits of their times are as good as a draw. */
	return COMPARE(left->facts.time_ns % 1021, right->facts.time_ns % 1021);
}

void samples_thin(struct samples *samples, const struct thread_span *spans, size_t count,
		  int64_t now_ns)
{
	size_t kept = 0;

	for_each_item(sample, samples) {
		sample->worth = now_ns - sample->facts.time_ns < RECENT_NS;
		for (size_t i = 0; i < count; i++)
			if (is_within(sample, spans[i]))
				sample->worth = sample->facts.reason == SAMPLE_RUNNING ? 2 : 3;
	}
	LIST_SORT(samples, worthiest_first);
	samples->bytes = 0;
	for_each_item(sample, samples) {
		if (samples->bytes > MOST_BYTES / 2) {
			sample_free(sample);
			continue;
		}
		samples->bytes += bytes_of(sample);
		kept++;
	}
	samples->count = kept;
}

void samples_forget(struct samples *samples, int64_t before_ns)
{
	size_t kept = 0;

	for_each_item(sample, samples) {
		if (sample->facts.time_ns >= before_ns) {
			samples->items[kept++] = *sample;
			continue;
		}
		samples->bytes -= bytes_of(sample);
		sample_free(sample);
	}
	samples->count = kept;
}

static culprit_id activity_of(const struct sample *sample, struct kernel_stack stack,
			      struct kallsyms *symbols, struct culprits *culprits)
{
	struct kernel_reason reason = kernel_stack_work(symbols, stack);
	const char *call = call_name(sample->facts.call);

	/* A fault within a call is part of that call. */
	if (call && (!reason.name || reason.cause == CAUSE_FAULT))
		reason = (struct kernel_reason){CAUSE_SYSCALL, call};
	if (!reason.name)
		return CULPRIT_OWN_CODE;
	return culprits_add(culprits, &(struct culprit){reason.cause, .name = reason.name});
}

static void name_sample(struct sample *sample, struct kallsyms *symbols, struct culprits *culprits)
{
	auto_free uint64_t *addresses = (void *)TAKE(sample->kernel.text);
	struct kernel_stack stack = {addresses, sample->kernel.size / sizeof(*addresses)};
	struct unwound_sample names = {.size = 0};

	stack = kernel_stack_of_thread(symbols, stack);
	sample->activity = activity_of(sample, stack, symbols, culprits);
	for (size_t i = 0; i < stack.depth; i++)
		unwound_sample_add(&names, FRAME_NAMED, kallsyms_name(symbols, stack.addresses[i]));
	sample->kernel = frames_copy(names.frames, names.size);
}

void samples_name(struct samples *samples, struct kallsyms *symbols, struct culprits *culprits)
{
	for_each_item(sample, samples) {
		if (sample->is_named)
			continue;
		samples->bytes -= bytes_of(sample);
		name_sample(sample, symbols, culprits);
		samples->bytes += bytes_of(sample);
		sample->is_named = true;
	}
}

struct profile samples_within(const struct samples *samples, struct thread_span within)
{
	struct profile profile = {0};

	for_each_item(sample, samples)
		if (is_within(sample, within))
			/* NOLINTNEXTLINE(bugprone-sizeof-expression): it is a list of pointers */
			*LIST_ADD(&profile) = sample;
	return profile;
}

/* For each frame, the time of the samples that have it. Names may hold any bytes. */
static json_t *presence_of(const struct profile *profile)
{
	json_t *presence = json_object();

	for_each_item(sample, profile) {
		auto_json *seen = json_object();

		for_each_frame(frame, &(*sample)->user) {
			double ns = json_number_value(json_object_get(presence, frame));

			if (*frame == FRAME_BORDER || json_object_get(seen, frame))
				continue;
			json_object_set_nocheck(seen, frame, json_true());
			json_object_set_new_nocheck(
				presence, frame,
				json_real(ns + (double)MAX((*sample)->facts.weight_ns, 1)));
		}
	}
	return presence;
}

static double presence_in(const json_t *presence, const char *frame)
{
	return json_number_value(json_object_get(presence, frame));
}

static double most_present(json_t *presence)
{
	const char *frame;
	double most = 0;
	json_t *ns;

	json_object_foreach(presence, frame, ns)
		most = MAX(most, json_number_value(ns));
	return most;
}

const struct sample *profile_typical(const struct profile *profile)
{
	auto_json *presence = presence_of(profile);
	double half = most_present(presence) / 2;
	const struct sample *best = NULL;
	double best_score = 0;

	/* A frame counts for it if most samples have that frame, and against it if not. */
	for_each_item(sample, profile) {
		double score = 0;

		for_each_frame(frame, &(*sample)->user)
			if (*frame != FRAME_BORDER)
				score += presence_in(presence, frame) - half;
		if (!best || score > best_score) {
			best = *sample;
			best_score = score;
		}
	}
	return best;
}

/* The time that a frame must have to be the answer. */
static double least_presence(json_t *presence, const struct sample *typical)
{
	double floor_ns = LEAST_SHARE * most_present(presence);
	double least_ns = 0;
	double to_beat_ns = 0;

	for_each_frame(frame, &typical->user) {
		double ns = presence_in(presence, frame);

		if (*frame == FRAME_BORDER)
			continue;
		to_beat_ns /= KEPT_BY_A_CALL;
		if (ns >= floor_ns && ns > to_beat_ns)
			least_ns = to_beat_ns = ns;
	}
	return least_ns;
}

const char *profile_function(const struct profile *profile, const struct sample *typical)
{
	if (!typical)
		return NULL;
	auto_json *presence = presence_of(profile);
	double least = least_presence(presence, typical);
	const char *unnamed = NULL;

	for_each_frame(frame, &typical->user) {
		if (*frame == FRAME_BORDER && unnamed)
			break;
		if (presence_in(presence, frame) < least || *frame == FRAME_SYSTEM)
			continue;
		/* A stripped program has a symbol only at its root, which would say nothing. */
		if (unnamed && (same_text(frame + 1, "main") || same_text(frame + 1, "_start")))
			break;
		if (*frame != FRAME_UNNAMED)
			return frame;
		if (!unnamed)
			unnamed = frame;
	}
	return unnamed;
}

bool sample_has_function(const struct sample *sample, const char *const patterns[MOST_PATTERNS])
{
	for_each_frame(frame, &sample->user)
		if (*frame && patterns_match(patterns, frame + 1))
			return true;
	return false;
}

static json_t *frames_json(const struct frames *frames)
{
	json_t *names = json_array();

	for_each_frame(frame, frames)
		if (*frame && *frame != FRAME_BORDER)
			json_push(names, json_text(frame + 1));
	return names;
}

void sample_put(const struct sample *sample, json_t *object)
{
	bool has_kernel = sample && sample->facts.reason != SAMPLE_ASLEEP;

	json_put(object, "stack",
		 sample && sample->user.size ? frames_json(&sample->user) : json_null());
	json_put(object, "kernel_stack", has_kernel ? frames_json(&sample->kernel) : json_null());
}

void samples_free(struct samples *samples)
{
	for_each_item(sample, samples)
		sample_free(sample);
	free(samples->items);
	*samples = (struct samples){0};
}
