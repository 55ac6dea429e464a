#include "view/script/frames.h"

/* `text` is followed by a NUL. */
static void fill_holes(struct buffer *out, const char *text, size_t size, uint64_t address, int width)
{
	for (size_t done = 0;; done++) {
		size_t length = strlen(text + done);

		buffer_append(out, text + done, length);
		done += length;
		if (done == size)
			return;
		buffer_hex_padded(out, address, width, ' ');
	}
}

/* Appends the text to `out` too. */
static bool make_text(struct frame_texts *texts, struct buffer *out, struct located place,
		      const struct frame_style *style)
{
	struct buffer *draft = &texts->draft;
	size_t start = out->size;

	draft->size = 0;
	style->write(draft, place.frame, style);

	const char *with_holes = buffer_text(draft);

	if (draft->failed)
		return false;
	fill_holes(out, with_holes, draft->size, place.address, style->address_width);

	size_t size = out->size - start, size_with_holes = strlen(with_holes) < draft->size ? draft->size : 0;
	char *bytes = out->failed ? NULL : arena_zero(&texts->arena, size + size_with_holes + TEXT_STRIDE, 1);

	if (!bytes)
		return false;
	/* NOLINTNEXTLINE(bugprone-not-null-terminated-result): the texts go by their sizes */
	memcpy(mempcpy(bytes, out->bytes + start, size), with_holes, size_with_holes);
	texts->by_id.items[place.frame->id] =
		(struct frame_text){ bytes, place.address, size, size_with_holes };
	return true;
}

void frame_texts_append_slowly_(struct frame_texts *texts, struct buffer *out, struct located place,
				const struct frame_style *style)
{
	size_t id = place.frame->id;

	if (id >= texts->by_id.count && !vector_resize(&texts->by_id, id + 1)) {
		out->failed = true;
		return;
	}

	const struct frame_text *text = &texts->by_id.items[id];

	if (text->bytes)
		fill_holes(out, text->bytes + text->size, text->size_with_holes, place.address,
			   style->address_width);
	else if (!make_text(texts, out, place, style))
		out->failed = true;
}

void frame_texts_free(struct frame_texts *texts)
{
	vector_free(&texts->by_id);
	arena_free(&texts->arena);
	buffer_free(&texts->draft);
}
