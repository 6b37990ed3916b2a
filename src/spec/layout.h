/* Which CPUs go to the worker, the load and housekeeping. Pure: it changes nothing. */
#pragma once

#include "base/json.h"
#include "machine/isolation.h"
#include "machine/topology.h"

struct layout_request {
	const char *worker_cpus, *load_cpus; /* lists, as typed */
	int64_t cores;			     /* 0 for the default, one */
	int64_t node;			     /* NO_NODE for any */
	int load_cores;			     /* 0 for as many as the worker has */
	enum isolation isolation;
};

static inline bool layout_request_places_worker(const struct layout_request *request)
{
	return request->worker_cpus || request->cores || request->node != NO_NODE;
}

struct layout {
	cpus_t *worker, *load, *housekeeping;
	cpus_t *worker_mems, *load_mems;
};

/* Why goes to reasons, and what the user may not want to warnings. */
int layout_choose(const struct topology *topology, const struct layout_request *request,
		  struct layout *layout, struct notes *reasons, struct notes *warnings,
		  struct error *error);
bool layout_load_is_exclusive(const struct layout *layout);
/* The CPUs that machine scope takes from everyone else. */
cpus_t *layout_reserved(const struct layout *layout);
json_t *layout_json(const struct layout *layout);
void layout_copy(struct layout *copy, const struct layout *layout);
void layout_free(struct layout *layout);
#define auto_layout CLEANUP(layout_free)
