#include "base/alloc.h"
#include "spec/file.h"
#include "spec/place.h"
#include "spec/spec.h"
#include "unit.h"

#define CLEAN                                                                                      \
	"[machine]\ntune = all\nperf-paranoid = 1\nshrink-others = yes\n"                          \
	"[partition feed]\ncpus = 2-3\nirqs = 4, eth0-rx-*\n"                                      \
	"[partition engine]\ncores = 1\nnode = 1\n"                                                \
	"[partition load]\ncpus = 4-5\nbalance = yes\n"

static struct error error;

static int place(const char *machine, const char *text, const struct spec *in_force,
		 struct spec *spec)
{
	auto_topology struct topology topology;
	auto_strings struct strings warnings = {0};

	assert_int_equal(topology_synthetic(&topology, machine, &error), 0);
	auto_cpu_pool struct cpu_pool pool = {.topology = &topology,
					      .usable = cpus_copy(topology.online),
					      .claimed = cpus_new(),
					      .in_force = in_force};

	if (spec_parse("f.conf", text, strlen(text), spec, &error) < 0)
		return -1;
	return spec_place(spec, &pool, &warnings, &error);
}

static void expect_fault(const char *text, const char *line, const char *cause)
{
	auto_spec struct spec spec = {0};

	assert_int_equal(place(EIGHT_CPUS, text, NULL, &spec), -1);
	assert_true(error.bad_input);
	assert_contains(error.message, line);
	assert_contains(error.message, cause);
}

TEST(a_file_gives_every_value)
{
	auto_spec struct spec spec = {0};

	assert_int_equal(place(EIGHT_CPUS, CLEAN, NULL, &spec), 0);
	const struct partition *feed = spec_find(&spec, "feed");

	assert_cpus(feed->cpus, "2-3");
	assert_string_equal(feed->irqs.items[1], "eth0-rx-*");
	assert_true(feed->machine.shrink_others && feed->machine.perf_paranoid == 1);
	assert_cpus(spec_find(&spec, "engine")->cpus, "6-7");
	assert_cpus(spec_find(&spec, "engine")->mems, "1");
	assert_true(spec_find(&spec, "load")->balanced);
	assert_cpus(spec.housekeeping, "0-1");
}

TEST(a_file_as_people_save_it_reads_as_the_clean_one)
{
	auto_spec struct spec clean = {0};
	auto_spec struct spec messy = {0};

	assert_int_equal(place(EIGHT_CPUS, CLEAN, NULL, &clean), 0);
	assert_int_equal(
		place(EIGHT_CPUS,
		      "\xef\xbb\xbf# ours\r\n\r\n[ Partition\tfeed ] ; fast\r\n\tCPUS\t=\t2-3;x\r\n"
		      "\tIrqs: 4 ,eth0-rx-*  # queues\r\n[partition engine]\r  cores=1\r  node=1\n"
		      "[partition load]\ncpus = \"4-5\"\nbalance = True\n"
		      "[MACHINE]\nTune = ALL\nperf-paranoid = 1\nshrink-others = Yes",
		      NULL, &messy),
		0);
	assert_true(spec_equal(&clean, &messy));
}

TEST(each_fault_names_its_line_and_cause)
{
	static const char *const faults[][3] = {
		{"[partition a]\ncpu = 2\n", "f.conf: line 2", "Did you mean cpus?"},
		{"[partition a]\n[partitoin b]\n", "line 2", "no section [partitoin b]"},
		{"[partition a]\ncpus = 2\nCPUs = 3\n", "line 3", "twice, first on line 2"},
		{"[partition a]\ncpus = 2-3\n[partition b]\ncpus = 3\n", "line 4", "overlap in 3"},
		{"[partition a]\ncpus = 0-3\n[partition b]\ncpus = 4-7\n", "line 4",
		 "housekeeping"},
		{"[partition a/b]\n", "line 1", "cannot be the name"},
		{"[partition ..]\n", "line 1", "cannot be the name"},
		{"[partition housekeeping]\n", "line 1", "Choose another"},
		{"[partition a-b]\n[partition A_b]\n", "line 2", "already, on line 1"},
		{"[partition]\n", "line 1", "no name"},
		{"[partition a\n", "line 1", "must end in"},
		{"cpus = 2\n", "line 1", "before any section"},
		{"[partition a]\ncpus\n", "line 2", "KEY = VALUE"},
		{"[partition a]\ncpus =\n", "line 2", "no value"},
		{"[partition a]\ncpus = 99\n", "line 2", "CPU 99 is offline"},
		{"[partition a]\ncpus = 2\ncores = 1\n", "line 3", "either cpus"},
		{"[partition a]\ncores = 4\n", "line 2", "at most 3"},
		{"[partition a]\nnode = 4\n", "line 2", "Nodes with CPUs: 0-1"},
		{"[partition a]\nirqs = 4 5\n", "line 2", "with commas"},
		{"[partition a]\nbalance = maybe\n", "line 2", "neither yes nor no"},
		{"[machine]\nscope = own\ntune = all\n[partition a]\n", "line 3", "machine scope"},
		{"[machine]\n[partition a]\n[machine]\n", "line 3", "on line 1 already"},
		{"[machine]\ntune = all\n", "f.conf", "names no partition"},
	};

	for (size_t i = 0; i < COUNT_OF(faults); i++)
		expect_fault(faults[i][0], faults[i][1], faults[i][2]);
	auto_free char *too_long = must_format("[partition a]\ncpus = 2%*s,3\n", 5000, "");

	expect_fault(too_long, "line 2", "bytes long");
}

TEST(cores_stay_where_they_are_when_others_change)
{
	const char *machine = "pack:2 [numa] core:4 pu:2";
	auto_spec struct spec first = {0};
	auto_spec struct spec second = {0};
	auto_spec struct spec third = {0};
	auto_spec struct spec clash = {0};

	assert_int_equal(place(machine, "[partition a]\n[partition b]\n", NULL, &first), 0);
	assert_cpus(spec_find(&first, "b")->cpus, "12-13");
	assert_int_equal(place(machine,
			       "[partition new]\n[partition a]\ncores = 2\n[partition b]\n", &first,
			       &second),
			 0);
	assert_cpus(spec_find(&second, "b")->cpus, "12-13");
	assert_cpus(spec_find(&second, "a")->cpus, "8-9,14-15");
	assert_int_equal(place(machine, "[partition b]\n", &second, &third), 0);
	assert_cpus(spec_find(&third, "b")->cpus, "12-13");
	assert_int_equal(
		place(machine, "[partition b]\n[partition c]\ncpus = 13\n", &third, &clash), -1);
	assert_contains(error.message, "line 3: cpus: partitions b and c overlap in 13. b is up");
}

TEST(cpus_that_others_were_kept_off_come_first)
{
	auto_topology struct topology topology;
	auto_strings struct strings warnings = {0};
	auto_spec struct spec spec = {0};

	assert_int_equal(topology_synthetic(&topology, EIGHT_CPUS, &error), 0);
	auto_cpu_pool struct cpu_pool pool = {.topology = &topology,
					      .usable = cpus_copy(topology.online),
					      .claimed = cpus_from_list("0-1,4-7")};

	spec_add(&spec, "a")->cores = 1;
	assert_int_equal(spec_place(&spec, &pool, &warnings, &error), 0);
	assert_cpus(spec.items->cpus, "2-3");
}

TEST(a_program_on_several_cpus_is_balanced_and_its_memory_is_not_bound)
{
	static const struct {
		const char *keys;
		bool balanced, binds_memory;
	} cases[] = {
		{"units = a", true, false},
		{"adopt = a\nMemory = BIND", true, true},
		{"slice = machine.slice", true, false},
		{"units = a\ncpus = 7", false, false},
		{"units = a\nbalance = no", false, false},
		{"memory = local", false, false},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		auto_free char *text = must_format("[partition p]\n%s\n", cases[i].keys);
		auto_spec struct spec stored = {0};
		auto_spec struct spec spec = {0};

		assert_int_equal(place(EIGHT_CPUS, text, NULL, &spec), 0);
		spec.items->cgroup = must_copy("any");
		auto_json *document = spec_to_json(&spec);

		assert_true(spec_from_json(document, &stored) && spec_equal(&spec, &stored));
		assert_int_equal(stored.items->balanced, cases[i].balanced);
		assert_int_equal(stored.items->binds_memory, cases[i].binds_memory);
		assert_false(partition_is_load(stored.items));
	}
	expect_fault("[partition p]\nmemory = strict\n", "line 2", "neither local nor bind");
}

TEST(a_thread_name_keeps_a_comment_sign)
{
	auto_spec struct spec spec = {0};

	assert_int_equal(place(EIGHT_CPUS,
			       "[partition p]#one\ncores = 1#two\nadopt = a;three\n"
			       "threads = worker#1, GC Thread#0 # four\n",
			       NULL, &spec),
			 0);
	assert_string_equal(spec.items->adoption.unit, "a.service");
	assert_string_equal(spec.items->adoption.threads.items[0], "worker#1");
	assert_string_equal(spec.items->adoption.threads.items[1], "GC Thread#0");
}

TEST(a_unit_named_twice_is_found_among_forty_thousand)
{
	auto_free char *text = NULL;
	size_t size;
	FILE *out = must(open_memstream(&text, &size));

	for (int unit = 0; unit < 40000; unit++) {
		if (unit % 100 == 0)
			fprintf(out, "\n[partition p%d]\nunits =", unit / 100);
		fprintf(out, " u%d", unit);
	}
	fputs("\n[partition last]\nadopt = u12345\n", out);
	must_close_memory(out);
	expect_fault(text, "adopt", "partition p123 has that program");
}

static int place_beside(const char *text, const char *unit, const char *affinity, struct spec *spec)
{
	auto_topology struct topology topology;
	auto_strings struct strings warnings = {0};

	assert_int_equal(topology_synthetic(&topology, EIGHT_CPUS, &error), 0);
	auto_cpu_pool struct cpu_pool pool = {
		.topology = &topology, .usable = cpus_copy(topology.online), .claimed = cpus_new()};

	*LIST_ADD(&pool.pinned_units) = (struct pinned_unit){
		must_copy(unit), must_copy("system.slice/any"), cpus_from_list(affinity)};
	spec_free(spec);
	assert_int_equal(spec_parse("f.conf", text, strlen(text), spec, &error), 0);
	return spec_place(spec, &pool, &warnings, &error);
}

TEST(a_unit_with_an_affinity_can_always_start)
{
	auto_spec struct spec spec = {0};

	assert_int_equal(place_beside("[partition a]\n[partition b]\nunits = w@.service",
				      "w@1.service", "6", &spec),
			 0);
	assert_cpus(spec.items[1].cpus, "6-7");
	assert_int_equal(
		place_beside("[partition a]\n[partition b]", "other.service", "4-7", &spec), 0);
	assert_cpus(spec.housekeeping, "0-1,4-5");
	assert_int_equal(place_beside("[partition a]\ncpus = 4-7", "other.service", "6-7", &spec),
			 -1);
	assert_contains(error.message, "other.service could not start");
	assert_int_equal(place_beside("[partition a]\nunits = own", "own.service", "0", &spec), -1);
	assert_contains(error.message, "own.service could not start");
}

TEST(each_fault_of_a_rule_or_a_resource_names_its_line_and_cause)
{
	static const char *const faults[][3] = {
		{"[threads]", "line 2", "needs a name"},
		{"[threads t]\nmatch = a\n[threads T]", "line 4", "on line 2"},
		{"[threads t]\nfifo = 1", "line 2", "names no threads"},
		{"[threads t]\nmatch = a\nin = b", "line 4: in", "It has a"},
		{"[partition b]\n[threads t]\nmatch = a", "line 3", "in = NAME"},
		{"[threads t]\nmatch = a\nfifo = 100", "line 4: fifo", "99"},
		{"[threads t]\nmatch = a\ncpus = every", "line 4: cpus", "Write each"},
		{"cpus = 6-7\n[threads t]\nmatch = a\ncpus = 5-6", "line 5: cpus", "which has 6-7"},
		{"[threads t]\nmatch = a-name-of-twenty-bytes", "line 3: match", "15 bytes"},
		{"[threads t]\nmatch = mc-worker mc-logger", "line 3: match", "with commas"},
		{"[threads t]\nmatch = \"a\", \"b\"", "line 3: match", "quotation mark"},
		{"[threads t]\nmatch = a,\xc2\xa0rx", "line 3: match", "non-breaking space"},
		{"[machine]\nscope = own\n[threads t]\nmatch = a\nkernel = yes", "line 6",
		 "machine scope"},
		{"vm = v\n[threads t]\nmatch = a\ncpus = 7", "line 5: cpus", "in order"},
		{"cores = 100%", "line 2: cores", "1% to 99%"},
		{"cores = 2.5%", "line 2: cores", "1% to 99%"},
		{"cpus = 7\nnear = eth0", "line 3: near", "either near or cpus"},
		{"near = ../eth0", "line 2: near", "one device"},
		{"hugepages = 512", "line 2: hugepages", "no unit"},
		{"hugepages = 1G\n[machine]\nscope = own", "line 2: hugepages", "machine scope"},
		{"swap = never", "line 2: swap", "neither yes nor no"},
		{"container = a b", "line 2: container", "one container"},
		{"container = c\nthreads = a", "line 3: threads", "with a rule"},
		{"container = c\nadopt = d", "line 2: container", "one of adopt, container and vm"},
		{"vm = ../v", "line 2: vm", "virtual machine"},
		{"vm = v\n[partition b]\nvm = v", "line 4: vm", "partition a has that"},
	};

	for (size_t i = 0; i < COUNT_OF(faults); i++) {
		auto_free char *text = must_format("[partition a]\n%s\n", faults[i][0]);

		expect_fault(text, faults[i][1], faults[i][2]);
	}
}

TEST(one_file_fits_machines_of_many_shapes)
{
	static const char *const shapes[][3] = {
		{"pack:1 core:2 pu:1", "cores = 25%", "1"},
		{"pack:1 core:6 pu:1", "cores = 25 %", "5"},
		{"pack:2 [numa] core:8 pu:2", "cores = 25%", "24-31"},
		{"pack:4 [numa] core:2 pu:1", "cores = 2", "6-7"},
		{"pack:4 [numa] core:2 pu:1", "cores = 50%", "4-7"},
		{"pack:4 [numa] core:2 pu:1", "cores = 3", "5-7"},
		{EIGHT_CPUS, "cores = 1\n[partition b]\ncores = 2", "2-3"},
		{EIGHT_CPUS, "[threads t]\nmatch = a\ncpus = 3", "2-3"},
	};

	for (size_t i = 0; i < COUNT_OF(shapes); i++) {
		auto_free char *text = must_format("[partition a]\n%s\n", shapes[i][1]);
		auto_spec struct spec spec = {0};

		assert_int_equal(place(shapes[i][0], text, NULL, &spec), 0);
		assert_cpus(spec.items->cpus, shapes[i][2]);
	}
	expect_fault("[partition a]\ncores = 3\nnode = 1\n", "line 2", "at most 2");
}

TEST(random_text_is_a_spec_or_an_input_error)
{
	static const char *const pieces[] = {"[partition a]",
					     "[partition b]",
					     "[machine]",
					     "[threads t]",
					     "\nmatch=",
					     "\nfifo=",
					     "\nhugepages=",
					     "\nvm=",
					     "\ncontainer=",
					     "each",
					     "%",
					     "M",
					     "[",
					     "]",
					     "cpus",
					     "cores",
					     "irqs",
					     "tune",
					     "=",
					     ":",
					     " ",
					     "\t",
					     "\n",
					     "\n",
					     "\r",
					     "1",
					     "2-3",
					     ",",
					     ";",
					     "all",
					     "\xff"};
	uint64_t seed = 1;
	int accepted = 0;

	for (int round = 0; round < 5000; round++) {
		auto_strings struct strings words = {0};
		auto_spec struct spec spec = {0};

		for (uint64_t count = random_below(&seed, 12); count > 0; count--)
			*LIST_ADD(&words) =
				must_copy(pieces[random_below(&seed, COUNT_OF(pieces))]);
		auto_free char *text = strings_join(&words, "");

		if (spec_parse("f", text, strlen(text), &spec, &error) == 0)
			accepted++;
		else
			assert_true(error.bad_input && starts_with(error.message, "f: "));
	}
	assert_in_range(accepted, 10, 4000);
}

RUN_TESTS(CASE(a_file_gives_every_value), CASE(a_file_as_people_save_it_reads_as_the_clean_one),
	  CASE(each_fault_names_its_line_and_cause),
	  CASE(cores_stay_where_they_are_when_others_change),
	  CASE(cpus_that_others_were_kept_off_come_first),
	  CASE(a_program_on_several_cpus_is_balanced_and_its_memory_is_not_bound),
	  CASE(a_thread_name_keeps_a_comment_sign),
	  CASE(a_unit_named_twice_is_found_among_forty_thousand),
	  CASE(a_unit_with_an_affinity_can_always_start),
	  CASE(each_fault_of_a_rule_or_a_resource_names_its_line_and_cause),
	  CASE(one_file_fits_machines_of_many_shapes),
	  CASE(random_text_is_a_spec_or_an_input_error))
