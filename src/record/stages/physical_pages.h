/*
 * --phys-data for timer samples, which have registers and no address. A sink that passes everything on, and
 * after each pass over the ring buffers adds what pagemap says about the pages that the new samples may have
 * touched.
 *
 * It reads the code around each sample from the process, so it needs no binaries and sees JIT code at once.
 * Without a function's bounds an instruction's start is a guess, so it looks up the page of every guess. The
 * reader, which has the bounds, picks the right one.
 */
#pragma once

#include "record/counters/counters.h"
#include "record/sink.h"

struct page_stage;

/* Sets `*stage` to NULL if no event calls for one, or pagemap hides the frames, which is then a note. */
MUST_USE struct error *page_stage_create(const struct counters *counters, struct notes *notes,
					 struct page_stage **stage);

/* Returns `next` for a NULL stage. */
struct record_sink page_stage_sink(struct page_stage *stage, struct record_sink next);

/* Accepts NULL. */
void page_stage_destroy(struct page_stage *stage);
