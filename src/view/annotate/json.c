#include "view/annotate/json.h"

static void put_weight(struct json *json, struct weight weight)
{
	json_unsigned(json, "samples", weight.samples);
	json_unsigned(json, "period", weight.period);
}

static void put_total(struct json *json, struct weight total)
{
	json_unsigned(json, "total_samples", total.samples);
	json_unsigned(json, "total_period", total.period);
}

static void put_place(struct json *json, const char *file_key, const char *line_key,
		      const struct annotation_line *line)
{
	json_text(json, file_key, line->file);
	json_nonzero(json, line_key, line->number);
}

static void put_instruction(struct json *json, const struct annotation *annotation,
			    const struct annotation_instruction *instruction)
{
	json_row(json);
	json_hex(json, "address", instruction->address);
	json_unsigned(json, "offset", instruction->address - annotation->start);
	json_bytes(json, "bytes", instruction->bytes, instruction->size);
	json_text(json, "text", instruction->text);
	put_weight(json, instruction->weight);
	if (instruction->position)
		put_place(json, "file", "line", instruction->position->line);
	json_array(json, "inlined");
	for (const struct annotation_position *position = instruction->position; position && position->caller;
	     position = position->caller) {
		json_object(json, NULL);
		json_text(json, "symbol", position->inlined);
		put_place(json, "call_file", "call_line", position->caller->line);
		json_end(json);
	}
	json_end(json);
	if (instruction->label) {
		buffer_printf(json_string_begin(json, "label"), "L%u", instruction->label);
		json_string_end(json);
	}
	json_text(json, "target", instruction->target);
	if (instruction->reference != REFERENCE_NONE)
		json_hex(json, "target_address", instruction->target_address);
	json_end(json);
}

static void put_line(struct json *json, const struct annotation_line *line, bool has_total)
{
	json_row(json);
	put_weight(json, line->weight);
	if (has_total)
		put_total(json, line->total);
	put_place(json, "file", "line", line);
	if (line->text.bytes)
		json_text_sized(json, "text", line->text.bytes, line->text.size);
	json_end(json);
}

void annotate_json_append(struct json *json, const struct annotation *annotation)
{
	const struct sampled_function *function = annotation->function;
	bool is_nameless = frame_is_nameless(function->frame);
	bool is_interpreted = sampled_function_is_interpreted(function);

	json_row(json);
	json_text(json, "symbol", is_nameless ? UNKNOWN_NAME : function->frame->function);
	if (is_nameless)
		json_hex(json, "function_start", function->frame->symbol_start);
	else
		json_text(json, "raw_symbol", annotation->raw_name);
	json_text(json, "dso", frame_object_name(function->frame));
	json_text(json, "path", frame_object_path(function->frame));
	json_text(json, "event", function->event->name);
	json_text(json, "language", function->frame->language);
	if (is_interpreted) {
		put_total(json, function->total);
	} else {
		json_hex(json, "address", annotation->start);
		json_unsigned(json, "size", annotation->size);
	}
	put_weight(json, function->weight);
	json_array(json, "instructions");
	vector_for_each(instruction, &annotation->instructions)
		put_instruction(json, annotation, instruction);
	json_end(json);
	json_array(json, "lines");
	vector_for_each(line, &annotation->lines)
		put_line(json, *line, is_interpreted);
	json_end(json);
	json_end(json);
}
