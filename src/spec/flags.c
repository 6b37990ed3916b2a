#include "spec/flags.h"

#include "base/alloc.h"
#include "base/units.h"
#include "spec/cores.h"

#include <strings.h>

int flags_parse_cores(struct spec_flags *flags, const char *text, struct error *error)
{
	return cores_parse(text, &flags->cores, &flags->cores_percent, error);
}

static bool flags_choose_cores(const struct spec_flags *flags)
{
	return flags->cores || flags->cores_percent || flags->node != NO_NODE;
}

bool flags_place_worker(const struct spec_flags *flags)
{
	return flags->worker_cpus || flags_choose_cores(flags);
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
	if (flags->tunes && keys_parse(&machine_keys, options, "tune", flags->tunes, error) < 0)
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
	if (flags->worker_cpus && flags_choose_cores(flags))
		return fail_input(error, "give either --worker-cpus, or --cores and --node.");
	worker->named_cpus = must_copy_optional(flags->worker_cpus);
	worker->node = flags->node;
	worker->balance_is_open = true;
	worker->binds_memory = flags_bind_memory(flags);
	worker->cores_percent = flags->cores_percent;
	worker->cores_given = flags->cores || flags->cores_percent;
	if (!flags->worker_cpus)
		worker->cores = MAX(flags->cores, 1);
	if (!flags_refuse_load(flags))
		add_load(flags, spec);
	return 0;
}

void layout_of(const struct spec *spec, const struct partition *worker,
	       const struct partition *load, struct layout *layout)
{
	*layout = (struct layout){
		.worker = cpus_copy(worker->cpus),
		.load = cpus_copy(load ? load->cpus : spec->housekeeping),
		.housekeeping = cpus_copy(spec->housekeeping),
	};
}

void layout_free(struct layout *layout)
{
	hwloc_bitmap_free(layout->worker);
	hwloc_bitmap_free(layout->load);
	hwloc_bitmap_free(layout->housekeeping);
	*layout = (struct layout){0};
}

static void explain_worker(const struct partition *worker, const struct cpu_pool *pool,
			   struct strings *reasons)
{
	const struct topology *topology = pool->topology;
	auto_cpus cpus_t *nodes = cores_nodes(topology, worker->cpus);
	int cores = cores_count(topology, worker->cpus);

	if (worker->named_cpus) {
		strings_add(reasons, "The worker has the CPUs that were named.");
		return;
	}
	strings_add(reasons,
		    "The worker has %d physical core%s of %s, away from the lowest CPU, which "
		    "does kernel work that cannot move.",
		    cores, PLURAL(cores), cpus_count(nodes) > 1 ? "several nodes" : "one node");
	if (hwloc_cpukinds_get_nr(topology->hwloc, 0) > 1)
		strings_add(reasons,
			    "This machine has several kinds of core; the fastest come first.");
	if (!cpus_empty(pool->claimed))
		strings_add(reasons, "Other cgroups claim CPUs %s, so those come last.",
			    CPUS_TEXT(pool->claimed));
}

static void explain_cache(const struct partition *worker, const struct partition *load,
			  const struct cpu_pool *pool, struct strings *reasons)
{
	const struct topology *topology = pool->topology;
	auto_cpus cpus_t *sharers = topology_cache_sharers(topology, worker->cpus);
	auto_cpus cpus_t *neighbours = cpus_without(sharers, worker->cpus);
	auto_cpus cpus_t *kept = cpus_union(sharers, topology->isolcpus);

	cpus_add(kept, hwloc_bitmap_first(pool->usable));
	auto_cpus cpus_t *elsewhere = cores_without(topology, pool->usable, kept);

	if (cpus_empty(sharers))
		strings_add(reasons, "The machine does not describe its caches, so the load may "
				     "share the worker's last-level cache.");
	else if (cpus_empty(neighbours))
		strings_add(reasons, "The worker has its last-level cache to itself.");
	else if (!cpus_overlap(load->cpus, sharers))
		strings_add(
			reasons,
			"The load is off the worker's last-level cache. Housekeeping shares it, "
			"on CPUs %s.",
			CPUS_TEXT(neighbours));
	else if (load->named_cpus)
		strings_add(reasons, "The CPUs that were named for the load share the worker's "
				     "last-level cache.");
	else if (cpus_empty(elsewhere) || !cpus_within(neighbours, load->cpus))
		strings_add(reasons,
			    "The load cannot be kept off the worker's last-level cache: too "
			    "few cores outside it can be spared.");
	else
		strings_add(
			reasons,
			"The load shares the worker's last-level cache: it cannot leave without "
			"housekeeping taking its place. To move it anyway, give --load-cpus some "
			"of %s.",
			CPUS_TEXT(elsewhere));
}

void explain_choice(const struct spec *spec, const struct cpu_pool *pool, struct strings *reasons)
{
	const struct topology *topology = pool->topology;
	const struct partition *worker = spec_find(spec, WORKER_NAME);
	const struct partition *load = spec_find(spec, LOAD_NAME);

	explain_worker(worker, pool, reasons);
	if (cpus_overlap(worker->cpus, topology->isolcpus) ||
	    cpus_overlap(worker->cpus, topology->nohz_full))
		strings_add(reasons,
			    "It uses CPUs that isolcpus= or nohz_full= set aside at boot.");
	if (!cpus_equal(pool->usable, topology->online))
		strings_add(reasons, "Only CPUs %s can be used here.", CPUS_TEXT(pool->usable));
	if (!load)
		return;
	if (load->shares_housekeeping)
		strings_add(reasons,
			    "There are too few cores for three sets, so the load shares the "
			    "housekeeping CPUs.");
	else if (!load->named_cpus)
		strings_add(reasons, "The load has cores of its own.");
	explain_cache(worker, load, pool, reasons);
}
