/*
 * The text of source files, each read once, on first need. A file that cannot be read is no error: it has no
 * lines, and source_files_note() tells of all such files at once. One thread at a time.
 */
#pragma once

#include "base/notes.h"

/* Where the files are now. Zeroed, they are sought only where they were compiled. */
struct source_paths {
	const char *const *maps; /* each "OLD=NEW"; they are tried in order */
	size_t map_count;
	const char *prefix; /* or NULL; goes before each path, once `strip` directories are taken off it */
	uint64_t strip;
	const char *root; /* or NULL; as --symfs */
};

/* An ERROR_USAGE for a map that is not OLD=NEW. */
MUST_USE struct error *source_paths_check(const struct source_paths *paths);

/* Without its line end, and not NUL-terminated. `bytes` is NULL if there is no such line. */
struct source_text {
	const char *bytes;
	size_t size;
	bool is_newer; /* than the code, so it may be another line by now */
};

/* Set `paths`, and zero the rest. */
struct source_files {
	struct source_paths paths;
	MAP(struct source_file *) by_path;
};

/*
 * `built` is when the code was compiled, as file_modified() gives it, or 0. The text lasts as long as
 * `files`. Fails only without memory.
 */
MUST_USE struct error *source_files_line(struct source_files *files, const char *path, uint32_t line,
					 uint64_t built, struct source_text *text);

/* Adds at most one note on the files that were missing, and one on those newer than their code. */
void source_files_note(const struct source_files *files, struct notes *notes);

void source_files_free(struct source_files *files);
