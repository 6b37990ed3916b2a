#include "base/units.h"
#include "result/verdict/verdict.h"
#include "trace/perf/tracer.h"
#include "unit.h"

#include <linux/perf_event.h>

#define US NS_PER_US
#define EVENTS(...)                                                                                \
	(const struct event[])                                                                     \
	{                                                                                          \
		__VA_ARGS__,                                                                       \
		{                                                                                  \
			0                                                                          \
		}                                                                                  \
	}
#define AT(time_us, action, cause, name)                                                           \
	{                                                                                          \
		(time_us) * US, action, cause, name, 0                                             \
	}
#define LEAVE(time_us) AT(time_us, EVENT_LEAVE, CAUSE_IRQ, "")

static struct cpu_stalls causes;

static void expect_cause(const char *expected)
{
	auto_json *stall = json_object();

	cpu_stalls_put_stall(&causes, 1, stall);
	auto_free char *found =
		must_format("%s %s", json_get_text(stall, "cause"), json_get_text(stall, "name"));

	cpu_stalls_free(&causes);
	assert_string_equal(found, expected);
}

/* The stall starts at 100 us. */
static void expect(bool sleeps, int64_t end_us, const struct event *events, const char *expected)
{
	struct queued_stall stall = {1, (end_us - 100) * US, end_us * US};

	cpu_stalls_start(&causes, "me", sleeps, 250, 0);
	for (; events->time_ns; events++)
		cpu_stalls_feed(&causes, events, &stall);
	cpu_stalls_close(&causes, &stall);
	expect_cause(expected);
}

TEST(the_largest_share_wins)
{
	expect(false, 500,
	       EVENTS(AT(101, EVENT_ENTER, CAUSE_TIMER, "local timer"), LEAVE(105),
		      AT(106, EVENT_SWITCH, CAUSE_TASK, "hog"),
		      AT(499, EVENT_SWITCH, CAUSE_TASK, "me")),
	       "task hog");
	expect(false, 150,
	       EVENTS(AT(101, EVENT_ENTER, CAUSE_SOFTIRQ, "NET_RX"),
		      AT(105, EVENT_ENTER, CAUSE_IRQ, "eth0"), LEAVE(140), LEAVE(149)),
	       "irq eth0");
}

TEST(silence_is_outside_even_with_a_tick_at_its_end)
{
	expect(false, 110, EVENTS(AT(50, EVENT_ENTER, CAUSE_IRQ, "earlier"), LEAVE(60)),
	       "outside no kernel event");
	expect(false, 5100, EVENTS(AT(5090, EVENT_ENTER, CAUSE_TIMER, "local timer"), LEAVE(5095)),
	       "outside no kernel event");
	expect(false, 112, EVENTS(AT(105, EVENT_ENTER, CAUSE_TIMER, "local timer"), LEAVE(107)),
	       "timer local timer");
}

/* As under Hyper-V. The second stall shows that the timer's end is heeded. */
TEST(a_timer_with_no_traced_interrupt_is_not_outside)
{
	expect(false, 112,
	       EVENTS(AT(103, EVENT_DETAIL, CAUSE_TIMER, "local timer"),
		      AT(109, EVENT_TIMER_END, CAUSE_TIMER, "")),
	       "timer local timer");
	expect(false, 112,
	       EVENTS(AT(50, EVENT_DETAIL, CAUSE_TIMER, "local timer"),
		      AT(55, EVENT_TIMER_END, CAUSE_TIMER, "")),
	       "outside no kernel event");
	expect(false, 900,
	       EVENTS(AT(101, EVENT_ENTER, CAUSE_SOFTIRQ, "HRTIMER"),
		      AT(102, EVENT_DETAIL, CAUSE_TIMER, "local timer"),
		      AT(103, EVENT_TIMER_END, CAUSE_TIMER, ""), LEAVE(899)),
	       "softirq HRTIMER");
}

TEST(a_late_wake_up_blames_who_was_already_running)
{
	expect(true, 900,
	       EVENTS(AT(10, EVENT_SWITCH, CAUSE_TASK, "hog"),
		      AT(899, EVENT_SWITCH, CAUSE_TASK, "me")),
	       "task hog");
	expect(true, 900, EVENTS(AT(10, EVENT_SWITCH_TO_IDLE, CAUSE_TASK, "swapper")),
	       "outside no kernel event");
	expect(false, 900, EVENTS(AT(101, EVENT_SWITCH_TO_IDLE, CAUSE_TASK, "swapper")),
	       "task idle");
}

TEST(lost_events_are_never_outside)
{
	expect(false, 900, EVENTS(AT(1, EVENT_LOSS, CAUSE_UNKNOWN, "")), "unknown lost events");
}

TEST(a_full_ring_counts_as_lost_before_the_kernel_says_so)
{
	const size_t page = 4096, bytes = 2 << 20;
	auto_free struct perf_event_mmap_page *ring = must_alloc(1, page + bytes);
	auto_free struct stall_queue *queue = must(aligned_alloc(64, sizeof(*queue) + 64));
	struct perf_tracer tracer = {&(struct tracepoints){0}, .ring = ring};

	memset(queue, 0, sizeof(*queue));
	ring->data_offset = page;
	for (; ring->data_head + 64 < bytes; ring->data_head += 64)
		memcpy((char *)ring + page + ring->data_head,
		       &(struct perf_event_header){PERF_RECORD_SAMPLE, 0, 64}, 8);
	assert_true(stall_queue_add(queue, (struct queued_stall){1, 500 * US, 900 * US}));
	cpu_stalls_start(&causes, "me", false, 0, 0);
	perf_tracer_drain(&tracer, queue, &causes);
	assert_int_equal(ring->data_tail, ring->data_head);
	expect_cause("unknown lost events");
}

TEST(any_number_of_culprits_fits_and_is_ranked)
{
	int64_t total = 0;

	cpu_stalls_start(&causes, "me", false, 0, 0);
	for (int64_t i = 1; i <= 1000; i++) {
		struct queued_stall stall = {i, i * US, i * NS_PER_S};
		struct event event = {stall.end_ns - stall.length_ns, EVENT_SWITCH,
				      .cause = CAUSE_TASK};

		snprintf(event.name, sizeof(event.name), "task%" PRId64, i);
		cpu_stalls_feed(&causes, &event, &stall);
		cpu_stalls_close(&causes, &stall);
	}
	cpu_stalls_finish(&causes, "/dev/null");
	auto_json *ranking = cpu_stalls_ranked(&causes);

	cpu_stalls_free(&causes);
	for_each_member(entry, ranking)
		total += json_integer_value(json_object_get(entry, "stalls"));
	assert_int_equal(total, 1000);
	assert_string_equal(json_get_text(json_array_get(ranking, 0), "name"), "(others)");
}

TEST(every_cause_has_a_name_of_its_own_and_advice)
{
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		const struct cause_row *row = &cause_rows[cause];

		assert_int_equal(cause_named(row->name), cause);
		assert_non_null(topic_rows[row->topic].remedy);
		assert_int_equal(row->except.topic != TOPIC_NONE, row->except.names[0] != NULL);
	}
}

static const struct isolation_offer offer = {.cores = 1, .spare_cores = 1, .command = "isolate it"};

TEST(a_culprit_gets_the_advice_of_its_topic)
{
	static const struct {
		const char *cause, *name, *topic;
		bool is_internal, isolation_helps;
	} cases[] = {
		{"task", "hog", "neighbours", .isolation_helps = true},
		{"task", "kworker/u8:1", "neighbours", .isolation_helps = true},
		{"task", "kworker/3:1", .topic = "kernel"},
		{"task", "migration/3", "own-threads", .is_internal = true},
		{"irq", "eth0", "neighbours", .isolation_helps = true},
		{"softirq", "NET_RX", "neighbours", .isolation_helps = true},
		{"softirq", "RCU", .topic = "kernel"},
		{"timer", "tick", .topic = "kernel"},
		{"ipi", "reschedule", .topic = "kernel"},
		{"throttled", "/batch", .topic = "quota"},
		{"throttled", "real-time limit", .topic = "real-time"},
		{"fault", "major", .topic = "memory"},
		{"io", "fsync", .topic = "io"},
		{"wait", "timer", .topic = "waiting"},
		{"wait", "janitor", "lock", .is_internal = true},
		{"own", "its own code", .topic = "own-code"},
		{"syscall", "clone", .topic = "own-calls"},
		{"lock", "mmap_lock", .topic = "kernel-lock"},
		{"ipi", "TLB shootdown", "own-ipis", .is_internal = true},
		{"outside", "waking an idle CPU", .topic = "outside"},
		{"from a later version", "x", .topic = "unknown"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		auto_json *result =
			json_pack("{sb sf s[{ss ss sb sf}]}", "traced", true, "duration_ns", 1e9,
				  "causes", "cause", cases[i].cause, "name", cases[i].name,
				  "internal", cases[i].is_internal, "lost_ns", 5e8);

		result_add_advice(result, &offer);
		const json_t *advice = json_array_get(json_object_get(result, "advice"), 0);

		assert_string_equal(json_get_text(advice, "topic"), cases[i].topic);
		assert_int_equal(json_get_number(result, "removable_ns"),
				 cases[i].isolation_helps ? 5e8 : 0);
	}
}

#define HOG(lost_ms, worst_ms, more)                                                               \
	"{'cause':'task','name':'hog','stalls':9,'lost_ns':" #lost_ms "e6,'worst_ns':" #worst_ms   \
	"e6" more "}"
#define OWN(ms) "{'cause':'own','stalls':1,'lost_ns':" #ms "e6,'worst_ns':" #ms "e6}"
#define FROZEN(cause, ms, causes)                                                                  \
	",'freezes':[{'cause':'" #cause "','length_ns':" #ms "e6}],'freeze_causes':[" causes "]"
#define KEYS(ms) FROZEN(own, ms, OWN(ms))
/* In a watch of so many seconds, a thread that lived so long lost time to these. */
#define LOST_IN(watch, life, causes)                                                               \
	"'duration_ns':" #watch "e9,'causes':[" causes "],'series':[{'duration_ns':" #life         \
	"e9,'causes':[" causes "]}]"
#define LOST(causes) LOST_IN(3, 3, causes)

TEST(a_command_is_given_only_where_it_would_help)
{
	static const struct {
		const char *fields, *outlook;
		int cores;
	} cases[] = {
		{LOST(HOG(900, 4, "")), "helps", 1},
		{LOST(HOG(30, 30, "")), "helps", 1},
		{LOST(HOG(900, 4, "")), "too-large", 2},
		{LOST(HOG(1.78, 0.5, "")), "needless", 1},
		{LOST_IN(0.012, 0.012, HOG(0.25, 0.25, "")), "needless", 1},
		{LOST(HOG(900, 40, ",'observer':true")), "needless", 1},
		{LOST(HOG(900, 40, ",'client':true")), "no-help", 1},
		{LOST(HOG(900, 4, ",'internal':true") "," HOG(400, 4, "")), "no-help", 1},
		{LOST(HOG(900, 4, "")) KEYS(527), "no-help", 1},
		{LOST(HOG(900, 4, "")) KEYS(70), "no-help", 1},
		{LOST(HOG(900, 4, "")) KEYS(50), "helps", 1},
		{LOST(HOG(90, 8, "")) KEYS(11), "helps", 1},
		{LOST_IN(3, 1, HOG(90, 8, "")) KEYS(11), "no-help", 1},
		{LOST(HOG(30, 4, "")), "needless", 1},
		{LOST(HOG(30, 4, "")) FROZEN(task, 12, HOG(11, 11, "") "," OWN(1)), "helps", 1},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		auto_free char *text = must_format("{'traced':true,%s}", cases[i].fields);
		struct isolation_offer sized = offer;
		bool has_command = false;

		for (char *quote = text; (quote = strchr(quote, '\''));)
			*quote = '"';
		auto_json *result = must(json_loads(text, 0, NULL));

		sized.cores = cases[i].cores;
		assert_int_equal(advice_needs_command(result, &sized),
				 same_text(cases[i].outlook, "helps"));
		result_add_advice(result, &sized);
		for_each_member(advice, json_object_get(result, "advice"))
			has_command |= *json_get_text(advice, "command") != '\0';
		assert_string_equal(json_get_text(result, "outlook"), cases[i].outlook);
		assert_int_equal(has_command, same_text(cases[i].outlook, "helps"));
	}
}

RUN_TESTS(CASE(a_command_is_given_only_where_it_would_help), CASE(the_largest_share_wins),
	  CASE(silence_is_outside_even_with_a_tick_at_its_end),
	  CASE(a_timer_with_no_traced_interrupt_is_not_outside),
	  CASE(a_late_wake_up_blames_who_was_already_running), CASE(lost_events_are_never_outside),
	  CASE(a_full_ring_counts_as_lost_before_the_kernel_says_so),
	  CASE(any_number_of_culprits_fits_and_is_ranked),
	  CASE(every_cause_has_a_name_of_its_own_and_advice),
	  CASE(a_culprit_gets_the_advice_of_its_topic))
