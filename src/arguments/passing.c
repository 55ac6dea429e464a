#include "arguments/passing.h"

#include "arch/frame_convention.h"
#include "image/code.h"
#include "image/dwarf/constants.h"
#include "unwind/location.h"

enum {
	VECTOR_REGISTERS = 8,
	MAX_SIZE_IN_REGISTERS = 16,
	MAX_LAYOUT_SIZE = 64, /* four vectors, which AAPCS64 still passes in registers */
	MAX_PARTS = 512
};

/* What the scalars in a type come to. */
struct layout {
	bool has_integer[2], has_float[2]; /* in each of its first two words */
	bool is_unknown, is_unaligned, has_x87, is_mixed, has_wide_vector;
	uint64_t float_size; /* of each, unless it `is_mixed` */
	unsigned parts;
};

struct allocation {
	enum arch arch;
	const struct frame_convention *convention;
	unsigned integers, vectors; /* taken so far */
	uint64_t stack;
};

static void add_scalar(struct layout *layout, const struct data_type *type, uint64_t offset, uint64_t size)
{
	bool is_float = type->kind == DATA_FLOAT || type->kind == DATA_COMPLEX || type->kind == DATA_VECTOR;
	uint64_t each = type->size >> (type->kind == DATA_COMPLEX);

	for (uint64_t word = offset / 8; word < 2 && 8 * word < offset + size; word++)
		(is_float ? layout->has_float : layout->has_integer)[word] = true;
	layout->is_mixed |= !is_float || (layout->float_size && layout->float_size != each);
	layout->float_size = each;
	layout->has_x87 |= is_float && type->kind != DATA_VECTOR && each > 8 && !strstr(type->name, "128");
	layout->has_wide_vector |= type->kind == DATA_VECTOR && each > MAX_SIZE_IN_REGISTERS;
}

static void add_type(struct layout *layout, const struct data_type *type, uint64_t offset)
{
	layout->is_unknown |= type->kind == DATA_UNKNOWN || ++layout->parts > MAX_PARTS;
	layout->is_unaligned |= offset % type->alignment != 0;
	if (type->kind < DATA_STRUCT)
		add_scalar(layout, type, offset, type->size);
	for (uint64_t i = 0; type->kind >= DATA_STRUCT && i < type->count && !layout->is_unknown; i++) {
		const struct data_member *member = type->members ? &type->members[i] : NULL;

		if (!member)
			add_type(layout, type->element, offset + i * type->element->size);
		else if (member->bit_size)
			add_scalar(layout, member->type, offset + member->bit_offset / 8,
				   (member->bit_offset % 8 + member->bit_size + 7) / 8);
		else
			add_type(layout, member->type, offset + member->bit_offset / 8);
	}
}

static struct layout layout_of(const struct data_type *type)
{
	struct layout layout = { .is_mixed = type->size > MAX_LAYOUT_SIZE };

	if (type->size <= MAX_LAYOUT_SIZE || type->kind == DATA_UNKNOWN)
		add_type(&layout, type, 0);
	return layout;
}

void passing_append(struct passing *passing, const uint8_t *bytes, size_t count)
{
	if (passing->location.size + count <= MAX_PASSING)
		memcpy(passing->bytes + passing->location.size, bytes, count);
	passing->location.size += count;
	passing->location.kind = LOCATION_LISTED;
	passing->location.bytes = passing->bytes;
}

static void emit(struct passing *passing, uint8_t byte)
{
	passing_append(passing, &byte, 1);
}

static void emit_piece(struct passing *passing, uint8_t size)
{
	emit(passing, DW_OP_piece);
	emit(passing, size);
}

static void in_integer_register(struct allocation *allocation, struct passing *passing)
{
	emit(passing, DW_OP_reg0 + allocation->convention->arguments[allocation->integers++]);
}

/* With more than one, each has a piece of `size` bytes. */
static void in_vector_registers(struct allocation *allocation, unsigned count, uint8_t size,
				struct passing *passing)
{
	for (unsigned i = 0; i < count; i++) {
		emit(passing, DW_OP_regx);
		emit(passing, allocation->convention->first_vector + allocation->vectors++);
		if (count > 1)
			emit_piece(passing, size);
	}
}

static void on_stack(struct allocation *allocation, uint64_t size, uint64_t alignment,
		     struct passing *passing)
{
	uint64_t start = align_up(allocation->stack, alignment & (alignment - 1) ? 8 : max_u64(alignment, 8));
	uint32_t offset = start + (allocation->arch == ARCH_X86_64 ? 8 : 0);

	allocation->stack = start + align_up(size, 8);
	emit(passing, DW_OP_breg0 + allocation->convention->stack_pointer);
	for (; offset >= 0x40; offset >>= 7)
		emit(passing, offset | 0x80);
	emit(passing, offset);
}

static void by_address(struct allocation *allocation, struct passing *passing)
{
	passing->is_indirect = true;
	if (allocation->integers < allocation->convention->argument_count)
		in_integer_register(allocation, passing);
	else
		on_stack(allocation, 8, 8, passing);
}

static bool x86_in_memory(const struct data_type *type, const struct layout *layout)
{
	return type->size > MAX_SIZE_IN_REGISTERS || layout->is_unaligned || layout->has_x87;
}

static void pass_x86(struct allocation *allocation, const struct data_type *type, const struct layout *layout,
		     struct passing *passing)
{
	bool is_one_vector = !layout->is_mixed && layout->float_size == MAX_SIZE_IN_REGISTERS;
	unsigned words = is_one_vector ? 1 : (type->size + 7) / 8, integers = 0, vectors = 0;

	for (unsigned word = 0; word < words && word < 2; word++) {
		integers += layout->has_integer[word];
		vectors += layout->has_float[word] && !layout->has_integer[word];
	}
	if (x86_in_memory(type, layout) ||
	    allocation->integers + integers > allocation->convention->argument_count ||
	    allocation->vectors + vectors > VECTOR_REGISTERS) {
		on_stack(allocation, type->size, type->alignment, passing);
		return;
	}
	for (unsigned word = 0; word < words; word++) {
		if (layout->has_integer[word])
			in_integer_register(allocation, passing);
		else if (layout->has_float[word])
			in_vector_registers(allocation, 1, 8, passing);
		if (words > 1 || !integers)
			emit_piece(passing, 8);
	}
}

static void pass_aarch64(struct allocation *allocation, const struct data_type *type,
			 const struct layout *layout, struct passing *passing)
{
	uint64_t floats = layout->is_mixed || !layout->float_size ? 0 : type->size / layout->float_size;
	uint64_t words = (type->size + 7) / 8, alignment = min_u64(type->alignment, 16);
	unsigned registers = allocation->convention->argument_count;

	if (floats && floats <= 4 && !layout->has_wide_vector) {
		if (allocation->vectors + floats <= VECTOR_REGISTERS) {
			in_vector_registers(allocation, floats, layout->float_size, passing);
			return;
		}
		allocation->vectors = VECTOR_REGISTERS;
	} else if (type->size > MAX_SIZE_IN_REGISTERS) {
		by_address(allocation, passing);
		return;
	} else {
		allocation->integers = align_up(allocation->integers, alignment == 16 ? 2 : 1);
		if (allocation->integers + words <= registers) {
			for (uint64_t word = 0; word < words; word++) {
				in_integer_register(allocation, passing);
				if (words > 1)
					emit_piece(passing, 8);
			}
			return;
		}
		allocation->integers = registers;
	}
	on_stack(allocation, type->size, alignment, passing);
}

/* Rust's own convention is unspecified, but passes scalars and wide pointers as C would pass them singly. */
static bool rust_follows_c(const struct allocation *allocation, const struct data_type *type)
{
	if (type->kind == DATA_STRUCT)
		return type->count == 2 && type->size == 16 &&
		       (type->name[0] == '&' || type->name[0] == '*') &&
		       allocation->integers + 2 <= allocation->convention->argument_count;
	return type->kind < DATA_COMPLEX && type->size && type->size <= 8;
}

static bool is_returned_in_memory(const struct data_type *type, const struct layout *layout)
{
	return type->by_reference ||
	       (type->kind >= DATA_STRUCT && (type->size > MAX_SIZE_IN_REGISTERS || layout->is_unaligned));
}

/* Returns false if it is not known whether a pointer to the result comes first. */
static bool pass_result(struct allocation *allocation, const struct routine *function)
{
	const struct data_type *type = function->result;

	if (!type || type->kind == DATA_POINTER)
		return true;
	if (function->language == LANGUAGE_RUST && type->size > MAX_SIZE_IN_REGISTERS &&
	    allocation->arch == ARCH_X86_64)
		allocation->integers +=
			type->size > 2 * (uint64_t)MAX_SIZE_IN_REGISTERS || type->alignment <= 8;
	if (allocation->arch != ARCH_X86_64)
		return true;
	if (function->language == LANGUAGE_RUST)
		return type->size <= 8 || allocation->integers || rust_follows_c(allocation, type);

	struct layout layout = layout_of(type);

	allocation->integers = is_returned_in_memory(type, &layout);
	return (type->by_reference || !layout.is_unknown) && !layout.has_wide_vector;
}

void passing_by_convention(enum arch arch, const struct routine *function, struct passing *passings)
{
	struct allocation allocation = { arch, frame_convention(arch) };

	memset(passings, 0, function->parameter_count * sizeof(*passings));
	if (!allocation.convention || function->language == LANGUAGE_OTHER ||
	    function->language == LANGUAGE_GO || !pass_result(&allocation, function))
		return;
	for (uint32_t i = 0; i < function->parameter_count; i++) {
		const struct data_type *type = function->parameters[i].type;
		struct layout layout = layout_of(type);

		if (function->language == LANGUAGE_RUST && type->kind && !type->size)
			continue;
		if (function->language == LANGUAGE_RUST && !rust_follows_c(&allocation, type))
			return;
		if (type->by_reference)
			by_address(&allocation, &passings[i]);
		else if (layout.is_unknown || (arch == ARCH_X86_64 && layout.has_wide_vector))
			return;
		else
			(arch == ARCH_X86_64 ? pass_x86 : pass_aarch64)(&allocation, type, &layout,
									&passings[i]);
	}
}

/* It comes back as it would go in as the first argument, but for x86's registers and what is in memory. */
void passing_of_c_result(enum arch arch, const struct data_type *type, struct passing *passing)
{
	struct frame_convention convention = *frame_convention(arch);
	struct allocation allocation = { arch, &convention };
	struct layout layout = layout_of(type);

	*passing = (struct passing){ 0 };
	if (arch == ARCH_X86_64)
		memcpy(convention.arguments, (const uint8_t[]){ 0, 1 }, 2);
	if (arch == ARCH_X86_64 && !layout.has_wide_vector && is_returned_in_memory(type, &layout))
		by_address(&allocation, passing);
	else if (!type->by_reference && !layout.is_unknown && !layout.has_x87 && !layout.has_wide_vector)
		(arch == ARCH_X86_64 ? pass_x86 : pass_aarch64)(&allocation, type, &layout, passing);
	/* AAPCS64 does not hand the address back. */
	if (arch != ARCH_X86_64 && passing->is_indirect)
		*passing = (struct passing){ 0 };
}

uint32_t passing_register(const struct location *location)
{
	bool is_register = location->kind >= LOCATION_FIXED && location->size == 1 &&
			   location->bytes[0] >= DW_OP_reg0 && location->bytes[0] <= DW_OP_reg31;

	return is_register ? (uint32_t)(location->bytes[0] - DW_OP_reg0) : NO_ID;
}

unsigned passing_words(const struct location *location, uint32_t registers[2])
{
	const uint8_t *bytes = location->bytes;

	registers[0] = passing_register(location);
	if (registers[0] != NO_ID)
		return 1;
	if (location->kind < LOCATION_FIXED || location->size != 6 || bytes[1] != DW_OP_piece ||
	    bytes[2] != 8 || bytes[4] != DW_OP_piece)
		return 0;
	registers[0] = bytes[0] - DW_OP_reg0;
	registers[1] = bytes[3] - DW_OP_reg0;
	return registers[0] < 32 && registers[1] < 32 ? 2 : 0;
}

bool passing_is_llvm(const struct location *frame_base)
{
	return passing_register(frame_base) != NO_ID ||
	       (frame_base->kind == LOCATION_FIXED && frame_base->size > 1 &&
		frame_base->bytes[0] == DW_OP_call_frame_cfa);
}

/* Before version 18, LLVM splits a 128-bit integer between r9 and the stack, and aligns it to 8 bytes. */
static void forget_from_wide_integer(const struct routine *function, struct passing *passings)
{
	bool is_lost = false;

	for (uint32_t i = 0; i < function->parameter_count; i++) {
		const struct data_type *type = function->parameters[i].type;

		is_lost |=
			type->kind == DATA_INTEGER && type->size > 8 && passings[i].bytes[0] >= DW_OP_breg0;
		if (is_lost)
			passings[i] = (struct passing){ 0 };
	}
}

static bool contradicts(enum arch arch, const struct passing *passing, const struct location *stated)
{
	uint32_t expected = passing_register(&passing->location), found = passing_register(stated);

	return found <= frame_convention(arch)->program_counter && passing->location.kind &&
	       (expected != NO_ID ? expected != found : passing->bytes[0] >= DW_OP_breg0);
}

/* A place in the frame means nothing before the prologue has run, unless it is the caller's. */
static bool holds_on_entry(enum arch arch, const struct location *stated, const struct location *frame_base)
{
	struct stack_slot place;

	if (stated->kind != LOCATION_FIXED || passing_register(stated) != NO_ID)
		return true;
	if (location_is_slot(stated, frame_base, &place))
		return place.base == NO_ID && place.offset >= 0;
	for (unsigned i = 0; frame_convention(arch) && i < frame_convention(arch)->argument_count; i++)
		if (stated->bytes[0] == DW_OP_breg0 + frame_convention(arch)->arguments[i])
			return true;
	return stated->bytes[0] != DW_OP_fbreg &&
	       (stated->bytes[0] < DW_OP_breg0 || stated->bytes[0] > DW_OP_breg31);
}

static bool is_variable(const struct location *stated)
{
	if (stated->kind < LOCATION_FIXED || !stated->size)
		return false;

	uint8_t operation = stated->bytes[stated->size > 2 && stated->bytes[0] == DW_OP_piece ? 2 : 0];

	return (operation >= DW_OP_reg0 && operation <= DW_OP_bregx) || operation == DW_OP_entry_value ||
	       operation == DW_OP_GNU_entry_value;
}

bool passing_is_optimised(struct image *image, const struct routine *function)
{
	struct location frame_base = image_frame_base_at(image, function, function->entry);

	for (uint32_t i = 0; i < function->parameter_count; i++) {
		const struct parameter *parameter = &function->parameters[i];
		struct location stated = image_parameter_at(image, parameter, function->entry, true);

		if (parameter->type->kind < DATA_STRUCT && parameter->type->size &&
		    parameter->type->size <= 8 &&
		    (stated.kind != LOCATION_FIXED || passing_register(&stated) != NO_ID))
			return true;
	}
	return passing_is_llvm(&frame_base) && function->lists_tail_calls;
}

void passing_find(struct image *image, const struct routine *function, bool is_clone,
		  struct passing *passings)
{
	struct location frame_base = image_frame_base_at(image, function, function->entry);
	enum arch arch = image_arch(image);
	bool is_own = is_clone, is_in_step = true;
	bool is_pruned = passing_is_llvm(&frame_base) && passing_is_optimised(image, function);

	passing_by_convention(arch, function, passings);
	if (arch == ARCH_X86_64 && passing_is_llvm(&frame_base))
		forget_from_wide_integer(function, passings);
	for (uint32_t i = 0; i < function->parameter_count; i++) {
		struct location stated =
			image_parameter_at(image, &function->parameters[i], function->entry, true);

		is_own |= frame_convention(arch) && contradicts(arch, &passings[i], &stated);
	}
	/*
	 * A parameter that is nowhere may have been removed, which would shift those after it. Optimising
	 * LLVM also removes constant ones and unused halves, and does not rename the function.
	 */
	for (uint32_t i = 0; i < function->parameter_count; i++) {
		struct location stated =
			image_parameter_at(image, &function->parameters[i], function->entry, true);

		bool is_there = is_pruned ? is_variable(&stated) : function->parameters[i].is_kept;
		bool is_halved = is_pruned && stated.kind == LOCATION_LISTED && !passings[i].is_indirect &&
				 function->parameters[i].type->size > 8;

		is_in_step = is_there && (is_in_step || passing_register(&stated) != NO_ID);
		if (is_own || !is_in_step || is_halved || !passings[i].location.kind)
			passings[i] = (struct passing){ holds_on_entry(arch, &stated, &frame_base)
								? stated
								: (struct location){ 0 } };
		is_in_step &= !is_halved || passing_words(&stated, (uint32_t[2]){ 0 }) == 2;
	}
}
