#include "cpuset/detector.h"

#include "base/alloc.h"
#include "machine/groups.h"
#include "machine/host.h"
#include "machine/irqbalance.h"
#include "machine/settings.h"
#include "machine/systemd_units.h"
#include "spec/program.h"

#include <fcntl.h>
#include <sys/stat.h>

/* Reading an open file again is several times cheaper, but descriptors are limited. */
#define MOST_OPEN_FILES 256

/* FNV-1a. A file that cannot be read gives 0. */
static uint64_t digest_of(int fd)
{
	uint64_t digest = UINT64_C(0xcbf29ce484222325);
	unsigned char bytes[4096];
	ssize_t size = sizeof(bytes);

	for (off_t offset = 0; size == sizeof(bytes); offset += size) {
		size = pread(fd, bytes, sizeof(bytes), offset);
		if (size < 0)
			return 0;
		for (ssize_t i = 0; i < size; i++)
			digest = (digest ^ bytes[i]) * UINT64_C(0x100000001b3);
	}
	return digest;
}

static uint64_t look_at(const struct watched_file *file)
{
	if (file->fd >= 0)
		return digest_of(file->fd);
	struct stat status;

	/* A folder's time or count of links changes with its entries, and a link is replaced. */
	if (lstat(file->path, &status) < 0)
		return 0;
	if (!S_ISREG(status.st_mode))
		return (status.st_ino ^ (uint64_t)status.st_ctim.tv_nsec << 32) + status.st_nlink;
	auto_close int fd = open(file->path, O_RDONLY | O_CLOEXEC);

	return digest_of(fd);
}

/* For what is replaced rather than written, or is no plain file. */
static struct watched_file *watch_path(struct detector *detector, const char *path)
{
	struct watched_file *file = LIST_ADD(&detector->files);

	file->path = must_copy(path);
	file->fd = -1;
	file->digest = look_at(file);
	return file;
}

static void watch_file(struct detector *detector, const char *path)
{
	struct watched_file *file = watch_path(detector, path);

	if (detector->files.count <= MOST_OPEN_FILES)
		file->fd = open(path, O_RDONLY | O_CLOEXEC);
}

static void watch_group_file(struct detector *detector, const struct hierarchy *hierarchy,
			     const char *group, const char *file)
{
	auto_free char *path = hierarchy_path(hierarchy, group, file);

	watch_file(detector, path);
}

static void watch_group(struct detector *detector, const struct hierarchy *hierarchy,
			const char *group)
{
	watch_group_file(detector, hierarchy, group, hierarchy_effective_file(hierarchy));
	if (hierarchy->version == 1)
		watch_group_file(detector, hierarchy, group, "sched_load_balance");
	if (!*group)
		return;
	watch_group_file(detector, hierarchy, group,
			 hierarchy->version == 1 ? "cpu_exclusive" : "cpus.partition");
}

static void begin(struct detector *detector, const struct hierarchy *hierarchy)
{
	detector_free(detector);
	watch_file(detector, CPU_LISTS "/online");
	watch_group(detector, hierarchy, "");
}

void detector_watch_partition(struct detector *detector, const struct hierarchy *hierarchy,
			      const struct partition *partition)
{
	begin(detector, hierarchy);
	watch_group(detector, hierarchy, partition->cgroup);
}

/* The last field of /proc/loadavg is the newest task's number. */
static int64_t read_last_pid(const struct detector *detector)
{
	char text[128] = "";

	if (pread(detector->loadavg_fd, text, sizeof(text) - 1, 0) <= 0)
		return UNAVAILABLE;
	const char *field = strrchr(text, ' ');

	return field ? strtoll(field, NULL, 10) : UNAVAILABLE;
}

static bool can_intrude(const struct detector *detector, pid_t tid)
{
	auto_cpus cpus_t *cpus = task_affinity(tid);
	struct task task;

	if (!cpus || !cpus_overlap(cpus, detector->reserved))
		return false;
	return task_read(tid, &task) && task.movable;
}

static bool sees_new_kernel_thread(struct detector *detector)
{
	int64_t last_pid = read_last_pid(detector);
	auto_pids struct pids tids = {0};
	struct id_set present = {0};
	bool intruder = false;

	if (last_pid == detector->last_pid)
		return false;
	detector->last_pid = last_pid;
	pids_of_children(KTHREADD, &tids);
	for_each_item(tid, &tids) {
		id_set_add(&present, *tid);
		if (!id_set_has(&detector->kernel_threads, *tid))
			intruder |= can_intrude(detector, *tid);
	}
	id_set_free(&detector->kernel_threads);
	detector->kernel_threads = present;
	return intruder;
}

/* A thread is named only after it has started, so a pattern needs every name watched. */
static void watch_thread_names(struct detector *detector, const struct hierarchy *hierarchy,
			       const struct partition *partition)
{
	auto_pids struct pids tids = {0};

	program_threads(partition, hierarchy, &tids);
	for_each_item(tid, &tids) {
		auto_free char *path = must_format("/proc/%d/task/%d/comm", *tid, *tid);

		watch_file(detector, path);
	}
}

static void watch_program(struct detector *detector, const struct hierarchy *hierarchy,
			  const struct partition *partition)
{
	const char *unit = partition->adoption.unit;

	if (unit) {
		auto_free char *invocation = unit_invocation_path(unit);

		watch_path(detector, invocation);
	}
	if (partition_needs_placer(partition)) /* which sees to its threads */
		return;
	auto_free char *cgroup = unit ? unit_cgroup(unit) : NULL;

	if (!unit) {
		auto_free char *threads =
			must_format("/proc/%d/task", partition->adoption.process.tid);

		watch_path(detector, threads);
	}
	if (cgroup) {
		auto_free char *threads = unit_threads_path(cgroup);

		watch_path(detector, threads);
	}
	if (!partition->adoption.threads.count)
		return;
	auto_free char *inside =
		hierarchy_path(hierarchy, partition->cgroup, hierarchy_threads_file(hierarchy));

	watch_path(detector, inside);
	watch_thread_names(detector, hierarchy, partition);
}

void detector_watch_machine(struct detector *detector, const struct survey *survey)
{
	const struct spec *spec = &survey->recorded.in_force;

	begin(detector, &survey->hierarchy);
	watch_path(detector, PUBLIC_SPEC);
	watch_path(detector, IRQBALANCE_FOLDER);
	/* A CPU that goes off and straight on again resets affinities, and shows only here. */
	watch_file(detector, "/sys/kernel/uevent_seqnum");
	for_each_item(partition, spec) {
		watch_group(detector, &survey->hierarchy, partition->cgroup);
		for_each_item(vcpu, &partition->vcpus)
			watch_group(detector, &survey->hierarchy, vcpu->cgroup);
		if (partition_is_adopted(partition))
			watch_program(detector, &survey->hierarchy, partition);
	}
	for_each_item(saved, &survey->recorded.saved_values) {
		if (saved->type == VALUE_FILE)
			watch_path(detector, saved->path);
		else if (!setting_file_interrupts(saved->path))
			watch_file(detector, saved->path);
	}
	if (spec_scope(spec) != ISOLATION_MACHINE)
		return;
	if (survey->support == SUPPORT_NONE) /* a new cgroup at the top has every CPU */
		watch_path(detector, survey->hierarchy.mount);
	detector->reserved = spec_reserved(spec);
	detector->loadavg_fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
	watch_path(detector, "/proc/irq");
	/* This only learns who is there now. */
	sees_new_kernel_thread(detector);
}

bool detector_sees_change(struct detector *detector)
{
	for_each_item(file, &detector->files)
		if (look_at(file) != file->digest)
			return true;
	if (!detector->reserved)
		return false;
	return sees_new_kernel_thread(detector);
}

void detector_free(struct detector *detector)
{
	for_each_item(file, &detector->files) {
		cleanup_close(&file->fd);
		free(file->path);
	}
	free(detector->files.items);
	if (detector->reserved)
		cleanup_close(&detector->loadavg_fd);
	hwloc_bitmap_free(detector->reserved);
	id_set_free(&detector->kernel_threads);
	*detector = (struct detector){0};
}
