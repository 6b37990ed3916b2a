/* What keeps explain --follow small and right for weeks. */
#include "explain/history.h"
#include "explain/storm.h"
#include "render/formats.h"
#include "render/text/show.h"
#include "unit.h"

static json_t *moment_of(const char *name, int64_t at_ns, int64_t length_ns)
{
	return must(json_pack("{s:s, s:s, s:s, s:s, s:i, s:I, s:I}", "kind", "stall", "cause",
			      "task", "name", name, "thread", name, "tid", 7, "at_ns",
			      (json_int_t)at_ns, "length_ns", (json_int_t)length_ns));
}

static void blow(struct storm *storm, const char *name, int64_t now_ns, int64_t length_ns,
		 json_t *lines)
{
	auto_json *moment = moment_of(name, now_ns, length_ns);

	storm_add(storm, moment, length_ns, now_ns, lines);
	storm_sum_up(storm, now_ns, false, lines);
}

static int64_t count_told(json_t *lines)
{
	int64_t count = 0;

	for_each_member(line, lines)
		count += json_integer_value(
				 json_object_get(json_object_get(line, "summed"), "count"))
				 ?: 1;
	return count;
}

TEST(a_storm_takes_few_lines_and_they_add_up)
{
	CLEANUP(storm_free) struct storm storm = {0};
	auto_json *lines = json_array();
	int64_t now_ns = NS_PER_S;

	for (int i = 0; i < 36000; i++, now_ns += 100 * NS_PER_MS)
		blow(&storm, "gzip", now_ns, 30 * NS_PER_MS, lines);
	assert_in_range(json_array_size(lines), 60, 90);
	size_t before = json_array_size(lines);

	blow(&storm, "updatedb", now_ns, 30 * NS_PER_MS, lines);
	blow(&storm, "gzip", now_ns, NS_PER_S, lines);
	assert_int_equal(json_array_size(lines), before + 2);
	storm_sum_up(&storm, now_ns + 5 * NS_PER_S, false, lines);
	assert_int_equal(count_told(lines), 36002);
	blow(&storm, "gzip", now_ns + 6 * NS_PER_S, 30 * NS_PER_MS, lines);
	assert_int_equal(count_told(lines), 36003);
}

TEST(a_storm_of_ever_new_culprits_is_no_flood)
{
	CLEANUP(storm_free) struct storm storm = {0};
	auto_json *lines = json_array();

	for (int i = 1; i <= 6000; i++)
		blow(&storm, COUNT_TEXT(i), i * 10 * NS_PER_MS, NS_PER_MS, lines);
	assert_in_range(json_array_size(lines), 20, 45);
}

TEST(the_thousandth_process_of_a_name_still_has_its_pid)
{
	struct culprits culprits;

	culprits_start(&culprits);
	culprit_id held = culprits_add(&culprits, &(struct culprit){CAUSE_IRQ, .name = "eth0"});

	for (pid_t pid = 1; pid < 3 * MOST_CULPRITS; pid++) {
		struct culprit job = {CAUSE_TASK, "logrotate", .process = pid};

		assert_int_equal(culprits_get(&culprits, culprits_add(&culprits, &job))->process,
				 pid);
		culprits_mark(&culprits, held);
		if (pid % 4 == 0)
			culprits_sweep(&culprits);
	}
	assert_in_range(culprits.count, FIRST_CULPRITS, FIRST_CULPRITS + 6);
	assert_int_equal(culprits_add(&culprits, &(struct culprit){CAUSE_IRQ, .name = "eth0"}),
			 held);
	culprits_free(&culprits);
}

TEST(the_usual_turn_follows_a_new_load_and_never_overflows)
{
	auto_free struct turns *turns = must_alloc(1, sizeof(*turns));
	int64_t now_ns = NS_PER_S;

	for (int i = 0; i < 16000000; i++) {
		now_ns += i < 10000000 ? 10 * NS_PER_MS : NS_PER_MS;
		turns_look(turns, NULL, 0, now_ns);
	}
	assert_in_range(turns->count, 1 << 21, 1 << 22);
	assert_in_range(turns_usual_ns(turns), NS_PER_MS, 2 * NS_PER_MS);
}

struct fixture {
	struct explain_session session;
	struct history history;
};

static struct fixture *fixture_new(json_t *earlier)
{
	struct fixture *fixture = must_alloc(1, sizeof(*fixture));
	struct explain_session *session = &fixture->session;

	session->target.name = must_copy("a \"b\"\n.service");
	session->span.start_ns = monotonic_ns();
	thread_table_start(&session->threads, &session->patterns, NS_PER_MS, 0);
	thread_table_add(&session->threads, 7, 0);
	history_start(&fixture->history, session, earlier);
	return fixture;
}

static void fixture_free(struct fixture **fixture)
{
	history_free(&(*fixture)->history);
	explain_session_free(&(*fixture)->session);
	free(*fixture);
}

static void add(struct fixture *fixture, const char *name, int64_t at_ns, int64_t length_ns)
{
	auto_json *moment = moment_of(name, at_ns, length_ns);

	history_add(&fixture->history, moment, (struct tally){.stalls = 1, .lost_ns = length_ns},
		    &fixture->session.threads);
}

static char *rendered(void (*write)(const json_t *result, FILE *out), const json_t *result)
{
	char *text;
	size_t size;
	FILE *out = must(open_memstream(&text, &size));

	write(result, out);
	must_close_memory(out);
	return text;
}

TEST(a_history_is_bounded_and_the_next_run_carries_on)
{
	CLEANUP(fixture_free) struct fixture *first = fixture_new(NULL);

	for (int i = 1; i <= 2000; i++)
		add(first, COUNT_TEXT(i), i, i == 3 ? NS_PER_S : NS_PER_MS);
	auto_json *saved = history_result(&first->history, &first->session);
	CLEANUP(fixture_free) struct fixture *second = fixture_new(saved);

	assert_string_equal(history_program(saved), second->session.target.name);
	add(second, "late", 1, 2 * NS_PER_MS);
	auto_json *result = history_result(&second->history, &second->session);
	json_t *windows = json_object_get(result, "windows");
	auto_free char *counters = rendered(write_prometheus, result);

	assert_int_equal(json_array_size(windows), MOST_WINDOWS);
	assert_string_equal(json_get_text(json_array_get(windows, 0), "name"), "3");
	assert_string_equal(json_get_text(json_array_get(windows, 1), "name"), "late");
	assert_true(json_get_number(json_array_get(windows, 1), "at_ns") >
		    json_get_number(saved, "duration_ns"));
	assert_in_range(json_array_size(result_series(result)), 1, 33);
	assert_in_range(json_array_size(json_object_get(result, "causes")), 1, 200);
	assert_contains(counters,
			"stalls_total{program=\"a \\\"b\\\"\\\\n.service\",cause=\"task\"} 2001\n");
	assert_contains(counters, "cause=\"task\"} 3.001\n");
	assert_true(prometheus_has_program(counters, second->history.label));
	assert_false(prometheus_has_program(counters, "a"));
}

/* Puts something else in the place of one value, at any depth. */
static void damage(json_t *value, uint64_t *seed)
{
	auto_json *junk = json_pack("[n, i, I, s, [i], {s:i}, f]", -1, (json_int_t)INT64_MAX, "x",
				    1, "cause", 1, 1e300);
	json_t *replacement = json_array_get(junk, random_below(seed, json_array_size(junk)));
	void *member = json_object_iter(value);
	size_t place = random_below(seed, MAX(json_array_size(value) + json_object_size(value), 1));

	for (size_t i = 0; member && i < place; i++)
		member = json_object_iter_next(value, member);
	json_t *child = member ? json_object_iter_value(member) : json_array_get(value, place);

	if (json_array_size(child) + json_object_size(child) && random_below(seed, 4))
		damage(child, seed);
	else if (member)
		json_object_iter_set(value, member, replacement);
	else
		json_array_set(value, place, replacement);
}

TEST(a_damaged_history_still_takes_new_stalls)
{
	CLEANUP(fixture_free) struct fixture *first = fixture_new(NULL);
	uint64_t seed = 1;

	for (int i = 1; i <= 8; i++)
		add(first, "gzip", i, i * NS_PER_MS);
	auto_json *saved = history_result(&first->history, &first->session);

	for (int try = 0; try < 100; try++) {
		auto_json *damaged = json_deep_copy(saved);

		for (int i = 0; i < 30; i++)
			damage(damaged, &seed);
		CLEANUP(fixture_free) struct fixture *next = fixture_new(damaged);

		add(next, "newcomer", 1, NS_PER_S);
		auto_json *result = history_result(&next->history, &next->session);
		auto_free char *page = rendered(write_html, result);
		auto_free char *counters = rendered(write_prometheus, result);

		assert_contains(page, "newcomer");
		assert_contains(counters, "cause=\"task\"");
	}
}

TEST(a_name_cannot_forge_a_line)
{
	auto_json *moment = moment_of("a\nb\033[2J", 0, NS_PER_S);
	auto_free char *line = log_line(moment);

	assert_null(strpbrk(line, "\n\033"));
	assert_contains(line, "stalled for 1.00 s: task: its CPU went to a");
}

RUN_TESTS(CASE(a_storm_takes_few_lines_and_they_add_up),
	  CASE(a_storm_of_ever_new_culprits_is_no_flood),
	  CASE(the_thousandth_process_of_a_name_still_has_its_pid),
	  CASE(the_usual_turn_follows_a_new_load_and_never_overflows),
	  CASE(a_history_is_bounded_and_the_next_run_carries_on),
	  CASE(a_damaged_history_still_takes_new_stalls), CASE(a_name_cannot_forge_a_line))
