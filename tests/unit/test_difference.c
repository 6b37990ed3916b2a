#include "kernel_names.h"
#include "model.h"
#include "spec/file.h"
#include "spec/names.h"
#include "spec/place.h"

#define IRQ_0 "/proc/irq/0/smp_affinity_list"

static const struct spec nothing;

static int place(const struct topology *topology, const char *text, const struct spec *in_force,
		 struct spec *spec)
{
	auto_cpu_pool struct cpu_pool pool = {.topology = topology,
					      .usable = cpus_copy(topology->online),
					      .claimed = cpus_new(),
					      .in_force = in_force};
	auto_notes struct notes warnings = {0};
	struct error error;

	assert_int_equal(spec_parse("f", text, strlen(text), spec, &error), 0);
	if (spec_place(spec, &pool, &warnings, &error) < 0)
		return -1;
	for_each_item(partition, spec)
		partition->cgroup = name_to_group(partition->name);
	return 0;
}

static cpus_t *random_cpus(uint64_t *seed, const cpus_t *among, int most)
{
	cpus_t *cpus = cpus_new();

	for (uint64_t count = 1 + random_below(seed, (uint64_t)most); count > 0; count--)
		cpus_add(cpus, (int)random_below(seed, (uint64_t)cpus_count(among)));
	return cpus;
}

static char *random_spec(uint64_t *seed, const cpus_t *online)
{
	static const char *const tunes[] = {"all",	"none",		 "watchdog",
					    "governor", "stat-interval", "cycle-cpus"};
	auto_notes struct notes lines = {0};

	notes_add(&lines, "[machine]\nshrink-others = yes\ntune = %s",
		  tunes[random_below(seed, COUNT_OF(tunes))]);
	for (int name = 'a'; name <= 'd'; name++) {
		auto_cpus cpus_t *cpus = random_cpus(seed, online, 3);
		auto_free char *named = must_format("cpus = %s", CPUS_TEXT(cpus));
		auto_free char *cores = must_format("cores = %d", 1 + (int)random_below(seed, 2));

		if (name > 'a' && random_below(seed, 2))
			continue;
		notes_add(&lines, "[partition %c]\n%s\nbalance = %d\nirqs = %c%d", name,
			  random_below(seed, 3) ? named : cores, random_below(seed, 4) == 0, name,
			  (int)random_below(seed, 2));
	}
	return notes_join(&lines, "\n");
}

static void random_machine(uint64_t *seed, struct topology *topology, struct survey *survey)
{
	static const char *const irqs[] = {"a0", "b0", "c0", "disk", "net"};
	auto_free char *description =
		must_format("pack:%d [numa] core:%d pu:%d", 1 + (int)random_below(seed, 2),
			    3 + (int)random_below(seed, 4), 1 + (int)random_below(seed, 2));
	struct error error;

	assert_int_equal(topology_synthetic(topology, description, &error), 0);
	model_start(survey, 1 + (int)random_below(seed, 2), topology->online);
	if (random_below(seed, 4) == 0)
		cpus_add(topology->isolcpus, hwloc_bitmap_last(topology->online));
	cpus_add_all(survey->isolcpus, topology->isolcpus);
	for (size_t i = 0; i < COUNT_OF(irqs); i++) {
		auto_cpus cpus_t *cpus = random_cpus(seed, topology->online, 4);

		model_add_irq(survey, irqs[i], cpus);
	}
	if (random_below(seed, 2))
		return;
	auto_cpus cpus_t *few = random_cpus(seed, topology->online, 2);

	model_add_neighbour(survey, "docker", topology->online);
	if (survey->hierarchy.version == 2)
		return;
	model_add_neighbour(survey, "docker/one", few);
	model_add_neighbour(survey, "docker/one/inner", few);
}

static void assert_untouched_see_no_write(const struct spec *spec, const struct survey *survey)
{
	auto_difference struct difference difference;

	difference_find(spec, survey, &difference);
	for_each_item(partition, spec) {
		const struct partition *before =
			spec_find(&survey->ledger.in_force, partition->name);

		if (!before || !cpus_equal(before->cpus, partition->cpus) ||
		    before->balanced != partition->balanced)
			continue;
		for_each_item(step, &difference.steps)
			assert_false(same_text(step->group, partition->cgroup));
	}
}

static void assert_reached(const struct spec *spec, const struct survey *survey)
{
	auto_cpus cpus_t *reserved = spec_reserved(spec);

	for_each_item(partition, spec) {
		const struct cgroup_entry *entry =
			must(cgroup_tree_find(&survey->tree, partition->cgroup));

		assert_true(cpus_equal(entry->claimed, partition->cpus));
		assert_true(partition->balanced || cgroup_is_exclusive(entry));
	}
	for_each_item(irq, &survey->irqs) {
		const struct partition *target = partition_steering(spec, irq);

		assert_true(target ? cpus_equal(irq->cpus, target->cpus)
				   : !cpus_overlap(irq->cpus, reserved));
	}
}

/* A neighbour may have no CPU beside those that the old and the new spec reserve. */
static bool is_refused(const struct spec *spec, const struct survey *survey)
{
	auto_difference struct difference difference;

	difference_find(spec, survey, &difference);
	return difference_refusal(&difference) != NULL;
}

TEST(the_steps_between_random_specs_reach_them_and_teardown_restores)
{
	uint64_t seed = 1;
	int changes = 0;

	for (int round = 0; round < 400; round++) {
		auto_topology struct topology topology;
		auto_survey struct survey survey;

		random_machine(&seed, &topology, &survey);
		auto_json *before = json_deep_copy(survey.values);
		size_t groups_before = survey.tree.count;

		for (int edit = 0; edit < 10; edit++) {
			auto_free char *text = random_spec(&seed, topology.online);
			auto_spec struct spec spec = {0};

			if (place(&topology, text, &survey.ledger.in_force, &spec) < 0)
				continue;
			if (is_refused(&spec, &survey))
				continue;
			assert_untouched_see_no_write(&spec, &survey);
			model_converge(&survey, &spec);
			assert_reached(&spec, &survey);
			changes++;
		}
		model_converge(&survey, &nothing);
		assert_true(json_equal(survey.values, before));
		assert_int_equal(survey.tree.count, groups_before);
	}
	assert_in_range(changes, 1000, 4000);
}

struct fixture {
	struct topology topology;
	struct survey survey;
	struct spec spec;
	struct difference difference;
};

static void fixture_start(struct fixture *fixture, const char *machine, const char *text)
{
	auto_cpus cpus_t *first_two = cpus_from_list("0-1");
	struct error error;

	*fixture = (struct fixture){0};
	assert_int_equal(topology_synthetic(&fixture->topology, machine, &error), 0);
	model_start(&fixture->survey, 2, fixture->topology.online);
	model_add_irq(&fixture->survey, "disk", first_two);
	assert_int_equal(place(&fixture->topology, text, NULL, &fixture->spec), 0);
}

static void fixture_free(struct fixture *fixture)
{
	topology_free(&fixture->topology);
	survey_free(&fixture->survey);
	spec_free(&fixture->spec);
	difference_free(&fixture->difference);
}

static char *problems_of(struct fixture *fixture, const char *partition)
{
	auto_notes struct notes problems = {0};
	const cpus_t *cpus = partition ? spec_find(&fixture->spec, partition)->cpus : NULL;

	difference_free(&fixture->difference);
	difference_find(&fixture->spec, &fixture->survey, &fixture->difference);
	difference_problems(&fixture->difference, cpus, &problems);
	return notes_join(&problems, "; ");
}

TEST(drift_is_charged_to_the_partition_that_it_weakens)
{
	CLEANUP(fixture_free) struct fixture fixture;

	fixture_start(&fixture, EIGHT_CPUS,
		      "[machine]\ntune = all\n[partition a]\n[partition b]\n");
	model_converge(&fixture.survey, &fixture.spec);
	model_write(&fixture.survey, IRQ_0, "6");
	model_write(&fixture.survey, setting_named("stat-interval")->path, "1");
	auto_free char *of_a = problems_of(&fixture, "a");
	auto_free char *of_b = problems_of(&fixture, "b");
	auto_free char *of_all = problems_of(&fixture, NULL);

	assert_string_equal(of_a, "1 movable intruder can run on a's CPUs, such as irq 0 (disk)");
	assert_string_equal(of_b, "");
	assert_contains(of_all, "stat-interval is not in force");
	model_converge(&fixture.survey, &fixture.spec);
	model_converge(&fixture.survey, &nothing);
	assert_string_equal(survey_value(&fixture.survey, IRQ_0), "0-1");
}

TEST(an_invalid_partition_goes_through_member)
{
	CLEANUP(fixture_free) struct fixture fixture;

	fixture_start(&fixture, EIGHT_CPUS, "[partition a]\n");
	model_converge(&fixture.survey, &fixture.spec);
	struct cgroup_entry *entry = must(cgroup_tree_find(&fixture.survey.tree, "quietcore-a"));

	snprintf(entry->partition, sizeof(entry->partition), "isolated invalid");
	auto_free char *problems = problems_of(&fixture, "a");

	assert_contains(problems, "reads 'isolated invalid' instead of 'isolated'");
	assert_string_equal(fixture.difference.steps.items[1].value, "member");
	assert_string_equal(fixture.difference.steps.items[2].value, "isolated");
}

TEST(root_stands_in_only_where_the_kernel_lacks_isolated)
{
	CLEANUP(fixture_free) struct fixture fixture;

	fixture_start(&fixture, EIGHT_CPUS, "[partition a]\n");
	fixture.survey.support = SUPPORT_ROOT;
	model_converge(&fixture.survey, &fixture.spec);
	struct cgroup_entry *entry = must(cgroup_tree_find(&fixture.survey.tree, "quietcore-a"));

	assert_string_equal(entry->partition, "root");
	fixture.survey.support = SUPPORT_ISOLATED;
	auto_free char *problems = problems_of(&fixture, "a");

	assert_contains(problems, "reads 'root' instead of 'isolated'");
}

static size_t count_steps(struct fixture *fixture, enum step_kind kind)
{
	size_t count = 0;

	difference_free(&fixture->difference);
	difference_find(&fixture->spec, &fixture->survey, &fixture->difference);
	for_each_item(step, &fixture->difference.steps)
		count += step->kind == kind;
	return count;
}

TEST(timers_are_drained_once_and_only_before_an_isolated_partition)
{
	CLEANUP(fixture_free) struct fixture fixture;

	fixture_start(&fixture, EIGHT_CPUS,
		      "[machine]\ntune = all\n[partition a]\n[partition b]\n");
	assert_int_equal(count_steps(&fixture, STEP_DRAIN_TIMERS), 1);
	assert_int_equal(count_steps(&fixture, STEP_CYCLE_CPUS), 0);
	fixture.survey.support = SUPPORT_UNKNOWN;
	assert_int_equal(count_steps(&fixture, STEP_DRAIN_TIMERS), 0);
	fixture.survey.support = SUPPORT_ISOLATED;
	model_converge(&fixture.survey, &fixture.spec);
	assert_int_equal(count_steps(&fixture, STEP_DRAIN_TIMERS), 0);
}

TEST(a_partition_is_made_only_on_evidence_that_it_is_safe)
{
	auto_scratch char *root = scratch_new();

	assert_int_equal(partition_support_by_names(root), SUPPORT_UNKNOWN);
	scratch_put_kernel_names(root, "partition_root_state user_cpus_ptr prs_err");
	assert_int_equal(partition_support_by_names(root), SUPPORT_ISOLATED);
	scratch_put_kernel_names(root, "partition_root_state user_cpus_ptr my_prs_err prs_errcode");
	assert_int_equal(partition_support_by_names(root), SUPPORT_ROOT);
	scratch_put_kernel_names(root, "partition_root_state");
	assert_int_equal(partition_support_by_names(root), SUPPORT_NONE);
}

TEST(teardown_keeps_what_someone_else_changed)
{
	CLEANUP(fixture_free) struct fixture fixture;
	const char *path = setting_named("stat-interval")->path;

	fixture_start(&fixture, EIGHT_CPUS, "[machine]\ntune = all\n[partition a]\n");
	model_converge(&fixture.survey, &fixture.spec);
	model_write(&fixture.survey, path, "9");
	difference_find(&nothing, &fixture.survey, &fixture.difference);
	assert_int_equal(fixture.difference.kept.count, 1);
	assert_contains(fixture.difference.kept.items[0], "is now 9 (it was 1 before setup)");
	model_converge(&fixture.survey, &nothing);
	assert_string_equal(survey_value(&fixture.survey, path), "9");
}

TEST(an_irq_that_inherited_our_default_gets_the_old_one)
{
	CLEANUP(fixture_free) struct fixture fixture;
	auto_cpus cpus_t *ours = cpus_from_list("0-5");

	fixture_start(&fixture, EIGHT_CPUS, "[partition a]\n");
	model_converge(&fixture.survey, &fixture.spec);
	model_add_irq(&fixture.survey, "late", ours);
	model_converge(&fixture.survey, &nothing);
	assert_cpus(fixture.survey.irqs.items[1].cpus, "0-7");
}

static const char *const unit_cgroups[] = {"system.slice/a.service", "system.slice/b.service",
					   "system.slice/system-c.slice/c.service"};

static void add_units(struct survey *survey)
{
	cgroup_tree_add(&survey->tree, "system.slice");
	cgroup_tree_add(&survey->tree, "system.slice/system-c.slice");
	for (size_t i = 0; i < COUNT_OF(unit_cgroups); i++)
		cgroup_tree_add(&survey->tree, unit_cgroups[i]);
}

/* Partitions a, b and c adopt the unit of their name, which may have stopped. */
static void adopt_in_place(uint64_t *seed, struct spec *spec)
{
	for_each_item(partition, spec) {
		if (*partition->name == 'd')
			continue;
		free(partition->cgroup);
		partition->cgroup = must_copy(unit_cgroups[*partition->name - 'a']);
		partition->adoption.unit = must_copy(cgroup_leaf(partition->cgroup));
		partition->home = HOME_IN_PLACE;
		partition->dormant = random_below(seed, 5) == 0;
	}
}

TEST(units_are_isolated_in_place_and_left_as_they_were)
{
	uint64_t seed = 2;
	int changes = 0;

	for (int round = 0; round < 200; round++) {
		CLEANUP(fixture_free) struct fixture fixture;
		struct survey *survey = &fixture.survey;

		fixture_start(&fixture, "pack:2 [numa] core:4 pu:2", "[partition a]\n");
		add_units(survey);
		size_t cgroups = survey->tree.count;

		for (int edit = 0; edit < 8; edit++) {
			auto_free char *text = random_spec(&seed, fixture.topology.online);
			auto_spec struct spec spec = {0};

			if (place(&fixture.topology, text, &survey->ledger.in_force, &spec) < 0)
				continue;
			adopt_in_place(&seed, &spec);
			model_converge(survey, &spec);
			changes++;
		}
		model_converge(survey, &nothing);
		assert_int_equal(survey->tree.count, cgroups);
		for_each_item(entry, &survey->tree) {
			assert_true(cpus_empty(entry->claimed) && cpus_empty(entry->exclusive));
			assert_false(entry->delegates || cgroup_is_exclusive(entry));
		}
	}
	assert_in_range(changes, 500, 1600);
}

TEST(a_kernel_that_needs_lists_gets_one_in_each_cgroup_on_the_way)
{
	CLEANUP(fixture_free) struct fixture fixture;
	auto_scratch char *root = scratch_new();

	assert_true(nesting_needs_lists(root));
	scratch_put_kernel_names(root, "prs_err PERR_HKEEPING");
	assert_true(nesting_needs_lists(root));
	scratch_put_kernel_names(root, "prs_err PERR_HKEEPING PERR_ACCESS");
	assert_false(nesting_needs_lists(root));
	fixture_start(&fixture, EIGHT_CPUS, "[partition c]\n[partition d]\n");
	add_units(&fixture.survey);
	adopt_in_place(&(uint64_t){1}, &fixture.spec);
	fixture.spec.items->dormant = false;
	fixture.survey.nesting_needs_lists = true;
	model_converge(&fixture.survey, &fixture.spec);
	assert_cpus(cgroup_tree_find(&fixture.survey.tree, "system.slice")->claimed, "0-3,6-7");
	assert_cpus(cgroup_tree_find(&fixture.survey.tree, unit_cgroups[2])->claimed, "6-7");
}

TEST(steps_hold_long_lists_whole)
{
	CLEANUP(fixture_free) struct fixture fixture;
	auto_notes struct notes lines = {0};

	fixture_start(&fixture, "core:1025 pu:1", "[partition a]\ncpus = 2-1024:2\n");
	model_write(&fixture.survey, IRQ_0, "0-1024");
	difference_find(&fixture.spec, &fixture.survey, &fixture.difference);
	steps_describe(&fixture.difference.steps, &fixture.survey.hierarchy, &lines);
	auto_free char *all = notes_join(&lines, "\n");
	auto_free char *list = cpus_to_list(fixture.spec.items->cpus);
	auto_free char *expected = must_format("write %s to /cg/quietcore-a/cpuset.cpus\n", list);

	assert_true(strlen(list) > 1000);
	assert_contains(all, expected);
	assert_contains(all, ",1021,1023 to " IRQ_0);
}

RUN_TESTS(CASE(the_steps_between_random_specs_reach_them_and_teardown_restores),
	  CASE(drift_is_charged_to_the_partition_that_it_weakens),
	  CASE(an_invalid_partition_goes_through_member),
	  CASE(root_stands_in_only_where_the_kernel_lacks_isolated),
	  CASE(timers_are_drained_once_and_only_before_an_isolated_partition),
	  CASE(a_partition_is_made_only_on_evidence_that_it_is_safe),
	  CASE(teardown_keeps_what_someone_else_changed),
	  CASE(an_irq_that_inherited_our_default_gets_the_old_one),
	  CASE(units_are_isolated_in_place_and_left_as_they_were),
	  CASE(a_kernel_that_needs_lists_gets_one_in_each_cgroup_on_the_way),
	  CASE(steps_hold_long_lists_whole))
