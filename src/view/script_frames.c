#include "view/script_frames.h"

/* Uses the end of `out` as scratch space. */
static bool make_text(struct frame_texts *texts, struct buffer *out, const struct frame *frame,
		      const struct frame_style *style)
{
	size_t start = out->size;

	if (frame->id >= texts->by_id.count && !vector_resize(&texts->by_id, (size_t)frame->id + 1))
		return false;

	struct frame_text *text = &texts->by_id.items[frame->id];

	if (text->bytes)
		return true;
	style->write(out, frame, style);
	if (out->failed)
		return false;
	text->size = out->size - start;
	text->bytes = arena_copy(&texts->arena, out->bytes + start, text->size);
	text->has_holes = memchr(out->bytes + start, ADDRESS_HOLE, text->size);
	out->size = start;
	return text->bytes;
}

void frame_texts_append_slowly_(struct frame_texts *texts, struct buffer *out, struct located place,
				const struct frame_style *style)
{
	if (!make_text(texts, out, place.frame, style)) {
		out->failed = true;
		return;
	}

	const struct frame_text *text = &texts->by_id.items[place.frame->id];

	for (size_t done = 0;; done++) {
		size_t size = strlen(text->bytes + done);

		buffer_append(out, text->bytes + done, size);
		done += size;
		if (done == text->size)
			return;
		buffer_hex_padded(out, place.address, style->address_width, ' ');
	}
}

void frame_texts_free(struct frame_texts *texts)
{
	vector_free(&texts->by_id);
	arena_free(&texts->arena);
}
