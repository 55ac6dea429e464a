#include "runtime/ruby/thread.h"

#include "runtime/ruby/object.h"

enum {
	MAX_MACHINE_STACK = 1 << 30, /* without a limit, the main thread's would take in its neighbours */
	MAX_LISTED = 20000, /* Ractors, and threads */
	SAME_STACK = 32 << 10,
	MAX_MISSES_SKIPPED = 1024
};

typedef bool memory_reader(struct runtime_memory *memory, uint64_t address, void *bytes, size_t size);

/*
 * Returns whether it is a living thread. Other threads come and go meanwhile, so a failed read is no fault.
 */
static bool read_thread(struct runtime_walk *walk, memory_reader *read, uint64_t address,
			struct ruby_thread *thread)
{
	const struct ruby_layout *layout = walk->layout;
	size_t machine = layout->version.context_machine_stack / 8;
	uint64_t context, words[UINT8_MAX / 8 + 3];
	bool is_alive = ruby_is_pointer(address) &&
			read(&walk->memory, address + layout->version.thread_context, &context, 8) &&
			read(&walk->memory, context, words, 8 * (machine + 3)) &&
			words[CONTEXT_THREAD / 8] == address && words[CONTEXT_STACK / 8];

	walk->memory.failed = false;
	if (!is_alive)
		return false;

	bool is_on_stack =
		words[machine] - walk->stack_pointer <= min_u64(words[machine + 2], MAX_MACHINE_STACK);

	*thread = (struct ruby_thread){ address, context, is_on_stack ? words[machine] : 0 };
	return true;
}

static uint32_t tid_of(struct runtime_walk *walk, uint64_t thread)
{
	const struct ruby_version *version = &((const struct ruby_layout *)walk->layout)->version;

	if (version->thread_tid)
		return memory_u32(&walk->memory, thread + version->thread_tid);

	uint64_t native = memory_u64(&walk->memory, thread + THREAD_NATIVE);

	return native ? memory_u32(&walk->memory, native + version->native_tid) : 0;
}

/* Between two fibers the stack pointer says nothing, but the native thread is still the one that it was. */
static bool is_running_here(struct runtime_walk *walk, const struct ruby_thread *thread)
{
	uint64_t tid = walk->thread->hints[HINT_TID];

	return thread->machine_end || (tid && tid_of(walk, thread->address) == tid);
}

/* Lists are read from their ends, where the newest are. */
static uint64_t previous_node(struct runtime_walk *walk, memory_reader *read, uint64_t node, uint64_t head)
{
	read(&walk->memory, node + LIST_PREVIOUS, &node, sizeof(node));
	walk->memory.failed = false;
	return node == head ? 0 : node;
}

static bool find_lock_holder(struct runtime_walk *walk, struct ruby_thread *thread)
{
	const struct ruby_layout *layout = walk->layout;
	uint64_t head = layout->vm + VM_RACTORS, node = head;

	for (size_t left = MEMORY_MAX_BLOCKS / 16;
	     left && (node = previous_node(walk, memory_read, node, head)); left--) {
		uint64_t context = memory_u64(&walk->memory, node - RACTOR_RUNNING_BEFORE_NODE);

		if (context &&
		    read_thread(walk, memory_read, memory_u64(&walk->memory, context + CONTEXT_THREAD),
				thread) &&
		    is_running_here(walk, thread))
			return true;
	}
	return false;
}

/* It reads past the cache, so that the next walk does not fetch all those threads again. */
static bool search_all_threads(struct runtime_walk *walk, struct ruby_thread *thread)
{
	const struct ruby_layout *layout = walk->layout;
	uint64_t ractors = layout->vm + VM_RACTORS, node = ractors;
	int left = MAX_LISTED;

	while (left-- > 0 && (node = previous_node(walk, memory_read_uncached, node, ractors))) {
		uint64_t threads = node - layout->ractor_node + layout->ractor_threads, next = threads;

		while (left-- > 0 && (next = previous_node(walk, memory_read_uncached, next, threads)))
			if (read_thread(walk, memory_read_uncached, next, thread) && thread->machine_end)
				return true;
	}
	return false;
}

/*
 * A stack that is no Ruby thread's, such as a library's own thread has, is searched for ever more rarely. A
 * thread that is only starting is found as soon as it holds the GVL.
 */
static bool is_search_due(uint64_t misses)
{
	return !(misses & (misses - 1)) || !(misses % MAX_MISSES_SKIPPED);
}

bool ruby_thread_find(struct runtime_walk *walk, struct ruby_thread *thread)
{
	uint64_t *hints = walk->thread->hints;
	bool is_near_miss = walk->stack_pointer - hints[HINT_MISSED_AT] + SAME_STACK < 2ULL * SAME_STACK;
	uint64_t misses = is_near_miss || !hints[HINT_THREAD] ? hints[HINT_MISSES] : 0;

	if (read_thread(walk, memory_read, hints[HINT_THREAD], thread) && is_running_here(walk, thread))
		return true;
	if (find_lock_holder(walk, thread) || (is_search_due(misses) && search_all_threads(walk, thread))) {
		hints[HINT_THREAD] = thread->address;
		hints[HINT_TID] = tid_of(walk, thread->address);
		if (is_near_miss)
			hints[HINT_MISSES] = 0;
		return true;
	}
	hints[HINT_MISSED_AT] = walk->stack_pointer;
	hints[HINT_MISSES] = misses + 1;
	return false;
}

/* A node that is in no list points to itself, or is zero. */
bool ruby_thread_waits_for_lock(struct runtime_walk *walk, const struct ruby_thread *thread)
{
	const struct ruby_version *version = &((const struct ruby_layout *)walk->layout)->version;
	uint64_t node = thread->address + version->thread_ready_node, next = memory_u64(&walk->memory, node);
	size_t mutex_size = walk->arch == ARCH_AARCH64 ? 48 : 40;

	return next && next != node &&
	       !(version->thread_interrupt_lock &&
		 memory_u64(&walk->memory, thread->address + version->thread_interrupt_lock + mutex_size));
}
