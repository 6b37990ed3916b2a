#include "session/apply.h"

#include "base/alloc.h"
#include "machine/irqbalance.h"
#include "session/placing.h"
#include "session/privilege.h"

/* A running --isolate command keeps its partitions, whatever the permanent ones become. */
static int combine(const struct spec *asked, const struct spec *surviving, struct spec *spec,
		   struct error *error)
{
	*spec = (struct spec){.file = must_copy_optional(asked->file)};
	for_each_item(partition, surviving) {
		if (!partition->owner.tid)
			continue;
		if (spec_find(asked, partition->name))
			return fail(error,
				    "process %d has the partitions, through --isolate, and one of "
				    "them is named %s. Wait for it to end.",
				    partition->owner.tid, partition->name);
		spec_add_copy(spec, partition);
	}
	for_each_item(partition, asked)
		spec_add_copy(spec, partition);
	return 0;
}

int place_request(const struct spec *asked, const struct state *state, struct spec *spec,
		  struct notes *warnings, struct error *error)
{
	auto_topology struct topology topology = {0};
	auto_spec struct spec surviving = {0};

	state_surviving_spec(state, &surviving);
	if (combine(asked, &surviving, spec, error) < 0)
		return -1;
	if (topology_load(&topology, NULL, WITHOUT_CACHES, error) < 0)
		return -1;
	if (place_on_machine(spec, &topology, state, &surviving, warnings, error) < 0)
		return -1;
	return check_real_machine(&topology, error);
}

int check_file_alone(const struct spec *asked, const struct state *state, struct error *error)
{
	auto_topology struct topology topology = {0};
	auto_notes struct notes ignored = {0};
	auto_spec struct spec spec = {0};

	spec_copy(&spec, asked);
	if (topology_load(&topology, NULL, WITHOUT_CACHES, error) < 0)
		return -1;
	return place_on_machine(&spec, &topology, state, NULL, &ignored, error);
}

static bool is_same_place(const struct partition *partition, const struct partition *other)
{
	if (!other || partition->machine.scope != other->machine.scope)
		return false;
	if (partition->shares_housekeeping && other->shares_housekeeping)
		return true;
	return cpus_equal(partition->cpus, other->cpus);
}

static int refuse_other_layout(const struct spec *in_force, struct error *error)
{
	auto_notes struct notes parts = {0};

	for_each_item(partition, in_force)
		notes_add(&parts, "%s %s", partition->name, CPUS_TEXT(partition->cpus));
	auto_free char *list = notes_join(&parts, ", ");

	return fail_input(error,
			  "another layout is up (scope %s, %.500s). Change it with 'quietcore "
			  "apply FILE', or run 'quietcore teardown' first.",
			  isolation_name(spec_scope(in_force)), list);
}

/* Run again, setup keeps all that is up, and only adds its options. */
static int add_to_layout(const struct state *state, struct spec *spec, struct error *error)
{
	auto_spec struct spec surviving = {0};
	bool has_permanent = false;
	bool same = true;

	state_surviving_spec(state, &surviving);
	for_each_item(partition, &surviving) {
		has_permanent |= !partition->owner.tid;
		same &= is_same_place(partition, spec_find(spec, partition->name));
	}
	if (!has_permanent)
		return 0;
	if (!same || surviving.count != spec->count)
		return refuse_other_layout(&surviving, error);
	for_each_item(partition, &surviving)
		machine_options_merge(&partition->machine,
				      &spec_find(spec, partition->name)->machine);
	spec_free(spec);
	spec_copy(spec, &surviving);
	return 0;
}

static int take_spec_in_force(const struct state *state, struct spec *spec, struct error *error)
{
	auto_free char *fault = state_fault(state);

	state_surviving_spec(state, spec);
	if (spec->count)
		return 0;
	if (state->ledger.phase == LEDGER_EMPTY)
		return fail(error, "nothing is set up, so there is nothing to repair.");
	return fail(error, "%s. Run 'quietcore teardown' to restore the machine.",
		    fault ? fault : "the journal is stale: " ABANDONED);
}

static int choose_spec(enum request_kind kind, const struct spec *asked, const struct state *state,
		       struct application *application, struct error *error)
{
	struct notes *warnings = &application->convergence.outcome.warnings;

	if (kind == REQUEST_REPAIR)
		return take_spec_in_force(state, &application->spec, error);
	if (place_request(asked, state, &application->spec, warnings, error) < 0)
		return -1;
	if (kind == REQUEST_FLAGS)
		return add_to_layout(state, &application->spec, error);
	return 0;
}

/* irqbalance reads its ban list only as it starts, and restarting a service is not ours to do. */
static void warn_of_irqbalance(struct application *application)
{
	auto_cpus cpus_t *reserved = spec_reserved(&application->spec);

	if (!cpus_empty(reserved) && irqbalance_threatens(reserved, false))
		notes_add(&application->convergence.outcome.warnings,
			  "irqbalance is running, and may move IRQs back. " IRQBALANCE_FIX,
			  CPUS_TEXT(reserved));
}

int apply_request(enum request_kind kind, const struct spec *asked, bool dry_run,
		  struct application *application, struct error *error)
{
	static const char *const commands[] = {"setup", "apply", "repair"};
	struct convergence *convergence = &application->convergence;
	enum journal_access access = dry_run ? JOURNAL_READ : JOURNAL_CREATE;
	auto_state struct state state = STATE_CLOSED;

	if (state_open(&state, access, &convergence->outcome.warnings, error) < 0)
		return fail_append(error, UNCHANGED);
	if (choose_spec(kind, asked, &state, application, error) < 0)
		return fail_append(error, UNCHANGED);
	application->was_up = state.ledger.phase == LEDGER_READY;
	if (dry_run)
		return converge_dry_run(&state, &application->spec, convergence, error);
	if (require_root(commands[kind], error) < 0)
		return -1;
	if (converge(&state, &application->spec, convergence, error) < 0)
		return -1;
	warn_of_irqbalance(application);
	return 0;
}

void application_free(struct application *application)
{
	spec_free(&application->spec);
	convergence_free(&application->convergence);
}
