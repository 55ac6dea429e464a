#include "view/report/graph_text.h"

#include <ctype.h>

#include "base/text.h"
#include "query/columns/code.h"

enum {
	MARGIN = 12,
	LEVEL_WIDTH = 11
};

/* Sets `*choice` to the place of the first of `names` that starts with the word, if there is one. */
static bool choose(const char *word, size_t length, const char *const *names, unsigned *choice)
{
	for (*choice = 0; names[*choice]; ++*choice)
		if (!strncmp(word, names[*choice], length))
			return true;
	return false;
}

static bool parse_word(struct graph_style *style, const char *word, size_t length)
{
	static const char *const forms[] = { "none", "graph", "fractal", "flat", "folded", NULL };
	static const char *const values[] = { "percent", "period", "count", NULL };
	static const char *const orders[] = { "caller", "callee", NULL };
	static const char *const keys[] = { "function", "srcline", "address", NULL };
	unsigned choice;

	if (choose(word, length, forms, &choice))
		style->form = choice;
	else if (choose(word, length, values, &choice))
		style->value = choice;
	else if (choose(word, length, orders, &choice))
		style->from_callers = !choice;
	else if (choose(word, length, keys, &choice))
		style->key = choice;
	else
		return false;
	return true;
}

struct error *graph_style_parse(struct graph_style *style, const char *words)
{
	bool has_threshold = false;

	for (words += strspn(words, ","); *words; words += strspn(words, ",")) {
		size_t length = strcspn(words, ",");
		char *end = NULL;

		if (!isdigit((unsigned char)*words) && *words != '.')
			end = parse_word(style, words, length) ? (char *)words + length : NULL;
		else if (has_threshold)
			style->max_entries = strtoull(words, &end, 10);
		else
			style->threshold = strtod(words, &end);
		if (end != words + length)
			return error_with_cure(
				error_new(ERROR_USAGE, "-g cannot use '%.*s'", (int)length, words),
				"it takes graph, fractal, flat, folded or none; a threshold in percent; "
				"caller or callee; function, address or srcline; percent, period or count. "
				"To choose how stacks are recorded, use --record '--call-graph MODE'");
		has_threshold |= isdigit((unsigned char)*words) || *words == '.';
		words += length;
	}
	return NULL;
}

struct column_list graph_style_columns(const struct graph_style *style)
{
	return (struct column_list){ { style->key == GRAPH_BY_ADDRESS ? SYMOFF_COLUMN : SYMBOL_COLUMN,
				       SRCLINE_COLUMN },
				     style->form == GRAPH_NONE	       ? 0
				     : style->key == GRAPH_BY_FUNCTION ? 1
								       : 2 };
}

struct printer {
	struct buffer *out;
	const struct call_graph *graph;
	const struct graph_style *style;
	const struct short_names *names;
	uint64_t all;
	struct buffer indent;
};

static void print_function(const struct printer *printer, const struct graph_node *node, uint32_t index)
{
	const struct keys *keys = printer->graph->graph_keys;
	uint32_t key = printer->graph->keys.items[node->first_key + index];
	const struct cell *function = keys_function(keys, key), *line = keys_cell(keys, key, SRCLINE_COLUMN);
	struct buffer *out = printer->out;

	if (function->text) {
		text_append(out, short_names_get(printer->names, function->text));
	} else {
		buffer_string(out, function->number ? "0x" : "");
		buffer_hex(out, function->number);
	}
	if (line && line->is_known) {
		buffer_char(out, ' ');
		srcline_append(out, line, printer->style->full_paths);
	} else if (line && line->detail) {
		buffer_string(out, " +0x");
		buffer_hex(out, line->detail);
	}
	if (function->is_inlined)
		buffer_string(out, " (inlined)");
}

static void print_value(const struct printer *printer, struct weight weight, uint64_t whole)
{
	if (printer->style->value == GRAPH_PERCENT)
		percent_print(printer->out, weight.period, whole, 0, printer->style->colour);
	else
		buffer_unsigned(printer->out,
				printer->style->value == GRAPH_PERIOD ? weight.period : weight.samples);
}

static void print_indent(const struct printer *printer, size_t size)
{
	buffer_append(printer->out, printer->indent.bytes, min_u64(size, printer->indent.size));
}

/* Starts a branch after `base` bytes of the indent, and leaves the indent set for the lines below it. */
static void print_fork(struct printer *printer, size_t base, struct weight weight, uint64_t whole, bool last)
{
	printer->indent.size = min_u64(base, printer->indent.size);
	buffer_char(&printer->indent, last ? ' ' : '|');
	print_indent(printer, base + 1);
	buffer_repeat(&printer->indent, ' ', LEVEL_WIDTH - 1);
	buffer_string(printer->out, "--");
	print_value(printer, weight, whole);
	buffer_string(printer->out, "--");
}

static void print_run(const struct printer *printer, const struct graph_node *node, uint32_t first)
{
	for (uint32_t i = first; i < node->key_count; i++) {
		if (i > first)
			print_indent(printer, SIZE_MAX);
		print_function(printer, node, i);
		buffer_char(printer->out, '\n');
	}
}

/* A node whose children are being printed. */
struct level {
	const struct graph_node *node;
	uint32_t next_child;
	size_t indent;
};

/* In a fractal, what the branches below the threshold come to. */
static struct weight left_out(const struct printer *printer, const struct graph_node *node)
{
	struct weight rest = node->onward;

	if (printer->style->form != GRAPH_FRACTAL || !node->child_count)
		return (struct weight){ 0 };
	for (uint32_t i = 0; i < node->child_count; i++) {
		rest.period -= printer->graph->nodes.items[node->first_child + i].total.period;
		rest.samples -= printer->graph->nodes.items[node->first_child + i].total.samples;
	}
	return rest;
}

static struct error *print_branches(struct printer *printer, const struct graph_node *top)
{
	CLEANUP(vector_cleanup) VECTOR(struct level) levels = { 0 };
	uint64_t printed = 0, max = printer->style->max_entries;

	TRY_ALLOC(vector_push(&levels, (struct level){ top, 0, printer->indent.size }));
	while (levels.count && !(max && printed == max)) {
		struct level *level = vector_last(&levels);
		const struct graph_node *node = level->node;
		uint64_t whole = printer->style->form != GRAPH_FRACTAL ? printer->all
				 : node == top			       ? node->total.period
								       : node->onward.period;
		struct weight rest = level->next_child + 1 >= node->child_count ? left_out(printer, node)
										: (struct weight){ 0 };

		if (level->next_child == node->child_count) {
			if (rest.period) {
				print_fork(printer, level->indent, rest, whole, true);
				buffer_string(printer->out, "[...]\n");
			}
			levels.count--;
			continue;
		}

		const struct graph_node *child =
			&printer->graph->nodes.items[node->first_child + level->next_child++];

		print_indent(printer, level->indent);
		buffer_string(printer->out, "|          \n");
		print_fork(printer, level->indent, child->total, whole,
			   level->next_child == node->child_count && !rest.period);
		print_run(printer, child, 0);
		printed++;
		TRY_ALLOC(vector_push(&levels, (struct level){ child, 0, printer->indent.size }));
	}
	return NULL;
}

static struct error *print_tree(struct printer *printer)
{
	const struct graph_node *top = &printer->graph->nodes.items[0];
	size_t start = printer->out->size;

	buffer_repeat(&printer->indent, ' ', MARGIN);
	/* A trunk that carries everything needs no number. */
	if (top->child_count == 1 && top[top->first_child].total.period == top->total.period) {
		top += top->first_child;
		if (top->key_count > printer->style->skip_first) {
			buffer_printf(printer->out, "%*s|\n%*s---", MARGIN, "", MARGIN, "");
			buffer_string(&printer->indent, "   ");
			print_run(printer, top, printer->style->skip_first);
		}
	}
	TRY(print_branches(printer, top));
	if (printer->out->size > start)
		buffer_char(printer->out, '\n');
	return NULL;
}

/* A path from the root that samples end at. */
struct chain {
	uint32_t node;
	struct weight weight;
};

static int compare_chains(const void *left, const void *right)
{
	const struct chain *a = left, *b = right;

	return a->weight.period != b->weight.period ? COMPARE(b->weight.period, a->weight.period)
						    : COMPARE(a->node, b->node);
}

static struct error *print_chain(const struct printer *printer, const u32_vector *parents,
				 const struct chain *chain)
{
	CLEANUP(vector_cleanup) u32_vector way = { 0 };
	bool flat = printer->style->form == GRAPH_FLAT;
	const char *separator = flat ? "\n                " : " ";

	for (uint32_t node = chain->node; node; node = parents->items[node])
		TRY_ALLOC(vector_push(&way, node));
	buffer_repeat(printer->out, ' ', flat ? MARGIN - 1 : 0);
	print_value(printer, chain->weight, printer->all);
	while (way.count) {
		const struct graph_node *node = &printer->graph->nodes.items[way.items[--way.count]];

		for (uint32_t i = 0; i < node->key_count; i++) {
			buffer_string(printer->out, separator);
			print_function(printer, node, i);
			separator = flat ? separator : ";";
		}
	}
	buffer_string(printer->out, flat ? "\n\n" : "\n");
	return NULL;
}

static struct error *print_chains(const struct printer *printer)
{
	const struct call_graph *graph = printer->graph;
	CLEANUP(vector_cleanup) u32_vector parents = { 0 };
	CLEANUP(vector_cleanup) VECTOR(struct chain) chains = { 0 };

	TRY_ALLOC(vector_resize(&parents, graph->nodes.count));
	for (uint32_t index = 0; index < graph->nodes.count; index++) {
		const struct graph_node *node = &graph->nodes.items[index];
		struct chain chain = { index,
				       { node->total.samples - node->onward.samples,
					 node->total.period - node->onward.period } };

		for (uint32_t i = 0; i < node->child_count; i++)
			parents.items[node->first_child + i] = index;
		if (chain.weight.samples &&
		    100.0 * (double)chain.weight.period >= printer->style->threshold * (double)printer->all)
			TRY_ALLOC(vector_push(&chains, chain));
	}
	vector_sort(&chains, compare_chains);
	if (printer->style->max_entries)
		chains.count = min_u64(chains.count, printer->style->max_entries);
	vector_for_each(chain, &chains)
		TRY(print_chain(printer, &parents, chain));
	return NULL;
}

struct error *graph_text_print(struct buffer *out, const struct call_graph *graph,
			       const struct graph_style *style, const struct short_names *names, uint64_t all)
{
	struct printer printer = { out, graph, style, names, all };
	struct error *error = style->form == GRAPH_FLAT || style->form == GRAPH_FOLDED
				      ? print_chains(&printer)
				      : print_tree(&printer);

	out->failed |= printer.indent.failed;
	buffer_free(&printer.indent);
	return error;
}
