#include "engine/managed_stack.h"

#include "engine/managed_frames.h"
#include "engine/unwinding.h"
#include "unwind/frame_state.h"

enum {
	MAX_PUSHED_SIZE = 64
};

struct merge {
	struct worker *worker;
	const struct sample *sample;
	const struct viewpoint *user;
	struct stack *stack;
	struct cursor words;
	bool unwinds;

	/* The native frames that are at hand, the first that is still to be placed, and why they end. */
	native_frames *natives;
	size_t next;
	enum unwind_end end;

	bool has_gap; /* native frames are missing before a machine segment, for the reason in `gap` */
	enum unwind_end gap;
	uint64_t
		leaf; /* the address for the next function, if it stands for the first native frame; else 0 */
};

static void push(struct merge *merge, uint64_t address, uint32_t frame)
{
	struct stack *stack = merge->stack;

	if (stack->depth == STACK_MAX_DEPTH - 1) {
		merge->has_gap = true;
		merge->gap = UNWIND_TOO_DEEP;
		return;
	}
	stack->addresses[stack->depth] = address;
	stack->frames[stack->depth++] = frame;
}

static void take_natives(struct merge *merge, size_t end)
{
	for (; merge->next < min_u64(end, merge->natives->count); merge->next++)
		push(merge, merge->natives->items[merge->next].address,
		     merge->natives->items[merge->next].frame);
}

/* The stack pointer at which the next machine segment starts, if that is the next segment. */
static uint64_t next_machine_segment(const struct merge *merge)
{
	struct cursor ahead = merge->words;
	uint64_t word = cursor_u64(&ahead);

	return managed_tag(word) == MANAGED_MACHINE ? managed_value(word) ?: 1 : 0;
}

/* Generated code is left to the next segment, so the unwinder never has to guess its way through it. */
static struct error *unwind_natives(struct merge *merge, const struct sample *from, struct words chain,
				    bool starts_at_return)
{
	struct unwind_part part = { starts_at_return, next_machine_segment(merge) };
	struct unwind_stack unwound;

	TRY(unwinding_run_part(merge->worker, merge->user, from, chain, part, &unwound));
	TRY_ALLOC(vector_resize(merge->natives, unwound.count));
	for (size_t i = 0; i < unwound.count; i++) {
		const struct unwind_frame *frame = &unwound.frames[i];

		merge->natives->items[i] =
			(struct native_frame){ frame->address.value, frame->stack_pointer,
					       worker_place(merge->worker, merge->user, frame->address,
							    frame->is_return) };
	}
	merge->next = 0;
	merge->end = unwound.end;
	return NULL;
}

/* Moves the frames of user space from the stack to `natives`. */
static struct error *take_over_natives(struct merge *merge)
{
	struct stack *stack = merge->stack;
	uint32_t first = 0;

	TRY_ALLOC(!merge->worker->failed);
	while (first < stack->depth &&
	       worker_frame_key(merge->worker, stack->frames[first])->mode != PERF_RECORD_MISC_USER)
		first++;
	TRY_ALLOC(vector_resize(merge->natives, stack->depth - first));
	for (uint32_t i = first; i < stack->depth; i++)
		merge->natives->items[i - first] =
			(struct native_frame){ stack->addresses[i], 0, stack->frames[i] };
	stack->depth = first;
	merge->end = stack->end;
	return NULL;
}

static size_t anchors_left(struct cursor words)
{
	size_t count = 0;

	for (uint64_t word;
	     (word = cursor_u64(&words), !words.overrun) && managed_tag(word) != MANAGED_CALLER;)
		count += managed_tag(word) == MANAGED_ANCHOR;
	return count;
}

/*
 * A loop that is just being entered or left has no frame yet, or none any more. In a whole stack that shows
 * as one loop too many, and it is the innermost. Where no loop can be told, any frame of the interpreter
 * stands in.
 */
static struct error *pass_next_loop(struct merge *merge, bool is_first)
{
	size_t loops[2] = { 0 }, count = 0, stand_in = 0;
	enum frame_use use;

	for (size_t i = merge->next; i < merge->natives->count && (is_first || !count); i++) {
		TRY(managed_use_of(merge->worker, merge->natives->items[i].frame, &use));
		if (use == USE_LOOP && count++ < ARRAY_SIZE(loops))
			loops[count - 1] = i + 1;
		if (use != USE_PLAIN && !stand_in)
			stand_in = i + 1;
	}

	bool has_spare = is_first && merge->end == UNWIND_COMPLETE && count == anchors_left(merge->words) + 2;

	take_natives(merge, count ? loops[has_spare] : stand_in ?: is_first ? SIZE_MAX : 0);
	return NULL;
}

/* A frame reaches from its own stack pointer to its caller's. Beyond the copy, no frame has one. */
static struct error *pass_anchor(struct merge *merge, uint64_t anchor, bool is_first)
{
	const native_frames *natives = merge->natives;
	size_t end = merge->next;

	if (!natives->count || !natives->items[0].stack_pointer || anchor < natives->items[0].stack_pointer)
		return pass_next_loop(merge, is_first);
	while (end < natives->count && natives->items[end].stack_pointer &&
	       natives->items[end].stack_pointer <= anchor)
		end++;
	if (end < natives->count && !natives->items[end].stack_pointer)
		return pass_next_loop(merge, false);
	take_natives(merge, end);
	return NULL;
}

static bool is_before_machine_frames(const struct merge *merge, size_t index, uint64_t stack_pointer)
{
	const struct native_frame *native = &merge->natives->items[index];
	const struct frame_key *key = worker_frame_key(merge->worker, native->frame);
	struct cursor ahead = merge->words;

	/* The segment's first frame may have aligned the stack for its call, or pushed a few words. */
	if (index && key->object && key->object->kind == OBJECT_JIT &&
	    stack_pointer - native->stack_pointer <= MAX_PUSHED_SIZE)
		return false;
	/* A leaf without a frame of its own has its caller's stack pointer on aarch64. */
	if (native->stack_pointer)
		return native->stack_pointer < stack_pointer ||
		       (!index && native->stack_pointer == stack_pointer);
	return !key->jit && key->object && key->object->kind == OBJECT_BINARY &&
	       native->address != managed_value(cursor_u64(&ahead));
}

static struct error *pass_to_machine_frames(struct merge *merge, uint64_t stack_pointer)
{
	size_t end = merge->next;

	TRY_ALLOC(!merge->worker->failed);
	while (stack_pointer && end < merge->natives->count &&
	       is_before_machine_frames(merge, end, stack_pointer))
		end++;
	take_natives(merge, end);
	if (stack_pointer && merge->unwinds && end == merge->natives->count && merge->end &&
	    !merge->has_gap) {
		merge->has_gap = true;
		merge->gap = merge->end;
	}
	return NULL;
}

static void find_caller(struct merge *merge, uint64_t return_address)
{
	while (merge->next < merge->natives->count &&
	       merge->natives->items[merge->next].address != return_address)
		merge->next++;
}

/* Unwinds from a sample that is made up of the caller's three registers, and the stack from there on. */
static struct error *resume_at_caller(struct merge *merge, uint64_t return_address)
{
	const struct frame_convention *convention = frame_convention(merge->worker->metadata->arch);
	uint64_t stack_pointer = cursor_u64(&merge->words), frame_pointer = cursor_u64(&merge->words);
	struct words piece = cursor_words(&merge->words, cursor_u64(&merge->words));
	struct sample caller = *merge->sample;
	struct frame_state sampled = { 0 };

	if (!merge->unwinds || !convention) {
		find_caller(merge, return_address);
		return NULL;
	}
	if (!return_address) {
		merge->next = merge->natives->count;
		merge->end = UNWIND_NO_INFORMATION;
		return NULL;
	}
	frame_state_take_registers(&sampled, convention, caller.user_registers.mask,
				   caller.user_registers.values.bytes);

	/* perf numbers these three in this order on both architectures. */
	const uint64_t values[] = { frame_pointer, stack_pointer, return_address };
	uint64_t skipped =
		min_u64(stack_pointer - sampled.registers[convention->stack_pointer], caller.user_stack.size);

	caller.user_registers.mask = 1ULL << convention->perf_register[convention->frame_pointer] |
				     1ULL << convention->perf_register[convention->stack_pointer] |
				     1ULL << convention->perf_register[convention->program_counter];
	caller.user_registers.values = (struct words){ (const uint8_t *)values, ARRAY_SIZE(values) };
	caller.user_stack = piece.count ? (struct sample_bytes){ piece.bytes, piece.count * 8 }
					: (struct sample_bytes){ caller.user_stack.bytes + skipped,
								 caller.user_stack.size - skipped };
	caller.user_stack_capacity = caller.user_stack.size;
	return unwind_natives(merge, &caller, (struct words){ 0 }, true);
}

static void add_function(struct merge *merge, uint64_t word)
{
	uint32_t frame;

	if (managed_place_function(merge->worker, word, &frame)) {
		push(merge, merge->leaf, frame);
	} else {
		merge->has_gap = true;
		merge->gap = UNWIND_MANAGED_UNVERIFIED;
	}
	merge->leaf = 0;
}

static struct error *follow_words(struct merge *merge)
{
	for (bool is_first = true; merge->words.left >= sizeof(uint64_t) && !merge->words.overrun;) {
		uint64_t word = cursor_u64(&merge->words), value = managed_value(word);

		switch (managed_tag(word)) {
		case MANAGED_RETURN:
		case MANAGED_EXACT:
			push(merge, value,
			     worker_place(merge->worker, merge->user, RUNTIME_ADDRESS(value),
					  managed_tag(word) == MANAGED_RETURN));
			break;
		case MANAGED_FUNCTION:
			add_function(merge, word);
			break;
		case MANAGED_AFTER:
			take_natives(merge, merge->next + value);
			break;
		case MANAGED_ANCHOR:
			TRY(pass_anchor(merge, value, is_first));
			break;
		case MANAGED_MACHINE:
			TRY(pass_to_machine_frames(merge, value));
			break;
		case MANAGED_CALLER:
			TRY(resume_at_caller(merge, value));
			break;
		default:
			return NULL;
		}
		is_first = false;
	}
	return NULL;
}

/* The sampled frame always stays. A nameless function under the innermost managed frame may be its work. */
static struct error *drop_dispatch_frames(struct worker *worker, struct stack *stack)
{
	bool is_outside = false;
	uint32_t kept = 0;
	enum frame_use use;

	for (uint32_t i = 0; i < stack->depth; i++) {
		TRY(managed_use_of(worker, stack->frames[i], &use));
		is_outside |= managed_is_function(worker_frame_key(worker, stack->frames[i]));
		if (i && (use == USE_LOOP || use == USE_DISPATCH || (use == USE_NAMELESS && is_outside)))
			continue;
		stack->addresses[kept] = stack->addresses[i];
		stack->frames[kept++] = stack->frames[i];
	}
	stack->depth = kept;
	return NULL;
}

struct error *managed_stack_merge(struct worker *worker, const struct sample *sample,
				  const struct viewpoint *user, bool unwinds, struct words chain,
				  struct stack *stack)
{
	struct words words = sample->managed;
	struct merge merge = { worker,
			       sample,
			       user,
			       stack,
			       cursor_over(words.bytes + 8, 8 * (words.count - 1ULL), words.swapped),
			       unwinds,
			       &worker->managed.natives };

	TRY(unwinds ? unwind_natives(&merge, sample, chain, false) : take_over_natives(&merge));
	if (managed_flags(sample) & MANAGED_NAMES_LEAF && merge.natives->count)
		merge.leaf = merge.natives->items[merge.next++].address;
	TRY(follow_words(&merge));
	if (managed_flags(sample) & MANAGED_CUT)
		merge.end = UNWIND_TOO_DEEP;
	else
		take_natives(&merge, SIZE_MAX);
	stack->end = merge.has_gap ? merge.gap : merge.end;
	return stack->keeps_dispatch ? NULL : drop_dispatch_frames(worker, stack);
}

void managed_stack_doubt(struct worker *worker, struct stack *stack)
{
	for (uint32_t i = 0; i < stack->depth; i++)
		stack->frames[i] = managed_doubt_frame(worker, stack->frames[i]);
	stack->end = UNWIND_MANAGED_UNVERIFIED;
}
