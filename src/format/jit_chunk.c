#include "format/jit_chunk.h"

#include <zstd.h>

#include "format/encode.h"

enum {
	/* What fits into a record, whose size has 16 bits. */
	MAX_PART_SIZE = 65000,
	COMPRESSION_LEVEL = 1
};

struct jit_process_chunk jit_chunk_read_process(struct cursor *payload)
{
	struct jit_process_chunk process = { .time = cursor_u64(payload) };

	process.pid = (int32_t)cursor_u32(payload);
	process.inner_pid = (int32_t)cursor_u32(payload);
	process.state = cursor_u32(payload);
	process.user = cursor_u32(payload);
	return process;
}

struct jit_source_chunk jit_chunk_read_source(struct cursor *payload)
{
	struct jit_source_chunk source = { .number = cursor_u32(payload) };

	source.kind = cursor_u32(payload);
	source.pid = (int32_t)cursor_u32(payload);
	source.left_out = cursor_u32(payload);
	source.born = cursor_u64(payload);
	source.since = cursor_u64(payload);
	source.device = cursor_u64(payload);
	source.inode = cursor_u64(payload);
	return source;
}

struct jit_piece_chunk jit_chunk_read_piece(struct cursor *payload)
{
	struct jit_piece_chunk piece = { .source = cursor_u32(payload) };

	piece.flags = cursor_u32(payload);
	piece.time = cursor_u64(payload);
	return piece;
}

struct jit_map_entry jit_chunk_read_map_entry(struct cursor *entries)
{
	struct jit_map_entry entry = { .earliest = cursor_u64(entries) };

	entry.latest = cursor_u64(entries);
	entry.address = cursor_u64(entries);
	entry.size = cursor_u64(entries);
	entry.name_size = cursor_u32(entries);
	entry.code_size = cursor_u32(entries);
	return entry;
}

struct clock_point_chunk jit_chunk_read_clock_point(struct cursor *payload)
{
	struct clock_point_chunk point = { .time = cursor_u64(payload) };

	point.monotonic = cursor_u64(payload);
	point.counter = cursor_u64(payload);
	return point;
}

void jit_chunk_encode(struct buffer *out, enum chunk_kind kind, const void *fields, size_t fields_size,
		      const void *rest, size_t rest_size)
{
	size_t start = encode_chunk_begin(out, kind, JIT_CHUNK_VERSION, fields_size + rest_size);

	buffer_append(out, fields, fields_size);
	buffer_append(out, rest, rest_size);
	encode_end(out, start);
}

struct error *jit_codec_pack(struct jit_codec *codec, enum chunk_kind kind, struct jit_piece_chunk piece,
			     const struct buffer *plain, struct buffer *out)
{
	size_t bound = ZSTD_compressBound(plain->size);
	char *frame = buffer_reserve(&codec->frame, bound);

	if (!codec->packer)
		codec->packer = ZSTD_createCCtx();
	TRY_ALLOC(frame && codec->packer && !plain->failed);

	size_t size =
		ZSTD_compressCCtx(codec->packer, frame, bound, plain->bytes, plain->size, COMPRESSION_LEVEL);

	/* With that much room nothing else can go wrong. */
	TRY_ALLOC(!ZSTD_isError(size));
	for (size_t done = 0; done < size; done += MAX_PART_SIZE) {
		struct jit_piece_chunk part = piece;

		part.flags |= size - done > MAX_PART_SIZE ? JIT_PIECE_CONTINUES : 0;
		jit_chunk_encode(out, kind, &part, sizeof(part), frame + done,
				 min_u64(size - done, MAX_PART_SIZE));
	}
	TRY_ALLOC(!out->failed);
	return NULL;
}

struct error *jit_codec_unpack(struct jit_codec *codec, const struct jit_piece_chunk *piece,
			       struct cursor packed, struct buffer *plain, bool *damaged)
{
	struct buffer *frame = &codec->frame;

	*damaged = false;
	if (frame->size <= ZSTD_compressBound(JIT_MAX_PIECE_SIZE))
		buffer_append(frame, packed.at, packed.left);
	if (!codec->unpacker)
		codec->unpacker = ZSTD_createDCtx();
	TRY_ALLOC(codec->unpacker && !frame->failed);
	if (piece->flags & JIT_PIECE_CONTINUES)
		return NULL;

	size_t packed_size = frame->size;
	/* Its answers for a bad frame are huge numbers too. */
	uint64_t size = ZSTD_getFrameContentSize(frame->bytes, packed_size);

	frame->size = 0;
	*damaged = size > JIT_MAX_PIECE_SIZE;
	if (*damaged)
		return NULL;

	char *destination = buffer_reserve(plain, size);

	TRY_ALLOC(destination);
	*damaged = ZSTD_decompressDCtx(codec->unpacker, destination, size, frame->bytes, packed_size) != size;
	plain->size += *damaged ? 0 : size;
	return NULL;
}

void jit_codec_free(struct jit_codec *codec)
{
	if (codec->packer)
		ZSTD_freeCCtx(codec->packer);
	if (codec->unpacker)
		ZSTD_freeDCtx(codec->unpacker);
	buffer_free(&codec->frame);
	*codec = (struct jit_codec){ 0 };
}
