#include "format/calls.h"

#include "format/chunk.h"
#include "format/encode.h"

enum {
	MAX_CHUNK_CALLS = 1024
};

bool timed_functions_chunk_read(const struct record *record, struct timed_functions_chunk *head,
				struct cursor *names)
{
	if (!chunk_read_kind(record, CHUNK_TIMED_FUNCTIONS, CALLS_VERSION, names))
		return false;
	head->hit_cost = cursor_u64(names);
	return !names->overrun;
}

bool calls_chunk_read(const struct record *record, struct cursor *calls)
{
	return chunk_read_kind(record, CHUNK_CALLS, CALLS_VERSION, calls);
}

bool calls_chunk_next(struct cursor *calls, struct call *call)
{
	call->start = cursor_u64(calls);
	call->end = cursor_u64(calls);
	call->duration = cursor_u64(calls);
	call->pid = (int32_t)cursor_u32(calls);
	call->tid = (int32_t)cursor_u32(calls);
	call->end_tid = (int32_t)cursor_u32(calls);
	call->function = cursor_u32(calls);
	return !calls->overrun;
}

void timed_functions_chunk_encode(struct buffer *out, struct timed_functions_chunk head,
				  const char *const *names, size_t count)
{
	CLEANUP(buffer_free) struct buffer payload = { 0 };

	buffer_append(&payload, &head, sizeof(head));
	for (size_t i = 0; i < count; i++)
		buffer_append(&payload, names[i], strlen(names[i]) + 1);
	out->failed |= payload.failed;
	encode_chunk(out, CHUNK_TIMED_FUNCTIONS, CALLS_VERSION, payload.bytes, payload.size);
}

void calls_chunk_encode(struct buffer *out, const struct call *calls, size_t count)
{
	for (size_t done = 0; done < count; done += MAX_CHUNK_CALLS)
		encode_chunk(out, CHUNK_CALLS, CALLS_VERSION, calls + done,
			     min_u64(count - done, MAX_CHUNK_CALLS) * sizeof(*calls));
}
