/* The chunks that carry jitdumps and perf maps. Times in them are on the recording's clock. */
#pragma once

#include "base/buffer.h"
#include "format/chunk.h"

enum {
	JIT_CHUNK_VERSION = 1
};

/* CHUNK_JIT_FOLLOWED is empty. It comes before the first mapping, and promises the chunks below. */

enum jit_process_state {
	JIT_PROCESS_BEGUN, /* from `time` on it can run generated code; in the round of the record that shows
			      it */
	JIT_PROCESS_SEEN, /* `inner_pid` and `user` are known */
	JIT_PROCESS_ENDED, /* by `time`, and all that it wrote is stored */
	JIT_PROCESS_LEFT, /* it was followed until `time`, and may have written more since */
};

struct jit_process_chunk {
	uint64_t time;
	int32_t pid, inner_pid; /* the second is the one that it knows itself by */
	uint32_t state;
	uint32_t user;
};

enum jit_source_kind {
	JIT_SOURCE_DUMP,
	JIT_SOURCE_MAP
};

/*
 * A jitdump or perf map whose pieces follow. After the chunk comes the file's path as the process sees it,
 * with a NUL.
 */
struct jit_source_chunk {
	uint32_t number; /* from 0 up, in the order of these chunks */
	uint32_t kind;
	int32_t pid;
	uint32_t left_out; /* bytes of a dump that the pieces lack: records of code that was long replaced */
	uint64_t born; /* the process did not exist before this; may be 0 */
	uint64_t since; /* when it mapped the dump; for a map, when it got memory for generated code */
	uint64_t device, inode; /* as stat() gave them */
};

enum {
	JIT_PIECE_CONTINUES = 1, /* the next piece chunk has more of this frame */
	JIT_PIECE_RESTARTS = 2, /* the file was truncated or rewritten, and this is its start */
	JIT_MAX_PIECE_SIZE = 4 << 20 /* once unpacked */
};

/*
 * Data that was appended to a source. After the chunk comes a zstd frame that states its size, or part of
 * one. A dump's frame holds the next bytes of the file, wherever its records begin and end. A map's holds
 * whole entries.
 */
struct jit_piece_chunk {
	uint32_t source;
	uint32_t flags;
	uint64_t time; /* all of it was written before this */
};

/*
 * A CHUNK_OBSERVED_CODE is such a piece, of a jitdump that the recorder made of the code that it found in a
 * process. `source` is the pid and `time` is 0. The dump's times are on the recording's clock.
 */

/* A line of a map. After it come the name, and the code as it was soon afterwards. Nothing is aligned. */
struct jit_map_entry {
	uint64_t earliest, latest; /* the code was made between these */
	uint64_t address, size;
	uint32_t name_size, code_size;
};

/*
 * One instant on the recording's clock and on those that a dump may use. It comes before the pieces near it.
 */
struct clock_point_chunk {
	uint64_t time;
	uint64_t monotonic;
	uint64_t counter; /* x86's TSC or Arm's CNTVCT; 0 on other CPUs */
};

static inline bool chunk_is_about_jit(const struct chunk *chunk)
{
	return ((chunk->kind >= CHUNK_JIT_FOLLOWED && chunk->kind <= CHUNK_CLOCK_POINT) ||
		chunk->kind == CHUNK_OBSERVED_CODE) &&
	       chunk->version == JIT_CHUNK_VERSION;
}

/* These step over the fixed fields. If there are too few, the cursor is left overrun. */
struct jit_process_chunk jit_chunk_read_process(struct cursor *payload);
struct jit_source_chunk jit_chunk_read_source(struct cursor *payload);
struct jit_piece_chunk jit_chunk_read_piece(struct cursor *payload);
struct jit_map_entry jit_chunk_read_map_entry(struct cursor *entries);
struct clock_point_chunk jit_chunk_read_clock_point(struct cursor *payload);

/* Appends a record with a chunk of `fields` and then `rest`. */
void jit_chunk_encode(struct buffer *out, enum chunk_kind kind, const void *fields, size_t fields_size,
		      const void *rest, size_t rest_size);

/* Zeroed, it is ready. */
struct jit_codec {
	struct ZSTD_CCtx_s *packer;
	struct ZSTD_DCtx_s *unpacker;
	struct buffer frame;
};

/* Packs `plain`, and appends as many records as that takes. */
MUST_USE struct error *jit_codec_pack(struct jit_codec *codec, enum chunk_kind kind,
				      struct jit_piece_chunk piece, const struct buffer *plain,
				      struct buffer *out);

/*
 * Takes what follows a piece's fields. Unless the piece continues, appends its contents to `plain`, or sets
 * `*damaged`.
 */
MUST_USE struct error *jit_codec_unpack(struct jit_codec *codec, const struct jit_piece_chunk *piece,
					struct cursor packed, struct buffer *plain, bool *damaged);

void jit_codec_free(struct jit_codec *codec);
