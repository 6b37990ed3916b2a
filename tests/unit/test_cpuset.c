#include "cpuset/apply.h"
#include "cpuset/partition.h"
#include "unit.h"

TEST(records_survive_any_bytes_and_any_tear)
{
	uint64_t seed = 1;

	for (int round = 0; round < 500; round++) {
		auto_free char *text = NULL;
		struct records read;
		struct error error;
		char path[20];
		size_t size;
		FILE *out = open_memstream(&text, &size);

		random_text(&seed, "a%\t\n0 \xff/", path, sizeof(path));
		records_print_header(out, "boot");
		record_print(out, &(struct record){RECORD_SET, {path, "text", "", "1"}});
		record_print(out, &(struct record){RECORD_READY, {0}});
		fclose(out);
		assert_int_equal(records_parse(text, size, &read, &error), 0);
		assert_int_equal(read.count, 2);
		assert_string_equal(read.items[0].fields[0], path);
		records_free(&read);
		assert_int_equal(records_parse(text, random_below(&seed, size), &read, &error), 0);
		assert_true(read.count < 2 && !read.damaged);
		records_free(&read);
	}
}

TEST(a_journal_of_version_1_opens_whole)
{
	auto_free char *text = file_read("tests/data/journal-1");
	auto_free char *whole = must_format("%s\n", text);
	auto_partition struct partition partition = {0};
	struct records records;
	struct error error;

	assert_int_equal(records_parse(whole, strlen(whole), &records, &error), 0);
	assert_int_equal(records.damaged, 0);
	for (enum record_kind kind = RECORD_LAYOUT; kind <= RECORD_REALTIME; kind++)
		assert_non_null(records_find(&records, kind));
	partition_from_records(&partition, &records);
	assert_int_equal(partition.scope, ISOLATION_MACHINE);
	assert_cpus(partition.layout.worker, "6-7");
	assert_true(cpus_has(partition.stuck_irqs, 0));
	records_free(&records);
}

TEST(a_newer_or_damaged_journal_is_not_taken_for_good)
{
	const char newer[] = "quietcore-journal\t2\tboot\n";
	const char damaged[] = "quietcore-journal\t1\tboot\nset\tonly\nready\n";
	struct records records;
	struct error error;

	assert_int_equal(records_parse(newer, strlen(newer), &records, &error), -1);
	assert_contains(error.message, "version 2");
	assert_int_equal(records_parse(damaged, strlen(damaged), &records, &error), 0);
	assert_true(records.count == 1 && records.damaged == 1);
	records_free(&records);
}

TEST(a_governor_is_journalled_before_it_is_set)
{
	auto_scratch char *root = scratch_new();
	auto_free char *folder = must_format("%s/state", root);
	auto_journal struct journal journal = JOURNAL_CLOSED;
	auto_outcome struct outcome outcome = {0};
	auto_cpus cpus_t *worker = cpus_only(3);
	auto_steps struct steps steps = {0};
	struct knob_readings readings;
	struct error error;

	scratch_put(root, "sys/devices/system/cpu/cpu3/cpufreq/scaling_governor", "powersave\n");
	scratch_put(root, "proc/sys/kernel/sched_rt_runtime_us", "950000\n");
	knobs_read(root, &(struct knob_choice){.tunes = "all"}, worker, &readings,
		   &outcome.warnings);
	assert_true(readings.count == 1 && outcome.warnings.count == 5);
	steps_set(&steps, must_copy(readings.items[0].path), SETTING_TEXT,
		  knob_wanted(readings.items, worker, worker));
	assert_int_equal(journal_open(&journal, folder, true, &outcome.warnings, &error), 0);
	assert_int_equal(apply_steps(&(struct change){.journal = &journal, .outcome = &outcome},
				     &steps, &error),
			 0);
	auto_free char *now = file_read("%s", readings.items[0].path),
		       *text = file_read("%s/journal", folder);

	assert_string_equal(now, "performance");
	assert_contains(text, "scaling_governor\ttext\tpowersave\tperformance");
	knob_readings_free(&readings);
}

TEST(steps_hold_long_lists_whole)
{
	struct error error;
	auto_layout struct layout layout = {cpus_parse("2-1024:2", &error), cpus_only(1),
					    cpus_only(0), cpus_only(0), cpus_only(0)};
	auto_cpus cpus_t *none = cpus_new(), *everywhere = cpus_from_list("0-1024");
	auto_free char *list = cpus_to_list(layout.worker);
	struct hierarchy hierarchy = {"/cg", 2, "cpuset."};
	struct irq irq = {9, everywhere};
	struct survey survey = {&hierarchy, &layout, none, .machine_scope = true,
				.irqs = {&irq, 1}};
	auto_notes struct notes lines = {0};
	auto_steps struct steps steps;

	assert_int_equal(steps_plan(&survey, false, &steps, &error), 0);
	for_each_item(step, &steps)
		*LIST_ADD(&lines) = step_describe(step, &hierarchy);
	auto_free char *all = notes_join(&lines, "\n");
	auto_free char *expected =
		must_format("write +cpuset to /cg/quietcore-worker/cgroup.subtree_control\nwrite "
			    "%s to /cg/quietcore-worker/cpuset.cpus\n",
			    list);

	assert_true(strlen(list) > 1000);
	assert_contains(all, expected);
	assert_contains(all, ",1021,1023 to /proc/irq/9/smp_affinity_list");
	assert_contains(all, "write isolated to /cg/quietcore-worker/cpuset.cpus.partition");
	assert_contains(all, "write root to /cg/quietcore-load/cpuset.cpus.partition");
}

RUN_TESTS(CASE(records_survive_any_bytes_and_any_tear), CASE(a_journal_of_version_1_opens_whole),
	  CASE(a_newer_or_damaged_journal_is_not_taken_for_good),
	  CASE(a_governor_is_journalled_before_it_is_set), CASE(steps_hold_long_lists_whole))
