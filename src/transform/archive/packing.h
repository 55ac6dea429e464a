/*
 * Packs a recording with all that naming its code takes. What that is, is found by doing it: every sample is
 * unwound and named down to its line, and the files that were opened on the way are packed.
 */
#pragma once

#include "engine/engine.h"
#include "format/archive_writer.h"

/* The engine must not have handed out samples yet, and must read a file. Missing binaries leave notes. */
MUST_USE struct error *packing_write(struct engine *engine, struct archive_writer *writer);
