#include "kernel_names.h"
#include "machine/irqbalance.h"
#include "model_steps.h"
#include "spec/file.h"
#include "spec/place.h"
#include "spec/spec.h"
#include "spec/steering.h"

#define IRQ_0 "/proc/irq/0/smp_affinity_list"

static const struct spec nothing;

static int place(const struct topology *topology, const char *text, const struct spec *in_force,
		 struct spec *spec)
{
	auto_cpu_pool struct cpu_pool pool = {.topology = topology,
					      .usable = cpus_copy(topology->online),
					      .claimed = cpus_new(),
					      .in_force = in_force};
	auto_strings struct strings warnings = {0};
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
	auto_strings struct strings lines = {0};

	strings_add(&lines, "[machine]\nshrink-others = yes\ntune = %s",
		    tunes[random_below(seed, COUNT_OF(tunes))]);
	for (int name = 'a'; name <= 'd'; name++) {
		auto_cpus cpus_t *cpus = random_cpus(seed, online, 3);
		auto_free char *named = must_format("cpus = %s", CPUS_TEXT(cpus));
		auto_free char *cores = must_format("cores = %d", 1 + (int)random_below(seed, 2));

		if (name > 'a' && random_below(seed, 2))
			continue;
		strings_add(&lines, "[partition %c]\n%s\nbalance = %d\nirqs = %c%d\nmemory = %s",
			    name, random_below(seed, 3) ? named : cores, random_below(seed, 4) == 0,
			    name, (int)random_below(seed, 2),
			    random_below(seed, 3) ? "local" : "bind");
	}
	return strings_join(&lines, "\n");
}

/* Partitions a to d have a unit each, to adopt or to start. */
static const char *const unit_cgroups[] = {"system.slice/a.service", "system.slice/b.service",
					   "system.slice/system-c.slice/c.service",
					   "system.slice/system-c.slice/d.service"};
#define OWNERS_SLICE "machine.slice"

static void add_units(struct model *model)
{
	model_mkdir(model, OWNERS_SLICE);
	model_mkdir(model, "system.slice");
	model_mkdir(model, "system.slice/system-c.slice");
	for (size_t i = 0; i < COUNT_OF(unit_cgroups); i++)
		model_mkdir(model, unit_cgroups[i]);
}

static void house(struct partition *partition, enum home_kind home, bool has_program)
{
	const char *cgroup = unit_cgroups[*partition->name - 'a'];
	auto_free char *group = TAKE(partition->cgroup);

	partition->home = home;
	switch (home) {
	case HOME_GROUP:
		partition->cgroup = TAKE(group);
		break;
	case HOME_SLICE:
		partition->slice = *partition->name == 'b' ? must_copy(OWNERS_SLICE) : NULL;
		partition->cgroup =
			partition->slice ? must_copy(OWNERS_SLICE) : name_to_slice(partition->name);
		if (has_program)
			strings_add(&partition->units, "%s", cgroup_leaf(cgroup));
		return;
	case HOME_IN_PLACE:
		partition->cgroup = must_copy(cgroup);
		break;
	case HOME_CHILD:
		partition->cgroup = must_format("%s/%s", cgroup, group);
		break;
	case HOME_KIND_COUNT:
		fail_msg("that is no home");
	}
	if (has_program || home != HOME_GROUP)
		partition->adoption.unit = must_copy(cgroup_leaf(cgroup));
}

/* Any that the machine can offer. Most stay where they were; an adopted unit may have stopped. */
static void random_homes(uint64_t *seed, const struct model *model, struct spec *spec)
{
	for_each_item(partition, spec) {
		const struct partition *before =
			spec_find(&model->survey.recorded.in_force, partition->name);
		enum home_kind home = (enum home_kind)random_below(seed, HOME_KIND_COUNT);
		bool has_program = random_below(seed, 2);

		if (before && random_below(seed, 3)) {
			home = before->home;
			has_program = partition_has_program(before);
		}
		if (!model_is_v2(model) || (home == HOME_SLICE && !model->survey.under_systemd))
			home = HOME_GROUP;
		house(partition, home, has_program);
		partition->dormant = partition_is_adopted(partition) && !random_below(seed, 5);
		if (!random_below(seed, 4))
			*LIST_ADD(&partition->rules) =
				(struct rule){.name = must_copy("hot"), .each = true};
	}
}

static void random_neighbours(uint64_t *seed, struct model *model)
{
	const cpus_t *online = model->survey.online;
	auto_cpus cpus_t *few = random_cpus(seed, online, 2);

	model_add_neighbour(model, "docker", online);
	if (model_is_v2(model))
		return;
	model_add_neighbour(model, "docker/one", few);
	model_add_neighbour(model, "docker/one/inner", few);
}

static void random_machine(uint64_t *seed, struct topology *topology, struct model *model)
{
	static const char *const irqs[] = {"a0", "b0", "c0", "disk", "net"};
	auto_free char *description =
		must_format("pack:%d [numa] core:%d pu:%d", 1 + (int)random_below(seed, 2),
			    3 + (int)random_below(seed, 4), 1 + (int)random_below(seed, 2));
	struct error error;

	assert_int_equal(topology_synthetic(topology, description, &error), 0);
	if (random_below(seed, 4) == 0)
		cpus_add(topology->isolcpus, hwloc_bitmap_last(topology->online));
	model_start(model, random_below(seed, 3) ? 2 : 1, topology);
	model->survey.under_systemd = model_is_v2(model) && random_below(seed, 4);
	model->slices_linger = random_below(seed, 2);
	hwloc_bitmap_free(model->pin);
	model->pin = random_cpus(seed, topology->online, 3);
	if (random_below(seed, 3) == 0)
		model->survey.irqbalance = (struct bans){77, must_copy("1;4"), NULL};
	for (size_t i = 0; i < COUNT_OF(irqs); i++) {
		auto_cpus cpus_t *cpus = random_cpus(seed, topology->online, 4);

		model_add_irq(model, irqs[i], cpus);
	}
	if (random_below(seed, 2))
		random_neighbours(seed, model);
	if (model_is_v2(model))
		add_units(model);
}

/* The steps in words, as --dry-run prints them. */
static char *steps_text(const struct model *model, const struct difference *difference)
{
	auto_strings struct strings lines = {0};

	steps_describe(&difference->steps, &model->survey.hierarchy, &lines);
	return strings_join(&lines, "\n");
}

static bool is_unchanged(const struct partition *before, const struct partition *partition)
{
	return before && before->dormant == partition->dormant &&
	       same_text(before->cgroup, partition->cgroup) &&
	       cpus_equal(before->cpus, partition->cpus) &&
	       before->balanced == partition->balanced &&
	       before->binds_memory == partition->binds_memory;
}

static void assert_untouched_see_no_write(const struct model *model, const struct spec *spec,
					  const struct difference *difference)
{
	auto_free char *text = steps_text(model, difference);

	for_each_item(partition, spec) {
		auto_free char *files = must_format("/%s/cpuset.", partition->cgroup);
		const struct partition *before =
			spec_find(&model->survey.recorded.in_force, partition->name);

		if (!partition->dormant && is_unchanged(before, partition) && strstr(text, files))
			fail_msg("%s did not change, but:\n%s", partition->name, text);
	}
}

static void assert_partition_reached(const struct model *model, const struct partition *partition)
{
	const struct cgroup_entry *entry = model_cgroup(model, partition->cgroup);

	assert_true(cpus_equal(model_cpus_of(entry), partition->cpus));
	assert_true(cgroup_is_exclusive(entry) || (partition->balanced && !model_is_v2(model)));
	if (partition->binds_memory)
		assert_true(cpus_equal(entry->mems, partition->mems));
	if (partition_is_adopted(partition) && partition->home != HOME_IN_PLACE)
		assert_true(strings_have(&model->gathered, partition->cgroup));
	for_each_item(unit, &partition->units) {
		auto_free char *path = drop_in_path(*unit);

		assert_contains(json_get_text(model->loaded_files, path), partition->cgroup);
	}
}

static void assert_reached(const struct model *model, const struct spec *spec)
{
	const struct survey *survey = &model->survey;
	auto_cpus cpus_t *reserved = spec_reserved(spec);
	auto_cpus cpus_t *banned = bans_cpus(survey->irqbalance.original ?: "");

	for_each_item(partition, spec)
		if (!partition->dormant)
			assert_partition_reached(model, partition);
	for_each_item(irq, &survey->irqs) {
		const struct partition *target = partition_steering(spec, irq);

		assert_true(target ? cpus_equal(irq->cpus, target->cpus)
				   : !cpus_overlap(irq->cpus, reserved));
	}
	assert_false(cpus_overlap(model->pin, reserved));
	assert_true(model_is_v2(model) || model->is_swept == !cpus_empty(reserved));
	assert_true(!survey->irqbalance.pid || cpus_within(reserved, banned));
	assert_true(json_equal(model->loaded_files, model->unit_files));
}

/* False if the spec does not fit, or a neighbour would be left no CPU. */
static bool make_random_change(uint64_t *seed, const struct topology *topology, struct model *model)
{
	auto_free char *text = random_spec(seed, topology->online);
	auto_difference struct difference difference = {0};
	auto_spec struct spec spec = {0};

	if (place(topology, text, &model->survey.recorded.in_force, &spec) < 0)
		return false;
	random_homes(seed, model, &spec);
	model_plan(model, &spec, &difference);
	const char *refusal = difference_refusal(&difference);

	if (refusal) {
		assert_contains(refusal, "cgroup /docker also claims them");
		return false;
	}
	assert_untouched_see_no_write(model, &spec, &difference);
	model_converge(model, &spec);
	assert_reached(model, &spec);
	return true;
}

TEST(the_steps_between_random_specs_reach_them_and_teardown_restores)
{
	const uint64_t every_home = (UINT64_C(1) << HOME_KIND_COUNT) - 1;
	uint64_t steps_run = 0, homes_taken = 0, homes_released = 0;
	uint64_t seed = 1;
	int changes = 0;

	for (int round = 0; round < 600; round++) {
		auto_topology struct topology topology;
		auto_model struct model model;

		random_machine(&seed, &topology, &model);
		auto_json *before = model_snapshot(&model);

		for (int edit = 0; edit < 10; edit++)
			changes += make_random_change(&seed, &topology, &model);
		model_converge(&model, &nothing);
		model_assert_as(&model, before);
		steps_run |= model.steps_run;
		homes_taken |= model.homes_taken;
		homes_released |= model.homes_released;
	}
	assert_in_range(changes, 1500, 6000);
	assert_true(homes_taken == every_home && homes_released == every_home);
	for (enum step_kind kind = 0; model_is_step_kind(kind); kind++)
		if (!(steps_run >> kind & 1))
			fail_msg("no step of kind %d ran", kind);
}

struct fixture {
	struct topology topology;
	struct model model;
	struct spec spec;
	struct difference difference;
};

static void fixture_start(struct fixture *fixture, const char *machine, const char *text)
{
	auto_cpus cpus_t *first_two = cpus_from_list("0-1");
	struct error error;

	*fixture = (struct fixture){0};
	assert_int_equal(topology_synthetic(&fixture->topology, machine, &error), 0);
	model_start(&fixture->model, 2, &fixture->topology);
	model_add_irq(&fixture->model, "disk", first_two);
	assert_int_equal(place(&fixture->topology, text, NULL, &fixture->spec), 0);
}

static void fixture_free(struct fixture *fixture)
{
	topology_free(&fixture->topology);
	model_free(&fixture->model);
	spec_free(&fixture->spec);
	difference_free(&fixture->difference);
}

static char *problems_of(struct fixture *fixture, const char *partition)
{
	auto_strings struct strings problems = {0};
	const cpus_t *cpus = partition ? spec_find(&fixture->spec, partition)->cpus : NULL;

	difference_free(&fixture->difference);
	model_plan(&fixture->model, &fixture->spec, &fixture->difference);
	difference_problems(&fixture->difference, cpus, &problems);
	return strings_join(&problems, "; ");
}

TEST(drift_is_charged_to_the_partition_that_it_weakens)
{
	CLEANUP(fixture_free) struct fixture fixture;

	fixture_start(&fixture, EIGHT_CPUS,
		      "[machine]\ntune = all\n[partition a]\n[partition b]\n");
	model_converge(&fixture.model, &fixture.spec);
	model_write(&fixture.model, IRQ_0, "6");
	model_write(&fixture.model, setting_named("stat-interval")->path, "1");
	auto_free char *of_a = problems_of(&fixture, "a");
	auto_free char *of_b = problems_of(&fixture, "b");
	auto_free char *of_all = problems_of(&fixture, NULL);

	assert_string_equal(of_a, "1 movable intruder can run on a's CPUs, such as irq 0 (disk)");
	assert_string_equal(of_b, "");
	assert_contains(of_all, "stat-interval is not in force");
	model_converge(&fixture.model, &fixture.spec);
	model_converge(&fixture.model, &nothing);
	assert_string_equal(survey_value(&fixture.model.survey, IRQ_0), "0-1");
}

TEST(an_invalid_partition_goes_through_member)
{
	CLEANUP(fixture_free) struct fixture fixture;

	fixture_start(&fixture, EIGHT_CPUS, "[partition a]\n");
	model_converge(&fixture.model, &fixture.spec);
	struct cgroup_entry *entry = model_cgroup(&fixture.model, "quietcore-a");

	snprintf(entry->partition, sizeof(entry->partition), "isolated invalid");
	auto_free char *problems = problems_of(&fixture, "a");

	assert_contains(problems, "reads 'isolated invalid' instead of 'isolated'");
	auto_free char *text = steps_text(&fixture.model, &fixture.difference);

	assert_contains(text, "write member to /cg/quietcore-a/cpuset.cpus.partition\n"
			      "write isolated to /cg/quietcore-a/cpuset.cpus.partition\n");
}

TEST(root_stands_in_only_where_the_kernel_lacks_isolated)
{
	CLEANUP(fixture_free) struct fixture fixture;

	fixture_start(&fixture, EIGHT_CPUS, "[partition a]\n");
	fixture.model.survey.support = SUPPORT_ROOT;
	model_converge(&fixture.model, &fixture.spec);
	struct cgroup_entry *entry = model_cgroup(&fixture.model, "quietcore-a");

	assert_string_equal(entry->partition, "root");
	fixture.model.survey.support = SUPPORT_ISOLATED;
	auto_free char *problems = problems_of(&fixture, "a");

	assert_contains(problems, "reads 'root' instead of 'isolated'");
}

static size_t count_steps(struct fixture *fixture, enum step_kind kind)
{
	size_t count = 0;

	difference_free(&fixture->difference);
	model_plan(&fixture->model, &fixture->spec, &fixture->difference);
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
	fixture.model.survey.support = SUPPORT_UNKNOWN;
	assert_int_equal(count_steps(&fixture, STEP_DRAIN_TIMERS), 0);
	fixture.model.survey.support = SUPPORT_ISOLATED;
	model_converge(&fixture.model, &fixture.spec);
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
	model_converge(&fixture.model, &fixture.spec);
	model_write(&fixture.model, path, "9");
	model_plan(&fixture.model, &nothing, &fixture.difference);
	assert_int_equal(fixture.difference.kept.count, 1);
	assert_contains(fixture.difference.kept.items[0], "is now 9 (it was 1 before setup)");
	model_converge(&fixture.model, &nothing);
	assert_string_equal(survey_value(&fixture.model.survey, path), "9");
}

TEST(an_irq_that_inherited_our_default_gets_the_old_one)
{
	CLEANUP(fixture_free) struct fixture fixture;
	auto_cpus cpus_t *ours = cpus_from_list("0-5");

	fixture_start(&fixture, EIGHT_CPUS, "[partition a]\n");
	model_converge(&fixture.model, &fixture.spec);
	model_add_irq(&fixture.model, "late", ours);
	model_converge(&fixture.model, &nothing);
	assert_cpus(fixture.model.survey.irqs.items[1].cpus, "0-7");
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
	add_units(&fixture.model);
	house(fixture.spec.items, HOME_IN_PLACE, true);
	fixture.model.survey.nesting_needs_lists = true;
	model_converge(&fixture.model, &fixture.spec);
	assert_cpus(model_cgroup(&fixture.model, "system.slice")->claimed, "0-3,6-7");
	assert_cpus(model_cgroup(&fixture.model, unit_cgroups[2])->claimed, "6-7");
}

TEST(steps_hold_long_lists_whole)
{
	CLEANUP(fixture_free) struct fixture fixture;

	fixture_start(&fixture, "core:1025 pu:1", "[partition a]\ncpus = 2-1024:2\n");
	model_write(&fixture.model, IRQ_0, "0-1024");
	model_plan(&fixture.model, &fixture.spec, &fixture.difference);
	auto_free char *all = steps_text(&fixture.model, &fixture.difference);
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
	  CASE(a_kernel_that_needs_lists_gets_one_in_each_cgroup_on_the_way),
	  CASE(steps_hold_long_lists_whole))
