#include "jit/arguments.h"
#include "jit/image.h"

enum {
	OP_EXTENDED = 0,
	OP_ADVANCE_PC = 2,
	OP_ADVANCE_LINE = 3,
	OP_SET_FILE = 4,
	OP_SET_COLUMN = 5,
	OP_FIRST_SPECIAL = 13,
	EXTENDED_END_SEQUENCE = 1,
	EXTENDED_SET_ADDRESS = 2,
	LINE_BASE = -5,
	LINE_RANGE = 14,
	MAX_SPECIAL_STEP = (256 - OP_FIRST_SPECIAL) / LINE_RANGE - 1
};

/* Numbers file names from 1, and lists each in the header when it is first met. */
struct files {
	struct file {
		const char *name;
		uint32_t number;
	} *slots, last;
	size_t capacity; /* a power of two, above the number of names */
	uint32_t count;
};

static uint32_t file_number(struct files *files, const char *name, struct bytes *out)
{
	size_t hash = 0;

	/* An empty name would end the list. */
	if (!name || !*name)
		name = "??";
	if (name == files->last.name)
		return files->last.number;
	for (const char *at = name; *at; at++)
		hash = hash * 31 + (uint8_t)*at;

	struct file *slot = &files->slots[hash & (files->capacity - 1)];

	while (slot->name && strcmp(slot->name, name) != 0)
		slot = &files->slots[++hash & (files->capacity - 1)];
	if (!slot->name) {
		*slot = (struct file){ name, ++files->count };
		put_string(out, name);
		put_zeros(out, 3); /* its directory, time and size */
	}
	files->last = (struct file){ name, slot->number };
	return slot->number;
}

static void put_header(struct new_image *image, struct files *files, uint32_t *call_files)
{
	static const uint8_t parameters[] = {
		1, /* bytes in the shortest instruction */
		1, /* operations in an instruction */
		1, /* rows are statements */
		(uint8_t)LINE_BASE,
		LINE_RANGE,
		OP_FIRST_SPECIAL,
	};
	static const uint8_t operand_counts[OP_FIRST_SPECIAL - 1] = { 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1 };
	struct bytes *out = &image->out;

	put_number(out, 4, 2);

	size_t header = begin_length(out);

	put_bytes(out, parameters, sizeof(parameters));
	put_bytes(out, operand_counts, sizeof(operand_counts));
	put_zeros(out, 1); /* no directories */
	for (size_t i = 0; i < image->code.line_count; i++)
		file_number(files, image->code.lines[i].file, out);
	for (size_t i = 0; i < image->code.call_count; i++)
		call_files[i] = file_number(files, image->code.calls[i].file, out);
	put_zeros(out, 1);
	end_length(out, header);
}

static void put_operation(struct bytes *out, uint8_t operation, uint64_t operand)
{
	put_number(out, operation, 1);
	put_uleb128(out, operand);
}

static void put_row(struct bytes *out, uint32_t code_step, int64_t line_step)
{
	if (line_step < LINE_BASE || line_step >= LINE_BASE + LINE_RANGE) {
		put_number(out, OP_ADVANCE_LINE, 1);
		put_sleb128(out, line_step);
		line_step = 0;
	}
	if (code_step > MAX_SPECIAL_STEP) {
		put_operation(out, OP_ADVANCE_PC, code_step);
		code_step = 0;
	}
	put_number(out, OP_FIRST_SPECIAL + line_step - LINE_BASE + (int64_t)code_step * LINE_RANGE, 1);
}

static void put_program(struct new_image *image, struct files *files)
{
	struct bytes *out = &image->out;
	struct sonde_jit_line state = { .line = 1 };
	uint32_t file = 1;

	put_operation(out, OP_EXTENDED, 1 + image->word);
	put_number(out, EXTENDED_SET_ADDRESS, 1);
	put_word(image, image->address);
	for (size_t i = 0; i < image->code.line_count; i++) {
		const struct sonde_jit_line *line = &image->code.lines[i];
		uint32_t number = file_number(files, line->file, out);

		if (line_end(&image->code, i) == line->offset)
			continue;
		if (number != file)
			put_operation(out, OP_SET_FILE, number);
		if (line->column != state.column)
			put_operation(out, OP_SET_COLUMN, line->column);
		put_row(out, line->offset - state.offset, (int64_t)line->line - state.line);
		state = *line;
		file = number;
	}
	put_operation(out, OP_ADVANCE_PC, image->code.code_size - state.offset);
	put_operation(out, OP_EXTENDED, 1);
	put_number(out, EXTENDED_END_SEQUENCE, 1);
}

bool sonde_put_debug_line(struct new_image *image, uint32_t *call_files)
{
	const struct sonde_jit_code *code = &image->code;
	struct files files = { .capacity = 4 };
	size_t max_names = code->call_count + 1;

	for (size_t i = 1; i < code->line_count; i++)
		max_names += code->lines[i].file != code->lines[i - 1].file;
	while (files.capacity < 2 * max_names)
		files.capacity *= 2;
	files.slots = calloc(files.capacity, sizeof(*files.slots));
	if (!files.slots)
		return false;

	size_t unit = begin_length(&image->out);

	put_header(image, &files, call_files);
	put_program(image, &files);
	end_length(&image->out, unit);
	end_section(image, SECTION_DEBUG_LINE, unit);
	free(files.slots);
	return true;
}
