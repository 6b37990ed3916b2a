#include "cpuset/knobs.h"

#include "base/alloc.h"
#include "base/text.h"

#define CPU_FOLDER "/sys/devices/system/cpu/cpu"

static const struct knob knobs[] = {
	{"default IRQ affinity", KNOB_MACHINE_SCOPE, "/proc/irq/default_smp_affinity", NULL,
	 SETTING_MASK, KNOB_AVOID_CPUS, NULL},
	{"unbound workqueues", KNOB_MACHINE_SCOPE, "/sys/devices/virtual/workqueue/cpumask", NULL,
	 SETTING_REQUESTED_MASK, KNOB_AVOID_CPUS, NULL},
	{"perf_event_paranoid", KNOB_PERF_PARANOID, "/proc/sys/kernel/perf_event_paranoid", NULL,
	 SETTING_TEXT, KNOB_AT_MOST, NULL},
	{"watchdog", KNOB_TUNE, "/proc/sys/kernel/watchdog_cpumask", NULL, SETTING_LIST,
	 KNOB_AVOID_CPUS, NULL},
	{"stat-interval", KNOB_TUNE, "/proc/sys/vm/stat_interval", NULL, SETTING_TEXT,
	 KNOB_AT_LEAST, "120"},
	{"governor", KNOB_TUNE, CPU_FOLDER, "cpufreq/scaling_governor", SETTING_TEXT, KNOB_EXACTLY,
	 "performance"},
	/* "n/a" tolerates no latency at all; 0 would mean no limit. */
	{"idle-latency", KNOB_TUNE, CPU_FOLDER, "power/pm_qos_resume_latency_us", SETTING_TEXT,
	 KNOB_EXACTLY, "n/a"},
	{"numa-balancing", KNOB_TUNE, "/proc/sys/kernel/numa_balancing", NULL, SETTING_TEXT,
	 KNOB_EXACTLY, "0"},
	{"mce", KNOB_TUNE, "/sys/devices/system/machinecheck/machinecheck0/check_interval", NULL,
	 SETTING_TEXT, KNOB_EXACTLY, "0"},
	{"rt-throttling", KNOB_TUNE_BY_NAME, "/proc/sys/kernel/sched_rt_runtime_us", NULL,
	 SETTING_TEXT, KNOB_EXACTLY, "-1"},
};

int knobs_check_names(const char *tunes, struct error *error)
{
	auto_free char *copy = must_copy(tunes);
	auto_notes struct notes names = {0};

	notes_add(&names, "all");
	for (size_t i = 0; i < COUNT_OF(knobs); i++)
		if (knobs[i].use >= KNOB_TUNE)
			notes_add(&names, "%s", knobs[i].name);
	auto_free char *known = notes_join(&names, ", ");

	for (char *rest = copy, *name; (name = strsep(&rest, ","));)
		if (!text_has_word(known, text_trim(name), ", "))
			return fail_input(error,
					  "--tune: '%.60s' is not a setting. Choose among %s.",
					  name, known);
	return 0;
}

static bool is_chosen(const struct knob *knob, const struct knob_choice *choice)
{
	if (knob->use == KNOB_MACHINE_SCOPE)
		return choice->machine_scope;
	if (knob->use == KNOB_PERF_PARANOID)
		return choice->perf_paranoid != NULL;
	return text_has_word(choice->tunes, knob->name, ", ") ||
	       (knob->use == KNOB_TUNE && text_has_word(choice->tunes, "all", ", "));
}

/* Takes over path. */
static void read_knob(const struct knob *knob, const struct knob_choice *choice, char *path,
		      struct knob_readings *readings, struct notes *notes)
{
	struct error error;
	char *current = setting_read(path, knob->type, &error);

	if (current) {
		*LIST_ADD(readings) = (struct knob_reading){
			knob, path, current,
			knob->use == KNOB_PERF_PARANOID ? choice->perf_paranoid : knob->value};
		return;
	}
	if (error.code == ENOENT)
		notes_add(notes, "skipped %s: this machine has no %s.", knob->name,
			  knob->cpu_file ?: knob->path);
	else
		notes_add(notes, "skipped %s: %s", knob->name, error.message);
	free(path);
}

void knobs_read(const char *root, const struct knob_choice *choice, const cpus_t *worker,
		struct knob_readings *readings, struct notes *notes)
{
	*readings = (struct knob_readings){0};
	for (const struct knob *knob = knobs; knob < knobs + COUNT_OF(knobs); knob++) {
		if (!is_chosen(knob, choice))
			continue;
		if (!knob->cpu_file) {
			read_knob(knob, choice, must_format("%s%s", root, knob->path), readings,
				  notes);
			continue;
		}
		for_each_cpu(cpu, worker)
			read_knob(knob, choice,
				  must_format("%s%s%d/%s", root, knob->path, cpu, knob->cpu_file),
				  readings, notes);
	}
}

void knob_readings_free(struct knob_readings *readings)
{
	for_each_item(reading, readings) {
		free(reading->path);
		free(reading->current);
	}
	free(readings->items);
	*readings = (struct knob_readings){0};
}

char *knob_wanted(const struct knob_reading *reading, const cpus_t *avoided, const cpus_t *refuge)
{
	const struct knob *knob = reading->knob;

	if (knob->rule == KNOB_AVOID_CPUS) {
		auto_cpus cpus_t *current = setting_to_cpus(knob->type, reading->current);

		if (!current || !hwloc_bitmap_intersects(current, avoided))
			return NULL;
		auto_cpus cpus_t *wanted = cpus_avoiding(current, avoided, refuge);

		return setting_from_cpus(knob->type, wanted);
	}
	long long current = strtoll(reading->current, NULL, 10);
	long long limit = strtoll(reading->value, NULL, 10);

	if (same_text(reading->current, reading->value) ||
	    (knob->rule == KNOB_AT_LEAST && current >= limit) ||
	    (knob->rule == KNOB_AT_MOST && current <= limit))
		return NULL;
	return must_copy(reading->value);
}
