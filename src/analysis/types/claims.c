/* A location expression is run on sums of registers in place of numbers. */
#include "analysis/types/claims.h"

#include "base/cursor.h"
#include "base/sort.h"
#include "image/dwarf/constants.h"

enum {
	MAX_STACK = 8,
	MAX_FRAME_VARIABLES = 1 << 15,
	MAX_SCALE = 1 << 24,
	MAX_OFFSET = 1 << 30,
	CFA = LIFT_SCRATCH /* stands in a sum as a register does */
};

struct claim_reader {
	struct claims *claims;
	struct type_reader *types;
	const struct flow_graph *graph;
	struct sum frame_base; /* without a register if it is not known */
};

/* The expression of one piece. */
struct machine_state {
	struct sum stack[MAX_STACK];
	unsigned depth;
	bool is_value; /* the result is the variable's value, and not its address */
	bool is_loaded; /* the result is the word at the top of the stack */
	bool is_lost;
};

static void push(struct machine_state *state, struct sum sum)
{
	state->is_lost |= state->depth == MAX_STACK;
	if (!state->is_lost)
		state->stack[state->depth++] = sum;
}

static struct sum pop(struct machine_state *state)
{
	state->is_lost |= !state->depth;
	return state->is_lost ? (struct sum){ 0 } : state->stack[--state->depth];
}

/* Pushes `sum` plus `factor` times `more`. */
static void push_combined(struct machine_state *state, struct sum sum, struct sum more, int64_t factor)
{
	sum.constant = (int64_t)((uint64_t)sum.constant + (uint64_t)more.constant * factor);
	for (unsigned i = 0; i < 2 && more.scales[i]; i++) {
		unsigned place = sum.scales[0] && sum.registers[0] != more.registers[i];
		bool is_small = factor > -MAX_SCALE && factor < MAX_SCALE;
		int64_t scale = is_small ? sum.scales[place] + more.scales[i] * factor : 0;

		state->is_lost |= !scale || scale <= -MAX_SCALE || scale >= MAX_SCALE ||
				  (sum.scales[place] && sum.registers[place] != more.registers[i]);
		sum.scales[place] = (int32_t)scale;
		sum.registers[place] = more.registers[i];
	}
	push(state, sum);
}

static void run_binary(struct machine_state *state, uint8_t operation)
{
	struct sum right = pop(state), left = pop(state);

	if (operation == DW_OP_plus || operation == DW_OP_minus)
		push_combined(state, left, right, operation == DW_OP_plus ? 1 : -1);
	else if (operation == DW_OP_mul && !left.scales[0])
		push_combined(state, (struct sum){ 0 }, right, left.constant);
	else if (!right.scales[0])
		push_combined(state, (struct sum){ 0 }, left,
			      operation == DW_OP_mul ? right.constant : 1LL << (right.constant & 31));
	else
		state->is_lost = true;
}

static void push_register(const struct claim_reader *reader, struct machine_state *state, unsigned number,
			  int64_t offset)
{
	int32_t in_frame = frame_offset_of(reader->graph, reader->graph->settled, number);

	state->is_lost |= number >= reader->graph->convention->program_counter;
	push(state, in_frame == NO_FRAME ? sum_of_register(number, offset)
					 : sum_of_register(CFA, (int64_t)((uint64_t)offset + in_frame)));
}

static int64_t read_constant(struct cursor *cursor, uint8_t operation)
{
	unsigned bits = operation < DW_OP_const4u   ? (operation < DW_OP_const1u + 2 ? 8 : 16)
			: operation < DW_OP_const8u ? 32
						    : 64;
	uint64_t value = 0;

	for (unsigned bit = 0; bit < bits; bit += 8)
		value |= (uint64_t)cursor_u8(cursor) << bit;
	return operation & 1 ? (int64_t)(value << (64 - bits)) >> (64 - bits) : (int64_t)value;
}

/* Steps over what is known to be of no use, so that later pieces are still read. False for anything else. */
static bool skip_operation(struct cursor *cursor, uint8_t operation)
{
	if (operation == DW_OP_entry_value || operation == DW_OP_GNU_entry_value ||
	    operation == DW_OP_implicit_value)
		return cursor_bytes(cursor, cursor_uleb128(cursor));
	if (operation == DW_OP_regx || operation == DW_OP_addrx) {
		cursor_uleb128(cursor);
		return true;
	}
	return operation == DW_OP_addr ? cursor_bytes(cursor, 8) != NULL
				       : operation >= DW_OP_abs && operation <= DW_OP_xor;
}

/* Returns false if the rest of the expression cannot be read. */
static bool run_operation(const struct claim_reader *reader, struct machine_state *state,
			  struct cursor *cursor, uint8_t operation)
{
	state->is_lost |= state->is_value || (state->is_loaded && operation != DW_OP_stack_value);
	if (operation >= DW_OP_reg0 && operation <= DW_OP_reg31) {
		push_register(reader, state, operation - DW_OP_reg0, 0);
		state->is_value = true;
	} else if (operation >= DW_OP_breg0 && operation <= DW_OP_breg31) {
		push_register(reader, state, operation - DW_OP_breg0, cursor_sleb128(cursor));
	} else if (operation >= DW_OP_lit0 && operation < DW_OP_reg0) {
		push(state, (struct sum){ operation - DW_OP_lit0 });
	} else if (operation >= DW_OP_const1u && operation <= DW_OP_const8s) {
		push(state, (struct sum){ read_constant(cursor, operation) });
	} else if (operation == DW_OP_constu || operation == DW_OP_consts) {
		push(state, (struct sum){ (int64_t)cursor_leb128(cursor, operation == DW_OP_consts) });
	} else if (operation == DW_OP_fbreg) {
		state->is_lost |= !reader->frame_base.scales[0];
		push_combined(state, reader->frame_base, (struct sum){ cursor_sleb128(cursor) }, 1);
	} else if (operation == DW_OP_call_frame_cfa) {
		push(state, sum_of_register(CFA, 0));
	} else if (operation == DW_OP_plus_uconst) {
		push_combined(state, pop(state), (struct sum){ (int64_t)cursor_uleb128(cursor) }, 1);
	} else if (operation == DW_OP_plus || operation == DW_OP_minus || operation == DW_OP_mul ||
		   operation == DW_OP_shl) {
		run_binary(state, operation);
	} else if (operation == DW_OP_deref) {
		state->is_loaded = true;
	} else if (operation == DW_OP_stack_value) {
		state->is_value = true;
	} else {
		state->is_lost = true;
		return skip_operation(cursor, operation);
	}
	return true;
}

static struct error *add_claim(const struct claim_reader *reader, const struct local *local,
			       struct claim claim)
{
	claim.range = local->range;
	claim.name =
		claim.is_variable || local->type->kind == DATA_POINTER || data_type_is_library(local->type)
			? local->name
			: NULL;
	claim.is_inlined = local->inline_depth;
	TRY_ALLOC((!claim.pointee.type && claim.pointee.doubt == TYPE_NO_VARIABLE) ||
		  vector_push(&reader->claims->items, claim));
	return NULL;
}

static struct pointee pointee_in(const struct claim_reader *reader, const struct data_type *type,
				 uint64_t offset)
{
	struct type_path path;

	type_path_find(reader->types, type, offset, 0, &path);
	return type_path_pointee(reader->types, &path);
}

/* `piece` is that part of the variable, and `address` says where it is. */
static struct error *add_in_memory(const struct claim_reader *reader, const struct local *local,
				   struct frame_variable piece, struct sum address)
{
	if (address.registers[0] != CFA) {
		address.constant = (int64_t)((uint64_t)address.constant - piece.piece);
		if (piece.size < piece.type->size)
			return NULL;
		return add_claim(
			reader, local,
			(struct claim){ .sum = address, NO_FRAME, { piece.type }, .is_variable = true });
	}
	if (address.scales[0] != 1 || address.scales[1] || address.constant <= -MAX_OFFSET ||
	    address.constant >= MAX_OFFSET || reader->claims->variables.count == MAX_FRAME_VARIABLES)
		return NULL;
	piece.start = (int32_t)address.constant;
	TRY_ALLOC(vector_push(&reader->claims->variables, piece));
	if (piece.is_fixed || piece.size != sizeof(uint64_t))
		return NULL;
	return add_claim(reader, local,
			 (struct claim){ .slot = piece.start, pointee_in(reader, piece.type, piece.piece) });
}

static struct error *add_piece(const struct claim_reader *reader, const struct local *local,
			       const struct machine_state *state, uint64_t offset, uint64_t size)
{
	struct frame_variable piece = { local->range, .size = size, offset,
					local->type,  local->name,  local->location.kind == LOCATION_FIXED };

	if (state->is_lost || state->depth != 1 || !state->stack[0].scales[0] || !size ||
	    (state->stack[0].scales[1] && state->stack[0].registers[1] == CFA))
		return NULL;
	/* LLVM lets a computed location stand for a whole scope, also where its registers hold something
	 * else. */
	if (piece.is_fixed && state->stack[0].scales[1])
		return NULL;
	if (state->is_value && !state->is_loaded)
		return size != sizeof(uint64_t) || state->stack[0].registers[0] == CFA
			       ? NULL
			       : add_claim(reader, local,
					   (struct claim){ .sum = state->stack[0],
							   NO_FRAME,
							   pointee_in(reader, local->type, offset) });
	if (state->is_loaded && !state->is_value) {
		/* The place holds the variable's address, so it is as good as a reference. */
		struct data_type reference = { DATA_POINTER, "&", sizeof(uint64_t), .element = local->type };

		if (offset)
			return NULL;
		piece.type = arena_copy(&reader->claims->arena, &reference, sizeof(reference));
		piece.size = reference.size;
		piece.name = NULL;
		TRY_ALLOC(piece.type);
	}
	return add_in_memory(reader, local, piece, state->stack[0]);
}

static struct error *read_local(const struct claim_reader *reader, const struct local *local)
{
	struct cursor cursor = cursor_over(local->location.bytes, local->location.size, FRAME_DATA_SWAPPED);
	struct machine_state state = { 0 };
	uint64_t offset = 0;

	while (cursor.left) {
		uint8_t operation = cursor_u8(&cursor);

		if (operation != DW_OP_piece) {
			if (!run_operation(reader, &state, &cursor, operation) || cursor.overrun)
				return NULL;
			continue;
		}

		uint64_t size = cursor_uleb128(&cursor);

		if (size > local->type->size - offset)
			return NULL;
		TRY(add_piece(reader, local, &state, offset, size));
		offset += size;
		state = (struct machine_state){ 0 };
	}
	return offset ? NULL : add_piece(reader, local, &state, 0, local->type->size);
}

struct error *claims_read(struct claims *claims, struct type_reader *types, const struct flow_graph *graph,
			  const struct locals *locals, const struct location *frame_base)
{
	struct claim_reader reader = { claims, types, graph };
	struct cursor cursor = cursor_over(frame_base->bytes, frame_base->size, FRAME_DATA_SWAPPED);
	struct machine_state state = { 0 };
	bool is_read = frame_base->kind == LOCATION_FIXED;

	while (is_read && cursor.left)
		is_read = run_operation(&reader, &state, &cursor, cursor_u8(&cursor));
	if (is_read && !cursor.overrun && state.depth == 1 && !state.is_lost &&
	    state.stack[0].registers[0] == CFA)
		reader.frame_base = state.stack[0];
	vector_for_each(local, &locals->items)
		TRY(read_local(&reader, local));
	TRY_ALLOC(vector_sort_by_key(&claims->items));
	return NULL;
}

void claims_free(struct claims *claims)
{
	vector_free(&claims->items);
	vector_free(&claims->variables);
	arena_free(&claims->arena);
}
