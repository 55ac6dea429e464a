/*
 * What is read at the hits of one watched function: its parameters at the entry, its result at an exit, and
 * the expressions that start from those. The recorder and the analysis make the same plan from the DWARF, and
 * both read it with call_value_read(). For the recorder that fills the capture.
 */
#pragma once

#include "arguments/body.h"
#include "arguments/expression.h"

/* What the user has asked for. */
struct capture_request {
	const char *const *expressions;
	size_t expression_count;
	uint32_t max_string;
	bool with_members; /* of each parameter, as arguments/members.h lists them */
};

/* A parameter, the result, or an expression. */
struct call_value {
	const char *name;
	const struct data_type *type;
	bool has_contents; /* it is a string or slice, or points to one */
	bool is_described; /* its values are texts, since a datum would not do */
	bool needs_stop; /* it has parts that the kernel does not sample */
	bool is_implied; /* it is a member that nobody has asked for */

	const struct passing *passing; /* of the root */
	const struct data_type *root_type;
	bool is_dropped; /* the compiler has kept no trace of the root */
	struct access_path path;
	uint32_t wanted; /* as value_shown_bytes() gives */
	struct container container;
	const struct data_type *container_type; /* if the value points to the container; else NULL */
};

struct call_values {
	struct call_value *items;
	uint32_t count;
	bool needs_stop;
};

struct call_plan {
	struct image *image;
	const struct routine *routine; /* from the DWARF, or from the table of prototypes */
	struct location frame_base;
	uint32_t max_string;
	struct call_values at_entry; /* the parameters in their order, expressions, implied members */
	struct call_values at_exit; /* `result` unless there is none, then expressions */
	uint64_t used_expressions; /* a bit for each that starts from something that this function has */
};

enum {
	MAX_EXPRESSIONS = 64
};

/* The texts last until the next use of the reader's scratch. */
struct value_reading {
	enum value_gap gap;
	struct datum datum;
	const char *text; /* in place of the datum, if the value is described; else NULL */
	bool is_from_caller;
	bool is_assigned; /* the function is seen to change the parameter */

	/* Only with `has_contents`. */
	enum value_gap contents_gap;
	const char *contents;
	size_t contents_size;
	bool is_string; /* those are the target's bytes; otherwise they list the elements */
	bool is_cut;
};

/* Starts zeroed. */
struct value_scratch {
	struct buffer text, contents;
};

/*
 * Sets `*plan`, in `arena`, or to NULL if the function's types are not known. `body` may be NULL, and `name`
 * is what the function was asked for by. An expression that does not fit the types is an ERROR_USAGE.
 */
MUST_USE struct error *call_plan_make(struct image *image, struct value_body *body, const char *name,
				      const struct capture_request *request, struct arena *arena,
				      struct call_plan **plan);

/* The error for an expression that starts from nothing in that plan, which may be NULL. */
ERROR_RESULT struct error *call_plan_explain_unused(const struct call_plan *plan, const char *function,
						    const char *expression);

/*
 * Completes a frame that has its `state` and `bias`. `address` is the function's entry, or a return's hit.
 */
void call_plan_set_frame(const struct call_plan *plan, uint64_t address, struct capture *capture,
			 struct location_frame *frame);

/* Reads a value at a hit of the entry, or of an exit, whichever it belongs to. */
MUST_USE struct error *call_value_read(const struct call_value *value, const struct hit_state *state,
				       struct value_scratch *scratch, struct value_reading *reading);

/* Keeps only the bytes that are not padding. A struct counts as available if any of its members is. */
void value_reading_settle(const struct data_type *type, uint32_t wanted, struct value_reading *reading);

/* Sets the reading's text, or its gap. */
MUST_USE struct error *value_reading_describe(const struct hit_state *state, const struct value_place *place,
					      struct value_scratch *scratch, struct value_reading *reading);

/* Why a location has left bytes unknown, whether or not it had a fault. */
enum value_gap value_gap_of_fault(enum frame_fault fault);

void value_scratch_free(struct value_scratch *scratch);
