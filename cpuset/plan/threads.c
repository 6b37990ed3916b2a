#include "cpuset/plan/threads.h"

#include "base/alloc.h"
#include "machine/cgroup_tree.h"
#include "machine/groups.h"
#include "machine/usage.h"
#include "spec/program.h"
#include "spec/steering.h"

struct look {
	const struct hierarchy *hierarchy;
	const struct journal_state *recorded;
	struct thread_survey *survey;
	struct rulings rulings;
	struct {
		struct gift {
			const cpus_t *cpus;
		} * items; /* each set that we have given, once */
		size_t count;
	} gifts;
	struct id_set settled; /* the threads that are not to be freed */
	struct irqs irqs;      /* read once an IRQ's thread has a rule */
};

static void look_free(struct look *look)
{
	rulings_free(&look->rulings);
	free(look->gifts.items);
	id_set_free(&look->settled);
	irqs_free(&look->irqs);
}

bool policy_read(pid_t tid, struct policy *policy)
{
	struct sched_param parameters;

	policy->kind = sched_getscheduler(tid);
	if (policy->kind < 0 || sched_getparam(tid, &parameters) < 0)
		return false;
	policy->priority = parameters.sched_priority;
	return true;
}

static const struct ruling *ruling_of(const struct look *look, const struct task *task)
{
	return rulings_find(&look->rulings, (struct task_id){task->tid, task->born});
}

static void list_gifts(struct look *look)
{
	for_each_item(ruling, &look->rulings) {
		bool is_known = cpus_empty(ruling->cpus);

		for_each_item(gift, &look->gifts)
			is_known |= cpus_equal(gift->cpus, ruling->cpus);
		if (!is_known)
			LIST_ADD(&look->gifts)->cpus = ruling->cpus;
	}
}

static bool comes_of(const cpus_t *now, const cpus_t *gift, const cpus_t *allowed)
{
	auto_cpus cpus_t *usable = cpus_common(gift, allowed);

	return cpus_equal(now, usable);
}

/* A thread that was born with one CPU has never been on another. One that chose it has. */
static bool has_inherited(const struct look *look, const struct task *task, const cpus_t *now,
			  const cpus_t *allowed)
{
	for_each_item(gift, &look->gifts) {
		if (!comes_of(now, gift->cpus, allowed))
			continue;
		return cpus_count(now) > 1 ||
		       (cpus_has(now, task->cpu) && sched_read(task->tid).migrations <= 0);
	}
	return false;
}

static bool has_pinned_itself(const struct look *look, const struct task *task, const cpus_t *now,
			      const cpus_t *allowed)
{
	const struct ruling *latest = ruling_of(look, task);

	if (cpus_within(allowed, now) || !look->survey->knows_pins)
		return false;
	if (!latest)
		return !has_inherited(look, task, now, allowed);
	const struct ruling *before = rulings_before(&look->rulings, latest);

	if (comes_of(now, latest->own_cpus, allowed))
		return true;
	return !comes_of(now, latest->cpus, allowed) &&
	       !(before && comes_of(now, before->cpus, allowed));
}

static bool is_fifo(struct policy policy, int priority)
{
	return (policy.kind & ~SCHED_RESET_ON_FORK) == SCHED_FIFO && policy.priority == priority;
}

static bool has_our_policy(const struct look *look, const struct ruling *latest, struct policy now)
{
	const struct ruling *before = latest ? rulings_before(&look->rulings, latest) : NULL;

	if (!(now.kind & SCHED_RESET_ON_FORK))
		return false;
	return (latest && is_fifo(now, latest->fifo)) || (before && is_fifo(now, before->fifo));
}

static bool is_same_ruling(const struct ruling *ruling, const struct ruling *latest)
{
	if (!latest)
		return cpus_empty(ruling->own_cpus) && cpus_empty(ruling->cpus) && !ruling->fifo;
	return cpus_equal(ruling->own_cpus, latest->own_cpus) &&
	       cpus_equal(ruling->cpus, latest->cpus) && ruling->fifo == latest->fifo;
}

/* The pin that it is to be left with. A kernel thread has its own only before it comes in. */
static cpus_t *own_cpus(const struct look *look, const struct ruled_thread *thread,
			const char *cgroup)
{
	const struct ruling *latest = ruling_of(look, &thread->task);

	if (!thread->task.kernel)
		return thread->stays ? cpus_copy(thread->now) : cpus_new();
	if (cgroup && thread->rule) {
		auto_cpus cpus_t *outside =
			cpus_without(look->survey->ranks.online, look->recorded->touched);

		return cpus_within(outside, thread->now) ? cpus_new() : cpus_copy(thread->now);
	}
	return latest && !thread->stays ? cpus_copy(latest->own_cpus) : cpus_new();
}

/* thread has been assigned what it is to have. cgroup is where it must go, or NULL. */
static void note_change(struct look *look, const struct ruled_thread *thread, const char *cgroup,
			bool frees)
{
	const struct task *task = &thread->task;
	const struct ruling *latest = ruling_of(look, task);
	bool is_narrowed = !thread->stays && !cpus_equal(thread->cpus, thread->allowed);
	struct thread_change change = {.task = *task, .frees = frees};
	struct policy policy;

	if (!policy_read(task->tid, &policy))
		return;
	bool is_ours = has_our_policy(look, latest, policy);
	bool is_elsewhere = !thread->stays && !cpus_equal(thread->now, thread->cpus);

	change.ruling = (struct ruling){
		.task = {task->tid, task->born},
		.own_cpus = frees && !task->kernel ? cpus_new() : own_cpus(look, thread, cgroup),
		.own_policy = is_ours ? latest->own_policy : policy,
		.cpus = is_narrowed ? cpus_copy(thread->cpus) : cpus_new(),
		.fifo = thread->fifo,
	};
	change.sets_policy = thread->fifo ? !is_fifo(policy, thread->fifo) : is_ours;
	/* The kernel remembers a request that it cannot meet, and so it may not show. */
	change.sets_cpus =
		is_elsewhere || cgroup ||
		(!thread->stays && latest && !cpus_equal(latest->cpus, change.ruling.cpus));
	change.is_drift = is_elsewhere || cgroup || change.sets_policy;
	/* It may have chosen those CPUs itself. */
	if (!look->survey->knows_pins && !cgroup && !change.sets_policy)
		change.is_drift &= cpus_within(thread->allowed, thread->now);
	if (!change.is_drift && !change.sets_cpus && is_same_ruling(&change.ruling, latest)) {
		ruling_free(&change.ruling);
		return;
	}
	change.seen = cpus_copy(thread->now);
	change.cgroup = must_copy_optional(cgroup);
	*LIST_ADD(&look->survey->changes) = change;
}

static bool read_living(pid_t tid, struct task *task, cpus_t *now)
{
	return task_read_affinity(tid, now) && task_read(tid, task) && task->state != 'Z' &&
	       !task->exiting;
}

/* That of the nearest cgroup, from this one upwards, that has the controller. */
static cpus_t *allowed_in(const struct look *look, const char *cgroup)
{
	cpus_t *allowed = hierarchy_effective_cpus(look->hierarchy, cgroup);
	auto_free char *parent = cgroup_parent(cgroup);

	return allowed ?: (*cgroup ? allowed_in(look, parent) : cpus_new());
}

/* The programs' threads. */

static void add_members(struct look *look, struct thread_placement *placement, const char *cgroup)
{
	const struct partition *partition = placement->partition;
	auto_cpus cpus_t *allowed = allowed_in(look, cgroup);
	auto_cpus cpus_t *now = cpus_new();
	auto_pids struct pids tids = {0};
	struct task task;

	hierarchy_threads(look->hierarchy, cgroup, &tids);
	for_each_item(tid, &tids) {
		if (!read_living(*tid, &task, now) || task.kernel ||
		    !program_wants(partition, &task))
			continue;
		id_set_add(&look->settled, *tid);
		if (!placement->is_carved || !task.movable)
			continue;
		ruled_threads_add(&placement->threads, &task, rule_for(partition, &task), now,
				  allowed)
			->stays = has_pinned_itself(look, &task, now, allowed);
	}
}

static bool is_carved(const struct look *look, const struct partition *partition)
{
	auto_cpus cpus_t *cpus = hierarchy_effective_cpus(look->hierarchy, partition->cgroup);

	return cpus && !cpus_empty(cpus) && cpus_within(cpus, partition->cpus) &&
	       journal_owns(look->recorded, partition->cgroup);
}

static void add_placement(struct look *look, const struct partition *partition)
{
	struct thread_placement *placement = LIST_ADD(&look->survey->placements);
	auto_cgroup_tree struct cgroup_tree tree = {0};

	*placement = (struct thread_placement){partition, .is_carved = is_carved(look, partition)};
	for_each_item(vcpu, &partition->vcpus)
		add_members(look, placement, vcpu->cgroup);
	if (!partition->vcpus.count)
		cgroup_tree_read_below(look->hierarchy, partition->cgroup, &tree);
	for_each_item(entry, &tree)
		add_members(look, placement, entry->name);
}

/* The kernel's threads. From the root cgroup none can be given a partition's CPUs. */

/* NULL where the partition has no cgroup that they could join. */
static char *kernel_cgroup(const struct partition *partition)
{
	if (partition->home == HOME_SLICE)
		return must_format("%s/" KERNEL_THREADS_GROUP, partition->cgroup);
	return partition->home == HOME_GROUP ? must_copy(partition->cgroup) : NULL;
}

static bool was_brought_in(const struct look *look, const char *cgroup)
{
	if (!journal_confines(look->recorded, cgroup))
		return false;
	return journal_home(look->recorded, cgroup) == HOME_GROUP ||
	       same_text(cgroup_leaf(cgroup), KERNEL_THREADS_GROUP);
}

static bool follows_irq(struct look *look, const struct partition *partition,
			const struct rule *rule, const struct task *task)
{
	const struct spec *spec = &look->survey->spec;
	int number = task_served_irq(task);

	if (number < 0 || rule->cpus || rule->each)
		return false;
	if (!look->irqs.count) {
		irqs_read("", &look->irqs);
		steering_find_devices("", spec, &look->irqs);
	}
	for_each_item(irq, &look->irqs)
		if (irq->number == number)
			return partition_steering(spec, irq) == partition;
	return false;
}

static void add_kernel_thread(struct look *look, const struct task *task, const cpus_t *now,
			      const struct partition *partition)
{
	struct thread_placement *placement =
		(struct thread_placement *)thread_survey_find(look->survey, partition->name);
	const struct rule *rule = rule_for(partition, task);
	auto_free char *cgroup = cgroup_of_task(task->tid);
	auto_free char *home = kernel_cgroup(partition);

	if (!cgroup || (task_is_bound(task) && !cpus_within(now, partition->cpus)))
		return;
	bool follows = follows_irq(look, partition, rule, task);
	bool is_free = !*cgroup || same_text(cgroup, GROUP_HOUSEKEEPING);
	bool belongs = task->kernel && task->movable && home && !follows;

	/* It must be freed from another place first. */
	if (was_brought_in(look, cgroup) && !(belongs && same_text(cgroup, home)))
		return;
	id_set_add(&look->settled, task->tid);
	if (!placement->is_carved)
		return;
	auto_cpus cpus_t *allowed = allowed_in(look, partition->cgroup);

	ruled_threads_add(&placement->threads, task, rule, now, allowed)->stays =
		!belongs || !(is_free || partition_contains(partition, cgroup));
	if (follows && !cpus_within(now, partition->cpus))
		id_set_add(&look->survey->lagging_irqs, task_served_irq(task));
}

static void add_kernel_threads(struct look *look)
{
	const struct spec *spec = &look->survey->spec;
	auto_cpus cpus_t *now = cpus_new();
	auto_pids struct pids tids = {0};
	struct task task;

	pids_of_children(KTHREADD, &tids);
	if (!tids.count)
		pids_of_descendants(KTHREADD, &tids);
	for_each_item(partition, spec) {
		auto_free char *emulator =
			must_format("%s/emulator", partition->adoption.origin ?: "");

		if (partition_is_for_vcpus(partition) && !partition->dormant)
			hierarchy_threads(look->hierarchy, emulator, &tids);
	}
	for_each_item(tid, &tids) {
		/* The kernel takes no other policy for its migration threads. */
		if (id_set_has(&look->settled, *tid) || !read_living(*tid, &task, now) ||
		    starts_with(task.name, "migration/"))
			continue;
		const struct partition *partition = partition_ruling(spec, &task);

		if (partition)
			add_kernel_thread(look, &task, now, partition);
	}
}

static void assign(struct look *look, struct thread_placement *placement)
{
	auto_free char *home = kernel_cgroup(placement->partition);

	rules_assign(placement->partition, &look->survey->ranks, &placement->threads);
	for_each_item(thread, &placement->threads) {
		bool may_be_outside = thread->task.kernel && !thread->stays;
		auto_free char *cgroup = may_be_outside ? cgroup_of_task(thread->task.tid) : NULL;
		bool joins = cgroup && !partition_contains(placement->partition, cgroup);

		note_change(look, thread, joins ? home : NULL, false);
	}
}

/* Those that no rule concerns any more. */

static void free_thread(struct look *look, pid_t tid)
{
	auto_ruled_threads struct ruled_threads one = {0};
	auto_cpus cpus_t *now = cpus_new();
	struct task task;

	if (id_set_has(&look->settled, tid) || !read_living(tid, &task, now))
		return;
	id_set_add(&look->settled, tid);
	auto_free char *cgroup = cgroup_of_task(tid);

	if (!cgroup || (task.kernel && !ruling_of(look, &task) && !was_brought_in(look, cgroup)))
		return;
	auto_cpus cpus_t *allowed = allowed_in(look, cgroup);
	struct ruled_thread *thread = ruled_threads_add(&one, &task, NULL, now, allowed);
	bool leaves = task.kernel && was_brought_in(look, cgroup);
	bool has_housekeeping = hierarchy_has(look->hierarchy, GROUP_HOUSEKEEPING);

	thread->cpus = cpus_copy(allowed);
	if (task.kernel)
		thread->stays = !leaves && !journal_confines(look->recorded, cgroup);
	else
		thread->stays = has_pinned_itself(look, &task, now, allowed);
	note_change(look, thread, leaves ? (has_housekeeping ? GROUP_HOUSEKEEPING : "") : NULL,
		    true);
}

/* The members of a partition that had rules may have inherited from those in the journal. */
static void free_the_rest(struct look *look)
{
	auto_cgroup_tree struct cgroup_tree tree = {0};
	auto_pids struct pids tids = {0};

	for_each_item(ruling, &look->rulings)
		if (ruling == rulings_find(&look->rulings, ruling->task))
			*LIST_ADD(&tids) = ruling->task.tid;
	for_each_item(group, &look->recorded->groups) {
		if (!look->rulings.count || !journal_confines(look->recorded, *group))
			continue;
		cgroup_tree_free(&tree);
		cgroup_tree_read_below(look->hierarchy, *group, &tree);
		threads_below(look->hierarchy, &tree, *group, &tids);
	}
	for_each_item(tid, &tids)
		free_thread(look, *tid);
}

void thread_survey_take(const struct hierarchy *hierarchy, const struct records *records,
			const struct journal_state *recorded, const struct spec *spec,
			struct thread_survey *survey)
{
	CLEANUP(look_free) struct look look = {hierarchy, recorded, .survey = survey};
	auto_cpus cpus_t *cpus = cpus_new();

	*survey = (struct thread_survey){.knows_pins = records != NULL};
	if (records)
		rulings_load(records, &look.rulings);
	if (!look.rulings.count && !spec_has_rules(spec))
		return;
	list_gifts(&look);
	spec_copy(&survey->spec, spec);
	for_each_item(partition, spec)
		if (partition->rules.count)
			cpus_add_all(cpus, partition->cpus);
	cpu_ranks_read("", cpus, &survey->ranks);
	for_each_item(partition, &survey->spec)
		if (partition->rules.count && !partition->dormant)
			add_placement(&look, partition);
	if (spec_has_kernel_rules(spec))
		add_kernel_threads(&look);
	for_each_item(placement, &survey->placements)
		assign(&look, placement);
	free_the_rest(&look);
}

const struct thread_placement *thread_survey_find(const struct thread_survey *survey,
						  const char *name)
{
	for_each_item(placement, &survey->placements)
		if (same_text(placement->partition->name, name))
			return placement;
	return NULL;
}

void thread_survey_free(struct thread_survey *survey)
{
	for_each_item(placement, &survey->placements)
		ruled_threads_free(&placement->threads);
	free(survey->placements.items);
	for_each_item(change, &survey->changes) {
		ruling_free(&change->ruling);
		hwloc_bitmap_free(change->seen);
		free(change->cgroup);
	}
	free(survey->changes.items);
	id_set_free(&survey->lagging_irqs);
	cpu_ranks_free(&survey->ranks);
	spec_free(&survey->spec);
	*survey = (struct thread_survey){0};
}
