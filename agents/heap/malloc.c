/* The malloc family. A call that is not sampled is passed on by a jump, and leaves no frame behind. */
#include <errno.h>
#include <malloc.h>

#include "agent.h"

/* `call` is the allocator's. The first allocation of a thread is never skipped, and so starts the library. */
#define ALLOCATE(size, call)                                                         \
	(LIKELY(sampler_skips(SITE(), size)) ? (call)                                \
	 : agent_start()		     ? block_allocated(call, size, CALLER()) \
					     : NULL)

static inline size_t product(size_t count, size_t size)
{
	size_t total;

	return __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total;
}

__attribute__((noinline)) static void *sample_malloc(size_t size, uintptr_t return_address,
						     uintptr_t stack_pointer, uintptr_t frame_pointer)
{
	return block_allocated(next.malloc(size), size,
			       &(struct heap_caller){ return_address, stack_pointer, frame_pointer });
}

EXPORTED void *malloc(size_t size)
{
	if (LIKELY(sampler_skips(SITE(), size)))
		return next.malloc(size);

	struct heap_caller caller = *CALLER();

	return sample_malloc(size, caller.return_address, caller.stack_pointer, caller.frame_pointer);
}

__attribute__((noinline)) static void free_tracked(void *block)
{
	block_freed(block);
	next.free(block);
}

EXPORTED void free(void *block)
{
	(block_may_be_tracked(block) ? free_tracked : next.free)(block);
}

EXPORTED void *calloc(size_t count, size_t size)
{
	return ALLOCATE(product(count, size), next.calloc(count, size));
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
	return ALLOCATE(size, next.memalign(alignment, size));
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
	return ALLOCATE(size, next.aligned_alloc(alignment, size));
}

EXPORTED void *valloc(size_t size)
{
	return ALLOCATE(size, next.valloc(size));
}

EXPORTED void *pvalloc(size_t size)
{
	return ALLOCATE(size, next.pvalloc(size));
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
	if (LIKELY(sampler_skips(SITE(), size)))
		return next.posix_memalign(block, alignment, size);

	int error = agent_start() ? next.posix_memalign(block, alignment, size) : ENOMEM;

	if (!error)
		block_allocated(*block, size, CALLER());
	return error;
}

/* This counts as a free and an allocation of the new size. With a size of 0, a NULL is no failure. */
static void *reallocate(void *old, size_t size, bool is_skipped, const struct heap_caller *caller)
{
	uint64_t time = 0;
	struct tracked_block tracked =
		block_may_be_tracked(old) ? block_suspend(old, &time) : (struct tracked_block){ 0 };
	void *block = agent_start() ? next.realloc(old, size) : NULL;

	block_resolve(tracked, time, block || !size);
	return is_skipped ? block : block_allocated(block, size, caller);
}

EXPORTED void *realloc(void *old, size_t size)
{
	bool is_skipped = sampler_skips(SITE(), size);

	if (LIKELY(is_skipped) && !block_may_be_tracked(old))
		return next.realloc(old, size);
	return reallocate(old, size, is_skipped, CALLER());
}

/* libc's own calls the program's realloc, whichever that is. */
EXPORTED void *reallocarray(void *old, size_t count, size_t size)
{
	if (!agent_start())
		return NULL;
	if (has_own_malloc || product(count, size) == SIZE_MAX)
		return next.reallocarray(old, count, size);
	return reallocate(old, count * size, sampler_skips(SITE(), count * size), CALLER());
}
