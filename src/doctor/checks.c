#include "doctor/checks.h"

#include "base/shell.h"
#include "machine/settings.h"
#include "spec/program.h"

enum diagnosis found(struct finding *finding, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	finding->summary = must_format_list(format, arguments);
	va_end(arguments);
	return FOUND;
}

void advise(struct finding *finding, const char *format, ...)
{
	auto_free char *before = finding->advice;
	va_list arguments;

	va_start(arguments, format);
	auto_free char *sentence = must_format_list(format, arguments);

	va_end(arguments);
	finding->advice = before ? must_format("%s %s", before, sentence) : TAKE(sentence);
}

static void advise_writes(struct finding *finding, const char *value, const struct strings *paths)
{
	auto_strings struct strings words = {0};
	auto_free char *value_word = shell_word(value);

	for_each_item(path, paths)
		*LIST_ADD(&words) = shell_word(*path);
	auto_free char *list = strings_join(&words, " ");

	finding->command = must_format("echo %s | sudo tee %s", value_word, list);
}

void advise_write(struct finding *finding, const char *value, const char *path)
{
	auto_strings struct strings paths = {0};

	strings_add(&paths, "%s", path);
	advise_writes(finding, value, &paths);
}

bool advise_boot(const struct doctor_context *context, struct finding *finding, const char *name)
{
	const char *argument = boot_line_argument(context->boot_line, name);

	if (!argument || context->boot_line->in_force == ANSWER_YES)
		return false;
	advise(finding, "Use the boot line, which has %s in it.", argument);
	return true;
}

/* For a layout that has a file. */
static void advise_applying(const struct doctor_layout *layout, struct finding *finding)
{
	auto_free char *file = shell_word(layout->file);

	if (layout->file_is_found)
		finding->command = must_format("sudo quietcore apply %s%s",
					       *layout->file == '-' ? "./" : "", file);
	else
		advise(finding, "Apply %s again, from the folder that holds it.", layout->file);
}

static const struct partition *find_dormant(const struct spec *spec, const cpus_t *cpus)
{
	for_each_item(partition, spec)
		if (partition->dormant && partition_is_adopted(partition) &&
		    cpus_overlap(partition->cpus, cpus))
			return partition;
	return NULL;
}

static void advise_repairing(const struct spec *spec, const cpus_t *cpus, struct finding *finding)
{
	const struct partition *dormant = spec ? find_dormant(spec, cpus) : NULL;
	auto_free char *program = dormant ? program_describe(dormant) : NULL;

	if (dormant)
		advise(finding, "Start %s: partition %s has its CPUs only while that runs.",
		       program, dormant->name);
	if (!dormant || !partition_is_hosted(dormant))
		finding->command = must_copy("sudo quietcore repair");
}

void advise_reserving(const struct doctor_context *context, struct finding *finding,
		      const cpus_t *cpus)
{
	const struct doctor_layout *layout = &context->request->layout;
	bool has_cpus = layout->has_cpus && cpus_equal(cpus, context->cpus);
	auto_free char *list = cpus_to_list(cpus);

	if (cpus_within(context->topology->online, cpus)) {
		advise(finding, "A partition must leave a CPU for housekeeping, so choose fewer.");
	} else if (layout->is_up && has_cpus && !layout->has_own_scope) {
		advise_repairing(context->request->spec, cpus, finding);
	} else if (layout->file) {
		if (!has_cpus)
			advise(finding, "Give CPUs %s to a partition in %s.", list, layout->file);
		if (layout->has_own_scope)
			advise(finding, "Set scope = machine in %s.", layout->file);
		advise_applying(layout, finding);
	} else if (layout->is_up) {
		advise(finding, "Another layout is up. This ends it, and its tunes:");
		finding->command = must_format(
			"sudo quietcore teardown && sudo quietcore setup --worker-cpus %s", list);
	} else {
		finding->command = must_format("sudo quietcore setup --worker-cpus %s", list);
	}
}

static enum tune_state state_of_tune(const struct doctor_context *context,
				     const struct finding *finding, struct tune_reading *reading)
{
	const struct setting *setting = setting_named(finding->check);

	if (!setting || !setting_is_tune(setting))
		return TUNE_UNAVAILABLE;
	return tune_examine(context->root, setting, context->cpus, reading);
}

bool is_tuned(const struct doctor_context *context, const struct finding *finding)
{
	struct tune_reading reading;

	return state_of_tune(context, finding, &reading) == TUNE_IN_FORCE;
}

bool advise_tunes(const struct doctor_context *context, struct finding *finding, const char *names)
{
	const struct doctor_layout *layout = &context->request->layout;
	struct tune_reading reading;

	if (!layout->has_cpus || state_of_tune(context, finding, &reading) != TUNE_OFF)
		return false;
	if (layout->file) {
		advise(finding, "List %s in tune, under [machine] in %s.", names, layout->file);
		advise_applying(layout, finding);
		return true;
	}
	if (!layout->setup)
		return false;
	finding->command = must_format("%s --tune %s", layout->setup, names);
	return true;
}

bool advise_tune(const struct doctor_context *context, struct finding *finding)
{
	return advise_tunes(context, finding, finding->check);
}

/* What the tune would write, for where no command of ours can add it to what is up. */
static void advise_by_hand(const struct doctor_context *context, struct finding *finding)
{
	const struct setting *setting = setting_named(finding->check);
	auto_strings struct strings paths = {0};

	for_each_cpu(cpu, context->cpus)
		strings_add(&paths, "%s", setting_path(setting, cpu).text);
	if (setting->rule != RULE_AVOID_CPUS) {
		advise_writes(finding, setting->value, &paths);
		return;
	}
	auto_free char *now = file_read("%s%s", context->root, setting->path);
	auto_cpus cpus_t *rest = value_to_cpus(setting->type, now);

	if (!rest)
		rest = cpus_new();
	cpus_remove_all(rest, context->cpus);
	auto_free char *value = value_from_cpus(setting->type, rest);

	advise_writes(finding, value, &paths);
}

enum diagnosis check_tune(const struct doctor_context *context, struct finding *finding)
{
	struct tune_reading reading;
	enum tune_state state = state_of_tune(context, finding, &reading);

	if (state != TUNE_OFF)
		return state == TUNE_IN_FORCE ? FINE : UNKNOWN;
	if (!advise_tune(context, finding))
		advise_by_hand(context, finding);
	return found(finding, "%s is %s.", reading.path, reading.value);
}

enum diagnosis check_file(const struct doctor_context *context, struct finding *finding,
			  const char *path, const char *quiet)
{
	auto_free char *value = file_read("%s%s", context->root, path);

	if (!value)
		return UNKNOWN;
	if (same_text(value, quiet) || is_tuned(context, finding))
		return FINE;
	if (!advise_tune(context, finding))
		advise_write(finding, quiet, path);
	return found(finding, "%s is %s.", path, value);
}
