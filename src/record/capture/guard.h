/*
 * Has the kernel send SIGCONT to a process if sonde dies, however it dies.
 *
 * A breakpoint stops its thread with a SIGSTOP, which sonde intercepts as the tracer. Without a tracer, one
 * that is on its way would stop the process for good. SIGCONT undoes that stop, and discards a pending one.
 *
 * The sender is a pipe whose ends signal when the other is closed. Both are in flight in a socket, so the
 * kernel closes them only after all of sonde's descriptors, and so after the last breakpoint.
 */
#pragma once

#include <sys/types.h>

/* Returns the guard's descriptor, or -1 with errno set. Closing that sends the signal too. */
int guard_open(pid_t pid);

/* Closes the guard without a signal. */
void guard_dismiss(int guard);
