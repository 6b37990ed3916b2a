#include "machine/settings.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "machine/huge_pages.h"

static const char *const type_names[VALUE_TYPE_COUNT] = {
	[VALUE_TEXT] = "text",
	[VALUE_LIST] = "list",
	[VALUE_MASK] = "mask",
	[VALUE_REQUESTED_MASK] = "requested-mask",
	[VALUE_FILE] = "file",
	[VALUE_PAGES] = "pages",
	[VALUE_MEMORY_SWITCH] = "memory-switch",
};

const char *value_type_name(enum value_type type)
{
	return type_names[type];
}

enum value_type value_type_named(const char *name)
{
	for (enum value_type type = 0; type < VALUE_TYPE_COUNT; type++)
		if (same_text(name, type_names[type]))
			return type;
	return VALUE_TEXT;
}

char *value_read(const char *path, enum value_type type, struct error *error)
{
	const char *suffix = "";

	if (type == VALUE_REQUESTED_MASK && file_exists("%s_requested", path))
		suffix = "_requested";
	auto_free char *value = file_read("%s%s", path, suffix);

	if (!value && errno == ENOENT && type == VALUE_FILE)
		value = strdup("");
	if (!value)
		error_set(error, false, errno, "cannot read %s", path);
	else if (type == VALUE_PAGES)
		return must_format("%lld", strtoll(value, NULL, 10) - huge_pool_surplus(path));
	else if (type == VALUE_MEMORY_SWITCH)
		return must_copy(text_has_word(value, "memory", " ") ? MEMORY_ON : MEMORY_OFF);
	return TAKE(value);
}

bool value_is_gone(const struct error *error)
{
	return error->code == ENOENT || error->code == ENODEV;
}

bool value_equal(enum value_type type, const char *left, const char *right, const cpus_t *within)
{
	auto_cpus cpus_t *left_cpus = value_to_cpus(type, left);
	auto_cpus cpus_t *right_cpus = value_to_cpus(type, right);

	if (!left_cpus || !right_cpus)
		return same_text(left, right);
	if (within) {
		cpus_keep_only(left_cpus, within);
		cpus_keep_only(right_cpus, within);
	}
	return cpus_equal(left_cpus, right_cpus);
}

cpus_t *value_to_cpus(enum value_type type, const char *value)
{
	if (type != VALUE_LIST && type != VALUE_MASK && type != VALUE_REQUESTED_MASK)
		return NULL;
	if (type == VALUE_LIST)
		return cpus_from_list(value);
	return cpus_from_mask(value);
}

char *value_from_cpus(enum value_type type, const cpus_t *cpus)
{
	if (type == VALUE_LIST)
		return cpus_to_list(cpus);
	return cpus_to_mask(cpus);
}

#define CPU_FOLDER "/sys/devices/system/cpu/cpu"

const struct setting settings[] = {
	{
		.name = "default IRQ affinity",
		.use = USE_MACHINE_SCOPE,
		.path = DEFAULT_IRQ_AFFINITY,
		.type = VALUE_MASK,
		.rule = RULE_AVOID_CPUS,
	},
	{
		.name = "unbound workqueues",
		.use = USE_MACHINE_SCOPE,
		.path = "/sys/devices/virtual/workqueue/cpumask",
		.type = VALUE_REQUESTED_MASK,
		.rule = RULE_AVOID_CPUS,
	},
	{
		.name = "receive packet steering",
		.use = USE_MACHINE_SCOPE,
		.path = "/sys/class/net/*/queues/rx-*/rps_cpus",
		.type = VALUE_MASK,
		.rule = RULE_AVOID_CPUS,
	},
	{
		.name = "perf_event_paranoid",
		.use = USE_PERF_PARANOID,
		.path = "/proc/sys/kernel/perf_event_paranoid",
		.rule = RULE_AT_MOST,
	},
	{
		.name = "watchdog",
		.use = USE_FREE_TUNE,
		.path = "/proc/sys/kernel/watchdog_cpumask",
		.type = VALUE_LIST,
		.rule = RULE_AVOID_CPUS,
	},
	{
		.name = TUNE_PRESSURE,
		.use = USE_FREE_TUNE,
	},
	{
		.name = "stat-interval",
		.use = USE_TUNE,
		.path = "/proc/sys/vm/stat_interval",
		.rule = RULE_AT_LEAST,
		.value = "120",
	},
	{
		/*
		 * The governor changes this too, and may not change it back. It cannot be written
		 * under that governor, so it is set first, and restored last.
		 */
		.name = "governor",
		.use = USE_TUNE,
		.path = CPU_FOLDER,
		.cpu_file = "cpufreq/energy_performance_preference",
		.value = "performance",
		.reading_interrupts = true,
	},
	{
		.name = "governor",
		.use = USE_TUNE,
		.path = CPU_FOLDER,
		.cpu_file = "cpufreq/scaling_governor",
		.value = "performance",
	},
	{
		.name = "idle-latency",
		.use = USE_TUNE,
		.path = CPU_FOLDER,
		.cpu_file = "power/pm_qos_resume_latency_us",
		.value = "n/a", /* tolerates no latency at all; 0 would mean no limit */
	},
	{
		.name = "numa-balancing",
		.use = USE_TUNE,
		.path = "/proc/sys/kernel/numa_balancing",
		.value = "0",
	},
	{
		.name = "mce",
		.use = USE_TUNE,
		.path = "/sys/devices/system/machinecheck/machinecheck0/check_interval",
		.value = "0",
	},
	{
		.name = "rcu-normal",
		.use = USE_TUNE,
		.path = "/sys/kernel/rcu_normal",
		.value = "1",
	},
	{
		.name = "khugepaged",
		.use = USE_TUNE,
		.path = "/sys/kernel/mm/transparent_hugepage/khugepaged/scan_sleep_millisecs",
		.rule = RULE_AT_LEAST,
		.value = "86400000",
	},
	{
		.name = TUNE_DRAIN_TIMERS,
		.use = USE_TUNE,
	},
	{
		.name = TUNE_CYCLE_CPUS,
		.use = USE_TUNE_BY_NAME,
	},
	{
		.name = "compaction",
		.use = USE_TUNE_BY_NAME,
		.path = "/proc/sys/vm/compaction_proactiveness",
		.value = "0",
	},
	{
		.name = "ksm",
		.use = USE_TUNE_BY_NAME,
		.path = "/sys/kernel/mm/ksm/run",
		.value = "0",
	},
	{
		.name = "turbo",
		.use = USE_TUNE_BY_NAME,
		.path = "/sys/devices/system/cpu/intel_pstate/no_turbo",
		.value = "1",
	},
	{
		.name = "turbo",
		.use = USE_TUNE_BY_NAME,
		.path = "/sys/devices/system/cpu/cpufreq/boost",
		.value = "0",
	},
	{
		.name = "rt-throttling",
		.use = USE_TUNE_BY_NAME,
		.path = "/proc/sys/kernel/sched_rt_runtime_us",
		.value = "-1",
	},
	{
		.name = "fair-server",
		.use = USE_TUNE_BY_NAME,
		.path = "/sys/kernel/debug/sched/fair_server/cpu",
		.cpu_file = "runtime",
		.value = "0",
	},
	{0},
};

const struct setting *setting_named(const char *name)
{
	const struct setting *last = NULL;

	for_each_setting(setting)
		if (same_text(setting->name, name))
			last = setting;
	return last;
}

const struct setting *setting_of_file(const char *path)
{
	for_each_setting(setting) {
		if (!setting->cpu_file && same_text(path, setting->path))
			return setting;
		if (setting->cpu_file && starts_with(path, setting->path) &&
		    ends_with(path, setting->cpu_file))
			return setting;
	}
	return NULL;
}

bool setting_file_interrupts(const char *path)
{
	const struct setting *setting = setting_of_file(path);

	return setting && setting->reading_interrupts;
}

bool setting_should_exist(const struct setting *setting)
{
	if (setting->use == USE_FREE_TUNE || setting != setting_named(setting->name))
		return false;
	for (const struct setting *other = settings; other < setting; other++) {
		bool stands_in = same_text(other->name, setting->name) && !other->cpu_file;

		if (stands_in && file_exists("%s", other->path))
			return false;
	}
	return true;
}

bool setting_is_pattern(const struct setting *setting)
{
	return setting->path && strchr(setting->path, '*');
}

bool setting_is_tune(const struct setting *setting)
{
	return setting->use != USE_MACHINE_SCOPE && setting->use != USE_PERF_PARANOID;
}

bool setting_is_among(const struct setting *setting, const struct strings *tunes)
{
	if (strings_have(tunes, setting->name))
		return true;
	if (setting->use == USE_TUNE_BY_NAME)
		return false;
	if (strings_have(tunes, TUNES_ALL))
		return true;
	return setting->use == USE_FREE_TUNE && !strings_have(tunes, TUNES_NONE);
}

struct setting_path setting_path(const struct setting *setting, int cpu)
{
	struct setting_path path;

	if (setting->cpu_file)
		snprintf(path.text, sizeof(path.text), "%s%d/%s", setting->path, cpu,
			 setting->cpu_file);
	else
		snprintf(path.text, sizeof(path.text), "%s", setting->path);
	return path;
}

bool setting_meets(const struct setting *setting, const char *value,
		   const struct setting_goal *goal)
{
	switch (setting->rule) {
	case RULE_EXACTLY:
		return same_text(value, goal->value);
	case RULE_AT_LEAST:
		return strtoll(value, NULL, 10) >= strtoll(goal->value, NULL, 10);
	case RULE_AT_MOST:
		return strtoll(value, NULL, 10) <= strtoll(goal->value, NULL, 10);
	case RULE_AVOID_CPUS:
		break;
	}
	auto_cpus cpus_t *cpus = value_to_cpus(setting->type, value);

	return !cpus || !cpus_overlap(cpus, goal->avoided);
}

static enum tune_state examine_file(const char *root, const struct setting *setting, int cpu,
				    const cpus_t *cpus, struct tune_reading *reading)
{
	struct setting_path path = setting_path(setting, cpu);
	struct setting_goal goal = {setting->value, cpus};
	auto_free char *value = file_read("%s%s", root, path.text);

	if (!value)
		return TUNE_UNAVAILABLE;
	if (setting_meets(setting, value, &goal))
		return TUNE_IN_FORCE;
	snprintf(reading->path, sizeof(reading->path), "%s", path.text);
	snprintf(reading->value, sizeof(reading->value), "%s", value);
	return TUNE_OFF;
}

static enum tune_state examine_row(const char *root, const struct setting *setting,
				   const cpus_t *cpus, struct tune_reading *reading)
{
	enum tune_state state = TUNE_UNAVAILABLE;

	if (!setting->path || setting->reading_interrupts)
		return TUNE_UNAVAILABLE;
	if (setting->rule == RULE_AVOID_CPUS && cpus_empty(cpus))
		return TUNE_UNAVAILABLE;
	if (!setting->cpu_file)
		return examine_file(root, setting, 0, cpus, reading);
	for_each_cpu(cpu, cpus) {
		enum tune_state here = examine_file(root, setting, cpu, cpus, reading);

		if (here == TUNE_OFF)
			return TUNE_OFF;
		if (here == TUNE_IN_FORCE)
			state = TUNE_IN_FORCE;
	}
	return state;
}

enum tune_state tune_examine(const char *root, const struct setting *tune, const cpus_t *cpus,
			     struct tune_reading *reading)
{
	for_each_setting(setting) {
		if (!same_text(setting->name, tune->name))
			continue;
		enum tune_state state = examine_row(root, setting, cpus, reading);

		if (state != TUNE_UNAVAILABLE)
			return state;
	}
	return TUNE_UNAVAILABLE;
}
