#include "view/export/svg.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/text.h"
#include "image/cache_place.h"
#include "view/amount.h"
#include "view/export/svg_layout.h"
#include "view/managed_name.h"
#include "view/short_name.h"
#include "view/title.h"

/* In pixels. The character's is that of the usual monospaced fonts at 11 pixels. */
#define CHARACTER_WIDTH 6.65

enum {
	WIDTH = 1200,
	MARGIN = 12,
	HEADING_HEIGHT = 62,
	ROW_HEIGHT = 17,
	TEXT_INSET = 3,
	MAX_TITLE_LENGTH = 85,
	MAX_SUBTITLE_LENGTH = 175,
	MAX_NAME_LENGTH = 120,
	MIN_BOX_SIZE = 100 /* in bytes */
};

struct painter {
	const struct svg_style *style;
	struct svg_layout layout;
	struct buffer scratch, name, words;
};

static void painter_free(struct painter *painter)
{
	svg_layout_free(&painter->layout);
	buffer_free(&painter->scratch);
	buffer_free(&painter->name);
	buffer_free(&painter->words);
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

static bool has_merged(const struct svg_layout *layout)
{
	return layout->placed < layout->node_count;
}

static uint64_t row_top(const struct svg_layout *layout, uint32_t row)
{
	return HEADING_HEIGHT + ((uint64_t)row + has_merged(layout)) * ROW_HEIGHT;
}

static void draw_merge_note(struct buffer *out, const struct svg_layout *layout)
{
	buffer_printf(out,
		      "<text class=\"faint\" x=\"%d\" y=\"%d\">%" PRIu64 " of %" PRIu64
		      " boxes are merged into those called [N more], which have their sums. %s</text>\n",
		      MARGIN, 48 + ROW_HEIGHT, layout->node_count - layout->placed, layout->node_count,
		      layout->placed < layout->boxes.count
			      ? "They are the narrowest and deepest; a larger --max-size draws more."
			      : "They are too narrow to see.");
}

static void draw_heading(struct buffer *out, struct painter *painter)
{
	const struct svg_style *style = painter->style;
	struct buffer *scratch = &painter->scratch;
	uint64_t height = row_top(&painter->layout, painter->layout.rows) + MARGIN;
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
	if (has_merged(&painter->layout))
		draw_merge_note(out, &painter->layout);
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

static const char *name_of(struct painter *painter, const struct flame_node *node, size_t width)
{
	return node->role == FLAME_GROUP ? node->name : short_name(node->name, width, 1, &painter->name);
}

/* A box that has no room for a managed function's runtime and file shows the function alone. */
static const char *label_of(struct painter *painter, const struct flame_node *node, size_t width)
{
	const char *label = name_of(painter, node, width);
	bool has_runtime =
		node->role != FLAME_GROUP && text_starts_with_any(node->name, "JS:", "py::", "rb::", "php::");
	struct managed_name parts =
		has_runtime ? managed_name_split(node->name, NULL) : (struct managed_name){ 0 };
	const char *function = parts.file && parts.length ? parts.function : NULL;
	size_t length = parts.length;

	if (!function ||
	    (text_width(label) <= width && !strncmp(label, node->name, function + length - node->name)))
		return label;
	painter->words.size = 0;
	buffer_append(&painter->words, function, length);
	return short_name(buffer_text(&painter->words), width, 1, &painter->name);
}

static void append_tooltip(struct buffer *out, struct painter *painter, const struct flame_node *node)
{
	append_text(out, &painter->scratch, name_of(painter, node, MAX_NAME_LENGTH), MAX_NAME_LENGTH);
	painter->words.size = 0;
	painter->style->describe(painter->style->context, node, &painter->words);
	buffer_string(out, " (");
	append_text(out, &painter->scratch, buffer_text(&painter->words), SIZE_MAX);
	buffer_char(out, ')');
}

/* An event's box shows its tooltip. */
static void draw_box(struct buffer *out, struct painter *painter, const struct svg_box *box)
{
	const struct flame_node *node = &box->node;
	uint64_t y = row_top(&painter->layout, box->row);
	double characters = fmin(MAX_NAME_LENGTH, (box->width - 2 * TEXT_INSET) / CHARACTER_WIDTH);

	buffer_string(out, "<g><title>");
	append_tooltip(out, painter, node);
	buffer_printf(out,
		      "</title><rect x=\"%.2f\" y=\"%" PRIu64
		      "\" width=\"%.2f\" height=\"%d\" rx=\"2\" fill=\"#%06x\"/>",
		      box->x, y, box->width - fmin(0.8, box->width / 5), ROW_HEIGHT - 1, box->colour);
	if (characters >= 3) {
		buffer_printf(out, "<text x=\"%.2f\" y=\"%" PRIu64 "\">", box->x + TEXT_INSET, y + 12);
		if (node->depth)
			append_text(out, &painter->scratch, label_of(painter, node, (size_t)characters),
				    (size_t)characters);
		else
			append_tooltip(out, painter, node);
		buffer_string(out, "</text>");
	}
	buffer_string(out, "</g>\n");
}

static void draw_merged(struct buffer *out, struct painter *painter, const struct svg_box *caller)
{
	const struct svg_style *style = painter->style;
	const struct svg_merged *merged = &caller->merged;
	char name[32];
	struct svg_box box = { { name, caller->node.depth + 1, caller->node.event, FLAME_GROUP,
				 .total = { merged->total[0], merged->total[1] } },
			       .width = merged->width,
			       .row = caller->row + 1,
			       .x = caller->merged_x };

	snprintf(name, sizeof(name), "[%u more]", merged->count);
	box.colour = style->trend ? style->trend_colour(style->context, &box.node, merged->trend)
				  : style->colour(style->context, &box.node);
	draw_box(out, painter, &box);
}

static void draw_picture(struct buffer *out, struct painter *painter)
{
	draw_heading(out, painter);
	vector_for_each(box, &painter->layout.boxes) {
		if (box->rank >= painter->layout.placed)
			continue;
		draw_box(out, painter, box);
		if (box->merged.count)
			draw_merged(out, painter, box);
	}
	buffer_string(out, "</svg>\n");
}

/* Only drawing tells the size, so a picture that is too large is drawn again with fewer boxes. */
struct error *svg_draw(const struct flame *flame, const struct svg_style *style, uint64_t max_size,
		       struct stream *stream)
{
	CLEANUP(painter_free) struct painter painter = { style };
	struct svg_layout *layout = &painter.layout;
	struct buffer *out = &stream->buffer;

	TRY(svg_layout_build(layout, flame, style, WIDTH - 2 * MARGIN));
	for (uint64_t count = min_u64(layout->boxes.count, max_size / MIN_BOX_SIZE);; out->size = 0) {
		svg_layout_place(layout, max_u64(count, layout->event_count), MARGIN);
		draw_picture(out, &painter);
		TRY_ALLOC(!out->failed && !painter.name.failed && !painter.words.failed);
		if (out->size <= max_size || count <= layout->event_count)
			return NULL;
		count = (uint64_t)(0.98 * (double)count * (double)max_size / (double)out->size);
	}
}

struct error *svg_parse_max_size(const char *text, bool is_svg, uint64_t *size)
{
	*size = SVG_DEFAULT_MAX_SIZE;
	if (!text)
		return NULL;
	if (!is_svg)
		return error_new(ERROR_USAGE, "--max-size goes only with the format svg");
	TRY(cache_parse_size("--max-size", text, size));
	if (*size < SVG_MIN_MAX_SIZE)
		return error_new(ERROR_USAGE, "--max-size takes at least %dK, not '%s'",
				 SVG_MIN_MAX_SIZE >> 10, text);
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
		      plural(node->total->samples));
	if (!is_call || event_call_weight(event)) {
		buffer_string(out, is_call && !event_counts_time(event) ? ", adding up to " : ", ");
		amount_print(out, event->unit, (double)node->total->period);
	}
	buffer_printf(out, "%s, %.2f%%%s", event_unit_name(event) || is_call ? "" : " events",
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
	TRY(title_make(input->admitted, input->title, &title));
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
	return svg_draw(&flame, &style, input->max_size, stream);
}
