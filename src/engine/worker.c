#include "engine/worker.h"

void worker_fill_place(struct worker *worker, const struct viewpoint *from, struct runtime_address at,
		       bool is_return, struct cached_place *place)
{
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

	uint32_t frame = interner_add(&worker->keys, &key, sizeof(key));

	worker->failed |= frame == NO_ID;
	*place = (struct cached_place){ at.value, found.valid, place_context(*from, is_return), frame };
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
	direct_call_cache_free(&worker->calls);
	frame_pointer_cache_free(&worker->frame_pointers);
	interner_free(&worker->keys);
	vector_free(&worker->frames);
	vector_free(&worker->frame_ids);
	free(worker);
}
