#include "machine/kernel.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "machine/btf.h"
#include "machine/host.h"

#include <ctype.h>

/* Far above any real one. A copy of a machine may hold anything. */
#define LONGEST_COMMAND_LINE 16384
/* Older kernels trust a TSC by its flags on this many packages, and newer ones on four. */
#define PACKAGES_TRUSTED 2

/* Blanks between double quotes are part of an argument. */
static void split_arguments(const char *text, struct strings *arguments)
{
	for (text += strspn(text, " \t\n"); *text; text += strspn(text, " \t\n")) {
		char *argument = must_alloc(strlen(text) + 1, 1);
		bool quoted = false;
		size_t length = 0;

		for (; *text && (quoted || !isspace((unsigned char)*text)); text++) {
			if (*text == '"')
				quoted = !quoted;
			else
				argument[length++] = *text;
		}
		if (same_text(argument, "--")) {
			free(argument);
			return;
		}
		*LIST_ADD(arguments) = argument;
		if (*text)
			text++;
	}
}

void kernel_read(const char *root, const cpus_t *online, struct kernel *kernel)
{
	auto_free char *line = file_read("%s/proc/cmdline", root);
	auto_free char *release = file_read("%s/proc/sys/kernel/osrelease", root);
	auto_free char *list = file_read("%s/sys/devices/system/cpu/possible", root);
	auto_cpus cpus_t *possible = cpus_from_list_or_empty(list);

	if (line && strlen(line) > LONGEST_COMMAND_LINE)
		free(TAKE(line));
	cpus_add_all(possible, online);
	*kernel = (struct kernel){
		.root = root,
		.has_arguments = line != NULL,
		.cpuinfo = file_read("%s/proc/cpuinfo", root),
		.last_cpu = hwloc_bitmap_last(possible),
	};
	if (line)
		split_arguments(line, &kernel->arguments);
	if (release)
		kernel->config = file_read("%s/boot/config-%s", root, release);
}

void kernel_free(struct kernel *kernel)
{
	strings_free(&kernel->arguments);
	free(kernel->config);
	free(kernel->cpuinfo);
}

/* To the kernel, a dash in a name is an underscore. */
const char *argument_value(const char *argument, const char *name)
{
	for (; *name; name++, argument++)
		if (*argument != *name && !(*argument == '-' && *name == '_'))
			return NULL;
	if (*argument == '=')
		return argument + 1;
	return *argument ? NULL : argument;
}

const char *kernel_argument(const struct kernel *kernel, const char *name)
{
	const char *last = NULL;

	for_each_item(argument, &kernel->arguments) {
		const char *value = argument_value(*argument, name);

		if (value)
			last = value;
	}
	return last;
}

/* Gives -1 if there is none. */
static long take_number(const struct kernel *kernel, char **cursor)
{
	if (**cursor == 'N') {
		++*cursor;
		return kernel->last_cpu;
	}
	return isdigit((unsigned char)**cursor) ? strtol(*cursor, cursor, 10) : -1;
}

static bool take_mark(char **cursor, const char *mark)
{
	if (strncasecmp(*cursor, mark, strlen(mark)) != 0)
		return false;
	*cursor += strlen(mark);
	return true;
}

/* FIRST-LAST:USED/GROUP means the first USED of every GROUP CPUs. */
static bool add_region(const struct kernel *kernel, char *region, cpus_t *cpus)
{
	long first = 0;
	long last = kernel->last_cpu;
	long used = 1;
	long group = 1;

	if (!take_mark(&region, "all")) {
		first = take_number(kernel, &region);
		last = first;
		if (take_mark(&region, "-"))
			last = take_number(kernel, &region);
	}
	if (take_mark(&region, ":")) {
		used = take_number(kernel, &region);
		if (!take_mark(&region, "/"))
			return false;
		group = take_number(kernel, &region);
	}
	if (*region || first < 0 || last < first || used < 0 || group < MAX(used, 1))
		return false;
	for (long cpu = first; cpu <= MIN(last, kernel->last_cpu); cpu++)
		if ((cpu - first) % group < used)
			cpus_add(cpus, (int)cpu);
	return true;
}

cpus_t *kernel_parse_cpus(const struct kernel *kernel, const char *list)
{
	if (!list)
		return NULL;
	auto_free char *copy = must_copy(list);
	auto_cpus cpus_t *cpus = cpus_new();

	for (char *rest = copy, *region; (region = strsep(&rest, ","));)
		if (*region && !add_region(kernel, region, cpus))
			return NULL;
	return TAKE(cpus);
}

cpus_t *kernel_rcu_nocbs(const struct kernel *kernel)
{
	const char *list = kernel_argument(kernel, "rcu_nocbs");

	if (!list)
		return cpus_new();
	cpus_t *cpus = kernel_parse_cpus(kernel, list);

	if (cpus)
		return cpus;
	/* The kernel takes a list that it cannot read for every CPU. */
	return kernel_parse_cpus(kernel, "all");
}

static void add_isolcpus(const struct kernel *kernel, const char *value, const char *flag,
			 cpus_t *cpus)
{
	const char *list = value;

	while (islower((unsigned char)*list) && strchr(list, ','))
		list = strchr(list, ',') + 1;
	auto_free char *flags = must(strndup(value, (size_t)(list - value)));
	auto_cpus cpus_t *listed = kernel_parse_cpus(kernel, list);

	if (listed && text_has_word(*flags ? flags : "domain", flag, ","))
		cpus_add_all(cpus, listed);
}

cpus_t *kernel_isolcpus(const struct kernel *kernel, const char *flag)
{
	cpus_t *cpus = cpus_new();

	for_each_item(argument, &kernel->arguments) {
		const char *value = argument_value(*argument, "isolcpus");

		if (value)
			add_isolcpus(kernel, value, flag, cpus);
	}
	return cpus;
}

static enum answer answer_of(bool is_so)
{
	return is_so ? ANSWER_YES : ANSWER_NO;
}

enum answer kernel_built_with(const struct kernel *kernel, const char *option)
{
	auto_free char *line = must_format("CONFIG_%s=y", option);

	if (!kernel->config)
		return ANSWER_UNKNOWN;
	return answer_of(text_has_word(kernel->config, line, "\n"));
}

/* Anyone may read the names; only the addresses are hidden. */
enum answer kernel_has_function(const struct kernel *kernel, const char *name)
{
	auto_free char *symbols = file_read("%s/proc/kallsyms", kernel->root);
	auto_free char *start = must_format(" %s", name);

	if (!symbols || !*symbols)
		return ANSWER_UNKNOWN;
	return answer_of(strstr(symbols, start) != NULL);
}

enum answer kernel_has_nohz_full(const struct kernel *kernel)
{
	if (file_exists("%s/sys/devices/system/cpu/nohz_full", kernel->root))
		return ANSWER_YES;
	/* A copy of a machine may lack any file. */
	if (*kernel->root || kernel->config)
		return kernel_built_with(kernel, "NO_HZ_FULL");
	return ANSWER_NO;
}

enum answer kernel_has_rcu_nocbs(const struct kernel *kernel)
{
	/* CONFIG_NO_HZ_FULL brings it along. */
	if (kernel_has_nohz_full(kernel) == ANSWER_YES)
		return ANSWER_YES;
	if (kernel->config)
		return kernel_built_with(kernel, "RCU_NOCB_CPU");
	return kernel_has_function(kernel, "rcu_nocb_cb_kthread");
}

bool kernel_hides_nohz_full(const struct kernel *kernel)
{
	if (kernel_has_nohz_full(kernel) != ANSWER_UNKNOWN)
		return false;
	return !kernel->has_arguments || kernel_argument(kernel, "nohz_full");
}

static bool cpu_has(const struct kernel *kernel, const char *flag)
{
	return text_has_word(kernel->cpuinfo, flag, " \t\n");
}

bool kernel_is_x86(const struct kernel *kernel)
{
	return cpu_has(kernel, "flags") && cpu_has(kernel, "tsc");
}

bool kernel_offers_clocksource(const struct kernel *kernel, const char *name)
{
	auto_free char *names = file_read("%s" AVAILABLE_CLOCKSOURCES, kernel->root);

	return text_has_word(names, name, " ");
}

static bool has_many_packages(const struct kernel *kernel)
{
	for (const char *line = kernel->cpuinfo; (line = strstr(line, "\nphysical id")); line++)
		if (text_field_number(line + 1, "physical id") >= PACKAGES_TRUSTED)
			return true;
	return false;
}

enum answer kernel_watches_tsc(const struct kernel *kernel)
{
	if (!kernel->has_arguments || !kernel_is_x86(kernel))
		return ANSWER_UNKNOWN;
	if (!file_exists("%s" AVAILABLE_CLOCKSOURCES, kernel->root))
		return ANSWER_UNKNOWN;
	if (!kernel_offers_clocksource(kernel, "tsc") || cpu_has(kernel, "tsc_reliable"))
		return ANSWER_NO;
	if (strings_have(&kernel->arguments, "tsc=nowatchdog") ||
	    strings_have(&kernel->arguments, "tsc=reliable"))
		return ANSWER_NO;
	if (has_many_packages(kernel))
		return ANSWER_YES;
	return answer_of(!cpu_has(kernel, "constant_tsc") || !cpu_has(kernel, "nonstop_tsc") ||
			 !cpu_has(kernel, "tsc_adjust"));
}

bool kernel_distrusts_tsc(const struct kernel *kernel)
{
	auto_free char *names = file_read("%s" AVAILABLE_CLOCKSOURCES, kernel->root);

	if (!kernel_is_x86(kernel) || !names || strstr(names, "tsc"))
		return false;
	return !text_has_word(names, "kvm-clock", " ") && !text_has_word(names, "xen", " ");
}

/* What sched_rt_runtime_us withholds of each period, whether or not the kernel heeds it. */
static int64_t throttled_ns(const char *root)
{
	int64_t runtime_us;
	int64_t period_us;

	if (!file_read_number(&runtime_us, "%s/proc/sys/kernel/sched_rt_runtime_us", root))
		return UNAVAILABLE;
	if (!file_read_number(&period_us, "%s/proc/sys/kernel/sched_rt_period_us", root))
		return UNAVAILABLE;
	if (runtime_us < 0)
		return 0;
	return (period_us - runtime_us) * NS_PER_US;
}

bool kernel_work_is_realtime(const char *root)
{
	auto_free char *build = file_read("%s/proc/sys/kernel/version", root);

	return text_has_word(build, "PREEMPT_RT", " ");
}

/* debugfs may be unmounted, and is root's alone. */
static bool has_fair_server(const char *root)
{
	return file_exists("%s" FAIR_SERVER, root) || kernel_has_name(root, NAME_FAIR_SERVER);
}

static struct rt_limit read_fair_servers(const char *root, const cpus_t *cpus)
{
	auto_free char *online_list = file_read("%s" CPU_LISTS "/online", root);
	auto_cpus cpus_t *online = cpus_from_list_or_empty(online_list);
	struct rt_limit limit = {true, UNAVAILABLE, UNAVAILABLE};

	if (cpus)
		cpus_keep_only(online, cpus);
	for_each_cpu(cpu, online) {
		int64_t runtime_ns;

		if (!file_read_number(&runtime_ns, "%s" FAIR_SERVER_RUNTIME, root, cpu))
			continue;
		if (limit.least_ns == UNAVAILABLE || runtime_ns < limit.least_ns)
			limit.least_ns = runtime_ns;
		limit.most_ns = MAX(limit.most_ns, runtime_ns);
	}
	return limit;
}

struct rt_limit rt_limit_read(const char *root, const cpus_t *cpus)
{
	if (has_fair_server(root))
		return read_fair_servers(root, cpus);
	int64_t withheld_ns = throttled_ns(root);

	return (struct rt_limit){false, withheld_ns, withheld_ns};
}

bool rt_limit_is_off(const char *root, const cpus_t *cpus)
{
	/* Then throttling is on, or a fair server cannot be seen: no need to learn which. */
	if (!file_exists("%s" FAIR_SERVER, root) && throttled_ns(root) != 0)
		return false;
	return rt_limit_read(root, cpus).least_ns == 0;
}
