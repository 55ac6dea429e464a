#include "arch/x86_instruction.h"

#include "arch/frame_convention.h"
#include "base/cursor.h"

/*
 * What follows each opcode, in rows of sixteen:
 *
 *	.  nothing                       m  ModRM
 *	b  an immediate byte             B  ModRM and such a byte
 *	z  an immediate of 2 or 4 bytes  Z  ModRM and such an immediate
 *	w  an immediate of 2 bytes       a  an address
 *	r  nothing, but it holds a register; R and V likewise, with a byte or an immediate of any width
 *	-  it is a prefix, invalid, or not read here
 */
static const char plain_map[] = "mmmmbz--mmmmbz--"
				"mmmmbz--mmmmbz--"
				"mmmmbz--mmmmbz--"
				"mmmmbz--mmmmbz--"
				"rrrrrrrrrrrrrrrr"
				"rrrrrrrrrrrrrrrr"
				"---m----zZbB----"
				"bbbbbbbbbbbbbbbb"
				"BZ-Bmmmmmmmmmmm-"
				"rrrrrrrr..-....."
				"aaaa....bz......"
				"RRRRRRRRVVVVVVVV"
				"BBw.--BZ-.--.b--"
				"mmmm---.mmmmmmmm"
				"bbbb----zz-b----"
				"------mm..--..mm";
static const char map_0f[] = "-m---.-----.-m--"
			     "mmmmmmmmmmmmmmmm"
			     "--------mmmmmmmm"
			     "-.-.------------"
			     "mmmmmmmmmmmmmmmm"
			     "mmmmmmmmmmmmmmmm"
			     "mmmmmmmmmmmmmmmm"
			     "BBBBmmm.--mmmmmm"
			     "zzzzzzzzzzzzzzzz"
			     "mmmmmmmmmmmmmmmm"
			     "--.mBm-----mBmmm"
			     "mm-m--mmm-Bmmmmm"
			     "mmBmBBBmrrrrrrrr"
			     "mmmmmmmmmmmmmmmm"
			     "mmmmmmmmmmmmmmmm"
			     "mmmmmmmmmmmmmmm-";

enum {
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8
};

struct reader {
	struct cursor code;
	bool is_64_bit;
	uint8_t rex;
	struct x86_instruction instruction;
};

/* The address-size prefix changes the form of operands in 32-bit code, which is not read. */
static bool is_prefix(const struct reader *reader, uint8_t byte)
{
	return byte == 0xf0 || byte == 0xf2 || byte == 0xf3 || byte == 0x66 || (byte & 0xe7) == 0x26 ||
	       (byte & 0xfe) == 0x64 || (reader->is_64_bit && (byte == 0x67 || (byte & 0xf0) == 0x40));
}

/* VEX and EVEX hold the bits of REX inverted. */
static void read_vector_prefix(struct reader *reader, uint8_t first)
{
	uint8_t second = cursor_u8(&reader->code);

	if (!reader->is_64_bit && second < 0xc0)
		cursor_fail(&reader->code);
	cursor_bytes(&reader->code, first == 0x62 ? 2 : first == 0xc4);
	if (reader->is_64_bit)
		reader->rex = (second ^ 0xff) >> 5 & (first == 0xc5 ? REX_R : REX_R | REX_X | REX_B);
	reader->instruction.map = first == 0xc5 ? X86_MAP_0F : second & (first == 0x62 ? 0x0f : 0x1f);
	if (reader->instruction.map == X86_MAP_PLAIN || reader->instruction.map > X86_MAP_0F3A)
		cursor_fail(&reader->code);
}

static void read_opcode(struct reader *reader)
{
	struct x86_instruction *instruction = &reader->instruction;
	uint8_t byte;

	while (is_prefix(reader, byte = cursor_u8(&reader->code))) {
		instruction->is_16_bit |= byte == 0x66;
		reader->rex = (byte & 0xf0) == 0x40 ? byte : 0;
	}
	if (byte == 0xc4 || byte == 0xc5 || byte == 0x62) {
		read_vector_prefix(reader, byte);
		byte = cursor_u8(&reader->code);
	} else if (byte == 0x0f) {
		byte = cursor_u8(&reader->code);
		instruction->map = byte == 0x38 ? X86_MAP_0F38 : byte == 0x3a ? X86_MAP_0F3A : X86_MAP_0F;
		if (instruction->map != X86_MAP_0F)
			byte = cursor_u8(&reader->code);
	}
	instruction->opcode = byte;
	instruction->is_16_bit &= !(reader->rex & REX_W);
	instruction->is_whole_word = reader->is_64_bit ? reader->rex & REX_W : !instruction->is_16_bit;
}

static uint8_t extend(const struct reader *reader, unsigned low_bits, uint8_t rex_bit)
{
	return (low_bits & 7) | (reader->rex & rex_bit ? 8 : 0);
}

static void read_operands(struct reader *reader)
{
	struct x86_instruction *instruction = &reader->instruction;
	uint8_t modrm = cursor_u8(&reader->code), mode = modrm >> 6, base = modrm & 7;
	bool has_index = false;

	instruction->reg = extend(reader, modrm >> 3, REX_R);
	if (mode == 3) {
		instruction->rm = extend(reader, base, REX_B);
		return;
	}
	if (base == X86_SP) {
		uint8_t sib = cursor_u8(&reader->code);

		has_index = extend(reader, sib >> 3, REX_X) != X86_SP;
		base = sib & 7;
	}

	bool has_base = mode || base != X86_BP;

	if (mode == 1)
		instruction->displacement = (int32_t)(int8_t)cursor_u8(&reader->code);
	else if (mode == 2 || !has_base)
		instruction->displacement = (int32_t)cursor_u32(&reader->code);
	if (has_base && !has_index)
		instruction->base = extend(reader, base, REX_B);
}

static unsigned immediate_size(const struct reader *reader, int form)
{
	const struct x86_instruction *instruction = &reader->instruction;
	unsigned usual = instruction->is_16_bit ? 2 : 4;

	/* Of this group, only TEST has one. */
	if (instruction->map == X86_MAP_PLAIN && (instruction->opcode & 0xfe) == 0xf6 &&
	    instruction->reg % 8 < 2)
		return instruction->opcode & 1 ? usual : 1;
	switch (form) {
	case 'b':
	case 'B':
	case 'R':
		return 1;
	case 'w':
		return 2;
	case 'z':
	case 'Z':
		return usual;
	case 'V':
		return reader->rex & REX_W ? 8 : usual;
	case 'a':
		return reader->is_64_bit ? 8 : 4;
	default:
		return 0;
	}
}

struct x86_instruction x86_instruction_read(const uint8_t *code, size_t size, bool is_64_bit)
{
	struct reader reader = { cursor_over(code, min_u64(size, MAX_INSTRUCTION_SIZE), FRAME_DATA_SWAPPED),
				 is_64_bit,
				 .instruction = { .reg = X86_NONE, .rm = X86_NONE, .base = X86_NONE } };
	struct x86_instruction *instruction = &reader.instruction;

	read_opcode(&reader);

	int form = instruction->map == X86_MAP_PLAIN  ? plain_map[instruction->opcode]
		   : instruction->map == X86_MAP_0F   ? map_0f[instruction->opcode]
		   : instruction->map == X86_MAP_0F38 ? 'm'
						      : 'B';

	if (form == 'm' || form == 'B' || form == 'Z')
		read_operands(&reader);
	else if (form == 'r' || form == 'R' || form == 'V')
		instruction->rm = extend(&reader, instruction->opcode, REX_B);

	unsigned immediate = immediate_size(&reader, form);

	if (immediate == 1)
		instruction->immediate = (int32_t)(int8_t)cursor_u8(&reader.code);
	else if (immediate == 4)
		instruction->immediate = (int32_t)cursor_u32(&reader.code);
	else
		cursor_bytes(&reader.code, immediate);
	if (form != '-' && !reader.code.overrun)
		instruction->size = (uint8_t)(reader.code.at - code);
	return *instruction;
}
