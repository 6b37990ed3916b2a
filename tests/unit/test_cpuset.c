#include "cpuset/apply_value.h"
#include "cpuset/undo.h"
#include "machine/groups.h"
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
	auto_ledger struct ledger ledger = {0};
	struct records records;
	struct error error;

	assert_int_equal(records_parse(whole, strlen(whole), &records, &error), 0);
	assert_int_equal(records.damaged, 0);
	assert_int_equal(records.count, 16);
	ledger_read(&records, &ledger);
	const struct partition *worker = must(spec_find(&ledger.in_force, WORKER_NAME));

	assert_int_equal(ledger.phase, LEDGER_UNDOING);
	assert_true(partition_is_exclusive(worker) && worker->owner.tid == 412);
	assert_cpus(worker->cpus, "6-7");
	assert_int_equal(worker->machine.perf_paranoid, 1);
	assert_true(id_set_has(&ledger.stuck_irqs, 0) && ledger.enabled_controller);
	assert_string_equal(ledger_claim(&ledger, "/proc/irq/default_smp_affinity")->original,
			    "ff");
	records_free(&records);
}

TEST(a_journal_of_version_2_opens_whole_with_its_homes)
{
	auto_free char *text = file_read("tests/data/journal-2");
	auto_free char *whole = must_format("%s\n", text);
	auto_records struct records records = {0};
	auto_ledger struct ledger ledger = {0};
	struct error error;

	assert_int_equal(records_parse(whole, strlen(whole), &records, &error), 0);
	assert_true(records.version == 2 && !records.damaged);
	ledger_read(&records, &ledger);
	assert_int_equal(ledger.phase, LEDGER_READY);
	assert_int_equal(ledger.in_force.count, 3);
	for_each_item(partition, &ledger.in_force) {
		assert_int_equal(partition->home, partition->units.count ? HOME_SLICE : HOME_CHILD);
		assert_int_equal(ledger_home(&ledger, partition->cgroup), partition->home);
		assert_true(partition->binds_memory && !partition->balanced);
	}
	assert_string_equal(spec_find(&ledger.in_force, "engine")->adoption.threads.items[0],
			    "hot-*");
	assert_cpus(ledger.touched, "2-7");
}

TEST(a_newer_or_damaged_journal_is_not_taken_for_good)
{
	const char newer[] = "quietcore-journal\t4\tboot\n";
	const char damaged[] = "quietcore-journal\t1\tboot\nset\tonly\nready\n";
	struct records records;
	struct error error;

	assert_int_equal(records_parse(newer, strlen(newer), &records, &error), -1);
	assert_contains(error.message, "version 4");
	assert_int_equal(records_parse(damaged, strlen(damaged), &records, &error), 0);
	assert_true(records.count == 1 && records.damaged == 1);
	records_free(&records);
	assert_int_equal(records_parse(damaged + 1, strlen(damaged + 1), &records, &error), 0);
	assert_true(records.count == 1 && records.damaged == 2);
	records_free(&records);
}

/* A state whose journal, hierarchy and settings are plain files in a scratch folder. */
struct lab {
	char *root;
	char *folder;
	char *setting;
	struct state state;
	struct outcome outcome;
	struct error error;
};

static void lab_open(struct lab *lab)
{
	*lab = (struct lab){.root = scratch_new(), .state = STATE_CLOSED};
	lab->folder = must_format("%s/state", lab->root);
	lab->setting = must_format("%s/governor", lab->root);
	scratch_put(lab->root, "governor", "powersave\n");
	lab->state.hierarchy = (struct hierarchy){.version = 2, .prefix = "cpuset."};
	snprintf(lab->state.hierarchy.mount, PATH_MAX, "%s/cg", lab->root);
	assert_int_equal(journal_open(&lab->state.journal, lab->folder, JOURNAL_CREATE,
				      &lab->outcome.warnings, &lab->error),
			 0);
}

static void lab_close(struct lab *lab)
{
	state_close(&lab->state);
	outcome_free(&lab->outcome);
	free(lab->setting);
	free(lab->folder);
	scratch_free(&lab->root);
}

static int set_governor(struct lab *lab)
{
	auto_cpus cpus_t *none = cpus_new();
	struct change change = {&lab->state.hierarchy, &lab->state.journal, &lab->state.ledger,
				.reserved = none, .outcome = &lab->outcome};
	struct step step = {STEP_SET, .file = lab->setting, .value = "performance",
			    .original = "powersave", .irq = NO_IRQ};

	return apply_value(&change, &step, &lab->error);
}

static void assert_governor(const struct lab *lab, const char *expected)
{
	auto_free char *now = file_read("%s", lab->setting);

	assert_string_equal(now, expected);
}

TEST(nothing_is_written_that_could_not_be_journalled)
{
	CLEANUP(lab_close) struct lab lab;

	lab_open(&lab);
	scratch_put(lab.folder, "journal/in-the-way", "");
	assert_int_equal(set_governor(&lab), -1);
	assert_contains(lab.error.message, "cannot write");
	assert_governor(&lab, "powersave");
}

/* It must not take away the public spec of partitions that are really up on this machine. */
static void need_nothing_up(void)
{
	if (file_exists(PUBLIC_SPEC)) {
		print_message("partitions are up on this machine\n");
		skip();
	}
}

TEST(undoing_restores_a_value_and_then_drops_the_journal)
{
	CLEANUP(lab_close) struct lab lab;

	need_nothing_up();
	lab_open(&lab);
	assert_int_equal(set_governor(&lab), 0);
	assert_governor(&lab, "performance");
	assert_int_equal(undo_everything(&lab.state, &lab.outcome, &lab.error), 0);
	assert_governor(&lab, "powersave");
	assert_false(file_exists("%s/journal", lab.folder));
}

TEST(undoing_goes_on_past_a_failure_and_keeps_the_journal)
{
	CLEANUP(lab_close) struct lab lab;

	lab_open(&lab);
	auto_free char *link = must_format("%s/link", lab.root);

	scratch_put(lab.root, "target", "ours\n");
	assert_int_equal(symlink("target", link), 0);
	assert_int_equal(set_governor(&lab), 0);
	journal_add(&lab.state.journal, RECORD_SET, link, "text", "theirs", "ours");
	assert_int_equal(undo_everything(&lab.state, &lab.outcome, &lab.error), -1);
	assert_contains(lab.error.message, "1 thing could not be restored");
	assert_governor(&lab, "powersave");
	assert_true(file_exists("%s/journal", lab.folder));
}

RUN_TESTS(CASE(records_survive_any_bytes_and_any_tear), CASE(a_journal_of_version_1_opens_whole),
	  CASE(a_journal_of_version_2_opens_whole_with_its_homes),
	  CASE(a_newer_or_damaged_journal_is_not_taken_for_good),
	  CASE(nothing_is_written_that_could_not_be_journalled),
	  CASE(undoing_restores_a_value_and_then_drops_the_journal),
	  CASE(undoing_goes_on_past_a_failure_and_keeps_the_journal))
