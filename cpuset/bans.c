#include "cpuset/bans.h"

#include "base/alloc.h"
#include "machine/irqbalance.h"

/* It takes numbers with spaces between them. */
static char *ban_irqs_command(const char *bans)
{
	auto_id_set struct id_set irqs = {0};
	auto_notes struct notes words = {0};

	id_set_add_list(&irqs, bans_irq_list(bans));
	notes_add(&words, "settings ban irqs");
	for_each_id(irq, &irqs)
		notes_add(&words, "%d", irq);
	if (words.count == 1)
		notes_add(&words, "NONE");
	return notes_join(&words, " ");
}

static char *ban_cpus_command(const char *bans)
{
	auto_cpus cpus_t *cpus = bans_cpus(bans);
	auto_free char *list = cpus_to_list(cpus);

	return must_format("settings cpus %s", *list ? list : "NULL");
}

static int tell(pid_t pid, const char *command, struct error *error)
{
	auto_free char *reply = irqbalance_request(pid, command, error);

	return reply ? 0 : -1;
}

/* Nothing can be read back: irqbalance shows a ban only after its next scan. */
int bans_apply(const struct change *change, const struct step *step, struct error *error)
{
	pid_t pid = (pid_t)strtol(step->file, NULL, 10);
	auto_free char *cpus_command = ban_cpus_command(step->value);
	auto_free char *irqs_command = ban_irqs_command(step->value);

	journal_add(change->journal, RECORD_BAN, step->file, step->original, BANS_UNKNOWN);
	if (change_commit(change, error) < 0)
		return -1;
	int status = tell(pid, cpus_command, error);

	if (status == 0)
		status = tell(pid, irqs_command, error);
	if (status < 0)
		return error->code == ECONNREFUSED ? 0 : -1;
	journal_add(change->journal, RECORD_BAN, step->file, step->original, step->value);
	change->outcome->settings++;
	notes_add(&change->outcome->changes, "irqbalance: %s", cpus_command);
	return change_commit(change, error);
}
