/*
 * The expressions of --show: a parameter or `result`, and from there members, dereferences and indexes, as in
 * `r->len`, `*p` and `v[2].x`. Both . and -> go through a pointer, as a dot does in Rust and Go.
 */
#pragma once

#include "arguments/place.h"
#include "base/arena.h"

enum {
	EXPRESSION_MAX_OPERATIONS = 16,
	EXPRESSION_MAX_SIZE = 512,
	EXPRESSION_MAX_NAME = 128
};

enum operation_kind {
	OPERATION_MEMBER,
	OPERATION_FOLLOW,
	OPERATION_INDEX,
	OPERATION_VARIANT
};

/* As it is written. */
struct operation {
	enum operation_kind kind;
	uint32_t position, length; /* in the text: of a member's name, or else of the operator */
	uint64_t index;
};

struct expression {
	const char *text;
	struct operation root; /* its name */
	uint32_t count;
	struct operation operations[EXPRESSION_MAX_OPERATIONS]; /* in the order in which they apply */
};

/* As it is done. */
struct value_access {
	enum operation_kind kind;
	struct data_member member; /* its type is that of the outcome, whatever the kind */
	struct container container; /* that an index is into, unless it is a plain array */
	uint64_t index; /* of an element or a variant */
};

struct access_path {
	const struct data_type *type;
	uint32_t count;
	struct value_access *accesses;
};

/* `text` must outlast the expression. */
MUST_USE struct error *expression_parse(const char *text, struct expression *expression);

bool expression_starts_from(const struct expression *expression, const char *name);

/* An ERROR_USAGE that shows the expression and the position. */
ERROR_RESULT PRINTF_LIKE(3, 4) struct error *expression_error(const struct expression *expression,
							      uint32_t position, const char *format, ...);

/* Checks the expression against the type of its root. The path is in `arena`. */
MUST_USE struct error *expression_resolve(const struct expression *expression, struct image *image,
					  const struct data_type *root, struct arena *arena,
					  struct access_path *path);

struct value_place access_path_walk(const struct access_path *path, const struct hit_state *state,
				    struct value_place root);
