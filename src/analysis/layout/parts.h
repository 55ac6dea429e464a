/* The steps of layouts_find(). */
#pragma once

#include "analysis/layout/layout.h"
#include "analysis/types/type_path.h"

enum {
	MIN_FINDING_SAMPLES = 100,
	MIN_FIELD_SAMPLES = 10
};

static inline void layout_counts_add(struct layout_counts *sum, const struct layout_counts *more)
{
	sum->samples += more->samples;
	sum->reads += more->reads;
	sum->writes += more->writes;
	latency_merge(&sum->latency, more->latency);
}

/* Keeps the list in order. A full one stays as it is. */
static inline void row_list_add(struct row_list *list, uint32_t row)
{
	uint32_t at = list->count;

	if (at == MAX_FINDING_FIELDS)
		return;
	for (list->count++; at && list->items[at - 1] > row; at--)
		list->items[at] = list->items[at - 1];
	list->items[at] = row;
}

/* Frees what it holds outside the arena. */
void layout_free(struct layout *layout);

/* members.c */

/* Whether the user cannot move its members: data_type_is_library(), and the insides of runtimes. */
bool type_is_fixed(const struct data_type *type);

/* The one member that fills a struct, or NULL. */
const struct data_member *type_sole_member(const struct data_type *type);

/* The last member, if it is an array that objects may be allocated longer for; or NULL. */
const struct data_member *type_flexible_member(const struct data_type *type);

typedef VECTOR(struct layout_row) row_vector;

/* Appends a row for each member and hole in order of place, with offsets from the type's own start. */
MUST_USE struct error *type_list_members(const struct data_type *type, enum layout_row_kind role,
					 row_vector *rows);

/* rows.c */

/* Fills in the rows and holes from the touches. */
MUST_USE struct error *layout_add_rows(struct layouts *layouts, struct layout *layout);

/*
 * Whether advice should name the row, and not its members: it is movable and no larger than `whole_size`, or
 * has no movable member.
 */
bool layout_row_is_unit(const struct layout *layout, const struct layout_row *row, uint64_t whole_size);

/* locality.c */

/* Finds hot fields on too many lines, and holes that are worth closing. */
MUST_USE struct error *layout_judge_locality(const struct layouts *layouts, struct layout *layout);

/* contention.c */

/* Has no padding, so that it can be interned. */
struct contended_key {
	const struct frame *frame;
	uint64_t address;
	int64_t pid;
};

struct typed_place {
	struct layout *layout; /* or NULL */
	uint64_t offset;
	bool is_indexed; /* by an unknown index, so that it does not tell where the object starts */
	bool is_borrowed; /* from another access to the line */
};

/* What lay behind each access to a contended line, by struct contended_key. */
typedef MAP(struct typed_place) contended_places;

MUST_USE struct error *layouts_judge_contention(const struct sharing *sharing,
						const contended_places *places);

/* advice.c */

/* Puts the finding into words. */
MUST_USE struct error *layout_advise(struct layouts *layouts, const struct layout *layout,
				     struct layout_finding *finding);
