/*
 * A constructed process for the unwinder's tests: functions of 256 bytes with constructed CFI, and a stack.
 */
#pragma once

#include "helpers/unit.h"

#include <linux/perf_event.h>

#include "arch/frame_convention.h"
#include "base/buffer.h"
#include "unwind/unwind.h"

enum {
	CODE_START = 0x400000,
	FUNCTION_SIZE = 0x100,
	MAX_FUNCTIONS = 16,
	STACK_WORDS = 2 * UNWIND_MAX_FRAMES
};

#define STACK_START 0x7f00000000ULL
#define SLOT(index) (STACK_START + 8ULL * (index))

struct bytes {
	const uint8_t *at;
	size_t size;
};

#define BYTES(...) ((struct bytes){ (const uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }) })
#define NO_BYTES ((struct bytes){ (const uint8_t *)"", 0 })

static struct world {
	enum arch arch;
	struct buffer frames;
	struct cfi_table *table;
	uint8_t code[MAX_FUNCTIONS][FUNCTION_SIZE];
	enum code_origin origins[MAX_FUNCTIONS];
	enum jit_frame_role roles[MAX_FUNCTIONS];
	size_t function_count, table_requests;
	uint64_t entry;
	uint64_t registers[FRAME_REGISTERS]; /* by DWARF number */
	uint64_t stack[STACK_WORDS];
	struct unwind_sample sample;
	struct unwinder *unwinder;
} world;

static inline int world_end(void **state)
{
	(void)state;
	buffer_free(&world.frames);
	cfi_table_destroy(world.table);
	unwinder_destroy(world.unwinder);
	memset(&world, 0, sizeof(world));
	return 0;
}

static inline void world_begin(enum arch arch)
{
	world_end(NULL);
	world.arch = arch;
	world.registers[frame_convention(arch)->stack_pointer] = STACK_START;
	world.sample = (struct unwind_sample){ arch, .abi = PERF_SAMPLE_REGS_ABI_64, .stack = world.stack,
					       .stack_size = sizeof(world.stack),
					       .stack_capacity = sizeof(world.stack) };
	assert_ok(unwinder_create(&world.unwinder));
}

static inline void append_u32(struct buffer *out, size_t value)
{
	buffer_append(out, &(uint32_t){ (uint32_t)value }, 4);
}

/* A CIE, and an FDE of it. `common` follows the CIE's id, and `range` the FDE's link to the CIE. */
static inline void append_entries(struct buffer *out, struct bytes common, struct bytes range,
				  struct bytes program)
{
	size_t start = out->size;

	append_u32(out, 4 + common.size);
	append_u32(out, 0);
	buffer_append(out, common.at, common.size);
	append_u32(out, 4 + range.size + program.size);
	append_u32(out, out->size - start);
	buffer_append(out, range.at, range.size);
	buffer_append(out, program.at, program.size);
}

static inline uint64_t add_code(enum code_origin origin, struct bytes code)
{
	memcpy(world.code[world.function_count], code.at, code.size);
	world.origins[world.function_count] = origin;
	return CODE_START + FUNCTION_SIZE * world.function_count++;
}

static inline uint64_t add_function_of(struct bytes common, struct bytes program)
{
	uint64_t range[] = { add_code(CODE_BINARY, NO_BYTES), FUNCTION_SIZE };

	append_entries(&world.frames, common, (struct bytes){ (uint8_t *)range, sizeof(range) }, program);
	return range[0];
}

/* The CIE is the usual one: offsets count in words downwards, and the function has just been called. */
static inline uint64_t add_function(struct bytes program)
{
	return add_function_of(world.arch == ARCH_X86_64 ? BYTES(1, 0, 1, 0x78, 16, 0x0c, 7, 8, 0x90, 1)
							 : BYTES(1, 0, 1, 0x78, 30, 0x0c, 31, 0),
			       program);
}

/* Returns an address inside a function whose return address is undefined. */
static inline uint64_t add_root(void)
{
	return add_function(BYTES(0x07, frame_convention(world.arch)->return_column)) + 8;
}

static inline bool world_locate(void *context, struct runtime_address address, bool is_return,
				struct code_place *place)
{
	(void)context;
	*place = (struct code_place){ 0, address.value - is_return - CODE_START };
	return place->offset < world.function_count * FUNCTION_SIZE;
}

static inline struct error *world_table(void *context, struct code_place place, enum cfi_kind kind,
					const struct cfi_table **table, struct elf_address *address)
{
	(void)context;
	world.table_requests++;
	*table = kind == CFI_EH_FRAME ? world.table : NULL;
	*address = ELF_ADDRESS(CODE_START + place.offset);
	return NULL;
}

static inline struct error *world_view(void *context, struct code_place place, struct code_view *view)
{
	size_t function = place.offset / FUNCTION_SIZE;

	(void)context;
	if (function >= world.function_count)
		return NULL;
	view->origin = world.origins[function];
	if (view->origin > CODE_BINARY)
		return NULL;
	view->role = world.roles[function];
	view->entry = ELF_ADDRESS(world.entry);
	view->starts_function = view->ends_function = true;
	view->at = place.offset % FUNCTION_SIZE;
	view->size = FUNCTION_SIZE;
	memcpy(view->bytes, world.code[function], FUNCTION_SIZE);
	return NULL;
}

static inline struct unwind_stack unwind_from(uint64_t address)
{
	const struct frame_convention *convention = frame_convention(world.arch);
	const struct unwind_source source = { NULL, world_locate, world_table, world_view };
	struct unwind_sample sample = world.sample;
	uint64_t values[FRAME_REGISTERS] = { 0 };
	struct unwind_stack stack = { 0 };

	world.registers[convention->program_counter] = address;
	for (unsigned number = 0; number <= convention->program_counter; number++)
		values[convention->perf_register[number]] = world.registers[number];
	sample.register_mask = (1ULL << FRAME_REGISTERS) - 1;
	sample.registers = values;
	cfi_table_destroy(world.table);
	assert_ok(cfi_table_from_eh_frame(
		(struct cfi_section){ (uint8_t *)world.frames.bytes, world.frames.size },
		(struct cfi_section){ 0 }, &world.table));
	assert_ok(unwind(world.unwinder, &sample, &source, &stack));
	return stack;
}

/* Marks a frame, other than the first, that is no return address. */
#define EXACT(address) ((address) | 1ULL << 63)

/* Unwinding from the first address must give all of them, and that end. */
#define assert_stack(wanted_end, ...)                                                                    \
	do {                                                                                             \
		const uint64_t wanted_[] = { __VA_ARGS__ };                                              \
		struct unwind_stack got_ = unwind_from(wanted_[0]);                                      \
		for (size_t i_ = 0; i_ < got_.count && i_ < ARRAY_SIZE(wanted_); i_++)                   \
			assert_int_equal(got_.frames[i_].address.value |                                 \
						 (got_.frames[i_].is_return ? 0 : EXACT(0)),             \
					 wanted_[i_] | (i_ ? 0 : EXACT(0)));                             \
		assert_string_equal(unwind_end_text(got_.end)->name, unwind_end_text(wanted_end)->name); \
		assert_int_equal(got_.count, ARRAY_SIZE(wanted_));                                       \
	} while (0)
