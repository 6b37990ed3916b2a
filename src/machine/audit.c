#include "machine/audit.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "machine/describe.h"
#include "machine/irqbalance.h"
#include "machine/irqs.h"
#include "machine/settings.h"

#define IRQS_NAMED 6
#define NOTABLE_STEAL 0.001

enum diagnosis {
	UNKNOWN,
	FINE,
	FOUND
};

struct patient {
	const struct topology *topology;
	const char *root;
	const cpus_t *cpus;
	char *list; /* cpus, as text */
	bool reserved;
};

static enum diagnosis found(struct finding *finding, char *summary, char *fix)
{
	finding->summary = summary;
	finding->fix = fix;
	return FOUND;
}

static char *setup_command(const struct patient *patient, const char *tune)
{
	return must_format("sudo quietcore setup --worker-cpus %s%s%s", patient->list,
			   tune ? " --tune " : "", tune ?: "");
}

/* For the checks that are named after a tune. */
static enum diagnosis check_tune(const struct patient *patient, struct finding *finding)
{
	struct tune_reading reading;

	switch (tune_examine(patient->root, setting_named(finding->check), patient->cpus,
			     &reading)) {
	case TUNE_UNAVAILABLE:
		return UNKNOWN;
	case TUNE_IN_FORCE:
		return FINE;
	case TUNE_OFF:
		break;
	}
	return found(finding, must_format("%s is %s.", reading.path, reading.value),
		     setup_command(patient, finding->check));
}

static enum diagnosis check_partition(const struct patient *patient, struct finding *finding)
{
	if (patient->reserved)
		return FINE;
	return found(finding, must_format("No partition reserves CPUs %s.", patient->list),
		     setup_command(patient, NULL));
}

static enum diagnosis check_siblings(const struct patient *patient, struct finding *finding)
{
	auto_cpus cpus_t *cores = cpus_new();

	for_each_cpu(cpu, patient->cpus)
		hwloc_bitmap_or(cores, cores, topology_core_of(patient->topology, cpu)->cpus);
	auto_cpus cpus_t *siblings = cpus_without(cores, patient->cpus);

	if (cpus_empty(siblings))
		return FINE;
	return found(finding,
		     must_format("CPUs %s share a physical core with them, and run other work.",
				 CPUS_TEXT(siblings)),
		     must_format("sudo quietcore setup --worker-cpus %s", CPUS_TEXT(cores)));
}

static enum diagnosis check_irqs(const struct patient *patient, struct finding *finding)
{
	auto_notes struct notes names = {0};
	auto_irqs struct irqs irqs;
	size_t count = 0;

	irqs_read(patient->root, &irqs);
	for_each_item(irq, &irqs) {
		auto_cpus cpus_t *effective = irq_effective_cpus(patient->root, irq->number);

		if (*irq->name && hwloc_bitmap_intersects(effective ?: irq->cpus, patient->cpus) &&
		    count++ < IRQS_NAMED)
			notes_add(&names, "%d (%s)", irq->number, irq->name);
	}
	if (!count)
		return irqs.count ? FINE : UNKNOWN;
	auto_free char *list = notes_join(&names, ", ");

	return found(finding,
		     must_format("%zu IRQ%s delivered to these CPUs: %s%s.", count,
				 count == 1 ? " is" : "s are", list,
				 count > IRQS_NAMED ? " and more" : ""),
		     patient->reserved
			     ? must_format("boot with isolcpus=managed_irq,%s (an idle IRQ that "
					   "setup moved shows here until it next fires)",
					   patient->list)
			     : setup_command(patient, NULL));
}

static enum diagnosis check_irqbalance(const struct patient *patient, struct finding *finding)
{
	if (*patient->root)
		return UNKNOWN;
	if (!irqbalance_threatens(patient->cpus, true))
		return FINE;
	return found(finding,
		     must_copy("irqbalance is running, and is not known to avoid these CPUs."),
		     must_format(IRQBALANCE_FIX, patient->list));
}

static enum diagnosis check_nohz_full(const struct patient *patient, struct finding *finding)
{
	if (hwloc_bitmap_isincluded(patient->cpus, patient->topology->nohz_full))
		return FINE;
	return found(finding, must_copy("The scheduler's tick runs on these CPUs."),
		     must_format("boot with nohz_full=%s%s", patient->list,
				 file_exists("%s/sys/devices/system/cpu/nohz_full", patient->root)
					 ? ""
					 : ", on a kernel with CONFIG_NO_HZ_FULL"));
}

static enum diagnosis check_rcu_nocbs(const struct patient *patient, struct finding *finding)
{
	auto_free char *arguments = file_read("%s/proc/cmdline", patient->root);
	char *value = arguments ? strstr(arguments, "rcu_nocbs=") : NULL;

	if (!arguments)
		return UNKNOWN;
	if (value) {
		value += strlen("rcu_nocbs=");
		value[strcspn(value, " ")] = '\0';
	}
	auto_cpus cpus_t *offloaded = cpus_from_list(value) ?: cpus_new();

	hwloc_bitmap_or(offloaded, offloaded, patient->topology->nohz_full); /* which implies it */
	if (same_text(value, "all") || hwloc_bitmap_isincluded(patient->cpus, offloaded))
		return FINE;
	return found(finding, must_copy("RCU callbacks run on these CPUs."),
		     must_format("boot with rcu_nocbs=%s", patient->list));
}

static enum diagnosis check_watchdog(const struct patient *patient, struct finding *finding)
{
	auto_free char *enabled = file_read("%s/proc/sys/kernel/watchdog", patient->root);

	if (same_text(enabled, "0"))
		return FINE;
	return check_tune(patient, finding);
}

static enum diagnosis check_idle_latency(const struct patient *patient, struct finding *finding)
{
	auto_free char *driver =
		file_read("%s/sys/devices/system/cpu/cpuidle/current_driver", patient->root);

	if (same_text(driver, "none"))
		return FINE;
	return check_tune(patient, finding);
}

static enum diagnosis check_clocksource(const struct patient *patient, struct finding *finding)
{
	auto_free char *source = machine_clocksource(patient->root);

	if (!source)
		return UNKNOWN;
	if (!text_has_word("hpet acpi_pm jiffies refined-jiffies pit", source, " "))
		return FINE;
	return found(finding, must_format("The clocksource is %s.", source),
		     must_copy("boot with clocksource=tsc, after checking with 'dmesg | grep -i "
			       "tsc' that the TSC is stable"));
}

static enum diagnosis check_huge_pages(const struct patient *patient, struct finding *finding)
{
	auto_free char *mode = machine_huge_pages(patient->root);

	if (!same_text(mode, "always"))
		return mode ? FINE : UNKNOWN;
	return found(
		finding, must_copy("Transparent huge pages are always on."),
		must_copy("echo madvise | sudo tee /sys/kernel/mm/transparent_hugepage/enabled"));
}

/* A quota on any group above ours binds too. */
static enum diagnosis check_quota_along(const struct patient *patient, const char *mount,
					char *group, const char *file, const char *unlimited,
					struct finding *finding)
{
	for (char *slash = group + strlen(group); slash; slash = strrchr(group, '/')) {
		*slash = '\0';
		auto_free char *quota = file_read("%s%s%s/%s", patient->root, mount, group, file);

		if (quota && !starts_with(quota, unlimited))
			return found(finding,
				     must_format("This process has a CPU quota: %s%s/%s is %s.",
						 mount, group, file, quota),
				     must_format("echo %s | sudo tee '%s%s/%s'", unlimited, mount,
						 group, file));
	}
	return FINE;
}

static enum diagnosis check_quota(const struct patient *patient, struct finding *finding)
{
	auto_free char *groups = file_read("%s/proc/self/cgroup", patient->root);

	if (!groups)
		return UNKNOWN;
	for_each_line(line, groups) {
		char *group = strstr(line, ":/");

		if (!group)
			continue;
		*group++ = '\0';
		if (same_text(line, "0:") && check_quota_along(patient, "/sys/fs/cgroup", group,
							       "cpu.max", "max", finding) == FOUND)
			return FOUND;
		if (text_has_word(line, "cpu", ":,") &&
		    check_quota_along(patient, "/sys/fs/cgroup/cpu", group, "cpu.cfs_quota_us",
				      "-1", finding) == FOUND)
			return FOUND;
	}
	return FINE;
}

static enum diagnosis check_virtualisation(const struct patient *patient, struct finding *finding)
{
	auto_free char *hypervisor = machine_hypervisor(patient->root);

	if (!hypervisor)
		return file_exists("%s/proc/cpuinfo", patient->root) ? FINE : UNKNOWN;
	return found(finding, must_format("This is a virtual machine (%s).", hypervisor),
		     must_copy("on the host, give each vCPU an isolated core: virsh vcpupin DOMAIN "
			       "VCPU HOST_CPU; in a cloud, choose dedicated cores"));
}

static enum diagnosis check_steal(const struct patient *patient, struct finding *finding)
{
	auto_free char *stat = file_read("%s/proc/stat", patient->root);
	int64_t uptime, most = UNAVAILABLE;

	for_each_cpu(cpu, patient->cpus) {
		int64_t stolen = machine_steal_ns(stat, cpu);

		most = MAX(most, stolen);
	}
	if (most < 0 || !file_read_number(&uptime, "%s/proc/uptime", patient->root))
		return UNKNOWN;
	double share = (double)most / 1e9 / (double)MAX(uptime, 1);

	if (share < NOTABLE_STEAL)
		return FINE;
	return found(finding,
		     must_format("The hypervisor has taken %s%% of a CPU's time since boot.",
				 FIGURE_TEXT(100 * share)),
		     must_copy("on the host, stop sharing these cores: virsh vcpupin DOMAIN VCPU "
			       "HOST_CPU; in a cloud, choose dedicated cores"));
}

/* Worst first. */
static const struct check {
	const char *name;
	enum severity severity;
	enum diagnosis (*run)(const struct patient *patient, struct finding *finding);
	const char *effect;
} checks[] = {
	{"cpu-quota", SEVERITY_HIGH, check_quota,
	 "Once the quota is spent, every thread stops for the rest of the period: tens of "
	 "milliseconds."},
	{"partition", SEVERITY_HIGH, check_partition,
	 "Any task can take a time slice there: milliseconds."},
	{"steal-time", SEVERITY_HIGH, check_steal,
	 "The whole CPU stops, for up to milliseconds, and nothing in this machine can prevent "
	 "it."},
	{"smt-siblings", SEVERITY_HIGH, check_siblings,
	 "A busy sibling takes execution units and cache, and slows the worker by tens of "
	 "percent."},
	{"irqbalance", SEVERITY_HIGH, check_irqbalance, "It can move interrupts back at any time."},
	{"irqs", SEVERITY_MEDIUM, check_irqs,
	 "Each interrupt costs microseconds, and its softirq work up to milliseconds."},
	{"virtualisation", SEVERITY_MEDIUM, check_virtualisation,
	 "The host's own ticks and tasks stall the CPU unseen, for microseconds to milliseconds."},
	{"clocksource", SEVERITY_MEDIUM, check_clocksource,
	 "Reading the time takes a system call and a device access: about a microsecond."},
	{"governor", SEVERITY_MEDIUM, check_tune,
	 "The clock speed drops when the CPU rests, and takes up to milliseconds to return."},
	{"idle-latency", SEVERITY_MEDIUM, check_idle_latency,
	 "Waking from a deep idle state takes tens to hundreds of microseconds."},
	{"nohz-full", SEVERITY_MEDIUM, check_nohz_full,
	 "A stall of some microseconds, 100 to 1,000 times a second."},
	{"transparent-huge-pages", SEVERITY_MEDIUM, check_huge_pages,
	 "A page fault can wait for compaction, for milliseconds."},
	{"numa-balancing", SEVERITY_MEDIUM, check_tune,
	 "Memory that is not bound to a node takes page faults and is moved: microseconds to "
	 "milliseconds."},
	{"rt-throttling", SEVERITY_LOW, check_tune,
	 "A SCHED_FIFO thread that never sleeps is stopped for 50 ms a second, by default. No "
	 "other thread is affected."},
	{"rcu-nocbs", SEVERITY_LOW, check_rcu_nocbs,
	 "After system calls that free kernel objects, a softirq takes tens of microseconds."},
	{"watchdog", SEVERITY_LOW, check_watchdog,
	 "A timer and a switch every four seconds: some microseconds."},
	{"stat-interval", SEVERITY_LOW, check_tune,
	 "A kernel worker updates memory statistics that often: some microseconds."},
	{"mce", SEVERITY_LOW, check_tune,
	 "Polling for machine checks stalls each CPU that often, for up to hundreds of "
	 "microseconds."},
};

void audit_run(const struct topology *topology, const cpus_t *cpus, bool reserved,
	       struct audit *audit)
{
	auto_free char *list = cpus_to_list(cpus);
	struct patient patient = {topology, topology->root, cpus, list, reserved};

	*audit = (struct audit){0};
	for (const struct check *check = checks; check < checks + COUNT_OF(checks); check++) {
		struct finding finding = {check->name, check->severity, .effect = check->effect};
		enum diagnosis diagnosis = check->run(&patient, &finding);

		if (diagnosis == FOUND)
			*LIST_ADD(audit) = finding;
		else
			notes_add(diagnosis == FINE ? &audit->passed : &audit->unavailable, "%s",
				  check->name);
	}
}

void audit_free(struct audit *audit)
{
	for_each_item(finding, audit) {
		free(finding->summary);
		free(finding->fix);
	}
	free(audit->items);
	notes_free(&audit->passed);
	notes_free(&audit->unavailable);
}

const char *severity_name(enum severity severity)
{
	static const char *const names[] = {"high", "medium", "low"};

	return names[severity];
}
