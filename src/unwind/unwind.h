/*
 * From a sample's registers and stack bytes to its frames, for x86-64, i386 and aarch64 on any reading
 * machine.
 *
 * For each frame the unwinder takes the best that its code offers: call frame information (CFI) from the
 * binary or from a JIT's unwind record, or Go's own table; else what the instructions around it show (a
 * signal trampoline, a PLT stub, a prologue or an epilogue); else the frame pointer. What it finds is
 * compiled to a rule and cached by exact place. It never searches the stack for return addresses: where it
 * cannot go on, it says why. Only for a blocked thread does it look for one; see unwind/lost_frame_pointer.h.
 *
 * It knows nothing of processes and files, and asks an `unwind_source` about them.
 */
#pragma once

#include "arch/arch.h"
#include "format/jit_name.h"
#include "image/go/frame.h"
#include "unwind/cfi_table.h"
#include "unwind/end.h"

enum {
	UNWIND_MAX_FRAMES = 4096,
	CODE_VIEW_REACH = 4096 /* how far a view goes back, at most */
};

struct frame_state; /* see unwind/frame_state.h */

/* For the native part of a stack that also has frames of a runtime. Zeroed, it stands for a whole stack. */
struct unwind_part {
	bool starts_at_return; /* the first address is a return address */
	uint64_t limit; /* the walk is complete with the first frame whose stack pointer reaches this; or 0 */
};

/* As in a PERF_RECORD_SAMPLE. The arrays need not be aligned. */
struct unwind_sample {
	enum arch arch; /* of the machine */
	bool swapped; /* the recording's byte order is not this machine's */

	uint64_t abi; /* PERF_SAMPLE_REGS_ABI_* */
	uint64_t register_mask;
	const void *registers; /* 8 bytes for each bit of the mask */

	const void *stack; /* starts at the sampled stack pointer */
	uint64_t stack_size; /* the record's dyn_size */
	uint64_t stack_capacity; /* the record's size: how much the kernel tried to copy */

	/* Optional: the entries after PERF_CONTEXT_USER in the kernel's callchain, 8 bytes each. */
	const void *chain;
	uint64_t chain_length;

	/* Optional: the walk ends after so many frames, and leaves the state of each in `states`. */
	struct frame_state *states;
	size_t state_count;

	struct unwind_part part;
};

/* One place must stand for one instruction for as long as the unwinder lives. */
struct code_place {
	uint32_t code; /* a binary, a JIT function, or memory of which nothing is known */
	uint64_t offset;
};

enum code_origin {
	CODE_GENERATED, /* by a JIT, or of unknown origin */
	CODE_BINARY,
	CODE_MISSING_BINARY,
	CODE_MISSING_VDSO,
};

/* The machine code around a place: all of its function if that fits, and never more. */
struct code_view {
	enum code_origin origin;
	struct elf_address entry; /* the binary's entry point, or 0 */
	enum jit_frame_role role; /* as the name of generated code tells */
	bool starts_function, ends_function; /* the bytes are known to do so */
	size_t at; /* where the place is in `bytes` */
	size_t size; /* 0 if the code is not at hand */
	uint8_t bytes[2 * CODE_VIEW_REACH];
};

/* All but `locate` are called only on a cache miss, and only for the code that was located last. */
struct unwind_source {
	void *context;

	/*
	 * Places the address, or the byte before a return address. False if that was not executable memory.
	 */
	bool (*locate)(void *context, struct runtime_address address, bool is_return,
		       struct code_place *place);

	/*
	 * Gives the code's table of that kind, or NULL, and the place's address in the table's terms.
	 * CFI_DEBUG_FRAME is asked for only once CFI_EH_FRAME has failed. The table need only last until the
	 * next call of `table`.
	 */
	struct error *(*table)(void *context, struct code_place place, enum cfi_kind kind,
			       const struct cfi_table **table, struct elf_address *address);

	/* Fills in what it knows; all but `bytes` starts as zero. */
	struct error *(*view)(void *context, struct code_place place, struct code_view *view);

	/* Optional. Leaves `frame` alone for code that is not in a binary. */
	struct error *(*go)(void *context, struct code_place place, struct go_frame *frame);
};

struct unwind_frame {
	struct runtime_address address;

	/*
	 * A return address, whose function and line are those of the byte before it. The others are exact:
	 * the leaf, a frame that a signal interrupted, a trampoline that is returned to without having
	 * called, and the entry of a function that is known only from the call that entered it.
	 */
	bool is_return;

	uint64_t stack_pointer; /* 0 if it is not known, as beyond the copy */
};

/* Innermost first. Every frame but the first lies in executable memory. */
struct unwind_stack {
	const struct unwind_frame *frames;
	size_t count;
	enum unwind_end end;
};

/* Holds the cache. One thread at a time. */
struct unwinder;

MUST_USE struct error *unwinder_create(struct unwinder **unwinder);

/* Accepts NULL. */
void unwinder_destroy(struct unwinder *unwinder);

/* The frames last until the next call. Fails only without memory, or if the source does. */
MUST_USE struct error *unwind(struct unwinder *unwinder, const struct unwind_sample *sample,
			      const struct unwind_source *source, struct unwind_stack *stack);
