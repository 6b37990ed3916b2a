#include "cpuset/setup.h"

#include "base/alloc.h"
#include "cpuset/apply.h"
#include "cpuset/pins.h"
#include "cpuset/undo.h"
#include "machine/groups.h"
#include "machine/irqbalance.h"

#define UNCHANGED " Nothing was changed."

int setup_check_request(const struct topology *topology, const struct setup_request *request,
			struct error *error)
{
	auto_layout struct layout layout = {0};
	auto_notes struct notes warnings = {0};

	if (request->tunes && knobs_check_names(request->tunes, error) < 0)
		return -1;
	if (request->layout.isolation != ISOLATION_MACHINE &&
	    (request->tunes || request->shrink_others))
		return fail_input(
			error,
			"%s needs machine scope: own scope changes nothing but its two cpusets.",
			request->tunes ? "--tune" : "--shrink-others");
	if (layout_choose(topology, &request->layout, &layout, NULL, &warnings, error) < 0)
		return fail_append(error, UNCHANGED);
	if (!topology_is_this_machine(topology))
		return fail_input(
			error,
			"an HWLOC_ variable makes hwloc describe another machine. Unset it.");
	return 0;
}

static int refuse_leftover_groups(const struct hierarchy *hierarchy, struct error *error)
{
	static const char *const groups[] = {GROUP_WORKER, GROUP_LOAD, GROUP_HOUSEKEEPING};

	for (size_t i = 0; i < COUNT_OF(groups); i++)
		if (hierarchy_has(hierarchy, groups[i]))
			return fail(error, UNJOURNALLED_GROUP, groups[i]);
	return 0;
}

static int check_same_layout(const struct partition *up, const struct partition *wanted,
			     const struct setup_request *request, struct error *error)
{
	if (up->owner)
		return fail(error,
			    "process %d has the partitions, through --isolate. Wait for it to end.",
			    up->owner);
	if (request->owned)
		return fail(error, "partitions are up already. Leave out --isolate to use them, or "
				   "run 'quietcore teardown' first.");
	if (up->scope == wanted->scope &&
	    hwloc_bitmap_isequal(up->layout.worker, wanted->layout.worker) &&
	    hwloc_bitmap_isequal(up->layout.load, wanted->layout.load))
		return 0;
	return fail_input(error,
			  "another layout is up (scope %s, worker %s, load %s). Run 'quietcore "
			  "teardown' first.",
			  isolation_name(up->scope), CPUS_TEXT(up->layout.worker),
			  CPUS_TEXT(up->layout.load));
}

/* Everything before the first change. up is what is there now, if anything. */
static int prepare(const struct topology *topology, const struct setup_request *request,
		   const struct partition *up, struct setup_result *result, struct steps *steps,
		   struct error *error)
{
	struct partition *wanted = &result->partition;
	struct notes *warnings = &result->outcome.warnings;
	struct knob_choice choice = {request->layout.isolation == ISOLATION_MACHINE, request->tunes,
				     request->perf_paranoid};
	auto_survey struct survey survey = {0};
	auto_health struct health health = {0};

	wanted->scope = request->layout.isolation;
	result->repaired = up->scope != ISOLATION_NONE;
	if (layout_choose(topology, &request->layout, &wanted->layout, NULL, warnings, error) < 0 ||
	    hierarchy_find(&wanted->hierarchy, error) < 0 ||
	    survey_check_host(&wanted->hierarchy, wanted->scope, error) < 0 ||
	    (result->repaired ? check_same_layout(up, wanted, request, error)
			      : refuse_leftover_groups(&wanted->hierarchy, error)) < 0 ||
	    survey_take(&survey, topology, &wanted->hierarchy, &wanted->layout, &choice, warnings,
			error) < 0)
		return fail_append(error, UNCHANGED);
	if (result->repaired)
		health_check_groups(wanted, &health);
	survey.rebuild = health.problems.count > 0;
	if (steps_plan(&survey, request->shrink_others, steps, error) < 0)
		return fail_append(error, UNCHANGED);
	return 0;
}

int setup_dry_run(const struct topology *topology, const struct setup_request *request,
		  struct setup_result *result, struct notes *descriptions, struct error *error)
{
	auto_partition struct partition up = {0};
	auto_steps struct steps steps = {0};

	if (partition_find(&up, &result->outcome.warnings, error) < 0)
		return -1;
	if (up.stale)
		return fail(error, "the journal is stale: %s. Run 'quietcore teardown' first.",
			    up.stale);
	if (prepare(topology, request, &up, result, &steps, error) < 0)
		return -1;
	for_each_item(step, &steps)
		*LIST_ADD(descriptions) = step_describe(step, &result->partition.hierarchy);
	return 0;
}

static void record_beginning(struct journal *journal, const struct partition *partition, bool owned)
{
	const struct layout *layout = &partition->layout;
	auto_free char *worker = cpus_to_list(layout->worker), *load = cpus_to_list(layout->load);
	auto_free char *housekeeping = cpus_to_list(layout->housekeeping);
	auto_free char *worker_mems = cpus_to_list(layout->worker_mems);
	auto_free char *load_mems = cpus_to_list(layout->load_mems);
	struct task self;

	if (owned && task_read(getpid(), &self)) {
		auto_free char *pid = must_format("%d", self.tid);
		auto_free char *born = must_format("%" PRIu64, self.born);

		journal_add(journal, RECORD_OWNER, pid, born);
	}
	journal_add(journal, RECORD_LAYOUT, isolation_name(partition->scope), worker, load,
		    housekeeping, worker_mems, load_mems);
	if (partition->scope != ISOLATION_MACHINE)
		return;
	auto_cpus cpus_t *numbers = irq_numbers("");
	auto_free char *list = cpus_to_list(numbers);

	journal_add(journal, RECORD_IRQS, list);
}

static int verify(const struct change *change, struct setup_result *result, struct error *error)
{
	auto_partition struct partition recorded = {0};

	partition_from_records(&recorded, &change->journal->records);
	result->partition.stuck_irqs = TAKE(recorded.stuck_irqs);
	result->partition.owner = recorded.owner;
	health_check(&result->partition, &result->health);
	if (result->health.problems.count && result->partition.scope == ISOLATION_MACHINE) {
		pins_apply(change); /* a kernel thread may have started meanwhile */
		health_free(&result->health);
		health_check(&result->partition, &result->health);
	}
	if (!result->health.problems.count)
		return 0;
	auto_free char *problems = notes_join(&result->health.problems, "; ");

	return fail(error, "the isolation did not take effect: %s.", problems);
}

static int carve(struct journal *journal, const struct steps *steps, struct setup_result *result,
		 struct error *error)
{
	const struct partition *partition = &result->partition;
	auto_cpus cpus_t *reserved = partition->scope == ISOLATION_MACHINE
					     ? layout_reserved(&partition->layout)
					     : cpus_new();
	struct change change = {&partition->hierarchy, journal, reserved, &result->outcome};

	if (journal_commit(journal, error) < 0 || apply_steps(&change, steps, error) < 0 ||
	    verify(&change, result, error) < 0)
		return -1;
	if (!result->repaired)
		journal_add(journal, RECORD_READY, NULL);
	return journal_commit(journal, error);
}

static int roll_back(struct journal *journal, struct error *error)
{
	auto_outcome struct outcome outcome = {0};
	struct error undo_error;

	if (undo_journal(journal, &outcome, &undo_error) < 0)
		return fail_append(error, " Rolling back failed too: %s", undo_error.message);
	return fail_append(error, " Everything was rolled back.");
}

static int clear_stale(struct journal *journal, struct partition *up, struct notes *warnings,
		       struct error *error)
{
	auto_outcome struct outcome outcome = {0};

	notes_add(warnings, "the journal was stale (%s), so the machine was restored first.",
		  up->stale);
	partition_free(up);
	int status = undo_journal(journal, &outcome, error);

	notes_extend(warnings, &outcome.warnings);
	for_each_item(kept, &outcome.kept)
		notes_add(warnings, "kept: %s.", *kept);
	return status;
}

/* irqbalance reads its ban list only as it starts, and restarting a service is not ours to do. */
static void warn_of_irqbalance(struct setup_result *result)
{
	if (result->partition.scope == ISOLATION_MACHINE &&
	    irqbalance_threatens(result->partition.layout.worker, false))
		notes_add(&result->outcome.warnings,
			  "irqbalance is running, and may move IRQs back. " IRQBALANCE_FIX,
			  CPUS_TEXT(result->partition.layout.worker));
}

int setup(const struct topology *topology, const struct setup_request *request,
	  struct setup_result *result, struct error *error)
{
	auto_journal struct journal journal = JOURNAL_CLOSED;
	auto_partition struct partition up = {0};
	auto_steps struct steps steps = {0};
	struct notes *warnings = &result->outcome.warnings;

	if (journal_open(&journal, STATE_FOLDER, true, warnings, error) < 0)
		return fail_append(error, UNCHANGED);
	partition_from_records(&up, &journal.records);
	if ((up.stale && clear_stale(&journal, &up, warnings, error) < 0) ||
	    prepare(topology, request, &up, result, &steps, error) < 0)
		return -1;
	if (!result->repaired)
		record_beginning(&journal, &result->partition, request->owned);
	if (carve(&journal, &steps, result, error) < 0)
		return result->repaired
			       ? fail_append(error,
					     " The partitions stay up; teardown still works.")
			       : roll_back(&journal, error);
	warn_of_irqbalance(result);
	return 0;
}

void setup_result_free(struct setup_result *result)
{
	partition_free(&result->partition);
	health_free(&result->health);
	outcome_free(&result->outcome);
}
