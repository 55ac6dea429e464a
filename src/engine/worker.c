#include "engine/worker.h"

enum {
	PLACE_CACHE_WAYS = 4
};

/*
 * The hot path looks at one slot, but a place that loses it moves to a neighbour. Returns true if the wanted
 * one was there and is back. Otherwise the slot's own has moved to an empty neighbour, if there is one.
 */
static bool swap_with_neighbour(struct worker *worker, struct cached_place *place, uint64_t address,
				uint32_t context, uint64_t moment)
{
	struct cached_place *empty = NULL, evicted = *place;

	for (size_t way = 1; way < PLACE_CACHE_WAYS; way++) {
		struct cached_place *other = &worker->places[(place - worker->places) ^ way];

		if (other->address == address && other->context == context &&
		    lifetime_holds(other->valid, moment)) {
			*place = *other;
			*other = evicted;
			return true;
		}
		empty = empty || other->address ? empty : other;
	}
	if (empty && (evicted.address != address || evicted.context != context))
		*empty = evicted;
	return false;
}

void worker_fill_place(struct worker *worker, const struct viewpoint *from, struct runtime_address at,
		       bool is_return, struct cached_place *place)
{
	if (swap_with_neighbour(worker, place, at.value, place_context(*from, is_return), from->moment))
		return;

	struct placement found =
		space_place(from->space, RUNTIME_ADDRESS(at.value - is_return), from->moment);
	struct frame_key key = { .offset = at.value, .mode = from->mode, .is_return = is_return };

	if (found.jit) {
		key.object = found.jit->object;
		key.jit = found.jit;
		key.offset = at.value - found.jit->range.start;
		key.executable = true;
	} else if (found.mapping) {
		key.object = found.mapping->object;
		key.offset = mapping_offset(found.mapping, at);
		key.executable = found.mapping->record.executable;
		key.has_jit_names = found.mapping->may_hold_jit && space_has_jit_names(from->space);
	}

	*place = (struct cached_place){ at.value, found.valid, place_context(*from, is_return),
					worker_intern(worker, &key) };
}

uint32_t worker_place_in_any_mode(struct worker *worker, const struct task_state *task, uint64_t moment,
				  struct runtime_address at)
{
	struct viewpoint user = worker_viewpoint(worker, task, PERF_RECORD_MISC_USER, moment);
	struct viewpoint kernel = worker_viewpoint(worker, task, PERF_RECORD_MISC_KERNEL, moment);
	uint32_t frame = worker_place(worker, &user, at, false);
	bool narrow = worker->metadata->arch == ARCH_I386 || worker->metadata->arch == ARCH_ARM;

	/* The kernel's mapping cannot decide this, since old recordings have it start at 0. */
	if (frame == NO_ID || worker_frame_key(worker, frame)->object || !(at.value >> (narrow ? 31 : 63)))
		return frame;
	return worker_place(worker, &kernel, at, false);
}

void worker_forget_places(struct worker *worker)
{
	worker->generation++;
	memset(worker->tasks, 0, sizeof(worker->tasks));
	memset(worker->places, 0, sizeof(worker->places));
}

struct worker *worker_create(void)
{
	struct worker *worker = aligned_alloc(_Alignof(struct worker), sizeof(*worker));

	return worker ? memset(worker, 0, sizeof(*worker)) : NULL;
}

void worker_destroy(struct worker *worker)
{
	if (!worker)
		return;
	unwinder_destroy(worker->unwinder);
	vector_free(&worker->is_code);
	direct_call_cache_free(&worker->calls);
	vector_free(&worker->allocators);
	frame_pointer_cache_free(&worker->frame_pointers);
	interner_free(&worker->keys);
	vector_free(&worker->managed.natives);
	vector_free(&worker->managed.uses);
	vector_free(&worker->frames);
	vector_free(&worker->frame_ids);
	free(worker->block_bytes);
	free(worker);
}
