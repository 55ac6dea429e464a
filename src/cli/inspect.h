/*
 * The modes of `report` that show a recording as it is stored, with nothing looked up. Each writes to
 * stdout, and warns on stderr.
 */
#pragma once

#include "format/reader.h"

enum inspection {
	INSPECT_HEADER, /* --header-only */
	INSPECT_HEADER_AND_TOPOLOGY, /* with -I */
	INSPECT_STATS, /* --stats */
	INSPECT_THREADS, /* -T */
	INSPECT_RECORDS, /* every record in the order of the file */
	INSPECT_DUMP /* those, then the counts */
};

static inline enum inspection inspection_of_header(bool with_topology)
{
	return with_topology ? INSPECT_HEADER_AND_TOPOLOGY : INSPECT_HEADER;
}

/* Reads until the recording has described its events. */
MUST_USE struct error *inspect_read_header(struct reader *reader);

MUST_USE struct error *inspect_recording(struct reader_source source, enum inspection what);
