#include "record/unwinding/sample.h"

#include "engine/allocator_frames.h"
#include "engine/managed_frames.h"

#define FIELDS_BEFORE_CPU                                                                                  \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | \
	 PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)

#define WORD sizeof(uint64_t)

enum {
	SPARE_WORDS = 4 /* for the head of the managed frames, and for markers that are rarely needed */
};

/* Offsets in a record. Each field starts with its count, ABI or size. */
struct layout {
	size_t chain, after_chain, registers, tail;
};

static struct layout layout_of(const struct record *record, const struct sample *sample)
{
	size_t entries = sample->callchain.bytes - record->bytes;
	size_t copy = sample->user_stack.bytes - record->bytes;

	return (struct layout){
		.chain = entries - WORD,
		.after_chain = entries + WORD * sample->callchain.count,
		.registers = copy - WORD * (2 + sample->user_registers.values.count),
		.tail = copy + sample->user_stack_capacity + (sample->user_stack_capacity ? WORD : 0),
	};
}

static uint8_t *put_word(uint8_t *at, uint64_t word)
{
	return mempcpy(at, &word, sizeof(word));
}

static void set_header(uint8_t *bytes, size_t size, const struct sample *sample, uint32_t end)
{
	size_t cpu = RECORD_HEADER_SIZE +
		     WORD * __builtin_popcountll(sample->event->attr.sample_type & FIELDS_BEFORE_CPU);

	memcpy(bytes + offsetof(struct perf_event_header, size), &(uint16_t){ size }, sizeof(uint16_t));
	memcpy(bytes + cpu + sizeof(uint32_t), &end, sizeof(end));
}

struct error *unwind_sample_enqueue(struct unwind_queue *queue, const struct record *record,
				    struct sample *sample, const struct unwind_plan *plan)
{
	bool sheds = unwind_sample_is_shed(queue, sample);
	size_t room = min_u64(sample_telling_copy_size(sample), sheds ? plan->stored_copy : SIZE_MAX),
	       size = sample_size_with_copy(record, sample, room);
	uint8_t *start = unwind_queue_append(queue, size);

	TRY_ALLOC(start);
	sample->user_stack.size = min_u64(sample->user_stack.size, room);
	sample_put_with_copy(record, sample, room, start);
	set_header(start, size, sample, sheds ? UNWIND_OVERLOADED : UNWIND_COMPLETE);
	return NULL;
}

static uint64_t context_of_mode(uint8_t mode)
{
	switch (mode) {
	case PERF_RECORD_MISC_KERNEL:
		return PERF_CONTEXT_KERNEL;
	case PERF_RECORD_MISC_HYPERVISOR:
		return PERF_CONTEXT_HV;
	case PERF_RECORD_MISC_GUEST_KERNEL:
		return PERF_CONTEXT_GUEST_KERNEL;
	case PERF_RECORD_MISC_GUEST_USER:
		return PERF_CONTEXT_GUEST_USER;
	default:
		return PERF_CONTEXT_USER;
	}
}

/* Leaves the frames that are worth keeping, and that fit in `available` words. Each takes at most two. */
static void fit_stack(const struct worker *worker, size_t available, struct stack *stack)
{
	for (size_t i = 0, count = 0; i < stack->depth; i++) {
		const struct frame_key *key = worker_frame_key(worker, stack->frames[i]);

		count += key->is_return && i ? 1 : 2;
		/* A walk of frame pointers that went astray yields the program's data, which is not kept. */
		if (key->is_return && key->mode == PERF_RECORD_MISC_USER && !key->executable) {
			stack->depth = i;
		} else if (count + SPARE_WORDS > available) {
			stack->depth = i;
			stack->end = UNWIND_TOO_DEEP;
		}
	}
}

/* Returns the number of entries. */
static size_t put_chain(uint8_t *entries, const struct worker *worker, const struct stack *stack)
{
	size_t count = 0;

	for (size_t i = 0, mode = PERF_RECORD_MISC_CPUMODE_UNKNOWN; i < stack->depth; i++) {
		const struct frame_key *key = worker_frame_key(worker, stack->frames[i]);

		if (managed_is_function(key) && !stack->addresses[i])
			continue;
		if (!key->is_return || key->mode != mode)
			put_word(entries + WORD * count++, context_of_mode(key->mode));
		put_word(entries + WORD * count++, stack->addresses[i]);
		mode = key->mode;
	}
	return count;
}

/* The callchain has every frame with an address, so the functions only need their places among those. */
static uint8_t *put_managed(uint8_t *at, const struct sample *sample, const struct worker *worker,
			    const struct stack *stack)
{
	uint16_t flags = managed_flags(sample) & MANAGED_UNVERIFIED;
	uint8_t *head = at;
	uint64_t natives = 0;

	if (!sample->managed.count)
		return at;
	at += WORD;
	for (size_t i = 0; i < stack->depth; i++) {
		const struct frame_key *key = worker_frame_key(worker, stack->frames[i]);

		if (!managed_is_function(key)) {
			natives += key->mode == PERF_RECORD_MISC_USER;
			continue;
		}
		flags |= stack->addresses[i] ? MANAGED_NAMES_LEAF : 0;
		at = natives ? put_word(at, managed_word(MANAGED_AFTER, natives)) : at;
		at = put_word(at, managed_word(MANAGED_FUNCTION, key->offset));
		natives = 0;
	}
	put_word(head, managed_head(flags));
	return at;
}

static size_t registers_size(const struct sample_registers *registers, uint64_t stored)
{
	return stored ? WORD * (1 + __builtin_popcountll(registers->mask & stored)) : 0;
}

static uint8_t *put_registers(uint8_t *at, const struct sample_registers *registers, uint64_t stored)
{
	size_t index = 0;

	if (!stored)
		return at;
	at = put_word(at, registers->abi);
	for (uint64_t mask = registers->mask; mask; mask &= mask - 1, index++)
		if (mask & -mask & stored)
			at = put_word(at, words_get(registers->values, index));
	return at;
}

static uint8_t *put_copy(uint8_t *at, const struct sample *sample, uint32_t stored)
{
	size_t filled = min_u64(sample->user_stack.size, stored);

	if (!stored)
		return at;
	if (!filled)
		return put_word(at, 0);
	at = put_word(at, stored);
	memset(mempcpy(at, sample->user_stack.bytes, filled), 0, stored - filled);
	return put_word(at + stored, filled);
}

/* A sample that was shed has only the kernel's chain to go by. */
static struct error *build_stack(struct worker *worker, const struct sample *sample, struct stack *stack)
{
	const struct task_state *task = worker_task(worker, sample->pid, sample->tid, sample->time);

	if (sample->stack_end == UNWIND_COMPLETE)
		return stack_build(worker, sample, task, sample->time, stack);

	struct sample shed = *sample;

	shed.user_registers = (struct sample_registers){ PERF_SAMPLE_REGS_ABI_NONE };
	TRY(stack_build(worker, &shed, task, sample->time, stack));
	stack->end = sample->stack_end;
	return NULL;
}

struct error *unwind_sample_store(struct buffer *out, const struct record *record,
				  const struct sample *sample, const struct unwind_plan *plan,
				  struct worker *worker, struct stack *stack)
{
	uint16_t max_frames = sample->event->attr.sample_max_stack;

	TRY(build_stack(worker, sample, stack));
	TRY_ALLOC(!worker->failed);
	TRY(plan->is_of_allocations ? allocator_frames_drop(worker, stack) : NULL);
	if (max_frames && stack->depth >= max_frames) {
		stack->depth = max_frames;
		stack->end = UNWIND_COMPLETE; /* it has all that was asked for */
	}

	struct layout layout = layout_of(record, sample);
	size_t middle = layout.registers - layout.after_chain;
	size_t tail = record->size - layout.tail - WORD * sample->managed.count;
	size_t fixed = layout.chain + WORD + middle +
		       registers_size(&sample->user_registers, plan->stored_registers) +
		       (plan->stored_copy ? plan->stored_copy + 2 * WORD : 0) + tail;

	fit_stack(worker, (PERF_MAX_RECORD_SIZE - fixed) / WORD, stack);

	uint8_t *start = (uint8_t *)buffer_reserve(out, fixed + WORD * (2 * stack->depth + SPARE_WORDS));

	TRY_ALLOC(start);

	uint8_t *at = mempcpy(start, record->bytes, layout.chain);
	size_t count = put_chain(at + WORD, worker, stack);

	at = mempcpy(put_word(at, count) + WORD * count, record->bytes + layout.after_chain, middle);
	at = put_registers(at, &sample->user_registers, plan->stored_registers);
	at = mempcpy(put_copy(at, sample, plan->stored_copy), record->bytes + layout.tail, tail);
	at = put_managed(at, sample, worker, stack);
	if (plan->is_of_allocations && stack->depth && stack->addresses[0])
		put_word(start + RECORD_HEADER_SIZE + WORD, stack->addresses[0]); /* the ip, behind the id */
	set_header(start, at - start, sample, stack->end);
	out->size += at - start;
	return NULL;
}
