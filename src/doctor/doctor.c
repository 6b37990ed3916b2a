#include "doctor/doctor.h"

#include "base/alloc.h"
#include "base/file.h"
#include "control/placing.h"
#include "spec/steering.h"

/* Worst first. One that has a tune is named after it. */
static const struct check {
	const char *name;
	enum severity severity;
	doctor_check *run;
	const char *effect;
} checks[] = {
	{"cpu-quota", SEVERITY_HIGH, check_quota,
	 "Once the quota is spent, every ordinary thread stops for the rest of the period: tens of "
	 "milliseconds."},
	{"partition", SEVERITY_HIGH, check_partition,
	 "Any task can take a time slice there: milliseconds."},
	{"priorities", SEVERITY_HIGH, check_priorities,
	 "Whatever is starved waits until that thread sleeps: for most of each second, or for "
	 "good."},
	{"steal-time", SEVERITY_HIGH, check_steal,
	 "The whole CPU stops, for up to milliseconds, and nothing in this machine can prevent "
	 "it."},
	{"smt-siblings", SEVERITY_HIGH, check_siblings,
	 "A busy sibling takes execution units and cache, and slows the worker by tens of "
	 "percent."},
	{"irqbalance", SEVERITY_HIGH, check_irqbalance, "It can move interrupts back at any time."},
	{"smi", SEVERITY_HIGH, check_smis,
	 "Every CPU stops, unseen by the kernel, for tens of microseconds to milliseconds."},
	{"irqs", SEVERITY_MEDIUM, check_irqs,
	 "Each interrupt costs microseconds, and its softirq work up to milliseconds."},
	{"rps", SEVERITY_MEDIUM, check_rps,
	 "Each batch of anyone's packets costs an IPI and a softirq: up to milliseconds."},
	{"tuned", SEVERITY_MEDIUM, check_tuned,
	 "Its profile can move threads and IRQs, and rewrite the settings that tunes change."},
	{"sched-ext", SEVERITY_MEDIUM, check_sched_ext,
	 "A BPF program decides when ordinary threads run, and whether the tick may stop."},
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
	{"tick", SEVERITY_MEDIUM, check_tick,
	 "A stall of some microseconds, 100 to 1,000 times a second."},
	{"transparent-huge-pages", SEVERITY_MEDIUM, check_huge_pages,
	 "A page fault can wait for compaction, for milliseconds."},
	{"numa-balancing", SEVERITY_MEDIUM, check_tune,
	 "Memory that is not bound to a node takes page faults and is moved: microseconds to "
	 "milliseconds."},
	{"unlocked-memory", SEVERITY_MEDIUM, check_locked_memory,
	 "A page that is new, or was evicted, costs a fault: microseconds, or a read from disk."},
	{"swap", SEVERITY_MEDIUM, check_swap,
	 "When memory is short, a page that is not locked may have to be read back: up to "
	 "milliseconds."},
	{"last-level-cache", SEVERITY_MEDIUM, check_cache,
	 "The load evicts the worker's data, and each miss costs about 100 nanoseconds."},
	{"rt-throttling", SEVERITY_LOW, check_rt_throttling,
	 "A real-time thread that never sleeps is stopped for that long. No other thread is "
	 "affected."},
	{"fair-server", SEVERITY_LOW, check_fair_server,
	 "A real-time thread that never sleeps is stopped for up to that long, but only while an "
	 "ordinary task waits on its CPU."},
	{"preemption", SEVERITY_LOW, check_preemption,
	 "A thread that wakes waits for kernel work on its CPU to yield: up to milliseconds. One "
	 "that never sleeps is not affected."},
	{"turbo", SEVERITY_LOW, check_turbo,
	 "The clock speed follows heat and the other cores' work, so timings vary. Without turbo, "
	 "every core is slower."},
	{"irqaffinity", SEVERITY_LOW, check_irqaffinity,
	 "A device that starts later can interrupt these CPUs."},
	{"xps", SEVERITY_LOW, check_xps,
	 "A worker that sends packets can wait for the queue's lock, and send others' packets."},
	{"rcu-nocbs", SEVERITY_LOW, check_rcu_nocbs,
	 "After system calls that free kernel objects, a softirq takes tens of microseconds."},
	{"rcu-normal", SEVERITY_LOW, check_rcu_normal,
	 "An expedited grace period, as when a network device or a mount goes, interrupts busy "
	 "CPUs: some microseconds."},
	{"khugepaged", SEVERITY_LOW, check_khugepaged,
	 "Each merge interrupts every CPU for microseconds, and holds up the owner's page faults."},
	{"compaction", SEVERITY_LOW, check_compaction,
	 "Pages are moved in the background, and a thread that touches one waits: microseconds."},
	{"ksm", SEVERITY_LOW, check_ksm,
	 "A write to a merged page costs a fault and a copy. Only programs that ask for merging, "
	 "such as QEMU, are affected."},
	{"watchdog", SEVERITY_LOW, check_watchdog,
	 "A timer and a switch every four seconds: some microseconds."},
	{"tsc-watchdog", SEVERITY_LOW, check_tsc_watchdog,
	 "Twice a second, one CPU is interrupted for some microseconds."},
	{"stat-interval", SEVERITY_LOW, check_stat_interval,
	 "A kernel worker updates memory statistics at each interval: some microseconds."},
	{"mce", SEVERITY_LOW, check_tune,
	 "Polling for machine checks stalls each CPU that often, for up to hundreds of "
	 "microseconds."},
};

static void run_checks(const struct doctor_context *context, struct doctor_report *report)
{
	for (const struct check *check = checks; check < checks + COUNT_OF(checks); check++) {
		struct finding finding = {check->name, check->severity, .effect = check->effect};
		enum diagnosis diagnosis = check->run(context, &finding);

		if (diagnosis == FOUND)
			*LIST_ADD(report) = finding;
		else
			strings_add(diagnosis == FINE ? &report->passed : &report->unavailable,
				    "%s", check->name);
	}
}

void doctor_examine(const struct doctor_request *request, struct doctor_report *report)
{
	const struct topology *topology = request->topology;
	auto_tasks_on_cpus struct tasks_on_cpus confined = {0};
	auto_kernel struct kernel kernel;
	struct doctor_context context = {
		.request = request,
		.topology = topology,
		.root = topology->root,
		.cpus = request->cpus,
		.kernel = &kernel,
		.confined = &confined,
		.boot_line = &report->boot_line,
		.ticks = &report->ticks,
	};

	*report = (struct doctor_report){0};
	kernel_read(topology->root, topology->online, &kernel);
	/* Every thread is confined to the whole machine. */
	if (!*topology->root && !cpus_within(topology->online, request->cpus))
		tasks_confined_to(request->cpus, &confined);
	boot_line_make(topology, &kernel, request->cpus, &report->boot_line);
	ticks_examine(topology, &kernel, request->cpus, &report->ticks);
	run_checks(&context, report);
}

void doctor_report_free(struct doctor_report *report)
{
	for_each_item(finding, report) {
		free(finding->summary);
		free(finding->advice);
		free(finding->command);
	}
	free(report->items);
	strings_free(&report->passed);
	strings_free(&report->unavailable);
	boot_line_free(&report->boot_line);
	ticks_free(&report->ticks);
}

const char *severity_name(enum severity severity)
{
	static const char *const names[] = {"high", "medium", "low"};

	return names[severity];
}

char *finding_fix(const struct finding *finding)
{
	if (finding->advice && finding->command)
		return must_format("%s %s", finding->advice, finding->command);
	return must_copy(finding->advice ? finding->advice : finding->command);
}

static cpus_t *cpus_of(const struct spec *spec, bool for_load)
{
	cpus_t *cpus = cpus_new();

	for_each_item(partition, spec)
		if (partition_is_load(partition) == for_load)
			cpus_add_all(cpus, partition->cpus);
	return cpus;
}

static int open_machine(const struct doctor_options *options, struct preview *preview,
			struct error *error)
{
	if (options->sysroot || options->config)
		return preview_open(preview, options->sysroot, error);
	return preview_open_gently(preview, error);
}

/* The file's; else what is up; else what setup would make, which may be nothing. */
static const struct spec *choose_spec(struct preview *preview, const struct doctor_options *options,
				      struct error *error)
{
	struct spec_flags flags = SPEC_FLAGS_DEFAULTS;
	struct error ignored;

	if (options->config) {
		if (preview_place_file(preview, options->config, error) < 0)
			return NULL;
		return &preview->spec;
	}
	if (preview->state.recorded.in_force.count)
		return &preview->state.recorded.in_force;
	flags.scope = ISOLATION_AFFINITY;
	flags.worker_cpus = options->cpus;
	if (preview_place(preview, &flags, &ignored) < 0) {
		spec_free(&preview->spec);
		preview->spec = (struct spec){0};
	}
	return &preview->spec;
}

/* Those of the partitions that are not for a load; else the loads'; else all. */
static cpus_t *default_cpus(const struct topology *topology, const struct spec *spec)
{
	for (int for_load = 0; for_load <= 1; for_load++) {
		auto_cpus cpus_t *cpus = cpus_of(spec, for_load);

		cpus_keep_only(cpus, topology->online);
		if (!cpus_empty(cpus))
			return TAKE(cpus);
	}
	return cpus_copy(topology->online);
}

static enum answer is_reserved(const struct preview *preview, const cpus_t *cpus)
{
	const char *root = preview->topology.root;

	if (!*root) {
		auto_cpus cpus_t *reserved = preview_reserved_now(preview);

		return cpus_within(cpus, reserved) ? ANSWER_YES : ANSWER_NO;
	}
	/* In a copy of a machine: the root cgroup of v2 lacks the CPUs of every partition. */
	auto_free char *list = file_read("%s/sys/fs/cgroup/cpuset.cpus.effective", root);
	auto_cpus cpus_t *shared = cpus_from_list(list);

	if (!shared)
		return ANSWER_UNKNOWN;
	return cpus_overlap(cpus, shared) ? ANSWER_NO : ANSWER_YES;
}

/* Partitions of adopt or --isolate, which neither a file nor setup's flags account for. */
static bool has_extras(const struct spec *spec)
{
	for_each_item(partition, spec)
		if (partition->owner.tid || partition->adoption.by_command)
			return true;
	return false;
}

/* setup adds a tune only if it is given the layout that is up. NULL if it did not make that. */
static char *repeat_setup(const struct spec *spec)
{
	const struct partition *worker = spec_find(spec, WORKER_NAME);
	const struct partition *load = spec_find(spec, LOAD_NAME);

	if (!worker || spec->file || has_extras(spec))
		return NULL;
	auto_free char *worker_list = cpus_to_list(worker->cpus);
	auto_free char *load_list = load ? cpus_to_list(load->cpus) : must_copy(NO_LOAD);
	const char *scope = worker->machine.scope == ISOLATION_OWN ? " --scope own" : "";

	if (load && load->shares_housekeeping && !load->named_cpus)
		return must_format("sudo quietcore setup --worker-cpus %s%s", worker_list, scope);
	return must_format("sudo quietcore setup --worker-cpus %s --load-cpus %s%s", worker_list,
			   load_list, scope);
}

static char *setup_command(const struct spec *spec, bool is_up, const cpus_t *cpus)
{
	auto_free char *list = cpus_to_list(cpus);

	if (is_up)
		return repeat_setup(spec);
	return must_format("sudo quietcore setup --worker-cpus %s", list);
}

static void find_steered_irqs(const char *root, const struct spec *spec, struct id_set *steered)
{
	auto_irqs struct irqs irqs;

	irqs_read(root, &irqs);
	steering_find_devices(root, spec, &irqs);
	for_each_item(irq, &irqs)
		if (partition_steering(spec, irq))
			id_set_add(steered, irq->number);
}

/* Without a partition, the scheduler could run us on the very CPUs that we watch. */
static void avoid_cpus(const cpus_t *cpus)
{
	auto_cpus cpus_t *ours = task_affinity(0);

	if (!ours || !cpus_overlap(ours, cpus) || cpus_within(ours, cpus))
		return;
	cpus_remove_all(ours, cpus);
	task_set_affinity(0, ours);
}

static void examine(const struct preview *preview, const struct spec *spec, const cpus_t *cpus,
		    struct doctor_report *report)
{
	bool is_up = spec == &preview->state.recorded.in_force;
	auto_cpus cpus_t *workers = cpus_of(spec, false);
	auto_cpus cpus_t *load = cpus_of(spec, true);
	auto_free char *setup = setup_command(spec, is_up, cpus);
	auto_id_set struct id_set steered = {0};
	struct doctor_layout layout = {
		.is_up = is_up,
		.has_cpus = cpus_within(cpus, workers),
		.has_own_scope = spec_scope(spec) == ISOLATION_OWN,
		.file = has_extras(spec) ? NULL : spec->file,
		/* The name is stored as it was typed, in some other folder. */
		.file_is_found = spec->file && (!is_up || *spec->file == '/'),
		.setup = setup,
	};

	find_steered_irqs(preview->topology.root, spec, &steered);
	struct doctor_request request = {
		.topology = &preview->topology,
		.cpus = cpus,
		.load = load,
		.reserved = is_reserved(preview, cpus),
		.steered_irqs = steered,
		.layout = layout,
		.spec = spec,
	};

	doctor_examine(&request, report);
}

cpus_t *doctor_run(const struct doctor_options *options, struct doctor_report *report,
		   struct error *error)
{
	auto_preview struct preview preview = PREVIEW_EMPTY;
	cpus_t *cpus;

	if (open_machine(options, &preview, error) < 0)
		return NULL;
	const struct spec *spec = choose_spec(&preview, options, error);

	if (!spec)
		return NULL;
	if (options->cpus)
		cpus = topology_parse_cpus(&preview.topology, "--cpus", options->cpus, error);
	else
		cpus = default_cpus(&preview.topology, spec);
	if (!cpus)
		return NULL;
	if (!*preview.topology.root)
		avoid_cpus(cpus);
	examine(&preview, spec, cpus, report);
	return cpus;
}
