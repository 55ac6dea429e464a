/*
 * Unwind rules, code without any, and a stack to walk by them. The input is a byte of choices, the ELF
 * addresses of the code, the frames and their header, four counted parts (the registers, the stack, the code
 * and the header), and the frames.
 */
#include "unwind/unwind.h"

#include <linux/perf_event.h>

#include "fuzz.h"
#include "unwind/frame_state.h"

#define CODE_START 0x400000

enum {
	CODE_SIZE = 0x10000,
	WALKS = 8
};

enum choice {
	FORM = 0x03,
	IS_AARCH64 = 0x04,
	IS_BINARY = 0x08,
	IS_WHOLE_FUNCTION = 0x10,
	HAS_CHAIN = 0x20,
	KEEPS_STATES = 0x40,
	IS_32_BIT = 0x80
};

enum form {
	EH_FRAME,
	EH_FRAME_WITH_HEADER,
	DEBUG_FRAME,
	JIT_RECORD
};

struct world {
	uint8_t choices;
	uint64_t code_address;
	struct cursor code;
	struct cfi_table *table;
};

static bool locate(void *context, struct runtime_address address, bool is_return, struct code_place *place)
{
	(void)context;
	*place = (struct code_place){ 0, address.value - is_return - CODE_START };
	return place->offset < CODE_SIZE;
}

static struct error *give_table(void *context, struct code_place place, enum cfi_kind kind,
				const struct cfi_table **table, struct elf_address *address)
{
	const struct world *world = context;

	*table = (kind == CFI_DEBUG_FRAME) == ((world->choices & FORM) == DEBUG_FRAME) ? world->table : NULL;
	*address = ELF_ADDRESS(world->code_address + place.offset);
	return NULL;
}

static struct error *give_view(void *context, struct code_place place, struct code_view *view)
{
	const struct world *world = context;

	view->origin = world->choices & IS_BINARY ? CODE_BINARY : CODE_GENERATED;
	if (place.offset >= min_u64(world->code.left, CODE_VIEW_REACH))
		return NULL;
	view->starts_function = view->ends_function = world->choices & IS_WHOLE_FUNCTION;
	view->at = place.offset;
	view->size = min_u64(world->code.left, CODE_VIEW_REACH);
	memcpy(view->bytes, world->code.at, view->size);
	return NULL;
}

static struct error *make_table(struct world *world, struct cfi_section frames, struct cfi_section header)
{
	switch (world->choices & FORM) {
	case EH_FRAME:
		return cfi_table_from_eh_frame(frames, (struct cfi_section){ 0 }, &world->table);
	case EH_FRAME_WITH_HEADER:
		return cfi_table_from_eh_frame(frames, header, &world->table);
	case DEBUG_FRAME:
		return cfi_table_from_debug_frame(frames, &world->table);
	default:
		return cfi_table_from_jit(frames.bytes, frames.size, header.size, world->code.left,
					  &world->table);
	}
}

/* Each part gets an allocation of its own, so that the sanitizer guards its ends. */
static uint8_t *copy_part(struct cursor *input, size_t *size)
{
	struct cursor part = cursor_split(input, cursor_u16(input));
	uint8_t *copy = malloc(max_u64(part.left, 1));

	REQUIRE(copy);
	*size = part.left;
	return part.left ? memcpy(copy, part.at, part.left) : copy;
}

static void walk(struct world *world, struct cursor registers, struct cursor stack)
{
	enum arch arch = world->choices & IS_AARCH64 ? ARCH_AARCH64 : ARCH_X86_64;
	const struct frame_convention *convention = frame_convention(arch);
	const struct unwind_source source = { world, locate, give_table, give_view };
	uint64_t values[FRAME_REGISTERS];
	struct frame_state states[4];
	const struct unwind_sample sample = {
		.arch = arch,
		.abi = world->choices & IS_32_BIT ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64,
		.register_mask = (1ULL << FRAME_REGISTERS) - 1,
		.registers = values,
		.stack = stack.at,
		.stack_size = stack.left,
		.stack_capacity = align_up(stack.left, 64),
		.chain = stack.at,
		.chain_length = world->choices & HAS_CHAIN ? stack.left / 8 : 0,
		.states = world->choices & KEEPS_STATES ? states : NULL,
		.state_count = world->choices & KEEPS_STATES ? ARRAY_SIZE(states) : 0,
	};
	struct unwinder *unwinder;
	struct unwind_stack result;

	for (size_t i = 0; i < FRAME_REGISTERS; i++)
		values[i] = cursor_u64(&registers);
	REQUIRE(succeeds(unwinder_create(&unwinder)));
	for (uint64_t i = 0; i < WALKS; i++) {
		values[convention->perf_register[convention->program_counter]] += 4 * i;
		REQUIRE(succeeds(unwind(unwinder, &sample, &source, &result)));
		REQUIRE(result.count <= UNWIND_MAX_FRAMES && result.end < UNWIND_END_COUNT);
		for (size_t frame = 1; frame < result.count; frame++)
			REQUIRE(result.frames[frame].address.value - CODE_START <= CODE_SIZE);
	}
	unwinder_destroy(unwinder);
}

void fuzz_unwind(struct cursor input)
{
	struct world world = { .choices = cursor_u8(&input) };

	world.code_address = cursor_u64(&input);

	struct cfi_section frames = { .address = ELF_ADDRESS(cursor_u64(&input)) };
	struct cfi_section header = { .address = ELF_ADDRESS(cursor_u64(&input)) };
	struct cursor registers = cursor_split(&input, cursor_u16(&input));
	size_t stack_size;
	CLEANUP(free_pointer) uint8_t *stack = copy_part(&input, &stack_size);

	world.code = cursor_split(&input, cursor_u16(&input));

	CLEANUP(free_pointer) uint8_t *header_bytes = copy_part(&input, &header.size);

	header.bytes = header_bytes;
	frames.bytes = input.at;
	frames.size = input.left;
	frames.is_32_bit = world.choices & IS_32_BIT;
	REQUIRE(succeeds(make_table(&world, frames, header)));
	walk(&world, registers, cursor_over(stack, stack_size, false));
	cfi_table_destroy(world.table);
}
