/*
 * Reads jitdumps and perf maps from disk: all of them for a recording by perf, and for one by sonde only what
 * the recorder cannot have stored, because it ended before the process or could not reach the file.
 */
#pragma once

#include "timeline/jit/source.h"

/*
 * Reads what is new in the source's file. Unless it is `growing`, the source is then finished. In a recording
 * that stores its sources, call it only after the last chunk.
 */
MUST_USE struct error *jit_disk_read(struct jit_source *source, bool growing);

/* Reads a new dump until its chunks have caught up, if the very file that was mapped is at its path. */
MUST_USE struct error *jit_disk_read_ahead(struct jit_source *source);
