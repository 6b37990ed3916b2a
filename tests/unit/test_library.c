#include "base/json.h"
#include "quietcore.h"
#include "unit.h"

#include <pthread.h>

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

TEST(the_longest_spikes_are_saved_in_order_of_time)
{
	auto_scratch char *folder = scratch_new();
	auto_free char *path = must_format("%s/spikes.csv", folder);
	auto_free char *expected =
		must_format("start_ns,length_ns,tid\n27,999,%d\n54,998,%d\n81,997,%d", gettid(),
			    gettid(), gettid());
	qc_spikes *spikes = qc_spikes_new(3);

	for (int64_t step = 0; step < 1000; step++)
		qc_spikes_add(spikes, step, step * 37 % 1000);
	assert_int_equal(qc_spikes_save(spikes, path), 0);
	assert_int_equal(qc_spikes_save(spikes, "/nonexistent/spikes.csv"), -ENOENT);
	auto_free char *text = file_read("%s", path);

	assert_string_equal(text, expected);
	qc_spikes_free(spikes);
}

static void *add_a_spike(void *spikes)
{
	qc_spikes_add(spikes, 5, 6);
	qc_spikes_add(spikes, 7, -1);
	return NULL;
}

TEST(spikes_that_another_thread_added_name_no_thread)
{
	auto_scratch char *folder = scratch_new();
	auto_free char *path = must_format("%s/spikes.csv", folder);
	qc_spikes *lists[] = {qc_spikes_new(8), qc_spikes_new(1)};
	pthread_t other;

	pthread_create(&other, NULL, add_a_spike, lists[0]);
	pthread_join(other, NULL);
	assert_int_equal(qc_spikes_save_all(lists, 2, path), 0);
	auto_free char *text = file_read("%s", path);

	assert_string_equal(text, "start_ns,length_ns,tid\n5,6,");
	qc_spikes_free(lists[0]);
	qc_spikes_free(lists[1]);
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
	assert_null(qc_spikes_new(0));
	assert_null(qc_spikes_new(SIZE_MAX));
	assert_int_equal(qc_thread_pin(-1), -EINVAL);
	assert_int_equal(qc_thread_pin(100000), -EINVAL);
	assert_true(qc_worker_cpus(NULL, 0) > 0);
}

static void assert_refused(const void *object)
{
	assert_null(object);
	assert_int_equal(errno, EINVAL);
	errno = 0;
}

TEST(errors_are_those_that_the_header_names)
{
	auto_scratch char *folder = scratch_new();
	qc_recorder *recorder = qc_recorder_new("loop");
	qc_spikes *spikes = qc_spikes_new(1);
	qc_memory *memory = qc_memory_new(1);

	assert_refused(qc_memory_new(0));
	assert_refused(qc_recorder_new(NULL));
	assert_refused(qc_spikes_new(QC_MOST_SPIKES + 1));
	assert_null(qc_memory_new(SIZE_MAX / 2));
	assert_int_equal(errno, ENOMEM);
	assert_int_equal(qc_worker_cpus(NULL, 1), -EINVAL);
	assert_int_equal(qc_thread_counts(NULL, NULL, NULL), 0);
	assert_int_equal(qc_memory_pages_on(memory, -1), -EINVAL);
	assert_int_equal(qc_recorder_save(NULL, "unused"), -EINVAL);
	assert_int_equal(qc_recorder_save(recorder, NULL), -EINVAL);
	assert_int_equal(qc_recorder_save(recorder, folder), -EINVAL);
	assert_int_equal(qc_recorders_save(&recorder, 0, "unused"), -EINVAL);
	assert_int_equal(qc_spikes_save(NULL, "unused"), -EINVAL);
	assert_int_equal(qc_spikes_save(spikes, folder), -EINVAL);
	assert_int_equal(qc_spikes_save_all(&spikes, 0, "unused"), -EINVAL);
	qc_recorder_free(recorder);
	qc_spikes_free(spikes);
	qc_memory_free(memory);
	qc_recorder_free(NULL);
	qc_spikes_free(NULL);
	qc_memory_free(NULL);
}

RUN_TESTS(CASE(a_recording_is_saved_whole), CASE(the_longest_spikes_are_saved_in_order_of_time),
	  CASE(spikes_that_another_thread_added_name_no_thread), CASE(memory_is_zeroed_and_counted),
	  CASE(bad_arguments_are_errors), CASE(errors_are_those_that_the_header_names))
