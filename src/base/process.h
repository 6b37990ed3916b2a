/* The processes that we start: the one way to start a helper, and how any child has ended. */
#pragma once

#include "base/error.h"

#include <signal.h>
#include <sys/wait.h>

struct helper_options {
	const char *what;    /* for "cannot start ..."; NULL for "a process" */
	const char *name;    /* that ps shows; NULL to keep ours */
	bool own_group;	     /* so Ctrl-C is left to us */
	bool blocks_signals; /* all of them */
	bool adopts_orphans;
	/* By SIGKILL. One that must clear up instead sees its channel close. */
	bool dies_with_us;
	/* Out of our session and family. Its pid is then that of a go-between, which has ended. */
	bool detached;
};

/* A forked process and a channel of messages to it, as either side sees them. */
struct helper {
	pid_t pid;   /* 0 while there is none, and in the helper itself */
	int channel; /* it closes at exec */
};

/* Returns twice, as fork does: with 0 in the helper. After a failure there is nothing to end. */
pid_t helper_fork(struct helper *helper, struct helper_options options, struct error *error);
/*
 * In the helper: closes the descriptors from first up, but for its channel and kept, which may be
 * -1. Whoever waits for one of ours to close, as the reaper does, must not wait for the helper.
 */
void helper_close_inherited(const struct helper *helper, int first, int kept);

/* Either side may send, and need not care whether the other is still there. size may be 0. */
void helper_send(const struct helper *helper, const void *data, size_t size);
void helper_send_error(const struct helper *helper, const struct error *error);
/* Waits. 1 for a message of that size, -1 for an error, and 0 if the other side has gone. */
int helper_receive(const struct helper *helper, void *data, size_t size, struct error *error);
/* Fails if the next message is an error, which it leaves there. It never waits. */
int helper_check(const struct helper *helper, struct error *error);

/* Each does nothing if there is no helper. The first hangs up, and gives the wait status. */
int helper_end(struct helper *helper);
void helper_kill(struct helper *helper);

/*
 * Runs a program from the PATH, with no shell. Gives its status as a shell would, and what it wrote
 * to either stream in *output. It fails if the program cannot start, or takes too long.
 */
int command_output(const char *const *argv, int64_t patience_ns, char **output,
		   struct error *error);

/* Default signal handling, as a program expects to find it. Only mask, if any, is blocked. */
void child_reset_signals(const sigset_t *mask);
/* Gives the wait status. */
int child_wait(pid_t pid);
/* Whether it has ended. It stays a zombie, with its final counts. */
bool child_has_ended(pid_t pid);
/* The signal that it is stopped by, or 0. */
int child_stop_signal(pid_t pid);
/* A descriptor to poll and read for SIGCHLD, which must be blocked. */
int child_signal_fd(void);
/* Whether we have a child at all, running or ended. */
bool child_any(void);

/* "exited with status 3", or "was killed by signal 9 (Killed)". */
char *child_describe_end(int status);
/*
 * If SIGINT killed the child, it kills us too: only then does a shell leave its loop or script.
 * For other signals, callers rely on our exiting with 128 + N.
 */
void child_share_interrupt(int status);
/* As a shell's $? would be. */
int child_shell_status(int status);
