#include "experiment/pairs.h"
#include "experiment/placement.h"
#include "spec/flags.h"
#include "spec/place.h"
#include "unit.h"

static struct topology topology;
static struct spec spec;
static struct strings warnings;
static struct error error;

static int release(void **state)
{
	(void)state;
	topology_free(&topology);
	spec_free(&spec);
	strings_free(&warnings);
	return 0;
}

static void use_machine(const char *description)
{
	release(NULL);
	assert_int_equal(topology_synthetic(&topology, description, &error), 0);
}

static int choose(const char *worker, const char *load, int cores, int node)
{
	spec_free(&spec);
	strings_free(&warnings);
	struct spec_flags flags = {ISOLATION_MACHINE,
				   worker,
				   load,
				   cores,
				   .node = node,
				   .perf_paranoid = NO_PERF_PARANOID};
	auto_cpu_pool struct cpu_pool pool = {.topology = &topology,
					      .usable = cpus_copy(topology.allowed),
					      .claimed = cpus_new()};

	assert_int_equal(spec_from_flags(&flags, &spec, &error), 0);
	return spec_place(&spec, &pool, &warnings, &error);
}

static void expect(int cores, int node, const char *expected)
{
	assert_int_equal(choose(NULL, NULL, cores, node), 0);
	auto_free char *sets =
		must_format("%s / %s / %s / node %s", CPUS_TEXT(spec.items[0].cpus),
			    CPUS_TEXT(spec.items[1].cpus), CPUS_TEXT(spec.housekeeping),
			    CPUS_TEXT(spec.items[0].mems));

	assert_string_equal(sets, expected);
}

TEST(whole_cores_of_one_node)
{
	use_machine(EIGHT_CPUS);
	expect(0, NO_NODE, "6-7 / 4-5 / 0-3 / node 1");
	expect(2, NO_NODE, "4-7 / 2-3 / 0-1 / node 1");
	expect(1, 0, "2-3 / 6-7 / 0-1,4-5 / node 0");
	expect(3, NO_NODE, "2-7 / 0-1 / 0-1 / node 0-1");
	assert_int_equal(choose(NULL, NULL, 3, 1), -1);
	assert_contains(error.message, "at most 2");
	assert_int_equal(choose(NULL, NULL, 1, 5), -1);
	assert_contains(error.message, "Nodes with CPUs: 0-1");
}

TEST(two_cpus_are_enough)
{
	use_machine("core:2 pu:1");
	expect(0, NO_NODE, "1 / 0 / 0 / node 0");
	use_machine("core:1 pu:2");
	expect(0, NO_NODE, "1 / 0 / 0 / node 0");
	assert_contains(warnings.items[0], "split a physical core");
	use_machine("core:1 pu:1");
	assert_int_equal(choose(NULL, NULL, 0, NO_NODE), -1);
	assert_contains(error.message, "too few CPUs");
}

TEST(siblings_far_apart_and_cpu_0_absent)
{
	use_machine("core:48 pu:2(indexes=2*48:1*2)");
	expect(0, NO_NODE, "47,95 / 46,94 / 0-45,48-93 / node 0");
	use_machine("core:3 pu:2(indexes=0,5,1,2,3,4)");
	expect(0, NO_NODE, "3-4 / 1-2 / 0,5 / node 0");
	use_machine("core:3 pu:1(indexes=4,6,9)");
	expect(0, NO_NODE, "9 / 6 / 4 / node 0");
	assert_int_equal(choose("5", NULL, 0, NO_NODE), -1);
	assert_contains(error.message, "CPU 5 is offline");
}

TEST(thousands_of_cpus_and_sparse_nodes)
{
	use_machine("pack:4 [numa(indexes=0,8,33,72)] core:256 pu:2");
	expect(100, NO_NODE, "1848-2047 / 1648-1847 / 0-1647 / node 72");
}

TEST(performance_cores_come_first)
{
	/* Four performance cores, of which two boost higher. */
	static const int speeds[] = {2, 1, 2, 1, 0, 0, 0, 0};

	use_machine("core:8 pu:1");
	for (size_t cpu = 0; cpu < COUNT_OF(speeds); cpu++)
		topology.cores.items[cpu].speed = speeds[cpu];
	expect(1, NO_NODE, "2 / 7 / 0-1,3-6 / node 0");
	expect(3, NO_NODE, "1-3 / 6-7 / 0,4-5 / node 0");
}

TEST(a_node_without_memory)
{
	use_machine(EIGHT_CPUS);
	hwloc_bitmap_clr(topology.memory_nodes, 1);
	expect(1, NO_NODE, "2-3 / 6-7 / 0-1,4-5 / node 0");
	expect(1, 1, "6-7 / 4-5 / 0-3 / node 0");
	assert_contains(warnings.items[0], "not local");
}

TEST(isolcpus_are_preferred_and_never_left_alone)
{
	use_machine(EIGHT_CPUS);
	hwloc_bitmap_set_range(topology.isolcpus, 2, 3);
	expect(0, NO_NODE, "2-3 / 6-7 / 0-1,4-5 / node 0");
	assert_int_equal(choose("0-1,4-7", NULL, 0, NO_NODE), -1);
	assert_contains(error.message, "crashes the kernel");
	assert_int_equal(choose("4-7", "0-1", 0, NO_NODE), -1);
	assert_contains(error.message, "crashes the kernel");
}

TEST(only_allowed_cpus_are_chosen)
{
	use_machine(EIGHT_CPUS);
	hwloc_bitmap_list_sscanf(topology.allowed, "2,4");
	expect(0, NO_NODE, "4 / 2 / 2 / node 1");
}

static void expect_reason(const char *phrase)
{
	auto_cpu_pool struct cpu_pool pool = {.topology = &topology,
					      .usable = cpus_copy(topology.allowed),
					      .claimed = cpus_new()};
	auto_strings struct strings reasons = {0};

	explain_choice(&spec, &pool, &reasons);
	assert_contains(reasons.items[reasons.count - 1], phrase);
}

TEST(the_load_keeps_off_the_workers_cache)
{
	use_machine("pack:2 [numa] l3:2 core:2 pu:1");
	expect(0, NO_NODE, "7 / 5 / 0-4,6 / node 1");
	expect_reason("off the worker's last-level cache. Housekeeping shares it, on CPUs 6.");
	expect(2, NO_NODE, "6-7 / 4-5 / 0-3 / node 1");
	expect_reason("to itself");
	use_machine("pack:2 [numa] l3:1 core:4 pu:1");
	expect(0, NO_NODE, "7 / 3 / 0-2,4-6 / node 1");
	assert_int_equal(choose("7", "6", 0, NO_NODE), 0);
	expect_reason("named for the load share");
}

TEST(a_shared_cache_is_admitted)
{
	use_machine("l3:1 l2:4 core:1 pu:1");
	expect(0, NO_NODE, "3 / 2 / 0-1 / node 0");
	expect_reason("cannot be kept off");
	use_machine(EIGHT_CPUS);
	expect(0, NO_NODE, "6-7 / 4-5 / 0-3 / node 1");
	expect_reason("--load-cpus some of 2-3");
	use_machine("core:4 pu:1");
	expect(0, NO_NODE, "3 / 2 / 0-1 / node 0");
	expect_reason("does not describe its caches");
}

TEST(the_kernels_list_of_caches_is_enough)
{
	auto_scratch char *root = scratch_new();

	use_machine("core:6 pu:1");
	topology.root = root;
	scratch_put(root, "sys/devices/system/cpu/cpu5/cache/index0/shared_cpu_map", "20");
	scratch_put(root, "sys/devices/system/cpu/cpu5/cache/index1/shared_cpu_map", "38");
	expect(0, NO_NODE, "5 / 2 / 0-1,3-4 / node 0");
}

TEST(pairs_of_each_kind)
{
	int pair[2];

	use_machine("pack:2 [numa] l3:2 l2:2 core:2 pu:2");
	for (enum kinship kinship = 0; kinship < KIN_COUNT; kinship++) {
		assert_true(pair_of_kinship(&topology, topology.online, kinship, pair));
		assert_int_equal(pair[0] - pair[1], 1 << kinship);
	}
	assert_true(pair_of_cores(&topology, topology.online, pair));
	assert_int_equal(topology_kinship(&topology, pair[0], pair[1]), KIN_SHARED_L3);
	auto_cpus cpus_t *four = placement_choose_cpus(&topology, topology.online, 4);

	assert_cpus(four, "25,27,29,31");
}

static int note_turn(void *context, struct trial_turn turn, double *figure, struct error *error)
{
	char *order = context;

	(void)error;
	order[strlen(order)] = (char)('0' + turn.side);
	*figure = 1;
	return 1;
}

TEST(scenarios_alternate_with_one_change_of_partition)
{
	static const char *const expected[] = {"0123123023013012", "0121203333201012"};

	for (int together = 0; together < 2; together++) {
		struct placement_plan plan = {.with_isolated = true, .rounds = 4};
		struct error error;
		char order[64] = "";

		plan.partition_disturbs = together;
		assert_int_equal(placement_alternate(&plan, note_turn, order, &error), 1);
		assert_string_equal(order, expected[together]);
	}
}

#define TIDY(test) cmocka_unit_test_teardown(test, release)
RUN_TESTS(TIDY(whole_cores_of_one_node), TIDY(two_cpus_are_enough),
	  TIDY(siblings_far_apart_and_cpu_0_absent), TIDY(thousands_of_cpus_and_sparse_nodes),
	  TIDY(performance_cores_come_first), TIDY(a_node_without_memory),
	  TIDY(isolcpus_are_preferred_and_never_left_alone), TIDY(only_allowed_cpus_are_chosen),
	  TIDY(the_load_keeps_off_the_workers_cache), TIDY(a_shared_cache_is_admitted),
	  TIDY(the_kernels_list_of_caches_is_enough), TIDY(pairs_of_each_kind),
	  CASE(scenarios_alternate_with_one_change_of_partition))
