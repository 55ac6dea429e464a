#include "query/columns/code.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"

static char mode_letter(uint16_t mode)
{
	switch (mode) {
	case PERF_RECORD_MISC_KERNEL:
		return 'k';
	case PERF_RECORD_MISC_USER:
		return '.';
	case PERF_RECORD_MISC_GUEST_KERNEL:
		return 'g';
	case PERF_RECORD_MISC_GUEST_USER:
		return 'u';
	default:
		return 'H';
	}
}

static void extract_symbol(const struct column *column, struct cell_source *source, struct cell *cell)
{
	const struct frame *frame = source->code.frame;
	bool is_inlined = source->code.function != &frame->location;
	/* Here a function has many addresses, so they cannot tell namesakes apart. */
	bool across_builds = source->profile->dictionary->recordings.count > 1;

	(void)column;
	cell->text = is_inlined ? source->code.function->symbol : frame->function;
	cell->is_known = cell->is_function = true;
	cell->is_nameless = !is_inlined && frame_is_nameless(frame);
	if (!source->by_name) {
		cell->scope = frame_object_name(frame);
		cell->mode = (unsigned char)mode_letter(frame->key.mode);
		cell->kind = frame_shown_kind(frame);
		cell->is_inlined = is_inlined;
		if (!is_inlined)
			cell->number = !cell->text	   ? frame->key.offset
				       : across_builds	   ? 0
				       : frame->is_inlined ? frame->inlined_start
							   : frame->symbol_start;
	}
	if (cell->is_nameless)
		cell->number = frame->symbol_start;
}

static int compare_symbols(const struct cell *a, const struct cell *b)
{
	int order = text_compare(a->text, b->text);

	order = order ? order : text_compare(a->scope, b->scope);
	order = order ? order : COMPARE(a->is_inlined, b->is_inlined);
	order = order ? order : COMPARE(a->number, b->number);
	order = order ? order : COMPARE(a->detail, b->detail);
	order = order ? order : COMPARE(a->mode, b->mode);
	return order ? order : COMPARE(a->kind, b->kind);
}

static void format_symbol(struct buffer *out, const struct cell *cell, const struct cell_style *style)
{
	const char mode[] = { '[', (char)cell->mode, ']', ' ' };

	(void)style;
	buffer_append(out, mode, cell->mode ? sizeof(mode) : 0);
	if (cell->text) {
		text_append(out, cell->text);
	} else {
		buffer_string(out, cell->number ? "0x" : "");
		buffer_hex_padded(out, cell->number, 16, '0');
	}
	buffer_string(out, cell->text && cell->is_inlined ? " (inlined)" : "");
}

/* The members of a branch end in _from and _to. */
#define END_NAME(column, name) \
	(!((column)->needs & NEEDS_BRANCHES) ? (name) : (column)->of_code ? name "_to" : name "_from")

static void describe_symbol(const struct column *column, const struct cell *cell, struct fields *fields)
{
	fields_add(fields,
		   (struct field){ column->name, COLUMN_TEXT,
				   .text = cell->text && !cell->is_nameless ? cell->text : UNKNOWN_NAME });
	if (cell->is_nameless)
		fields_add(fields, (struct field){ END_NAME(column, "function_start"), COLUMN_ADDRESS,
						   cell->number });
}

static void extract_symoff(const struct column *column, struct cell_source *source, struct cell *cell)
{
	extract_symbol(column, source, cell);
	cell->detail = source->code.function == &source->code.frame->location
			       ? source->code.frame->symbol_offset
			       : 0;
}

static void format_symoff(struct buffer *out, const struct cell *cell, const struct cell_style *style)
{
	format_symbol(out, cell, style);
	if (cell->text && !cell->is_inlined)
		buffer_printf(out, "+0x%" PRIx64, cell->detail);
}

static void describe_symoff(const struct column *column, const struct cell *cell, struct fields *fields)
{
	describe_symbol(column, cell, fields);
	fields_add(fields, (struct field){ END_NAME(column, "offset"), COLUMN_ADDRESS, cell->detail });
}

static void extract_dso(const struct column *column, struct cell_source *source, struct cell *cell)
{
	(void)column;
	*cell = (struct cell){ frame_object_name(source->code.frame), .is_known = true };
}

static void extract_dso_path(const struct column *column, struct cell_source *source, struct cell *cell)
{
	(void)column;
	*cell = (struct cell){ frame_object_path(source->code.frame), .is_known = true };
}

/* An inlined function has that of the symbol which holds it. */
static void extract_symbol_start(const struct column *column, struct cell_source *source, struct cell *cell)
{
	const struct frame *frame = source->code.frame;

	(void)column;
	if (frame->function && frame->symbol_start)
		*cell = (struct cell){ .number = frame->symbol_start, .is_known = true };
}

static void extract_srcfile(const struct column *column, struct cell_source *source, struct cell *cell)
{
	(void)column;
	*cell = (struct cell){ source->code.line->file, .is_known = source->code.line->file };
}

static void format_srcfile(struct buffer *out, const struct cell *cell, const struct cell_style *style)
{
	text_append(out, !cell->text ? "??" : style->full_paths ? cell->text : path_last_part(cell->text));
}

static void describe_srcfile(const struct column *column, const struct cell *cell, struct fields *fields)
{
	fields_add(fields, (struct field){ column->name, COLUMN_TEXT, .text = path_last_part(cell->text) });
	fields_add(fields, (struct field){ "file", COLUMN_TEXT, .text = cell->text, .is_extra = true });
}

/* Code without lines goes by its function and offset, and does not all become one line. */
static void extract_srcline(const struct column *column, struct cell_source *source, struct cell *cell)
{
	const struct source_location *line = source->code.line;

	if (!line->file && !source->by_name)
		extract_symoff(column, source, cell);
	if (line->file)
		*cell = (struct cell){ line->file, .number = line->line };
	cell->is_known = line->file;
}

void srcline_append(struct buffer *out, const struct cell *cell, bool full_path)
{
	format_srcfile(out, cell, &(struct cell_style){ full_path });
	buffer_char(out, ':');
	buffer_unsigned(out, cell->number);
}

static void format_srcline(struct buffer *out, const struct cell *cell, const struct cell_style *style)
{
	if (!cell->is_function) {
		srcline_append(out, cell, style->full_paths);
	} else if (!cell->text || cell->is_nameless) {
		text_append(out, cell->scope);
		buffer_printf(out, "[%" PRIx64 "]", cell->number + cell->detail);
	} else {
		text_append(out, cell->text);
		if (!cell->is_inlined && cell->kind != CODE_INTERPRETED && cell->kind != CODE_LABEL)
			buffer_printf(out, "+%" PRIu64, cell->detail);
	}
}

static int compare_srclines(const struct cell *a, const struct cell *b)
{
	return COMPARE(b->is_function, a->is_function) ?: compare_symbols(a, b);
}

static void describe_srcline(const struct column *column, const struct cell *cell, struct fields *fields)
{
	snprintf(fields->scratch, sizeof(fields->scratch), "%.300s:%" PRIu64, path_last_part(cell->text),
		 cell->number);
	fields_add(fields, (struct field){ column->name, COLUMN_TEXT, .text = fields->scratch });
	if (!column->of_code)
		return;
	fields_add(fields, (struct field){ "file", COLUMN_TEXT, .text = cell->text, .is_extra = true });
	if (cell->number)
		fields_add(fields, (struct field){ "line", COLUMN_NUMBER, cell->number, .is_extra = true });
}

static void extract_tier(const struct column *column, struct cell_source *source, struct cell *cell)
{
	(void)column;
	*cell = (struct cell){ source->code.frame->tier, .is_known = source->code.frame->tier };
}

static void extract_language(const struct column *column, struct cell_source *source, struct cell *cell)
{
	(void)column;
	*cell = (struct cell){ source->code.frame->language, .is_known = source->code.frame->language };
}

/* One compilation of a JIT function: where it was put, and in `detail` when. */
static void extract_compilation(const struct column *column, struct cell_source *source, struct cell *cell)
{
	const struct jit_function *jit = source->code.frame->key.jit;

	(void)column;
	if (jit)
		*cell = (struct cell){ .number = jit->range.start, jit->range.born, true };
}

static int compare_compilations(const struct cell *a, const struct cell *b)
{
	return COMPARE(a->detail, b->detail) ?: COMPARE(a->number, b->number);
}

static void format_compilation(struct buffer *out, const struct cell *cell, const struct cell_style *style)
{
	(void)style;
	if (!cell->number) {
		buffer_char(out, '-');
		return;
	}
	buffer_printf(out, "%#" PRIx64, cell->number);
	if (cell->detail)
		buffer_printf(out, " at %s", seconds_text(cell->detail, false).text);
}

static void describe_compilation(const struct column *column, const struct cell *cell, struct fields *fields)
{
	(void)column;
	if (cell->number)
		fields_add(fields, (struct field){ "code_address", COLUMN_ADDRESS, cell->number });
	if (cell->detail)
		fields_add(fields, (struct field){ "load_time", COLUMN_NUMBER, cell->detail });
}

bool column_may_name_function(const struct column *column)
{
	return column->compare == compare_symbols || column->compare == compare_srclines;
}

#define SYMBOL_FUNCTIONS .compare = compare_symbols, .format = format_symbol, .describe = describe_symbol
#define SYMOFF_FUNCTIONS .compare = compare_symbols, .format = format_symoff, .describe = describe_symoff
#define SRCLINE_FUNCTIONS .compare = compare_srclines, .format = format_srcline, .describe = describe_srcline

/* For a branch's source, which is a value of the entry. The column's `data` is that for its target. */
static void extract_from(const struct column *column, struct cell_source *source, struct cell *cell)
{
	const struct column *target = column->data;

	source->code = frame_charged_function(profile_frame(source->profile, source->entry->frames[0]));
	target->extract(target, source, cell);
}

const struct column code_columns[] = {
	{ "symbol", "Symbol", COLUMN_TEXT, .of_code = true, .of_function = true, .rank = 20,
	  .extract = extract_symbol, SYMBOL_FUNCTIONS },
	{ "dso", "Shared Object", COLUMN_TEXT, .of_code = true, .of_function = true, .rank = 21,
	  .extract = extract_dso },
	{ "srcline", "Source:Line", COLUMN_TEXT, .of_code = true, .needs = NEEDS_LINES, .rank = 22,
	  .extract = extract_srcline, SRCLINE_FUNCTIONS },
	{ "srcfile", "Source File", COLUMN_TEXT, .of_code = true, .needs = NEEDS_LINES, .rank = 23,
	  .extract = extract_srcfile, .format = format_srcfile, .describe = describe_srcfile },
	{ "symoff", "Symbol Offset", COLUMN_TEXT, "symbol_iaddr", .of_code = true, .extract = extract_symoff,
	  SYMOFF_FUNCTIONS },
	{ "dso_path", "Shared Object", COLUMN_TEXT, .of_code = true, .of_function = true,
	  .needs_whole_name = true, .rank = 21, .extract = extract_dso_path },
	{ "symbol_start", "Address", COLUMN_ADDRESS, .of_code = true, .of_function = true,
	  .needs_whole_name = true, .extract = extract_symbol_start },
	{ "tier", "Tier", COLUMN_TEXT, .of_code = true, .of_function = true, .rank = 24,
	  .extract = extract_tier },
	{ "language", "Language", COLUMN_TEXT, .of_code = true, .rank = 26, .extract = extract_language },
	{ "compilation", "Compilation", COLUMN_ADDRESS, .of_code = true, .rank = 25,
	  .extract = extract_compilation, .compare = compare_compilations, .format = format_compilation,
	  .describe = describe_compilation },

	/* The two ends of a branch. The columns above are about its target. */
	{ "dso_from", "Source Shared Object", COLUMN_TEXT, .needs = NEEDS_BRANCHES, .rank = 11,
	  .data = DSO_COLUMN, .extract = extract_from },
	{ "dso_to", "Target Shared Object", COLUMN_TEXT, .of_code = true, .needs = NEEDS_BRANCHES, .rank = 21,
	  .extract = extract_dso },
	{ "symbol_from", "Source Symbol", COLUMN_TEXT, .needs = NEEDS_BRANCHES, .rank = 10,
	  .data = SYMBOL_COLUMN, .extract = extract_from, SYMBOL_FUNCTIONS },
	{ "symbol_to", "Target Symbol", COLUMN_TEXT, .of_code = true, .needs = NEEDS_BRANCHES, .rank = 20,
	  .extract = extract_symbol, SYMBOL_FUNCTIONS },
	{ "srcline_from", "From Source:Line", COLUMN_TEXT, .needs = NEEDS_BRANCHES | NEEDS_LINES, .rank = 12,
	  .data = SRCLINE_COLUMN, .extract = extract_from, SRCLINE_FUNCTIONS },
	{ "srcline_to", "To Source:Line", COLUMN_TEXT, .of_code = true, .needs = NEEDS_BRANCHES | NEEDS_LINES,
	  .rank = 22, .extract = extract_srcline, SRCLINE_FUNCTIONS },
	{ "symoff_from", "Source Address", COLUMN_TEXT, "addr_from", .needs = NEEDS_BRANCHES,
	  .data = SYMOFF_COLUMN, .extract = extract_from, SYMOFF_FUNCTIONS },
	{ "symoff_to", "Target Address", COLUMN_TEXT, "addr_to", .of_code = true, .needs = NEEDS_BRANCHES,
	  .extract = extract_symoff, SYMOFF_FUNCTIONS },
	{ 0 },
};
