/*
 * A sample of a thread that is blocked, taken without stopping it. /proc has its stack pointer, its place and
 * the arguments of its system call. The other registers are given as 0; see unwind/lost_frame_pointer.h.
 */
#pragma once

#include "format/wall.h"
#include "record/counters/counters.h"

/* The kernel's own samples never have this period. */
#define BLOCKED_THREAD_PERIOD 0

enum {
	SYSTEM_CALL_ARGUMENTS = 6,
	NO_SYSTEM_CALL = -1
};

struct blocked_thread {
	int32_t pid, tid;
	uint64_t time;
	uint32_t cpu;

	/* blocked_thread_read() fills in the rest. */
	int64_t call;
	uint64_t arguments[SYSTEM_CALL_ARGUMENTS];
	uint64_t sp, ip;
};

/* Returns 0; -EAGAIN if the thread is running or runnable; or another negative errno. */
int blocked_thread_read(struct blocked_thread *thread);

/* On a machine of 64 bits, such a program has other system calls. Its addresses give it away. */
static inline bool blocked_thread_is_32_bit(const struct blocked_thread *thread)
{
	return !((thread->sp | thread->ip) >> 32);
}

/*
 * Appends a sample of the event with that attr and id, laid out as the kernel would. It has a stack unless
 * the thread's `ip` is 0. `wall` may be NULL.
 */
void blocked_thread_encode(struct buffer *out, const struct perf_event_attr *attr, uint64_t id,
			   const struct blocked_thread *thread, const struct wall_sample *wall);

/* Reads the start of /proc/PID/task/TID/NAME as a text. Returns its length, or a negative errno. */
int thread_file_read(int32_t pid, int32_t tid, const char *name, char *text, size_t size);

/* The letter that ps shows as a thread's state; 0 if the thread is gone, and '?' if that cannot be read. */
char thread_state_letter(int32_t pid, int32_t tid);
