#include "spec/steering.h"

#include "base/text.h"
#include "machine/devices.h"
#include "spec/rules.h"

void steering_find_devices(const char *root, const struct spec *spec, struct irqs *irqs)
{
	for_each_item(partition, spec)
		for_each_item(word, &partition->irqs)
			device_mark_irqs(root, *word, irqs);
}

const struct partition *partition_steering(const struct spec *spec, const struct irq *irq)
{
	for_each_item(partition, spec)
		for_each_item(word, &partition->irqs)
			if (!partition->dormant && irq_matches(irq, *word))
				return partition;
	return NULL;
}

bool partition_numbers_irq(const struct partition *partition, const struct irq *irq)
{
	for_each_item(word, &partition->irqs)
		if (text_is_number(*word) && irq_matches(irq, *word))
			return true;
	return false;
}

static int check_word(const struct spec *spec, const struct partition *partition, const char *word,
		      const struct irqs *irqs, struct strings *warnings, struct error *error)
{
	bool found = false;

	for_each_item(irq, irqs) {
		if (!irq_matches(irq, word))
			continue;
		const struct partition *first = partition_steering(spec, irq);

		found = true;
		if (first && first != partition && !partition->dormant)
			return fail_input(
				error,
				"partition %s asks for IRQ %d (%s) too. Give it to one of "
				"them.",
				first->name, irq->number, irq->name);
	}
	if (found)
		return 0;
	if (text_is_number(word))
		return fail_input(error, "there is no IRQ %.20s. /proc/interrupts lists them.",
				  word);
	/* A network card has no queues until its link is up. */
	strings_add(warnings, "no IRQ matches '%s' yet; /proc/interrupts lists their names.", word);
	return 0;
}

int steering_check(const struct spec *spec, const struct irqs *irqs, struct strings *warnings,
		   struct error *error)
{
	for_each_item(partition, spec)
		for_each_item(word, &partition->irqs)
			if (check_word(spec, partition, *word, irqs, warnings, error) < 0)
				return spec_blame(spec, partition, "irqs", error);
	return 0;
}

static bool is_spread(const struct spec *spec, const struct partition *partition,
		      const struct irq *irq)
{
	if (!irq->devices.count || partition_steering(spec, irq) != partition)
		return false;
	for_each_item(word, &partition->irqs)
		if (strings_have(&irq->devices, *word))
			return true;
	return false;
}

cpus_t *steering_cpus(const struct spec *spec, const struct irqs *irqs, const struct irq *irq,
		      const struct cpu_ranks *ranks)
{
	const struct partition *partition = partition_steering(spec, irq);

	if (!is_spread(spec, partition, irq) || !cpus_overlap(partition->cpus, ranks->online))
		return cpus_copy(partition->cpus);
	auto_cpus cpus_t *usable = cpus_common(partition->cpus, ranks->online);
	auto_cpus cpus_t *listed = rules_listed_cpus(partition);
	auto_cpus cpus_t *left = cpus_copy(usable);
	int turn = 0;
	int cpu = -1;

	for_each_item(other, irqs)
		turn += other->number < irq->number && is_spread(spec, partition, other);
	/* They take the CPUs in the order opposite to the rules', and so meet those last. */
	for (int count = 0; count <= turn % cpus_count(usable); count++) {
		auto_cpus cpus_t *unlisted = cpus_without(left, listed);

		cpu = cpu_ranks_last(ranks, cpus_empty(unlisted) ? left : unlisted);
		hwloc_bitmap_clr(left, (unsigned)cpu);
	}
	return cpus_only(cpu);
}
