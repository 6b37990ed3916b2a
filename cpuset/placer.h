/*
 * The placer: one detached process, for as long as the spec in force has thread rules, a container
 * or a virtual machine. It sleeps until the kernel tells of a thread or a program that concerns
 * those, and then puts that in its place. It is started as a reaper is.
 */
#pragma once

#define PLACER_NAME "qc-placer"

/* Its whole life. Its input is the lock on PLACER_LOCK. */
void placer_main(void);
