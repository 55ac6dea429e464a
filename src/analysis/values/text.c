#include "analysis/values/text.h"

#include <inttypes.h>

#include "arguments/describe.h"

void value_append(struct buffer *out, const struct data_type *type, const struct value_count *value)
{
	const struct value_target *target = &value->target;

	if (value->text.is_string) {
		describe_quoted(out, value->text.bytes, value->text.size, value->text.is_cut);
		return;
	}
	if (value->text.bytes) {
		buffer_append(out, value->text.bytes, value->text.size);
		return;
	}
	value_append_datum(out, type, &value->datum);
	if (target->symbol && target->offset)
		buffer_printf(out, " <%s+%" PRIu64 ">", target->symbol, target->offset);
	else if (target->symbol)
		buffer_printf(out, " <%s>", target->symbol);
	else if (target->region && value_number(type, &value->datum))
		buffer_printf(out, target->region[0] == '[' ? " %s" : " [%s]", target->region);
}

void value_append_declaration(struct buffer *out, const struct data_type *type, const char *name)
{
	const char *spelled = type ? type->name : "void", *nested = strstr(spelled, "(*");
	size_t before =
		nested && !strchr(spelled, '<') ? nested - spelled + strcspn(nested, ")[") : strlen(spelled);

	buffer_append(out, spelled, before);
	if (name[0] && before && !strchr("*&", spelled[before - 1]))
		buffer_char(out, ' ');
	buffer_printf(out, "%s%s", name, spelled + before);
}

static void append_go_signature(struct buffer *out, const char *name, const struct routine *routine)
{
	const struct parameter *results = routine->parameters + routine->parameter_count;
	bool has_several = routine->go_result_count > 1;

	buffer_printf(out, "func %s(", name);
	for (uint32_t i = 0; i < routine->parameter_count; i++)
		buffer_printf(out, "%s%s %s", i ? ", " : "", routine->parameters[i].name ?: "_",
			      routine->parameters[i].type->name);
	buffer_string(out, has_several ? ") (" : routine->go_result_count ? ") " : ")");
	for (uint32_t i = 0; i < routine->go_result_count; i++)
		buffer_printf(out, "%s%s", i ? ", " : "", results[i].type->name);
	buffer_string(out, has_several ? ")" : "");
}

void value_append_signature(struct buffer *out, const char *name, const struct routine *routine)
{
	bool is_rust = routine->language == LANGUAGE_RUST;
	const char *result = routine->result ? routine->result->name : "void";

	if (routine->language == LANGUAGE_GO) {
		append_go_signature(out, name, routine);
		return;
	}
	if (is_rust)
		buffer_printf(out, "fn %s(", name);
	else
		buffer_printf(out, "%s%s%s(", result,
			      result[0] && strchr("*&", result[strlen(result) - 1]) ? "" : " ", name);
	for (uint32_t i = 0; i < routine->parameter_count; i++) {
		const struct parameter *parameter = &routine->parameters[i];

		buffer_string(out, i ? ", " : "");
		if (is_rust)
			buffer_printf(out, "%s: %s", parameter->name ?: "_", parameter->type->name);
		else
			value_append_declaration(out, parameter->type, parameter->name ?: "");
	}
	buffer_string(out, !routine->is_variadic ? ")" : routine->parameter_count ? ", ...)" : "...)");
	if (is_rust && routine->result)
		buffer_printf(out, " -> %s", result);
}
