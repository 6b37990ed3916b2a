#include "doctor/doctor.h"
#include "unit.h"

#define CPU "sys/devices/system/cpu/"
#define CLOCKS "sys/devices/system/clocksource/clocksource0/"
#define HUGE_PAGES "sys/kernel/mm/transparent_hugepage/"
#define SETUP "sudo quietcore setup --worker-cpus 3"

static char *root;
static struct topology topology;
static struct doctor_request request;
static cpus_t *cpus, *load;

/* CPU 3 of a machine with no files, on which nothing is up. */
static int start(void **state)
{
	struct error error;

	(void)state;
	root = scratch_new();
	cpus = cpus_only(3);
	load = cpus_new();
	assert_int_equal(topology_synthetic(&topology, "l3:2 core:2 pu:2", &error), 0);
	topology.root = root;
	request = (struct doctor_request){
		.topology = &topology,
		.cpus = cpus,
		.load = load,
		.reserved = ANSWER_NO,
		.layout = {.has_cpus = true, .setup = SETUP},
	};
	return 0;
}

static int finish(void **state)
{
	(void)state;
	hwloc_bitmap_free(cpus);
	hwloc_bitmap_free(load);
	id_set_free(&request.steered_irqs);
	topology_free(&topology);
	scratch_free(&root);
	return 0;
}

static void put(const char *name, const char *text)
{
	scratch_put(root, name, text);
}

/* phrase is "fine", "unavailable", or a part of "SUMMARY | FIX$". */
static void expect(const char *check, const char *phrase)
{
	auto_doctor_report struct doctor_report report;

	doctor_examine(&request, &report);
	for_each_item(finding, &report) {
		if (!same_text(finding->check, check))
			continue;
		auto_free char *fix = finding_fix(finding);
		auto_free char *text = must_format("%s | %s$", finding->summary, fix);

		assert_contains(text, phrase);
		return;
	}
	assert_true(strings_have(&report.passed, check) ||
		    strings_have(&report.unavailable, check));
	assert_string_equal(strings_have(&report.passed, check) ? "fine" : "unavailable", phrase);
}

TEST(faults_come_worst_first_and_silence_is_never_fine)
{
	auto_strings struct strings names = {0};
	auto_doctor_report struct doctor_report report;

	put("proc/stat", "cpu  0\ncpu3 0 0 0 0 0 0 0 500");
	put("proc/uptime", "100.5 1");
	put("proc/cpuinfo", "flags : fpu hypervisor");
	put("proc/cmdline", "quiet rcu_nocbs=2-N ro");
	put(CLOCKS "current_clocksource", "hpet");
	put(CPU "cpu3/cpufreq/scaling_governor", "powersave");
	put("proc/sys/vm/stat_interval", "1");
	doctor_examine(&request, &report);
	for_each_item(finding, &report)
		strings_add(&names, "%s", finding->check);
	auto_free char *found = strings_join(&names, " ");
	auto_free char *fine = strings_join(&report.passed, " ");

	assert_string_equal(found, "partition steal-time smt-siblings virtualisation clocksource "
				   "governor nohz-full stat-interval");
	assert_string_equal(fine, "priorities last-level-cache rcu-nocbs");
}

TEST(fixes_go_through_whatever_made_the_partitions)
{
	put(CPU "cpu3/cpufreq/scaling_governor", "powersave");
	put("proc/sys/kernel/watchdog_cpumask", "0-7");
	expect("partition", "| " SETUP "$");
	expect("governor", "| " SETUP " --tune governor$");
	request.layout = (struct doctor_layout){.is_up = true, .has_cpus = true};
	expect("partition", "| sudo quietcore repair$");
	expect("smt-siblings", "teardown && sudo quietcore setup --worker-cpus 2-3$");
	expect("governor", "| echo performance | sudo tee /" CPU "cpu3/cpufreq/scaling_governor$");
	expect("watchdog", "| echo 0-2,4-7 | sudo tee /proc/sys/kernel/watchdog_cpumask$");
	request.layout.file = "/etc/it's here";
	expect("governor", "from the folder that holds it.$");
	request.layout.file_is_found = true;
	expect("governor", "in /etc/it's here. sudo quietcore apply '/etc/it'\\''s here'$");
	expect("smt-siblings", "Give CPUs 2-3 to a partition in /etc/it's here.");
}

TEST(a_quota_is_lifted_by_its_owner)
{
	put("proc/self/cgroup", "0::/a b/c");
	put("sys/fs/cgroup/a b/cpu.max", "5000 100000");
	expect("cpu-quota", "| echo max | sudo tee '/sys/fs/cgroup/a b/cpu.max'$");
	put("proc/self/cgroup", "3:cpu,cpuacct:/system.slice/a\\x2db.service");
	put("sys/fs/cgroup/cpu/system.slice/a\\x2db.service/cpu.cfs_quota_us", "5000");
	expect("cpu-quota", "set-property --runtime 'a\\x2db.service' CPUQuota=$");
	put("proc/self/cgroup", "0::/");
	expect("cpu-quota", "fine");
	put("sys/fs/cgroup/cpu.max", "5000 100000");
	expect("cpu-quota", "container's CPU limit");
}

TEST(each_kind_of_irq_has_its_own_advice)
{
	auto_free char *path = must_format("%s/proc/irq/9/smp_affinity_list", root);

	put("sys/kernel/irq/9/actions", "eth0");
	put("proc/irq/9/effective_affinity_list", "3");
	put("proc/irq/9/smp_affinity_list", "0-3");
	expect("irqs", "1 IRQ is delivered to these CPUs: 9 (eth0). | " SETUP "$");
	chmod(path, 0444);
	expect("irqs", "isolcpus=managed_irq,3 in it.$");
	remove(path);
	put("proc/irq/9/smp_affinity_list", "3");
	chmod(path, 0444);
	expect("irqs", "silent unless they do I/O.$");
	remove(path);
	put("proc/irq/9/smp_affinity_list", "0");
	expect("irqs", "until it next fires.$");
	id_set_add(&request.steered_irqs, 9);
	expect("irqs", "fine");
}

TEST(packet_steering)
{
	put("proc/net/dev", "Inter-|\n face |\n  eth0: 1 2");
	put("sys/class/net/eth0/queues/rx-0/rps_cpus", "07");
	put("sys/class/net/eth0/queues/tx-0/xps_cpus", "08");
	expect("rps", "fine");
	expect("xps", "fine");
	put("sys/class/net/eth0/queues/rx-1/rps_cpus", "0c");
	put("sys/class/net/eth0/queues/tx-1/xps_cpus", "0c");
	expect("rps", "eth0 rx-1. | " SETUP "$");
	expect("xps", "others: eth0 tx-1.");
}

TEST(only_a_machine_known_to_be_real_is_fine)
{
	static const char *const machines[][3] = {
		{"proc/cpuinfo", "Features\t: fp asimd", "unavailable"},
		{"proc/cpuinfo", "platform\t: PowerNV\n", "fine"},
		{"proc/cpuinfo", "platform\t: pSeries\n", "(PowerVM)"},
		{"proc/cpuinfo", "flags\t: fpu tsc", "fine"},
		{"sys/class/dmi/id/sys_vendor", "innotek GmbH", "(VirtualBox)"},
		{"proc/sysinfo", "LPAR Number:  2F\n", "(PR/SM)"},
		{"proc/sysinfo", "LPAR Number: 2F\nVM00 Control Program: KVM/Linux  \nVM",
		 "(KVM/Linux)"},
	};

	for (size_t i = 0; i < COUNT_OF(machines); i++) {
		put(machines[i][0], machines[i][1]);
		expect("virtualisation", machines[i][2]);
	}
}

TEST(real_time_limits_go_by_what_the_kernel_has)
{
	put("proc/sys/kernel/sched_rt_period_us", "1000000");
	put("proc/sys/kernel/sched_rt_runtime_us", "1000000");
	expect("rt-throttling", "fine");
	put("proc/sys/kernel/sched_rt_runtime_us", "900000");
	expect("rt-throttling", "withholds 100 ms of every 1");
	expect("fair-server", "unavailable");
	put("sys/kernel/debug/sched/fair_server/cpu3/runtime", "50000000");
	expect("fair-server", "may take 50");
	expect("rt-throttling", "unavailable");
	put("proc/kallsyms", "0 t fair_server_pick_task");
	expect("rt-throttling", "fine");
	put("proc/kallsyms", "0 t sched_rt_period_timer");
	expect("rt-throttling", "--tune rt-throttling$");
	put("sys/kernel/debug/sched/fair_server/cpu3/runtime", "0");
	expect("fair-server", "fine");
}

/* Each row changes one file, on top of those before it. */
TEST(each_setting_is_told_from_its_quiet_value)
{
	static const char *const rows[][4] = {
		{HUGE_PAGES "enabled", "always [madvise] never", "transparent-huge-pages",
		 "unavailable"},
		{HUGE_PAGES "defrag", "[always] defer", "transparent-huge-pages", "echo defer |"},
		{HUGE_PAGES "defrag", "always [madvise]", "transparent-huge-pages", "fine"},
		{HUGE_PAGES "khugepaged/scan_sleep_millisecs", "10000", "khugepaged",
		 "every 10000 ms"},
		{HUGE_PAGES "enabled", "always madvise [never]", "khugepaged", "fine"},
		{"proc/sys/vm/compaction_proactiveness", "20", "compaction", "is 20."},
		{"proc/sys/vm/compaction_proactiveness", "0", "compaction", "fine"},
		{"sys/kernel/mm/ksm/run", "1", "ksm", "is 1."},
		{"sys/kernel/mm/ksm/run", "2", "ksm", "fine"},
		{"proc/swaps", "Filename Type\n", "swap", "fine"},
		{"proc/swaps", "Filename Type\n/swap file\n", "swap", "Swap is on."},
		{"proc/sys/vm/stat_interval", "1", "stat-interval", "--tune stat-interval$"},
		{"sys/fs/cgroup/cpuset.cpus.isolated", "", "stat-interval", "| " SETUP "$"},
		{"sys/fs/cgroup/cpuset.cpus.isolated", "3", "stat-interval", "fine"},
		{CPU "cpufreq/boost", "1", "turbo", "boost is 1."},
		{CPU "intel_pstate/no_turbo", "1", "turbo", "fine"},
		{CPU "cpu3/power/pm_qos_resume_latency_us", "0", "idle-latency",
		 "--tune idle-latency$"},
		{CPU "cpu3/cpuidle/state0/latency", "1", "idle-latency", "fine"},
		{CPU "cpu3/cpuidle/state1/latency", "133", "idle-latency", "--tune idle-latency$"},
		{CPU "cpu3/cpuidle/state1/disable", "1", "idle-latency", "fine"},
		{"proc/irq/default_smp_affinity", "ff", "irqaffinity", "is ff."},
		{"proc/irq/default_smp_affinity", "f7", "irqaffinity", "fine"},
		{"run/tuned/tuned.pid", "70", "tuned", "unavailable"},
		{"proc/70/comm", "tuned", "tuned", "systemctl stop tuned$"},
		{"sys/kernel/sched_ext/state", "disabled", "sched-ext", "fine"},
		{"sys/kernel/sched_ext/state", "enabled", "sched-ext", "is loaded"},
		{"sys/kernel/rcu_normal", "0", "rcu-normal", "is 0."},
		{"proc/version", "Linux #1 SMP Debian", "preemption", "cannot be preempted"},
		{"proc/version", "Linux #1 SMP PREEMPT_RT x", "preemption", "fine"},
		{"proc/version", "Linux #1 SMP PREEMPT_DYNAMIC x", "preemption", "unavailable"},
		{"proc/cmdline", "preempt=none rcu_nocbs", "preemption", "mode is none"},
		{"sys/kernel/debug/sched/preempt", "full (lazy) ", "preemption", "fine"},
		{"proc/kallsyms", "0 t rcu_core", "rcu-nocbs", "CONFIG_RCU_NOCB_CPU"},
		{CPU "nohz_full", "", "rcu-nocbs", "rcu_nocbs=3 in it"},
		{"proc/cmdline", "rcu_nocbs=1-7:1/2", "rcu-nocbs", "fine"},
		{CLOCKS "current_clocksource", "hpet", "clocksource", "sudo dmesg"},
		{CLOCKS "available_clocksource", "tsc hpet ", "clocksource", "echo tsc |"},
		{"proc/cpuinfo", "flags\t: tsc", "tsc-watchdog", "tsc=nowatchdog in it"},
		{"proc/cmdline", "tsc=reliable", "tsc-watchdog", "fine"},
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		put(rows[i][0], rows[i][1]);
		expect(rows[i][2], rows[i][3]);
	}
}

TEST(a_load_on_the_same_cache)
{
	cpus_add(load, 4);
	expect("last-level-cache", "fine");
	cpus_add(load, 1);
	expect("last-level-cache", "on CPU 1. | Give the load some of CPUs 4-7, with --load-cpus.");
}

/* With tsc=unstable, for one, it stops all the same. */
TEST(a_copy_does_not_show_that_the_tick_has_stopped)
{
	put(CPU "nohz_full", "3");
	cpus_add(topology.nohz_full, 3);
	put("proc/cpuinfo", "flags\t: tsc");
	put(CLOCKS "available_clocksource", "hpet ");
	expect("tick", "unavailable");
	expect("nohz-full", "fine");
	put("proc/cmdline", "nohz_full=3 nohz=off");
	expect("tick", "Boot without nohz=off");
}

#define FRESH(test) cmocka_unit_test_setup_teardown(test, start, finish)
RUN_TESTS(FRESH(faults_come_worst_first_and_silence_is_never_fine),
	  FRESH(fixes_go_through_whatever_made_the_partitions),
	  FRESH(a_quota_is_lifted_by_its_owner), FRESH(each_kind_of_irq_has_its_own_advice),
	  FRESH(packet_steering), FRESH(only_a_machine_known_to_be_real_is_fine),
	  FRESH(real_time_limits_go_by_what_the_kernel_has),
	  FRESH(each_setting_is_told_from_its_quiet_value), FRESH(a_load_on_the_same_cache),
	  FRESH(a_copy_does_not_show_that_the_tick_has_stopped))
