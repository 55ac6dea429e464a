#include "engine/managed_frames.h"

#include "engine/native_role.h"
#include "engine/wall_frames.h"
#include "profile/frame.h"

enum {
	MANAGED_CONTEXT = 7 << 1 /* the place cache's context of no space, in a mode that does not exist */
};

bool managed_place_function(struct worker *worker, uint64_t word, uint32_t *frame)
{
	struct cached_place *place = worker_place_slot(worker, MANAGED_CONTEXT, RUNTIME_ADDRESS(word));

	if (place->address != word || place->context != MANAGED_CONTEXT) {
		const struct managed_function *function = managed_function_at(
			timeline_managed_functions(worker->timeline), managed_value(word));

		if (!function)
			return false;

		struct frame_key key = { function->object, NULL, managed_value(word), PERF_RECORD_MISC_USER,
					 .executable = true };

		*place = (struct cached_place){ word, FOREVER, MANAGED_CONTEXT, worker_intern(worker, &key) };
	}
	*frame = place->frame;
	return *frame != NO_ID;
}

uint32_t managed_doubt_frame(struct worker *worker, uint32_t frame)
{
	if (frame == NO_ID)
		return frame;

	struct frame_key key = *worker_frame_key(worker, frame);

	if (!key.jit || !key.jit->is_observed)
		return frame;
	key.offset += key.jit->range.start;
	key.jit = NULL;
	key.has_jit_names = true;
	return worker_intern(worker, &key);
}

uint32_t managed_place_sampled_(struct worker *worker, const struct sample *sample, uint32_t frame)
{
	uint32_t label = wall_place_label(worker, sample);

	if (label != NO_ID)
		return label;
	if (managed_flags(sample) & MANAGED_UNVERIFIED)
		return managed_doubt_frame(worker, frame);
	if (!(managed_flags(sample) & MANAGED_NAMES_LEAF) || sample->mode != PERF_RECORD_MISC_USER)
		return frame;
	for (uint32_t i = 1, named; i < sample->managed.count; i++) {
		uint64_t word = words_get(sample->managed, i);

		if (managed_tag(word) == MANAGED_FUNCTION)
			return managed_place_function(worker, word, &named) ? named : frame;
	}
	return frame;
}

static struct error *decide_use(struct worker *worker, const struct frame_key *key, enum frame_use *use)
{
	CLEANUP(binary_release) struct binary *binary = NULL;
	struct native_function function;

	*use = key->jit && runtime_is_trampoline(key->jit->name) ? USE_DISPATCH : USE_PLAIN;
	if (key->jit || !key->object || key->object->kind != OBJECT_BINARY ||
	    key->mode != PERF_RECORD_MISC_USER)
		return NULL;
	TRY(binaries_acquire(worker->binaries, key->object, &binary));
	TRY(native_function_at(binary, key->object, FILE_OFFSET(key->offset - key->is_return), &function));
	if (function.role == ROLE_LOOP || function.role == ROLE_DISPATCH)
		*use = function.role == ROLE_LOOP ? USE_LOOP : USE_DISPATCH;
	else if (function.runtime && function.runtime->functions[ROLE_LOOP])
		*use = function.is_named ? USE_INTERPRETER : USE_NAMELESS;
	return NULL;
}

struct error *managed_use_of(struct worker *worker, uint32_t frame, enum frame_use *use)
{
	TRY_ALLOC(frame != NO_ID &&
		  (frame < worker->managed.uses.count || vector_resize(&worker->managed.uses, frame + 1)));
	*use = worker->managed.uses.items[frame];
	if (*use == USE_UNDECIDED)
		TRY(decide_use(worker, worker_frame_key(worker, frame), use));
	worker->managed.uses.items[frame] = *use;
	return NULL;
}
