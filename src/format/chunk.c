#include "format/chunk.h"

bool chunk_read(const struct record *record, struct chunk *chunk)
{
	if (record->type != RECORD_FINISHED_INIT)
		return false;

	struct cursor body = record_body(record);
	const uint8_t *magic = cursor_bytes(&body, sizeof(CHUNK_MAGIC));

	chunk->kind = cursor_u16(&body);
	chunk->version = cursor_u16(&body);
	chunk->payload = cursor_split(&body, cursor_u32(&body));
	return !body.overrun && !memcmp(magic, CHUNK_MAGIC, sizeof(CHUNK_MAGIC));
}

bool chunk_read_kind(const struct record *record, enum chunk_kind kind, uint16_t version,
		     struct cursor *payload)
{
	struct chunk chunk;

	if (!chunk_read(record, &chunk) || chunk.kind != kind || chunk.version != version)
		return false;
	*payload = chunk.payload;
	return true;
}
