/*
 * The layouts of the structs that a recording's accesses touch, as plain data for any view.
 *
 *	typed accesses - touches of a type's bytes -+- rows: fields and holes, with their use
 *	contended lines (memory/sharing.h) ---------+- findings, each with advice
 *
 * A row counts every access that covers one of its bytes. So a copy of 16 bytes counts for both of its
 * fields, and the members of a union count the same accesses. An access to an array of structs counts for the
 * array in its holder's layout, and again in the layout of the element.
 *
 * Objects on the heap need not start on a cache line. So nothing here goes by offsets alone: each access also
 * tells at which byte of a line its object starts, and lines are counted over those starts.
 */
#pragma once

#include "analysis/memory/sharing.h"
#include "image/language.h"

struct layout_counts {
	uint64_t samples, reads, writes; /* an access can be both, or of unknown kind */
	struct latency latency;
};

enum layout_row_kind {
	ROW_FIELD,
	ROW_BASE,
	ROW_VTABLE,
	ROW_TAG, /* of a Rust enum */
	ROW_VARIANT, /* likewise */
	ROW_HOLE,
	ROW_PADDING, /* a hole at the end */
	ROW_VIRTUAL_BASES,
};

/* The rows of its own members follow it, one level deeper. A nested struct has them only if it was used. */
struct layout_row {
	enum layout_row_kind kind;
	const char *name; /* within the enclosing row; NULL for a hole, a base and an anonymous member */
	const char *path; /* the same from the outermost type on, as in "stats.hits" */
	const struct data_type *type; /* or NULL */
	uint64_t bit_offset, bit_size; /* in the outermost type */
	uint32_t depth;
	uint32_t end; /* the first row that is not inside this one */
	bool is_bit_field;
	bool is_flexible; /* an array that reaches past the end of the struct */
	bool is_ambiguous; /* it has bytes in common with another member, whose accesses it also counts */
	bool is_movable; /* the program's own source says where it lies */
	struct layout_counts counts;
};

static inline bool layout_row_is_gap(const struct layout_row *row)
{
	return row->kind == ROW_HOLE || row->kind == ROW_PADDING;
}

static inline uint64_t layout_row_start(const struct layout_row *row)
{
	return row->bit_offset / 8;
}

/* Of all the bytes that it has a bit in. */
static inline uint64_t layout_row_size(const struct layout_row *row)
{
	return (row->bit_offset % 8 + row->bit_size + 7) / 8;
}

/* The accesses that one function makes to the same bytes. */
struct layout_touch {
	uint64_t offset; /* with 0 for an index that is not known */
	uint32_t size; /* at least 1 */
	uint32_t function; /* in the layout's `functions` */
	struct layout_counts counts;
};

struct layout_function {
	const struct frame *frame; /* one of its own */
	uint64_t samples;
	uint32_t number; /* as the touches know it */
};

enum finding_kind {
	FINDING_WRITTEN_BESIDE_READ,
	FINDING_WRITTEN_BY_RIVALS, /* different threads write different fields of an object */
	FINDING_NEIGHBOURS, /* different threads use objects that lie side by side */
	FINDING_SCATTERED, /* hot fields lie on more lines than they need */
	FINDING_STRADDLING, /* they lie together, but their objects start at unlucky bytes */
	FINDING_HOLES,
};

enum {
	MAX_FINDING_FIELDS = 12
};

struct row_list {
	uint32_t items[MAX_FINDING_FIELDS];
	uint32_t count;
};

struct layout_finding {
	enum finding_kind kind;
	struct row_list fields; /* that the advice moves */
	struct row_list others; /* that suffer from them, or that stay where they are */
	uint64_t samples; /* that it rests on */
	const char *problem, *advice; /* a sentence or two each */

	/* Only for hot fields. Lines are means for one object. */
	const struct frame *function;
	double lines, lines_if_moved, lines_if_aligned; /* the last is 0 where that is not advised */
	const struct layout_row *holder; /* whose start they should move to; NULL for the outermost type */
	bool moves_to_start; /* and not to where the first of them is */

	uint64_t smaller_size; /* only for holes */
};

struct layout {
	const char *name;
	const struct data_type *type;
	enum language language;
	struct layout_counts counts;
	uint64_t objects; /* different addresses at which one was seen */
	uint64_t spread; /* accesses to objects that are each too rarely used to stay in the cache */
	uint32_t areas; /* a bit for each enum area_kind */
	uint64_t starts[MAX_LINE_SIZE]; /* accesses, by where in a line their object starts */
	uint64_t placed; /* their sum; an access by an unknown index does not tell */
	bool has_one_start; /* nearly all have the same */
	unsigned start; /* that one, or else 0 */
	uint64_t holes, hole_bytes, padding; /* among its own members, in whole bytes */

	VECTOR(struct layout_touch) touches; /* by offset */
	VECTOR(struct layout_function) functions; /* the busiest first */
	VECTOR(struct layout_row) rows;
	VECTOR(struct layout_finding) findings;
};

struct layouts {
	const struct access_summary *summary;
	unsigned line_size;
	uint64_t typed; /* accesses that count for some layout */
	VECTOR(struct layout *) all; /* the busiest first */
	struct arena arena;
};

/*
 * `sharing` is of the same accesses, and gives the size of a line. `layouts` starts zeroed, is to be freed
 * also after an error, and points into `accesses`.
 */
MUST_USE struct error *layouts_find(struct accesses *accesses, const struct sharing *sharing,
				    struct layouts *layouts);

/* Keeps the types of that name, with or without keyword, scopes and arguments. One must have it. */
MUST_USE struct error *layouts_select(struct layouts *layouts, const char *name);

/* Suits CLEANUP. */
void layouts_free(struct layouts *layouts);

/* Of the touches that cover a byte of the row: those of one function, or all for NO_ID. */
struct layout_counts layout_row_counts(const struct layout *layout, const struct layout_row *row,
				       uint32_t function);

/* The cache line of a byte of the type. */
static inline uint64_t layout_line_of(const struct layouts *layouts, const struct layout *layout,
				      uint64_t offset)
{
	return (offset + layout->start) / layouts->line_size;
}
