/* The check of what a rule's priority would starve, if its thread never slept. */
#include "base/units.h"
#include "doctor/checks.h"
#include "machine/kernel.h"
#include "machine/systemd_units.h"
#include "spec/program.h"
#include "spec/rules.h"
#include "spec/steering.h"

#define IRQ_THREAD_PRIORITY 50

/* For a program that is not running yet: one thread for each pattern, and a main one. */
static void imagine_threads(const struct partition *partition, struct ruled_threads *threads)
{
	struct task task = {.name = "the main thread"};

	if (!partition->adoption.threads.count && !partition->adoption.vm)
		ruled_threads_add(threads, &task, NULL, partition->cpus, partition->cpus);
	for_each_item(rule, &partition->rules) {
		for_each_item(pattern, &rule->patterns) {
			snprintf(task.name, sizeof(task.name), "%s", *pattern);
			task.tid++;
			if (!rule->kernel)
				ruled_threads_add(threads, &task, rule, partition->cpus,
						  partition->cpus);
		}
	}
}

static void read_threads(const struct partition *partition, struct ruled_threads *threads)
{
	auto_strings struct strings cgroups = {0};
	auto_pids struct pids tids = {0};
	struct hierarchy hierarchy;
	struct error ignored;
	struct task task;

	if (hierarchy_find(&hierarchy, &ignored) < 0)
		return;
	unit_instance_cgroups(&partition->units, &cgroups);
	for_each_item(cgroup, &cgroups)
		unit_threads(*cgroup, &tids);
	if (partition_is_adopted(partition))
		program_threads(partition, &hierarchy, &tids);
	else if (!tids.count)
		partition_threads(partition, &hierarchy, &tids);
	for_each_item(tid, &tids) {
		auto_cpus cpus_t *now = task_affinity(*tid);

		if (now && task_read(*tid, &task) && !task.kernel &&
		    program_wants(partition, &task))
			ruled_threads_add(threads, &task, rule_for(partition, &task), now,
					  partition->cpus);
	}
}

/* The threads that could hold every one of these CPUs against a priority; gives one, or NULL. */
static const struct ruled_thread *find_hog(const struct ruled_threads *threads,
					   const struct ruled_thread *victim, const cpus_t *cpus,
					   int priority)
{
	const struct ruled_thread *first = NULL;
	auto_cpus cpus_t *left = cpus_copy(cpus);

	for_each_item(thread, threads) {
		if (!thread->rule)
			break;
		if (thread == victim || !thread->fifo || thread->fifo < priority ||
		    !cpus_overlap(thread->cpus, left))
			continue;
		auto_cpus cpus_t *both = cpus_common(thread->cpus, left);

		hwloc_bitmap_clr(left, (unsigned)hwloc_bitmap_first(both));
		first = first ?: thread;
	}
	return cpus_empty(left) ? first : NULL;
}

static enum diagnosis starves(struct finding *finding, const struct ruled_thread *hog,
			      const char *victim)
{
	return found(finding,
		     "While %s runs at rule %s's priority of %d, it starves %s on CPU%s %s.",
		     hog->task.name, hog->rule->name, hog->fifo, victim,
		     PLURAL(cpus_count(hog->cpus)), CPUS_TEXT(hog->cpus));
}

static enum diagnosis check_program(const struct partition *partition,
				    const struct ruled_threads *threads, struct finding *finding)
{
	for_each_item(thread, threads) {
		const struct ruled_thread *hog =
			find_hog(threads, thread, thread->cpus, thread->fifo);

		if (!hog)
			continue;
		advise(finding, "Give partition %s a CPU more than its rules take.",
		       partition->name);
		if (!hog->rule->each)
			advise(finding, "Give rule %s 'cpus = each'.", hog->rule->name);
		return starves(finding, hog, thread->task.name);
	}
	return FINE;
}

static int priority_of_kernel_thread(const struct partition *partition, const char *name, int usual)
{
	struct task task = {.kernel = true};

	snprintf(task.name, sizeof(task.name), "%s", name);
	const struct rule *rule = rule_for(partition, &task);

	return rule && rule->fifo ? (int)rule->fifo : usual;
}

/* The thread that does an IRQ's work on a CPU: its own, or else ksoftirqd under load. */
static char *find_worker(const struct doctor_context *context, const struct irq *irq, int cpu,
			 int *priority)
{
	bool is_threaded = kernel_work_is_realtime(context->root) ||
			   kernel_argument(context->kernel, "threadirqs");

	*priority = is_threaded ? IRQ_THREAD_PRIORITY : 0;
	if (is_threaded)
		return must_format("irq/%d-%s", irq->number, irq->name);
	return must_format("ksoftirqd/%d", cpu);
}

static enum diagnosis check_irq_work(const struct doctor_context *context,
				     const struct partition *partition,
				     const struct cpu_ranks *ranks,
				     const struct ruled_threads *threads, struct finding *finding)
{
	const struct spec *spec = context->request->spec;
	auto_irqs struct irqs irqs;

	irqs_read(context->root, &irqs);
	steering_find_devices(context->root, spec, &irqs);
	for_each_item(irq, &irqs) {
		if (!*irq->name || partition_steering(spec, irq) != partition)
			continue;
		auto_cpus cpus_t *cpus = steering_cpus(spec, &irqs, irq, ranks);

		for_each_cpu(cpu, cpus) {
			auto_cpus cpus_t *one = cpus_only(cpu);
			int usual;
			auto_free char *name = find_worker(context, irq, cpu, &usual);
			const struct ruled_thread *hog =
				find_hog(threads, NULL, one,
					 priority_of_kernel_thread(partition, name, usual));

			if (!hog)
				continue;
			auto_free char *victim = must_format("%s, which works for IRQ %d (%s),",
							     name, irq->number, irq->name);

			advise(finding,
			       "Steer the IRQ into a partition of its own, or put that thread "
			       "first "
			       "with a rule of 'kernel = yes', 'match = %s' and a fifo above %d.",
			       usual ? "irq/*" : "ksoftirqd/*", hog->fifo);
			return starves(finding, hog, victim);
		}
	}
	return FINE;
}

static enum diagnosis check_kernel_work(const struct doctor_context *context,
					const struct ruled_threads *threads,
					struct finding *finding)
{
	bool is_preempt_rt = kernel_work_is_realtime(context->root);

	for_each_item(thread, threads) {
		if (!thread->fifo)
			continue;
		if (is_preempt_rt) {
			advise(finding, "On this PREEMPT_RT kernel, leave fifo out for a thread "
					"that never sleeps.");
			return starves(finding, thread, "the kernel's timers and RCU work");
		}
		if (rt_limit_is_off(context->root, thread->cpus)) {
			advise(finding, "Leave fifo out for a thread that never sleeps, or leave "
					"real-time throttling and the fair server on.");
			return starves(finding, thread,
				       "the kernel's workers, for which a disk write or a new "
				       "process may wait,");
		}
	}
	return FINE;
}

static enum diagnosis check_one(const struct doctor_context *context,
				const struct partition *partition, struct finding *finding)
{
	auto_ruled_threads struct ruled_threads threads = {0};
	auto_cpu_ranks struct cpu_ranks ranks;

	cpu_ranks_read(context->root, partition->cpus, &ranks);
	if (!*context->root)
		read_threads(partition, &threads);
	if (!threads.count)
		imagine_threads(partition, &threads);
	/* Where it is up, its threads are where they are to be, or where they have pinned
	 * themselves. */
	for_each_item(thread, &threads)
		thread->stays = context->request->layout.is_up &&
				!cpus_equal(thread->now, partition->cpus) &&
				cpus_within(thread->now, partition->cpus);
	rules_assign(partition, &ranks, &threads);
	if (check_program(partition, &threads, finding) == FOUND)
		return FOUND;
	if (partition->irqs.count &&
	    check_irq_work(context, partition, &ranks, &threads, finding) == FOUND)
		return FOUND;
	return check_kernel_work(context, &threads, finding);
}

enum diagnosis check_priorities(const struct doctor_context *context, struct finding *finding)
{
	const struct spec *spec = context->request->spec;

	if (!spec)
		return FINE;
	for_each_item(partition, spec)
		if (partition->rules.count && cpus_overlap(partition->cpus, context->cpus) &&
		    check_one(context, partition, finding) == FOUND)
			return FOUND;
	return FINE;
}
