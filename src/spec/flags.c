#include "spec/flags.h"

#include "base/alloc.h"

#include <strings.h>

bool flags_place_worker(const struct spec_flags *flags)
{
	return flags->worker_cpus || flags->cores || flags->node != NO_NODE;
}

bool flags_bind_memory(const struct spec_flags *flags)
{
	return same_text(flags->memory, memory_mode_name(true));
}

bool flags_refuse_load(const struct spec_flags *flags)
{
	return flags->load_cpus && strcasecmp(flags->load_cpus, NO_LOAD) == 0;
}

bool flags_change_machine(const struct spec_flags *flags)
{
	return flags->tunes || flags->shrink_others || flags->perf_paranoid != NO_PERF_PARANOID;
}

static int read_machine_options(const struct spec_flags *flags, struct machine_options *options,
				struct error *error)
{
	options->scope = flags->scope;
	options->perf_paranoid = flags->perf_paranoid;
	options->shrink_others = flags->shrink_others;
	if (flags->tunes && machine_options_add_tunes(options, flags->tunes, error) < 0)
		return fail_prepend(error, "--tune: ");
	if (flags->scope == ISOLATION_MACHINE || !(flags->tunes || flags->shrink_others))
		return 0;
	return fail_input(error,
			  "%s needs machine scope: own scope changes nothing but its cpusets.",
			  flags->tunes ? "--tune" : "--shrink-others");
}

static void add_load(const struct spec_flags *flags, struct spec *spec)
{
	struct partition *load = spec_add(spec, LOAD_NAME);

	machine_options_copy(&load->machine, &spec->items[0].machine);
	load->named_cpus = must_copy_optional(flags->load_cpus);
	load->cores = flags->load_cores;
	load->balanced = true;
	load->binds_memory = flags_bind_memory(flags);
	load->beside_worker = true;
}

int spec_from_flags(const struct spec_flags *flags, struct spec *spec, struct error *error)
{
	*spec = (struct spec){0};
	struct partition *worker = spec_add(spec, WORKER_NAME);

	if (read_machine_options(flags, &worker->machine, error) < 0)
		return -1;
	if (flags->worker_cpus && (flags->cores || flags->node != NO_NODE))
		return fail_input(error, "give either --worker-cpus, or --cores and --node.");
	worker->named_cpus = must_copy_optional(flags->worker_cpus);
	worker->node = flags->node;
	worker->balance_is_open = true;
	worker->binds_memory = flags_bind_memory(flags);
	worker->cores_given = flags->cores || flags->node != NO_NODE;
	if (!flags->worker_cpus)
		worker->cores = MAX(flags->cores, 1);
	if (!flags_refuse_load(flags))
		add_load(flags, spec);
	return 0;
}
