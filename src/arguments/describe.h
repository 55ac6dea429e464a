/*
 * The text of a value that is more than a datum: a string, a slice, a Rust enum, or a struct of any size.
 * Strings and slices inside it are followed, and other pointers are not.
 */
#pragma once

#include "arguments/place.h"

/* Sets `*gap` if nothing of the value is known. Otherwise unknown parts are marked in the text. */
MUST_USE struct error *describe_value(const struct hit_state *state, const struct value_place *place,
				      struct buffer *out, enum value_gap *gap);

/* For a container: the bytes of a string as they are, or the list of other elements. */
MUST_USE struct error *describe_contents(const struct hit_state *state, const struct value_place *place,
					 const struct container *container, struct buffer *out, bool *is_cut,
					 enum value_gap *gap);

/* In double quotes with C's escapes, and with "..." after them if it is cut. */
void describe_quoted(struct buffer *out, const char *bytes, size_t size, bool is_cut);

struct type_contents {
	bool has_container, has_variants;
};

/* Says what is inside a type, as far as describe_value() would go. `contents` starts zeroed. */
MUST_USE struct error *describe_type(struct image *image, const struct data_type *type,
				     struct type_contents *contents);
