#include "engine/charge.h"

#include "base/text.h"
#include "engine/native_libraries.h"
#include "engine/own_code.h"

enum trait {
	IS_JUDGED = 1,
	IS_KEPT = 2,
	IS_OWN = 4,
	IS_OF_RUNTIME = 8,
	INTERPRETS = 16 /* it runs the managed function that called it, or passes a call on */
};

static struct error *judge(struct charger *charger, const struct frame *frame)
{
	bool is_kept, is_own, is_of_runtime = false;
	enum native_role role;

	if (charger->traits.items[frame->id])
		return NULL;
	TRY(frame_filter_keeps(charger->engine, charger->frames, frame, &is_kept));
	TRY(frame_filter_keeps(charger->engine, FRAMES_OWN, frame, &is_own));
	TRY(frame_native_role(charger->engine, frame, &role));
	if (!is_own && !frame->language)
		TRY(frame_is_of_runtime(charger->engine, frame, &is_of_runtime));
	is_of_runtime |= frame->kind == CODE_LABEL ||
			 (!is_own && frame->function && native_is_linked_runtime(frame->function));

	bool interprets = role == ROLE_LOOP || role == ROLE_DISPATCH ||
			  (frame->kind == CODE_JIT && !frame->function) ||
			  (frame->function && native_is_bytecode_handler(frame->function));

	charger->traits.items[frame->id] = IS_JUDGED | (is_kept && frame->kind != CODE_LABEL) * IS_KEPT |
					   is_own * IS_OWN | is_of_runtime * IS_OF_RUNTIME |
					   interprets * INTERPRETS;
	return NULL;
}

static bool has(const struct charger *charger, size_t level, enum trait trait)
{
	return charger->traits.items[charger->functions.items[level].frame->id] & trait;
}

bool charger_keeps(const struct charger *charger, const struct frame *function)
{
	return charger->traits.items[function->id] & IS_KEPT;
}

static enum code_owner owner_of(const struct charger *charger, enum native_role role)
{
	const located_vector *functions = &charger->functions;
	size_t level = 0;

	if (functions->items[0].frame->kind == CODE_KERNEL)
		return OWNER_KERNEL;
	if (role != ROLE_OTHER)
		return role == ROLE_COLLECTOR ? OWNER_COLLECTOR : OWNER_COMPILER;
	while (level + 1 < functions->count && has(charger, level, INTERPRETS))
		level++;
	level = functions->items[level].frame->language ? level : 0;

	const struct frame *frame = functions->items[level].frame;

	if (has(charger, level, IS_OWN))
		return OWNER_USER;
	if (frame_is_activity(frame) || !frame->key.object)
		return frame->function && text_equal(frame->function, "[kernel]") ? OWNER_KERNEL
										  : OWNER_UNKNOWN;
	if (has(charger, level, IS_OF_RUNTIME))
		return OWNER_RUNTIME;
	return frame->function || frame->key.object->kind == OBJECT_BINARY ? OWNER_LIBRARY : OWNER_UNKNOWN;
}

/* The frames of a runtime's own between two managed ones say how it calls, and not what. */
static void find_callee(const struct charger *charger, size_t first, size_t charged, struct charge *charge)
{
	const struct located *functions = charger->functions.items;
	bool is_managed = functions[charged].frame->language, met_runtime = false;

	for (size_t level = charged; level-- > first;) {
		const struct frame *frame = functions[level].frame;

		if (frame->language || frame->kind == CODE_LABEL) {
			charge->activity = frame_is_activity(frame) ? frame->function : NULL;
			charge->callee = frame_is_activity(frame) ? NULL : frame;
			return;
		}
	}
	for (size_t level = charged; level-- > first && !charge->callee && !charge->activity;) {
		const struct frame *frame = functions[level].frame;

		if (frame->kind == CODE_KERNEL)
			charge->activity = frame->function && strstr(frame->function, "page_fault")
						   ? "[page faults]"
						   : "[kernel]";
		else if (is_managed && has(charger, level, INTERPRETS))
			met_runtime = false;
		else if (is_managed && has(charger, level, IS_OF_RUNTIME) && !frame->location.symbol)
			met_runtime = true;
		else
			charge->callee = frame;
	}
	if (met_runtime && !charge->callee && !charge->activity)
		charge->activity = "[runtime]";
}

/* The place of the function to charge. */
static size_t find_charged(const struct charger *charger, size_t first, bool *is_kept)
{
	const located_vector *functions = &charger->functions;
	size_t level;

	for (level = first; level < functions->count; level++)
		if ((*is_kept = has(charger, level, IS_KEPT)))
			return level;
	for (level = first; level < functions->count; level++)
		if (functions->items[level].frame->language)
			return level;
	for (level = first; level + 1 < functions->count && functions->items[level].frame->is_inlined;)
		level++;
	return level;
}

struct error *charger_charge(struct charger *charger, const struct profile_entry *entry, bool skips_kernel,
			     struct charge *charge)
{
	struct engine *engine = charger->engine;
	const char *comm = profile_comm(charger->profile, entry->context->comm);
	located_vector *functions = &charger->functions;
	enum native_role role;
	size_t first = 0;

	functions->count = 0;
	TRY(frame_views_stack(charger->profile, entry, &charger->stack));
	TRY(frame_filter_keep(engine, FRAMES_ALL, charger->stack.items, entry->depth, comm, functions));
	TRY(frame_filter_role(engine, charger->stack.items, entry->depth, comm, &role));
	TRY_ALLOC(vector_resize(&charger->traits, profile_frame_count(charger->profile)));
	vector_for_each(function, functions)
		TRY(judge(charger, function->frame));
	while (skips_kernel && first + 1 < functions->count &&
	       functions->items[first].frame->kind == CODE_KERNEL)
		first++;
	*charge = (struct charge){ owner_of(charger, role) };

	size_t charged = find_charged(charger, first, &charge->is_kept);

	charge->charged = functions->items[charged].frame;
	if (role != ROLE_OTHER && charger->frames != FRAMES_ALL)
		charge->activity = role == ROLE_COLLECTOR ? "[GC]" : "[compiler]";
	else if (charge->is_kept || charge->charged->language)
		find_callee(charger, first, charged, charge);
	/* Without one of the user's to charge it to, such work has a row of its own. */
	if (role != ROLE_OTHER && !charge->is_kept)
		charge->charged = NULL;
	return NULL;
}

void charger_free(struct charger *charger)
{
	vector_free(&charger->stack);
	vector_free(&charger->functions);
	vector_free(&charger->traits);
}
