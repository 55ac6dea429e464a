/*
 * What the images of one recording have in common: the list of kernel symbols, which the kernel is slow to
 * print, the symbol server, and their warnings. Any number of threads may use it.
 */
#pragma once

#include "base/notes.h"

struct image_shared;

/* Told how a download goes, by one thread at a time. `size` is 0 while unknown; `what` is NULL at the end. */
typedef void image_progress(const char *what, uint64_t done, uint64_t size);

/* With `may_download`, files are asked of the servers in DEBUGINFOD_URLS, if it is set. `progress` may be
 * NULL. */
MUST_USE struct error *image_shared_create(bool may_download, image_progress *progress,
					   struct image_shared **shared);

/* Accepts NULL. */
void image_shared_destroy(struct image_shared *shared);

/* Starts to read a list of kernel symbols on another thread. Only for the owner; `path` must last. */
void image_shared_read_early(struct image_shared *shared, const char *path);

/* Whether that thread is still at work. */
bool image_shared_is_reading(const struct image_shared *shared);

/* Has the next image read the list of kernel symbols again. */
void image_shared_forget_list(struct image_shared *shared);

/* Moves the warnings to `notes`. */
void image_shared_take_notes(struct image_shared *shared, struct notes *notes);
