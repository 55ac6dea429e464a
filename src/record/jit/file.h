/*
 * A jitdump or perf map that is being written. Each poll stores what it has gained since the one before.
 *
 * A map has no times, so each line gets the span in which its code must have been made: from the last poll
 * at which the writer cannot have been holding it back, to the poll that found it.
 */
#pragma once

#include "format/perf_map.h"
#include "record/jit/backfill.h"
#include "record/jit/digest.h"
#include "record/jit/process.h"
#include "record/jit/queue.h"

struct jit_file {
	/* The owner sets these four members, and the rest starts zeroed. */
	int fd;
	struct jit_source_chunk source;
	char *path; /* from malloc */
	uint64_t earliest; /* of a map's next line */

	bool is_announced;
	bool is_cut; /* it has grown too large to be followed */
	bool is_behind; /* the last poll left something unread */
	uint64_t offset; /* how far it has been read */
	uint8_t tail[JIT_TAIL_SIZE]; /* the bytes before `offset` */
	uint64_t stale_modified; /* the mtime of a map whose contents are not the process's, or 0 */
	struct perf_map_progress map;
	struct dump_backfill backfill; /* the owner sets its process */
	uint64_t last_poll, last_growth, last_size;
	struct jit_piece_chunk piece;
	struct buffer pending;
	uint64_t pending_since;
};

/* Passes over what an earlier process with that pid left in a map. */
MUST_USE struct error *jit_file_skip_stale(struct jit_file *file, const struct stat *status);

/*
 * `writer` is the process of a map, and NULL for a dump. `ended` is 0, or a time by which the writers had
 * ended or the recording did; this poll is then the last, and leaves nothing behind.
 */
MUST_USE struct error *jit_file_poll(struct jit_file *file, struct jit_process *writer, uint64_t ended,
				     struct jit_queue *queue);

void jit_file_close(struct jit_file *file);
