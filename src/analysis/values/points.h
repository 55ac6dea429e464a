/*
 * A program point is what is known about one instruction before any sample is looked at: the functions there,
 * and how to read each of their parameters. It is worked out once, when a sample first falls there.
 */
#pragma once

#include "arguments/body.h"
#include "engine/engine.h"
#include "image/language.h"

struct point_parameter {
	struct location location;
	uint32_t wanted; /* a bit for each byte that is not padding; 0 if the type cannot be shown */
	uint32_t stale; /* a bit for each byte that the DWARF describes, but wrongly */
	bool is_unready; /* the frame that it lives in is not set up here */
	bool is_unpassed; /* callers need not have filled its place */
	bool is_assigned;
	bool has_variants; /* it holds a Rust enum, so its values are texts */
	int64_t slot;
	const struct mirror *mirrors; /* if registers may stand in for that slot; else NULL */
};

struct point_scope {
	const struct routine *routine;
	struct point_parameter *parameters;
	/* These are for the owner to keep. */
	struct value_function *function;
	struct call_plan *plan; /* at a watched entry whose types are known; else NULL */
};

struct value_point {
	const struct object *object; /* or NULL */
	struct binary *binary; /* NULL unless the place is in a binary that was found */
	struct elf_address address; /* as sampled; for JIT code the runtime address */
	bool is_return, is_entry;
	bool is_named; /* otherwise `symbol` is UNKNOWN_NAME */
	const char *symbol; /* as it is shown */
	uint64_t function_start; /* of a nameless function, else 0 */
	enum language language; /* as far as marks tell */
	const struct routine *routine; /* the innermost, or NULL */
	struct value_body *body; /* of the outermost, or NULL */
	struct location frame_base;
	struct frame_shape shape;
	struct point_scope *scopes; /* innermost first; NULL until value_point_plan() */
	uint32_t scope_count;
};

/* Set `engine`, and zero the rest. No other thread may use the engine's binaries meanwhile. */
struct value_points {
	struct engine *engine;
	MAP(struct value_point *) points;
	MAP(struct value_body *) bodies; /* by the address of the routine */
	MAP(const char *) names; /* likewise by the raw name */
	struct arena arena;
};

MUST_USE struct error *value_point_at(struct value_points *points, const struct viewpoint *from,
				      struct runtime_address at, bool is_return, struct value_point **point);

/* Fills in the scopes. There is always one for the function itself, with or without a routine. */
MUST_USE struct error *value_point_plan(struct value_points *points, struct value_point *point);

/* Sets `*body` to that of the function which starts at `entry`, or to NULL. */
MUST_USE struct error *value_body_at(struct value_points *points, struct binary *binary,
				     struct elf_address entry, struct value_body **body);

/* Demangled, unless the engine keeps names mangled. NULL without memory. */
const char *value_shown_name(struct value_points *points, struct image *image, const char *raw);

/* The binary of an object, or NULL if it has none that can be read. */
MUST_USE struct error *value_binary_of(struct value_points *points, const struct object *object,
				       struct binary **binary);

void value_points_free(struct value_points *points);
