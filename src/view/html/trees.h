/*
 * A page has a call tree for each view of frames that it offers. The samples are stored once, by their
 * "stack", which stands for a node in every tree. In a page with one tree, a stack is simply a node.
 */
#pragma once

#include "view/html/parts.h"

enum {
	PAGE_MAX_TREES = 3
};

struct page_tree {
	enum kept_frames frames;
	const struct admitted *admitted;
	struct page_functions functions; /* those that it has, with their numbers in the page */

	/* These are empty in the first tree, which is that of the input. */
	struct profile profile;
	struct admitted own_admitted;
	u32_vector entries; /* by entry of the input, that of `profile` */
};

/* It starts zeroed, and does not move. */
struct page_trees {
	struct page_tree items[PAGE_MAX_TREES];
	size_t count;
	enum kept_frames opening;
	struct page_functions functions; /* of all */
};

/* Nothing else may use the engine meanwhile. */
MUST_USE struct error *page_trees_make(struct page_trees *trees, const struct export_input *input);

void page_trees_free(struct page_trees *trees);

/*
 * Numbers as in parts.h, and nothing for a page with one tree:
 *
 *	the counts of trees and of stacks, and the enum kept_frames to open on
 *	for each stack, how far its node in the first tree is past that of the last stack
 *	for each further tree its enum kept_frames, its nodes as in html_nodes(), and each stack's node
 *
 * `places` comes with each entry's node in the first tree, and then has its stack.
 */
MUST_USE struct error *html_trees(const struct page_trees *trees, u32_vector *places, struct buffer *out);

/*
 * JSON: the listings of the hot functions, one for each compilation, and the source lines around their
 *samples.
 *
 *	source        [line, text, file]
 *	positions     [caller plus 1, function or -1, line, file, inlined function's name]
 *	instructions  [samples, period, offset, label, text, position plus 1], or how many were left out
 *	lines         of an interpreted function: [total samples and period, own samples and period, line,
 *file]
 *
 * A file that is 0 is that of the row before. A line's text is with the first listing that needs it.
 */
MUST_USE struct error *html_code(const struct export_input *input, const struct page_tree *tree,
				 struct buffer *out);
