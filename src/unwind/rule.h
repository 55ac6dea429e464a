/*
 * An unwind rule says how to get from one place in the code to its caller, whatever its source. It is
 * computed once, then cached.
 */
#pragma once

#include "base/interner.h"
#include "unwind/cfi_row.h"
#include "unwind/unwind.h"

enum rule_kind {
	RULE_CFI,
	RULE_FRAME_POINTER,
	RULE_FRAMELESS, /* like RULE_CFI, but inferred: if it leads nowhere, the frame pointer is tried */
	RULE_EITHER, /* the same, but it must also lead to a place that follows a call */
	RULE_AFTER_CLONE, /* like RULE_CFI in the parent */
	RULE_SIGNAL_RETURN, /* the kernel's signal frame is at the stack pointer */
	RULE_UNSEEN_VDSO, /* like RULE_SIGNAL_RETURN if the stack shows such a frame */
	RULE_PLANTED_ROOT, /* the end of a whole stack, if tables led here */
	RULE_GO, /* like RULE_CFI, but its `go_role` asks for more */
	RULE_END,
};

/* See unwind/go.h. */
enum go_role {
	GO_NOT, /* the code is not Go's */
	GO_PLAIN,
	GO_FROM_C, /* since Go 1.21 it has a second record, which holds no return address */
	GO_SWITCH, /* may have moved to another stack, on behalf of its caller */
	GO_GROW, /* likewise, unless the goroutine is then given up */
	GO_LEAVE, /* may have left its caller for good */
	GO_CALLBACK, /* has moved from C's stack back to a goroutine's */
	GO_GIVE_UP /* has let go of the goroutine, which may be running elsewhere */
};

struct frame_rule {
	uint8_t kind;
	uint8_t end; /* for RULE_END */
	bool is_signal_frame; /* the caller was interrupted, and made no call */
	bool is_planted; /* it is returned to without having made a call */
	bool is_after_call; /* with `call_distance`, the only answer to ASK_FOR_CALL */
	bool skips_record; /* its saved frame pointer is that of its caller's caller; see
			      JIT_FRAME_CONTINUATION */
	uint8_t cfa_slot; /* for RULE_FRAME_POINTER: how far below the record the CFA is kept, or 0 */
	uint8_t go_role;
	bool has_go_frame; /* the Go function builds a frame, though perhaps not at this place */
	/*
	 * The answer to ASK_FOR_FRAME_SIZE: whether it is known. `record_depth` then is how far the prologue
	 * puts the stack pointer below the record, and `parent_distance` leads from the place to the
	 * function's start.
	 */
	bool has_prologue, frame_size_varies;
	uint8_t saved_count;

	/*
	 * How far below the CFA the frame record (the caller's frame pointer, then the return address) is, or
	 * 0. For RULE_FRAME_POINTER, 0 means only that the CFA is unknown.
	 */
	uint32_t record_depth;

	/* If the rule is the usual one, with all that it saves just below the CFA: within how many bytes. Or
	 * 0. */
	uint32_t usual_depth;

	int32_t call_distance; /* from the return address to the target of a direct call; or 0 */
	int32_t parent_distance; /* from the frame's address; as in a `go_frame` */

	uint64_t kept; /* the registers that are still the caller's */
	struct cfi_rule cfa, return_address;
	struct cfi_rule saved[];
};

enum rule_question {
	ASK_FOR_RULE,
	ASK_FOR_CALL, /* whether a call ends at the place, which takes reading the code */
	ASK_FOR_FRAME_SIZE, /* see unwind/lost_frame_pointer.h */
	ASK_INSTRUCTIONS /* the rule that generated code itself shows, whatever its tables say; or RULE_END */
};

struct rule_request {
	enum arch arch;
	const struct unwind_source *source;
	struct code_place place; /* of the byte before, if `is_return` */
	bool is_return;
	struct code_view *view; /* scratch space */
	enum rule_question question;
};

/* Fills the request's view. */
MUST_USE struct error *rule_look_at(const struct rule_request *request, struct code_place place);

/* The rule and all that it points to are in `rules`. */
MUST_USE struct error *rule_compile(const struct rule_request *request, struct interner *rules,
				    const struct frame_rule **rule);
