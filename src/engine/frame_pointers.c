#include "engine/frame_pointers.h"

#include "base/hash.h"
#include "base/sort.h"
#include "engine/stack.h"
#include "format/sample_values.h"

enum {
	AARCH64_ADDRESS_BITS = 48, /* above them is the signature */
	MAX_CACHED_GAPS = 1 << 15,
	FETCH_AHEAD = 8
};

/* Has no padding, so that it can be a key. */
struct gap {
	uint32_t callee; /* a function */
	uint32_t next; /* a frame */
	uint32_t is_main_thread;
};

static struct error *add_record(struct worker *worker, uint32_t frame, enum frame_record *record)
{
	frame_records *records = &worker->frame_pointers.records;

	TRY_ALLOC(frame != NO_ID &&
		  (frame < records->count || vector_resize(records, 2 * (size_t)frame + 1)));
	TRY(frame_record_of(worker, worker_frame_key(worker, frame), record));
	records->items[frame] = *record;
	return NULL;
}

static inline struct error *record_of(struct worker *worker, uint32_t frame, enum frame_record *record)
{
	const frame_records *records = &worker->frame_pointers.records;

	*record = frame < records->count ? records->items[frame] : RECORD_UNCHECKED;
	return LIKELY(*record != RECORD_UNCHECKED) ? NULL : add_record(worker, frame, record);
}

struct placed_frame {
	uint64_t place;
	uint64_t frame;
};

struct error *frame_pointers_prepare(struct worker *worker)
{
	struct frame_pointer_cache *cache = &worker->frame_pointers;
	CLEANUP(vector_cleanup) VECTOR(struct placed_frame) frames = { 0 };
	enum frame_record record;

	for (; cache->prepared_count < interner_count(&worker->keys); cache->prepared_count++) {
		const struct frame_key *key = worker_frame_key(worker, cache->prepared_count);

		if (key->mode != PERF_RECORD_MISC_USER || key->jit || !key->object)
			TRY(record_of(worker, cache->prepared_count, &record));
		else
			TRY_ALLOC(
				vector_push(&frames, (struct placed_frame){ (uint64_t)key->object->id << 32 |
										    (uint32_t)key->offset,
									    cache->prepared_count }));
	}
	TRY_ALLOC(vector_sort_by_key(&frames));
	for (size_t i = 0; i < frames.count; i++) {
		if (i + 2UL * FETCH_AHEAD < frames.count) {
			prefetch(&worker->keys.entries.items[frames.items[i + 2UL * FETCH_AHEAD].frame]);
			prefetch(worker_frame_key(worker, frames.items[i + FETCH_AHEAD].frame));
		}
		TRY(record_of(worker, frames.items[i].frame, &record));
	}
	return NULL;
}

/* With several calls, or none, the line is not known, and the frame stands at the function's start. */
static struct error *make_frame(struct worker *worker, struct function_range owner, struct direct_calls sites,
				uint32_t *frame)
{
	struct frame_key key = { .object = owner.object,
				 .offset = sites.count == 1 ? sites.return_offset : owner.start,
				 .mode = PERF_RECORD_MISC_USER,
				 .is_return = sites.count == 1,
				 .executable = true };

	*frame = interner_add(&worker->keys, &key, sizeof(key));
	TRY_ALLOC(*frame != NO_ID);
	return NULL;
}

/* Sets `*is_guess` if only a name or a convention speaks for the function, and not the call itself. */
static struct error *find_owner(struct worker *worker, struct gap gap, uint32_t *owner, bool *is_guess)
{
	const char *name = NULL;
	enum frame_record record;

	TRY(record_of(worker, gap.next, &record));
	TRY(function_called_from(worker, gap.next, owner));
	if (*owner != NO_ID)
		TRY(function_stub_name(worker, *owner, &name));
	else if (record == RECORD_OUTERMOST && gap.is_main_thread)
		name = "main";
	*is_guess = name;
	if (name)
		*owner = NO_ID;
	return name && gap.callee != NO_ID ? function_named(worker, gap.callee, name, owner) : NULL;
}

static struct error *find_lost(struct worker *worker, struct gap gap, struct lost_caller *lost)
{
	struct direct_calls sites;
	uint32_t owner;
	bool has_record;

	*lost = (struct lost_caller){ NO_ID };
	TRY(find_owner(worker, gap, &owner, &lost->is_beside_callee));
	if (owner == NO_ID)
		return NULL;
	TRY(direct_calls_find(worker, owner, gap.callee, &sites));

	/* The record is the callee's own after all, as in assembly whose tables go by the stack pointer. */
	lost->is_all = owner == gap.callee && !sites.count;
	if (lost->is_all || (lost->is_beside_callee && !sites.count))
		return NULL;

	/* A function that has no record of its own has jumped to the owner. */
	TRY(frame_record_in_function(worker, function_range(worker, owner), &has_record));
	lost->is_all = has_record && sites.count;
	if (!has_record)
		return NULL;
	TRY(make_frame(worker, function_range(worker, owner), sites, &lost->frame));
	lost->distance = worker_frame_key(worker, lost->frame)->offset -
			 (lost->is_beside_callee ? 0 : worker_frame_key(worker, gap.next)->offset);
	return NULL;
}

static struct error *look_up_lost(struct worker *worker, struct gap gap, struct lost_caller *lost)
{
	struct lost_caller *known = map_get(&worker->frame_pointers.lost, &gap);

	if (!known) {
		TRY(find_lost(worker, gap, lost));
		if (worker->frame_pointers.lost.values.count == MAX_CACHED_GAPS)
			map_free(&worker->frame_pointers.lost);
		TRY_ALLOC(known = map_put(&worker->frame_pointers.lost, &gap));
		*known = *lost;
	}
	*lost = *known;
	return NULL;
}

/* Marks the stack on account of the frame at `index`. */
static struct error *mark(struct worker *worker, uint64_t samples, struct stack *stack, uint32_t index)
{
	if (stack->end == UNWIND_NO_FRAME_POINTER)
		return NULL;

	const struct object *object = worker_frame_key(worker, stack->frames[index])->object;
	frameless_objects *objects = &worker->frame_pointers.objects;

	stack->end = UNWIND_NO_FRAME_POINTER;
	stack->frameless_plus_one = object->id + 1;
	TRY_ALLOC(object->id < objects->count || vector_resize(objects, object->id + 1));
	objects->items[object->id].object = object;
	objects->items[object->id].stacks += samples;
	return NULL;
}

/* Asks by frames, which takes one look at memory where asking by functions takes five. */
static inline struct error *recall_lost(struct worker *worker, const uint32_t frames[2], bool is_main_thread,
					const struct lost_caller **lost)
{
	struct recent_gap *recent =
		&worker->frame_pointers.recent[hash_pair(frames[0], frames[1]) % RECENT_GAPS];
	enum frame_record next;

	*lost = &recent->lost;
	if (recent->is_set && recent->frames[0] == frames[0] && recent->frames[1] == frames[1] &&
	    recent->is_main_thread == is_main_thread)
		return NULL;

	struct recent_gap made = { { frames[0], frames[1] }, true, is_main_thread, { NO_ID } };
	struct gap gap = { .next = frames[1], .is_main_thread = is_main_thread };

	TRY(record_of(worker, frames[1], &next));
	if (next != RECORD_NOT_CODE) {
		TRY(function_of_frame(worker, frames[0], &gap.callee));
		TRY(look_up_lost(worker, gap, &made.lost));
	}
	*recent = made;
	return NULL;
}

/* Puts the owner of the next record after the frame at `*index`, and moves that on to it. */
static struct error *bridge(struct worker *worker, const struct chain_origin *origin, struct stack *stack,
			    uint32_t *index)
{
	const struct lost_caller *lost;

	if (*index + 1 == stack->depth)
		return mark(worker, origin->samples, stack, *index);
	TRY(recall_lost(worker, stack->frames + *index, origin->is_main_thread, &lost));
	TRY(lost->is_all ? NULL : mark(worker, origin->samples, stack, *index));
	if (lost->frame == NO_ID || stack->depth == STACK_MAX_DEPTH)
		return NULL;

	uint64_t base =
		lost->is_beside_callee
			? stack->addresses[*index] - worker_frame_key(worker, stack->frames[*index])->offset
			: stack->addresses[*index + 1];

	stack_insert(stack, ++*index, base + lost->distance, lost->frame);
	return NULL;
}

struct error *frame_pointers_add_link(struct worker *worker, const struct sample *sample,
				      const struct viewpoint *user, struct stack *stack)
{
	enum frame_record record = RECORD_SOUND;
	uint32_t index = 0;

	TRY_ALLOC(!worker->failed);
	while (sample->mode != PERF_RECORD_MISC_USER && index < stack->depth &&
	       worker_frame_key(worker, stack->frames[index])->mode != PERF_RECORD_MISC_USER)
		index++;
	if (index < stack->depth)
		TRY(record_of(worker, stack->frames[index], &record));
	if (record != RECORD_IN_LINK_REGISTER)
		return NULL;
	if (sample->user_registers.abi != PERF_SAMPLE_REGS_ABI_64 || stack->depth == STACK_MAX_DEPTH)
		return mark(worker, 1, stack, index);

	uint64_t address =
		sample_user_register(sample, PERF_LINK_REGISTER) & ((1ULL << AARCH64_ADDRESS_BITS) - 1);
	uint32_t frame = worker_place(worker, user, RUNTIME_ADDRESS(address), true);

	TRY(record_of(worker, frame, &record));
	if (record == RECORD_NOT_CODE)
		return mark(worker, 1, stack, index);
	stack_insert(stack, index + 1, address, frame);
	return NULL;
}

/* No thread starts in the generated function that it is running. */
static bool is_stranded(const struct worker *worker, const struct event *event, const struct stack *stack)
{
	return stack->depth <
		       (event->attr.sample_max_stack ? event->attr.sample_max_stack : PERF_MAX_STACK_DEPTH) &&
	       !worker_frame_key(worker, stack->frames[stack->depth - 1])->is_return;
}

static struct error *check_frame(struct worker *worker, const struct chain_origin *origin,
				 struct stack *stack, uint32_t *index)
{
	enum frame_record record, inner = RECORD_SOUND;

	TRY(record_of(worker, stack->frames[*index], &record));
	if (record == RECORD_NONE ||
	    (record == RECORD_IN_LINK_REGISTER && !frame_pointers_have_link(worker->metadata, origin->event)))
		return bridge(worker, origin, stack, index);
	if (record == RECORD_PLANTED)
		stack->depth = *index + 1;
	if (record != RECORD_NOT_CODE || !*index)
		return NULL;

	/* The register held the program's data, and so does all that it led to. */
	TRY(record_of(worker, stack->frames[*index - 1], &inner));
	if (inner != RECORD_GENERATED && stack->end != UNWIND_NO_FRAME_POINTER)
		return NULL;
	stack->depth = *index;
	return mark(worker, origin->samples, stack, *index - 1);
}

struct error *frame_pointers_mend(struct worker *worker, const struct chain_origin *origin,
				  struct stack *stack)
{
	const frame_records *records = &worker->frame_pointers.records;
	enum frame_record last;

	for (uint32_t i = 0; i < stack->depth; i++) {
		uint32_t frame = stack->frames[i];

		if (UNLIKELY(frame >= records->count || !(records->items[frame] & RECORD_SOUND))) {
			uint32_t index = i;

			TRY(check_frame(worker, origin, stack, &index));
			i = index;
		}
	}
	TRY(record_of(worker, stack->frames[stack->depth - 1], &last));
	if (last != RECORD_GENERATED || !is_stranded(worker, origin->event, stack))
		return NULL;
	return mark(worker, origin->samples, stack, stack->depth - 1);
}

bool frame_pointers_are_sound(const struct worker *worker, const uint32_t *frames, uint32_t depth)
{
	const uint8_t *records = worker->frame_pointers.records.items;
	uint8_t common = RECORD_SOUND;

	for (uint32_t i = 0; i < depth; i++)
		common &= records[frames[i]];
	return common && records[frames[depth - 1]] != RECORD_GENERATED;
}

void frame_pointer_cache_free(struct frame_pointer_cache *cache)
{
	vector_free(&cache->objects);
	vector_free(&cache->records);
	map_free(&cache->lost);
}
