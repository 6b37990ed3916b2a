/* The step that changes a file which is not ours: a setting, an IRQ's mask or another's cpuset. */
#include "cpuset/apply/apply.h"

#include "base/alloc.h"
#include "base/units.h"
#include "cpuset/write/systemd.h"
#include "cpuset/write/unit_files.h"
#include "cpuset/write/value.h"
#include "machine/cgroup_tree.h"
#include "machine/host.h"
#include "machine/huge_pages.h"
#include "machine/irqs.h"
#include "machine/systemd_units.h"

static const char *property_of(const char *path)
{
	if (ends_with(path, "/cpuset.cpus"))
		return CPUS_PROPERTY;
	return ends_with(path, "/cpuset.mems") ? MEMS_PROPERTY : NULL;
}

bool is_cpuset_list(const struct hierarchy *hierarchy, const char *path)
{
	return hierarchy->version == 2 && cgroup_is_within(path, hierarchy->mount) &&
	       property_of(path);
}

/* NULL unless the system's manager has a unit for the list's cgroup. */
static char *unit_of_list(const struct hierarchy *hierarchy, const char *path)
{
	auto_free char *cgroup = cgroup_parent(path + strlen(hierarchy->mount) + 1);
	auto_free char *above = system_unit_above(cgroup);

	if (!machine_runs_systemd() || !cgroup_is_unit(cgroup))
		return NULL;
	return !above || same_text(above, cgroup) ? must_copy(cgroup_leaf(cgroup)) : NULL;
}

static int save_property_file(const struct change *change, const char *unit, const char *property,
			      struct error *error)
{
	auto_free char *path = property_path(unit, property);

	if (saved_value_find(change->recorded, path))
		return 0;
	auto_free char *before = value_read(path, VALUE_FILE, error);

	if (!before)
		return -1;
	struct saved_value *saved = saved_value_add(change->recorded, path, VALUE_FILE, before);

	strings_add(&saved->written, "%s", property);
	saved_value_record(saved, &change->journal->records);
	return change_commit(change, error);
}

/* While tasks are in a cgroup, the kernel will not empty its list. All that is free will do. */
static int open_up(const struct change *change, const char *path, struct error *error)
{
	bool is_cpus = ends_with(path, "cpus");
	auto_cpus cpus_t *all = NULL;

	if (is_cpus)
		all = machine_online_cpus();
	else
		all = hierarchy_read_cpus(change->hierarchy, "", "mems.effective");
	if (!all)
		return -1;
	if (is_cpus)
		cpus_remove_all(all, change->reserved);
	auto_free char *list = cpus_to_list(all);

	if (is_cpus)
		journal_add(change->journal, RECORD_SET, path, value_type_name(VALUE_LIST), "",
			    list);
	if (change_commit(change, error) < 0)
		return -1;
	return value_change(path, VALUE_LIST, list, error);
}

/* systemd writes the file too, but in its own time, and it keeps a refusal to itself. */
static int settle_list(const struct change *change, const char *path, const char *value,
		       struct error *error)
{
	auto_free char *now = value_read(path, VALUE_LIST, error);

	if (!now)
		return -1;
	if (value_equal(VALUE_LIST, now, value, NULL))
		return 0;
	if (value_change(path, VALUE_LIST, value, error) == 0)
		return 0;
	if (!*value && error->code == ENOSPC)
		return open_up(change, path, error);
	return -1;
}

/* Goes through systemd where that would rewrite the file. */
static int cpuset_list_change(const struct change *change, const char *path, const char *value,
			      struct error *error)
{
	auto_free char *unit = unit_of_list(change->hierarchy, path);
	auto_cpus cpus_t *set = cpus_from_list_or_empty(value);

	if (!unit)
		return settle_list(change, path, value, error);
	if (save_property_file(change, unit, property_of(path), error) < 0)
		return -1;
	if (systemd_allow(unit, property_of(path), set, error) < 0)
		return -1;
	if (settle_list(change, path, value, error) == 0)
		return 0;
	/* With the last limit lifted, systemd may switch the controller off at any moment. */
	if (cpus_empty(set) && value_is_gone(error))
		return 0;
	return -1;
}

#define IRQ_ATTEMPTS 5
#define IRQ_RETRY_NS (20 * NS_PER_MS)

/* The kernel refuses some lists that name an offline CPU; then the online part has to do. */
static int write_online_part(const struct change *change, const struct set_step *step,
			     struct error *error)
{
	auto_cpus cpus_t *online = machine_online_cpus();
	auto_cpus cpus_t *cpus = value_to_cpus(step->type, step->value);

	if (error->code && error->code != EINVAL && error->code != ERANGE)
		return -1;
	if (!cpus || cpus_within(cpus, online))
		return -1;
	cpus_keep_only(cpus, online);
	auto_free char *rest = value_from_cpus(step->type, cpus);

	strings_add(&change->outcome->warnings,
		    "%s cannot have all of %s, as some of those CPUs are offline.", step->path,
		    step->value);
	if (cpus_empty(cpus))
		return 0;
	return value_change(step->path, step->type, rest, error);
}

/* No vector is free on those CPUs, or an earlier move is still pending. */
static bool may_pass(const struct error *error)
{
	return error->code == ENOSPC || error->code == EBUSY;
}

static int resize_pool(const struct change *change, const struct set_step *step,
		       struct error *error)
{
	if (value_change(step->path, step->type, step->value, error) < 0)
		return error->code ? -1
				   : fail_prepend(error, "the kernel found too few huge pages, as "
							 "memory is short or in pieces: ");
	int64_t in_use = huge_pool_surplus(step->path);

	if (in_use && same_text(step->value, step->original))
		strings_add(&change->outcome->warnings,
			    "%" PRId64 " huge page%s will go back only once the program frees %s.",
			    in_use, PLURAL(in_use), in_use == 1 ? "it" : "them");
	return 0;
}

/* Switching it off would silently drop a limit that someone has set since. */
static bool leaves_memory_on(const struct change *change, const struct set_step *step)
{
	auto_cgroup_tree struct cgroup_tree tree = {0};

	if (step->type == VALUE_MEMORY_SWITCH && same_text(step->value, MEMORY_OFF))
		cgroup_tree_read_outline(change->hierarchy, &tree);
	for_each_item(entry, &tree) {
		const char *limit = cgroup_own_limit(change->hierarchy, entry->name);

		if (!limit || !starts_with(limit, "memory"))
			continue;
		strings_add(&change->outcome->kept,
			    "the memory controller stays enabled, as cgroup /%s now uses it",
			    entry->name);
		journal_add(change->journal, RECORD_SEEN, step->path, value_type_name(step->type),
			    MEMORY_ON);
		return true;
	}
	return false;
}

/* The limit that systemd has for a unit may be newer than the journal's. NULL if it has none. */
static char *own_swap_limit(const struct change *change, const struct set_step *step)
{
	struct error ignored;

	if (!ends_with(step->path, SWAP_LIMIT_FILE) || same_text(step->value, "0"))
		return NULL;
	auto_free char *cgroup = cgroup_parent(step->path);
	auto_free char *drop_in = swap_drop_in_path(cgroup_leaf(cgroup));

	if (!saved_value_find(change->recorded, drop_in))
		return NULL;
	auto_json *unit = systemd_describe(cgroup_leaf(cgroup), &ignored);
	double bytes = json_get_number(unit, "MemorySwapMax");
	int64_t page = sysconf(_SC_PAGESIZE);

	if (!(bytes > 0 && bytes < (double)INT64_MAX))
		return NULL;
	return must_format("%" PRId64, (int64_t)bytes / page * page);
}

static int write_value(const struct change *change, const struct set_step *step,
		       struct error *error)
{
	if (is_cpuset_list(change->hierarchy, step->path))
		return cpuset_list_change(change, step->path, step->value, error);
	if (step->type == VALUE_PAGES)
		return resize_pool(change, step, error);
	for (int attempt = 1; value_change(step->path, step->type, step->value, error) < 0;
	     attempt++) {
		if (step->irq == NO_IRQ || !may_pass(error) || attempt == IRQ_ATTEMPTS)
			return write_online_part(change, step, error);
		pause_ns(IRQ_RETRY_NS);
	}
	return 0;
}

static int accept_refusal(const struct change *change, const struct set_step *step,
			  struct error *error)
{
	auto_free char *number = must_format("%d", step->irq);
	auto_free char *handlers = irq_name("", step->irq);
	/* Managed IRQs give EIO or EPERM, and some interrupt chips EINVAL. */
	bool never_moves = error->code == EIO || error->code == EPERM || error->code == EACCES ||
			   error->code == EINVAL;

	if (error->code == ENOENT) /* its device went away */
		return 0;
	/* A move waits for the next interrupt. If the handler goes first, no later one shows. */
	if (!error->code && !*handlers) {
		journal_add(change->journal, RECORD_DEAF, number);
		if (change->aim != AIM_UNDO)
			return 0;
		auto_free char *now = value_read(step->path, step->type, error);

		journal_add(change->journal, RECORD_SEEN, step->path, value_type_name(step->type),
			    now);
		strings_add(&change->outcome->warnings,
			    "IRQ %d cannot move while its device is down. Once that is up, write "
			    "%s to %s.",
			    step->irq, step->value, step->path);
		return 0;
	}
	if (step->required)
		return fail_prepend(error, "the kernel will not steer IRQ %d: ", step->irq);
	/* What has moved once is owed its way back. */
	if (!never_moves && (change->aim == AIM_UNDO || !may_pass(error)))
		return -1;
	journal_add(change->journal, RECORD_STUCK, number);
	return 0;
}

static void count_change(const struct change *change, const struct set_step *step,
			 const char *before)
{
	struct outcome *outcome = change->outcome;

	if (step->irq != NO_IRQ) {
		outcome->irqs++;
		return;
	}
	/* The limits of our slices, and the CPUs set aside for a program, are part of the cpusets.
	 */
	if (strstr(step->path, "/" SLICE_PREFIX) || ends_with(step->path, ".cpus.exclusive"))
		return;
	outcome->settings++;
	if (step->type == VALUE_FILE)
		strings_add(&outcome->changes, "%s: %s", step->path,
			    *step->value ? "written" : "removed");
	else
		strings_add(&outcome->changes, "%s: %s (was %s)", step->path,
			    *step->value ? step->value : "empty", *before ? before : "empty");
}

static int change_value(const struct change *change, const struct set_step *step,
			struct error *error)
{
	auto_free char *current = value_read(step->path, step->type, error);
	const struct saved_value *saved = saved_value_find(change->recorded, step->path);

	if (!current)
		return value_is_gone(error) ? 0 : -1;
	bool is_settled = value_equal(step->type, current, step->value, NULL);

	/* A file that is as it should be may still lack its record, or have left its folder. */
	if ((is_settled && step->type != VALUE_FILE) || leaves_memory_on(change, step))
		return 0;
	bool restores_recorded_original =
		saved && step->type != VALUE_FILE && same_text(saved->original, step->original) &&
		value_equal(step->type, step->value, step->original, NULL);

	if (!restores_recorded_original)
		journal_add(change->journal, RECORD_SET, step->path, value_type_name(step->type),
			    step->original, step->value);
	if (change_commit(change, error) < 0)
		return -1;
	if (write_value(change, step, error) == 0) {
		if (!is_settled)
			count_change(change, step, current);
		return 0;
	}
	if (step->irq == NO_IRQ)
		return -1;
	return accept_refusal(change, step, error);
}

int apply_value(const struct change *change, const struct set_step *step, struct error *error)
{
	auto_free char *limit = own_swap_limit(change, step);
	struct set_step restoring = {step->path, step->type, limit, limit, .irq = NO_IRQ};

	return change_value(change, limit ? &restoring : step, error);
}
