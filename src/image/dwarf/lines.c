#include "image/dwarf/lines.h"

#include "base/sort.h"

enum {
	MAX_PATH_LENGTH = 4096
};

/* What the table's header says about its program. */
struct program {
	struct dwarf_encoding encoding;
	uint8_t instruction_size;
	int8_t line_base;
	uint8_t line_range;
	uint8_t first_special;
	const uint8_t *operand_counts; /* from opcode 1 */
};

static struct dwarf_context *context_of(const struct dwarf_lines *lines)
{
	return lines->unit->file->context;
}

static bool add_name(struct dwarf_lines *lines, bool is_file, struct dwarf_source source)
{
	return dwarf_allocated(context_of(lines), is_file ? vector_push(&lines->files, source)
							  : vector_push(&lines->directories, source.name));
}

/* Before DWARF 5, the lists count from 1, and directory 0 is the unit's. */
static void read_old_names(struct dwarf_lines *lines, struct cursor *header, bool are_files)
{
	struct dwarf_source source = { are_files ? NULL : lines->unit->directory };

	while (add_name(lines, are_files, source) && *(source.name = cursor_string(header))) {
		if (are_files) {
			source.directory = cursor_uleb128(header);
			cursor_uleb128(header); /* the time */
			cursor_uleb128(header); /* the size */
		}
	}
}

static void read_names(struct dwarf_lines *lines, struct cursor *header, struct dwarf_encoding encoding,
		       bool are_files)
{
	uint8_t field_count = cursor_u8(header);
	struct cursor formats = *header;

	for (unsigned i = 0; i < 2U * field_count; i++)
		cursor_uleb128(header);

	uint64_t count = cursor_uleb128(header);

	for (count = min_u64(count, header->left); count && dwarf_spend(context_of(lines), field_count);
	     count--) {
		struct dwarf_source source = { 0 };
		struct cursor format = formats;

		for (unsigned i = 0; i < field_count; i++) {
			uint64_t content = cursor_uleb128(&format);
			struct dwarf_value value =
				dwarf_read_value(header, cursor_uleb128(&format), encoding);

			if (content == DW_LNCT_path)
				source.name = dwarf_string(lines->unit, value);
			else if (content == DW_LNCT_directory_index)
				source.directory = value.number;
		}
		if (header->overrun || !add_name(lines, are_files, source))
			return;
	}
}

/* Leaves `table` at the start of the program. */
static bool read_header(struct dwarf_lines *lines, struct cursor *table, struct program *program)
{
	struct dwarf_encoding *encoding = &program->encoding;

	encoding->version = cursor_u16(table);
	if (encoding->version >= 5)
		cursor_u16(table); /* the sizes of an address and of a segment selector */

	struct cursor header = cursor_split(table, dwarf_number(table, encoding->offset_size));

	program->instruction_size = cursor_u8(&header);
	cursor_bytes(&header, encoding->version >= 4 ? 2 : 1); /* operations an instruction; is_stmt */
	program->line_base = (int8_t)cursor_u8(&header);
	program->line_range = cursor_u8(&header);
	program->first_special = cursor_u8(&header);
	program->operand_counts = cursor_bytes(&header, (uint64_t)program->first_special - 1);
	if (encoding->version >= 5) {
		read_names(lines, &header, *encoding, false);
		read_names(lines, &header, *encoding, true);
	} else {
		read_old_names(lines, &header, false);
		read_old_names(lines, &header, true);
	}
	return !header.overrun && program->line_range && encoding->version >= 2 && encoding->version <= 5;
}

/* The line program's registers, and the first row of the sequence that it is in. */
struct line_state {
	struct dwarf_row row;
	size_t first;
};

/*
 * Of several rows at one address only the last covers any code, and a row like the one before adds nothing.
 */
static inline bool add_row(struct dwarf_lines *lines, const struct line_state *state)
{
	if (lines->rows.count > state->first) {
		struct dwarf_row *last = vector_last(&lines->rows);

		if (last->address == state->row.address) {
			*last = state->row;
			return true;
		}
		if (last->line == state->row.line && last->file == state->row.file)
			return true;
	}
	return vector_push(&lines->rows, state->row);
}

static bool end_sequence(struct dwarf_lines *lines, struct line_state *state)
{
	size_t first = state->first, count = lines->rows.count - first;
	uint64_t start = count ? lines->rows.items[first].address : 0, end = state->row.address;
	bool kept = count && dwarf_is_code(context_of(lines), start, end) && lines->rows.count <= UINT32_MAX;

	if (!kept)
		lines->rows.count = first;
	*state = (struct line_state){ { .file = 1, .line = 1 }, lines->rows.count };
	return !kept || range_index_add(&lines->sequences, start, end, (uint64_t)first << 32 | count);
}

/* These return false without memory. */
static bool run_extended(struct dwarf_lines *lines, struct line_state *state, struct cursor operation)
{
	uint8_t opcode = cursor_u8(&operation);

	if (opcode == DW_LNE_set_address)
		state->row.address = dwarf_number(&operation, min_u64(operation.left, 8));
	return opcode != DW_LNE_end_sequence || end_sequence(lines, state);
}

static inline bool run_standard(struct dwarf_lines *lines, const struct program *program,
				struct line_state *state, uint8_t opcode, struct cursor *code)
{
	switch (opcode) {
	case 0:
		return run_extended(lines, state, cursor_split(code, cursor_uleb128(code)));
	case DW_LNS_copy:
		return add_row(lines, state);
	case DW_LNS_advance_pc:
		state->row.address += cursor_uleb128(code) * program->instruction_size;
		break;
	case DW_LNS_advance_line:
		state->row.line += (uint32_t)cursor_sleb128(code);
		break;
	case DW_LNS_set_file:
		state->row.file = cursor_uleb128(code);
		break;
	case DW_LNS_const_add_pc:
		state->row.address += (uint64_t)((UINT8_MAX - program->first_special) / program->line_range) *
				      program->instruction_size;
		break;
	case DW_LNS_fixed_advance_pc:
		state->row.address += cursor_u16(code);
		break;
	default:
		for (unsigned i = program->operand_counts[opcode - 1]; i; i--)
			cursor_uleb128(code);
	}
	return true;
}

static bool run(struct dwarf_lines *lines, const struct program *program, struct cursor code)
{
	struct line_state state = { { .file = 1, .line = 1 } };

	while (code.left) {
		uint8_t opcode = cursor_u8(&code);

		if (opcode < program->first_special) {
			if (!run_standard(lines, program, &state, opcode, &code))
				return false;
			continue;
		}
		opcode -= program->first_special;
		state.row.address += (uint64_t)(opcode / program->line_range) * program->instruction_size;
		state.row.line += program->line_base + opcode % program->line_range;
		if (!add_row(lines, &state))
			return false;
	}
	return range_index_finish(&lines->sequences);
}

static void decode(struct dwarf_lines *lines)
{
	const struct dwarf_unit *unit = lines->unit;
	struct program program = { .encoding = unit->encoding };
	struct cursor table = dwarf_window(unit->file, DWARF_LINE, unit->line_offset, 12);
	uint64_t length = dwarf_length(&table, &program.encoding.offset_size);

	table = dwarf_window(unit->file, DWARF_LINE,
			     unit->line_offset + (program.encoding.offset_size == 8 ? 12 : 4), length);
	if (dwarf_spend(context_of(lines), table.left) && read_header(lines, &table, &program))
		dwarf_allocated(context_of(lines), run(lines, &program, table));
}

const struct dwarf_row *dwarf_row_at(struct dwarf_lines *lines, uint64_t address)
{
	if (!lines->decoded && lines->unit->has_lines)
		decode(lines);
	lines->decoded = true;

	const struct indexed_range *sequence = range_index_find(&lines->sequences, address);

	if (!sequence)
		return NULL;

	const struct dwarf_row *rows = lines->rows.items + (sequence->value >> 32);
	size_t count = count_up_to(rows, (uint32_t)sequence->value, sizeof(*rows), address);

	return count ? &rows[count - 1] : NULL;
}

/* `path` as seen from `directory`. */
static const char *join(struct dwarf_context *context, const char *directory, const char *path)
{
	if (!path || path[0] == '/' || !directory || !directory[0])
		return path;
	if (strnlen(directory, MAX_PATH_LENGTH) + strnlen(path, MAX_PATH_LENGTH) >= MAX_PATH_LENGTH)
		return NULL;
	while (path[0] == '.' && path[1] == '/')
		path += 2;
	if (!strcmp(path, "."))
		return directory;
	path = arena_printf(&context->arena, "%s%s%s", directory,
			    directory[strlen(directory) - 1] == '/' ? "" : "/", path);
	dwarf_allocated(context, path);
	return path;
}

const char *dwarf_source_path(struct dwarf_lines *lines, uint64_t file)
{
	if (file >= lines->files.count)
		return NULL;

	struct dwarf_source *source = &lines->files.items[file];

	if (!source->path && source->directory < lines->directories.count) {
		const char *base = lines->directories.items[0],
			   *directory = lines->directories.items[source->directory];

		/*
		 * Directory 0 is where the compiler ran, which a reproducible build makes a relative path
		 * too.
		 */
		if (source->directory)
			directory = join(context_of(lines), base && base[0] ? base : lines->unit->directory,
					 directory);
		source->path = join(context_of(lines), directory, source->name);
	}
	return source->path;
}

void dwarf_lines_free(struct dwarf_lines *lines)
{
	vector_free(&lines->directories);
	vector_free(&lines->files);
	vector_free(&lines->rows);
	vector_free(&lines->sequences);
}
