/* The tree of a layout's rows, with the accesses that each one counts. */
#include "analysis/layout/parts.h"
#include "base/search.h"

enum {
	MAX_ROW_DEPTH = 12,
	MAX_WRAPPERS = 32,
	MAX_EXPANDED_ROWS = 1 << 14, /* unions of unions could multiply without end */
	MAX_OPEN_ALTERNATIVES = 4, /* with more, nearly every offset is a field of several */
	MAX_TOUCH_SIZE = UINT8_MAX
};

struct layout_counts layout_row_counts(const struct layout *layout, const struct layout_row *row,
				       uint32_t function)
{
	const struct layout_touch *touches = layout->touches.items;
	uint64_t start = layout_row_start(row),
		 end = row->is_flexible ? UINT64_MAX : start + layout_row_size(row);
	struct layout_counts sum = { 0 };

	if (start == end)
		return sum;
	for (size_t i = search_boundary(j, 0, layout->touches.count,
					touches[j].offset + MAX_TOUCH_SIZE <= start);
	     i < layout->touches.count && touches[i].offset < end; i++)
		if (touches[i].offset + touches[i].size > start &&
		    (function == NO_ID || touches[i].function == function))
			layout_counts_add(&sum, &touches[i].counts);
	return sum;
}

bool layout_row_is_unit(const struct layout *layout, const struct layout_row *row, uint64_t whole_size)
{
	if (row->is_movable && layout_row_size(row) <= whole_size)
		return true;
	for (const struct layout_row *inner = row + 1; inner < layout->rows.items + row->end; inner++)
		if (inner->is_movable)
			return false;
	return true;
}

/* The type whose members are listed, and where it lies. */
struct holder {
	const struct data_type *type;
	enum layout_row_kind role;
	const char *path; /* ends in a dot unless it is empty */
	const char *prefix; /* the end of `path` that no row has shown */
	uint64_t bit_offset;
	uint32_t depth;
	bool is_ambiguous;
};

static const char *joined(struct arena *arena, const char *prefix, const char *name, const char *suffix)
{
	return !name			? prefix
	       : prefix[0] || suffix[0] ? arena_printf(arena, "%s%s%s", prefix, name, suffix)
					: name;
}

/* Libraries wrap a value many times over, and those levels get no rows. */
static struct error *unwrap(struct arena *arena, struct holder *holder)
{
	const struct data_member *sole;

	for (unsigned i = 0; i < MAX_WRAPPERS && holder->role == ROW_FIELD &&
			     !data_type_is_opaque(holder->type) && (sole = type_sole_member(holder->type));
	     i++) {
		holder->type = sole->type;
		holder->path = joined(arena, holder->path, sole->name, ".");
		holder->prefix = joined(arena, holder->prefix, sole->name, ".");
		TRY_ALLOC(holder->path && holder->prefix);
	}
	return NULL;
}

static bool has_members_to_show(const struct data_type *type)
{
	if (!type_is_record(type) || data_type_is_opaque(type))
		return false;
	/* An Option of a pointer or a number is one value. */
	return type->variants ? type->size > 2 * sizeof(uint64_t) : type->count;
}

static struct error *add_members(struct layouts *layouts, struct layout *layout, const struct holder *holder);

static struct error *expand(struct layouts *layouts, struct layout *layout, const struct holder *holder,
			    const struct layout_row *row)
{
	struct holder inner = { row->type,
				row->kind,
				joined(&layouts->arena, holder->path, row->name, "."),
				"",
				row->kind == ROW_VARIANT ? holder->bit_offset : row->bit_offset,
				holder->depth + 1,
				row->is_ambiguous };

	TRY_ALLOC(inner.path);
	TRY(unwrap(&layouts->arena, &inner));
	return has_members_to_show(inner.type) ? add_members(layouts, layout, &inner) : NULL;
}

/* An array of one element is flexible only if it is used so. */
static bool is_overrun(const struct layout *layout, const struct layout_row *row)
{
	return layout_row_start(row) + layout_row_size(row) + row->type->alignment > layout->type->size &&
	       vector_last(&layout->touches)->offset >= layout_row_start(row) + layout_row_size(row);
}

static struct error *add_members(struct layouts *layouts, struct layout *layout, const struct holder *holder)
{
	CLEANUP(vector_cleanup) row_vector members = { 0 };
	bool is_own =
		holder->type->kind == DATA_STRUCT && !holder->is_ambiguous && !type_is_fixed(holder->type);

	TRY(type_list_members(holder->type, holder->role, &members));

	bool is_open =
		holder->depth < MAX_ROW_DEPTH && (holder->type->kind != DATA_UNION ||
						  members.count <= MAX_OPEN_ALTERNATIVES || !holder->depth);

	vector_for_each(row, &members) {
		size_t index = layout->rows.count;

		row->bit_offset += holder->bit_offset;
		row->depth = holder->depth;
		row->is_ambiguous |= holder->is_ambiguous;
		row->is_flexible =
			row->is_flexible &&
			(row->bit_size ? is_overrun(layout, row) : !holder->depth || is_overrun(layout, row));
		row->is_movable = is_own && row->kind == ROW_FIELD && !row->is_flexible;
		if (!layout_row_is_gap(row))
			row->counts = layout_row_counts(layout, row, NO_ID);
		if (row->name)
			TRY_ALLOC(row->path = joined(&layouts->arena, holder->path, row->name, ""));
		TRY_ALLOC(vector_push(&layout->rows, *row));
		if (row->name)
			TRY_ALLOC(vector_last(&layout->rows)->name =
					  joined(&layouts->arena, holder->prefix, row->name, ""));
		if (row->type && row->counts.samples && is_open && index < MAX_EXPANDED_ROWS)
			TRY(expand(layouts, layout, holder, row));
		layout->rows.items[index].end = layout->rows.count;
	}
	return NULL;
}

struct error *layout_add_rows(struct layouts *layouts, struct layout *layout)
{
	TRY(add_members(layouts, layout, &(struct holder){ layout->type, ROW_FIELD, "", "" }));
	vector_for_each(row, &layout->rows) {
		bool is_hole = !row->depth && row->kind == ROW_HOLE && row->bit_size >= 8;

		layout->holes += is_hole;
		layout->hole_bytes += is_hole ? row->bit_size / 8 : 0;
		layout->padding += !row->depth && row->kind == ROW_PADDING ? row->bit_size / 8 : 0;
	}
	return NULL;
}
