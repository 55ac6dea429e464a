/* The DWARF expressions of CFI, which PLT stubs, signal trampolines and realigned stacks need. */
#pragma once

#include "unwind/frame_state.h"

enum {
	EXPRESSION_MAX_DEPTH = 32,
	EXPRESSION_MAX_STEPS = 256
};

/* The stack machine, which unwind/location.c extends. */
struct evaluation {
	const struct frame_state *state;
	struct cursor whole, program;
	enum frame_fault fault; /* the first one */
	size_t depth;
	uint64_t stack[EXPRESSION_MAX_DEPTH];
};

static inline uint64_t evaluation_note(struct evaluation *run, enum frame_fault fault)
{
	if (!run->fault)
		run->fault = fault;
	return 0;
}

static inline void evaluation_push(struct evaluation *run, uint64_t value)
{
	if (run->depth < EXPRESSION_MAX_DEPTH)
		run->stack[run->depth++] = value;
	else
		evaluation_note(run, FAULT_BAD_RULE);
}

static inline uint64_t evaluation_pop(struct evaluation *run)
{
	return run->depth ? run->stack[--run->depth] : evaluation_note(run, FAULT_BAD_RULE);
}

/* Reads the operands of `operation` from the program, and carries it out. */
void expression_execute(struct evaluation *run, uint8_t operation);

/* `cfa`, unless NULL, is on the stack at the start. The number of steps is bounded. */
enum frame_fault expression_evaluate(const uint8_t *bytes, size_t size, const struct frame_state *state,
				     const uint64_t *cfa, uint64_t *result);
