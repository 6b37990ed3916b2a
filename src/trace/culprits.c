#include "trace/culprits.h"

#include "base/alloc.h"
#include "machine/systemd_units.h"

#define INDEX_SLOTS (2 * MOST_CULPRITS)
#define FNV_PRIME UINT64_C(0x100000001b3)
#define OTHERS "(others)"
#define MOST_NAMESAKES 8
#define WAKES_BY_A_CLIENT 8
#define NICE_ZERO 120
#define LOWEST_REALTIME 99
#define CONTAINER_ID_DIGITS 64
#define SHORT_ID_DIGITS 12

struct known_culprit {
	struct culprit culprit; /* which owns its name; that is NULL once it is forgotten */
	char *function_name;
	uint64_t *stack;
	size_t depth;
	char *cgroup;
	int64_t wakes;
	int namesakes; /* that have a process, if this has none */
	bool is_kernel, is_client;
	bool is_located, is_named, is_marked;
	culprit_id same_as;
};

static const struct culprit first_culprits[] = {
	[CULPRIT_LOST_EVENTS] = {CAUSE_UNKNOWN, .name = "lost events"},
	[CULPRIT_UNSEEN] = {CAUSE_UNKNOWN, .name = "it began before the watch"},
	[CULPRIT_FORGOTTEN] = {CAUSE_UNKNOWN, .name = "not on record"},
	[CULPRIT_SILENCE] = {CAUSE_OUTSIDE, .name = "no kernel event"},
	[CULPRIT_IDLE] = {CAUSE_OUTSIDE, .name = "waking an idle CPU"},
	[CULPRIT_OWN_CODE] = {CAUSE_OWN, .name = "its own code"},
	[CULPRIT_OWN_THREADS] = {CAUSE_TASK, "(its other threads)", .is_internal = true},
	[CULPRIT_STILL_ASLEEP] = {CAUSE_WAIT, .name = NOT_WOKEN},
	[CULPRIT_STOPPED] = {CAUSE_WAIT, .name = STOPPED},
	[CULPRIT_REALTIME_LIMIT] = {CAUSE_THROTTLED, .name = REALTIME_LIMIT},
	[CULPRIT_MINOR_FAULT] = {CAUSE_FAULT, .name = "minor"},
	[CULPRIT_MAJOR_FAULT] = {CAUSE_FAULT, .name = "major"},
	[CULPRIT_RECLAIM] = {CAUSE_FAULT, .name = "reclaim"},
	[CULPRIT_COMPACTION] = {CAUSE_FAULT, .name = "compaction"},
};

const char *softirq_name(uint64_t number)
{
	static const char *const names[] = {"HI",	"TIMER",   "NET_TX", "NET_RX",	"BLOCK",
					    "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU"};

	return number < COUNT_OF(names) ? names[number] : "other";
}

void culprits_start(struct culprits *culprits)
{
	*culprits = (struct culprits){.index = must_alloc(INDEX_SLOTS, sizeof(culprit_id))};
	for (size_t i = 0; i < COUNT_OF(first_culprits); i++)
		culprits_add(culprits, &first_culprits[i]);
}

static bool are_same(const struct culprit *left, const struct culprit *right)
{
	if (left->cause != right->cause || left->function != right->function)
		return false;
	if (left->process != right->process || left->sender_tid != right->sender_tid)
		return false;
	if (left->priority != right->priority)
		return false;
	if (left->sender != right->sender && !same_text(left->sender, right->sender))
		return false;
	return left->is_internal == right->is_internal && same_text(left->name, right->name);
}

/* Where it is in the index, or where it would go. */
static culprit_id *slot_of(const struct culprits *culprits, const struct culprit *culprit)
{
	uint64_t hash = (culprit->function ^ culprit->cause) * FNV_PRIME;

	hash = (hash ^ (uint64_t)(culprit->process + culprit->sender_tid)) * FNV_PRIME;
	for (const char *byte = culprit->name; *byte; byte++)
		hash = (hash ^ (unsigned char)*byte) * FNV_PRIME;
	for (hash ^= hash >> 32;; hash++) {
		culprit_id *slot = &culprits->index[hash % INDEX_SLOTS];

		if (!*slot || are_same(&culprits->items[*slot - 1].culprit, culprit))
			return slot;
	}
}

static culprit_id add_even_if_full(struct culprits *culprits, const struct culprit *culprit)
{
	culprit_id *slot = slot_of(culprits, culprit);

	if (*slot)
		return *slot - 1;
	while (culprits->first_unused < culprits->count &&
	       culprits->items[culprits->first_unused].culprit.name)
		culprits->first_unused++;
	struct known_culprit known = {*culprit, .same_as = (culprit_id)culprits->first_unused};

	known.culprit.name = must_copy(culprit->name);
	known.culprit.sender = must_copy_optional(culprit->sender);
	if (known.same_as == culprits->count)
		*LIST_ADD(culprits) = known;
	else
		culprits->items[known.same_as] = known;
	culprits->used++;
	culprits->has_unlocated = true;
	*slot = (culprit_id)(known.same_as + 1);
	return known.same_as;
}

static culprit_id others_like(struct culprits *culprits, const struct culprit *culprit)
{
	struct culprit others = {culprit->cause, OTHERS, .is_internal = culprit->is_internal};

	return add_even_if_full(culprits, &others);
}

static struct culprit anyone_like(const struct culprit *culprit)
{
	struct culprit anyone = *culprit;

	anyone.process = 0;
	anyone.sender_tid = 0;
	anyone.priority = 0;
	return anyone;
}

culprit_id culprits_add(struct culprits *culprits, const struct culprit *culprit)
{
	culprit_id slot = *slot_of(culprits, culprit);

	if (slot)
		return slot - 1;
	if (culprits->used >= MOST_CULPRITS)
		return others_like(culprits, culprit);
	if (!culprit->process)
		return add_even_if_full(culprits, culprit);
	struct culprit anyone = anyone_like(culprit);
	culprit_id id = add_even_if_full(culprits, &anyone);

	if (culprits->items[id].namesakes == MOST_NAMESAKES)
		return id;
	culprits->items[id].namesakes++;
	return add_even_if_full(culprits, culprit);
}

culprit_id culprits_anyone_like(struct culprits *culprits, culprit_id id)
{
	struct culprit anyone = anyone_like(culprits_get(culprits, id));

	return culprits_add(culprits, &anyone);
}

void culprits_count_wake(struct culprits *culprits, culprit_id id)
{
	culprits->items[id].wakes++;
}

void culprits_locate(struct culprits *culprits)
{
	if (!culprits->has_unlocated)
		return;
	culprits->has_unlocated = false;
	for_each_item(known, culprits) {
		struct task task;

		if (known->is_located || !known->culprit.process)
			continue;
		known->is_located = true;
		if (!task_read(known->culprit.process, &task))
			continue;
		known->is_kernel = task.kernel;
		known->cgroup = cgroup_of_task_for(task.tid, "name=systemd");
	}
}

culprit_id culprits_add_wait(struct culprits *culprits, const uint64_t *stack, size_t depth)
{
	struct culprit wait = {.cause = CAUSE_IO, .name = UNNAMED_WAIT};

	/* Until it is named, a digest of the stack stands for its function. */
	for (size_t i = 0; i < depth; i++)
		wait.function = (wait.function ^ stack[i]) * FNV_PRIME;
	culprit_id id = culprits_add(culprits, &wait);
	struct known_culprit *known = &culprits->items[id];

	if (known->culprit.function && !known->stack) {
		known->stack = must_alloc(depth + 1, sizeof(*stack));
		known->depth = depth;
		memcpy(known->stack, stack, depth * sizeof(*stack));
	}
	return id;
}

static void name_wait(struct culprits *culprits, size_t id, struct kallsyms *symbols)
{
	const struct known_culprit *known = &culprits->items[id];
	struct kernel_reason reason =
		kernel_stack_wait(symbols, (struct kernel_stack){known->stack, known->depth});
	struct culprit named = {reason.cause, .name = reason.name};
	/* Each stack adds at most one, and a list of so many stacks has few names. */
	bool has_room = culprits->used < INDEX_SLOTS - MOST_CULPRITS / 2;
	culprit_id same;

	if (has_room)
		same = add_even_if_full(culprits, &named);
	else
		same = others_like(culprits, &named);
	/* Adding may have moved the list, so known is stale. */
	culprits->items[id].same_as = same;
}

static void mark_client(struct culprits *culprits, const struct culprit *waker)
{
	for_each_item(known, culprits) {
		const struct culprit *task = &known->culprit;

		if (task->cause != CAUSE_TASK || task->is_internal)
			continue;
		/* Clients that come and go are told only by their name. */
		if (waker->process ? waker->process == task->process
				   : same_text(waker->name, task->name))
			known->is_client = true;
	}
}

void culprits_name_functions(struct culprits *culprits, struct kallsyms *symbols)
{
	for (size_t id = 0; id < culprits->count; id++) {
		struct known_culprit *known = &culprits->items[id];

		if (known->wakes >= WAKES_BY_A_CLIENT && !known->is_kernel &&
		    !known->culprit.is_internal)
			mark_client(culprits, &known->culprit);
		if (known->is_named || !known->culprit.name)
			continue;
		known->is_named = true;
		if (known->stack)
			name_wait(culprits, id, symbols);
		else if (known->culprit.function)
			known->function_name =
				must_copy(kallsyms_name(symbols, known->culprit.function));
	}
}

culprit_id culprits_resolve(const struct culprits *culprits, culprit_id id)
{
	return culprits->items[id].same_as;
}

const struct culprit *culprits_get(const struct culprits *culprits, culprit_id id)
{
	return &culprits->items[culprits_resolve(culprits, id)].culprit;
}

bool culprits_is_observer(const struct culprits *culprits, culprit_id id)
{
	const struct culprit *culprit = culprits_get(culprits, id);

	return culprit->process && id_set_has(&culprits->observers, culprit->process);
}

/* Docker, Podman, containerd and CRI-O all put a container's id in the name of its cgroup. */
static json_t *container_json(const char *cgroup)
{
	for (const char *rest = cgroup; *rest; rest++) {
		size_t digits = strspn(rest, "0123456789abcdef");

		if (digits == CONTAINER_ID_DIGITS)
			return json_stringn(rest, SHORT_ID_DIGITS);
		rest += digits ? digits - 1 : 0;
	}
	return json_null();
}

static void put_task(const struct known_culprit *known, json_t *object)
{
	int priority = known->culprit.priority;
	auto_free char *unit = known->cgroup ? system_unit_above(known->cgroup) : NULL;
	auto_free char *path = known->cgroup ? must_format("/%s", known->cgroup) : NULL;

	json_put(object, "pid", json_count(known->culprit.process));
	json_put(object, "cgroup", json_text(path));
	json_put(object, "unit", json_text(unit ? cgroup_leaf(unit) : NULL));
	json_put(object, "container", container_json(path ? path : ""));
	if (priority < 0)
		json_put(object, "priority", json_string("deadline"));
	else if (priority <= LOWEST_REALTIME)
		json_put(object, "priority",
			 json_printf("real-time %d", LOWEST_REALTIME - priority));
	else
		json_put(object, "priority", json_printf("nice %d", priority - NICE_ZERO));
}

void culprits_put_briefly(const struct culprits *culprits, culprit_id id, json_t *object)
{
	const struct known_culprit *known = &culprits->items[culprits_resolve(culprits, id)];
	const struct culprit *culprit = &known->culprit;
	const char *function = known->function_name ? known->function_name : "";
	const char *name = culprit->name;

	if (culprit->cause == CAUSE_TIMER && *function)
		name = starts_with(function, "tick_") ? "tick" : function;
	if (culprit->cause == CAUSE_IPI && strstr(function, "flush_tlb"))
		name = "TLB shootdown";
	json_put(object, "cause", json_string(cause_rows[culprit->cause].name));
	json_put(object, "name", json_text(name));
	if (*function)
		json_put(object, "function", json_text(function));
	if (culprit->is_internal)
		json_put(object, "internal", json_true());
}

void culprits_put(const struct culprits *culprits, culprit_id id, json_t *object)
{
	const struct known_culprit *known = &culprits->items[culprits_resolve(culprits, id)];
	const struct culprit *culprit = &known->culprit;

	culprits_put_briefly(culprits, id, object);
	if (culprit->sender)
		json_put(object, "sender", json_text(culprit->sender));
	if (culprit->sender_tid)
		json_put(object, "sender_tid", json_count(culprit->sender_tid));
	if (culprit->process)
		put_task(known, object);
	if (known->namesakes == MOST_NAMESAKES)
		json_put(object, "namesakes", json_true());
	if (known->is_client)
		json_put(object, "client", json_true());
	if (culprits_is_observer(culprits, id))
		json_put(object, "observer", json_true());
}

static void forget(struct known_culprit *known)
{
	free((char *)known->culprit.name);
	free((char *)known->culprit.sender);
	free(known->function_name);
	free(known->stack);
	free(known->cgroup);
	*known = (struct known_culprit){0};
}

void culprits_mark(struct culprits *culprits, culprit_id id)
{
	culprits->items[id].is_marked = true;
	culprits->items[culprits_resolve(culprits, id)].is_marked = true;
}

void culprits_sweep(struct culprits *culprits)
{
	memset(culprits->index, 0, INDEX_SLOTS * sizeof(*culprits->index));
	culprits->used = culprits->first_unused = 0;
	for (size_t id = 0; id < culprits->count; id++) {
		struct known_culprit *known = &culprits->items[id];

		if (!known->is_marked && id >= FIRST_CULPRITS) {
			forget(known);
			continue;
		}
		known->is_marked = false;
		/* Those that are left no longer keep newcomers from having a process. */
		known->namesakes = 0;
		*slot_of(culprits, &known->culprit) = (culprit_id)(id + 1);
		culprits->used++;
	}
}

void culprits_free(struct culprits *culprits)
{
	for_each_item(known, culprits)
		forget(known);
	free(culprits->items);
	free(culprits->index);
	id_set_free(&culprits->observers);
	*culprits = (struct culprits){0};
}

void charges_add(struct charges *charges, culprit_id culprit, int64_t ns)
{
	struct charge *least = charges->items;

	charges->total_ns += ns;
	for (size_t i = 0; i < charges->count; i++) {
		struct charge *charge = &charges->items[i];

		if (charge->culprit == culprit) {
			charge->ns += ns;
			charge->times++;
			return;
		}
		if (charge->ns < least->ns)
			least = charge;
	}
	if (charges->count < MOST_CHARGES)
		charges->items[charges->count++] = (struct charge){culprit, 1, ns};
	else if (least->ns < ns)
		*least = (struct charge){culprit, 1, ns};
}

struct charge charges_find(const struct charges *charges, culprit_id culprit)
{
	for (size_t i = 0; i < charges->count; i++)
		if (charges->items[i].culprit == culprit)
			return charges->items[i];
	return (struct charge){0};
}

void charges_resolve(struct charges *charges, const struct culprits *culprits)
{
	struct charges apart = *charges;

	charges_clear(charges);
	for (size_t i = 0; i < apart.count; i++)
		charges_add(charges, culprits_resolve(culprits, apart.items[i].culprit),
			    apart.items[i].ns);
	charges->total_ns = apart.total_ns;
}

culprit_id charges_largest(const struct charges *charges, culprit_id fallback)
{
	struct charge largest = {.culprit = fallback};

	for (size_t i = 0; i < charges->count; i++)
		if (charges->items[i].ns > largest.ns)
			largest = charges->items[i];
	return largest.culprit;
}

void charges_mark(const struct charges *charges, struct culprits *culprits)
{
	for (size_t i = 0; i < charges->count; i++)
		culprits_mark(culprits, charges->items[i].culprit);
}

void charges_clear(struct charges *charges)
{
	charges->count = 0;
	charges->total_ns = 0;
}

static struct tally *find_tally(const struct tallies *tallies, culprit_id culprit)
{
	for_each_item(tally, tallies)
		if (tally->culprit == culprit)
			return tally;
	return NULL;
}

void tallies_add(struct tallies *tallies, struct culprits *culprits, struct tally more)
{
	struct tally *tally = find_tally(tallies, more.culprit);

	if (!tally && tallies->count >= MOST_TALLIES) {
		more.culprit = others_like(culprits, culprits_get(culprits, more.culprit));
		tally = find_tally(tallies, more.culprit);
	}
	if (!tally) {
		*LIST_ADD(tallies) = more;
		return;
	}
	tally->stalls += more.stalls;
	tally->lost_ns += more.lost_ns;
	tally->interrupts += more.interrupts;
	tally->short_ns += more.short_ns;
	tally->worst_ns = MAX(tally->worst_ns, more.worst_ns);
}

void tallies_merge(struct tallies *into, struct culprits *culprits, const struct tallies *from)
{
	for_each_item(tally, from) {
		struct tally more = *tally;

		more.culprit = culprits_resolve(culprits, tally->culprit);
		tallies_add(into, culprits, more);
	}
}

static int most_lost_first(const void *left, const void *right)
{
	return COMPARE(((const struct tally *)right)->lost_ns,
		       ((const struct tally *)left)->lost_ns);
}

void tallies_rank(struct tallies *tallies, struct culprits *culprits)
{
	auto_tallies struct tallies unranked = *tallies;

	*tallies = (struct tallies){0};
	tallies_merge(tallies, culprits, &unranked);
	LIST_SORT(tallies, most_lost_first);
}

json_t *tally_json(const struct tally *tally, const struct culprits *culprits)
{
	json_t *entry = json_object();

	culprits_put(culprits, tally->culprit, entry);
	json_put(entry, "stalls", json_count(tally->stalls));
	json_put(entry, "lost_ns", json_count(tally->lost_ns));
	json_put(entry, "worst_ns", json_count(tally->worst_ns ? tally->worst_ns : UNAVAILABLE));
	if (!tally->interrupts)
		return entry;
	json_put(entry, "interrupts", json_count(tally->interrupts));
	json_put(entry, "short_ns", json_count(tally->short_ns));
	return entry;
}

void tallies_free(struct tallies *tallies)
{
	free(tallies->items);
	*tallies = (struct tallies){0};
}
