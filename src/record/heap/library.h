/*
 * Puts the library where the target can load it, with the control file and the socket beside it (protocol.h),
 * and makes the target's environment.
 *
 * LD_PRELOAD names the library with $PLATFORM, so that the loader of a 32-bit program finds an empty one of
 * its own kind, and does not complain. musl's loader silently ignores such a path. Anyone who knows the
 * directory's secret name may use it, since the target may change its user.
 */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"
#include "record/heap/protocol.h"

/* The struct starts out zeroed. */
struct heap_library {
	struct buffer parent, directory; /* the second is in the first, which nobody else can list */
	struct heap_control *control;
	int socket; /* once there is a `control` */
	struct buffer preload, sanitizer_options;
	VECTOR(char *) environment; /* ends in NULL */
};

/* The new environment points into the given one. */
MUST_USE struct error *heap_library_install(struct heap_library *library, char *const *environment);

/* `stays` leaves the library to processes that run on, whose children's loaders would complain otherwise. */
void heap_library_remove(struct heap_library *library, bool stays);

/* Appends a shared object without contents, for the 32-bit programs of this machine. */
void heap_stub_encode(struct buffer *out);
