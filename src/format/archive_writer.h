/* Writes the archives of format/archive.h, from start to end, so a pipe will do. */
#pragma once

#include "base/buffer.h"
#include "format/archive.h"

/* Set `fd` and `name`, and zero the rest. */
struct archive_writer {
	int fd;
	const char *name; /* for messages */
	uint64_t written;
	struct interner names;
	struct buffer index, pending;
	size_t padding; /* that the last member still lacks */
	struct ZSTD_CCtx_s *stream;
};

/* Where a member's contents come from. */
struct archive_source {
	uint64_t size, modified;
	struct error *(*read)(void *context, void *bytes, size_t size,
			      uint64_t offset); /* all, or an error */
	void *context;
};

MUST_USE struct error *archive_writer_start(struct archive_writer *writer);

/* Does nothing if there is a member of that name already. `name` is shorter than ARCHIVE_NAME_SIZE. */
MUST_USE struct error *archive_writer_add(struct archive_writer *writer, const char *name,
					  const struct archive_source *source);

/* Likewise for a regular file, as long as it is now. `path` is for messages. */
MUST_USE struct error *archive_writer_add_file(struct archive_writer *writer, const char *name, int fd,
					       const char *path);

MUST_USE struct error *archive_writer_finish(struct archive_writer *writer);

void archive_writer_free(struct archive_writer *writer);
