/*
 * Julia announces a function before it copies the code into place, so its dump holds zeros for it. On its way
 * into the recording, such a record gets the bytes that the process has there by then.
 */
#pragma once

#include "record/jit/process.h"

/* A zeroed backfill stands at the start of a dump. */
struct dump_backfill {
	struct jit_process *process; /* NULL once it has ended */
	uint64_t next_record;
};

/* `bytes` were just read at `offset` of the dump `fd`, and follow on from those of the call before. */
void dump_backfill_fill(struct dump_backfill *backfill, int fd, uint64_t offset, char *bytes, size_t size);
