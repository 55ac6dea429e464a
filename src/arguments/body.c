#include "arguments/body.h"

#include "image/code.h"
#include "image/names.h"

struct error *value_body_init(struct value_body *body, struct binary *binary, const struct routine *function,
			      struct arena *arena)
{
	const struct image_symbol *symbol;

	*body = (struct value_body){
		binary, function, arena_zero(arena, function->parameter_count + 1, sizeof(struct passing))
	};
	TRY_ALLOC(body->passings);
	body->is_optimised = passing_is_optimised(binary->image, function);
	TRY(image_find_symbol(binary->image, function->entry, &symbol));
	body->is_clone = symbol && (strstr(symbol->name, ".isra") || strstr(symbol->name, ".constprop") ||
				    strstr(symbol->name, ".part") || strstr(symbol->name, ".specialized"));
	passing_find(binary->image, function, body->is_clone, body->passings);
	return NULL;
}

struct error *value_body_need_code(struct value_body *body)
{
	bool had_code = body->has_code;

	body->has_code = true;
	return had_code ? NULL : code_map_build(&body->code, body->binary, body->routine);
}

struct error *value_body_never_reads(struct value_body *body, struct location location,
				     const struct location *frame_base, const struct data_type *type,
				     bool *is_unread)
{
	struct stack_slot place;
	int64_t slot;

	*is_unread = false;
	if (type->kind < DATA_STRUCT || !body->is_optimised || !passing_is_llvm(frame_base) ||
	    image_arch(body->binary->image) != ARCH_X86_64 ||
	    !location_is_slot(&location, frame_base, &place))
		return NULL;
	TRY(value_body_need_code(body));
	*is_unread = frame_shape_slot(body->code.settled, place, &slot) && slot >= 0 &&
		     !code_map_touches(&body->code, slot, type->size);
	return NULL;
}
