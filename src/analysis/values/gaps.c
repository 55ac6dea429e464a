#include "analysis/values/gaps.h"

static const struct {
	const char *name, *text;
} gaps[GAP_COUNT] = {
	[GAP_OPTIMISED_OUT] = { "optimised-out", "optimised out" },
	[GAP_ENTRY_VALUE] = { "entry-value", "overwritten or left out, and the caller does not tell" },
	[GAP_VECTOR_REGISTER] = { "float-register",
				  "in a floating-point register, which the kernel does not sample" },
	[GAP_PROLOGUE] = { "prologue", "in the prologue or epilogue" },
	[GAP_RED_ZONE] = { "red-zone", "below the stack pointer" },
	[GAP_NOT_COPIED] = { "not-copied", "outside the copy of the stack, or not on the stack" },
	[GAP_NO_STACK] = { "no-stack", "needs a copy of the stack, which the sample lacks" },
	[GAP_NO_REGISTER] = { "no-register", "needs a register that the sample lacks" },
	[GAP_SKID] = { "skid", "the sample's state is from another instruction" },
	[GAP_CONVENTION] = { "convention", "passed in an unknown way" },
	[GAP_TYPE] = { "type", "of a type that is empty, too large or not described" },
	[GAP_EXPRESSION] = { "expression", "described by a DWARF expression that sonde cannot evaluate" },
	[GAP_DOUBTFUL] = { "doubtful", "described in a way that this compiler often gets wrong" },
	[GAP_NOT_STOPPED] = { "not-stopped", "in memory, and the thread was not stopped to read it" },
	[GAP_NULL] = { "null", "behind a null pointer" },
	[GAP_UNREADABLE] = { "unreadable", "at an address that could not be read" },
	[GAP_INDEX] = { "index", "beyond the last element" },
	[GAP_VARIANT] = { "variant", "in another variant of its enum" },
};

enum {
	AMPLE_COPY = 32768
};

const char *value_gap_name(enum value_gap gap)
{
	return gaps[gap].name;
}

const char *value_gap_text(enum value_gap gap)
{
	return gaps[gap].text;
}

const char *value_gap_cure(enum value_gap gap, const struct values *values,
			   const struct value_function *function)
{
	bool may_be_watched = !function->is_entry && function->inlined_samples < function->samples &&
			      function->language != LANG_KERNEL;
	bool takes_record_flags = values->is_fresh || function->is_entry;

	switch (gap) {
	case GAP_ENTRY_VALUE:
	case GAP_RED_ZONE:
	case GAP_DOUBTFUL:
	case GAP_VECTOR_REGISTER:
		return may_be_watched ? "--function" : NULL;
	case GAP_NOT_COPIED:
		if (values->event->attr.sample_stack_user >= AMPLE_COPY)
			return NULL;
		return takes_record_flags ? "--record '--call-graph dwarf,32768'"
					  : "recording with --call-graph dwarf,32768";
	case GAP_SKID:
		return takes_record_flags ? "--event cpu-clock" : "recording with -e cpu-clock";
	case GAP_CONVENTION:
		return "--registers, or sampled mode: leave out --function";
	default:
		return NULL;
	}
}

void value_explain_no_parameters(const struct value_point *point, struct buffer *text)
{
	const char *rebuild = language_add_debug_info(point->language);

	if (!point->object)
		buffer_string(text, "its code is in no known mapping");
	else if (point->object->kind != OBJECT_BINARY)
		buffer_string(text, "generated code has no DWARF for its parameters; try --registers");
	else if (!point->binary)
		buffer_string(text, "its binary was not found as it was recorded; --registers needs none");
	else if (point->language == LANG_KERNEL)
		buffer_printf(text, "no DWARF for its parameters: give --vmlinux a kernel built %s", rebuild);
	else if (point->routine)
		buffer_string(
			text,
			"its DWARF lists no parameters, as for assembly or with line tables only; if it "
			"has some, try --registers");
	else
		buffer_printf(text,
			      "no DWARF for its parameters: try --registers, install its debug package, or "
			      "build it %s",
			      rebuild);
}
