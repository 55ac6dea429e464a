#include "analysis/annotation/annotation.h"

#include "analysis/annotation/code.h"
#include "analysis/annotation/interpreted.h"
#include "analysis/annotation/search.h"
#include "base/search.h"

/* Has no padding, so that it can be interned. */
struct line_key {
	const char *file;
	uint64_t number;
};

struct builder {
	struct annotation *annotation;
	const struct annotation_options *options;
	struct function_code code;
	struct code_bytes bytes;
	struct disassembler *disassembler;
	struct buffer text;
	source_frames frames, last_frames; /* at this instruction, and at the one before */
	MAP(struct annotation_line *) lines;
};

/* Empties the builder's text, and returns a lasting copy of it; NULL without memory. */
static const char *take_text(struct builder *builder)
{
	const char *text = buffer_text(&builder->text);
	size_t size = builder->text.size;

	builder->text.size = 0;
	return builder->text.failed ? NULL : interner_text(&builder->annotation->names, text, size);
}

static struct error *decode(struct builder *builder)
{
	struct annotation *annotation = builder->annotation;

	for (size_t offset = 0; offset < annotation->size;) {
		const uint8_t *bytes = builder->bytes.bytes + offset;
		uint64_t address = annotation->start + offset;
		struct disassembled decoded = disassemble(builder->disassembler, bytes,
							  annotation->size - offset, address, &builder->text);
		struct annotation_instruction instruction = {
			address,
			bytes,
			decoded.size,
			decoded.reference,
			.text = take_text(builder),
			.target_address = decoded.target,
		};

		TRY_ALLOC(instruction.text && vector_push(&annotation->instructions, instruction));
		offset += decoded.size;
	}
	return NULL;
}

/* The instruction that holds an offset; the last one for any offset beyond it. */
static struct annotation_instruction *instruction_at(const struct annotation *annotation, uint64_t offset)
{
	struct annotation_instruction *all = annotation->instructions.items;
	size_t next = search_boundary(i, 1, annotation->instructions.count,
				      all[i].address - annotation->start <= offset);

	return &all[next - 1];
}

/* NULL unless `from` jumps to the start of an instruction in the function. */
static struct annotation_instruction *local_target(const struct annotation *annotation,
						   const struct annotation_instruction *from)
{
	if (from->reference != REFERENCE_JUMP)
		return NULL;

	struct annotation_instruction *to =
		instruction_at(annotation, from->target_address - annotation->start);

	return to->address == from->target_address ? to : NULL;
}

static void number_labels(struct annotation *annotation)
{
	uint32_t count = 0;

	vector_for_each(instruction, &annotation->instructions) {
		struct annotation_instruction *target = local_target(annotation, instruction);

		if (target)
			target->label = 1;
	}
	vector_for_each(instruction, &annotation->instructions)
		if (instruction->label)
			instruction->label = ++count;
}

static struct error *name_target(struct builder *builder, struct annotation_instruction *instruction)
{
	const struct annotation *annotation = builder->annotation;
	const struct annotation_instruction *local = local_target(annotation, instruction);
	uint64_t offset = instruction->target_address - annotation->start;
	struct buffer *text = &builder->text;

	if (offset < annotation->size) {
		buffer_string(text, annotation->function->frame->function);
		append_name_offset(offset, text);
	} else {
		TRY(function_code_name_target(&builder->code, instruction->reference,
					      instruction->target_address, text));
	}
	if (text->size) {
		instruction->target = take_text(builder);
		TRY_ALLOC(instruction->target);
	}
	buffer_string(text, instruction->text);
	if (instruction->reference == REFERENCE_DATA) {
		buffer_string(text, "  # ");
		buffer_hex(text, instruction->target_address);
	}
	if (local)
		buffer_printf(text, " <L%u>", local->label);
	else if (instruction->target)
		buffer_printf(text, " <%s>", instruction->target);
	instruction->text = take_text(builder);
	TRY_ALLOC(instruction->text);
	return NULL;
}

static struct error *find_line(struct builder *builder, const struct source_frame *frame,
			       struct annotation_line **line)
{
	struct annotation *annotation = builder->annotation;
	struct line_key key = { NULL, frame->line };

	if (frame->file) {
		key.file = interner_text(&annotation->names, frame->file, strlen(frame->file));
		TRY_ALLOC(key.file);
	}

	struct annotation_line **known = map_put(&builder->lines, &key);

	TRY_ALLOC(known);
	if (!*known) {
		*known = arena_alloc(&annotation->arena, sizeof(**known));
		TRY_ALLOC(*known && vector_push(&annotation->lines, *known));
		**known = (struct annotation_line){ key.file, frame->line, .hottest = NO_ID };
	}
	*line = *known;
	return NULL;
}

static bool has_same_source(const source_frames *a, const source_frames *b)
{
	for (size_t i = 0; a->count == b->count && i < a->count; i++)
		if (a->items[i].line != b->items[i].line || a->items[i].file != b->items[i].file ||
		    a->items[i].function != b->items[i].function)
			return false;
	return a->count == b->count;
}

/* Takes the instructions in order. */
static struct error *find_position(struct builder *builder, struct annotation_instruction *instruction)
{
	struct annotation *annotation = builder->annotation;
	source_frames spare = builder->last_frames;

	builder->last_frames = builder->frames;
	builder->frames = spare;
	TRY(function_code_source(&builder->code, instruction->address - annotation->start, true,
				 &builder->frames));
	if (builder->frames.count && has_same_source(&builder->frames, &builder->last_frames)) {
		instruction->position = instruction[-1].position;
		return NULL;
	}
	for (size_t i = builder->options->inlines ? builder->frames.count : min_u64(builder->frames.count, 1);
	     i--;) {
		const struct source_frame *frame = &builder->frames.items[i];
		struct annotation_position position = { instruction->position };

		if (position.caller) {
			append_shown_name(builder->code.source, builder->code.binary->image,
					  frame->function ? frame->function : UNKNOWN_NAME, &builder->text);
			position.inlined = take_text(builder);
			position.depth = position.caller->depth + 1;
			TRY_ALLOC(position.inlined);
		}
		TRY(find_line(builder, frame, &position.line));

		uint32_t id = interner_add(&annotation->positions, &position, sizeof(position));

		TRY_ALLOC(id != NO_ID);
		instruction->position = interner_get(&annotation->positions, id).bytes;
	}
	return NULL;
}

static int compare_lines(const void *left, const void *right)
{
	const struct annotation_line *a = *(struct annotation_line *const *)left,
				     *b = *(struct annotation_line *const *)right;
	int order = weight_compare(a->weight, b->weight) ?: weight_compare(a->total, b->total);

	order = order ? order : strcmp(a->file ? a->file : "", b->file ? b->file : "");
	return order ? order : COMPARE(a->number, b->number);
}

static void weigh(struct annotation *annotation)
{
	const struct annotation_instruction *first = annotation->instructions.items;

	vector_for_each(place, &annotation->function->places)
		weight_add(&instruction_at(annotation, place->offset)->weight, place->weight);
	vector_for_each(instruction, &annotation->instructions) {
		if (!instruction->position)
			continue;

		struct annotation_line *line = instruction->position->line;

		weight_add(&line->weight, instruction->weight);
		if (line->hottest == NO_ID ||
		    weight_compare(instruction->weight, first[line->hottest].weight) < 0)
			line->hottest = instruction - first;
	}
	vector_sort(&annotation->lines, compare_lines);
}

/* After the lines are sorted, so that a note on missing files names the one that matters most. */
static struct error *read_sources(const struct builder *builder)
{
	vector_for_each(line, &builder->annotation->lines)
		if ((*line)->file && (*line)->number)
			TRY(source_files_line(builder->options->sources, (*line)->file, (*line)->number,
					      builder->bytes.built, &(*line)->text));
	return NULL;
}

static struct error *build(struct builder *builder)
{
	struct annotation *annotation = builder->annotation;

	if (sampled_function_is_interpreted(annotation->function)) {
		annotation->raw_name = frame_symbol(annotation->function->frame);
		TRY(interpreted_list_lines(annotation, builder->options));
		vector_sort(&annotation->lines, compare_lines);
		return NULL;
	}
	TRY(function_code_open(&builder->code, annotation->function));
	TRY(function_code_read(&builder->code, &annotation->arena, &builder->bytes));
	TRY(disassembler_create(builder->bytes.arch, builder->options->syntax, &builder->disassembler));
	annotation->raw_name = builder->bytes.raw_name;
	annotation->start = sampled_function_start(annotation->function);
	annotation->size = builder->bytes.size;
	TRY(decode(builder));
	number_labels(annotation);
	vector_for_each(instruction, &annotation->instructions) {
		if (instruction->reference != REFERENCE_NONE)
			TRY(name_target(builder, instruction));
		TRY(find_position(builder, instruction));
	}
	weigh(annotation);
	return builder->options->sources ? read_sources(builder) : NULL;
}

struct error *annotation_build(struct annotation *annotation, const struct sampled_function *function,
			       const struct annotation_options *options)
{
	struct builder builder = { annotation, options };

	annotation->function = function;

	struct error *error = build(&builder);

	function_code_close(&builder.code);
	disassembler_destroy(&builder.disassembler);
	buffer_free(&builder.text);
	vector_free(&builder.frames);
	vector_free(&builder.last_frames);
	map_free(&builder.lines);
	return error;
}

void annotation_free(struct annotation *annotation)
{
	vector_free(&annotation->instructions);
	vector_free(&annotation->lines);
	vector_free(&annotation->listed);
	interner_free(&annotation->names);
	interner_free(&annotation->positions);
	arena_free(&annotation->arena);
}

bool annotation_position_is_in(const struct annotation_position *position, const char *name)
{
	for (; position && position->inlined; position = position->caller)
		if (name_has_word(position->inlined, name))
			return true;
	return false;
}
