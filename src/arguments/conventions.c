/*
 * A result is not placed where the compiler has changed the function's convention, as in gcc's .isra clones.
 * Nor is a Rust value of 9 to 16 bytes that is more than a pair of scalars, or on aarch64 one that is
 * returned in memory.
 */
#include "arguments/conventions.h"

#include "arch/frame_convention.h"
#include "base/text.h"
#include "image/code.h"
#include "image/dwarf/constants.h"
#include "image/names.h"

enum {
	MAX_LEAVES = 32, /* all that Go has registers for */
	MAX_VISITS = 256,
	MAX_RUST_IN_REGISTERS = 16,
	RAX = 0,
	RDX = 1
};

/* A scalar in a type. */
struct leaf {
	uint64_t offset, size;
	bool is_float;
	bool is_bit; /* only the lowest bit of its register is defined */
};

struct leaves {
	struct leaf items[MAX_LEAVES]; /* by offset */
	unsigned count, visits;
	bool is_go;
	bool is_irregular; /* it has an array, a union, too many scalars, or some that overlap in part */
};

struct register_file {
	const uint8_t *integers;
	unsigned integer_count, first_vector, vector_count;
	unsigned used_integers, used_vectors;
};

/* The variants of a Rust enum can have their scalars in the same places. */
static void add_leaf(struct leaves *leaves, struct leaf leaf)
{
	struct leaf *at = leaves->items, *end = at + leaves->count;

	while (at < end && at->offset + at->size <= leaf.offset)
		at++;
	if (at < end && at->offset < leaf.offset + leaf.size) {
		leaves->is_irregular |=
			at->offset != leaf.offset || at->size != leaf.size || at->is_float != leaf.is_float;
		at->is_bit &= leaf.is_bit;
	} else if (leaves->count == MAX_LEAVES) {
		leaves->is_irregular = true;
	} else {
		memmove(at + 1, at, (end - at) * sizeof(*at));
		*at = leaf;
		leaves->count++;
	}
}

static bool has_plain_tag(const struct data_variants *variants)
{
	return variants->count == 2 && !variants->items[0].is_default && !variants->items[1].is_default &&
	       variants->items[0].tag + variants->items[1].tag == 1;
}

static void flatten(const struct data_type *type, uint64_t offset, struct leaves *leaves)
{
	const struct data_variants *variants = type->variants;

	leaves->is_irregular |= ++leaves->visits > MAX_VISITS || !type->kind;
	if (leaves->is_irregular || !type->size)
		return;
	if (variants && variants->tag.type)
		add_leaf(leaves,
			 (struct leaf){ offset + variants->tag.bit_offset / 8, variants->tag.type->size,
					false, variants->tag.type->size == 1 && has_plain_tag(variants) });
	for (uint32_t i = 0; variants && i < variants->count; i++)
		flatten(variants->items[i].fields.type, offset + variants->items[i].fields.bit_offset / 8,
			leaves);
	for (uint64_t i = 0; type->kind == DATA_STRUCT && i < type->count; i++)
		flatten(type->members[i].type, offset + type->members[i].bit_offset / 8, leaves);
	if (leaves->is_go && type->kind == DATA_ARRAY && type->count == 1)
		flatten(type->element, offset, leaves);
	else if (leaves->is_go && type->kind == DATA_COMPLEX)
		for (uint64_t half = type->size / 2, i = 0; i < 2; i++)
			add_leaf(leaves, (struct leaf){ offset + i * half, half, true });
	else if (type->kind <= DATA_FLOAT && type->size <= 8)
		add_leaf(leaves,
			 (struct leaf){
				 offset, type->size, type->kind == DATA_FLOAT,
				 type->kind == DATA_BOOL ||
					 (type->kind == DATA_ENUM && type->size == 1 && type->count == 2 &&
					  type->enumerators[0].value + type->enumerators[1].value == 1) });
	else
		leaves->is_irregular |= type->kind != DATA_STRUCT && !variants;
}

/* Gives each scalar the next register of its kind. Returns false, and takes none, if they do not suffice. */
static bool assign(struct register_file *file, const struct leaves *leaves, struct passing *passing)
{
	struct register_file after = *file;
	uint64_t end = 0;

	for (const struct leaf *leaf = leaves->items; leaf < leaves->items + leaves->count; leaf++) {
		if (leaf->is_float ? after.used_vectors == file->vector_count
				   : after.used_integers == file->integer_count)
			return false;

		uint8_t number = leaf->is_float ? file->first_vector + after.used_vectors++
						: file->integers[after.used_integers++];

		if (leaf->offset >= DATUM_SIZE)
			continue;
		if (leaf->offset > end)
			PASSING_APPEND(passing, DW_OP_piece, leaf->offset - end);
		if (leaf->is_bit)
			PASSING_APPEND(passing, DW_OP_breg0 + number, 0, DW_OP_lit1, DW_OP_and,
				       DW_OP_stack_value);
		else
			PASSING_APPEND(passing, DW_OP_regx, number);
		PASSING_APPEND(passing, DW_OP_piece, leaf->size);
		end = leaf->offset + leaf->size;
	}
	*file = after;
	return true;
}

static bool is_scalar_or_pair(const struct data_type *type, const struct leaves *leaves)
{
	return type->size <= MAX_RUST_IN_REGISTERS && !leaves->is_irregular && leaves->count <= 2;
}

/*
 * rustc returns a scalar or a pair of them as LLVM does, anything else of up to 8 bytes as an integer, and
 * what exceeds 16 in memory. Its versions differ on the sizes between.
 */
static void find_rust_result(enum arch arch, const struct data_type *type, struct passing *passing)
{
	static const uint8_t integers[] = { RAX, RDX }; /* which are also the numbers of x0 and x1 */
	struct register_file file = { integers, 2, frame_convention(arch)->first_vector, 2 };
	struct leaves leaves = { 0 };

	flatten(type, 0, &leaves);
	if (is_scalar_or_pair(type, &leaves))
		assign(&file, &leaves, passing);
	else if (type->size <= 8)
		PASSING_APPEND(passing, DW_OP_reg0 + RAX);
	else if (type->kind == DATA_INTEGER ||
		 (type->size > MAX_RUST_IN_REGISTERS && (type->alignment <= 8 || type->size > DATUM_SIZE)))
		passing_of_c_result(arch, type, passing);
}

/* Any other value takes one integer register, or an unknown number. After that, none can be assigned. */
static void skip_rust_aggregate(struct register_file *file, const struct data_type *type)
{
	bool is_known = type->kind && (type->size <= 8 || type->size > MAX_RUST_IN_REGISTERS);

	file->used_integers =
		is_known ? min_u64(file->used_integers + 1, file->integer_count) : file->integer_count;
}

void rust_find_float_passings(struct value_body *body)
{
	const struct routine *function = body->routine;
	const struct frame_convention *convention = frame_convention(image_arch(body->binary->image));
	struct register_file file = { convention->arguments, convention->argument_count,
				      convention->first_vector, 8 };
	struct leaves result = { 0 };

	if (function->language != LANGUAGE_RUST || body->is_optimised || function->has_own_convention)
		return;
	if (function->result)
		flatten(function->result, 0, &result);
	if (function->result && function->result->size > 8 && !is_scalar_or_pair(function->result, &result) &&
	    image_arch(body->binary->image) == ARCH_X86_64)
		skip_rust_aggregate(&file, function->result);
	for (uint32_t i = 0; i < function->parameter_count && function->parameters[i].type->kind; i++) {
		const struct data_type *type = function->parameters[i].type;
		struct passing *passing = &body->passings[i], ignored = { 0 };
		struct leaves leaves = { 0 };

		flatten(type, 0, &leaves);
		if (!is_scalar_or_pair(type, &leaves)) {
			skip_rust_aggregate(&file, type);
			continue;
		}

		unsigned floats = leaves.items[0].is_float + leaves.items[1].is_float;

		if (floats && file.used_vectors + floats <= file.vector_count)
			*passing = (struct passing){ 0 };
		else
			passing = &ignored;
		if (assign(&file, &leaves, passing))
			continue;
		*passing = (struct passing){ 0 };
		file.used_vectors = min_u64(file.used_vectors + floats, file.vector_count);
		file.used_integers = floats < leaves.count ? file.integer_count : file.used_integers;
	}
}

static struct error *note_stack_convention(void *context, const char *name, struct elf_address start)
{
	(void)start;
	*(bool *)context |= text_ends_with(name, ".abi0");
	return NULL;
}

/* What gets no registers is in the caller's frame: first such parameters, then such results. */
static void assign_go(struct register_file *file, const struct data_type *type, uint64_t *stack,
		      struct passing *passing)
{
	struct leaves leaves = { .is_go = true };
	uint64_t start = align_up(*stack, type->alignment & (type->alignment - 1) ? 8 : type->alignment);

	flatten(type, 0, &leaves);
	if (!leaves.is_irregular && assign(file, &leaves, passing))
		return;
	*passing = (struct passing){ 0 };
	*stack = start + type->size;
	if (start < 1 << 20)
		PASSING_APPEND(passing, DW_OP_fbreg, start | 0x80, start >> 7 | 0x80, start >> 14);
}

/* Since Go passes values in registers, it marks the functions that do not. */
static struct error *find_go_registers(struct image *image, struct register_file *file)
{
	/* rax, rbx, rcx, rdi, rsi and r8 to r11; and x0 to x15 */
	static const uint8_t x86[] = { 0, 3, 2, 5, 4, 8, 9, 10, 11 };
	static const uint8_t arm[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };
	bool is_x86 = image_arch(image) == ARCH_X86_64, has_registers = false;

	TRY(image_visit_symbols(image, note_stack_convention, &has_registers));
	*file = (struct register_file){ 0 };
	if (has_registers)
		*file = (struct register_file){ is_x86 ? x86 : arm, is_x86 ? sizeof(x86) : sizeof(arm),
						frame_convention(image_arch(image))->first_vector,
						is_x86 ? 15 : 16 };
	return NULL;
}

/* From the CFA. */
static uint64_t go_first_offset(struct image *image)
{
	return image_arch(image) == ARCH_X86_64 ? 0 : 8;
}

struct error *go_find_stack_passings(struct value_body *body)
{
	const struct routine *function = body->routine;
	struct image *image = body->binary->image;
	struct register_file file;
	uint64_t stack = go_first_offset(image);

	if (function->language != LANGUAGE_GO)
		return NULL;
	TRY(find_go_registers(image, &file));

	struct location base = image_frame_base_at(image, function, function->entry);

	for (uint32_t i = 0; !file.integer_count && i < function->parameter_count; i++) {
		struct location stated =
			image_parameter_at(image, &function->parameters[i], function->entry, true);
		struct passing passing = { 0 };
		struct stack_slot slot;
		uint64_t size = function->parameters[i].type->size;

		assign_go(&file, function->parameters[i].type, &stack, &passing);
		/* The DWARF may leave out a blank parameter, which shifts those after it. */
		if (location_stack_base(&stated, &base, &slot) && slot.base == NO_ID &&
		    (uint64_t)slot.offset - (stack - size) >= size)
			break;
		body->passings[i] = passing;
		body->passings[i].location.bytes = body->passings[i].bytes;
	}
	return NULL;
}

static struct error *find_go_results(struct image *image, const struct routine *function,
				     struct passing *passings)
{
	struct register_file file;
	uint64_t stack = go_first_offset(image);

	TRY(find_go_registers(image, &file));
	for (uint32_t i = 0; i < function->parameter_count; i++)
		assign_go(&file, function->parameters[i].type, &stack, &(struct passing){ 0 });
	file.used_integers = file.used_vectors = 0;
	stack = align_up(stack, 8);
	for (uint32_t i = 0; i < function->go_result_count; i++)
		assign_go(&file, results_type(function, i), &stack, &passings[i]);
	return NULL;
}

/* Where all callers know the result, LLVM leaves it out and does not say so. */
static struct error *forget_unwritten(struct value_body *body, struct passing *passing)
{
	struct cursor location = cursor_over(passing->bytes, passing->location.size, false);
	uint8_t first = cursor_u8(&location);
	bool is_in_rax =
		first == DW_OP_reg0 || first == DW_OP_breg0 || (first == DW_OP_regx && !cursor_u8(&location));

	if (!is_in_rax || !body->is_optimised || image_arch(body->binary->image) != ARCH_X86_64)
		return NULL;
	TRY(value_body_need_code(body));
	vector_for_each(step, &body->code.steps)
		if (step->effect.written >> RAX & 1 || step->effect.flow == FLOW_CALL ||
		    step->effect.flow == FLOW_ANYWHERE ||
		    (step->effect.target && (step->effect.target < body->routine->entry.value ||
					     step->effect.target >= body->routine->end.value)))
			return NULL;
	if (body->code.is_whole)
		*passing = (struct passing){ 0 };
	return NULL;
}

struct error *results_find_passings(struct value_body *body, struct passing *passings)
{
	const struct routine *function = body->routine;
	struct image *image = body->binary->image;

	if (!results_count(function) || body->is_clone || function->has_own_convention)
		return NULL;
	if (function->language == LANGUAGE_GO)
		TRY(find_go_results(image, function, passings));
	else if (function->language == LANGUAGE_RUST)
		find_rust_result(image_arch(image), function->result, passings);
	else if (function->language == LANGUAGE_C)
		passing_of_c_result(image_arch(image), function->result, passings);
	for (uint32_t i = 0; i < results_count(function); i++)
		if (passings[i].location.size > MAX_PASSING &&
		    passings[i].location.bytes == passings[i].bytes)
			passings[i] = (struct passing){ 0 };
	return function->language == LANGUAGE_GO ? NULL : forget_unwritten(body, passings);
}
