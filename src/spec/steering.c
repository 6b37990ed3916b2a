#include "spec/steering.h"

#include "base/text.h"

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
		      const struct irqs *irqs, struct notes *warnings, struct error *error)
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
	notes_add(warnings, "no IRQ matches '%s' yet; /proc/interrupts lists their names.", word);
	return 0;
}

int steering_check(const struct spec *spec, const struct irqs *irqs, struct notes *warnings,
		   struct error *error)
{
	for_each_item(partition, spec)
		for_each_item(word, &partition->irqs)
			if (check_word(spec, partition, *word, irqs, warnings, error) < 0)
				return spec_blame(spec, partition, KEY_IRQS, error);
	return 0;
}
