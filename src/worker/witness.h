/*
 * A signal does not say whether it was sent to us or to our whole process group. A witness is an
 * idle child that blocks every signal, and can be asked whether it was sent one too.
 */
#pragma once

#include "base/error.h"

struct witness {
	pid_t pid; /* 0 while there is none */
	int channel;
};

/* The caller must have blocked every signal. The witness ends when we do. */
int witness_start(struct witness *witness, bool in_our_group, struct error *error);
/* Whether it holds such a signal, which it then forgets. False if it has been killed. */
bool witness_saw(const struct witness *witness, int number);
void witness_end(struct witness *witness);
