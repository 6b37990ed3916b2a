#include "machine/devices.h"
#include "spec/file.h"
#include "spec/rules.h"
#include "spec/steering.h"
#include "unit.h"

#define EACH "[threads hot]\nmatch = hot*\ncpus = each\nfifo = 80\n"

/* A partition of CPUs 4-7, which are two cores. */
struct scene {
	struct spec spec;
	struct cpu_ranks ranks;
	struct ruled_threads threads;
};

static void scene_start(struct scene *scene, const char *rules)
{
	auto_free char *text = must_format("[partition a]\n%s", rules);
	struct error error;

	*scene = (struct scene){.ranks = {cpus_from_list("0-7"), cpus_from_list("5,7")}};
	assert_int_equal(spec_parse("f", text, strlen(text), &scene->spec, &error), 0);
	scene->spec.items->cpus = cpus_from_list("4-7");
}

static void scene_free(struct scene *scene)
{
	spec_free(&scene->spec);
	cpu_ranks_free(&scene->ranks);
	ruled_threads_free(&scene->threads);
}
#define auto_scene CLEANUP(scene_free)

/* Each is younger than the last. */
static struct ruled_thread *add(struct scene *scene, const char *name, const char *list)
{
	const struct partition *partition = scene->spec.items;
	struct task task = {.tid = (pid_t)scene->threads.count + 1};
	auto_cpus cpus_t *now = cpus_from_list(list);

	snprintf(task.name, sizeof(task.name), "%s", name);
	return ruled_threads_add(&scene->threads, &task, rule_for(partition, &task), now,
				 partition->cpus);
}

static void assert_assigned(struct scene *scene, const char *expected)
{
	auto_strings struct strings words = {0};

	rules_assign(scene->spec.items, &scene->ranks, &scene->threads);
	for_each_item(thread, &scene->threads)
		*LIST_ADD(&words) =
			must_format("%s %s/%d%s", thread->task.name, CPUS_TEXT(thread->cpus),
				    thread->fifo, thread->is_surplus ? "!" : "");
	auto_free char *text = strings_join(&words, "; ");

	assert_string_equal(text, expected);
}

TEST(hot_threads_get_a_core_each_and_the_rest_what_is_left)
{
	auto_scene struct scene scene;

	scene_start(&scene, EACH);
	add(&scene, "main", "4-7");
	add(&scene, "hot1", "4-7");
	add(&scene, "hot2", "4-7");
	assert_assigned(&scene, "hot1 6/80; hot2 4/80; main 5,7/0");
}

TEST(a_thread_keeps_its_cpu_and_its_heir_does_not)
{
	auto_scene struct scene scene;

	scene_start(&scene, "[threads first]\nmatch = heir\ncpus = each\n" EACH);
	add(&scene, "hot", "5");
	add(&scene, "heir", "5");
	assert_assigned(&scene, "heir 6/0; hot 5/80");
}

TEST(the_first_rule_applies_and_a_list_is_taken_even_while_empty)
{
	auto_scene struct scene scene;

	scene_start(&scene,
		    "[threads a]\nmatch = hot-log\n[threads b]\nmatch = none\ncpus = 6-7\n" EACH);
	add(&scene, "hot-log", "4-7");
	add(&scene, "hot", "4-7");
	assert_assigned(&scene, "hot-log 5/0; hot 4/80");
}

TEST(no_two_threads_of_a_rule_have_a_priority_on_one_cpu)
{
	auto_scene struct scene scene;

	scene_start(&scene, "[threads a]\nmatch = listed\ncpus = 4\nfifo = 9\n" EACH);
	add(&scene, "listed", "4-7");
	add(&scene, "listed", "4-7");
	add(&scene, "hot-own", "7")->stays = true;
	add(&scene, "hot-same", "7")->stays = true;
	assert_assigned(&scene, "listed 4/9; listed 4/0!; hot-own 7/80; hot-same 7/0!");
}

TEST(with_no_cpu_left_the_rest_go_beneath_the_lowest_priority)
{
	auto_scene struct scene scene;

	scene_start(&scene, "[threads a]\nmatch = low\ncpus = 4-5\nfifo = 9\n" EACH);
	add(&scene, "main", "4-7");
	add(&scene, "low", "4-7");
	for (int i = 0; i < 3; i++)
		add(&scene, "hot", "4-7");
	assert_assigned(&scene, "low 4-5/9; hot 6/80; hot 7/80; hot 4-5/0!; main 4-5/0");
}

static void check_assignment(const struct ruled_threads *threads)
{
	auto_cpus cpus_t *owned = cpus_new();

	for_each_item(thread, threads) {
		assert_true(!cpus_empty(thread->cpus) &&
			    cpus_within(thread->cpus, thread->allowed));
		assert_true(!thread->stays || cpus_equal(thread->cpus, thread->now));
		if (!thread->rule || !thread->rule->each || thread->is_surplus || thread->stays)
			continue;
		assert_true(cpus_count(thread->cpus) == 1 && !cpus_overlap(thread->cpus, owned));
		cpus_add_all(owned, thread->cpus);
	}
}

TEST(random_threads_never_share_an_own_cpu_and_then_stay_where_they_are)
{
	static const char *const names[] = {"hot", "hot", "warm", "listed", "main"};
	static const char *const lists[] = {"4-7", "4-7", "4", "5", "6", "7", "5-6"};
	uint64_t seed = 1;

	for (int round = 0; round < 3000; round++) {
		auto_ruled_threads struct ruled_threads again = {0};
		auto_scene struct scene scene;

		scene_start(&scene,
			    round % 2 ? EACH "[threads w]\nmatch = warm\ncpus = each\n"
				      : "[threads l]\nmatch = listed\ncpus = 5\nfifo = 1\n" EACH);
		for (uint64_t count = random_below(&seed, 8); count > 0; count--) {
			const char *name = names[random_below(&seed, COUNT_OF(names))];

			add(&scene, name, lists[random_below(&seed, COUNT_OF(lists))])->stays =
				!random_below(&seed, 6);
		}
		rules_assign(scene.spec.items, &scene.ranks, &scene.threads);
		check_assignment(&scene.threads);
		for_each_item(thread, &scene.threads)
			ruled_threads_add(&again, &thread->task, thread->rule, thread->cpus,
					  thread->allowed)
				->stays = thread->stays;
		rules_assign(scene.spec.items, &scene.ranks, &again);
		for_each_item(thread, &again) {
			assert_true(cpus_equal(thread->cpus, thread->now));
			assert_int_equal(thread->fifo,
					 scene.threads.items[thread - again.items].fifo);
		}
	}
}

static void link_to(const char *root, const char *name, const char *target)
{
	auto_free char *path = must_format("%s/%s", root, name);

	scratch_put(root, name, "");
	assert_true(unlink(path) == 0 && symlink(target, path) == 0);
}

TEST(a_bond_stands_for_its_cards_whose_irqs_are_spread_and_meet_the_rules_last)
{
	auto_scratch char *root = scratch_new();
	auto_strings struct strings steered = {0};
	auto_irqs struct irqs irqs = {0};
	auto_scene struct scene scene;

	scratch_put(root, "sys/devices/card/local_cpulist", "4-7");
	scratch_put(root, "sys/devices/card/numa_node", "1");
	scratch_put(root, "sys/devices/card/virtio0/net/eth0/flags", "");
	link_to(root, "sys/class/net/eth0", "../../devices/card/virtio0/net/eth0");
	link_to(root, "sys/class/net/bond0/lower_eth0", "../eth0");
	for (int number = 30; number < 37; number++) {
		auto_free char *file = must_format("sys/devices/card/msi_irqs/%d", number);

		if (number > 31)
			scratch_put(root, file, "msix");
		*LIST_ADD(&irqs) =
			(struct irq){number, cpus_new(), .name = must_format("q%d", number)};
	}
	assert_int_equal(device_node(root, "bond0"), 1);
	assert_false(device_exists(root, "../net/eth0"));
	scene_start(&scene, "irqs = bond0, q31\n[threads t]\nmatch = a\ncpus = 5\n");
	steering_find_devices(root, &scene.spec, &irqs);
	for_each_item(irq, &irqs) {
		auto_cpus cpus_t *cpus =
			partition_steering(&scene.spec, irq)
				? steering_cpus(&scene.spec, &irqs, irq, &scene.ranks)
				: cpus_new();

		*LIST_ADD(&steered) = cpus_to_list(cpus);
	}
	auto_free char *text = strings_join(&steered, ";");

	assert_string_equal(text, ";4-7;7;4;6;5;7");
}

RUN_TESTS(CASE(hot_threads_get_a_core_each_and_the_rest_what_is_left),
	  CASE(a_thread_keeps_its_cpu_and_its_heir_does_not),
	  CASE(the_first_rule_applies_and_a_list_is_taken_even_while_empty),
	  CASE(no_two_threads_of_a_rule_have_a_priority_on_one_cpu),
	  CASE(with_no_cpu_left_the_rest_go_beneath_the_lowest_priority),
	  CASE(random_threads_never_share_an_own_cpu_and_then_stay_where_they_are),
	  CASE(a_bond_stands_for_its_cards_whose_irqs_are_spread_and_meet_the_rules_last))
