#include "machine/irqbalance.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/id_set.h"
#include "machine/tasks.h"

#include <fcntl.h>
#include <limits.h>

#define NAME "irqbalance"
#define OLDEST_PROGRAMS 64

/* Its socket is named irqbalancePID.sock. */
static void add_socket_owners(const char *text, struct pids *suspects)
{
	while (text && (text = strstr(text, NAME))) {
		text += strlen(NAME);
		pids_parse(text, suspects);
	}
}

/* On a large machine the first thousand numbers are kernel threads, the children of process 2. */
static void add_oldest_programs(struct pids *suspects)
{
	auto_pids struct pids kernel = {0}, oldest = {0};
	auto_id_set struct id_set skipped = {0};

	pids_of_children(2, &kernel);
	for_each_item(pid, &kernel)
		id_set_add(&skipped, *pid);
	pids_of_processes(&oldest, kernel.count + OLDEST_PROGRAMS);
	for_each_item(pid, &oldest)
		if (!id_set_has(&skipped, *pid))
			*LIST_ADD(suspects) = *pid;
}

static pid_t find_irqbalance(bool thorough)
{
	auto_free char *sockets = file_read("/proc/net/unix");
	auto_closedir DIR *folder = opendir("/run/" NAME);
	auto_pids struct pids suspects = {0};

	add_socket_owners(sockets, &suspects);
	for (struct dirent *entry; folder && (entry = readdir(folder));)
		add_socket_owners(entry->d_name, &suspects);
	if (thorough)
		pids_of_processes(&suspects, SIZE_MAX);
	else
		add_oldest_programs(&suspects);
	for_each_item(pid, &suspects) {
		auto_free char *name = file_read("/proc/%d/comm", *pid);

		if (same_text(name, NAME))
			return *pid;
	}
	return 0;
}

bool irqbalance_threatens(const cpus_t *cpus, bool thorough)
{
	pid_t pid = find_irqbalance(thorough);
	auto_free char *path = must_format("/proc/%d/environ", pid);
	auto_close int fd = pid ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	size_t size = 0;
	auto_free char *environment = fd < 0 ? NULL : file_slurp(fd, SSIZE_MAX, &size);

	for (size_t at = 0; environment && at < size; at += strlen(environment + at) + 1) {
		const char *entry = environment + at, *value = strchr(entry, '=');
		auto_cpus cpus_t *banned = NULL;

		if (value && starts_with(entry, "IRQBALANCE_BANNED_CPULIST="))
			banned = cpus_from_list(value + 1);
		else if (value && starts_with(entry, "IRQBALANCE_BANNED_CPUS="))
			banned = cpus_from_mask(value + 1);
		if (banned && hwloc_bitmap_isincluded(cpus, banned))
			return false;
	}
	return pid != 0;
}
