#include "record/resident/steps.h"

#include "format/chunk.h"
#include "format/encode.h"
#include "format/sample_values.h"

enum {
	STEPS_IN_CHUNK = 1000
};

void steps_encode(struct buffer *out, const step_list *steps)
{
	for (size_t done = 0; done < steps->count; done += STEPS_IN_CHUNK)
		encode_chunk(out, CHUNK_RESIDENT_STEPS, 0, steps->items + done,
			     min_u64(steps->count - done, STEPS_IN_CHUNK) * sizeof(struct step));
}

struct error *steps_decode(const struct record *record, step_list *steps, bool *is_chunk)
{
	struct chunk chunk;

	*is_chunk = chunk_read(record, &chunk) && chunk.kind == CHUNK_RESIDENT_STEPS;
	if (!*is_chunk)
		return NULL;

	size_t count = chunk.payload.left / sizeof(struct step);

	TRY_ALLOC(vector_reserve(steps, steps->count + count));
	memcpy(steps->items + steps->count, chunk.payload.at, count * sizeof(struct step));
	steps->count += count;
	return NULL;
}

uint64_t step_stack_pointer_of(const struct sample *sample)
{
	const struct sample_registers *user = &sample->user_registers;
	struct register_values values = { user->values.count ? user->mask : 0, user->values.bytes };

	return register_value(&values, access_stack_register(arch_native()));
}

void step_encode_partial_stack(struct buffer *out, const struct event *event, const struct sample *fault)
{
	const struct sample_registers *user = &fault->user_registers;
	struct register_values values = { user->mask, user->values.bytes };
	size_t start = encode_begin(out, PERF_RECORD_SAMPLE, fault->mode);
	const uint64_t head[] = { event->ids.items[0], fault->ip };
	const uint64_t chain[] = { 2, PERF_CONTEXT_USER, fault->ip };

	buffer_append(out, head, sizeof(head));
	encode_u32(out, fault->pid);
	encode_u32(out, fault->tid);
	encode_u64(out, fault->time);
	encode_u64(out, fault->addr);
	encode_u32(out, fault->cpu);
	encode_u32(out, 0);
	buffer_append(out, chain, sizeof(chain));
	encode_u64(out, user->abi);
	for (uint64_t mask = event->attr.sample_regs_user; mask; mask &= mask - 1)
		encode_u64(out, register_value(&values, __builtin_ctzll(mask)));
	encode_u64(out, fault->user_stack_capacity);
	buffer_append(out, fault->user_stack.bytes, fault->user_stack_capacity);
	encode_u64(out, fault->user_stack.size);
	encode_u64(out, PARTIAL_STACK_MARK);
	encode_end(out, start);
}
