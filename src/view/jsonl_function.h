/* A frame's function as members of a JSON object. */
#pragma once

#include "engine/frame.h"
#include "view/jsonl_keys.h"

static inline void jsonl_function(struct buffer *out, const struct frame *frame)
{
	jsonl_text(out, "symbol", frame->site.symbol ? frame->function : UNKNOWN_NAME);
	if (frame_is_nameless(frame))
		jsonl_hex(out, "function_start", frame->symbol_start);
}
