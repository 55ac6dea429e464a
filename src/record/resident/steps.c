#include "record/resident/steps.h"

#include "format/chunk.h"
#include "format/encode.h"
#include "format/sample_values.h"

uint64_t step_stack_pointer_of(const struct sample *sample)
{
	return sample_user_register(sample, access_stack_register(arch_native()));
}

void step_encode_partial_stack(struct buffer *out, const struct event *event, const struct sample *fault)
{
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
	encode_u64(out, fault->user_registers.abi);
	for (uint64_t mask = event->attr.sample_regs_user; mask; mask &= mask - 1)
		encode_u64(out, sample_user_register(fault, __builtin_ctzll(mask)));
	encode_u64(out, fault->user_stack_capacity);
	buffer_append(out, fault->user_stack.bytes, fault->user_stack_capacity);
	encode_u64(out, fault->user_stack.size);
	encode_u64(out, PARTIAL_STACK_MARK);
	encode_end(out, start);
}
