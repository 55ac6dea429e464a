#include "engine/precise.h"

#include "arch/frame_convention.h"
#include "arch/x86_instruction.h"
#include "base/text.h"
#include "engine/return_sites.h"
#include "image/code.h"

enum {
	WORD = 8,
	CONVINCING_DEPTH = 3,
	MAX_PAIRINGS = 2
};

/* An address, and by how much the stack pointer must rise to belong to it. */
struct pairing {
	uint64_t address;
	uint32_t popped;
	bool is_certain;
	bool is_interrupts; /* so the kernel's chain goes with it */
};

struct pairings {
	size_t count;
	struct pairing items[MAX_PAIRINGS];
	bool has_returned;
};

/* Reads "GenuineIntel,6,142,10" and "GenuineIntel-6-8E-A". Ice Lake's first model is 0x6a. */
static bool precedes_ice_lake(const char *cpu_id)
{
	static const char family[] = "GenuineIntel";
	static const uint8_t late_models[] = { 0x75, 0x7a, 0x85, 0x8e, 0x9e, 0xa5, 0xa6 };
	const char *rest = cpu_id && text_starts_with(cpu_id, family) ? cpu_id + strlen(family) : "";

	if (!rest[0] || rest[1] != '6' || rest[2] != rest[0])
		return false;

	unsigned long model = strtoul(rest + 3, NULL, rest[0] == '-' ? 16 : 10);

	return model < 0x6a || (model <= UINT8_MAX && memchr(late_models, (int)model, sizeof(late_models)));
}

static struct error *read_instruction(struct worker *worker, const struct viewpoint *from, uint64_t address,
				      struct x86_instruction *instruction)
{
	uint32_t frame = worker_place(worker, from, RUNTIME_ADDRESS(address), false);
	CLEANUP(binary_release) struct binary *binary = NULL;
	uint8_t code[MAX_INSTRUCTION_SIZE];
	struct elf_address at;
	size_t size = 0;

	TRY_ALLOC(frame != NO_ID);

	const struct frame_key *key = worker_frame_key(worker, frame);

	if (key->jit) {
		size = min_u64(sizeof(code), key->jit->range.end - key->jit->range.start - key->offset);
		size = jit_function_read(key->jit, key->jit->code, key->offset, code, size) ? size : 0;
	} else if (key->executable && key->object->kind == OBJECT_BINARY) {
		TRY(binaries_acquire(worker->binaries, key->object, &binary));
		if (image_address_of(binary->image, FILE_OFFSET(key->offset), &at))
			size = image_read_code(binary->image, at, code, sizeof(code));
	}
	*instruction = x86_instruction_read(code, size, true);
	return NULL;
}

static bool is_plain(struct x86_instruction instruction, uint8_t opcode)
{
	return instruction.size && instruction.map == X86_MAP_PLAIN && instruction.opcode == opcode;
}

/* Returns false after a return: the address that it took off the stack is below the copy. */
static bool pair_after(struct x86_instruction instruction, uint64_t address, struct pairing *pairing)
{
	uint8_t extension = is_plain(instruction, 0xff) ? instruction.reg % 8 : 0;
	bool calls = is_plain(instruction, 0xe8) || extension == 2;
	bool jumps = is_plain(instruction, 0xe9) || is_plain(instruction, 0xeb) || extension == 4;

	/* A branch that is not taken goes on in the same frame, but a jump can end its function. */
	*pairing = (struct pairing){ address + (calls || jumps ? 0 : instruction.size), calls ? WORD : 0 };
	return !is_plain(instruction, 0xc3) && !is_plain(instruction, 0xc2);
}

static struct error *list_pairings(struct worker *worker, const struct viewpoint *from,
				   const struct sample *sample, struct words chain, struct pairings *pairings)
{
	const struct metadata *metadata = worker->metadata;
	bool is_ibs = metadata_has_amd_cpu(metadata);
	bool has_own_registers = !is_ibs && (event_samples(sample->event, PERF_SAMPLE_REGS_INTR) ||
					     !precedes_ice_lake(metadata->cpu_id));
	struct pairing after = { sample->ip };
	struct x86_instruction instruction = { 0 };

	/* Without the mark, the address is already that of the next instruction. */
	if (sample->has_exact_ip)
		TRY(read_instruction(worker, from, sample->ip, &instruction));

	bool is_in_frame = pair_after(instruction, sample->ip, &after);

	pairings->has_returned = !is_in_frame;
	after.is_certain = has_own_registers;
	if (is_in_frame && has_own_registers)
		pairings->items[pairings->count++] = after;
	if (chain.count)
		pairings->items[pairings->count++] =
			(struct pairing){ words_get(chain, 0), 0, !has_own_registers, true };
	if (is_in_frame && !has_own_registers && !chain.count)
		pairings->items[pairings->count++] = after;
	/* The interrupt can come after a callee has returned. */
	if (!has_own_registers && !chain.count && is_in_frame && after.popped)
		pairings->items[pairings->count++] = (struct pairing){ sample->ip };
	return NULL;
}

/* The position of a register among a sample's values, or their count. */
static size_t position_of(const struct sample_registers *registers, uint8_t number)
{
	uint64_t bit = 1ULL << frame_convention(ARCH_X86_64)->perf_register[number];

	return registers->mask & bit ? (size_t)__builtin_popcountll(registers->mask & (bit - 1))
				     : registers->values.count;
}

/* The kernel followed the interrupt's frame pointer, which need not be the sampled one. */
static bool chain_starts_at(const struct sample *sample, struct words chain, uint64_t record_offset)
{
	return chain.count > 1 && sample->user_stack.size >= 2 * WORD &&
	       record_offset <= sample->user_stack.size - 2 * WORD &&
	       load_u64(sample->user_stack.bytes + record_offset + WORD, false) == words_get(chain, 1);
}

static struct error *try_pairing(struct worker *worker, const struct viewpoint *from,
				 const struct sample *sample, struct words chain, struct pairing pairing,
				 struct unwind_stack *stack)
{
	const struct frame_convention *convention = frame_convention(ARCH_X86_64);
	const struct sample_registers *registers = &sample->user_registers;
	uint64_t values[64 + 1] = { 0 }; /* the last stands for a register that was not sampled */
	uint64_t *stack_pointer = &values[position_of(registers, convention->stack_pointer)];
	uint32_t popped = min_u64(pairing.popped, sample->user_stack.size);
	struct sample paired = *sample;

	memcpy(values, registers->values.bytes, registers->values.count * sizeof(*values));
	if (!pairing.is_interrupts &&
	    !chain_starts_at(sample, chain,
			     values[position_of(registers, convention->frame_pointer)] - *stack_pointer))
		chain.count = 0;
	values[position_of(registers, convention->program_counter)] = pairing.address;
	*stack_pointer += popped;
	paired.user_registers.values.bytes = (const uint8_t *)values;
	paired.user_stack =
		(struct sample_bytes){ sample->user_stack.bytes + popped, sample->user_stack.size - popped };
	paired.user_stack_capacity -= popped;
	return unwinding_run(worker, from, &paired, chain, stack);
}

/* A wrong stack pointer yields the program's data in place of a return address, and mostly at once. */
static bool leads_up(const struct unwind_stack *stack)
{
	if (stack->count == 1 && stack->end == UNWIND_MISSING_BINARY)
		return true;
	return stack->count >= CONVINCING_DEPTH && stack->end != UNWIND_UNMAPPED &&
	       stack->end != UNWIND_BAD_RULE;
}

/*
 * The stack pointer of a callee or of the caller can lead up too. The first return address then follows a
 * call to that function. A call to any other may have been followed by a jump.
 */
static struct error *skips_or_repeats(struct worker *worker, const struct viewpoint *from,
				      const struct unwind_stack *stack, bool *is_off)
{
	struct direct_calls inward, outward;
	uint32_t sampled, called;

	TRY(function_of_frame(worker, worker_place(worker, from, stack->frames[0].address, false), &sampled));

	uint32_t caller = worker_place(worker, from, stack->frames[1].address, true);

	TRY_ALLOC(caller != NO_ID);
	TRY(function_called_from(worker, caller, &called));
	TRY(direct_calls_find(worker, sampled, called, &inward));
	TRY(direct_calls_find(worker, called, sampled, &outward));
	*is_off = called != sampled && (inward.count || outward.count);
	return NULL;
}

/* Whether the stack leads up, and its first return address follows no direct call to another function. */
static struct error *fits_site(struct worker *worker, const struct viewpoint *from,
			       const struct unwind_stack *stack, bool *fits)
{
	uint32_t function, called;
	const char *stub;

	*fits = false;
	if (stack->count < 2)
		return NULL;

	uint32_t caller = worker_place(worker, from, stack->frames[1].address, true);

	TRY(function_of_frame(worker, worker_place(worker, from, stack->frames[0].address, false),
			      &function));
	TRY_ALLOC(caller != NO_ID);
	TRY(function_called_from(worker, caller, &called));
	TRY(function_stub_name(worker, called, &stub));
	*fits = called == NO_ID || stub ? leads_up(stack) : called == function;
	return NULL;
}

/* The address that was returned to is below the copy. It is known only if just one site fits. */
static struct error *try_return_sites(struct worker *worker, const struct viewpoint *from,
				      const struct sample *sample, struct words chain,
				      struct unwind_stack *stack, bool *found)
{
	struct return_sites sites;
	struct pairing fitting = { 0 };
	size_t count = 0;

	TRY(return_sites_find(worker, from, RUNTIME_ADDRESS(sample->ip), &sites));
	for (size_t i = 0; i < sites.count && count < 2; i++) {
		struct pairing pairing = { sites.addresses[i].value };
		bool fits;

		TRY(try_pairing(worker, from, sample, chain, pairing, stack));
		TRY(fits_site(worker, from, stack, &fits));
		fitting = fits ? pairing : fitting;
		count += fits;
	}
	*found = count == 1;
	return *found ? try_pairing(worker, from, sample, chain, fitting, stack) : NULL;
}

struct error *precise_unwind(struct worker *worker, const struct viewpoint *from, const struct sample *sample,
			     struct words chain, struct unwind_stack *stack)
{
	struct pairings pairings = { 0 };
	bool found = false;

	TRY(list_pairings(worker, from, sample, chain, &pairings));
	for (size_t i = 0; i < pairings.count; i++) {
		bool is_off = false;

		TRY(try_pairing(worker, from, sample, chain, pairings.items[i], stack));
		if (!pairings.items[i].is_certain && stack->count > 1)
			TRY(skips_or_repeats(worker, from, stack, &is_off));
		if (leads_up(stack) && !is_off)
			return NULL;
	}
	if (pairings.count && pairings.items[0].is_certain)
		return try_pairing(worker, from, sample, chain, pairings.items[0], stack);
	TRY(pairings.has_returned ? try_return_sites(worker, from, sample, chain, stack, &found) : NULL);
	if (found)
		return NULL;
	TRY(unwinding_run(worker, from, sample, (struct words){ 0 }, stack));
	*stack = (struct unwind_stack){ stack->frames, min_u64(stack->count, 1), UNWIND_SKID };
	return NULL;
}
