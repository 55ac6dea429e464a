#include "record/breakpoints/hits.h"

#include "arch/effect.h"
#include "format/chunk.h"
#include "format/sample_values.h"

/* Only recordings from x86-64 have roles other than entries. These are bits in perf's masks. */
enum {
	X86_STACK_POINTER = 7,
	X86_FLAGS = 9
};

static const uint64_t any_address = UINT64_MAX;

struct call_key {
	uint64_t pid, stack_pointer;
};

static struct error *expect_repeat(struct hit_sifter *hits, struct call_key key, uint64_t address)
{
	uint64_t *repeat = map_put(&hits->repeats, &key);

	TRY_ALLOC(repeat);
	*repeat = address;
	return NULL;
}

/* At the second instruction, the stack has the frame pointer and then the address that was interrupted. */
static struct error *note_preemption(struct hit_sifter *hits, bool is_first, const struct sample *sample,
				     struct call_key key)
{
	bool *has_begun = map_put(&hits->began_preemption, &sample->tid);
	struct cursor stack = cursor_over(sample->user_stack.bytes, sample->user_stack.size, false);

	TRY_ALLOC(has_begun);

	bool had_hit = !is_first && !*has_begun;

	*has_begun = is_first;
	cursor_u64(&stack);
	key.stack_pointer += 2 * sizeof(uint64_t);
	return had_hit ? expect_repeat(hits, key, cursor_u64(&stack)) : NULL;
}

struct error *hit_sifter_sift(struct hit_sifter *hits, const struct watched_place *place,
			      const struct sample *sample, bool *is_call)
{
	struct call_key key = { (uint32_t)sample->pid, sample_user_register(sample, X86_STACK_POINTER) };
	uint64_t flags = sample_user_register(sample, X86_FLAGS), *repeat;

	*is_call = false;
	switch (place->role) {
	case WATCHED_JUMP_BACK:
		return expect_repeat(hits, key,
				     effect_condition_holds(place->condition, flags) ? any_address : 0);
	case WATCHED_STACK_CHECK:
		*is_call = !effect_condition_holds(place->condition, flags);
		return NULL;
	case WATCHED_PREEMPTION_FIRST:
	case WATCHED_PREEMPTION_SECOND:
		return note_preemption(hits, place->role == WATCHED_PREEMPTION_FIRST, sample, key);
	default:
		repeat = map_get(&hits->repeats, &key);
		*is_call = !repeat || (*repeat != any_address && *repeat != sample->ip);
		if (repeat)
			*repeat = 0;
		return NULL;
	}
}

void hit_sifter_free(struct hit_sifter *hits)
{
	map_free(&hits->repeats);
	map_free(&hits->began_preemption);
}
