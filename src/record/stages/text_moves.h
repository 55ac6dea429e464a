/*
 * Notices when a recorded process maps other memory over a file's code. If that is a copy of the code (see
 * record/system/moved_text.h), an MMAP2 record with the same time lays the file over it again, for perf too.
 *
 * Unmapping leaves no record, so the file may as well be long gone and the memory a JIT's. /proc decides.
 */
#pragma once

#include "base/interner.h"
#include "format/encode.h"
#include "format/record.h"

struct text_range {
	uint64_t start, end, inode;
	unsigned false_alarms;
};

typedef VECTOR(struct text_range) text_ranges;

struct text_event {
	uint32_t type; /* of the record */
	int32_t pid, parent;
	bool may_be_copy;
	uint64_t time;
	struct text_range range;
};

/* Starts out zeroed. */
struct text_moves {
	MAP(text_ranges) by_pid;
	VECTOR(struct text_event) events;
	struct buffer records; /* made here, for the caller to take and empty */
};

/* Takes note of an MMAP2, FORK or EXIT record. `time` is from its stamp. */
MUST_USE struct error *text_moves_observe(struct text_moves *moves, const struct record *record,
					  uint64_t time);

/* Makes the records for what was observed since the last call. `stamp` gives their layout and id. */
MUST_USE struct error *text_moves_settle(struct text_moves *moves, struct record_stamp stamp);

void text_moves_free(struct text_moves *moves);
