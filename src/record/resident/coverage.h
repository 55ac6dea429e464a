/* Says of which programs --heap sees no allocations, or only some, so that a small figure misleads nobody. */
#pragma once

#include "format/heap.h"
#include "record/resident/file_ranges.h"
#include "record/stages/stage.h"

enum {
	COVERAGE_NOTABLE_SIZE = 2 << 20
};

/* What one process has done since its exec. Zeroed, there is nothing to be said about it. */
struct coverage {
	uint64_t since;
	const struct code_file *program; /* its first file with code */
	const char *own_heap; /* as in a code_file */
	uint64_t size; /* the bytes of its faults, or its RssAnon if that is more */
	bool has_libraries;
	struct heap_process library; /* the latest word from it, which can be ahead of the exec */
};

void coverage_add_code(struct coverage *coverage, const struct code_file *code);

/* Whether the library misses allocations. It can still be on its way, so a small process is not suspected. */
bool coverage_is_lacking(const struct coverage *coverage);

/* `said` has the warnings so far. */
struct coverage_judge {
	struct stage *stage;
	struct notes said;
};

/* Before the recording starts: says what follows from the target alone. */
MUST_USE struct error *coverage_judge_target(struct coverage_judge *judge);

/*
 * For when a process has reached COVERAGE_NOTABLE_SIZE, and for its end; only then is it known that the
 * library will not come. A process that stays below that size is passed over, unless it is the command.
 */
MUST_USE struct error *coverage_judge_process(struct coverage_judge *judge, const struct coverage *coverage,
					      int32_t pid, bool has_ended);

/* Leaves a warning for the user and in the recording, unless it has been said, or too much else has. */
MUST_USE struct error *coverage_warn(struct coverage_judge *judge, struct buffer *text);
