/*
 * The modes of `report` that show a recording as it is stored, with nothing looked up. Each writes to
 * stdout, and warns on stderr.
 */
#pragma once

#include "format/reader.h"

/* --header-only */
MUST_USE struct error *inspect_header(struct reader_source source);

/* --stats */
MUST_USE struct error *inspect_stats(struct reader_source source);

/* -D: every record in the order of the file, then the counts. */
MUST_USE struct error *inspect_dump(struct reader_source source);
