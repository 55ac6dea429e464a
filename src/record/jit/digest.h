/*
 * What still counts of a jitdump or perf map. A runtime that reuses its addresses makes a file of any length,
 * while the code that stands is bounded. A flight recorder begins each segment with only that code.
 *
 * A digest outlasts the segments, so each reads only what the file has gained.
 */
#pragma once

#include "base/vector.h"
#include "format/jit_chunk.h"
#include "format/jitdump.h"
#include "format/perf_map.h"

enum {
	/* The last bytes of a file displace nothing, since samples of the displaced code may yet come. */
	DIGEST_RECENT_SIZE = 512 << 10,
	JIT_TAIL_SIZE = 256
};

/* A record of a dump, or a line of a map, which counts as a JITDUMP_LOAD. */
struct digest_entry {
	uint64_t offset, address, size, code_index;
	uint32_t record_size;
	uint8_t type;
	bool is_foreign; /* a forked child wrote it */
	bool is_kept;
	char *name; /* of a line */
};

struct jit_digest {
	int32_t pid;
	uint64_t device, inode;
	bool is_used; /* in this segment */
	struct jitdump_progress dump;
	struct perf_map_progress map;
	uint64_t offset; /* how far the file has been read */
	uint8_t tail[JIT_TAIL_SIZE]; /* the bytes before that */
	VECTOR(struct digest_entry) entries; /* in the order of the file */
	size_t kept_count; /* after the last pruning */
	uint64_t file_size, max_size;
	bool is_cut; /* code that stands was dropped, for `max_size` */
};

typedef struct {
	VECTOR(struct jit_digest) all;
	uint64_t max_size; /* of the code that each keeps; the owner sets it */
} jit_digests;

/* Reads the bytes before `offset`, which tell if a file is written anew. What it lacks reads as zeros. */
MUST_USE struct error *jit_tail_read(int fd, const char *path, uint64_t offset, uint8_t tail[JIT_TAIL_SIZE]);

/*
 * Brings the digest of a source up to the end of its file, of about `size` bytes. `*digest` lasts until the
 * next call, and is NULL for a damaged dump.
 */
MUST_USE struct error *jit_digests_update(jit_digests *digests, const struct jit_source_chunk *source, int fd,
					  const char *path, uint64_t size, const struct jit_digest **digest);

/* Drops the digests that no call has asked for since the last time. */
void jit_digests_end_segment(jit_digests *digests);

void jit_digests_free(jit_digests *digests);
