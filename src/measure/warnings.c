#include "measure/warnings.h"

#include "base/units.h"

void placement_explain(const struct placement *placement, struct notes *notes)
{
	if (placement->bind_cause)
		notes_add(notes,
			  "memory could not be bound to node %d: %s. "
			  "Allow the mbind and set_mempolicy calls, and that node.",
			  placement->node, strerror(placement->bind_cause));
	if (placement->lock_cause)
		notes_add(notes,
			  "memory could not be locked (%s), so it may be paged out. Raise the "
			  "memlock limit: ulimit -l.",
			  strerror(placement->lock_cause));
	if (placement->query_cause)
		notes_add(notes,
			  FOR_THE_RECORD
			  "page placement is not verified, as the kernel would not say: %s.",
			  strerror(placement->query_cause));
	else if (placement->local_pages < placement->pages)
		notes_add(notes,
			  "some pages are not on node %d. "
			  "Check that it has free memory.",
			  placement->node);
}

void rt_limit_explain(struct rt_limit limit, struct notes *notes)
{
	if (limit.by_fair_server && limit.most_ns == UNAVAILABLE)
		notes_add(notes,
			  "while an ordinary task waits on its CPU, the kernel's fair server can "
			  "stop a SCHED_FIFO thread that never sleeps. Its share is unavailable, "
			  "as " FAIR_SERVER " cannot be read. "
			  "Run as root, with debugfs mounted, to see it.");
	else if (limit.by_fair_server && limit.most_ns > 0)
		notes_add(notes,
			  "while an ordinary task waits on its CPU, the kernel's fair server can "
			  "stop a SCHED_FIFO thread that never sleeps for %s in each period. "
			  "'sudo quietcore setup --tune fair-server' switches it off.",
			  DURATION_TEXT(limit.most_ns));
	else if (limit.most_ns > 0)
		notes_add(notes,
			  "real-time throttling can stop a SCHED_FIFO thread that never sleeps for "
			  "%s in each period. 'sudo quietcore setup --tune rt-throttling' switches "
			  "it off.",
			  DURATION_TEXT(limit.most_ns));
}
