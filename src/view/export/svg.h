/*
 * Flame graphs as plain pictures: no script, and nothing fetched, so they show wherever an image does.
 * Callers are on top, since a browser opens a tall picture at its top. Each box has a tooltip.
 * A picture is meant for a ticket, so its size is bounded: see svg_layout.h.
 */
#pragma once

#include "analysis/stacks/flame.h"
#include "view/export/export.h"

enum {
	SVG_DEFAULT_MAX_SIZE = 1000000,
	SVG_MIN_MAX_SIZE = 10 << 10
};

struct svg_key {
	const char *text;
	uint32_t colour; /* 0xRRGGBB */
};

/* What differs between the kinds of graph. */
struct svg_style {
	const char *title, *subtitle;
	const struct svg_key *legend; /* ends with a NULL text */
	const void *context;
	double (*size)(const void *context, const struct flame_node *node); /* with all below it */
	/* Called for a node that is drawn, right after its `leave`. */
	uint32_t (*colour)(const void *context, const struct flame_node *node);
	/* Appends what follows the name in the tooltip, and in an event's box. */
	void (*describe)(const void *context, const struct flame_node *node, struct buffer *out);
	struct flame_visitor visitor; /* sees every node, drawn or not; may be zero */
	/* May be NULL. Siblings that are merged take their colour from the sum of their trends. */
	double (*trend)(const void *context, const struct flame_node *node); /* right after its `leave` */
	uint32_t (*trend_colour)(const void *context, const struct flame_node *merged, double trend);
};

/* Draws a graph for each event, in at most `max_size` bytes unless the events' own boxes need more. */
MUST_USE struct error *svg_draw(const struct flame *flame, const struct svg_style *style, uint64_t max_size,
				struct stream *stream);

/* `text` is that of --max-size, or NULL for the default. */
MUST_USE struct error *svg_parse_max_size(const char *text, bool is_svg, uint64_t *size);

/* The colour that lies at `part`, from 0 to 1, of the way between the two. */
uint32_t svg_blend(uint32_t from, uint32_t to, double part);

MUST_USE struct error *svg_write(const struct export_input *input, struct stream *stream);
