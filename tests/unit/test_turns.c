#include "trace/timeline/freezes.h"
#include "unit.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#define MS NS_PER_MS
#define US NS_PER_US
/* Stacks grow down. */
#define OUTER 0x9000
#define INNER 0x8000

static const struct call in_epoll = {OUTER, 5, .number = SYS_epoll_pwait};
static const struct call in_nap = {OUTER, .number = SYS_clock_nanosleep};
static const struct call in_queue = {OUTER, 0x100, SYS_futex, .operation = FUTEX_WAIT_BITSET};
static const struct call in_mutex = {OUTER + 64, 0x200, SYS_futex, FUTEX_WAIT, .value = 2};
static const struct call in_gil = {OUTER + 64, 0x300, SYS_futex, .operation = FUTEX_WAIT_BITSET};
static const struct call in_inner_read = {INNER, 7, .number = SYS_read};

/* One thread's life, made up as it goes. */
struct life {
	struct turns turns;
	struct freezes freezes;
	struct effort effort;
	int64_t now_ns;
};
#define NEW_LIFE                                                                                   \
	{                                                                                          \
		.now_ns = NS_PER_S                                                                 \
	}

static void keep(struct life *life, struct turn turn)
{
	if (turn.span.start_ns)
		freezes_add(&life->freezes, &(struct freeze){.turn = turn});
}

static void work_then_sleep(struct life *life, int64_t work_ns, struct call call, int64_t sleep_ns,
			    enum waker_kind waker)
{
	life->now_ns += work_ns;
	life->effort.running_ns += work_ns;
	life->effort.reads++;
	life->effort.writes++;
	keep(life, turns_sleep(&life->turns, &call, life->effort, life->now_ns));
	life->now_ns += sleep_ns;
	turns_wake(&life->turns, waker, life->now_ns);
}

static void serve(struct life *life, int turns, struct call home)
{
	while (turns-- > 0)
		work_then_sleep(life, 50 * US, home, MS, WOKEN_BY_NEWS);
}

/* The longest freeze in whole milliseconds, or 0. */
static int64_t longest_ms(struct life *life)
{
	keep(life, turns_end(&life->turns, life->now_ns));
	freezes_judge(&life->freezes, 0, &life->turns, &life->turns);
	freezes_sort(&life->freezes);
	int64_t ms = life->freezes.count ? span_length(life->freezes.items->turn.span) / MS : 0;

	freezes_free(&life->freezes);
	return ms;
}

/* An event loop or a pool's worker that is once held up so. */
static int64_t after_one(struct call home, int64_t work_ns, struct call call, int64_t sleep_ns,
			 enum waker_kind waker)
{
	struct life life = NEW_LIFE;

	serve(&life, 200, home);
	work_then_sleep(&life, work_ns, call, sleep_ns, waker);
	serve(&life, 20, home);
	return longest_ms(&life);
}

TEST(a_long_turn_is_a_freeze_and_a_long_idle_is_none)
{
	assert_int_equal(after_one(in_epoll, 200 * MS, in_epoll, MS, WOKEN_BY_NEWS), 200);
	assert_int_equal(after_one(in_epoll, 9 * MS, in_epoll, MS, WOKEN_BY_NEWS), 0);
	assert_int_equal(after_one(in_epoll, 0, in_epoll, NS_PER_S, WOKEN_BY_NEWS), 0);
	assert_int_equal(after_one(in_queue, 0, in_queue, NS_PER_S, WOKEN_BY_BUSY_SIBLING), 0);
}

TEST(a_wait_away_from_home_is_a_freeze)
{
	assert_int_equal(after_one(in_nap, 0, in_mutex, 50 * MS, WOKEN_BY_NEWS), 50);
	assert_int_equal(after_one(in_epoll, 0, in_inner_read, 50 * MS, WOKEN_BY_NEWS), 50);
	assert_int_equal(after_one(in_queue, 0, in_inner_read, 50 * MS, WOKEN_BY_NEWS), 50);
	assert_int_equal(after_one(in_epoll, 0, in_gil, 50 * MS, WOKEN_BY_BUSY_SIBLING), 50);
}

TEST(a_rare_wait_further_out_is_for_work)
{
	const struct call in_accept = {OUTER, 3, .number = SYS_accept};

	assert_int_equal(after_one(in_inner_read, 0, in_accept, NS_PER_S, WOKEN_BY_NEWS), 0);
	/* As a thread of Tokio does while another polls. */
	assert_int_equal(after_one(in_epoll, 0, in_gil, NS_PER_S, WOKEN_BY_NEWS), 0);
}

/* Python's select has a frame of 48 KiB, and its own calls take no stack. */
TEST(a_handler_may_wait_further_up_the_stack_than_its_loop)
{
	const struct call in_select = {INNER, 8, .number = SYS_pselect6};
	const struct call in_accept = {INNER, 3, .number = SYS_accept4};
	const struct call for_answer = {OUTER, 0x100, SYS_ppoll, .operation = 1};
	struct life life = NEW_LIFE;

	assert_int_equal(after_one(in_select, 0, in_nap, 100 * MS, WOKEN_BY_TIMER), 100);
	assert_int_equal(after_one(in_accept, 0, for_answer, 100 * MS, WOKEN_BY_NEWS), 100);
	/* As a job does that polls for a while, and sleeps until its next round. */
	assert_int_equal(after_one(in_select, 0, in_nap, NS_PER_S, WOKEN_BY_TIMER), 0);
	for (int i = 0; i < 200; i++) {
		serve(&life, 1, in_select);
		work_then_sleep(&life, 5 * US, for_answer, 20 * US, WOKEN_BY_NEWS);
		work_then_sleep(&life, 5 * US, for_answer, i == 150 ? 100 * MS : 20 * US,
				WOKEN_BY_NEWS);
	}
	assert_int_equal(longest_ms(&life), 100);
}

TEST(a_thread_of_go_idles_in_many_places)
{
	const struct call parked = {OUTER, 0x400, SYS_futex, .operation = FUTEX_WAIT};
	const struct call for_timers = {INNER, 0x500, SYS_futex, FUTEX_WAIT, .has_timeout = true};
	const struct call polling = {INNER, 5, .number = SYS_epoll_pwait};

	assert_int_equal(after_one(parked, 0, polling, NS_PER_S, WOKEN_BY_NEWS), 0);
	assert_int_equal(after_one(parked, 0, in_inner_read, NS_PER_S, WOKEN_BY_NEWS), 0);
	assert_int_equal(after_one(in_epoll, 0, for_timers, NS_PER_S, WOKEN_BY_BUSY_SIBLING), 0);
	assert_int_equal(after_one(parked, 200 * MS, parked, MS, WOKEN_BY_NEWS), 200);
}

TEST(a_jit_may_move_the_home)
{
	struct call deeper = in_queue;

	deeper.sp = INNER;
	assert_int_equal(after_one(in_queue, 0, deeper, NS_PER_S, WOKEN_BY_NEWS), 0);
}

TEST(retries_are_one_wait_however_many_there_are)
{
	struct life life = NEW_LIFE;

	serve(&life, 120, in_nap);
	for (int i = 0; i < 600; i++)
		work_then_sleep(&life, i == 300 ? 4 * MS : 5 * US, in_gil, 5 * MS - 5 * US,
				WOKEN_BY_TIMER);
	work_then_sleep(&life, 5 * US, in_gil, 100 * US, WOKEN_BY_BUSY_SIBLING);
	serve(&life, 5, in_nap);
	assert_int_equal(longest_ms(&life), 3004);
}

TEST(brief_waits_for_helpers_do_not_cut_a_freeze_up)
{
	struct life life = NEW_LIFE;

	serve(&life, 200, in_epoll);
	for (int i = 0; i < 40; i++)
		work_then_sleep(&life, 4950 * US, in_gil, 50 * US, WOKEN_BY_NEWS);
	serve(&life, 5, in_epoll);
	assert_int_equal(longest_ms(&life), 200);
}

TEST(steady_long_turns_are_no_freezes_however_often_each_looks_for_work)
{
	struct life life = NEW_LIFE;

	for (int i = 0; i < 50; i++) {
		int64_t last_ns = life.now_ns + 5 * US;

		life.now_ns += 30 * MS;
		keep(&life, turns_look(&life.turns, NULL, last_ns, life.now_ns));
		work_then_sleep(&life, 5 * US, in_epoll, MS, WOKEN_BY_NEWS);
	}
	assert_int_equal(longest_ms(&life), 0);
}

TEST(a_loop_that_never_sleeps_has_freezes_too)
{
	struct life life = NEW_LIFE;

	for (int i = 0; i < 300; i++) {
		int64_t last_ns = life.now_ns + 900 * US;

		life.now_ns = last_ns + (i == 200 ? 80 * MS : 100 * US);
		keep(&life, turns_look(&life.turns, &in_epoll, last_ns, life.now_ns));
	}
	assert_int_equal(longest_ms(&life), 80);
}

static int64_t after_ticks(struct call home, int reads, int writes, int64_t tick_ns,
			   bool sees_polls)
{
	struct life life = NEW_LIFE;

	serve(&life, 2000, home);
	for (int64_t end_ns = life.now_ns + 400 * MS; life.now_ns < end_ns;) {
		life.now_ns += tick_ns;
		life.effort.running_ns += tick_ns;
		life.effort.reads += reads;
		life.effort.writes += writes;
		keep(&life, turns_tick(&life.turns, life.effort, sees_polls, life.now_ns));
	}
	serve(&life, 5, home);
	return longest_ms(&life);
}

TEST(a_backlog_is_no_freeze)
{
	assert_int_equal(after_ticks(in_queue, 40, 40, 4 * MS, true), 0);
	assert_int_equal(after_ticks(in_queue, 100, 100, 10 * MS, true), 0);
	assert_int_equal(after_ticks(in_epoll, 40, 40, 4 * MS, false), 0);
	assert_int_equal(after_ticks(in_epoll, 40, 40, 4 * MS, true), 400);
	assert_int_equal(after_ticks(in_queue, 1, 1, 4 * MS, true), 400);
	assert_int_equal(after_ticks(in_epoll, 40, 0, 4 * MS, false), 400);
}

/* As nginx compresses a file, or unpacks one. */
TEST(a_stream_is_no_backlog)
{
	assert_int_equal(after_ticks(in_epoll, 100, 10, 4 * MS, false), 400);
	assert_int_equal(after_ticks(in_epoll, 10, 100, 4 * MS, false), 400);
	assert_int_equal(after_ticks(in_epoll, 60, 20, 4 * MS, false), 0);
}

TEST(a_program_may_go_on_to_another_loop)
{
	struct life life = NEW_LIFE;

	serve(&life, 100000, in_nap);
	serve(&life, 2000, in_inner_read);
	serve(&life, 5, in_nap);
	assert_int_equal(longest_ms(&life), 0);
}

TEST(a_start_up_is_no_freeze)
{
	struct life life = NEW_LIFE;

	work_then_sleep(&life, 0, in_inner_read, MS, WOKEN_BY_NEWS);
	life.now_ns += 500 * MS;
	serve(&life, 200, in_epoll);
	assert_int_equal(longest_ms(&life), 0);
}

TEST(the_filter_is_told_of_no_home_until_it_is_a_habit)
{
	struct life life = NEW_LIFE;

	serve(&life, 2, in_epoll);
	assert_int_equal(turns_homes(&life.turns, true).sp[0], 0);
	serve(&life, 10, in_epoll);
	assert_int_equal(turns_homes(&life.turns, true).sp[0], OUTER);
}

/* Whether the two sleeps are one wait, for what ends the second. */
static bool are_joined(struct call call, int64_t between_ns)
{
	struct life life = NEW_LIFE;

	serve(&life, 200, in_epoll);
	work_then_sleep(&life, 50 * US, call, NS_PER_S, WOKEN_BY_TIMER);
	turns_sleep(&life.turns, &call, life.effort, life.now_ns + between_ns);
	return turns_wake(&life.turns, WOKEN_BY_NEWS, life.now_ns + between_ns + 200 * MS);
}

TEST(a_wait_that_a_timeout_only_interrupts_is_one_wait)
{
	const struct call in_table_lock = {INNER, 0x400, SYS_futex, .operation = FUTEX_WAIT_BITSET};

	assert_true(are_joined(in_inner_read, 50 * US));
	assert_true(are_joined(in_table_lock, 50 * US));
	assert_false(are_joined(in_inner_read, 500 * MS));
	assert_false(are_joined(in_epoll, 50 * US));
}

RUN_TESTS(CASE(a_wait_that_a_timeout_only_interrupts_is_one_wait),
	  CASE(the_filter_is_told_of_no_home_until_it_is_a_habit),
	  CASE(a_long_turn_is_a_freeze_and_a_long_idle_is_none),
	  CASE(a_wait_away_from_home_is_a_freeze), CASE(a_rare_wait_further_out_is_for_work),
	  CASE(a_handler_may_wait_further_up_the_stack_than_its_loop),
	  CASE(a_thread_of_go_idles_in_many_places), CASE(a_jit_may_move_the_home),
	  CASE(retries_are_one_wait_however_many_there_are),
	  CASE(brief_waits_for_helpers_do_not_cut_a_freeze_up),
	  CASE(steady_long_turns_are_no_freezes_however_often_each_looks_for_work),
	  CASE(a_loop_that_never_sleeps_has_freezes_too), CASE(a_backlog_is_no_freeze),
	  CASE(a_stream_is_no_backlog), CASE(a_program_may_go_on_to_another_loop),
	  CASE(a_start_up_is_no_freeze))
