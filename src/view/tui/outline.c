#include "view/tui/outline.h"

#include "base/text.h"
#include "query/columns/code.h"
#include "view/tui/row_writer.h"

enum {
	/* Branches below this part of their row are added up in one line. */
	MIN_BRANCH_DIVISOR = 1000
};

static uint64_t row_id(const struct grouping *grouping, const struct row *row)
{
	return hash_pair(keys_hash(&grouping->entry_keys, grouping_group(grouping, row->group)->key),
			 keys_hash(&grouping->code_keys, row->key));
}

/* Makes the line that of a function in the graph, below the path with the id `above`. */
static void name_line(const struct outline *outline, struct outline_line *line, uint64_t above, uint32_t key)
{
	line->function = keys_function(outline->graph.graph_keys, key);
	line->id = hash_pair(above, keys_hash(outline->graph.graph_keys, key));
}

const char *outline_function(struct outline *outline, const struct cell *function)
{
	struct buffer *cell = &outline->cell;

	cell->size = 0;
	if (function->text) {
		text_append(cell, function->text);
	} else {
		buffer_string(cell, "0x");
		buffer_hex(cell, function->number);
	}
	return buffer_text(cell);
}

const char *outline_cell(struct outline *outline, const struct row *row, const struct column *column)
{
	const struct cell *cell = table_cell(&outline->source.hotspots->table, row, column);

	if (column == SYMBOL_COLUMN)
		return outline_function(outline, cell);
	outline->cell.size = 0;
	column_format(&outline->cell, column, cell,
		      &(struct cell_style){ outline->source.style->graph.full_paths });
	return buffer_text(&outline->cell);
}

static bool passes_filter(struct outline *outline, const struct row *row)
{
	const struct outline_source *source = &outline->source;

	for (size_t i = 0; *source->filter && i < source->style->sort.count; i++) {
		const char *cell = outline_cell(outline, row, source->style->sort.items[i]);

		if (text_seek(cell, strlen(cell), source->filter))
			return true;
	}
	return !*source->filter;
}

/* Adds a line. `*fold` comes as the line's default, and leaves as its state. */
static struct error *add_line(struct outline *outline, struct outline_line line, enum fold *fold)
{
	const enum fold *chosen = map_get(&outline->folds, &line.id);

	if (chosen && *chosen != FOLD_UNSET && !(*chosen == FOLD_OPEN && *fold == FOLD_ALL_OPEN))
		*fold = *chosen;
	line.is_open = line.can_open && *fold != FOLD_CLOSED;
	TRY_ALLOC(vector_push(&outline->lines, line));
	return NULL;
}

static struct outline_line line_below(const struct outline *outline, uint32_t parent, enum line_kind kind)
{
	const struct outline_line *above = &outline->lines.items[parent];

	return (struct outline_line){ .kind = kind,
				      .row = above->row,
				      .parent = parent,
				      .depth = above->depth + 1,
				      .of_callers = above->of_callers };
}

/* Where branches are put: below a line, at the end of the path with this id. */
struct fork {
	uint32_t parent;
	uint64_t id;
	enum fold fold; /* the parent's */
};

static struct error *add_branches(struct outline *outline, const struct graph_node *node, struct fork fork);

/* The node's functions from number `first` on, and what follows them. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than a stack */
static struct error *add_run(struct outline *outline, const struct graph_node *node, uint32_t first,
			     struct fork fork)
{
	const uint32_t *keys = outline->graph.keys.items + node->first_key;
	struct outline_line line = line_below(outline, fork.parent, LINE_CALL);
	enum fold fold = fork.fold == FOLD_ALL_OPEN ? FOLD_ALL_OPEN : FOLD_CLOSED;
	uint32_t index = outline->lines.count;

	name_line(outline, &line, fork.id, keys[first]);
	line.weight = node->total;
	line.can_open = first + 1 < node->key_count || node->onward.samples;
	TRY(add_line(outline, line, &fold));
	if (!vector_last(&outline->lines)->is_open)
		return NULL;
	line.kind = LINE_ONWARD;
	line.parent = index;
	line.can_open = false;
	for (uint32_t i = first + 1; i < node->key_count; i++) {
		name_line(outline, &line, line.id, keys[i]);
		TRY_ALLOC(vector_push(&outline->lines, line));
	}
	return add_branches(outline, node, (struct fork){ index, line.id, fold });
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than a stack */
static struct error *add_branches(struct outline *outline, const struct graph_node *node, struct fork fork)
{
	struct outline_line rest = line_below(outline, fork.parent, LINE_REST);

	rest.id = hash_pair(fork.id, LINE_REST);
	rest.weight = node->onward;
	for (uint32_t i = 0; i < node->child_count; i++) {
		const struct graph_node *child = &outline->graph.nodes.items[node->first_child + i];

		rest.weight = weight_less(rest.weight, child->total);
		TRY(add_run(outline, child, 0, fork));
	}
	TRY_ALLOC(!rest.weight.samples || vector_push(&outline->lines, rest));
	return NULL;
}

static struct error *add_group(struct outline *outline, uint32_t parent, enum fold fold, bool of_callers)
{
	struct outline_line line = line_below(outline, parent, LINE_GROUP);
	struct graph_options options = { .from_callers = !of_callers,
					 .with_callees = true,
					 .min_period = line.row->total.period / MIN_BRANCH_DIVISOR,
					 .from_row = true };

	TRY(hotspots_need_tree(outline->source.hotspots));
	TRY(call_graph_build(&outline->graph, outline->source.hotspots, line.row, &options));

	const struct graph_node *node = outline->graph.nodes.items;
	/* The graph starts with the row's function, which need not be named again. */
	bool skips = node->child_count == 1 && column_list_has(&outline->source.style->sort, SYMBOL_COLUMN);
	struct fork fork = { outline->lines.count, hash_pair(outline->lines.items[parent].id, of_callers),
			     fold };

	node += skips ? node->first_child : 0;
	line.id = fork.id;
	line.of_callers = of_callers;
	line.weight = node->key_count > 1 ? node->total : node->onward;
	line.can_open = line.weight.samples;
	if (!line.can_open && !of_callers)
		return NULL;
	TRY(add_line(outline, line, &fork.fold));
	if (!vector_last(&outline->lines)->is_open)
		return NULL;
	return node->key_count > 1 ? add_run(outline, node, 1, fork) : add_branches(outline, node, fork);
}

static struct error *add_row(struct outline *outline, const struct row *row)
{
	const struct grouping *grouping = &outline->source.hotspots->grouping;
	struct outline_line line = { row_id(grouping, row),
				     LINE_ROW,
				     row,
				     keys_function(&grouping->code_keys, row->key),
				     row->total,
				     NO_ID,
				     .can_open = outline->source.stacks };
	enum fold fold = FOLD_CLOSED;
	uint32_t index = outline->lines.count;

	outline->row_count++;
	weight_add(&outline->self, row->self);
	TRY(add_line(outline, line, &fold));
	if (!vector_last(&outline->lines)->is_open)
		return NULL;
	TRY(add_group(outline, index, fold, true));
	return add_group(outline, index, fold, false);
}

/* The line stays at its height on the screen. */
static void follow(struct outline *outline, uint64_t id)
{
	struct scroll *scroll = &outline->scroll;
	size_t above = scroll->cursor - min_u64(scroll->top, scroll->cursor);

	for (size_t i = 0; i < outline->lines.count; i++) {
		if (outline->lines.items[i].id != id)
			continue;
		scroll->cursor = i;
		scroll->top = scroll->top ? i - min_u64(i, above) : 0;
		return;
	}
	scroll->cursor = min_u64(scroll->cursor, outline->lines.count - !!outline->lines.count);
}

struct error *outline_build(struct outline *outline, const struct outline_source *source)
{
	const struct outline_line *cursor = outline_cursor(outline);
	uint64_t id = cursor && (outline->scroll.cursor || cursor->is_open) ? cursor->id : 0;
	const struct report_style *style = source->style;

	outline->source = *source;
	outline->lines.count = outline->row_count = 0;
	outline->self = (struct weight){ 0 };
	for (size_t i = 0; i < source->section->row_count; i++) {
		const struct row *row = &source->section->rows[i];

		if (100.0 * (double)(style->children ? row->total : row->self).period >=
			    style->percent_limit * (double)outline_whole(outline) &&
		    passes_filter(outline, row))
			TRY(add_row(outline, row));
	}
	follow(outline, id);
	TRY_ALLOC(!outline->cell.failed);
	return NULL;
}

/* The first line after those that the one at `index` holds. */
static size_t end_of(const struct outline *outline, size_t index)
{
	size_t end = index + 1;

	while (end < outline->lines.count && outline->lines.items[end].parent != NO_ID &&
	       outline->lines.items[end].parent >= index)
		end++;
	return end;
}

struct error *outline_fold(struct outline *outline, enum fold fold)
{
	const struct outline_line *line = outline_cursor(outline);

	if (line && fold == FOLD_CLOSED && !line->is_open && line->parent != NO_ID) {
		outline->scroll.cursor = line->parent;
		return NULL;
	}
	if (!line || !line->can_open)
		return NULL;
	for (size_t i = outline->scroll.cursor, end = end_of(outline, i); fold == FOLD_ALL_OPEN && i < end;
	     i++) {
		enum fold *below = map_get(&outline->folds, &outline->lines.items[i].id);

		if (below)
			*below = FOLD_UNSET;
	}

	enum fold *chosen = map_put(&outline->folds, &line->id);

	TRY_ALLOC(chosen);
	*chosen = fold;
	TRY(outline_build(outline, &outline->source));
	scroll_reveal(&outline->scroll, end_of(outline, outline->scroll.cursor) - 1);
	return NULL;
}

struct error *outline_close_all(struct outline *outline)
{
	while (outline_cursor(outline) && outline_cursor(outline)->parent != NO_ID)
		outline->scroll.cursor = outline_cursor(outline)->parent;
	map_free(&outline->folds);
	return outline_build(outline, &outline->source);
}

static bool is_same_function(const struct cell *a, const struct cell *b)
{
	return a && !text_compare(a->text, b->text) && !text_compare(a->scope, b->scope) &&
	       a->number == b->number && a->is_inlined == b->is_inlined;
}

bool outline_go_to_row(struct outline *outline)
{
	const struct outline_line *from = outline_cursor(outline);

	for (size_t i = 0; from && from->function && i < outline->lines.count; i++) {
		const struct outline_line *line = &outline->lines.items[i];

		if (line->kind == LINE_ROW && line->row->group == from->row->group &&
		    is_same_function(line->function, from->function)) {
			scroll_jump(&outline->scroll, i);
			return true;
		}
	}
	return false;
}

void outline_free(struct outline *outline)
{
	vector_free(&outline->lines);
	map_free(&outline->folds);
	call_graph_free(&outline->graph);
	buffer_free(&outline->cell);
}
