/*
 * Among a thousand busy threads, a recorder of equal priority gets too little time to empty its ring buffers,
 * however large they are. So it records at the best nice value that it may take.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

/*
 * This affects the calling thread and those that it starts, so call it after the target was forked. A nice
 * value that the user chose is kept. Returns whether priority_restore() has anything to do.
 */
bool priority_raise(void);

void priority_restore(void);

/* Makes the calling thread preempt others when it wakes, from Linux 6.12. It gets no more time for that. */
void priority_shorten_slice(void);

/* Returns false if the CPU is offline, or outside this process's cpuset. */
bool priority_pin(pthread_t thread, unsigned cpu);

/* Returns whether that was allowed. The thread then preempts any ordinary one when it wakes. */
bool priority_make_real_time(pthread_t thread);

/* Undoes those two before a wait for the thread, since a real-time thread may never leave its CPU to it. */
void priority_let_run(pthread_t thread);

bool priority_is_real_time(pid_t tid);
