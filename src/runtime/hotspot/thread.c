/* Finds the JVM's own record of the sampled thread, at a cost that does not grow with their number. */
#include "runtime/hotspot/frames.h"

enum {
	HINT_SLOT, /* the address of its thread-specific value */
	HINT_THREAD,
	HINT_MISSES
};

enum {
	/* In glibc's struct pthread, the first thread-specific values follow the robust list. */
	FIRST_VALUE = 56,
	VALUE_STRIDE = 16,
	VALUE_COUNT = 32,
	MAX_THREADS = 1 << 14,
	MAX_STACK_SIZE = 1 << 30
};

/* Any thread of the JVM has these fields, also one that runs no Java code. */
static bool has_sampled_stack(struct runtime_walk *walk, uint64_t address, struct java_thread *thread)
{
	const struct vm_structs *vm = &((const struct hotspot_layout *)walk->layout)->vm;

	if (address < MEMORY_BLOCK_SIZE || address % WORD)
		return false;

	uint64_t end = memory_u64(&walk->memory, address + vm->thread.stack_base);
	uint64_t size = memory_u64(&walk->memory, address + vm->thread.stack_size);

	walk->memory.failed = false;
	if (size > MAX_STACK_SIZE || end <= walk->stack_pointer || end - walk->stack_pointer > size)
		return false;
	*thread = (struct java_thread){ address, end };
	return true;
}

static bool has_sampled_tid(struct runtime_walk *walk, uint64_t address)
{
	const struct vm_structs *vm = &((const struct hotspot_layout *)walk->layout)->vm;
	uint64_t os_thread = memory_u64(&walk->memory, address + vm->thread.os_thread);
	int32_t tid = memory_i32(&walk->memory, os_thread + vm->thread.tid);

	walk->memory.failed = false;
	return tid == (walk->thread->inner_tid ?: walk->thread->tid);
}

static bool is_sampled(struct runtime_walk *walk, uint64_t address, struct java_thread *thread)
{
	struct java_thread found;

	if (!has_sampled_stack(walk, address, &found) || !has_sampled_tid(walk, address))
		return false;
	*thread = found;
	return true;
}

/* The JVM clears its value when a thread leaves it, so the value is never stale. */
static bool find_specific(struct runtime_walk *walk, struct java_thread *thread)
{
	uint64_t *slot = &walk->thread->hints[HINT_SLOT], first = walk->thread->robust_list + FIRST_VALUE;

	if (*slot - first < (uint64_t)VALUE_COUNT * VALUE_STRIDE &&
	    has_sampled_stack(walk, memory_u64(&walk->memory, *slot), thread))
		return true;
	for (uint64_t i = 0; walk->thread->robust_list && i < VALUE_COUNT; i++) {
		if (is_sampled(walk, memory_u64(&walk->memory, first + i * VALUE_STRIDE), thread)) {
			*slot = first + i * VALUE_STRIDE;
			return true;
		}
	}
	return false;
}

static void search_list(struct runtime_walk *walk, struct java_thread *thread)
{
	const struct vm_structs *vm = &((const struct hotspot_layout *)walk->layout)->vm;
	struct runtime_memory *memory = &walk->memory;

	if (vm->statics.first_thread != ABSENT) {
		uint64_t address = memory_u64(memory, vm->statics.first_thread);

		for (int left = MAX_THREADS; left && address && !is_sampled(walk, address, thread); left--)
			address = memory_u64(memory, address + vm->thread.next);
	} else if (vm->statics.thread_list != ABSENT) {
		uint64_t list = memory_u64(memory, vm->statics.thread_list);
		uint64_t items = memory_u64(memory, list + vm->thread_list.items);
		uint64_t left = min_u64(memory_u32(memory, list + vm->thread_list.length), MAX_THREADS);

		while (left && !is_sampled(walk, memory_u64(memory, items + (left - 1) * WORD), thread))
			left--;
	}
}

/* Without glibc: Java code has the thread in a register, and the list is searched ever more rarely. */
static void find_elsewhere(struct runtime_walk *walk, struct java_thread *thread)
{
	const struct hotspot_layout *layout = walk->layout;
	uint64_t *hints = walk->thread->hints, in_register = walk_register(walk, layout->thread_register);

	if (!(hotspot_is_generated(layout, walk->program_counter) && is_sampled(walk, in_register, thread)) &&
	    !is_sampled(walk, hints[HINT_THREAD], thread)) {
		hints[HINT_MISSES]++;
		if (!(hints[HINT_MISSES] & (hints[HINT_MISSES] - 1)))
			search_list(walk, thread);
	}
	if (thread->address)
		hints[HINT_MISSES] = 0;
	hints[HINT_THREAD] = thread->address;
}

struct java_thread java_thread_find(struct runtime_walk *walk)
{
	struct java_thread thread = { 0 };

	if (!find_specific(walk, &thread))
		find_elsewhere(walk, &thread);
	walk->memory.failed = false;
	return thread;
}

/* On x86-64, the address is mostly left where the call has put it. */
struct frame_place anchor_read(const struct java_walk *java, uint64_t anchor)
{
	const struct vm_structs *vm = &java->layout->vm;
	struct frame_place place = { memory_u64(java->memory, anchor + vm->anchor.program_counter),
				     memory_u64(java->memory, anchor + vm->anchor.stack_pointer),
				     memory_u64(java->memory, anchor + vm->anchor.frame_pointer) };

	if (place.sp < java->walk->stack_pointer || place.sp >= java->thread.stack_end)
		return (struct frame_place){ 0 };
	place.pc = without_signature(place.pc ?: memory_u64(java->memory, place.sp - WORD));
	return place;
}
