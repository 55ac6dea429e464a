#include "view/annotate/json.h"

#include <inttypes.h>

#include "view/jsonl_keys.h"

static void print_weight(struct buffer *out, struct weight weight)
{
	buffer_printf(out, "\"samples\": %" PRIu64 ", \"period\": %" PRIu64, weight.samples, weight.period);
}

static void print_place(struct buffer *out, const char *prefix, const struct annotation_line *line)
{
	if (line->file) {
		buffer_printf(out, ", \"%sfile\": ", prefix);
		json_string(out, line->file);
	}
	if (line->number)
		buffer_printf(out, ", \"%sline\": %u", prefix, line->number);
}

static void print_inlined(struct buffer *out, const struct annotation_site *site)
{
	buffer_string(out, ", \"inlined\": [");
	for (; site && site->caller; site = site->caller) {
		buffer_string(out, "{\"symbol\": ");
		json_string(out, site->inlined);
		print_place(out, "call_", site->caller->line);
		buffer_string(out, site->caller->caller ? "}, " : "}");
	}
	buffer_char(out, ']');
}

static void print_instruction(struct buffer *out, const struct annotation *annotation,
			      const struct annotation_instruction *instruction)
{
	buffer_string(out, "{\"address\": ");
	json_hex(out, instruction->address);
	buffer_printf(out, ", \"offset\": %" PRIu64 ", \"bytes\": \"",
		      instruction->address - annotation->start);
	buffer_hex_bytes(out, instruction->bytes, instruction->size);
	buffer_char(out, '"');
	jsonl_text(out, "text", instruction->text);
	buffer_string(out, ", ");
	print_weight(out, instruction->weight);
	if (instruction->site)
		print_place(out, "", instruction->site->line);
	print_inlined(out, instruction->site);
	if (instruction->label)
		buffer_printf(out, ", \"label\": \"L%u\"", instruction->label);
	jsonl_text(out, "target", instruction->target);
	if (instruction->reference != REFERENCE_NONE) {
		buffer_string(out, ", \"target_address\": ");
		json_hex(out, instruction->target_address);
	}
	buffer_char(out, '}');
}

static void print_line(struct buffer *out, const struct annotation_line *line)
{
	buffer_char(out, '{');
	print_weight(out, line->weight);
	print_place(out, "", line);
	if (line->text.bytes) {
		buffer_string(out, ", \"text\": ");
		json_string_sized(out, line->text.bytes, line->text.size);
	}
	buffer_char(out, '}');
}

void annotate_json_append(struct buffer *out, const struct annotation *annotation)
{
	const struct sampled_function *function = annotation->function;

	buffer_string(out, "{\"symbol\": ");
	if (frame_is_nameless(function->frame)) {
		json_string(out, UNKNOWN_NAME);
		jsonl_hex(out, "function_start", function->frame->symbol_start);
	} else {
		json_string(out, function->frame->function);
		jsonl_text(out, "raw_symbol", annotation->raw_name);
	}
	jsonl_text(out, "dso", frame_object_name(function->frame));
	jsonl_text(out, "path", frame_object_path(function->frame));
	jsonl_text(out, "event", function->event->name);
	buffer_string(out, ", \"address\": ");
	json_hex(out, annotation->start);
	buffer_printf(out, ", \"size\": %" PRIu64 ", ", annotation->size);
	print_weight(out, function->weight);
	buffer_string(out, ",\n  \"instructions\": [");
	vector_for_each(instruction, &annotation->instructions) {
		buffer_string(out, instruction == annotation->instructions.items ? "\n    " : ",\n    ");
		print_instruction(out, annotation, instruction);
	}
	buffer_string(out, "],\n  \"lines\": [");
	vector_for_each(line, &annotation->lines) {
		buffer_string(out, line == annotation->lines.items ? "\n    " : ",\n    ");
		print_line(out, *line);
	}
	buffer_string(out, "]}");
}
