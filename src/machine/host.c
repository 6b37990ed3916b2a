#include "machine/host.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

#include <sys/stat.h>

/* The kernel gives its first namespaces fixed inode numbers. */
#define FIRST_PID_NAMESPACE 0xeffffffcU
#define FIRST_CGROUP_NAMESPACE 0xeffffffbU

static cpus_t *read_cpu_list(const char *name)
{
	auto_free char *list = file_read(CPU_LISTS "/%s", name);

	return cpus_from_list_or_empty(list);
}

cpus_t *machine_online_cpus(void)
{
	return read_cpu_list("online");
}

cpus_t *machine_offline_cpus(void)
{
	auto_cpus cpus_t *present = read_cpu_list("present");
	auto_cpus cpus_t *online = machine_online_cpus();

	return cpus_without(present, online);
}

cpus_t *machine_isolcpus(void)
{
	return read_cpu_list("isolated");
}

void cpu_ranks_read(const char *root, const cpus_t *cpus, struct cpu_ranks *ranks)
{
	auto_free char *online = file_read("%s" CPU_LISTS "/online", root);

	ranks->online = online ? cpus_from_list_or_empty(online) : cpus_copy(cpus);
	ranks->siblings = cpus_new();
	for_each_cpu(cpu, cpus) {
		auto_free char *core =
			file_read("%s" CPU_LISTS "/cpu%d/topology/thread_siblings_list", root, cpu);

		if (core && strtol(core, NULL, 10) != cpu)
			cpus_add(ranks->siblings, cpu);
	}
}

int cpu_ranks_first(const struct cpu_ranks *ranks, const cpus_t *cpus)
{
	auto_cpus cpus_t *firsts = cpus_without(cpus, ranks->siblings);

	return hwloc_bitmap_last(cpus_empty(firsts) ? cpus : firsts);
}

int cpu_ranks_last(const struct cpu_ranks *ranks, const cpus_t *cpus)
{
	auto_cpus cpus_t *siblings = cpus_common(cpus, ranks->siblings);

	return hwloc_bitmap_first(cpus_empty(siblings) ? cpus : siblings);
}

void cpu_ranks_free(struct cpu_ranks *ranks)
{
	hwloc_bitmap_free(ranks->online);
	hwloc_bitmap_free(ranks->siblings);
}

bool machine_runs_systemd(void)
{
	return file_exists("/run/systemd/system");
}

static bool is_in_namespace(const char *path, ino_t first)
{
	struct stat file;

	return stat(path, &file) == 0 && file.st_ino != first;
}

uint32_t machine_pid_namespace(void)
{
	struct stat file;

	if (stat("/proc/self/ns/pid", &file) < 0 || file.st_ino == FIRST_PID_NAMESPACE)
		return 0;
	return (uint32_t)file.st_ino;
}

int64_t machine_monotonic_offset_ns(void)
{
	auto_free char *offsets = file_read("/proc/self/timens_offsets");
	char *rest;

	if (!offsets || !starts_with(offsets, "monotonic"))
		return 0;
	int64_t seconds = strtoll(offsets + strlen("monotonic"), &rest, 10);

	return seconds * NS_PER_S + strtoll(rest, NULL, 10);
}

bool hierarchy_is_nested(const struct hierarchy *hierarchy)
{
	/* Only the true root lacks cgroup.type on v2, and only it has release_agent on v1. */
	if (hierarchy->version == 2)
		return file_exists("%s/cgroup.type", hierarchy->mount);
	return !file_exists("%s/release_agent", hierarchy->mount);
}

bool machine_is_container(const struct hierarchy *hierarchy)
{
	if (machine_pid_namespace())
		return true;
	if (is_in_namespace("/proc/self/ns/cgroup", FIRST_CGROUP_NAMESPACE))
		return true;
	return hierarchy_is_nested(hierarchy);
}

/* s390 always runs under one. The innermost is listed first. */
static char *s390_hypervisor(const char *root)
{
	static const char label[] = "VM00 Control Program:";
	auto_free char *text = file_read("%s/proc/sysinfo", root);

	if (!text)
		return NULL;
	char *name = strstr(text, label);

	if (!name)
		return strstr(text, "LPAR Number:") ? strdup("PR/SM") : NULL;
	name += strlen(label);
	name[strcspn(name, "\n")] = '\0';
	return strdup(text_trim(name));
}

/* A vendor that also sells real machines is known by its product. */
static char *firmware_hypervisor(const char *root)
{
	static const char *const signs[][3] = {
		{"sys_vendor", "QEMU", "QEMU"},
		{"sys_vendor", "Xen", "Xen"},
		{"sys_vendor", "VMware", "VMware, Inc."},
		{"sys_vendor", "Parallels", "Parallels"},
		{"sys_vendor", "innotek", "VirtualBox"},
		{"product_name", "VirtualBox", "VirtualBox"},
		{"product_name", "KVM", "KVM"},
		{"product_name", "Virtual Machine", "Hyper-V"},
	};

	for (size_t i = 0; i < COUNT_OF(signs); i++) {
		auto_free char *text = file_read("%s/sys/class/dmi/id/%s", root, signs[i][0]);

		if (text && starts_with(text, signs[i][1]))
			return strdup(signs[i][2]);
	}
	return NULL;
}

char *machine_hypervisor(const char *root)
{
	auto_free char *cpuinfo = file_read("%s/proc/cpuinfo", root);
	auto_free char *vendor = file_read("%s/sys/class/dmi/id/sys_vendor", root);
	auto_free char *clocks = file_read("%s" AVAILABLE_CLOCKSOURCES, root);
	char *name = file_read("%s/sys/hypervisor/type", root);

	if (name)
		return name;
	if (text_has_word(clocks, "kvm-clock", " "))
		return strdup("KVM");
	if (text_has_word(cpuinfo, "pSeries", " \n"))
		return strdup(strstr(cpuinfo, "qemu") ? "QEMU" : "PowerVM");
	if (text_has_word(cpuinfo, "hypervisor", " \n"))
		return strdup(vendor ? vendor : "unnamed");
	name = s390_hypervisor(root);
	if (name)
		return name;
	name = firmware_hypervisor(root);
	if (name)
		return name;
	return file_read("%s/proc/device-tree/hypervisor/compatible", root);
}

char *machine_clocksource(const char *root)
{
	return file_read("%s" CURRENT_CLOCKSOURCE, root);
}

char *machine_huge_pages(const char *root)
{
	auto_free char *text = file_read("%s/sys/kernel/mm/transparent_hugepage/enabled", root);
	const char *chosen = text ? strchr(text, '[') : NULL;

	return chosen ? strndup(chosen + 1, strcspn(chosen + 1, "]")) : NULL;
}

/* Numbered as in proc(5). */
enum column {
	COLUMN_IDLE = 4,
	COLUMN_IO_WAIT = 5,
	COLUMN_STEAL = 8
};

static int64_t column_ns(const char *stat, int cpu, enum column wanted)
{
	char label[32] = "cpu ";
	int64_t ticks = UNAVAILABLE;

	if (cpu >= 0)
		snprintf(label, sizeof(label), "\ncpu%d ", cpu);
	char *cursor = stat ? strstr(stat, label) : NULL;

	if (!cursor)
		return UNAVAILABLE;
	cursor += strlen(label);
	for (enum column column = 1; column <= wanted; column++) {
		const char *start = cursor;

		ticks = strtoll(start, &cursor, 10);
		if (cursor == start)
			return UNAVAILABLE;
	}
	return ticks * (NS_PER_S / sysconf(_SC_CLK_TCK));
}

int64_t machine_steal_ns(const char *stat, int cpu)
{
	return column_ns(stat, cpu, COLUMN_STEAL);
}

int64_t machine_idle_ns(const char *stat, int cpu)
{
	return count_sum(column_ns(stat, cpu, COLUMN_IDLE), column_ns(stat, cpu, COLUMN_IO_WAIT));
}

char *own_program(void)
{
	return realpath("/proc/self/exe", NULL);
}

/* A link has every permission, and so fails too. */
bool program_is_roots(const char *path)
{
	auto_free char *part = strdup(path);
	struct stat file;

	while (part) {
		char *slash = strrchr(part, '/');

		if (lstat(*part ? part : "/", &file) < 0)
			return false;
		if (file.st_uid != 0 || file.st_mode & (S_IWGRP | S_IWOTH))
			return false;
		if (!slash)
			return !*part;
		*slash = '\0';
	}
	return false;
}
