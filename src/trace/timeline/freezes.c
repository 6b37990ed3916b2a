#include "trace/timeline/freezes.h"

#include "base/alloc.h"

static int longest_first(const void *left, const void *right)
{
	return COMPARE(span_length(((const struct freeze *)right)->turn.span),
		       span_length(((const struct freeze *)left)->turn.span));
}

void freezes_sort(struct freezes *freezes)
{
	LIST_SORT(freezes, longest_first);
}

void freezes_add(struct freezes *freezes, const struct freeze *freeze)
{
	for_each_item(other, freezes) {
		if (other->tid == freeze->tid &&
		    other->turn.span.start_ns == freeze->turn.span.start_ns) {
			*other = *freeze;
			return;
		}
	}
	if (freezes->count == MOST_FREEZES) {
		freezes_sort(freezes);
		freezes->count -= MOST_FREEZES / 4;
		freezes->forgotten += MOST_FREEZES / 4;
	}
	*LIST_ADD(freezes) = *freeze;
}

void freezes_retract(struct freezes *freezes, pid_t tid, struct span bounds)
{
	for_each_item(freeze, freezes)
		if (freeze->tid == tid && freeze->turn.span.start_ns < bounds.start_ns &&
		    freeze->turn.span.end_ns == bounds.end_ns)
			*freeze = freezes->items[--freezes->count];
}

void freezes_judge(struct freezes *freezes, pid_t tid, const struct turns *turns,
		   const struct turns *model)
{
	size_t kept = 0;

	for_each_item(freeze, freezes) {
		if (freeze->tid == tid && !freeze->usual_ns) {
			if (!turns || !turns_is_freeze(turns, model, &freeze->turn))
				continue;
			freeze->usual_ns = turns_usual_ns(model);
		}
		if (freeze != &freezes->items[kept])
			freezes->items[kept] = *freeze;
		kept++;
	}
	freezes->count = kept;
}

void freezes_free(struct freezes *freezes)
{
	free(freezes->items);
	*freezes = (struct freezes){0};
}
