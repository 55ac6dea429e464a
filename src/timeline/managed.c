#include "timeline/managed.h"

#include "format/chunk.h"
#include "format/managed.h"

static const char *keep_text(struct managed_functions *functions, const char *text)
{
	return interner_text(&functions->texts, text, strlen(text));
}

struct error *managed_functions_take(struct managed_functions *functions, struct objects *objects,
				     const struct record *record)
{
	struct cursor payload;

	if (!chunk_read_kind(record, CHUNK_MANAGED_FUNCTION, MANAGED_CHUNK_VERSION, &payload))
		return NULL;

	struct managed_function_chunk fields = { cursor_u32(&payload) };
	struct managed_function function = { 0 };

	fields.pid = (int32_t)cursor_u32(&payload);
	fields.first_line = cursor_u32(&payload);
	fields.flags = cursor_u32(&payload);

	const char *language = cursor_string(&payload), *symbol = cursor_string(&payload),
		   *file = cursor_string(&payload);

	/* After a chunk that is missing, the next ones still have their numbers. */
	if (payload.overrun || fields.number < functions->all.count ||
	    fields.number - functions->all.count > 1)
		return NULL;
	function = (struct managed_function){ NULL,
					      keep_text(functions, language),
					      keep_text(functions, symbol),
					      *file ? keep_text(functions, file) : NULL,
					      fields.first_line,
					      fields.flags & MANAGED_IS_LABEL };
	TRY_ALLOC(function.language && function.symbol && (function.file || !*file) &&
		  vector_resize(&functions->all, fields.number + 1));
	TRY(objects_for_managed(objects, language, fields.pid, functions, &function.object));
	*vector_last(&functions->all) = function;
	return NULL;
}

void managed_functions_free(struct managed_functions *functions)
{
	vector_free(&functions->all);
	interner_free(&functions->texts);
}
