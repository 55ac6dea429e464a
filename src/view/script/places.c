#include "view/script/places.h"

#include "base/text.h"
#include "view/sample_words.h"

enum {
	FETCH_AHEAD = 2, /* items */
	ADDRESS_WIDTH = 16
};

static void write_symbol(struct buffer *out, const struct frame *frame,
			 const struct source_location *location, bool with_offset)
{
	text_append(out, location->symbol  ? location->symbol
			 : frame->function ? frame->function
					   : UNKNOWN_NAME);
	if (with_offset && frame->function && frame_has_address(frame)) {
		buffer_string(out, "+0x");
		buffer_hex(out, frame->symbol_offset);
	}
}

/* Stacks, `dsoff` and `brstackoff` give a place in a user's binary by its offset in the file. */
static bool goes_by_offset(const struct frame *frame)
{
	return frame->key.object && frame->key.object->has_file_offsets && !frame->key.jit &&
	       frame->key.mode != PERF_RECORD_MISC_KERNEL;
}

static void write_object(struct buffer *out, const struct frame *frame, uint64_t fields)
{
	buffer_char(out, '(');
	text_append(out, frame_object_path(frame));
	if (fields & FIELD_DSOFF && goes_by_offset(frame)) {
		buffer_string(out, "+0x");
		buffer_hex(out, frame->key.offset);
	}
	buffer_char(out, ')');
}

static void write_names(struct buffer *out, const struct frame *frame, const struct source_location *location,
			uint64_t fields)
{
	if (fields & FIELD_SYM) {
		buffer_char(out, ' ');
		write_symbol(out, frame, location, fields & FIELD_SYMOFF);
	}
	if (fields & FIELD_DSO && location == &frame->location) {
		buffer_char(out, ' ');
		write_object(out, frame, fields);
	}
}

void script_place_names(struct buffer *out, const struct frame *frame, uint64_t fields)
{
	write_names(out, frame, &frame->location, fields);
}

static void write_source_line(struct buffer *out, const struct frame *frame,
			      const struct source_location *location, const struct frame_style *style)
{
	if (!(style->fields & FIELD_SRCLINE) || !frame->key.object)
		return;
	buffer_string(out, "\n  ");
	if (location->file) {
		text_append(out, style->full_paths ? location->file : path_last_part(location->file));
		buffer_char(out, ':');
		buffer_unsigned(out, location->line);
	} else if (!frame_has_address(frame)) {
		buffer_string(out, "??:0");
	} else {
		text_append(out, frame_object_name(frame));
		buffer_char(out, '[');
		buffer_hex(out, frame->address.value);
		buffer_char(out, ']');
	}
}

static void write_sampled(struct buffer *out, const struct frame *frame, const struct frame_style *style)
{
	buffer_char(out, ' ');
	buffer_char(out, ADDRESS_HOLE);
	script_place_names(out, frame, style->fields);
	write_source_line(out, frame, frame_innermost(frame), style);
}

void script_sampled_place(struct script_writer *writer, struct located place, uint64_t fields)
{
	struct frame_style style = { write_sampled, ADDRESS_WIDTH, fields,
				     writer->context->options->full_paths };

	frame_texts_append(&writer->sampled[fields & FIELDS_OF_PLACES], &writer->out, place, &style);
}

static void write_stacked(struct buffer *out, const struct frame *frame, const struct frame_style *style)
{
	for (size_t i = 0; i <= frame->inlined_count; i++) {
		const struct source_location *location =
			i < frame->inlined_count ? &frame->inlined[i] : &frame->location;

		buffer_char(out, '\t');
		if (goes_by_offset(frame))
			buffer_hex_padded(out, frame->key.offset, ADDRESS_WIDTH, ' ');
		else
			buffer_char(out, ADDRESS_HOLE);
		write_names(out, frame, location, style->fields);
		write_source_line(out, frame, location, style);
		buffer_string(out, location == &frame->location ? "\n" : " (inlined)\n");
	}
}

static const struct frame_texts *stacked_texts(const struct script_writer *writer, const struct item *item)
{
	return &writer->stacked[writer->context->events.items[item->event->index].fields & FIELDS_OF_PLACES];
}

void script_prefetch(const struct script_writer *writer, const struct item *item, size_t items_left)
{
	const struct item *end = item + items_left;

	/* The farther an item is, the earlier the step on the way to its text. */
	if (end - item <= FETCH_AHEAD)
		return;
	item += FETCH_AHEAD;
	prefetch_start(item->record.bytes, item->record.size);
	if (item->depth)
		frame_texts_prefetch_bytes(stacked_texts(writer, item), item->stack[0].frame);
	if (end - item <= FETCH_AHEAD)
		return;
	item += FETCH_AHEAD;
	if (item->depth)
		frame_texts_prefetch_entry(stacked_texts(writer, item), item->stack[0].frame);
	if (end - item <= FETCH_AHEAD)
		return;
	item += FETCH_AHEAD;
	if (item->depth) {
		prefetch(&item->frame->id);
		prefetch_start(item->stack, item->depth * sizeof(*item->stack));
	}
}

void script_stack(struct script_writer *writer, const struct item *item, uint64_t fields)
{
	struct frame_style style = { write_stacked, ADDRESS_WIDTH, fields,
				     writer->context->options->full_paths };
	struct frame_texts *texts = &writer->stacked[fields & FIELDS_OF_PLACES];

	buffer_char(&writer->out, '\n');
	for (size_t i = 0; i < item->depth; i++)
		frame_texts_append(texts, &writer->out, item->stack[i], &style);
}

static void write_branch_end(struct buffer *out, struct located end, uint64_t fields)
{
	if (!(fields & FIELD_BRSTACK) && fields & FIELD_BRSTACKSYM) {
		write_symbol(out, end.frame, &end.frame->location, true);
	} else {
		buffer_string(out, "0x");
		buffer_hex(out, !(fields & FIELD_BRSTACK) && goes_by_offset(end.frame) ? end.frame->key.offset
										       : end.address);
	}
	if (fields & FIELD_DSO)
		write_object(out, end.frame, fields);
}

void script_branches(struct buffer *out, const struct item *item, const struct sample *sample,
		     uint64_t fields)
{
	for (size_t i = 0; item->branches && i < sample_branch_count(sample); i++) {
		struct sample_branch branch = sample_branch(sample, i);
		const char *type = branch_type_name(&branch);

		/* perf runs the first symbol into the column before it. */
		if (fields & FIELD_BRSTACK || !(fields & FIELD_BRSTACKSYM) ||
		    (!i && fields & (FIELD_IP | FIELD_ADDR)))
			buffer_char(out, ' ');
		write_branch_end(out, item->branches[2 * i], fields);
		buffer_char(out, '/');
		write_branch_end(out, item->branches[2 * i + 1], fields);
		buffer_string(out, branch.predicted ? "/P" : branch.mispredicted ? "/M" : "/-");
		buffer_string(out, branch.in_transaction ? "/X" : "/-");
		buffer_string(out, branch.aborted ? "/A/" : "/-/");
		buffer_unsigned(out, branch.cycles);
		buffer_char(out, '/');
		buffer_string(out, type ? type : "");
		buffer_char(out, ' ');
	}
}
