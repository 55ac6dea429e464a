#include "analysis/types/callers.h"

#include "arch/direct_call.h"
#include "base/text.h"
#include "engine/return_sites.h"

enum {
	MAX_CALLS = 16,
	MAX_CALL_DEPTH = 3
};

static bool is_atomic_operation(const char *name)
{
	return name && (text_starts_with_any(name, "_ZNSt", "_ZNKSt", "_ZNVSt", "_ZSt")
				? strstr(name, "atomic")
				: strstr(name, "4core4sync6atomic"));
}

static struct error *argument_at(const struct inference *callee, uint64_t call, struct meaning *meaning)
{
	CLEANUP(inference_free) struct inference caller = { .call_depth = callee->call_depth + 1 };
	const struct routine *function = NULL;
	unsigned kept = 0;

	TRY(image_routine_at(callee->reader->image, ELF_ADDRESS(call), &function));
	if (!function)
		return NULL;
	TRY(inference_start(&caller, callee->reader, callee->binary, routine_outermost(function)));
	TRY(inference_operand(&caller, call, meaning));

	/* The caller's frame and its local names mean nothing in the callee. */
	for (unsigned i = 0; i < meaning->count; i++)
		if (meaning->views[i].base != VIEW_FRAME)
			meaning->views[kept++] = meaning->views[i];
	meaning->count = kept;
	return NULL;
}

void callers_agree_on_argument(const struct inference *inference, struct meaning *meaning)
{
	const struct indexed_call *calls = NULL;
	size_t count = 0;

	if (inference->call_depth >= MAX_CALL_DEPTH || !is_atomic_operation(inference->function->name))
		return;
	type_reader_note(inference->reader,
			 binary_calls_to(inference->binary, inference->function->entry, &calls, &count));
	for (size_t i = 0; i < count && count <= MAX_CALLS && (!i || meaning->count); i++) {
		struct meaning argument = MEANING_UNKNOWN;

		type_reader_note(inference->reader,
				 argument_at(inference,
					     calls[i].return_address - direct_call_size(inference->flow.arch),
					     &argument));
		if (i)
			meaning_meet(meaning, &argument, false);
		else
			*meaning = argument;
	}
}
