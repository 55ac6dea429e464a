#include "runtime/libc_thread.h"

enum {
	/* glibc's struct pthread is larger than this, and has the head of the robust list within it. */
	MAX_ROBUST_LIST_OFFSET = 1024,
	MAX_TID_DISTANCE = 64, /* and the thread's id shortly before that */
	MUSL_FUTEX_OFFSET = -28, /* in the head; musl sets one only in a thread that locks a robust mutex */
	LIBC_COUNT = 3
};

/* Where struct pthread has the thread's id: in glibc, in musl since 1.2.2, and in earlier musl. */
static const uint16_t x86_64_tid_offsets[LIBC_COUNT] = { 720, 48, 56 };
static const uint16_t aarch64_tid_offsets[LIBC_COUNT] = { 208, 32, 56 };

bool libc_thread_is_outdated(struct runtime_walk *walk)
{
	const struct runtime_thread *thread = walk->thread;

	if (!thread->robust_list || !thread->inner_tid)
		return false;
	for (uint64_t distance = 4; distance <= MAX_TID_DISTANCE; distance += 4)
		if (memory_i32(&walk->memory, thread->robust_list - distance) == thread->inner_tid)
			return false;
	return memory_i32(&walk->memory, thread->robust_list + 8) != MUSL_FUTEX_OFFSET;
}

bool libc_thread_is(struct runtime_walk *walk, uint64_t pthread)
{
	const struct runtime_thread *thread = walk->thread;
	const uint16_t *offsets = walk->arch == ARCH_AARCH64 ? aarch64_tid_offsets : x86_64_tid_offsets;
	bool had_failed = walk->memory.failed, is_same = false;

	if (thread->robust_list)
		return thread->robust_list - pthread < MAX_ROBUST_LIST_OFFSET;
	for (size_t i = 0; pthread && thread->inner_tid && i < LIBC_COUNT && !is_same; i++)
		is_same = memory_i32(&walk->memory, pthread + offsets[i]) == thread->inner_tid;
	walk->memory.failed = had_failed;
	return is_same;
}

/* struct pthread is at the top of a thread's stack. That of the main thread is below the highest stack. */
bool libc_thread_has_on_stack(const struct runtime_walk *walk, uint64_t address)
{
	uint64_t top = walk->thread->robust_list;

	return top && address >= walk->stack_pointer && (top < walk->stack_pointer || address < top);
}
