/*
 * Among a thousand busy threads, a recorder of equal priority gets too little time to empty its ring buffers,
 * however large they are. So it records at the best nice value that it may take.
 */
#pragma once

#include <stdbool.h>

/*
 * This affects the calling thread and those that it starts, so call it after the target was forked. A nice
 * value that the user chose is kept. Returns whether priority_restore() has anything to do.
 */
bool priority_raise(void);

void priority_restore(void);

/* Makes the calling thread preempt others when it wakes, from Linux 6.12. It gets no more time for that. */
void priority_shorten_slice(void);

/*
 * Pins the calling thread to a CPU, and lets it preempt others there when it wakes. Returns true if that is
 * certain, since it has become a real-time thread.
 */
bool priority_preempt_on(unsigned cpu);
