/*
 * Copies the binaries of sampled processes into the build-id cache while those processes live, so that they
 * keep their names after they are deleted or rebuilt, or their container ends.
 *
 * A file is held open from when it is first seen, and is copied once its process, or a child of that, has a
 * sample. A thread does the copying, so that the ring buffers do not wait for the disk.
 */
#pragma once

#include "base/notes.h"
#include "record/processes/processes.h"
#include "record/system/mapped_file.h"

struct copier;

/*
 * Keeps the vdso at once: it has no file, and perf looks for it only in the cache. Sets `*copier` to NULL,
 * with a note, if this user has no cache. One that `defers` writes nothing before copier_finish().
 */
MUST_USE struct error *copier_create(struct processes *processes, bool defers, struct notes *notes,
				     struct copier **copier);

MUST_USE struct error *copier_note_fork(struct copier *copier, const struct sideband *fork);
MUST_USE struct error *copier_note_sample(struct copier *copier, int32_t pid);

/* `file` is what the mapping is known to hold. */
MUST_USE struct error *copier_note_mapping(struct copier *copier, const struct file_mapping *mapping,
					   const struct mapped_file *file);

/* Ends the notes, and with them its use of the process model. It accepts NULL, as do the rest. */
void copier_detach(struct copier *copier);

/* For a copier that defers: it will open its files again by their paths. */
void copier_close_files(struct copier *copier);

/* Frees a copier that defers, without making its copies. */
void copier_discard(struct copier *copier);

/* Waits for the copies, and leaves one note if any failed. Accepts NULL for either. */
void copier_finish(struct copier *copier, struct notes *notes);
