#include "trace/timeline/turns.h"

#include <sys/syscall.h>

/* Fewer visits or turns than this show no habit. */
#define HABIT 8
#define SHORTEST_HABIT_NS (100 * NS_PER_MS)
/* A regular site has at least this part of the main one's visits, and of its idle time. */
#define MAIN_PER_REGULAR 8
/* A thread that has input to wait for waits for other threads too, but not for work. */
#define INPUT_WEIGHT 4
/* Sleeps count for no more than this, so that a few long ones do not make a home. */
#define LONGEST_IDLE_NS (10 * NS_PER_MS)
#define LONG_WAIT_NS (4 * NS_PER_MS)
#define WAIT_PER_RETRYING 4
#define LONGEST_RETRY_NS (20 * NS_PER_MS)
#define ADOPTING_SLEEP_NS NS_PER_S
/* One turn has several looks, as in send and epoll_wait. These are no turns of their own. */
#define LOOK_TO_LOOK_NS (200 * NS_PER_US)
#define LARGEST_STACK_BYTES MIB
#define POLLS_OF_A_SPIN 4
/* Over less time than this, one read and one write would look like a pace. */
#define SHORTEST_PACE_NS (900 * NS_PER_US)
/* In a backlog, its reads for each write are within this factor of the usual. */
#define MIX_SPREAD 4
/* At so many turns the older ones lose half their weight, so no count overflows in a long watch. */
#define MOST_TURNS (1 << 22)

static const struct turn no_turn;

static int64_t weight_of(const struct site *site)
{
	if (site->kind == CALL_LOCK || (site->visits < HABIT && site->kind != CALL_EVENT_POLL))
		return 0;
	return site->visits * (site->kind == CALL_CONDITION ? 1 : INPUT_WEIGHT);
}

/* A loop that waits for anyone has no other around it, whatever the depths of the stack say. */
static bool encloses(const struct site *outer, const struct site *inner)
{
	return outer->reach == REACH_ANYONE && inner->reach == REACH_ONE && weight_of(outer);
}

/* A handler may wait for its database more often than its loop does for work, but not for as long.
 */
static bool outranks(const struct site *site, const struct site *main)
{
	if (encloses(site, main) && site->idle_ns > main->idle_ns)
		return true;
	if (encloses(main, site) && main->idle_ns > site->idle_ns)
		return false;
	return weight_of(site) > weight_of(main);
}

static void choose_main(struct turns *turns)
{
	turns->main = NULL;
	for (struct site *site = turns->sites; site < turns->sites + MOST_SITES; site++)
		if (weight_of(site) && (!turns->main || outranks(site, turns->main)))
			turns->main = site;
}

static struct site *visit(struct turns *turns, const struct call *call)
{
	enum call_kind kind = call_kind_of(call);
	struct site *rarest = turns->sites;
	struct site *site = turns->sites;

	for (; site < turns->sites + MOST_SITES; site++) {
		if (site->sp == call->sp && site->number == call->number && site->kind == kind)
			break;
		/* After SIGCONT the kernel goes on with a timed sleep under another number. */
		if (site->sp == call->sp && site->visits && call->number == SYS_restart_syscall)
			return site;
		if (site->visits < rarest->visits)
			rarest = site;
	}
	if (site == turns->sites + MOST_SITES) {
		site = rarest;
		*site = (struct site){call->sp, .number = call->number, .kind = kind};
		turns->wait.is_over = true;
		turns->streak.site = NULL;
	}
	/* A condition variable has two words, which it waits on by turns. */
	site->object = kind == CALL_CONDITION ? call->object & ~UINT64_C(7) : call->object;
	site->reach = call_reach_of(call);
	site->visits++;
	turns->parks |= kind == CALL_PARK && site->visits > 1;
	if (site != turns->main)
		choose_main(turns);
	return site;
}

static const struct site *site_at(const struct turns *turns, uint64_t sp)
{
	const struct site *best = NULL;

	for (const struct site *site = turns->sites; site < turns->sites + MOST_SITES; site++)
		if (site->sp == sp && (!best || site->visits > best->visits))
			best = site;
	return best;
}

static bool is_regular(const struct turns *turns, const struct site *site)
{
	const struct site *main = turns->main;

	if (!main || site == main || site->is_adopted)
		return true;
	return site->visits >= HABIT && site->visits * MAIN_PER_REGULAR >= main->visits &&
	       site->idle_ns * MAIN_PER_REGULAR >= main->idle_ns;
}

/* A JIT changes the depth of the stack, but not the descriptor or the futex that is waited on. */
static bool is_main_again(const struct site *site, const struct site *main)
{
	if (site->kind == CALL_SLEEP || site->kind == CALL_POLL)
		return false;
	return site->number == main->number && site->object == main->object;
}

/* Work is mostly done further down the stack than the loop that fetches it. */
static bool is_deeper(const struct site *site, const struct site *main)
{
	return main->sp - site->sp < LARGEST_STACK_BYTES;
}

static bool is_home(const struct turns *turns, const struct site *site)
{
	const struct site *main = turns->main;

	if (site->kind == CALL_LOCK)
		return false;
	if (!main || site == main || site->is_adopted || is_main_again(site, main))
		return true;
	if (turns->parks || site->kind == CALL_PARK ||
	    (site->kind == CALL_EVENT_POLL && main->kind != CALL_EVENT_POLL))
		return true;

	/* The threads of Tokio take turns at the poll, and wait for a condition meanwhile. */
	if (main->kind == CALL_EVENT_POLL && site->kind != CALL_CONDITION)
		return !is_deeper(site, main) && is_regular(turns, site);
	if (site->was_first || is_regular(turns, site))
		return true;
	return !is_deeper(site, main) && !encloses(main, site);
}

int64_t turns_usual_ns(const struct turns *turns)
{
	int64_t seen = 0;
	size_t bucket = 0;

	if (turns->count < HABIT)
		return UNAVAILABLE;
	while (4 * (seen += turns->lengths[bucket]) < 3 * turns->count && bucket + 1 < TURN_BUCKETS)
		bucket++;
	return histogram_highest(((bucket + 1) << TURN_COARSENING) - 1);
}

static struct turn if_long(const struct turns *turns, struct turn turn, int64_t end_ns)
{
	turn.span.end_ns = end_ns;
	if (!turn.span.start_ns || span_length(turn.span) < SHORTEST_FREEZE_NS)
		return no_turn;
	return span_length(turn.span) < FREEZE_PER_USUAL * turns_usual_ns(turns) ? no_turn : turn;
}

/* Rounded up, as the last turn may yet be taken back. */
static void halve_counts(struct turns *turns)
{
	turns->count = 0;
	for (size_t bucket = 0; bucket < TURN_BUCKETS; bucket++) {
		turns->lengths[bucket] -= turns->lengths[bucket] / 2;
		turns->count += turns->lengths[bucket];
	}
	turns->ordinary.running_ns /= 2;
	turns->ordinary.reads /= 2;
	turns->ordinary.writes /= 2;
}

/* Gives 1 + its bucket, or 0 if it does not count. */
static int count_turn(struct turns *turns, int64_t end_ns, bool ends_with_look)
{
	const struct turn *turn = &turns->turn;
	int64_t length_ns = MAX(end_ns - turn->span.start_ns, 0);
	size_t bucket = MIN(histogram_index(length_ns) >> TURN_COARSENING, TURN_BUCKETS - 1);

	if (!turn->span.start_ns)
		return 0;
	if ((turn->began_with_look || ends_with_look) && length_ns < LOOK_TO_LOOK_NS)
		return 0;
	if (!turns->first_ns)
		turns->first_ns = turn->span.start_ns;
	if (turns->count == MOST_TURNS)
		halve_counts(turns);
	turns->lengths[bucket]++;
	turns->count++;
	return 1 + (int)bucket;
}

static struct turn pass_home(struct turns *turns, uint64_t sp, int64_t now_ns)
{
	struct turn ended = if_long(turns, turns->turn, now_ns);

	count_turn(turns, now_ns, true);
	turns->turn = (struct turn){{now_ns, 0}, sp, .began_with_look = true};
	turns->streak.site = NULL;
	return ended;
}

/* A program may go on to another loop. What came since its last home is then no turn. */
static void extend_streak(struct turns *turns, struct site *site, int64_t slept_ns)
{
	if (turns->streak.site != site)
		turns->streak = (__typeof__(turns->streak)){site, 0, 0};
	turns->streak.visits++;
	turns->streak.slept_ns += slept_ns;
	bool is_like_main =
		turns->main && turns->main->number == site->number && site->kind != CALL_CONDITION;

	if (site->kind == CALL_LOCK || turns->streak.visits < HABIT)
		return;
	if (!is_like_main && turns->streak.slept_ns < ADOPTING_SLEEP_NS)
		return;
	site->is_adopted = true;
	turns->turn = no_turn;
}

struct turn turns_look(struct turns *turns, const struct call *call, int64_t last_ns,
		       int64_t now_ns)
{
	struct site *site = call ? visit(turns, call) : NULL;

	turns->awake_ns = now_ns;
	turns->unsited += !call;
	turns->unslept_polls = call ? turns->unslept_polls + 1 : 0;
	if (turns->unslept_polls == 1)
		turns->first_poll_ns = now_ns;
	if (site && !is_home(turns, site)) {
		extend_streak(turns, site, 0);
		return no_turn;
	}
	/* The filter passes over those that follow closely on another. */
	if (turns->turn.span.start_ns && last_ns > turns->turn.span.start_ns &&
	    last_ns - turns->turn.span.start_ns < 2 * LOOK_TOLD_NS)
		pass_home(turns, turns->turn.from_sp, last_ns);
	return pass_home(turns, site ? site->sp : 0, now_ns);
}

/* An event loop whose polls are seen needs no such guess, and a paced loop has no backlog. */
static bool reads_are_turns(const struct turns *turns, bool sees_polls)
{
	const struct site *main = turns->main;

	if (main && (main->kind == CALL_SLEEP || (main->kind == CALL_EVENT_POLL && sees_polls)))
		return false;
	return turns->count >= HABIT && 2 * turns->ordinary.reads >= turns->count;
}

/* What it has done since the last call. That of a short turn adds to what is ordinary for it. */
static struct effort take_effort(struct turns *turns, struct effort total, int64_t now_ns)
{
	struct effort since = {total.running_ns - turns->effort.running_ns,
			       (uint16_t)(total.reads - turns->effort.reads),
			       (uint16_t)(total.writes - turns->effort.writes)};
	int64_t start_ns = turns->turn.span.start_ns;

	if (turns->effort.reads && start_ns && now_ns - start_ns < SHORTEST_FREEZE_NS) {
		turns->ordinary.running_ns += since.running_ns;
		turns->ordinary.reads += since.reads;
		turns->ordinary.writes += since.writes;
	}
	turns->effort = total;
	return since;
}

static bool keeps_pace(int64_t count, int64_t ns, int64_t usual_count, int64_t usual_ns)
{
	return count && ns / count <= FREEZE_PER_USUAL * usual_ns / usual_count;
}

static bool keeps_mix(const struct effort *since, const struct effort *ordinary)
{
	int64_t reads = since->reads * ordinary->writes;
	int64_t writes = since->writes * ordinary->reads;

	return MAX(reads, writes) <= MIX_SPREAD * MIN(reads, writes);
}

/*
 * A thread with a backlog takes each job with no call that we see. But it reads at its usual pace,
 * and answers each, unlike one that is busy with a file.
 */
struct turn turns_tick(struct turns *turns, struct effort total, bool sees_polls, int64_t now_ns)
{
	if (total.running_ns - turns->effort.running_ns < SHORTEST_PACE_NS)
		return no_turn;
	struct effort since = take_effort(turns, total, now_ns);
	const struct effort *ordinary = &turns->ordinary;

	if (!reads_are_turns(turns, sees_polls) ||
	    !keeps_pace(since.reads, since.running_ns, ordinary->reads, ordinary->running_ns))
		return no_turn;
	if (2 * ordinary->writes >= turns->count && !keeps_mix(&since, ordinary))
		return no_turn;
	/* The slowest tick is as long as the shortest freeze. */
	bool is_long = now_ns - turns->turn.span.start_ns - since.running_ns >= SHORTEST_FREEZE_NS;
	struct turn ended = is_long ? if_long(turns, turns->turn, now_ns) : no_turn;

	/* Many turns went by. They count as one of their mean length. */
	if (!is_long && turns->turn.span.start_ns)
		turns->turn.span.start_ns = now_ns - since.running_ns / since.reads;
	turns->turn.began_with_look = false;
	count_turn(turns, now_ns, false);
	turns->turn = (struct turn){{now_ns, 0}, .began_with_look = true};
	turns->streak.site = NULL;
	turns->awake_ns = now_ns;
	turns->unslept_polls = 0;
	turns->unsited++;
	return ended;
}

static bool is_retry(const struct turns *turns, const struct site *site, int64_t running_ns,
		     int64_t now_ns)
{
	const struct wait *wait = &turns->wait;

	if (wait->is_over || wait->site != site || site->kind == CALL_SLEEP)
		return false;
	/* PostgreSQL breaks off a wait for a lock after a second, to look for a deadlock. */
	if (site->kind != CALL_CONDITION)
		return !is_home(turns, site) &&
		       (now_ns - wait->span.end_ns) * WAIT_PER_RETRYING < span_length(wait->span);
	/* One gap may be long, as a hypervisor's pause counts as running. */
	return running_ns - wait->last_running_ns < SHORTEST_FREEZE_NS &&
	       (running_ns - wait->first_running_ns) * WAIT_PER_RETRYING < span_length(wait->span);
}

struct turn turns_sleep(struct turns *turns, const struct call *call, struct effort total,
			int64_t now_ns)
{
	struct wait *wait = &turns->wait;
	struct site *site = visit(turns, call);
	bool is_first = !is_retry(turns, site, total.running_ns, now_ns);

	take_effort(turns, total, now_ns);
	if (is_first)
		*wait = (struct wait){site,
				      {now_ns, 0},
				      .first_running_ns = total.running_ns,
				      .before = turns->turn,
				      .was_main = site == turns->main,
				      .was_regular = turns->main && is_regular(turns, site)};
	wait->sleeps++;
	wait->slept_at_ns = now_ns;
	wait->last_running_ns = total.running_ns;
	wait->is_asleep = true;
	if (!is_home(turns, site))
		return no_turn;
	struct turn ended = if_long(turns, turns->turn, now_ns);

	if (is_first)
		wait->counted = count_turn(turns, now_ns, false);
	else if (site == turns->main)
		count_turn(turns, now_ns, false);
	turns->turn = no_turn;
	turns->unslept_polls = 0;
	return ended;
}

static bool has_other_home(const struct turns *turns, const struct site *besides)
{
	for (const struct site *site = turns->sites; site < turns->sites + MOST_SITES; site++)
		if (site != besides && weight_of(site))
			return true;
	return turns->unsited >= HABIT;
}

/* At a site that it often idles at, only impatience shows more: Python's GIL retries each 5 ms. */
static bool was_held_up(const struct turns *turns, const struct wait *wait)
{
	int64_t length_ns = span_length(wait->span);

	if (wait->site->kind != CALL_CONDITION || wait->was_main || length_ns < LONG_WAIT_NS)
		return false;
	if (wait->was_regular && (wait->sleeps < 2 || length_ns / wait->sleeps > LONGEST_RETRY_NS))
		return false;
	return has_other_home(turns, wait->site);
}

/* Such as a collector's helpers, which a long turn waits for again and again. */
static bool was_brief_and_rare(const struct turns *turns, const struct wait *wait)
{
	if (wait->site->kind != CALL_CONDITION || !turns->main || is_regular(turns, wait->site))
		return false;
	return span_length(wait->span) < LONG_WAIT_NS && !is_main_again(wait->site, turns->main);
}

static void resume_turn(struct turns *turns, struct wait *wait)
{
	if (wait->counted) {
		turns->lengths[wait->counted - 1]--;
		turns->count--;
	}
	wait->counted = 0;
	turns->turn = wait->before;
}

/* The site is the less a home for it. */
static void take_back_visits(struct turns *turns, const struct wait *wait)
{
	wait->site->visits = MAX(wait->site->visits - wait->sleeps, 1);
	wait->site->idle_ns -= wait->idle_ns;
	wait->site->is_adopted &= wait->was_regular;
	turns->streak.site = NULL;
	choose_main(turns);
}

static void note_wait(struct turn *turn, const struct wait *wait)
{
	if (span_length(wait->span) <= turn->wait_ns)
		return;
	turn->wait_sp = wait->site->sp;
	turn->wait_ns = span_length(wait->span);
}

bool turns_prove_held_up(struct turns *turns)
{
	struct wait *wait = &turns->wait;

	if (!was_held_up(turns, wait))
		return false;
	wait->is_over = true;
	resume_turn(turns, wait);
	take_back_visits(turns, wait);
	return true;
}

bool turns_wake(struct turns *turns, enum waker_kind waker, int64_t now_ns)
{
	struct wait *wait = &turns->wait;
	int64_t slept_ns = now_ns - wait->slept_at_ns;

	turns->awake_ns = now_ns;
	if (!wait->is_asleep)
		return false;
	wait->is_asleep = false;
	wait->is_over = waker != WOKEN_BY_TIMER;
	wait->span.end_ns = now_ns;
	wait->idle_ns += MIN(slept_ns, LONGEST_IDLE_NS);
	wait->site->idle_ns += MIN(slept_ns, LONGEST_IDLE_NS);
	if (waker == WOKEN_BY_BUSY_SIBLING && turns_prove_held_up(turns))
		return true;
	wait->site->was_first |= !turns->main && slept_ns >= SHORTEST_FREEZE_NS;
	if (was_brief_and_rare(turns, wait))
		resume_turn(turns, wait);
	if (turns->turn.span.start_ns || !is_home(turns, wait->site)) {
		note_wait(&turns->turn, wait);
		extend_streak(turns, wait->site, slept_ns);
		return wait->is_over && wait->sleeps > 1;
	}
	turns->turn = (struct turn){{now_ns, 0}, .from_sp = wait->site->sp};
	turns->streak.site = NULL;
	return false;
}

struct turn turns_end(const struct turns *turns, int64_t now_ns)
{
	const struct wait *wait = &turns->wait;

	/* Only an event loop has no other place where it might have gone to idle. */
	if (wait->is_asleep && wait->site->kind != CALL_LOCK &&
	    (!turns->main || turns->main->kind != CALL_EVENT_POLL))
		return if_long(turns, turns->turn, wait->span.start_ns);
	return if_long(turns, turns->turn, now_ns);
}

void turns_forget_turn(struct turns *turns)
{
	turns->turn = no_turn;
	turns->wait = (struct wait){0};
}

bool turns_is_freeze(const struct turns *turns, const struct turns *model, const struct turn *turn)
{
	const struct site *from = turn->from_sp ? site_at(turns, turn->from_sp) : NULL;
	const struct site *waited = turn->wait_sp ? site_at(turns, turn->wait_sp) : NULL;
	int64_t length_ns = span_length(turn->span);
	int64_t usual_ns = turns_usual_ns(model);

	if (usual_ns == UNAVAILABLE || length_ns < FREEZE_PER_USUAL * usual_ns)
		return false;
	/* A start-up has a few waits, and long stretches between them. */
	if (turn->from_sp && (!from || (from->visits < HABIT && model == turns)))
		return false;
	if (MAX(model->awake_ns, turn->span.start_ns) - model->first_ns < SHORTEST_HABIT_NS)
		return false;
	if (!waited || 2 * turn->wait_ns < length_ns || waited->kind == CALL_LOCK)
		return true;
	/* It may be a job that polls for a while, and then sleeps until its next round. */
	if (turns->main && encloses(turns->main, waited) && !is_deeper(waited, turns->main) &&
	    turn->wait_ns > turns->main->idle_ns)
		return false;
	return !is_regular(turns, waited) || !is_home(turns, waited);
}

bool turns_need_twin(const struct turns *turns, const struct turns *twin)
{
	return turns->count < HABIT && twin->count >= HABIT && turns->main && twin->main &&
	       turns->main->kind == CALL_EVENT_POLL && turns->main->number == twin->main->number;
}

struct homes turns_homes(const struct turns *turns, bool sees_polls)
{
	struct homes homes = {.reads_are_turns = reads_are_turns(turns, sees_polls)};
	const struct site *second = NULL;

	/* No sleep at a home is sampled, and a new thread's first may be with a lock in hand. */
	if (!turns->main || turns->main->visits < HABIT)
		return homes;
	for (const struct site *site = turns->sites; site < turns->sites + MOST_SITES; site++)
		if (site != turns->main && site->kind != CALL_CONDITION && weight_of(site) &&
		    is_home(turns, site) && (!second || site->visits > second->visits))
			second = site;
	homes.sp[0] = (uint32_t)turns->main->sp;
	homes.sp[1] = second ? (uint32_t)second->sp : 0;
	return homes;
}

bool turns_spin(const struct turns *turns)
{
	return turns->unslept_polls >= POLLS_OF_A_SPIN;
}

bool turns_may_spin(const struct turns *turns)
{
	return !turns->main || turns->main->kind == CALL_EVENT_POLL ||
	       turns->main->kind == CALL_POLL;
}
