/*
 * The modes of `report` that show a recording as it is stored, with nothing looked up. Each writes to
 * stdout, and warns on stderr.
 */
#pragma once

#include "format/reader.h"

enum inspection {
	INSPECT_HEADER, /* --header-only */
	INSPECT_STATS, /* --stats */
	INSPECT_DUMP /* -D: every record in the order of the file, then the counts */
};

MUST_USE struct error *inspect_recording(struct reader_source source, enum inspection what);
