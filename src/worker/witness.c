#include "worker/witness.h"

#include "worker/child.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#define STOP_CHECK_MS 20

static _Noreturn void answer_queries(int channel)
{
	int number;

	prctl(PR_SET_NAME, "qc-witness");
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* Whoever waits for the end of one of our pipes must not wait for the witness. */
	dup2(channel, STDIN_FILENO);
	closefrom(STDIN_FILENO + 1);
	while (recv(STDIN_FILENO, &number, sizeof(number), 0) == sizeof(number)) {
		sigset_t asked;

		sigemptyset(&asked);
		sigaddset(&asked, number);
		bool seen = sigtimedwait(&asked, NULL, &(struct timespec){0}) == number;

		send(STDIN_FILENO, &seen, sizeof(seen), MSG_NOSIGNAL);
	}
	_exit(0);
}

int witness_start(struct witness *witness, bool in_our_group, struct error *error)
{
	int ends[2];
	pid_t pid = child_fork_connected(SOCK_SEQPACKET, ends);

	if (pid < 0)
		return fail_errno(error, "cannot start a process");
	if (pid == 0)
		answer_queries(ends[1]);
	if (!in_our_group)
		setpgid(pid, pid);
	*witness = (struct witness){pid, ends[0]};
	return 0;
}

bool witness_saw(const struct witness *witness, int number)
{
	struct pollfd answer = {.fd = witness->channel, .events = POLLIN};
	bool seen = false;
	bool woken = false;

	if (send(witness->channel, &number, sizeof(number), MSG_NOSIGNAL) < 0)
		return false;
	/* SIGSTOP may have gone to the group, and SIGCONT only to us. */
	while (poll(&answer, 1, STOP_CHECK_MS) <= 0) {
		if (!child_stop_signal(witness->pid))
			continue;
		kill(witness->pid, SIGCONT);
		woken = true;
	}
	recv(witness->channel, &seen, sizeof(seen), 0);
	if (woken && number == SIGCONT)
		return false; /* it saw ours */
	if (woken)
		witness_saw(witness, SIGCONT);
	return seen;
}

void witness_end(struct witness *witness)
{
	if (!witness->pid)
		return;
	if (!child_has_ended(witness->pid))
		kill(witness->pid, SIGKILL);
	child_wait(witness->pid);
	close(witness->channel);
	witness->pid = 0;
}
