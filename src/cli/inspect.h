/*
 * The modes of `report` that show a recording as it is stored, with nothing looked up. Each writes to
 * stdout, and warns on stderr. `path` may be "-".
 */
#pragma once

#include "base/error.h"

/* --header-only */
MUST_USE struct error *inspect_header(const char *path);

/* --stats */
MUST_USE struct error *inspect_stats(const char *path);

/* -D: every record in the order of the file, then the counts. */
MUST_USE struct error *inspect_dump(const char *path);
