/*
 * The kernel reports no mremap(), which is how realloc() grows a large block and how shared anonymous memory
 * gets a second address. For recordings of data addresses, this sink passes everything on, and adds an MMAP2
 * record for what /proc shows of a sampled process and no record explains.
 *
 *	pass N: samples of the process | read its maps | pass N+1: late records | compare
 *
 * A mapping that was made just before the reading has its record in the next pass, so the comparison waits
 * for that. The new record is dated back to the first sample since the reading before.
 *
 * Nor does the kernel report munmap(), so memory that moves to where a file lay would go by that file's name
 * until it is seen. Where a file has gone, the sink therefore adds a record of memory without any access.
 */
#pragma once

#include "format/encode.h"
#include "record/counters/counters.h"
#include "record/sink.h"

struct mremap_stage;

/* Sets `*stage` to NULL if no event calls for one. `stamp` is that of the census, and is read later. */
MUST_USE struct error *mremap_stage_create(const struct counters *counters, const struct record_stamp *stamp,
					   struct mremap_stage **stage);

/* Returns `next` for a NULL stage. */
struct record_sink mremap_stage_sink(struct mremap_stage *stage, struct record_sink next);

/* Accepts NULL. */
void mremap_stage_destroy(struct mremap_stage *stage);
