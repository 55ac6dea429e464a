/*
 * Chooses the rule for a place. The first source that applies is used: .eh_frame or a jitdump's unwind
 * record, Go's table, .debug_frame, the instructions around the address, and the frame pointer.
 *
 * - The frame pointer is not followed out of a function in a binary that never sets one, since that would
 *   leave out frames. That check needs the function's symbol.
 * - V8's builtins have no tables. A sample in one that is building or leaving another function's frame can
 *   lack one caller. In a loop of tiny calls that is about 1% of the interpreter's samples and 10% of the
 *   baseline compiler's, and none in optimised code.
 * - HotSpot's intrinsics move the stack pointer where the agent's tables do not say so. Where tables give a
 *   sampled JIT frame no valid caller, its instructions are analysed. Without frame pointers, samples in
 *   String.indexOf can still end there.
 */
#include "unwind/rule.h"

#include "arch/direct_call.h"
#include "unwind/bare_code.h"
#include "unwind/go.h"
#include "unwind/lost_frame_pointer.h"
#include "unwind/red_zone.h"

enum {
	/* ld.so's entry code calls the libraries' constructors within this distance. */
	MAX_ENTRY_CODE = 128,
	MAX_DEPTH = 1 << 30
};

/* A rule with room for every register. */
union draft {
	struct frame_rule rule;
	uint8_t scratch[sizeof(struct frame_rule) + FRAME_REGISTERS * sizeof(struct cfi_rule)];
};

/* What the tables say about a place. */
struct lookup {
	bool found;
	struct cfi_entry entry;
	struct elf_address address;
};

static void end_here(struct frame_rule *rule, enum unwind_end end)
{
	rule->kind = RULE_END;
	rule->end = end;
}

static uint32_t find_record(const struct frame_convention *convention, const struct cfi_row *row,
			    const struct cfi_rule *return_address)
{
	const struct cfi_rule *frame_pointer = &row->registers[convention->frame_pointer];
	uint64_t depth = -frame_pointer->offset;

	if (frame_pointer->how != CFI_AT_OFFSET || return_address->how != CFI_AT_OFFSET ||
	    return_address->offset != frame_pointer->offset + convention->word || depth > MAX_DEPTH)
		return 0;
	/* x86 code also saves rbp there just to use it. aarch64 code pairs x29 with x30 for a record. */
	if (convention->return_column == convention->program_counter &&
	    (row->cfa.how != CFI_IN_REGISTER || row->cfa.source != convention->frame_pointer))
		return 0;
	return (uint32_t)depth;
}

static uint64_t depth_of(const struct cfi_rule *rule)
{
	return rule->how == CFI_AT_OFFSET && -rule->offset >= 8 ? -rule->offset : UINT64_MAX;
}

static uint32_t find_usual_depth(const struct frame_convention *convention, const struct frame_rule *rule)
{
	uint64_t depth = depth_of(&rule->return_address);

	if (convention->word != 8)
		return 0;
	for (size_t i = 0; i < rule->saved_count; i++) {
		if (rule->saved[i].target == convention->stack_pointer)
			return 0;
		depth = max_u64(depth, depth_of(&rule->saved[i]));
	}
	return depth <= MAX_DEPTH ? (uint32_t)depth : 0;
}

static void from_row(const struct frame_convention *convention, const struct cfi_row *row,
		     uint8_t return_column, struct frame_rule *rule)
{
	rule->kind = RULE_CFI;
	rule->cfa = row->cfa;
	rule->return_address = row->registers[return_column];
	rule->record_depth = find_record(convention, row, &rule->return_address);
	for (uint8_t number = 0; number < convention->program_counter; number++) {
		struct cfi_rule saved = row->registers[number];

		saved.target = number;
		if (number == return_column && !rule->is_signal_frame)
			continue;
		if (saved.how == CFI_SAME ||
		    (saved.how == CFI_UNSPECIFIED && convention->callee_saved >> number & 1))
			rule->kept |= 1ULL << number;
		else if (saved.how != CFI_UNSPECIFIED && saved.how != CFI_UNDEFINED)
			rule->saved[rule->saved_count++] = saved;
	}
	rule->usual_depth = find_usual_depth(convention, rule);
	if (rule->return_address.how == CFI_UNDEFINED)
		end_here(rule, UNWIND_COMPLETE);
	else if (rule->return_address.how != CFI_UNSPECIFIED && rule->return_address.how != CFI_SAME)
		return;
	else if (return_column == convention->program_counter)
		end_here(rule, UNWIND_BAD_RULE);
	else
		rule->return_address = (struct cfi_rule){ CFI_IN_REGISTER, return_column };
}

static void from_entry(enum arch arch, const struct lookup *lookup, struct frame_rule *rule)
{
	const struct frame_convention *convention = unwind_convention(arch);
	struct cfi_row row;

	rule->is_signal_frame = rule->is_planted = lookup->entry.is_signal_frame;
	if (lookup->entry.return_column <= convention->program_counter &&
	    cfi_row_at(&lookup->entry, lookup->address, &row))
		from_row(convention, &row, (uint8_t)lookup->entry.return_column, rule);
	else
		end_here(rule, UNWIND_BAD_RULE);
}

static void without_frame(enum arch arch, enum rule_kind kind, const struct bare_frame *bare,
			  struct frame_rule *rule)
{
	const struct frame_convention *convention = unwind_convention(arch);

	rule->kind = kind;
	rule->kept = convention->callee_saved & ~(uint64_t)bare->lost;
	rule->cfa =
		(struct cfi_rule){ CFI_IN_REGISTER, convention->stack_pointer, .offset = bare->cfa_offset };
	if (arch == ARCH_AARCH64)
		rule->return_address = (struct cfi_rule){ CFI_IN_REGISTER, convention->return_column };
	else if (!bare->cfa_offset)
		rule->return_address = (struct cfi_rule){ CFI_IN_REGISTER, bare->return_register };
	else
		rule->return_address =
			(struct cfi_rule){ CFI_AT_OFFSET, .offset = -(uint64_t)convention->word };
	for (size_t number = 0; number < ARRAY_SIZE(bare->saved_at); number++) {
		uint64_t depth = bare->saved_at[number];

		if (!depth || !(convention->callee_saved >> number & 1))
			continue;
		rule->kept &= ~(1ULL << number);
		rule->saved[rule->saved_count++] =
			(struct cfi_rule){ CFI_AT_OFFSET, .target = (uint8_t)number, .offset = -depth };
		if (number == convention->frame_pointer && depth == 2ULL * convention->word)
			rule->record_depth = (uint32_t)depth;
	}
	rule->usual_depth = find_usual_depth(convention, rule);
}

static void from_i386_signal_frame(uint32_t offset, struct frame_rule *rule)
{
	const struct frame_convention *convention = unwind_convention(ARCH_I386);

	rule->kind = RULE_CFI;
	rule->cfa = (struct cfi_rule){ CFI_IN_REGISTER, convention->stack_pointer, .offset = offset };
	for (uint8_t number = 0; number <= convention->program_counter; number++)
		*(number == convention->program_counter ? &rule->return_address
							: &rule->saved[rule->saved_count++]) =
			(struct cfi_rule){ CFI_AT_OFFSET, .target = number,
					   .offset = 4ULL * convention->signal_slot[number] };
}

static void from_bare_frame(enum arch arch, struct bare_frame bare, struct frame_rule *rule)
{
	switch (bare.kind) {
	case BARE_FRAME_POINTER:
		rule->kind = RULE_FRAME_POINTER;
		rule->record_depth = bare.cfa_offset;
		rule->cfa_slot = (uint8_t)min_u64(bare.cfa_slot, UINT8_MAX);
		break;
	case BARE_FRAMELESS:
		without_frame(arch, RULE_FRAMELESS, &bare, rule);
		break;
	case BARE_EITHER:
		without_frame(arch, RULE_EITHER, &bare, rule);
		break;
	case BARE_AFTER_CLONE:
		without_frame(arch, RULE_AFTER_CLONE, &bare, rule);
		break;
	case BARE_SIGNAL_RETURN:
		rule->kind = RULE_SIGNAL_RETURN;
		rule->is_signal_frame = rule->is_planted = true;
		if (arch == ARCH_I386)
			from_i386_signal_frame(bare.cfa_offset, rule);
		break;
	case BARE_CONTEXT_ROOT:
	case BARE_FIBER_ENTRY:
		rule->is_planted = bare.kind == BARE_CONTEXT_ROOT;
		end_here(rule, UNWIND_COMPLETE);
		break;
	case BARE_UNKNOWN:
		end_here(rule, UNWIND_NO_INFORMATION);
	}
}

static struct error *look_up(const struct rule_request *request, struct code_place place, enum cfi_kind kind,
			     struct lookup *lookup)
{
	const struct cfi_table *table = NULL;

	lookup->address = ELF_ADDRESS(0);
	TRY(request->source->table(request->source->context, place, kind, &table, &lookup->address));
	lookup->found = cfi_table_find(table, lookup->address, &lookup->entry);
	return NULL;
}

struct error *rule_look_at(const struct rule_request *request, struct code_place place)
{
	memset(request->view, 0, offsetof(struct code_view, bytes));
	return request->source->view(request->source->context, place, request->view);
}

static struct error *inspect(const struct rule_request *request, struct code_place place, bool is_return,
			     struct bare_frame *bare)
{
	TRY(rule_look_at(request, place));
	*bare = (request->arch == ARCH_X86_64 ? bare_frame_x86_64
		 : request->arch == ARCH_I386 ? bare_frame_i386
					      : bare_frame_aarch64)(request->view, is_return);
	return NULL;
}

static struct error *find_call(const struct rule_request *request, struct frame_rule *rule)
{
	const struct code_view *view = request->view;
	size_t size = direct_call_size(request->arch);
	uint64_t distance;

	TRY(rule_look_at(request, request->place));
	rule->is_after_call =
		(request->arch == ARCH_AARCH64 ? bare_ends_call_aarch64 : bare_ends_call_x86)(view);
	if (view->at < view->size && view->at + 1 >= size &&
	    direct_call_read(request->arch, view->bytes + view->at + 1 - size, -size, &distance))
		rule->call_distance = (int32_t)distance;
	return NULL;
}

/*
 * The kernel and makecontext have a function return to the first instruction of a trampoline. The byte before
 * that belongs to something else, so the trampoline's own place must be looked at.
 */
static struct error *try_trampoline(const struct rule_request *request, struct frame_rule *rule)
{
	struct code_place place = { request->place.code, request->place.offset + request->is_return };
	struct bare_frame bare;

	TRY(inspect(request, place, false, &bare));
	if (bare.kind == BARE_SIGNAL_RETURN || bare.kind == BARE_CONTEXT_ROOT)
		from_bare_frame(request->arch, bare, rule);
	return NULL;
}

/* A function that is returned to at its start, with no call before that, was put on a new stack to end it. */
static struct error *try_planted_function(const struct rule_request *request, struct frame_rule *rule)
{
	struct code_place place = { request->place.code, request->place.offset + 1 };
	struct lookup lookup;

	TRY(look_up(request, place, CFI_EH_FRAME, &lookup));
	if (!lookup.found || lookup.entry.start != lookup.address.value || lookup.entry.is_signal_frame)
		return NULL;
	TRY(find_call(request, rule));
	if (request->view->origin != CODE_GENERATED && !rule->is_after_call) {
		rule->kind = RULE_PLANTED_ROOT;
		rule->is_planted = true;
	}
	return NULL;
}

/* Whether the place is in entry code that has no CFI, as that of ld.so and musl. */
static struct error *in_bare_entry_code(const struct rule_request *request, struct elf_address address,
					bool *is_entry)
{
	const struct code_view *view = request->view;
	uint64_t distance = address.value - view->entry.value;
	struct code_place entry = { request->place.code, request->place.offset - distance };
	struct lookup lookup;

	*is_entry = false;
	if (!view->entry.value || distance >= MAX_ENTRY_CODE)
		return NULL;
	TRY(look_up(request, entry, CFI_EH_FRAME, &lookup));
	*is_entry = !lookup.found;
	return NULL;
}

static struct error *from_code(const struct rule_request *request, struct elf_address address,
			       struct frame_rule *rule)
{
	struct bare_frame bare;
	bool is_entry;

	TRY(inspect(request, request->place, request->is_return, &bare));

	enum code_origin origin = request->view->origin;

	TRY(in_bare_entry_code(request, address, &is_entry));
	if (is_entry || request->view->role == JIT_FRAME_ROOT)
		end_here(rule, UNWIND_COMPLETE);
	else if (origin == CODE_MISSING_VDSO && request->arch == ARCH_AARCH64)
		rule->kind = RULE_UNSEEN_VDSO;
	else if (origin == CODE_MISSING_VDSO || origin == CODE_MISSING_BINARY)
		end_here(rule, UNWIND_MISSING_BINARY);
	else
		from_bare_frame(request->arch, bare, rule);
	rule->skips_record = request->view->role == JIT_FRAME_CONTINUATION && request->arch == ARCH_X86_64;
	return NULL;
}

static struct error *from_generated_code(const struct rule_request *request, struct frame_rule *rule)
{
	struct bare_frame bare;

	TRY(inspect(request, request->place, request->is_return, &bare));
	if (request->view->origin == CODE_GENERATED &&
	    (bare.kind == BARE_FRAMELESS || bare.kind == BARE_EITHER))
		from_bare_frame(request->arch, bare, rule);
	else
		end_here(rule, UNWIND_NO_INFORMATION);
	return NULL;
}

static struct code_place start_of_function(const struct rule_request *request, const struct lookup *lookup)
{
	return (struct code_place){ request->place.code,
				    request->place.offset - (lookup->address.value - lookup->entry.start) };
}

static struct error *find_frame_size(const struct rule_request *request, struct frame_rule *rule)
{
	struct lookup lookup;

	TRY(look_up(request, request->place, CFI_EH_FRAME, &lookup));
	TRY(lookup.found ? NULL : look_up(request, request->place, CFI_DEBUG_FRAME, &lookup));
	return lookup.found ? frame_size_find(request, start_of_function(request, &lookup), lookup.entry.size,
					      rule)
			    : NULL;
}

/* Older aarch64 kernels give their signal trampoline CFI, which loses the interrupted frame. */
static bool may_be_trampoline(const struct rule_request *request, const struct lookup *lookup)
{
	return !lookup->found || lookup->entry.is_signal_frame ||
	       (request->is_return && lookup->address.value + 1 == lookup->entry.start + lookup->entry.size);
}

static struct error *draft_rule(const struct rule_request *request, struct frame_rule *rule)
{
	struct lookup lookup;

	if (request->question == ASK_FOR_FRAME_SIZE)
		return find_frame_size(request, rule);
	if (request->question != ASK_FOR_RULE)
		return (request->question == ASK_FOR_CALL ? find_call : from_generated_code)(request, rule);
	TRY(look_up(request, request->place, CFI_EH_FRAME, &lookup));
	if (may_be_trampoline(request, &lookup)) {
		TRY(try_trampoline(request, rule));
		if (!rule->is_planted && request->is_return)
			TRY(try_planted_function(request, rule));
		if (rule->is_planted)
			return NULL;
	}
	if (!lookup.found && request->source->go) {
		TRY(go_draft_rule(request, rule));
		if (rule->go_role) {
			rule->usual_depth = find_usual_depth(unwind_convention(request->arch), rule);
			return NULL;
		}
	}
	if (!lookup.found)
		TRY(look_up(request, request->place, CFI_DEBUG_FRAME, &lookup));
	if (!lookup.found)
		return from_code(request, lookup.address, rule);
	from_entry(request->arch, &lookup, rule);
	if (request->arch != ARCH_X86_64 || !red_zone_holds_cfa(&rule->cfa))
		return NULL;
	return red_zone_avoid(request, start_of_function(request, &lookup), &rule->cfa);
}

static bool own_expression(struct cfi_rule *rule, struct interner *rules)
{
	if (!cfi_rule_has_expression(rule))
		return true;
	rule->expression =
		(const uint8_t *)interner_text(rules, (const char *)rule->expression, rule->expression_size);
	return rule->expression;
}

/* Padding can make equal rules differ, which only costs a second copy. */
struct error *rule_compile(const struct rule_request *request, struct interner *rules,
			   const struct frame_rule **result)
{
	union draft draft;
	struct frame_rule *rule = memset(&draft, 0, sizeof(draft));

	TRY(draft_rule(request, rule));
	TRY_ALLOC(own_expression(&rule->cfa, rules) && own_expression(&rule->return_address, rules));
	for (size_t i = 0; i < rule->saved_count; i++)
		TRY_ALLOC(own_expression(&rule->saved[i], rules));

	uint32_t id = interner_add(rules, rule, sizeof(*rule) + rule->saved_count * sizeof(rule->saved[0]));

	TRY_ALLOC(id != NO_ID);
	*result = interner_get(rules, id).bytes;
	return NULL;
}
