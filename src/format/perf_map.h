/*
 * A perf map: lines of "START SIZE NAME", the numbers in hex with or without 0x. It has no times.
 * A byte-order mark, CRLF or CR, tabs, blank lines and upper case are all accepted.
 */
#pragma once

#include "base/notes.h"

struct perf_map_entry {
	uint64_t address, size;
	const char *name; /* not NUL-terminated; lasts until the next entry */
	size_t name_length;
};

/* How far a map has been read. Zeroed, it stands at the start. */
struct perf_map_progress {
	uint64_t offset;
	uint64_t lines;
	bool in_long_line;
	bool lacks_newlines; /* its lines end in CR alone */
};

typedef struct error *perf_map_visitor(void *context, const struct perf_map_entry *entry);

/* Whether the first line of text that is not blank is an entry. */
bool perf_map_starts_here(const void *bytes, size_t size);

/*
 * Calls `visit` for each entry after `progress`. While the map is `growing`, a last line without its
 * newline is left for the next call. Lines that are no entries are skipped, with one note for all.
 */
MUST_USE struct error *perf_map_read(int fd, const char *path, bool growing,
				     struct perf_map_progress *progress, struct notes *notes,
				     perf_map_visitor *visit, void *context);
