#include "arguments/body.h"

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
