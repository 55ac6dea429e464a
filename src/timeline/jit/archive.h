/* The jitdumps and perf maps that a recording lacks, in an archive. */
#pragma once

#include "format/archive_writer.h"
#include "timeline/jit/source.h"

/* Sets `*fd` to a temporary copy of the source's file if the recording came in an archive that has it. */
MUST_USE struct error *jit_archive_open(struct jit_source *source, int *fd);

/* Has the code of the source's functions read from `fd`, of which it keeps a copy open. */
MUST_USE struct error *jit_archive_lend(struct jit_source *source, int fd);

/* Adds each file that a source was read from. */
MUST_USE struct error *jit_archive_pack(struct jit_sources *sources, struct archive_writer *writer);
