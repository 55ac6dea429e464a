/* What fault_stage.c tells growth_stage.c, in chunks that never reach the file. */
#pragma once

#include "base/buffer.h"
#include "format/record.h"

enum step_kind {
	STEP_STORE, /* faults by one instruction on neighbouring pages, which are anonymous afterwards */
	STEP_HUGE_STORE,
	STEP_LOAD, /* likewise, but they map the zero page or a file's, which a store would then copy */
	STEP_EXEC,
	STEP_FORK, /* `tid` is the parent's process */
	STEP_EXIT,
	STEP_RESUME, /* the events were off, and some process has needed them */
	STEP_READING /* of /proc: `size` is RssAnon, and `address` is RssShmem */
};

enum {
	/*
	 * Many programs free everything as they exit. So memory counts as given back only once the process
	 * has lived on without it for this long. Readings go on until then after the last change.
	 */
	STEP_SETTLING_NANOSECONDS = 250000000
};

struct step {
	uint64_t time;
	uint64_t address, size;
	uint64_t ip, stack_pointer;
	int32_t pid, tid;
	uint32_t cpu;
	uint16_t kind;
	uint16_t mode; /* of `ip`: PERF_RECORD_MISC_KERNEL or _USER */
};

typedef VECTOR(struct step) step_list;

struct sample;

/* As the size of its page, this marks a sample that has only the top of a huge fault's stack. */
#define PARTIAL_STACK_MARK 1

/* Appends such a sample of the event of stacks, as the kernel would have written it. */
void step_encode_partial_stack(struct buffer *out, const struct event *event, const struct sample *fault);

/* Returns 0 if the sample has none. */
uint64_t step_stack_pointer_of(const struct sample *sample);
