#include "view/export/svg.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "view/short_name.h"

/* In pixels. The character's is that of the usual monospaced fonts at 11 pixels. */
#define CHARACTER_WIDTH 6.65
#define MIN_BOX_WIDTH 0.1

enum {
	WIDTH = 1200,
	MARGIN = 12,
	HEADING_HEIGHT = 62,
	ROW_HEIGHT = 17,
	TEXT_INSET = 3,
	MAX_TITLE_LENGTH = 85,
	MAX_SUBTITLE_LENGTH = 175
};

struct box {
	struct flame_node node;
	double x, width;
	uint32_t row, colour;
};

/* A node on the way from an event to the one at hand. */
struct open_box {
	size_t box;
	double next_x; /* of its children */
};

struct layout {
	const struct svg_style *style;
	VECTOR(struct box) boxes;
	VECTOR(struct open_box) open; /* by depth */
	uint32_t rows, first_row;
	double scale;
};

static void layout_free(struct layout *layout)
{
	vector_free(&layout->boxes);
	vector_free(&layout->open);
}

/* Appends at most `max` characters, of which the last is an ellipsis if there were more. */
static void append_text(struct buffer *out, struct buffer *scratch, const char *text, size_t max)
{
	scratch->size = 0;

	size_t length = text_append(scratch, text), left = length > max ? max - 1 : length;

	out->failed |= scratch->failed;
	for (const char *at = buffer_text(scratch); *at && left; left--) {
		size_t size = utf8_character_size(at, strnlen(at, 4));

		if (strchr("<>&", *at))
			buffer_string(out, *at == '<' ? "&lt;" : *at == '>' ? "&gt;" : "&amp;");
		else if (text_starts_with(at, "\xef\xbf\xbe") || text_starts_with(at, "\xef\xbf\xbf"))
			buffer_printf(out, "\\xef\\xbf\\x%02x",
				      (uint8_t)at[2]); /* XML has no such characters */
		else
			buffer_append(out, at, size);
		at += size;
	}
	buffer_string(out, length > max ? "…" : "");
}

static struct error *open_box(void *context, const struct flame_node *node)
{
	struct layout *layout = context;
	const struct svg_style *style = layout->style;

	if (!node->depth) {
		double size = style->size(style->context, node);

		layout->first_row = layout->rows ? layout->rows + 1 : 0;
		layout->scale = size > 0 ? (WIDTH - 2 * MARGIN) / size : 0;
	}
	TRY_ALLOC(vector_reserve(&layout->open, node->depth + 1) &&
		  vector_reserve(&layout->boxes, layout->boxes.count + 1));

	struct open_box *open = &layout->open.items[node->depth];

	*open = (struct open_box){ layout->boxes.count++, node->depth ? open[-1].next_x : MARGIN };
	return style->visitor.enter ? style->visitor.enter(style->visitor.context, node) : NULL;
}

/*
 * A box that is too narrow to see is left out, as its callees were. Its samples stay in those of its
 * callers.
 */
static void close_box(void *context, const struct flame_node *node)
{
	struct layout *layout = context;
	const struct svg_style *style = layout->style;
	struct open_box *open = &layout->open.items[node->depth];
	double x = MARGIN, width = WIDTH - 2 * MARGIN;
	uint32_t row = layout->first_row + node->depth;

	if (style->visitor.leave)
		style->visitor.leave(style->visitor.context, node);
	if (node->depth) {
		x = open[-1].next_x;
		width = style->size(style->context, node) * layout->scale;
		open[-1].next_x += width;
	}
	if (width < MIN_BOX_WIDTH) {
		layout->boxes.count = open->box;
		return;
	}
	layout->boxes.items[open->box] =
		(struct box){ *node, x, width, row, style->colour(style->context, node) };
	layout->rows = max_u64(layout->rows, row + 1);
}

static void draw_heading(struct buffer *out, struct buffer *scratch, const struct svg_style *style,
			 uint32_t rows)
{
	uint64_t height = HEADING_HEIGHT + (uint64_t)rows * ROW_HEIGHT + MARGIN;
	double x = WIDTH - MARGIN;

	buffer_printf(out,
		      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%" PRIu64
		      "\" viewBox=\"0 0 %d %" PRIu64 "\">\n"
		      "<style>text{font:11px 'DejaVu Sans "
		      "Mono',Menlo,Consolas,monospace;fill:#1c1f24;white-space:pre}"
		      ".title{font:600 16px system-ui,sans-serif}.faint{fill:#59616c}"
		      "g:hover rect{stroke:#1c1f24}</style>\n"
		      "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n<text class=\"title\" "
		      "x=\"%d\" y=\"27\">",
		      WIDTH, height, WIDTH, height, MARGIN);
	append_text(out, scratch, style->title, MAX_TITLE_LENGTH);
	buffer_printf(out, "</text>\n<text class=\"faint\" x=\"%d\" y=\"48\">", MARGIN);
	append_text(out, scratch, style->subtitle, MAX_SUBTITLE_LENGTH);
	buffer_string(out, "</text>\n");
	for (const struct svg_key *key = style->legend; key->text; key++)
		x -= (double)strlen(key->text) * CHARACTER_WIDTH + 28;
	for (const struct svg_key *key = style->legend; key->text; key++) {
		buffer_printf(out,
			      "<rect x=\"%.1f\" y=\"17\" width=\"11\" height=\"11\" rx=\"2\" fill=\"#%06x\"/>"
			      "<text class=\"faint\" x=\"%.1f\" y=\"26.5\">%s</text>\n",
			      x + 12, key->colour, x + 28, key->text);
		x += (double)strlen(key->text) * CHARACTER_WIDTH + 28;
	}
}

/* `label` comes with the tooltip, which is what an event's box shows. */
static const char *label_of(const struct flame_node *node, size_t width, struct buffer *label)
{
	if (!node->depth)
		return buffer_text(label);
	return node->role == FLAME_GROUP ? node->name : short_name(node->name, width, 1, label);
}

static void draw_box(struct buffer *out, struct buffer *scratch, struct buffer *label,
		     const struct svg_style *style, const struct box *box)
{
	uint64_t y = HEADING_HEIGHT + (uint64_t)box->row * ROW_HEIGHT;
	double characters = (box->width - 2 * TEXT_INSET) / CHARACTER_WIDTH;

	label->size = 0;
	buffer_printf(label, "%s (", box->node.name);
	style->describe(style->context, &box->node, label);
	buffer_char(label, ')');
	buffer_string(out, "<g><title>");
	append_text(out, scratch, buffer_text(label), SIZE_MAX);
	buffer_printf(out,
		      "</title><rect x=\"%.2f\" y=\"%" PRIu64
		      "\" width=\"%.2f\" height=\"%d\" rx=\"2\" fill=\"#%06x\"/>",
		      box->x, y, box->width - fmin(0.8, box->width / 5), ROW_HEIGHT - 1, box->colour);
	if (characters >= 3) {
		buffer_printf(out, "<text x=\"%.2f\" y=\"%" PRIu64 "\">", box->x + TEXT_INSET, y + 12);
		append_text(out, scratch, label_of(&box->node, (size_t)characters, label),
			    (size_t)characters);
		buffer_string(out, "</text>");
	}
	buffer_string(out, "</g>\n");
	out->failed |= label->failed;
}

struct error *svg_draw(const struct flame *flame, const struct svg_style *style, struct stream *stream)
{
	CLEANUP(layout_free) struct layout layout = { style };
	CLEANUP(buffer_free) struct buffer scratch = { 0 };
	CLEANUP(buffer_free) struct buffer label = { 0 };

	TRY(flame_walk(flame, &(struct flame_visitor){ &layout, open_box, close_box }));
	draw_heading(&stream->buffer, &scratch, style, layout.rows);
	vector_for_each(box, &layout.boxes) {
		draw_box(&stream->buffer, &scratch, &label, style, box);
		TRY(stream_spill(stream));
	}
	buffer_string(&stream->buffer, "</svg>\n");
	return NULL;
}

uint32_t svg_blend(uint32_t from, uint32_t to, double part)
{
	uint32_t colour = 0;

	for (int shift = 0; shift < 24; shift += 8)
		colour |= (uint32_t)lround((from >> shift & 0xff) * (1 - part) + (to >> shift & 0xff) * part)
			  << shift;
	return colour;
}

#define INLINED_COLOUR 0xf8e08e

/* The first four are by enum code_kind. */
static const struct svg_key kinds[] = {
	[CODE_NATIVE] = { "native", 0xf9b576 }, [CODE_KERNEL] = { "kernel", 0x9fb8f4 },
	[CODE_JIT] = { "JIT", 0x7dd4ba },	[CODE_INTERPRETED] = { "interpreted", 0xc9b0f0 },
	{ "inlined", INLINED_COLOUR },		{ 0 },
};

static double size_of(const void *context, const struct flame_node *node)
{
	const struct export_input *input = context;
	bool has_periods = input->profile->totals.items[node->event].period;

	return (double)(input->weight == WEIGH_SAMPLES || !has_periods ? node->total->samples
								       : node->total->period);
}

/* A shade that follows from the name keeps neighbours apart, and a function the same everywhere. */
static uint32_t colour_of(const void *context, const struct flame_node *node)
{
	double shade = (double)(hash_bytes(node->name, strlen(node->name)) % 64) / 256;

	(void)context;
	if (node->role == FLAME_GROUP || node->kind == CODE_LABEL)
		return 0xdfe3e8;
	return svg_blend(node->role == FLAME_INLINED ? INLINED_COLOUR : kinds[node->kind].colour, 0xffffff,
			 shade);
}

static void describe(const void *context, const struct flame_node *node, struct buffer *out)
{
	const struct export_input *input = context;
	const struct event *event = profile_event(input->profile, node->event);
	struct flame_node all = { .event = node->event,
				  .total = { input->profile->totals.items[node->event] } };

	bool is_call = event->meaning == SAMPLE_IS_CALL;

	buffer_printf(out, "%" PRIu64 " %s%s", node->total->samples, is_call ? "call" : "sample",
		      node->total->samples == 1 ? "" : "s");
	if (!is_call || event_call_weight(event)) {
		buffer_string(out, is_call && !event_counts_time(event) ? ", adding up to " : ", ");
		amount_print(out, event, (double)node->total->period);
	}
	buffer_printf(out, "%s, %.2f%%%s", event_counts_time(event) || is_call ? "" : " events",
		      100 * size_of(input, node) / size_of(input, &all),
		      node->role == FLAME_INLINED ? ", inlined" : "");
}

struct error *svg_write(const struct export_input *input, struct stream *stream)
{
	const struct profile *profile = input->profile;
	CLEANUP(flame_free) struct flame flame = { 0 };
	CLEANUP(buffer_free) struct buffer title = { 0 };
	CLEANUP(buffer_free) struct buffer subtitle = { 0 };

	TRY(flame_build(&flame, input->admitted, &(struct flame_options){ input->groups }));
	TRY(export_title(input, &title));
	buffer_string(&subtitle, input->admitted->sampled_events
					 ? "Callers above, callees below; the wider, the more samples"
					 : "No samples");
	if (input->admitted->sampled_events && input->weight != WEIGH_SAMPLES)
		buffer_string(&subtitle, ", each weighed by its period");
	if (profile_host_count(profile) > 1)
		buffer_printf(&subtitle, ". From %u hosts", profile_host_count(profile));
	buffer_char(&subtitle, '.');

	struct svg_style style = {
		buffer_text(&title), buffer_text(&subtitle), kinds, input, size_of, colour_of, describe
	};

	TRY_ALLOC(!title.failed && !subtitle.failed);
	return svg_draw(&flame, &style, stream);
}
