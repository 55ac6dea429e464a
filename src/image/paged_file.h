/*
 * A private copy of a file, filled page by page as it is read. It does the job of mmap without its faults:
 * a file that shrinks raises no SIGBUS, and bytes that were handed out never change. No descriptor stays
 * open. Each miss opens the path again, and a file that has changed by then reads as an overrun.
 */
#pragma once

#include <sys/stat.h>

#include "base/cursor.h"
#include "base/error.h"

struct paged_file {
	char *path; /* NULL for bytes that were in memory from the start */
	/* Paths, up to a NULL; or NULL. Once the file has changed, a copy there serves if it has its size and
	 * mtime. */
	const char *const *spares;
	struct stat status;
	uint8_t *bytes;
	uint64_t start, size; /* of the part that is used; the owner may narrow it, `start` before any read */
	bool is_held, is_borrowed;
	int fd; /* while it is held or borrowed */
	uint8_t *present; /* a flag for each page, in the same mapping as `bytes` */
};

MUST_USE struct error *paged_file_open(struct paged_file *file, const char *path);

/* Reads through the descriptor of a regular file. The caller keeps it open, and looks for changes itself. */
MUST_USE struct error *paged_file_borrow(struct paged_file *file, int fd);

/* Takes over `bytes`, which come from malloc. */
void paged_file_adopt(struct paged_file *file, void *bytes, size_t size);

/* Accepts a zeroed file. */
void paged_file_close(struct paged_file *file);

/* Keeps the file open until paged_file_release(), to speed up many small reads. Best effort. */
void paged_file_hold(struct paged_file *file);
void paged_file_release(struct paged_file *file);

/* Returns NULL unless all of the range can be had. The bytes last as long as `file`. */
const uint8_t *paged_file_bytes(struct paged_file *file, uint64_t offset, uint64_t size);

/* The string at `offset`, or NULL if it has no NUL before `end`. */
const char *paged_file_string(struct paged_file *file, uint64_t offset, uint64_t end);

/* Copies a range out without keeping it, for what is read only once. */
MUST_USE bool paged_file_copy(struct paged_file *file, uint64_t offset, void *bytes, size_t size);
