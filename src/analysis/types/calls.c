#include "analysis/types/calls.h"

#include "base/sort.h"
#include "base/text.h"

/* These few routines of Go's runtime spare the registers, and the compiler relies on that. */
static bool is_go_helper(struct type_reader *reader, uint64_t target)
{
	const struct image_symbol *symbol = NULL;

	type_reader_note(reader, image_find_symbol(reader->image, ELF_ADDRESS(target), &symbol));
	return symbol &&
	       text_starts_with_any(symbol->name, "runtime.gcWriteBarrier", "gcWriteBarrier", "runtime.duff");
}

uint64_t call_result_registers(struct type_reader *reader, const struct flow_graph *graph,
			       const struct routine *caller, const struct flow_step *call)
{
	bool is_x86 = graph->arch == ARCH_X86_64;

	if (caller->language == LANGUAGE_GO && call->lifted.target &&
	    is_go_helper(reader, call->lifted.target))
		return is_x86 ? 1U << 11 : 1U << 25; /* the write barrier's buffer */
	if (caller->language == LANGUAGE_GO)
		return is_x86 ? 0x0f3d : 0xffff;
	if (caller->language == LANGUAGE_RUST)
		return is_x86 ? 0x0107 : 0xff;
	return 3;
}

/* A call site also knows a function of another binary, by its declaration. */
static const struct data_type *result_type(struct type_reader *reader, const struct routine *caller,
					   const struct flow_step *call)
{
	const struct routine *callee = NULL;
	struct call_sites sites = { 0 };
	uint64_t after = call->address + call->lifted.size;

	if (call->lifted.target)
		type_reader_note(reader,
				 image_routine_at(reader->image, ELF_ADDRESS(call->lifted.target), &callee));
	callee = routine_outermost(callee);
	if (callee && callee->entry.value == call->lifted.target) {
		if (callee->language == LANGUAGE_GO)
			return callee->go_result_count ? callee->parameters[callee->parameter_count].type
						       : NULL;
		return callee->has_own_convention ? NULL : callee->result;
	}
	type_reader_note(reader, image_call_sites(reader->image, caller, &sites));

	size_t count = count_up_to(sites.items, sites.count, sizeof(*sites.items), after);

	return count && sites.items[count - 1].return_address.value == after ? sites.items[count - 1].result
									     : NULL;
}

struct meaning call_result(struct type_reader *reader, const struct routine *caller,
			   const struct flow_step *call)
{
	struct meaning meaning = MEANING_UNKNOWN;
	const struct data_type *type = result_type(reader, caller, call);
	struct type_path path;

	/* Only Go returns a large value in registers. */
	if (!type || type->by_reference ||
	    (type->size > 2 * sizeof(uint64_t) && caller->language != LANGUAGE_GO))
		return meaning;
	type_path_find(reader, type, 0, 0, &path);

	struct pointee pointee = type_path_pointee(reader, &path);

	meaning.doubt = pointee.doubt;
	if (pointee.type)
		meaning_add(&meaning, view_of_pointee(pointee, NULL, ORIGIN_POINTER));
	return meaning;
}
