/*
 * What a stack of Go lacks after a switch:
 *
 * - C code that uses the frame pointer's register for other things ends it at runtime.asmcgocall. On aarch64
 *   all C code does, since Go calls it without its frame pointer, and the kernel follows frame pointers only
 *   upwards.
 * - Go that is called back by C without frame pointers has runtime.systemstack_switch in place of the C
 *   callers.
 * - runtime.morestack lacks the function whose stack is growing, and Go 1.26 clears the frame pointer there.
 * - In Go 1.19 systemstack and asmcgocall have no frame record. Their caller is found from the call that
 *   entered it or from the closure that it runs, or else left out.
 *
 * The scheduler works for no goroutine, so its stack is complete at runtime.mcall.
 */
#include "unwind/go.h"
#include "unwind/step.h"

enum {
	MAX_FRAMELESS = 3 /* morestack, the function whose prologue called it, and one more */
};

/* Whether the tables lead to the very record that the frame pointer points at, so no switch lies between. */
static bool is_on_callers_stack(struct walk *walk, const struct frame_rule *rule)
{
	const struct frame_convention *convention = walk->convention;
	struct walk trial = *walk;
	uint64_t record, top;

	if (walk->chain_next || frame_state_register(&walk->state, convention->frame_pointer, &record))
		return false;
	for (int i = 0; rule && rule->go_role && rule->kind != RULE_END; i++) {
		if (frame_state_register(&trial.state, convention->stack_pointer, &top))
			break;
		if (rule->record_depth && top + rule->cfa.offset - rule->record_depth == record)
			return true;
		/* Only the innermost frame can be in its prologue. */
		if (i == MAX_FRAMELESS || (rule->record_depth && trial.request.is_return) ||
		    walk_follow_cfi(&trial, rule) != GOES_ON)
			break;
		rule = walk_ask(&trial, ASK_FOR_RULE);
	}
	walk->error = trial.error;
	return false;
}

/* Moves on to the return address in the record at the frame pointer, on whichever stack that is. */
static bool follow_record(struct walk *walk, const struct frame_rule *rule)
{
	uint64_t address = walk->state.registers[walk->convention->program_counter];
	bool is_return = walk->request.is_return;
	uint32_t depth = walk->request.arch == ARCH_X86_64 ? 16 : rule->record_depth;

	if (walk->request.arch == ARCH_I386)
		return false;
	if (!walk->chain_next && !step_by_frame_pointer(walk->convention, depth, &walk->state))
		return walk_locate_caller(walk, true);
	if (walk->chain_next || walk_join_chain(walk))
		return walk_follow_chain(walk);

	/* A return address in the chain came from a record, which also held this frame's frame pointer. */
	for (size_t i = 1; is_return && i < walk->sample->chain_length; i++) {
		if (walk_chain_entry(walk, i) == address) {
			walk->chain_next = i + 1;
			return walk_follow_chain(walk);
		}
	}
	return false;
}

enum unwind_end go_step(struct walk *walk, const struct frame_rule *rule)
{
	if (rule->go_role == GO_GIVE_UP) {
		walk->go.has_given_up = true;
		return walk_step_by_tables(walk, rule);
	}
	if (is_on_callers_stack(walk, rule))
		return walk_step_by_tables(walk, rule);
	if (walk->error || rule->go_role == GO_LEAVE || (rule->go_role == GO_GROW && walk->go.has_given_up))
		return UNWIND_COMPLETE;

	bool is_callback = rule->go_role == GO_CALLBACK && walk->request.is_return && !walk->chain_next;

	walk->go.has_switched = true;
	if (is_callback) {
		walk->go.callback_rule = rule;
		*walk->go.at_callback = walk->state;
	}
	if (!follow_record(walk, rule))
		return UNWIND_STACK_SWITCH;
	if (!is_callback)
		walk->go.callback_rule = NULL;
	if (!rule->has_go_frame)
		go_infer_caller(walk);

	/*
	 * Nothing calls a goroutine's first function, but a closure that systemstack runs tells who made it.
	 */
	const struct frame_rule *callee = walk->callee_rule;

	if (!rule->has_go_frame && !walk->inferred && rule->go_role == GO_SWITCH && callee &&
	    callee->parent_distance)
		walk->inferred = walk->callee_address + (uint64_t)(int64_t)callee->parent_distance;
	return GOES_ON;
}

void go_infer_caller(struct walk *walk)
{
	uint64_t address = walk->state.registers[walk->convention->program_counter];
	const struct frame_rule *call = walk_ask(walk, ASK_FOR_CALL);
	struct walk target = *walk;

	if (!call || !call->call_distance)
		return;
	address += (uint64_t)(int64_t)call->call_distance;

	const struct frame_rule *rule =
		walk_locate(&target, address, false) ? walk_ask(&target, ASK_FOR_RULE) : NULL;

	/* A function without a frame has jumped on to the one that owns the record. */
	walk->error = target.error;
	if (rule && rule->has_go_frame)
		walk->inferred = address;
}

/* cgocallback lays out its frame on the goroutine's stack as if the function that called C had called it. */
bool go_resume_after_callback(struct walk *walk, const struct frame_rule *last)
{
	const struct frame_rule *rule = walk->go.callback_rule;
	bool has_left_c = last->go_role == GO_SWITCH;

	walk->go.callback_rule = NULL;
	walk->state = *walk->go.at_callback;
	walk->chain_next = 0;
	walk->request.is_return = true;

	/* It leads into systemstack_switch, which has called nothing. */
	if (walk_follow_cfi(walk, rule) != GOES_ON ||
	    !walk_locate(walk, walk->state.registers[walk->convention->program_counter], false))
		return false;

	/* A thread that C started has no such callers. */
	rule = walk_ask(walk, ASK_FOR_RULE);
	if (!rule || rule->kind == RULE_END)
		return false;
	walk->go.lacks_c_frames |= !has_left_c;
	return true;
}
