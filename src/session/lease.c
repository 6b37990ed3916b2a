#include "session/lease.h"

#include "base/alloc.h"
#include "base/units.h"
#include "spec/cores.h"

#include <fcntl.h>

/*
 * The locks are on bytes of one of the cgroup's files: a core's is at its lowest CPU, and a waiting
 * job's far beyond, at the time that it came. Only shared locks can be had on a file that one may
 * just read, so each is taken first, and then checked for company. Jobs that a job starts share out
 * its cores in the same way, in a range of bytes of their own.
 */
#define QUEUE_START ((off_t)CPUS_HIGHEST_NUMBER + 1)
#define RANGE_BYTES ((off_t)1 << 41) /* for any pid, and for 69 years of milliseconds */
#define LOOK_EVERY_NS (20 * NS_PER_MS)

struct pool {
	const struct topology *topology;
	int fd;
	off_t start;	  /* of its range */
	cpus_t *job_cpus; /* of the job that we run in, or NULL */
};

static int lock(const struct pool *pool, short type, off_t byte)
{
	return fcntl(pool->fd, F_SETLK,
		     &(struct flock){.l_type = type, .l_start = pool->start + byte, .l_len = 1});
}

/* Another process with a lock on any of these bytes, or NULL. */
static struct flock *find_lock(int fd, struct flock *range)
{
	range->l_type = F_WRLCK;
	return fcntl(fd, F_GETLK, range) == 0 && range->l_type != F_UNLCK ? range : NULL;
}

static off_t byte_of(const struct core *core)
{
	return hwloc_bitmap_first(core->cpus);
}

/* Its holder's pid, which is 0 in another PID namespace; or -1. */
static pid_t holder_of(const struct pool *pool, const struct core *core)
{
	struct flock range = {.l_start = pool->start + byte_of(core), .l_len = 1};

	return find_lock(pool->fd, &range) ? range.l_pid : -1;
}

/* From the outermost job among a process's ancestors to the innermost. */
static void enter_enclosing_jobs(struct pool *pool, pid_t process)
{
	auto_cpus cpus_t *cpus = cpus_new();
	struct task task;

	if (process <= 0 || !task_read(process, &task))
		return;
	enter_enclosing_jobs(pool, task.parent);
	for_each_item(core, &pool->topology->cores)
		if (holder_of(pool, core) == process)
			cpus_add_all(cpus, core->cpus);
	if (cpus_empty(cpus))
		return;
	hwloc_bitmap_free(pool->job_cpus);
	pool->job_cpus = TAKE(cpus);
	pool->start = process * RANGE_BYTES;
}

static bool is_stopped(pid_t process)
{
	struct task task;

	return process > 0 && task_read(process, &task) && task.state == 'T';
}

/* A job that has been stopped, as by Ctrl-Z, holds nobody up. */
static bool has_waiter(int fd, off_t from, off_t to)
{
	struct flock range = {.l_start = from, .l_len = to - from};

	if (from >= to || !find_lock(fd, &range))
		return false;
	return !is_stopped(range.l_pid) || has_waiter(fd, from, range.l_start) ||
	       has_waiter(fd, range.l_len ? range.l_start + range.l_len : to, to);
}

static void lock_cores(const struct pool *pool, short type, const cpus_t *cpus)
{
	for_each_item(core, &pool->topology->cores)
		if (cpus_overlap(core->cpus, cpus))
			lock(pool, type, byte_of(core));
}

static cpus_t *taken_by_others(const struct pool *pool, const cpus_t *cpus)
{
	cpus_t *taken = cpus_new();

	for_each_item(core, &pool->topology->cores)
		if (cpus_overlap(core->cpus, cpus) && holder_of(pool, core) >= 0)
			cpus_add_all(taken, core->cpus);
	return taken;
}

/* NULL if too few are free. */
static cpus_t *try_to_take(const struct pool *pool, const cpus_t *all, int64_t wanted)
{
	const struct topology *topology = pool->topology;
	auto_cpus cpus_t *taken = taken_by_others(pool, all);
	auto_cpus cpus_t *free = cpus_without(all, taken);
	auto_cpus cpus_t *none = cpus_new();
	struct core_choice choice = {
		.topology = topology,
		.free = free,
		.wanted = wanted,
		.near_node = NO_NODE,
		.held = none,
		.held_by_others = none,
		.claimed = none,
	};

	if (cores_count(topology, free) < wanted)
		return NULL;
	auto_cpus cpus_t *cpus = cores_of_few_nodes(&choice, NO_NODE);

	lock_cores(pool, F_RDLCK, cpus);
	auto_cpus cpus_t *contested = taken_by_others(pool, cpus);

	if (cpus_empty(contested))
		return TAKE(cpus);
	lock_cores(pool, F_UNLCK, cpus);
	return NULL;
}

/* The partition's CPUs as they are now, if they can ever meet the request. */
static cpus_t *read_pool(const struct lease_request *request, const struct pool *pool,
			 int64_t wanted, struct error *error)
{
	const struct partition *partition = request->partition;
	auto_cpus cpus_t *all = hierarchy_effective_cpus(request->hierarchy, partition->cgroup);

	if (!all || !cpus_within(all, partition->cpus)) {
		error_set(error, false, 0, "partition %s was changed or torn down.",
			  partition->name);
		return NULL;
	}
	if (pool->job_cpus)
		cpus_keep_only(all, pool->job_cpus);
	int cores = cores_count(request->topology, all);

	if (cores >= wanted)
		return TAKE(all);
	error_set(error, true, 0,
		  "--cores: %spartition %s has only %d core%s, on CPUs %s. Ask for fewer.",
		  pool->job_cpus ? "this job's part of " : "", partition->name, cores,
		  PLURAL(cores), CPUS_TEXT(all));
	return NULL;
}

static cpus_t *wait_in_queue(const struct lease_request *request, const struct pool *pool,
			     off_t ticket, struct error *error)
{
	int64_t share = cores_count(request->topology, pool->job_cpus ?: request->partition->cpus) *
			request->cores_percent / 100;
	int64_t wanted = request->cores ?: MAX(share, 1);
	auto_free char *news = must_format("waiting for %" PRId64 " free core%s of partition %s.",
					   wanted, PLURAL(wanted), request->partition->name);

	for (int looks = 0;; looks++) {
		auto_cpus cpus_t *all = read_pool(request, pool, wanted, error);

		if (!all)
			return NULL;
		cpus_t *cpus = has_waiter(pool->fd, pool->start + QUEUE_START, pool->start + ticket)
				       ? NULL
				       : try_to_take(pool, all, wanted);

		if (cpus)
			return cpus;
		/* Jobs that start together are in each other's way for a moment. */
		if (looks == 2 && request->announce)
			request->announce(news);
		pause_ns(LOOK_EVERY_NS);
	}
}

cpus_t *lease_take(const struct lease_request *request, struct error *error)
{
	const struct hierarchy *hierarchy = request->hierarchy;
	/* Closing any descriptor of the file would end the lease, and nothing else opens these. */
	auto_free char *path = hierarchy_path(hierarchy, request->partition->cgroup,
					      hierarchy->version == 2 ? "cgroup.max.depth"
								      : "sched_relax_domain_level");
	off_t ticket = QUEUE_START + monotonic_ns() / NS_PER_MS;
	int flags = O_RDONLY | (request->outlasts_exec ? 0 : O_CLOEXEC);
	struct pool pool = {request->topology, .fd = open(path, flags)};
	cpus_t *cpus = NULL;

	if (pool.fd >= 0)
		enter_enclosing_jobs(&pool, getppid());
	if (pool.fd >= 0 && lock(&pool, F_RDLCK, ticket) == 0)
		cpus = wait_in_queue(request, &pool, ticket, error);
	else
		error_set(error, false, errno, "cannot take a turn in partition %s",
			  request->partition->name);
	if (cpus)
		lock(&pool, F_UNLCK, ticket);
	else
		cleanup_close(&pool.fd);
	hwloc_bitmap_free(pool.job_cpus);
	return cpus;
}
