#include "arch/x86_instruction.h"
#include "unwind/go.h"

enum {
	IS_ROOT = GO_GIVE_UP + 1,
	IS_INJECTED /* a signal handler made it look as if it had been called */
};

static int role_of(const struct go_frame *frame)
{
	static const struct {
		const char *function;
		int role;
	} known[] = {
		{ "runtime.goexit", IS_ROOT },
		{ "runtime.mstart", IS_ROOT },
		{ "runtime.rt0_go", IS_ROOT },
		{ "runtime.asyncPreempt", IS_INJECTED },
		{ "crosscall2", GO_FROM_C },
		{ "runtime.sigtramp", GO_FROM_C },
		{ "runtime.systemstack", GO_SWITCH },
		{ "runtime.asmcgocall", GO_SWITCH },
		{ "runtime.nanotime1", GO_SWITCH },
		{ "runtime.walltime1", GO_SWITCH },
		{ "runtime.morestack", GO_GROW },
		{ "runtime.mcall", GO_LEAVE },
		{ "runtime.gogo", GO_LEAVE },
		{ "gogo", GO_LEAVE },
		{ "runtime.cgocallback", GO_CALLBACK },
		{ "runtime.schedule", GO_GIVE_UP },
		{ "runtime.goschedImpl", GO_GIVE_UP },
		{ "runtime.preemptPark", GO_GIVE_UP },
	};

	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (!strcmp(frame->function, known[i].function))
			return known[i].role;
	return frame->writes_stack_pointer ? GO_SWITCH : GO_PLAIN;
}

/* Before Go 1.21 a prologue makes room first, and then saves the frame pointer. */
static struct error *is_about_to_save(const struct rule_request *request, uint32_t depth, bool *is_about_to)
{
	const struct code_view *view = request->view;

	TRY(rule_look_at(request, request->place));

	struct x86_instruction next = x86_instruction_read(view->bytes + view->at,
							   view->size - min_u64(view->at, view->size), true);

	*is_about_to = next.size && next.map == X86_MAP_PLAIN && next.opcode == 0x89 && next.reg == X86_BP &&
		       next.base == X86_SP && next.displacement + 8LL == depth;
	return NULL;
}

/* A frame has its record just below the return address. Go keeps no frame pointer on i386. */
static struct error *describe_x86(const struct rule_request *request, uint32_t depth, struct frame_rule *rule)
{
	const struct frame_convention *convention = unwind_convention(request->arch);
	bool is_unsaved = !depth;

	rule->cfa.offset += convention->word;
	rule->return_address = (struct cfi_rule){ CFI_AT_OFFSET, .offset = -(uint64_t)convention->word };
	if (request->arch == ARCH_I386)
		return NULL;
	if (depth && !request->is_return)
		TRY(is_about_to_save(request, depth, &is_unsaved));
	if (is_unsaved) {
		rule->kept = 1ULL << convention->frame_pointer;
		return NULL;
	}
	rule->record_depth = 16;
	rule->saved[rule->saved_count++] =
		(struct cfi_rule){ CFI_AT_OFFSET, .target = convention->frame_pointer,
				   .offset = (uint64_t)-16 };
	return NULL;
}

/*
 * The return address is at the stack pointer, and the rest of the record below that. The innermost one is
 * thus not in the copy, but the caller's frame pointer can be told from the same layout.
 */
static void describe_aarch64(const struct rule_request *request, uint32_t depth, struct frame_rule *rule)
{
	const struct frame_convention *convention = unwind_convention(ARCH_AARCH64);

	/* To inject a call, the signal handler has pushed the link register. */
	uint64_t pushed = rule->is_signal_frame ? 16 : 0;

	rule->cfa.offset += pushed;
	if (pushed)
		rule->saved[rule->saved_count++] =
			(struct cfi_rule){ CFI_AT_OFFSET, .target = convention->return_column,
					   .offset = -pushed };
	if (!depth) {
		rule->return_address = (struct cfi_rule){ CFI_IN_REGISTER, convention->return_column };
		rule->kept = 1ULL << convention->frame_pointer;
		return;
	}
	rule->return_address = (struct cfi_rule){ CFI_AT_OFFSET, .offset = -(depth + pushed) };
	rule->record_depth = depth + (uint32_t)pushed + 8;
	rule->saved[rule->saved_count++] =
		(struct cfi_rule){ request->is_return ? CFI_AT_OFFSET : CFI_IS_OFFSET,
				   .target = convention->frame_pointer,
				   .offset = -(uint64_t)(request->is_return ? rule->record_depth : 8) };
}

struct error *go_draft_rule(const struct rule_request *request, struct frame_rule *rule)
{
	struct go_frame frame = { 0 };

	TRY(request->source->go(request->source->context, request->place, &frame));
	if (!frame.function)
		return NULL;

	int role = role_of(&frame);

	rule->go_role = role > GO_GIVE_UP ? GO_PLAIN : role;
	rule->has_go_frame = frame.has_frame;
	rule->parent_distance =
		frame.parent_distance ? (int32_t)((int64_t)frame.parent_distance - request->is_return) : 0;
	if (role == IS_ROOT) {
		rule->kind = RULE_END;
		rule->end = UNWIND_COMPLETE;
		return NULL;
	}
	rule->kind = rule->go_role <= GO_FROM_C ? RULE_CFI : RULE_GO;
	rule->cfa = (struct cfi_rule){ CFI_IN_REGISTER, unwind_convention(request->arch)->stack_pointer,
				       .offset = frame.depth };
	rule->is_signal_frame = role == IS_INJECTED;
	if (request->arch != ARCH_AARCH64)
		return describe_x86(request, frame.depth, rule);
	describe_aarch64(request, frame.depth, rule);
	return NULL;
}
