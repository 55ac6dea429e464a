/* What intake_stage.c tells ledger_stage.c, in chunks that go along with the samples and reach no file. */
#pragma once

#include "base/vector.h"
#include "format/heap.h"

enum heap_mark_kind {
	HEAP_MARK_MALLOC,
	HEAP_MARK_MMAP,
	HEAP_MARK_FREE,
	HEAP_MARK_DISOWN,
	HEAP_MARK_EXIT, /* or the end of the recording */
	HEAP_MARK_EXEC,
	HEAP_MARK_LOSS /* of frees */
};

/* The members are those of a struct heap_message. */
struct heap_mark {
	uint64_t time;
	uint64_t address, size, weight, allocated;
	int32_t pid, tid;
	uint64_t kind; /* an enum heap_mark_kind */
};

typedef VECTOR(struct heap_mark) heap_marks;
