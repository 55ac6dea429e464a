/*
 * An archive holds a recording and the files that name its code. To other tools it is a .tar.zst. Each member
 * is a zstd frame of its own, and an index at the end says where, so sonde reads only what it needs:
 *
 *	signature | header, contents | header, contents | ... | end of tar | index
 *
 * A member's name is only ever a key. Contents go to memory or to a temporary file that has no name, so no
 * archive can make a reader write anywhere else, and nothing is left behind. docs/internals/formats.md has
 * the layout.
 */
#pragma once

#include "base/error.h"
#include "base/interner.h"

#define ARCHIVE_SIGNATURE_NAME "sonde-archive"
#define ARCHIVE_SIGNATURE_TEXT "sonde archive " /* then the version and a newline */
#define ARCHIVE_RECORDING "perf.data" /* a file, or a directory of data, data.0 and so on */

enum {
	ARCHIVE_VERSION = 1,
	ARCHIVE_BLOCK = 512,
	ARCHIVE_FRAME_HEADER_SIZE = 9, /* of the first frame, which holds the signature uncompressed */
	ARCHIVE_INDEX_MAGIC = 0x184d2a5d, /* one of those that zstd skips */
	ARCHIVE_MAX_RATIO = 1024,
	ARCHIVE_MAX_INDEX_SIZE = 64 << 20,
	ARCHIVE_NAME_SIZE = 100
};

struct archive_member {
	const char *name;
	uint64_t offset, packed_size, size;
	uint64_t modified; /* the original's mtime in nanoseconds */
};

/* Once open, any number of threads may use it. */
struct archive;

/* Whether a file that starts with these bytes is an archive. */
bool archive_has_signature(const uint8_t *bytes, size_t size);

/* Reads the index through a copy of `fd`. `name` is for messages, and must outlive the archive. */
MUST_USE struct error *archive_open(int fd, const char *name, struct archive **archive);

/* Accepts NULL. */
void archive_close(struct archive *archive);

/* NULL if there is no such member, or `archive` is NULL. */
const struct archive_member *archive_find(const struct archive *archive, const char *name);

/* `*bytes` comes from malloc, and has a NUL after the member's size. */
MUST_USE struct error *archive_read(const struct archive *archive, const struct archive_member *member,
				    uint8_t **bytes);

/* Gives a temporary file with the member's contents and mtime, for the caller to close. */
MUST_USE struct error *archive_extract(const struct archive *archive, const struct archive_member *member,
				       int *fd);
