#include "cpuset/placer.h"

#include "base/alloc.h"
#include "base/units.h"
#include "cpuset/converge.h"
#include "cpuset/home/home.h"
#include "cpuset/reaper.h"
#include "machine/containers.h"
#include "machine/groups.h"
#include "machine/systemd_units.h"
#include "machine/task_events.h"
#include "spec/program.h"
#include "spec/rules.h"

#include <malloc.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <syslog.h>

/* On a machine that keeps forking, events are read in batches this far apart. */
#define BATCH_NS (5 * NS_PER_MS)
/* A program that keeps starting threads costs a tenth of a CPU, unless they would wait too long. */
#define REST_FACTOR 9
#define LONGEST_REST_NS (40 * NS_PER_MS)
/* No event tells of a kernel thread's name, nor before Linux 5.15 of one given through /proc. */
#define SECOND_LOOK_NS (40 * NS_PER_MS)
#define BLIND_LOOK_NS (250 * NS_PER_MS)
#define LONGEST_RETRY_NS (60 * NS_PER_S)
#define KNOWN_CGROUPS 256
#define NEVER INT64_MAX

struct placer {
	int events; /* -1 where the kernel has none for us */
	int files;  /* inotify */
	struct hierarchy hierarchy;
	struct spec spec;
	struct id_set threads; /* whose children, names and ends matter */
	bool has_kernel_rules;
	ino_t known[KNOWN_CGROUPS]; /* the latest that might have been a program's new one */
	size_t known_count;
	bool has_arrival; /* a program may have a new cgroup */
	bool looks_again;
	int64_t due_ns, earliest_ns, retry_ns;
	bool is_done;
};

static void placer_free(struct placer *placer)
{
	task_events_close(&placer->events);
	cleanup_close(&placer->files);
	spec_free(&placer->spec);
	id_set_free(&placer->threads);
}

static bool has_moving_threads(const struct partition *partition)
{
	return partition->rules.count ||
	       (partition_is_hosted(partition) && partition->adoption.threads.count);
}

/* Looking. */

static void list_threads(struct placer *placer)
{
	auto_pids struct pids tids = {0};

	id_set_free(&placer->threads);
	for_each_item(partition, &placer->spec) {
		if (!has_moving_threads(partition) || partition->dormant)
			continue;
		partition_threads(partition, &placer->hierarchy, &tids);
		if (partition->adoption.vm)
			unit_threads(partition->adoption.origin, &tids);
		else if (partition_is_adopted(partition) && home_of(partition->home)->gathers)
			program_threads(partition, &placer->hierarchy, &tids);
	}
	for_each_item(tid, &tids)
		id_set_add(&placer->threads, *tid);
}

/* A cgroup that is made anew has its old name, but is no partition. */
static bool has_lost_a_home(const struct placer *placer)
{
	for_each_item(partition, &placer->spec)
		if (partition_is_nested(partition) &&
		    group_isolation(&placer->hierarchy, partition->cgroup) != ISOLATION_MACHINE)
			return true;
	return false;
}

static int follow_programs(struct placer *placer, struct state *state, struct error *error)
{
	auto_convergence struct convergence convergence = {0};
	auto_strings struct strings troubles = {0};

	bool are_known = homes_refresh(&placer->spec, state, &troubles);

	if ((!spec_equal(&placer->spec, &state->recorded.in_force) || has_lost_a_home(placer)) &&
	    converge_repair(state, &placer->spec, &convergence, error) < 0)
		return -1;
	auto_free char *text = strings_join(&troubles, " ");

	return are_known ? 0 : fail(error, "%s", text);
}

static bool has_lost_its_lock(void)
{
	struct stat lock;

	return fstat(STDIN_FILENO, &lock) < 0 || lock.st_nlink == 0;
}

static void watch_files(const struct placer *placer)
{
	inotify_add_watch(placer->files, PUBLIC_SPEC, IN_ATTRIB | IN_DELETE_SELF);
	inotify_add_watch(placer->files, PLACER_LOCK, IN_ATTRIB | IN_DELETE_SELF);
	for_each_item(partition, &placer->spec)
		if (partition->adoption.vm)
			inotify_add_watch(placer->files, VM_STATE_FOLDER, IN_MOVED_TO);
}

static int look(struct placer *placer, struct error *error)
{
	auto_state struct state state = STATE_CLOSED;
	auto_strings struct strings ignored = {0};
	struct error second;

	placer->is_done = has_lost_its_lock();
	if (placer->is_done || state_open(&state, JOURNAL_WRITE, &ignored, error) < 0)
		return placer->is_done ? 0 : -1;
	spec_free(&placer->spec);
	if (!state_is_orphaned(&state))
		state_surviving_spec(&state, &placer->spec);
	placer->is_done = has_lost_its_lock();
	/* While we hold the journal's lock, so that the next command sees that there is no placer.
	 */
	if (!placer->is_done && !spec_needs_placer(&placer->spec))
		placer->is_done = unlink(PLACER_LOCK) == 0;
	if (placer->is_done)
		return 0;
	placer->hierarchy = state.hierarchy;
	placer->has_kernel_rules = spec_has_kernel_rules(&placer->spec);
	watch_files(placer);
	/* A change that was cut short is for the next command to finish or undo. */
	if (state.recorded.phase != JOURNAL_READY)
		return 0;
	/* Threads first: following a program may have to wait for its engine. */
	int status = converge_threads(&state, error);

	if (placer->has_arrival &&
	    follow_programs(placer, &state, status < 0 ? &second : error) < 0)
		status = -1;
	placer->has_arrival &= status < 0;
	list_threads(placer);
	return status;
}

/* Listening. */

static void look_soon(struct placer *placer)
{
	placer->due_ns = MIN(placer->due_ns, placer->earliest_ns);
}

static bool is_new_cgroup(struct placer *placer, const char *cgroup)
{
	auto_free char *path = must_format("%s/%s", placer->hierarchy.mount, cgroup);
	struct stat folder;

	if (stat(path, &folder) < 0)
		return true;
	for (size_t i = 0; i < MIN(placer->known_count, KNOWN_CGROUPS); i++)
		if (placer->known[i] == folder.st_ino)
			return false;
	placer->known[placer->known_count++ % KNOWN_CGROUPS] = folder.st_ino;
	return true;
}

static bool may_be_program_of(const struct partition *partition, const char *cgroup)
{
	auto_free char *unit = system_unit_above(cgroup);

	if (partition_is_hosted(partition))
		return cgroup_is_hosted(cgroup);
	return partition->rules.count && unit &&
	       same_text(cgroup_leaf(unit), partition->adoption.unit);
}

/* A process comes to a partition between its birth and its exec. */
static void consider_stranger(struct placer *placer, pid_t tid)
{
	auto_free char *cpuset = cgroup_of_task(tid);
	/* On v1, units and containers are in the hierarchy that systemd keeps. */
	auto_free char *v1_unit =
		placer->hierarchy.version == 1 ? cgroup_of_task_for(tid, "name=systemd") : NULL;
	const char *cgroup = v1_unit ?: cpuset;
	bool may_be_ours = false;

	if (!cpuset)
		return;
	for_each_item(partition, &placer->spec) {
		bool is_its = may_be_program_of(partition, cgroup);

		if (partition->rules.count &&
		    (partition_contains(partition, cpuset) || (is_its && partition->adoption.unit)))
			look_soon(placer);
		may_be_ours |= is_its;
	}
	if (may_be_ours && is_new_cgroup(placer, cgroup)) {
		placer->has_arrival = true;
		look_soon(placer);
	}
}

static void consider(struct placer *placer, const struct task_event *event)
{
	const struct id_set *threads = &placer->threads;
	bool is_known = id_set_has(threads, event->tid) || id_set_has(threads, event->process);

	if (event->kind == TASK_BORN && event->tid == event->process)
		is_known |= id_set_has(threads, event->parent) ||
			    (placer->has_kernel_rules && event->parent == KTHREADD);
	if (event->kind == TASK_EVENTS_LOST)
		placer->has_arrival = is_known = true;
	if (is_known)
		look_soon(placer);
	else if (event->kind == TASK_RENAMED)
		consider_stranger(placer, event->tid);
	placer->looks_again |= is_known && event->kind == TASK_BORN;
}

/* Until a look is due. */
static void listen_for_news(struct placer *placer)
{
	struct pollfd news[] = {{placer->events, POLLIN, 0}, {placer->files, POLLIN, 0}};
	char names[4096] __attribute__((aligned(8)));
	struct task_event event;

	for (int64_t now; (now = monotonic_ns()) < placer->due_ns;) {
		struct timespec wait = timespec_of(placer->due_ns - now);

		if (ppoll(news, COUNT_OF(news), placer->due_ns == NEVER ? NULL : &wait, NULL) <= 0)
			continue;
		while (news[0].revents && task_events_next(placer->events, &event))
			consider(placer, &event);
		if (news[1].revents && read(placer->files, names, sizeof(names)) > 0) {
			placer->has_arrival = true;
			look_soon(placer);
		}
		pause_ns(MIN(BATCH_NS, MAX(placer->due_ns - monotonic_ns(), 0)));
	}
}

/* Nobody hears us, so errors are logged. */
static void look_and_plan(struct placer *placer)
{
	int64_t began = posix_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	struct error error;
	int status = look(placer, &error);
	int64_t cost_ns = posix_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - began;
	int64_t now = monotonic_ns();

	placer->earliest_ns = now + MIN(REST_FACTOR * cost_ns, LONGEST_REST_NS);
	placer->due_ns = placer->looks_again ? now + SECOND_LOOK_NS : NEVER;
	placer->looks_again = false;
	if (placer->events < 0 || placer->files < 0) {
		placer->due_ns = now + BLIND_LOOK_NS;
		placer->has_arrival = true;
	}
	if (status == 0) {
		placer->retry_ns = 0;
	} else {
		if (!placer->retry_ns)
			syslog(LOG_ERR, "while placing threads: %s It tries again.", error.message);
		placer->retry_ns = MIN(MAX(2 * placer->retry_ns, NS_PER_S), LONGEST_RETRY_NS);
		placer->due_ns = MIN(placer->due_ns, now + placer->retry_ns);
	}
	if (placer->due_ns == NEVER)
		malloc_trim(0);
}

void placer_main(void)
{
	CLEANUP(placer_free)
	struct placer placer = {
		.events = task_events_open(),
		.files = inotify_init1(IN_CLOEXEC | IN_NONBLOCK),
		.has_arrival = true,
	};

	prctl(PR_SET_NAME, PLACER_NAME);
	openlog("quietcore", LOG_PID, LOG_DAEMON);
	for (look_and_plan(&placer); !placer.is_done; look_and_plan(&placer))
		listen_for_news(&placer);
}
