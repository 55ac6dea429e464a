#include "view/annotate/text.h"

#include <inttypes.h>

#include "base/text.h"
#include "view/annotate/figures.h"
#include "view/annotate/lines_text.h"
#include "view/colour.h"

enum {
	SUMMARY_LINES = 8,
	BYTES_WIDTH = 22,
	MAX_SHOWN_DEPTH = 64
};

struct listing {
	struct buffer *out;
	const struct annotation *annotation;
	const struct annotate_style *style;
	int address_width;
	VECTOR(bool) shown; /* by instruction */
	const struct annotation_position *position; /* of the last instruction printed */
	struct short_names names;
};

static void listing_release(struct listing *listing)
{
	vector_free(&listing->shown);
	short_names_free(&listing->names);
}

static struct error *shorten_names(struct listing *listing)
{
	const struct annotation *annotation = listing->annotation;

	listing->names = short_names_start(listing->style->full_names);
	vector_for_each(instruction, &annotation->instructions)
		TRY(instruction->target ? short_names_add(&listing->names, instruction->target, NULL) : NULL);
	for (uint32_t id = 0; id < interner_count(&annotation->positions); id++) {
		const struct annotation_position *position = interner_get(&annotation->positions, id).bytes;

		TRY(position->inlined ? short_names_add(&listing->names, position->inlined, NULL) : NULL);
	}
	return short_names_finish(&listing->names);
}

static void print_name(const struct listing *listing, const char *name)
{
	text_append(listing->out, short_names_get(&listing->names, name));
}

/* Unless it has a label, an instruction's text ends in "<TARGET>". */
static void print_operation(const struct listing *listing, const struct annotation_instruction *instruction)
{
	size_t size = strlen(instruction->text), target = strlen(instruction->target ?: "");

	if (!instruction->target || size < target + strlen("<>") ||
	    strncmp(instruction->text + size - target - 1, instruction->target, target) != 0) {
		text_append(listing->out, instruction->text);
		return;
	}
	text_append_sized(listing->out, instruction->text, size - target - 1);
	print_name(listing, instruction->target);
	buffer_char(listing->out, '>');
}

static void paint(const struct listing *listing, const char *colour)
{
	if (listing->style->colour)
		buffer_string(listing->out, colour);
}

static void end_row(const struct listing *listing, bool painted)
{
	if (painted)
		paint(listing, COLOUR_PLAIN);
	buffer_char(listing->out, '\n');
}

static double percent_of(const struct listing *listing, struct weight weight)
{
	return weight_percent(weight, listing->annotation->function->weight);
}

/* Starts a row. Returns whether it is painted. */
static bool print_weight(const struct listing *listing, struct weight weight)
{
	double percent = weight.samples ? percent_of(listing, weight) : 0;
	bool is_hot = percent >= HOT_PERCENT, is_warm = percent >= WARM_PERCENT;

	if (is_warm)
		paint(listing, is_hot ? COLOUR_RED : COLOUR_GREEN);
	buffer_string(listing->out, listing->style->compact || !is_warm ? " " : is_hot ? "*" : "+");
	annotate_figures_append(listing->out, listing->style, weight, listing->annotation->function->weight);
	buffer_string(listing->out, listing->style->compact ? "   " : " : ");
	return is_warm;
}

static void print_margin(const struct listing *listing)
{
	print_weight(listing, (struct weight){ 0 });
}

static void print_titles(const struct listing *listing, const char *title)
{
	buffer_char(listing->out, '\n');
	annotate_titles_append(listing->out, listing->style, "Percent");
	buffer_printf(listing->out, " | %s\n", title);
}

static void print_address(const struct listing *listing, uint64_t address)
{
	buffer_hex_padded(listing->out, address, listing->address_width, ' ');
	buffer_string(listing->out, ":  ");
}

static void print_place(const struct listing *listing, const struct annotation_line *line)
{
	if (!line->file) {
		buffer_string(listing->out, "(no source line)");
		return;
	}
	text_append(listing->out, listing->style->full_paths ? line->file : path_last_part(line->file));
	if (line->number)
		buffer_printf(listing->out, ":%u", line->number);
	else
		buffer_string(listing->out, " (no line)");
}

/* Lines come out of order, so their indentation would only mislead. */
static void print_source(struct buffer *out, struct source_text text)
{
	const char *gap = "  ";
	size_t limit = ANNOTATE_MAX_SOURCE_LENGTH;

	for (size_t at = 0, size, shown = 0; at < text.size; at += size) {
		size = max_u64(1, utf8_character_size(text.bytes + at, text.size - at));
		if (text.bytes[at] == ' ' || text.bytes[at] == '\t') {
			gap = gap[0] ? gap : " ";
			continue;
		}
		if (shown++ == limit) {
			buffer_string(out, "...");
			break;
		}
		buffer_string(out, gap);
		text_append_sized(out, text.bytes + at, size);
		gap = "";
	}
}

static void print_heading(const struct listing *listing)
{
	const struct annotation *annotation = listing->annotation;
	const struct sampled_function *function = annotation->function;
	struct buffer *out = listing->out;

	paint(listing, COLOUR_BOLD);
	text_append(out, short_names_get(&listing->style->headings, function->frame->function));
	end_row(listing, true);
	if (strcmp(annotation->raw_name, function->frame->function) != 0) {
		buffer_string(out, function->frame->key.jit ? "  compiled as " : "  symbol ");
		short_text_append(out, annotation->raw_name,
				  listing->style->full_names ? SIZE_MAX : 2 * (size_t)SHORT_NAME_WIDTH);
		buffer_char(out, '\n');
	}
	buffer_printf(out, "  %" PRIu64 " bytes at 0x%" PRIx64 " in ", annotation->size, annotation->start);
	text_append(out, frame_object_path(function->frame));
	buffer_printf(out, "\n  %" PRIu64 " sample%s, %.2f%% of ", function->weight.samples,
		      plural(function->weight.samples), function->share);
	text_append(out, function->event->name);
	buffer_char(out, '\n');
}

static void print_inlined_share(const struct listing *listing)
{
	struct weight weight = { 0 };

	vector_for_each(instruction, &listing->annotation->instructions)
		if (annotation_position_is_in(instruction->position, listing->style->only_inlined))
			weight_add(&weight, instruction->weight);
	buffer_printf(listing->out, "  %.2f%% of them in ", percent_of(listing, weight));
	print_name(listing, listing->style->only_inlined);
	buffer_string(listing->out, ", which is inlined here; only its instructions follow\n");
}

static void print_summary(const struct listing *listing)
{
	const struct annotation *annotation = listing->annotation;

	for (size_t i = 0; i < min_u64(annotation->lines.count, SUMMARY_LINES); i++) {
		const struct annotation_line *line = annotation->lines.items[i];

		if (!line->weight.samples || (i && percent_of(listing, line->weight) < WARM_PERCENT))
			break;
		if (!i)
			print_titles(listing, "Hottest lines");

		const struct annotation_instruction *hottest = &annotation->instructions.items[line->hottest];
		bool painted = print_weight(listing, line->weight);

		print_place(listing, line);
		if (hottest->position->inlined) {
			buffer_string(listing->out, " in ");
			print_name(listing, hottest->position->inlined);
		}
		buffer_printf(listing->out, " [%" PRIx64 "]", hottest->address);
		print_source(listing->out, line->text);
		end_row(listing, painted);
	}
}

static bool position_holds(const struct annotation_position *outer, const struct annotation_position *inner)
{
	while (inner && inner->depth > outer->depth)
		inner = inner->caller;
	return inner == outer;
}

static void print_position_row(const struct listing *listing, const struct annotation_position *position)
{
	print_margin(listing);
	paint(listing, COLOUR_CYAN);
	buffer_repeat(listing->out, ' ', 2 * (ptrdiff_t)min_u64(position->depth, MAX_SHOWN_DEPTH));
	if (position->inlined) {
		print_name(listing, position->inlined);
		buffer_string(listing->out, " (inlined) ");
	}
	print_place(listing, position->line);
	print_source(listing->out, position->line->text);
	end_row(listing, true);
}

/*
 * A row for the position, after one for each call that leads to it and that the last instruction was not
 * under.
 */
static void print_position(struct listing *listing, const struct annotation_position *position)
{
	const struct annotation_position nowhere = { .line = &(struct annotation_line){ 0 } };
	const struct annotation_position *rows[MAX_SHOWN_DEPTH] = { position ? position : &nowhere };
	size_t count = 1;

	if (position == listing->position)
		return;
	for (const struct annotation_position *call = rows[0]->caller;
	     call && count < MAX_SHOWN_DEPTH && !position_holds(call, listing->position); call = call->caller)
		rows[count++] = call;
	while (count)
		print_position_row(listing, rows[--count]);
	listing->position = position;
}

static void print_instruction(struct listing *listing, const struct annotation_instruction *instruction)
{
	struct buffer *out = listing->out;

	if (instruction->label) {
		print_margin(listing);
		paint(listing, COLOUR_BOLD);
		buffer_printf(out, "L%u:", instruction->label);
		end_row(listing, true);
	}
	if (listing->style->source)
		print_position(listing, instruction->position);

	bool painted = print_weight(listing, instruction->weight);

	if (listing->style->compact)
		buffer_string(out, "    ");
	else
		print_address(listing, instruction->address);
	if (listing->style->bytes) {
		buffer_hex_bytes(out, instruction->bytes, instruction->size);
		buffer_repeat(out, ' ', BYTES_WIDTH - 2 * instruction->size);
		buffer_char(out, ' ');
	}
	print_operation(listing, instruction);
	end_row(listing, painted);
}

/* Prints one row for the run of hidden instructions that starts at `first`, and returns its length. */
static size_t print_gap(struct listing *listing, size_t first)
{
	struct weight weight = { 0 };
	size_t end = first;

	for (; end < listing->shown.count && !listing->shown.items[end]; end++)
		weight_add(&weight, listing->annotation->instructions.items[end].weight);
	print_margin(listing);
	paint(listing, COLOUR_FAINT);
	buffer_printf(listing->out, "... %zu instruction%s with %.2f%%", end - first, plural(end - first),
		      percent_of(listing, weight));
	end_row(listing, true);
	listing->position = NULL;
	return end - first;
}

static void choose_instructions(struct listing *listing)
{
	const struct annotation_instruction *instructions = listing->annotation->instructions.items;
	const struct annotate_style *style = listing->style;
	size_t count = listing->shown.count, done = 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t context = style->only_near_hot ? min_u64(style->context, count) : 0;

		if (style->only_near_hot && percent_of(listing, instructions[i].weight) < WARM_PERCENT)
			continue;
		for (done = max_u64(done, i - min_u64(i, context)); done < min_u64(count, i + context + 1);
		     done++)
			listing->shown.items[done] =
				!style->only_inlined ||
				annotation_position_is_in(instructions[done].position, style->only_inlined);
	}
}

struct error *annotate_style_name_functions(struct annotate_style *style, const struct profile *profile)
{
	short_names_free(&style->headings);
	style->headings = short_names_start(style->full_names);
	TRY(short_names_add_frames(&style->headings, profile->dictionary));
	return short_names_finish(&style->headings);
}

struct error *annotate_text_append(struct buffer *out, const struct annotation *annotation,
				   const struct annotate_style *style)
{
	if (sampled_function_is_interpreted(annotation->function)) {
		annotate_lines_append(out, annotation, style);
		TRY_ALLOC(!out->failed);
		return NULL;
	}

	uint64_t last = vector_last(&annotation->instructions)->address;
	CLEANUP(listing_release)
	struct listing listing = { out, annotation, style, 4 + (64 - __builtin_clzll(last | 1) + 3) / 4 };

	TRY_ALLOC(vector_resize(&listing.shown, annotation->instructions.count));
	TRY(shorten_names(&listing));
	choose_instructions(&listing);
	print_heading(&listing);
	if (style->only_inlined)
		print_inlined_share(&listing);
	else if (style->source && !style->compact)
		print_summary(&listing);
	print_titles(&listing,
		     style->source && annotation->lines.count ? "Source and instructions" : "Instructions");
	for (size_t i = 0; i < listing.shown.count;)
		if (listing.shown.items[i])
			print_instruction(&listing, &annotation->instructions.items[i++]);
		else
			i += print_gap(&listing, i);
	TRY_ALLOC(!out->failed);
	return NULL;
}
