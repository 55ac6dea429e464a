#include "format/tracepoint_vetting.h"

#include <ctype.h>
#include <traceevent/event-parse.h>

enum {
	MAX_DEPTH = 200,
	MAX_CONSTANT_SIZE = 4096,
	MAX_WIDTH_DIGITS = 3
};

/* NOLINTBEGIN(misc-no-recursion): the arguments are a tree, and MAX_DEPTH bounds the walk */

static bool is_constant(const struct tep_print_arg *argument, uint64_t min, uint64_t max)
{
	if (!argument || argument->type != TEP_PRINT_ATOM || !argument->atom.atom)
		return false;

	uint64_t value = strtoull(argument->atom.atom, NULL, 0);

	return min <= value && value <= max;
}

static bool vet_length(struct tracepoint *tracepoint, const struct tep_print_arg *argument)
{
	if (argument && argument->type == TEP_PRINT_DYNAMIC_ARRAY_LEN)
		return true;
	if (!argument || argument->type != TEP_PRINT_FIELD)
		return is_constant(argument, 0, MAX_CONSTANT_SIZE);
	vector_for_each(field, &tracepoint->fields)
		if (!field->is_array && !field->is_text && !strcmp(field->name, argument->field.name))
			return vector_push(&tracepoint->counts, field - tracepoint->fields.items);
	return false;
}

static bool vet_argument(struct tracepoint *tracepoint, const struct tep_print_arg *argument, unsigned depth);

static bool vet_operation(struct tracepoint *tracepoint, const struct tep_print_arg_op *operation,
			  unsigned depth)
{
	if (!operation->op)
		return false;
	if ((*operation->op == '/' || *operation->op == '%') && !is_constant(operation->right, 1, INT64_MAX))
		return false;
	if (*operation->op == '[' && !vet_length(tracepoint, operation->right))
		return false;
	return vet_argument(tracepoint, operation->left, depth) &&
	       vet_argument(tracepoint, operation->right, depth);
}

static bool vet_argument(struct tracepoint *tracepoint, const struct tep_print_arg *argument, unsigned depth)
{
	if (!argument || ++depth > MAX_DEPTH)
		return false;
	switch (argument->type) {
	case TEP_PRINT_NULL:
	case TEP_PRINT_ATOM:
	case TEP_PRINT_FIELD:
	case TEP_PRINT_STRING:
	case TEP_PRINT_BITMASK:
	case TEP_PRINT_CPUMASK:
	case TEP_PRINT_DYNAMIC_ARRAY:
	case TEP_PRINT_DYNAMIC_ARRAY_LEN:
		return true;
	case TEP_PRINT_FLAGS:
		return vet_argument(tracepoint, argument->flags.field, depth);
	case TEP_PRINT_SYMBOL:
		return vet_argument(tracepoint, argument->symbol.field, depth);
	case TEP_PRINT_TYPE:
		return vet_argument(tracepoint, argument->typecast.item, depth);
	case TEP_PRINT_HEX:
	case TEP_PRINT_HEX_STR:
		return vet_argument(tracepoint, argument->hex.field, depth) &&
		       vet_length(tracepoint, argument->hex.size);
	case TEP_PRINT_INT_ARRAY:
		return vet_argument(tracepoint, argument->int_array.field, depth) &&
		       vet_length(tracepoint, argument->int_array.count) &&
		       is_constant(argument->int_array.el_size, 1, 8);
	case TEP_PRINT_OP:
		return vet_operation(tracepoint, &argument->op, depth);
	default:
		return false;
	}
}

/* NOLINTEND(misc-no-recursion) */

/* A width that is huge, or that comes from the payload, could fill all memory with padding. */
static bool vet_widths(const char *format)
{
	while ((format = strchr(format, '%'))) {
		size_t length = strspn(++format, "#+-. *0123456789"), digits = 0;

		if (memchr(format, '*', length) && strncmp(format, ".*s", 3) != 0)
			return false;
		for (; length; length--) {
			digits = isdigit((unsigned char)*format++) ? digits + 1 : 0;
			if (digits > MAX_WIDTH_DIGITS)
				return false;
		}
		format += *format == '%';
	}
	return true;
}

bool tracepoint_vet(struct tracepoint *tracepoint, const struct tep_event *event)
{
	if (event->flags & (TEP_EVENT_FL_FAILED | TEP_EVENT_FL_ISBPRINT) || !event->print_fmt.format)
		return false;
	for (const struct tep_print_arg *argument = event->print_fmt.args; argument;
	     argument = argument->next)
		if (!vet_argument(tracepoint, argument, 0))
			return false;
	return vet_widths(event->print_fmt.format);
}
