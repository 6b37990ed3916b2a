#include "control/status.h"

#include "base/alloc.h"
#include "base/units.h"
#include "control/apply.h"
#include "control/members.h"
#include "control/placing.h"
#include "control/rules_status.h"
#include "control/units.h"
#include "cpuset/home/home.h"
#include "cpuset/plan/survey.h"
#include "cpuset/reaper.h"
#include "machine/pages.h"
#include "machine/poller.h"
#include "spec/program.h"
#include "spec/steering.h"

/* What status should say about people's programs, though it is no fault of the isolation. */

/* A unit's AllowedCPUs= or a container's --cpuset-cpus: the kernel narrows it without a word. */
static void remark_on_displaced(const struct survey *survey, const cpus_t *reserved,
				struct strings *remarks)
{
	for_each_item(entry, &survey->tree) {
		if (journal_owns(&survey->recorded, entry->name) ||
		    !cpus_overlap(entry->claimed, reserved))
			continue;
		if (cpus_overlap(entry->effective, reserved))
			continue;
		strings_add(
			remarks,
			"cgroup /%s asks for CPUs %s, but runs on %s, as a partition has the rest. "
			"Start it in that partition, or give it other CPUs.",
			entry->name, CPUS_TEXT(entry->claimed), CPUS_TEXT(entry->effective));
	}
}

static void remark_on_program(const struct partition *partition, struct strings *remarks)
{
	auto_free char *program = program_describe(partition);

	if (partition_is_hosted(partition))
		strings_add(remarks,
			    "%s is not running, so the machine has %s's CPUs %s. It gets them once "
			    "it has "
			    "started.",
			    program, partition->name, CPUS_TEXT(partition->cpus));
	else if (partition->adoption.unit)
		strings_add(
			remarks,
			"%s has stopped or is not running, so the machine has %s's CPUs %s back. "
			"%s",
			program, partition->name, CPUS_TEXT(partition->cpus),
			partition->adoption.quietcore ? "It gets them again as it starts."
						      : "Once it runs, 'quietcore keep' or "
							"'quietcore repair' adopts it.");
	else
		strings_add(remarks,
			    "%s has exited, so the machine has %s's CPUs %s back. 'quietcore "
			    "teardown %s' forgets it.",
			    program, partition->name, CPUS_TEXT(partition->cpus), partition->name);
}

static void remark_on_services(const struct partition *partition, const struct survey *survey,
			       struct strings *remarks)
{
	auto_strings struct strings units = {0};
	auto_free char *names = strings_join(&partition->units, ", ");

	services_outside(partition, &units);
	if (*names && !units.count && !cgroup_is_populated(&survey->hierarchy, partition->cgroup))
		strings_add(remarks, "partition %s is empty, as no process of %.300s is running.",
			    partition->name, names);
	for_each_item(unit, &units)
		strings_add(
			remarks,
			"%s runs outside partition %s until it restarts. Run 'systemctl restart "
			"%s', or give --restart to apply.",
			*unit, partition->name, *unit);
}

static void remark_on_spec(const struct spec *spec, const struct survey *survey,
			   struct strings *remarks)
{
	auto_cpus cpus_t *reserved = spec_reserved(spec);

	for_each_item(partition, spec) {
		if (partition->dormant && partition->units.count)
			strings_add(remarks,
				    "partition %s is not in effect yet: a service of its own needs "
				    "CPUs %s to reload and to stop, because of its CPUAffinity=. "
				    "Once that has restarted, 'quietcore repair' reserves them.",
				    partition->name, CPUS_TEXT(partition->cpus));
		else if (partition->adoption.is_paused)
			strings_add(remarks,
				    "partition %s is off for now, as process %d is trying its "
				    "program with and without it.",
				    partition->name, partition->owner.tid);
		else if (partition->dormant)
			remark_on_program(partition, remarks);
		if (partition->home == HOME_CHILD && !partition->adoption.threads.count)
			strings_add(remarks,
				    "partition %s is a cgroup inside its program's own, which cuts "
				    "the time "
				    "that systemd gives it to stop. 'quietcore repair' mends that "
				    "where the "
				    "program has that cgroup to itself.",
				    partition->name);
		remark_on_services(partition, survey, remarks);
	}
	remark_on_rules(&survey->threads, remarks);
	remark_on_displaced(survey, reserved, remarks);
}

/* What the programs in a partition make of it: whether they use its CPUs, and its memory. */

static const char *remedy_for(const struct partition *partition)
{
	if (!partition_has_program(partition))
		return "Start commands without --exec and --no-spread, or pin their threads.";
	if (partition->adoption.by_command)
		return "Adopt it again with --balance, or pin its threads.";
	return "Give the partition 'balance = yes', or pin its threads.";
}

static json_t *pileup_json(const struct partition *partition, const struct survey *survey,
			   const struct pids *tids, json_t *remarks)
{
	auto_cpus cpus_t *cpus = cpus_common(partition->cpus, survey->online);
	auto_cpus cpus_t *idle = cpus_new();
	auto_pileup struct pileup pileup = {0};
	json_t *waiting = json_array();

	if (partition_is_exclusive(partition) && !partition_balances(partition) &&
	    cpus_count(cpus) > 1)
		pileup_find_lasting(tids, cpus, &pileup);
	for_each_item(waiter, &pileup) {
		json_push(waiting, json_integer(waiter->tid));
		cpus_add(idle, waiter->idle_cpu);
	}
	if (pileup.count)
		json_push(remarks,
			  json_printf("threads pile up in %s: they wait on CPU %d while CPU%s %s "
				      "idle%s, as it is not balanced. %s",
				      partition->name, pileup.items->cpu, PLURAL(pileup.count),
				      CPUS_TEXT(idle), pileup.count == 1 ? "s" : "",
				      remedy_for(partition)));
	return waiting;
}

/* Null unless every process could be counted: a part would pass for the whole. */
static json_t *pages_json(const struct partition *partition, const struct pids *tids)
{
	auto_pids struct pids processes = {0};
	int64_t local = 0;
	int64_t total = 0;

	processes_of_threads(tids, &processes);
	for_each_item(process, &processes) {
		struct page_census census = {0};
		struct task task;

		page_census_take(&(struct pids){process, 1}, &census);
		if (!census.count && task_read(*process, &task) && !task.exiting)
			return json_null();
		for_each_item(pages, &census) {
			total += pages->bytes;
			local += cpus_has(partition->mems, pages->node) ? pages->bytes : 0;
		}
		free(census.items);
	}
	return json_pack("{s:I, s:I}", "local_bytes", (json_int_t)local, "total_bytes",
			 (json_int_t)total);
}

/* Adds "piled_up" and "pages" to a partition's status, and a remark if threads pile up. */
static void add_usage(json_t *status, const struct partition *partition,
		      const struct survey *survey, bool counts_pages, json_t *remarks)
{
	auto_pids struct pids tids = {0};

	partition_threads(partition, &survey->hierarchy, &tids);
	json_put(status, "piled_up", pileup_json(partition, survey, &tids, remarks));
	if (counts_pages)
		json_put(status, "pages", pages_json(partition, &tids));
}

/* The status itself. */

static json_t *place_json(const struct partition *partition)
{
	json_t *place = json_object();

	json_put(place, "cpus", json_cpus(partition->cpus));
	json_put(place, "mems", json_cpus(partition->mems));
	return place;
}

static json_t *named_place_json(const struct spec *spec, const char *name)
{
	const struct partition *partition = spec_find(spec, name);

	return partition ? place_json(partition) : json_null();
}

static json_t *adoption_json(const struct partition *partition)
{
	const struct adoption *adoption = &partition->adoption;

	if (!partition_is_adopted(partition))
		return json_null();
	json_t *object = json_object();

	json_put(object, "unit", json_text(adoption->unit));
	json_put(object, "container", json_text(adoption->container));
	json_put(object, "vm", json_text(adoption->vm));
	json_put(object, "pid", json_count(adoption->process.tid ?: UNAVAILABLE));
	json_put(object, "threads", json_notes(&adoption->threads));
	json_put(object, "running", json_boolean(!partition->dormant));
	return object;
}

static json_t *partition_json(const struct partition *partition)
{
	json_t *object = json_pack("{s:o}", "name", json_text(partition->name));
	auto_json *place = place_json(partition);

	json_object_update(object, place);
	if (partition->cgroup) {
		bool has_none = partition->dormant && partition_is_hosted(partition);

		json_put(object, "cgroup",
			 has_none ? json_null() : json_printf("/%s", partition->cgroup));
		json_put(object, "home", json_string(home_names[partition->home]));
	}
	json_put(object, "memory", json_string(memory_mode_name(partition->binds_memory)));
	json_put(object, "near", json_text(partition->near));
	json_put(object, "hugepages_bytes", json_count(partition->huge_bytes));
	json_put(object, "swap", json_boolean(!partition->bars_swap));
	json_put(object, "rules", rules_json(partition, NULL));
	json_put(object, "scope", json_string(isolation_name(partition->machine.scope)));
	json_put(object, "balance", json_boolean(partition_balances(partition)));
	json_put(object, "tune", json_notes(&partition->machine.tunes));
	json_put(object, "units", json_notes(&partition->units));
	json_put(object, "adopted", adoption_json(partition));
	json_put(object, "owner",
		 partition->owner.tid ? json_integer(partition->owner.tid) : json_null());
	return object;
}

json_t *places_json(const struct spec *spec)
{
	json_t *document = json_object();
	json_t *partitions = json_array();
	json_t *housekeeping = json_null();

	if (spec->count)
		housekeeping = json_pack("{s:o}", "cpus", json_cpus(spec->housekeeping));
	for_each_item(partition, spec)
		json_push(partitions, partition_json(partition));
	json_put(document, WORKER_NAME, named_place_json(spec, WORKER_NAME));
	json_put(document, LOAD_NAME, named_place_json(spec, LOAD_NAME));
	json_put(document, "housekeeping", housekeeping);
	json_put(document, "partitions", partitions);
	return document;
}

/* cpus is NULL for those of every partition. */
static json_t *intruder_counts_json(const struct difference *difference, const cpus_t *cpus)
{
	int counts[MOBILITY_UNKNOWN + 1] = {0};
	json_t *object = json_object();

	for_each_item(intruder, &difference->intruders)
		if (!cpus || cpus_overlap(intruder->cpus, cpus))
			counts[intruder->mobility]++;
	json_put(object, "movable", json_integer(counts[MOVABLE]));
	json_put(object, "immovable", json_integer(counts[IMMOVABLE]));
	json_put(object, "unknown", json_integer(counts[MOBILITY_UNKNOWN]));
	return object;
}

static json_t *intruder_json(const struct intruder *intruder)
{
	json_t *object = json_object();
	json_t *movable = json_boolean(intruder->mobility == MOVABLE);

	if (intruder->mobility == MOBILITY_UNKNOWN)
		movable = json_null();
	json_put(object, "kind", json_string(intruder_kind_name(intruder->kind)));
	json_put(object, "id", json_count(intruder->id));
	json_put(object, "name", json_text(intruder->name));
	json_put(object, "movable", movable);
	json_put(object, "cpus", json_cpus(intruder->cpus));
	return object;
}

static json_t *steered_irqs_json(const struct spec *spec, const struct partition *partition,
				 const struct irqs *irqs)
{
	json_t *numbers = json_array();

	for_each_item(irq, irqs)
		if (cpus_within(irq->cpus, partition->cpus) &&
		    partition_steering(spec, irq) == partition)
			json_push(numbers, json_integer(irq->number));
	return numbers;
}

/* What the kernel calls it: null on cgroup v1, and where the cgroup is not there. */
static json_t *kernel_type_json(const struct survey *survey, const struct partition *partition)
{
	const struct cgroup_entry *entry = cgroup_tree_find(&survey->tree, partition->cgroup);

	if (!entry || !*entry->partition)
		return json_null();
	return json_text(entry->partition);
}

/* Gives whether the partition's isolation holds. */
static bool add_health(json_t *object, const struct spec *spec, const struct partition *partition,
		       const struct assessment *assessment)
{
	const struct survey *survey = &assessment->survey;
	auto_strings struct strings problems = {0};
	auto_strings struct strings to_restart = {0};
	auto_pids struct pids tids = {0};

	services_outside(partition, &to_restart);
	difference_problems(&assessment->difference, partition->cpus, &problems);
	partition_threads(partition, &survey->hierarchy, &tids);
	json_put(object, "type", kernel_type_json(survey, partition));
	json_put(object, "irqs", steered_irqs_json(spec, partition, &survey->irqs));
	json_put(object, "members", members_json(&tids));
	json_put(object, "rules", rules_json(partition, &survey->threads));
	bool has_its_program = !partition->dormant && !to_restart.count &&
			       !partition->vcpus_left_out &&
			       rules_hold(&survey->threads, partition->name) &&
			       !strings_have(&survey->scattered, partition->name);

	json_put(object, "holds", json_boolean(!problems.count && has_its_program));
	json_put(object, "to_restart", json_notes(&to_restart));
	json_put(object, "intruder_counts",
		 intruder_counts_json(&assessment->difference, partition->cpus));
	return !problems.count;
}

/* Whether there is drift, and no repair can mend any of it. */
static bool needs_edit(const struct difference *difference)
{
	for_each_item(drift, &difference->drift)
		if (!drift->needs_edit)
			return false;
	return difference->drift.count > 0;
}

json_t *status_of(const struct spec *spec, const struct assessment *assessment)
{
	const struct difference *difference = &assessment->difference;
	auto_strings struct strings problems = {0};
	auto_strings struct strings remarks = {0};
	json_t *status = places_json(spec);
	json_t *intruders = json_array();
	bool up = spec->count > 0;
	bool isolated = true;
	bool is_pending = false;

	for_each_member(object, json_object_get(status, "partitions")) {
		isolated &= add_health(object, spec, &spec->items[object_index], assessment);
		is_pending |= json_array_size(json_object_get(object, "to_restart")) > 0;
	}
	for_each_item(intruder, &difference->intruders)
		json_push(intruders, intruder_json(intruder));
	difference_problems(difference, NULL, &problems);
	if (up)
		remark_on_spec(spec, &assessment->survey, &remarks);
	isolated &= spec_is_active(spec);
	const char *scope = isolation_name(spec_scope(spec));

	json_put(status, "up", json_boolean(up));
	json_put(status, "file", json_text(spec->file));
	json_put(status, "scope", up ? json_string(scope) : json_null());
	json_put(status, "isolation",
		 json_string(isolated ? scope : isolation_name(ISOLATION_NONE)));
	json_put(status, "holds",
		 json_boolean(spec_is_active(spec) && !problems.count && !is_pending));
	json_put(status, "problems", json_notes(&problems));
	json_put(status, "needs_edit", json_boolean(needs_edit(difference)));
	json_put(status, "remarks", json_notes(&remarks));
	json_put(status, "intruder_counts",
		 up ? intruder_counts_json(difference, NULL) : json_null());
	json_put(status, "intruders", intruders);
	return status;
}

static void add_problem(json_t *status, const char *text)
{
	json_t *problems = json_object_get(status, "problems");
	auto_json *problem = json_text(text);

	json_put(status, "holds", json_false());
	for_each_member(known, problems)
		if (json_equal(known, problem))
			return;
	json_array_append(problems, problem);
}

static void add_faults(json_t *status, const struct state *state)
{
	auto_free char *fault = state_fault(state);

	if (!fault && spec_needs_placer(&state->recorded.in_force) && placer_has_died()) {
		add_problem(status, "the process that places new threads and containers has died");
		json_put(status, "needs_edit", json_false());
	}
	for_each_item(partition, &state->recorded.in_force)
		if (!fault && partition_is_abandoned(partition))
			fault = must_copy("the journal is stale: " ABANDONED);
	if (!fault)
		return;
	add_problem(status, fault);
	json_put(status, "isolation", json_string(isolation_name(ISOLATION_NONE)));
	json_put(status, "stale", json_true());
}

/* Whether a file's spec could be placed if nothing were up. */
static int check_file_alone(const struct spec *asked, const struct state *state,
			    struct error *error)
{
	auto_topology struct topology topology = {0};
	auto_strings struct strings ignored = {0};
	auto_spec struct spec spec = {0};

	spec_copy(&spec, asked);
	if (topology_load(&topology, NULL, WITHOUT_CACHES, error) < 0)
		return -1;
	return place_on_machine(&spec, &topology, state, NULL, &ignored, error);
}

/* A file that only clashes with what is up now is no bad input: the machine does not match it. */
static int compare_with_file(const struct spec *config, const struct state *state,
			     struct strings *mismatches, struct strings *to_restart,
			     struct error *error)
{
	auto_assessment struct assessment assessment = {0};
	auto_strings struct strings ignored = {0};
	auto_spec struct spec spec = {0};
	struct error clash;

	if (place_request(REQUEST_FILE, config, state, &spec, &ignored, &clash) < 0) {
		if (check_file_alone(config, state, error) < 0)
			return -1;
		strings_add(mismatches, "%s", clash.message);
		return 0;
	}
	services_misplaced(&spec, &state->recorded.in_force, to_restart);
	if (!state->recorded.in_force.count) {
		strings_add(mismatches, "nothing is set up");
		return 0;
	}
	/* The file does not say which copy of quietcore systemd is to run, so any will do. */
	for_each_item(partition, &spec) {
		const struct partition *up = spec_find(&state->recorded.in_force, partition->name);

		if (!up)
			continue;
		free(partition->adoption.quietcore);
		partition->adoption.quietcore = must_copy_optional(up->adoption.quietcore);
	}
	assess(state, &spec, SURVEY_NEEDED, &assessment);
	difference_problems(&assessment.difference, NULL, mismatches);
	for_each_item(unit, to_restart)
		strings_add(mismatches, "%s has yet to restart", *unit);
	return 0;
}

static int add_comparison(json_t *status, const struct spec *config, const struct state *state,
			  struct error *error)
{
	auto_strings struct strings mismatches = {0};
	auto_strings struct strings to_restart = {0};

	if (compare_with_file(config, state, &mismatches, &to_restart, error) < 0)
		return -1;
	for_each_item(mismatch, &mismatches)
		add_problem(status, *mismatch);
	json_put(status, "config", json_text(config->file));
	json_put(status, "to_restart", json_notes(&to_restart));
	json_put(status, "matches",
		 json_boolean(!json_array_size(json_object_get(status, "problems"))));
	return 0;
}

json_t *status_take(const struct spec *config, bool counts_pages, struct strings *warnings,
		    struct error *error)
{
	auto_state struct state state = STATE_CLOSED;
	auto_assessment struct assessment assessment = {0};
	auto_spec struct spec spec = {0};

	if (state_open(&state, JOURNAL_READ, warnings, error) < 0)
		return NULL;
	if (state.recorded.in_force.count)
		spec_copy(&spec, &state.recorded.in_force);
	else
		spec_copy(&spec, &state.recorded.unfinished);
	homes_note_dormant(&spec, &state);
	if (spec.count)
		assess(&state, &spec, SURVEY_BYSTANDERS, &assessment);
	if (state.source == SOURCE_GROUPS && geteuid() != 0)
		strings_add(warnings,
			    "only root can read the journal, which tells whether IRQs are "
			    "movable and whether setup finished.");
	auto_json *status = status_of(&spec, &assessment);

	for_each_member(object, json_object_get(status, "partitions"))
		add_usage(object, &spec.items[object_index], &assessment.survey, counts_pages,
			  json_object_get(status, "remarks"));
	add_faults(status, &state);
	if (config && add_comparison(status, config, &state, error) < 0)
		return NULL;
	return TAKE(status);
}

json_t *outcome_json(const struct outcome *outcome)
{
	json_t *object = json_object();

	json_put(object, "cpusets", json_count((int64_t)outcome->groups));
	json_put(object, "threads", json_count((int64_t)outcome->threads));
	json_put(object, "irqs", json_count((int64_t)outcome->irqs));
	json_put(object, "settings", json_count((int64_t)outcome->settings));
	json_put(object, "changes", json_notes(&outcome->changes));
	json_put(object, "kept", json_notes(&outcome->kept));
	json_put(object, "lingering", json_notes(&outcome->lingering));
	json_put(object, "warnings", json_notes(&outcome->warnings));
	return object;
}
