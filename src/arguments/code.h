/*
 * What a function's instructions say about its stack frame. DWARF often gives a parameter one place on the
 * stack for the whole function, though it is there only between the prologue and the epilogue. And an
 * unoptimised leaf function keeps it below the stack pointer, where the kernel copies nothing; there it can
 * still be read from a register that was stored to the slot or loaded from it, and not changed since.
 *
 * Slots go by their offset from the CFA.
 */
#pragma once

#include "arch/effect.h"
#include "engine/binaries.h"
#include "unwind/location.h"

enum {
	MIRROR_REGISTERS = 16
};

/* The CFA as a register plus an offset. */
struct frame_shape {
	uint8_t base; /* NO_REGISTER if it is computed otherwise, or unknown */
	bool is_known;
	int32_t offset;
};

/* What a register holds on every way to an instruction. */
struct mirror {
	int32_t slot;
	uint8_t width; /* 0 if it holds no slot's contents */
	uint8_t alias, alias_width; /* it is a copy of so many bytes of that register; or 0 */
	uint8_t origin; /* one more than the register whose value on entry it holds; or 0 */
	uint8_t origin_width; /* in so many of its bytes */
};

struct code_step {
	uint64_t address;
	struct effect effect;
	struct frame_shape shape;
};

struct code_map {
	enum arch arch;
	VECTOR(struct code_step) steps; /* of the part with the entry; empty if it could not be decoded */
	struct frame_shape settled; /* between the prologue and the epilogue */
	bool is_whole;
	struct mirror (*mirrors)[MIRROR_REGISTERS]; /* by step; NULL until asked for */
	MAP(uint32_t *) stored; /* by slot, then by step: what code_map_stored() gives */
};

/* What the instructions do with one slot. */
struct slot_use {
	uint64_t filled; /* the address from which it holds the parameter */
	bool is_assigned; /* it is stored to again */
	bool escapes; /* its address is taken */
};

MUST_USE struct error *frame_shape_at(struct binary *binary, struct elf_address address,
				      struct frame_shape *shape);

static inline bool frame_shape_equal(struct frame_shape a, struct frame_shape b)
{
	return a.is_known == b.is_known && a.base == b.base && a.offset == b.offset;
}

/* `map` starts zeroed, and is to be freed also after an error. */
MUST_USE struct error *code_map_build(struct code_map *map, struct binary *binary,
				      const struct routine *function);

/* Turns a place into a slot, for an instruction of that shape. */
MUST_USE bool frame_shape_slot(struct frame_shape shape, struct stack_slot place, int64_t *slot);

/* Whether the instruction's operand is in the frame, and where. */
MUST_USE bool code_step_slot(const struct code_step *step, int64_t *slot);

/* Sets a bit for each byte from `slot` on that is stored to on every way to `address`.
 * Leaves `*stored` alone where the instructions are not known. */
MUST_USE struct error *code_map_stored(struct code_map *map, struct elf_address address, int64_t slot,
				       uint32_t *stored);

/* `wanted` has a bit for each byte of the slot that is not padding. */
struct slot_use code_map_slot_use(const struct code_map *map, int64_t slot, uint32_t wanted);

/* Sets `*mirrors` to those of the registers at `address`, or to NULL. */
MUST_USE struct error *code_map_mirrors(struct code_map *map, struct elf_address address,
					const struct mirror **mirrors);

/* The registers that an instruction in the first block finds as they were on entry, a bit for each. */
uint32_t code_map_unwritten(const struct code_map *map, struct elf_address address);

/* For a frame that is realigned: whether `base` may be elsewhere than the prologue left it. */
bool code_map_base_is_astray(const struct code_map *map, struct elf_address address, uint32_t base);

/* Whether any instruction names one of these bytes of the frame. */
bool code_map_touches(const struct code_map *map, int64_t slot, uint64_t size);

void code_map_free(struct code_map *map);
