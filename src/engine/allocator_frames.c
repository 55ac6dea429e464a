#include "engine/allocator_frames.h"

#include "engine/function_bounds.h"
#include "engine/managed_frames.h"
#include "runtime/library.h"

enum {
	UNDECIDED,
	OF_PROGRAM,
	OF_ALLOCATOR
};

static struct error *decide(struct worker *worker, const struct frame_key *key, uint8_t *verdict)
{
	/* A new with a placement argument of the program's own is the program's. */
	static const char *const names[] = { "_Zn[wa]m",
					     "_Zn[wa]m.*",
					     "_Zn[wa]m@*",
					     "_Zn[wa]m*St9nothrow_t*",
					     "_Zn[wa]mSt11align_val_t*",
					     "*__rust_*alloc*",
					     "*__rdl_*alloc*",
					     "_ZN5alloc5alloc*",
					     "_ZN*_$LT$alloc..alloc..Global*",
					     "_ZN3std3sys*aligned_malloc*",
					     NULL };
	CLEANUP(binary_release) struct binary *binary = NULL;
	const struct image_symbol *symbol = NULL;
	struct elf_address address;

	*verdict = OF_PROGRAM;
	if (key->jit || !key->object || key->object->kind != OBJECT_BINARY)
		return NULL;
	TRY(binaries_acquire(worker->binaries, key->object, &binary));
	if (image_address_of(binary->image, FILE_OFFSET(key->offset - key->is_return), &address))
		TRY(function_at(binary, key->object, address, &symbol));
	if (symbol && !symbol->nameless && patterns_match(names, symbol->name))
		*verdict = OF_ALLOCATOR;
	return NULL;
}

struct error *allocator_frames_drop(struct worker *worker, struct stack *stack)
{
	uint32_t count = 0;

	for (; count + 1 < stack->depth &&
	       !managed_is_function(worker_frame_key(worker, stack->frames[count + 1]));
	     count++) {
		uint32_t frame = stack->frames[count];

		TRY_ALLOC(frame < worker->allocators.count || vector_resize(&worker->allocators, frame + 1));
		if (worker->allocators.items[frame] == UNDECIDED)
			TRY(decide(worker, worker_frame_key(worker, frame),
				   &worker->allocators.items[frame]));
		if (worker->allocators.items[frame] == OF_PROGRAM)
			break;
	}
	if (!count)
		return NULL;
	stack_remove(stack, 0, count);
	stack->addresses[0] = arch_within_call(worker->metadata->arch, stack->addresses[0]);
	return NULL;
}
