/* A function's name for a narrow place. Cut at its end, a long one would lose the very part that names it. */
#pragma once

#include "base/buffer.h"

/*
 * Leaves out as little as makes the name fit into `width` characters: the directories of a managed function's
 * file; or template arguments, which leave "<>", then parameters, and then outer scopes and packages, down to
 * `min_scopes` parts. C++'s ABI tags always go. It may still be too long. Returns `name`, or text in
 * `scratch`.
 */
const char *short_name(const char *name, size_t width, unsigned min_scopes, struct buffer *scratch);

/*
 * Like text_append(), but appends at most `width` columns: a short name, and if need be without its middle.
 */
void short_name_append(struct buffer *out, const char *name, size_t width);

/* The same for any text, which only loses its middle. */
void short_text_append(struct buffer *out, const char *text, size_t width);

/* The same for a declaration or a sentence, whose template arguments go first. */
void short_declaration_append(struct buffer *out, const char *text, size_t width);

/* Takes the middle out of the harmless text that `out` has from `start` on. */
void short_text_cut(struct buffer *out, size_t start, size_t width);

/* The most columns that harmless text takes on a terminal, where East Asian characters take two. */
size_t short_text_columns(const char *text, size_t size);

/* The size of its longest start that fits. */
size_t short_text_fit(const char *text, size_t size, size_t width);
