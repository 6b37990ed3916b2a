#include "base/interrupt.h"

#include <signal.h>

static volatile sig_atomic_t count;

static void note_interrupt(int number)
{
	(void)number;
	count++;
}

static bool is_under_nohup(void)
{
	struct sigaction hangup;

	sigaction(SIGHUP, NULL, &hangup);
	return hangup.sa_handler == SIG_IGN;
}

void interrupts_catch(void)
{
	struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = SA_RESTART};

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	if (!is_under_nohup())
		sigaction(SIGHUP, &action, NULL);
}

int interrupts_count(void)
{
	return count;
}

bool interrupted(void)
{
	return count > 0;
}
