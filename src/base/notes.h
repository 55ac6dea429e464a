/*
 * Warnings on their way to the user. Code below src/cli/ never prints: it leaves notes, and the command or
 * the library's caller shows them. A zeroed list is empty and ready. One thread at a time.
 */
#pragma once

#include "base/error.h"
#include "base/interner.h"

struct notes {
	struct interner texts;
	bool failed; /* a note, or the work that it was about, was lost for lack of memory */
};

/* Adds a note unless the same one is there already. Without memory it sets `failed`. */
PRINTF_LIKE(2, 3) void notes_add(struct notes *notes, const char *format, ...);

/* Turns an error that need not stop the work into a note, and destroys it. Accepts NULL. */
void notes_add_error(struct notes *notes, struct error *error);

/* Adds all of `from`, which may be NULL. */
void notes_copy(struct notes *notes, const struct notes *from);

static inline size_t notes_count(const struct notes *notes)
{
	return interner_count(&notes->texts);
}

static inline const char *notes_get(const struct notes *notes, size_t index)
{
	return interner_get(&notes->texts, index).bytes;
}

void notes_free(struct notes *notes);
