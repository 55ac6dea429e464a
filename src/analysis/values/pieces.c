#include "analysis/values/pieces.h"

#include "arch/frame_convention.h"
#include "arguments/passing.h"
#include "image/dwarf/constants.h"

static size_t fixed_operand_size(uint8_t operation)
{
	switch (operation) {
	case DW_OP_const1u ... DW_OP_const8s:
		return (size_t)1 << (operation - DW_OP_const1u) / 2;
	case DW_OP_pick:
	case DW_OP_deref_size:
		return 1;
	case DW_OP_bra:
	case DW_OP_skip:
		return 2;
	case DW_OP_GNU_parameter_ref:
		return 4;
	case DW_OP_addr:
		return 8;
	default:
		return 0;
	}
}

/* Returns the register that the operation adds an offset to, or NO_ID. */
static uint32_t skip_operands(struct cursor *program, uint8_t operation)
{
	uint64_t first;

	switch (operation) {
	case DW_OP_breg0 ... DW_OP_breg31:
		cursor_sleb128(program);
		return operation - DW_OP_breg0;
	case DW_OP_bregx:
		first = cursor_uleb128(program);
		cursor_sleb128(program);
		return min_u64(first, UINT16_MAX);
	case DW_OP_consts:
	case DW_OP_fbreg:
		cursor_sleb128(program);
		break;
	case DW_OP_constu:
	case DW_OP_plus_uconst:
	case DW_OP_regx:
	case DW_OP_addrx:
	case DW_OP_GNU_addr_index:
	case DW_OP_convert:
	case DW_OP_GNU_convert:
		cursor_uleb128(program);
		break;
	case DW_OP_implicit_value:
	case DW_OP_entry_value:
	case DW_OP_GNU_entry_value:
		cursor_split(program, cursor_uleb128(program));
		break;
	default:
		cursor_split(program, fixed_operand_size(operation));
	}
	return NO_ID;
}

static bool pushes_mask(struct cursor operands, uint8_t operation)
{
	uint64_t value = operation == DW_OP_constu ? cursor_uleb128(&operands) : operation == DW_OP_lit1;

	return value && !(value & (value + 1));
}

struct pieces pieces_of(const struct location *location, uint64_t size, enum arch arch,
			const struct location *frame_base)
{
	return (struct pieces){ location, size, frame_convention(arch)->stack_pointer,
				passing_register(frame_base) };
}

bool pieces_next(struct pieces *pieces, struct piece *piece)
{
	const struct location *whole = pieces->location;

	if (whole->kind < LOCATION_FIXED || pieces->at >= whole->size || pieces->offset >= pieces->size)
		return false;

	struct cursor program =
		cursor_over(whole->bytes + pieces->at, whole->size - pieces->at, FRAME_DATA_SWAPPED);
	bool frame_is_on_top = false, mask_is_on_top = false;

	*piece = (struct piece){ pieces->offset, pieces->size - pieces->offset, *whole, !pieces->at };
	piece->location.bytes = program.at;
	piece->location.size = 0;
	piece->frame_register = NO_ID;
	while (program.left && !program.overrun) {
		uint8_t operation = cursor_u8(&program);

		if (operation == DW_OP_piece || operation == DW_OP_bit_piece) {
			uint64_t size = cursor_uleb128(&program);

			if (operation == DW_OP_bit_piece)
				cursor_uleb128(&program);
			piece->size = min_u64(piece->size, operation == DW_OP_piece ? size : size / 8);
			piece->is_whole = false;
			break;
		}

		bool is_masking = operation == DW_OP_and && mask_is_on_top;

		mask_is_on_top = pushes_mask(program, operation);

		uint32_t base = skip_operands(&program, operation);

		if (frame_is_on_top && operation != DW_OP_deref && operation != DW_OP_deref_size) {
			piece->uses_frame = true;
			piece->alters_frame |= operation != DW_OP_stack_value;
		}
		frame_is_on_top =
			operation == DW_OP_fbreg ||
			(base != NO_ID && (base == pieces->stack_pointer || base == pieces->frame_register));
		if (frame_is_on_top)
			piece->frame_register = base == NO_ID ? pieces->frame_register : base;
		piece->is_value |= operation == DW_OP_stack_value;
		piece->has_arithmetic |= operation >= DW_OP_abs && operation <= DW_OP_xor &&
					 operation != DW_OP_shr && !is_masking;
		piece->masks |= is_masking;
		piece->location.size = whole->size - pieces->at - program.left;
	}
	pieces->at = whole->size - program.left;
	pieces->offset += piece->size;
	return !program.overrun;
}

uint32_t piece_bytes(const struct piece *piece)
{
	if (piece->offset >= DATUM_SIZE)
		return 0;
	return ((1ULL << min_u64(piece->size, DATUM_SIZE)) - 1) << piece->offset;
}
