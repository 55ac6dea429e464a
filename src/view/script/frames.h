/*
 * The text of each frame, made once and then copied: a recording has a few thousand distinct frames and
 * prints each of them thousands of times. Processes can hold one frame at different addresses, so a text
 * has a hole wherever the address goes, and is also kept filled in with the first one. A zeroed cache is
 * ready. One thread at a time.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/prefetch.h"
#include "engine/sequence.h"

/* No escaped name holds one. */
#define ADDRESS_HOLE '\0'

enum {
	TEXT_STRIDE = 96 /* texts are copied in whole strides, and one holds most lines */
};

struct frame_text {
	const char *bytes; /* filled in, then with its holes if it has any; NULL until it is made */
	uint64_t address;
	uint32_t size, size_with_holes;
};

struct frame_texts {
	VECTOR(struct frame_text) by_id;
	struct arena arena;
	struct buffer draft;
};

struct frame_style {
	void (*write)(struct buffer *out, const struct frame *frame, const struct frame_style *style);
	int address_width;
	uint64_t fields;
	bool full_paths;
};

/* Marks `out` as failed without memory. */
void frame_texts_append_slowly_(struct frame_texts *texts, struct buffer *out, struct located place,
				const struct frame_style *style);

/* A cache serves one style. */
static inline void frame_texts_append(struct frame_texts *texts, struct buffer *out, struct located place,
				      const struct frame_style *style)
{
	uint32_t id = place.frame->id;
	const struct frame_text *text = id < texts->by_id.count ? &texts->by_id.items[id] : NULL;

	if (UNLIKELY(!text || !text->bytes || (text->size_with_holes && text->address != place.address))) {
		frame_texts_append_slowly_(texts, out, place, style);
		return;
	}

	const char *from = text->bytes;
	size_t size = text->size;
	char *destination = buffer_reserve(out, size + TEXT_STRIDE);

	if (UNLIKELY(!destination))
		return;
	out->size += size;
	for (size_t done = 0; done < size; done += TEXT_STRIDE)
		memcpy(destination + done, from + done, TEXT_STRIDE);
}

/* A text is two steps away from its frame. Each takes the one before it to have been fetched. */
static inline void frame_texts_prefetch_entry(const struct frame_texts *texts, const struct frame *frame)
{
	if (frame->id < texts->by_id.count)
		prefetch_start(&texts->by_id.items[frame->id], sizeof(struct frame_text));
}

static inline void frame_texts_prefetch_bytes(const struct frame_texts *texts, const struct frame *frame)
{
	const struct frame_text *text =
		frame->id < texts->by_id.count ? &texts->by_id.items[frame->id] : NULL;

	for (size_t done = 0; text && text->bytes && done < text->size + TEXT_STRIDE; done += 64)
		prefetch(text->bytes + done);
}

void frame_texts_free(struct frame_texts *texts);
