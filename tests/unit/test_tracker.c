#include "explain/spikes.h"
#include "trace/timeline/tracker.h"
#include "unit.h"

#include <sys/syscall.h>

#define OURS 7
#define STRANGER 99
#define CPUS 3

struct fixture {
	struct strings no_patterns;
	struct thread_table threads;
	struct tracker tracker;
	struct thread *thread;
	uint32_t losses;
};

static char *name_cgroup(uint64_t id)
{
	return must_format("/group%" PRIu64, id);
}

static struct fixture *fixture_new(void)
{
	struct fixture *fixture = must_alloc(1, sizeof(*fixture));

	thread_table_start(&fixture->threads, &fixture->no_patterns, 100 * NS_PER_US, 0);
	tracker_start(&fixture->tracker, &fixture->threads, CPUS, name_cgroup);
	fixture->thread = thread_table_add(&fixture->threads, OURS, 0);
	fixture->thread->first_state = 'S';
	return fixture;
}

static void fixture_free(struct fixture **fixture)
{
	tracker_free(&(*fixture)->tracker);
	thread_table_free(&(*fixture)->threads);
	free(*fixture);
}
#define auto_fixture CLEANUP(fixture_free)

static struct cpu_owner task(pid_t tid)
{
	struct cpu_owner owner = {.cause = tid ? CAUSE_TASK : CAUSE_OUTSIDE,
				  .is_followed = tid && tid < STRANGER,
				  .tid = tid};

	snprintf(owner.name, sizeof(owner.name), "task%d", tid);
	return owner;
}

static void feed(struct fixture *fixture, int64_t us, struct traced record)
{
	record.time_ns = us * NS_PER_US;
	record.losses = fixture->losses;
	tracker_feed(&fixture->tracker, &record);
}

static struct traced switching(pid_t from, enum leaving leaving, pid_t to)
{
	return (struct traced){.kind = TRACED_SWITCH,
			       .state = (uint8_t)leaving,
			       .tid = from < STRANGER ? from : 0,
			       .owner = task(to),
			       .other = task(from)};
}

static struct traced waking(pid_t waker, pid_t owner)
{
	return (struct traced){
		.kind = TRACED_WAKE, .tid = OURS, .owner = task(owner), .other = task(waker)};
}

static void run_from(struct fixture *fixture, int64_t us)
{
	feed(fixture, us, waking(STRANGER, 0));
	feed(fixture, us, switching(0, LEAVES_RUNNABLE, OURS));
}

static void assert_stall(const struct fixture *fixture, int rank, int64_t us, const char *name)
{
	const struct stall *stall = &fixture->thread->account.worst.items[rank];

	assert_true(rank < fixture->thread->account.worst.count);
	assert_int_equal(stall->length_ns, us * NS_PER_US);
	assert_string_equal(
		culprits_get(&fixture->threads.accounting.culprits, (culprit_id)stall->culprit)
			->name,
		name);
}

static const char *spike_cause(const struct fixture *fixture, int64_t from_us, int64_t to_us)
{
	struct spike spike = {.span = {from_us * NS_PER_US, to_us * NS_PER_US}};

	spike_explain(&spike, &fixture->threads, &(struct samples){0});
	return culprits_get(&fixture->threads.accounting.culprits, spike.diagnosis.culprit)->name;
}

TEST(time_is_split_by_state_and_a_sleep_is_no_stall)
{
	auto_fixture struct fixture *fixture = fixture_new();
	const struct account *account = &fixture->thread->account;

	feed(fixture, 5000, waking(8, STRANGER));
	feed(fixture, 5700, switching(STRANGER, LEAVES_RUNNABLE, OURS));
	feed(fixture, 6000,
	     (struct traced){.kind = TRACED_OWNER,
			     .tid = OURS,
			     .owner = {.cause = CAUSE_IRQ, .name = "nvme0q1"}});
	feed(fixture, 6200,
	     (struct traced){.kind = TRACED_OWNER, .tid = OURS, .owner = task(OURS)});
	feed(fixture, 7000, switching(OURS, LEAVES_BLOCKED, 0));
	run_from(fixture, 7400);
	tracker_settle(&fixture->tracker, fixture->thread, 9000 * NS_PER_US);

	const int64_t expected_us[STATE_COUNT] = {2700, 700, 200, 400, 5000, 0};

	for (size_t i = 0; i < STATE_COUNT; i++)
		assert_int_equal(account->time_ns[i], expected_us[i] * NS_PER_US);
	assert_int_equal(account->stall_count, 3);
	assert_stall(fixture, 0, 700, "task99");
	assert_stall(fixture, 1, 400, "uninterruptible wait");
	assert_stall(fixture, 2, 200, "nvme0q1");
	assert_int_equal(account->latency.totals.max, 700 * NS_PER_US);
	assert_string_equal(spike_cause(fixture, 1000, 5800), "task8");
	assert_string_equal(spike_cause(fixture, 7400, 8900), "its own code");
	assert_string_equal(spike_cause(fixture, 5750, 7450), "its own code");
	assert_string_equal(spike_cause(fixture, 5000, 6900), "its own code");
	assert_string_equal(spike_cause(fixture, 5000, 6700), "task99");
}

TEST(a_quota_is_blamed_until_its_refill_and_not_whoever_ran_meanwhile)
{
	auto_fixture struct fixture *fixture = fixture_new();
	struct traced out = switching(OURS, LEAVES_RUNNABLE, STRANGER);
	struct traced back = switching(STRANGER, LEAVES_RUNNABLE, OURS);

	out.throttled_by = 4;
	back.moment_ns = 5000 * NS_PER_US;
	run_from(fixture, 0);
	feed(fixture, 1000, out);
	feed(fixture, 6000, back);
	tracker_settle(&fixture->tracker, fixture->thread, 7000 * NS_PER_US);
	assert_stall(fixture, 0, 5000, "/group4");
	assert_string_equal(spike_cause(fixture, 4900, 6000), "task99");
}

TEST(the_waits_of_one_call_are_one_stall)
{
	auto_fixture struct fixture *fixture = fixture_new();
	struct traced block = switching(OURS, LEAVES_BLOCKED, 0);

	block.progress = 1;
	run_from(fixture, 0);
	feed(fixture, 1000, block);
	run_from(fixture, 3000);
	feed(fixture, 3100, block);
	run_from(fixture, 5000);
	block.progress = 2;
	feed(fixture, 5100, block);
	run_from(fixture, 6000);
	tracker_settle(&fixture->tracker, fixture->thread, 6010 * NS_PER_US);
	assert_stall(fixture, 0, 4000, "uninterruptible wait");
	assert_stall(fixture, 1, 900, "uninterruptible wait");
	assert_int_equal(fixture->thread->account.lost_ns, 4800 * NS_PER_US);
}

TEST(the_wait_for_an_idle_cpu_is_not_blamed_on_the_interrupt_that_ends_it)
{
	auto_fixture struct fixture *fixture = fixture_new();
	struct traced wake = waking(STRANGER, 0);

	wake.moment_ns = 1000 * NS_PER_US;
	feed(fixture, 1500, wake);
	feed(fixture, 1500,
	     (struct traced){.kind = TRACED_OWNER,
			     .owner = {.cause = CAUSE_IPI, .interrupt = INTERRUPT_call_function}});
	feed(fixture, 1510, switching(0, LEAVES_RUNNABLE, OURS));
	tracker_settle(&fixture->tracker, fixture->thread, 2000 * NS_PER_US);
	assert_stall(fixture, 0, 510, "waking an idle CPU");
}

TEST(a_wait_whose_end_was_not_seen_is_unknown)
{
	auto_fixture struct fixture *fixture = fixture_new();
	const struct account *account = &fixture->thread->account;

	run_from(fixture, 0);
	feed(fixture, 1000, switching(OURS, LEAVES_RUNNABLE, STRANGER));
	feed(fixture, 51000, switching(OURS, LEAVES_SLEEPING, 0));
	tracker_settle(&fixture->tracker, fixture->thread, 60000 * NS_PER_US);
	assert_int_equal(account->stall_count, 0);
	assert_int_equal(account->time_ns[STATE_UNKNOWN], 50 * NS_PER_MS);
}

/* After a child's end, a task with its number and this name holds the CPU. */
static bool passes_for_the_child(const char *name)
{
	auto_fixture struct fixture *fixture = fixture_new();
	struct traced wake = waking(STRANGER, 8);

	wake.owner.is_followed = false;
	snprintf(wake.owner.name, sizeof(wake.owner.name), "%s", name);
	feed(fixture, 800, (struct traced){.kind = TRACED_BIRTH, .tid = 8, .owner = task(8)});
	feed(fixture, 900, (struct traced){.kind = TRACED_EXIT, .tid = 8});
	feed(fixture, 1000, wake);
	feed(fixture, 5000, switching(STRANGER, LEAVES_SLEEPING, OURS));
	tracker_settle(&fixture->tracker, fixture->thread, 6000 * NS_PER_US);
	assert_stall(fixture, 0, 4000, name);
	culprit_id child = (culprit_id)fixture->thread->account.worst.items[0].culprit;

	return culprits_get(&fixture->threads.accounting.culprits, child)->is_internal;
}

TEST(a_child_is_no_rival_while_it_exits)
{
	assert_true(passes_for_the_child("task8"));
}

TEST(a_stranger_that_gets_a_childs_number_is_a_rival)
{
	assert_false(passes_for_the_child("backup"));
}

TEST(what_held_up_a_locks_holder_is_found)
{
	auto_fixture struct fixture *fixture = fixture_new();
	struct spike spike = {.span = {1000 * NS_PER_US, 9000 * NS_PER_US}, .tid = OURS};
	struct thread *owner = thread_table_add(&fixture->threads, 8, 0);

	thread_table_rename(&fixture->threads, owner, "task8");
	feed(fixture, 2000, switching(8, LEAVES_RUNNABLE, STRANGER));
	feed(fixture, 8000, switching(STRANGER, LEAVES_RUNNABLE, 8));
	feed(fixture, 8900, waking(8, 8));
	feed(fixture, 8950, switching(8, LEAVES_SLEEPING, OURS));
	tracker_settle(&fixture->tracker, fixture->thread, 10000 * NS_PER_US);
	spike_explain(&spike, &fixture->threads, &(struct samples){0});
	assert_int_equal(
		culprits_get(&fixture->threads.accounting.culprits, spike.diagnosis.culprit)->cause,
		CAUSE_WAIT);
	assert_int_equal(spike.diagnosis.blame.upstream.total_ns, 6000 * NS_PER_US);
	assert_string_equal(culprits_get(&fixture->threads.accounting.culprits,
					 spike.diagnosis.blame.upstream.items[0].culprit)
				    ->name,
			    "task99");
}

TEST(a_spike_without_a_tid_is_the_waiters_and_not_the_holders)
{
	auto_fixture struct fixture *fixture = fixture_new();
	struct spike spike = {.span = {1000 * NS_PER_US, 9000 * NS_PER_US}};
	struct thread *owner = thread_table_add(&fixture->threads, 8, 0);
	struct traced alarm = waking(STRANGER, 0);

	alarm.tid = 8;
	thread_table_rename(&fixture->threads, owner, "task8");
	feed(fixture, 980, waking(8, 8));
	feed(fixture, 990, switching(8, LEAVES_SLEEPING, OURS));
	feed(fixture, 1010, switching(OURS, LEAVES_SLEEPING, 0));
	feed(fixture, 8900, alarm);
	feed(fixture, 8900, switching(0, LEAVES_RUNNABLE, 8));
	feed(fixture, 8910, waking(8, 8));
	feed(fixture, 8920, switching(8, LEAVES_RUNNABLE, OURS));
	feed(fixture, 9050, switching(OURS, LEAVES_SLEEPING, 8));
	tracker_settle(&fixture->tracker, fixture->thread, 10000 * NS_PER_US);
	tracker_settle(&fixture->tracker, owner, 10000 * NS_PER_US);
	spike_explain(&spike, &fixture->threads, &(struct samples){0});
	assert_int_equal(spike.thread->tid, OURS);
}

TEST(an_interrupt_has_the_name_of_its_row)
{
	auto_fixture struct fixture *fixture = fixture_new();
	const struct cpu_owner owners[] = {
		{.cause = CAUSE_TIMER, .interrupt = INTERRUPT_local_timer, .name = "stale"},
		{.cause = CAUSE_IPI, .interrupt = INTERRUPT_reschedule, .name = "stale"},
		{.cause = CAUSE_IPI, .interrupt = INTERRUPT_call_function_single, .name = "stale"},
	};

	run_from(fixture, 10);
	for (int i = 0; i < (int)COUNT_OF(owners); i++) {
		feed(fixture, 1000 + 1000 * i,
		     (struct traced){.kind = TRACED_OWNER, .tid = OURS, .owner = owners[i]});
		feed(fixture, 1500 + 900 * i,
		     (struct traced){.kind = TRACED_OWNER, .tid = OURS, .owner = task(OURS)});
	}
	tracker_settle(&fixture->tracker, fixture->thread, 5000 * NS_PER_US);
	assert_stall(fixture, 0, 500, "local timer");
	assert_stall(fixture, 1, 400, "reschedule");
	assert_stall(fixture, 2, 300, "function call");
}

TEST(short_interrupts_are_added_up_by_sender_from_when_they_were_sent)
{
	auto_fixture struct fixture *fixture = fixture_new();
	const struct tallies *tallies = &fixture->thread->account.tallies;

	run_from(fixture, 0);
	for (int i = 1; i <= 300; i++) {
		struct traced ipi = {.kind = TRACED_OWNER,
				     .tid = OURS,
				     .transit_ns = 2000,
				     .owner = task(i % 3 ? 8 : STRANGER)};

		ipi.owner.cause = CAUSE_IPI;
		ipi.owner.interrupt = INTERRUPT_call_function;
		feed(fixture, 100L * i, ipi);
		feed(fixture, 100L * i + 1,
		     (struct traced){.kind = TRACED_OWNER, .tid = OURS, .owner = task(OURS)});
	}
	tracker_settle(&fixture->tracker, fixture->thread, 40000 * NS_PER_US);
	assert_int_equal(fixture->thread->account.stall_count, 0);
	assert_int_equal(tallies->count, 2);
	assert_int_equal(tallies->items[0].interrupts, 200);
	assert_int_equal(tallies->items[0].short_ns, 200 * 3000);
	assert_string_equal(
		culprits_get(&fixture->threads.accounting.culprits, tallies->items[0].culprit)
			->sender,
		"task8");
}

TEST(lost_events_never_become_a_cause)
{
	auto_fixture struct fixture *fixture = fixture_new();

	run_from(fixture, 0);
	feed(fixture, 1000, switching(OURS, LEAVES_RUNNABLE, STRANGER));
	fixture->losses = 5;
	feed(fixture, 8000, (struct traced){.kind = TRACED_OWNER, .owner = task(STRANGER)});
	feed(fixture, 9000, switching(STRANGER, LEAVES_RUNNABLE, OURS));
	tracker_settle(&fixture->tracker, fixture->thread, 10000 * NS_PER_US);
	assert_int_equal(fixture->thread->account.stall_count, 0);
	assert_int_equal(fixture->thread->lost_events, 5);
	assert_int_equal(fixture->thread->account.time_ns[STATE_UNKNOWN], 7000 * NS_PER_US);
	assert_string_equal(spike_cause(fixture, 1000, 9000), "lost events");
}

TEST(a_long_trace_forgets_short_intervals_and_keeps_the_long_ones)
{
	auto_fixture struct fixture *fixture = fixture_new();
	int64_t us = 4000;

	run_from(fixture, 0);
	feed(fixture, 1000, switching(OURS, LEAVES_RUNNABLE, STRANGER));
	feed(fixture, 3000, switching(STRANGER, LEAVES_RUNNABLE, OURS));
	for (; us < 20000000; us += 50) {
		feed(fixture, us, switching(OURS, LEAVES_SLEEPING, 0));
		run_from(fixture, us + 30);
	}
	tracker_settle(&fixture->tracker, fixture->thread, us * NS_PER_US);
	assert_true(fixture->thread->account.timeline.count < 200000);
	assert_string_equal(spike_cause(fixture, 900, 3100), "task99");
	assert_string_equal(spike_cause(fixture, 5000, 5100), "not on record");
}

static struct traced random_record(uint64_t *seed)
{
	static const pid_t tids[] = {0, 1, 2, 3, OURS, STRANGER};
	static const int calls[] = {SYS_epoll_pwait, SYS_futex, SYS_read, SYS_nanosleep, -1};
	pid_t from = tids[random_below(seed, COUNT_OF(tids))];
	struct traced record = switching(from, (enum leaving)random_below(seed, 3),
					 tids[random_below(seed, COUNT_OF(tids))]);

	record.cpu = (uint16_t)random_below(seed, CPUS);
	record.throttled_by = random_below(seed, 8) ? 0 : random_below(seed, 40);
	record.other.is_realtime = !random_below(seed, 8);
	if (random_below(seed, 2) && record.tid)
		record.kind = (uint8_t)random_below(seed, TRACED_EXIT + 1);
	if (record.kind == TRACED_OWNER)
		record.owner.cause = (uint8_t)random_below(seed, CAUSE_IPI + 1);
	record.owner.interrupt = (uint8_t)random_below(seed, INTERRUPT_COUNT);
	record.call = (struct call){0x1000 * (1 + random_below(seed, 12)), random_below(seed, 2),
				    .number = calls[random_below(seed, COUNT_OF(calls))]};
	record.transit_ns = (uint32_t)random_below(seed, 50000);
	if (record.kind == TRACED_MEMORY)
		record.state = (uint8_t)random_below(seed, MEMORY_SEARCH_ENDS + 1);
	return record;
}

TEST(whatever_the_records_a_threads_time_adds_up)
{
	for (uint64_t round = 1; round <= 50; round++) {
		auto_fixture struct fixture *fixture = fixture_new();
		uint64_t seed = round;
		int64_t us = 0;

		for (int i = 0; i < 4000; i++) {
			us += (int64_t)random_below(&seed, 300);
			fixture->losses += !random_below(&seed, 500);
			feed(fixture, us, random_record(&seed));
		}
		for_each_item(item, &fixture->threads) {
			struct thread *thread = *item;
			int64_t sum_ns = 0;

			if (thread->place != PLACE_ENDED) {
				tracker_settle(&fixture->tracker, thread, us * NS_PER_US);
				assert_int_equal(thread->life.end_ns, us * NS_PER_US);
			}
			for (size_t i = 0; i < STATE_COUNT; i++)
				sum_ns += thread->account.time_ns[i];
			assert_int_equal(sum_ns, thread->life.end_ns - thread->life.start_ns);
			for_each_item(tally, &thread->account.tallies)
				assert_int_not_equal(tally->culprit, CULPRIT_LOST_EVENTS);
		}
	}
}

RUN_TESTS(CASE(time_is_split_by_state_and_a_sleep_is_no_stall),
	  CASE(a_quota_is_blamed_until_its_refill_and_not_whoever_ran_meanwhile),
	  CASE(the_waits_of_one_call_are_one_stall),
	  CASE(the_wait_for_an_idle_cpu_is_not_blamed_on_the_interrupt_that_ends_it),
	  CASE(a_wait_whose_end_was_not_seen_is_unknown), CASE(a_child_is_no_rival_while_it_exits),
	  CASE(a_stranger_that_gets_a_childs_number_is_a_rival),
	  CASE(what_held_up_a_locks_holder_is_found),
	  CASE(a_spike_without_a_tid_is_the_waiters_and_not_the_holders),
	  CASE(an_interrupt_has_the_name_of_its_row),
	  CASE(short_interrupts_are_added_up_by_sender_from_when_they_were_sent),
	  CASE(lost_events_never_become_a_cause),
	  CASE(a_long_trace_forgets_short_intervals_and_keeps_the_long_ones),
	  CASE(whatever_the_records_a_threads_time_adds_up))
