#include "analysis/values/doubts.h"

#include "analysis/values/pieces.h"
#include "image/code.h"

struct suspect {
	const struct value_point *point;
	const struct data_type *type;
	const struct passing *passing;
	struct piece piece;
};

static bool has_parts(const struct data_type *type)
{
	return type->kind >= DATA_STRUCT || type->size > 8;
}

static bool llvm_is_right(const struct suspect *suspect)
{
	const struct piece *piece = &suspect->piece;
	const struct data_type *type = suspect->type;
	bool may_be_address = piece->size == 8 && type->kind >= DATA_POINTER;

	if (!piece->is_value)
		return true;
	if (piece->uses_frame && (piece->alters_frame || !may_be_address))
		return false;
	if (piece->masks && has_parts(type))
		return false;
	return !piece->has_arithmetic || type->kind == DATA_POINTER;
}

static struct error *holds_passed(const struct suspect *suspect, uint32_t number, uint32_t passed,
				  bool *holds)
{
	const struct value_point *point = suspect->point;
	const struct mirror *mirrors;

	TRY(value_body_need_code(point->body));
	TRY(code_map_mirrors(&point->body->code, point->address, &mirrors));
	if (number >= MIRROR_REGISTERS)
		*holds = false;
	else if (mirrors)
		*holds = mirrors[number].origin == passed + 1 &&
			 mirrors[number].origin_width >= suspect->piece.size;
	else
		*holds = number == passed &&
			 code_map_unwritten(&point->body->code, point->address) >> number & 1;
	return NULL;
}

/* A member that gcc has made a scalar of is described as a piece, and rightly. A whole word may not be. */
static struct error *check_register(const struct suspect *suspect, uint32_t number, bool *is_right)
{
	const struct piece *piece = &suspect->piece;
	bool is_word = piece->is_whole || (suspect->type->size > 8 && piece->offset % 8 == 0 &&
					   piece->size == min_u64(suspect->type->size - piece->offset, 8));
	uint32_t passed[2];

	if (!is_word)
		return NULL;
	if (suspect->passing && piece->offset / 8 < passing_words(&suspect->passing->location, passed))
		return holds_passed(suspect, number, passed[piece->offset / 8], is_right);
	*is_right = !piece->is_whole;
	return NULL;
}

/* A tail call's arguments go where the function's own came. */
static struct error *check_callers_slot(const struct suspect *suspect, int64_t slot, bool *is_right)
{
	struct value_body *body = suspect->point->body;
	struct call_sites calls;
	bool has_tail_call = false;

	TRY(image_call_sites(body->binary->image, body->routine, &calls));
	for (size_t i = 0; i < calls.count; i++)
		has_tail_call |= calls.items[i].is_tail;
	vector_for_each(step, &body->code.steps) {
		int64_t operand;

		if (has_tail_call && code_step_slot(step, &operand) && operand >= 0 &&
		    operand < slot + DATUM_SIZE &&
		    (step->effect.takes_address ||
		     (step->effect.stores && operand + step->effect.width > slot)))
			*is_right = false;
	}
	return NULL;
}

static struct error *check_slot(const struct suspect *suspect, uint32_t *stale)
{
	const struct value_point *point = suspect->point;
	const struct piece *piece = &suspect->piece;
	struct code_map *code = &point->body->code;
	struct stack_slot place;
	uint32_t stored = has_parts(suspect->type) ? 0 : UINT32_MAX;
	int64_t slot;

	if (!location_is_slot(&piece->location, &point->frame_base, &place) ||
	    !frame_shape_slot(point->shape, place, &slot))
		return NULL;
	TRY(value_body_need_code(point->body));
	if (slot >= 0) {
		bool is_right = true;

		if (has_parts(suspect->type))
			TRY(check_callers_slot(suspect, slot, &is_right));
		*stale |= is_right ? 0 : piece_bytes(piece);
	} else if (!suspect->passing || point->body->is_optimised || !passing_is_llvm(&point->frame_base) ||
		   piece->location.kind == LOCATION_LISTED) {
		TRY(code_map_stored(code, point->address, slot, &stored));
		*stale |= piece_bytes(piece) & ~(stored << piece->offset);
	}
	return NULL;
}

static struct error *check_piece(const struct suspect *suspect, uint32_t *stale)
{
	const struct value_point *point = suspect->point;
	uint32_t number = passing_register(&suspect->piece.location);
	bool is_right = true;

	if (passing_is_llvm(&point->frame_base))
		is_right = llvm_is_right(suspect);
	else if (has_parts(suspect->type) &&
		 number <= frame_convention(image_arch(point->binary->image))->program_counter)
		TRY(check_register(suspect, number, &is_right));
	*stale |= is_right ? 0 : piece_bytes(&suspect->piece);
	if (has_parts(suspect->type) ||
	    (!passing_is_llvm(&point->frame_base) && suspect->piece.location.kind == LOCATION_LISTED))
		TRY(check_slot(suspect, stale));
	return NULL;
}

struct error *value_find_doubts(const struct value_point *point, const struct data_type *type,
				const struct passing *passing, struct point_parameter *plan)
{
	enum arch arch = image_arch(point->binary->image);
	struct suspect suspect = { point, type, passing };

	if (!frame_convention(arch) || !plan->wanted)
		return NULL;

	struct pieces pieces = pieces_of(&plan->location, type->size, arch, &point->frame_base);

	while (pieces_next(&pieces, &suspect.piece))
		TRY(check_piece(&suspect, &plan->stale));
	return NULL;
}
