#include "record/stages/emit.h"

#include <stdarg.h>
#include <stdio.h>

#include "format/encode.h"

enum {
	MAX_LIST_CHUNK_SIZE = 60 << 10
};

void stage_warn(struct stage *stage, enum chunk_kind kind, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);

	stage->out.failed |= length < 0;
	if (length < 0)
		return;
	notes_add(&stage->context->warnings, "%s", text);
	encode_chunk(&stage->out, kind, WARNING_VERSION, text, length + 1);
	free(text);
}

void emit_trimmed_sample(struct buffer *out, const struct record *record, const struct sample *sample)
{
	size_t room = sample_telling_copy_size(sample), size = sample_size_with_copy(record, sample, room);
	char *at = buffer_reserve(out, size);

	if (at) {
		sample_put_with_copy(record, sample, room, (uint8_t *)at);
		out->size += size;
	}
}

void emit_list_(struct buffer *out, enum chunk_kind kind, const void *items, size_t count, size_t item_size)
{
	size_t step = MAX_LIST_CHUNK_SIZE / item_size;

	for (size_t done = 0; done < count; done += step)
		encode_chunk(out, kind, 0, (const char *)items + done * item_size,
			     min_u64(count - done, step) * item_size);
}

bool take_list_(const struct record *record, enum chunk_kind kind, void *items_address, size_t *count,
		size_t *capacity, size_t item_size, bool *is_list)
{
	struct cursor list;
	size_t known = *count;

	*is_list = chunk_read_kind(record, kind, 0, &list);
	if (!*is_list)
		return true;
	if (!vector_resize_(items_address, count, capacity, known + list.left / item_size, item_size))
		return false;
	memcpy(*(char **)items_address + known * item_size, list.at, (*count - known) * item_size);
	return true;
}
