#include "base/units.h"
#include "trace/stacks/samples.h"
#include "trace/stacks/symbols.h"
#include "unit.h"

#include <fcntl.h>

static const char *jit_name(const char *text, uint64_t address)
{
	static struct function_name name;
	struct perf_map map = {.file = must(fmemopen((void *)text, strlen(text) + 1, "r"))};
	bool is_found = perf_map_find(&map, address, &name);

	perf_map_close(&map);
	return is_found ? name.text : "";
}

TEST(a_perf_map_is_read_as_each_jit_writes_it)
{
	static const char *const maps[] = {
		"7f00 20 JS:*f a.js:1\n",
		"0x0000000000007f00 0x0000000000000020 JS:*f a.js:1\n",
		"\n\n7F00\t20\tJS:*f a.js:1\r\n\r\n",
		"a title\n7f00 40 stale\n7f00 20 JS:*f a.js:1\n7f00 20 still being writ",
	};

	for (size_t i = 0; i < COUNT_OF(maps); i++) {
		assert_string_equal(jit_name(maps[i], 0x7f1f), "JS:*f a.js:1");
		assert_string_equal(jit_name(maps[i], 0x7eff), "");
	}
	assert_string_equal(jit_name(maps[0], 0x7f20), "");
}

TEST(whatever_lies_before_it_the_last_line_is_found)
{
	for (uint64_t round = 1; round <= 2000; round++) {
		uint64_t seed = round;
		char junk[300];

		random_text(&seed, "0123456789abcdefx -\t\r\n\n\xff", junk, sizeof(junk));
		auto_free char *text = must_format("%s\n7f00 20 found\n", junk);

		assert_string_equal(jit_name(text, 0x7f00), "found");
		assert_true(strlen(jit_name(text, random_below(&seed, 4096))) <
			    LONGEST_FUNCTION_NAME);
	}
}

TEST(no_link_leads_out_of_a_root_and_only_files_are_opened)
{
	auto_scratch char *folder = scratch_new();
	auto_close int root = open(folder, O_PATH);

	scratch_put(folder, "tmp/map", "inside");
	assert_int_equal(symlinkat("/tmp/map", root, "absolute"), 0);
	assert_int_equal(symlinkat("../../../etc/passwd", root, "escape"), 0);
	assert_int_equal(mkfifoat(root, "pipe", 0600), 0);
	auto_close int fd = open_in_root(root, "/absolute");

	assert_true(fd >= 0);
	assert_int_equal(open_in_root(root, "/escape"), -1);
	assert_int_equal(open_in_root(root, "/pipe"), -1);
}

/* Each frame begins with its kind. */
static void add_samples(struct samples *samples, int count, const char *stack)
{
	struct unwound_sample sample = {.facts = {.time_ns = 5, .weight_ns = 1, .tid = 7}};
	auto_free char *frames = must_copy(stack);

	for_each_line(frame, frames)
		unwound_sample_add(&sample, (enum frame_kind)frame[0], frame + 1);
	while (count-- > 0)
		samples_add(samples, &sample);
}

static void assert_function(struct samples *samples, const char *expected)
{
	struct profile profile = samples_within(samples, (struct thread_span){7, {0, 10}});

	assert_string_equal(profile_function(&profile, profile_typical(&profile)) + 1, expected);
	free(profile.items);
	samples_free(samples);
}

TEST(the_function_is_the_innermost_that_holds_nearly_all_of_the_time)
{
	struct samples samples = {0};

	add_samples(&samples, 14, "ndictNext\nnkeysCommand\nncall");
	add_samples(&samples, 6, "nstringmatch\nnkeysCommand\nncall");
	add_samples(&samples, 1, "naeMain");
	assert_function(&samples, "keysCommand");
	add_samples(&samples, 14, "ndictNext\nnkeysCommand\nncall\nnprocessCommand\nnaeMain");
	add_samples(&samples, 3, "nkeysCommand\nncall\nnprocessCommand\nnaeMain");
	add_samples(&samples, 3, "nbeforeSleep\nnaeMain");
	assert_function(&samples, "keysCommand");
	add_samples(&samples, 5, "smemcpy\nulibz.so+0x10\nndeflate\nnmain");
	assert_function(&samples, "deflate");
	add_samples(&samples, 5, "uapp+0x10\nuapp+0x20\nnmain");
	assert_function(&samples, "app+0x10");
	add_samples(&samples, 5, "uapp+0x10\nb\nnevent_base_loop\nb\nuapp+0x20");
	assert_function(&samples, "app+0x10");
}

TEST(samples_stay_in_bounds_and_those_of_a_freeze_go_last)
{
	const struct thread_span freeze = {7, {0, 10}};
	struct unwound_sample other = {.facts = {.tid = 8}, .size = 2000};
	struct samples samples = {0};

	add_samples(&samples, 20, "nkeysCommand");
	for (int i = 0; i < 20000; i++) {
		other.facts.time_ns = i * NS_PER_MS;
		samples_add(&samples, &other);
		if (samples_are_too_many(&samples))
			samples_thin(&samples, &freeze, 1, other.facts.time_ns);
	}
	assert_true(samples.count < 2500);
	assert_function(&samples, "keysCommand");
}

TEST(a_sample_of_a_sleep_belongs_where_the_sleep_was)
{
	struct unwound_sample idle = {
		.facts = {.time_ns = 1001, .weight_ns = 900, .tid = 7, .reason = SAMPLE_WOKEN}};
	struct samples samples = {0};

	samples_add(&samples, &idle);
	assert_int_equal(samples_within(&samples, (struct thread_span){7, {1000, 1300}}).count, 0);
	struct profile asleep = samples_within(&samples, (struct thread_span){7, {500, 1000}});

	assert_int_equal(asleep.count, 1);
	free(asleep.items);
	samples_free(&samples);
}

static void assert_wait(const char *functions, enum cause cause, const char *name)
{
	auto_scratch char *folder = scratch_new();
	auto_free char *path = must_format("%s/kallsyms", folder);
	auto_kallsyms struct kallsyms symbols = {.path = path};
	auto_free char *copy = must_copy(functions);
	FILE *file = must(fopen(path, "we"));
	uint64_t stack[STACK_DEPTH];
	size_t depth = 0;

	for_each_line(function, copy) {
		stack[depth] = 0x100 * (depth + 1);
		fprintf(file, "%" PRIx64 " t %s\n", stack[depth++], function);
	}
	fclose(file);
	struct kernel_reason reason =
		kernel_stack_wait(&symbols, (struct kernel_stack){stack, depth});

	assert_int_equal(reason.cause, cause);
	assert_string_equal(reason.name, name);
}

TEST(a_kernel_lock_goes_by_who_asked_for_it)
{
	assert_wait("schedule\nrwsem_down_write_slowpath\ndown_write_killable\nvm_mmap_pgoff",
		    CAUSE_LOCK, "mmap_lock");
	assert_wait("schedule\nrwsem_down_read_slowpath\ndown_read\ndo_user_addr_fault", CAUSE_LOCK,
		    "mmap_lock");
	assert_wait("schedule\nrwsem_down_write_slowpath\ndown_write\nvma_link\nvm_mmap_pgoff",
		    CAUSE_LOCK, "vma_link");
	assert_wait("schedule_rtlock\nrtlock_slowlock_locked\nrt_spin_lock\nfutex_wake", CAUSE_LOCK,
		    "futex_wake");
	assert_wait("schedule\nio_schedule\nvfs_fsync_range", CAUSE_IO, "fsync");
}

RUN_TESTS(CASE(a_perf_map_is_read_as_each_jit_writes_it),
	  CASE(whatever_lies_before_it_the_last_line_is_found),
	  CASE(no_link_leads_out_of_a_root_and_only_files_are_opened),
	  CASE(the_function_is_the_innermost_that_holds_nearly_all_of_the_time),
	  CASE(samples_stay_in_bounds_and_those_of_a_freeze_go_last),
	  CASE(a_sample_of_a_sleep_belongs_where_the_sleep_was),
	  CASE(a_kernel_lock_goes_by_who_asked_for_it))
