#include "base/json.h"
#include "quietcore.h"
#include "unit.h"

TEST(a_recording_is_saved_whole)
{
	auto_scratch char *folder = scratch_new();
	auto_free char *path = must_format("%s/loop.json", folder);
	qc_recorder *recorders[] = {qc_recorder_new("a \xff"), qc_recorder_new("empty")};

	for (int64_t value = -1; value < 999; value++)
		qc_recorder_add(recorders[0], value);
	assert_int_equal(qc_recorders_save(recorders, 2, path), 0);
	assert_int_equal(qc_recorder_save(recorders[0], "/nonexistent/loop.json"), -ENOENT);
	auto_json *result = json_load_file(path, 0, NULL);
	const json_t *series = json_array_get(json_object_get(result, "series"), 0);
	const json_t *empty = json_array_get(json_object_get(result, "series"), 1);

	assert_true(json_get_number(series, "samples") == 1000);
	assert_true(json_get_number(json_object_get(series, "latency_ns"), "max") == 998);
	assert_true(json_is_null(json_object_get(json_object_get(empty, "latency_ns"), "p50")));
	qc_recorder_free(recorders[0]);
	qc_recorder_free(recorders[1]);
}

TEST(memory_is_zeroed_and_counted)
{
	qc_memory *memory = qc_memory_new((size_t)sysconf(_SC_PAGESIZE) + 1);

	assert_int_equal(qc_memory_pages(memory), 2);
	assert_int_equal(*(char *)qc_memory_data(memory), 0);
	assert_true(qc_memory_pages_on(memory, qc_memory_node(memory) + 1) <= 0);
	qc_memory_free(memory);
}

TEST(bad_arguments_are_errors)
{
	assert_null(qc_memory_new(0));
	assert_null(qc_recorder_new(NULL));
	assert_int_equal(qc_thread_pin(-1), -EINVAL);
	assert_int_equal(qc_thread_pin(100000), -EINVAL);
	assert_true(qc_worker_cpus(NULL, 0) > 0);
}

RUN_TESTS(CASE(a_recording_is_saved_whole), CASE(memory_is_zeroed_and_counted),
	  CASE(bad_arguments_are_errors))
