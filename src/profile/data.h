/* An access to data as a profile knows it: the memory that it touched, and what `mem` adds up about it. */
#pragma once

#include "base/buffer.h"
#include "profile/allocation.h"
#include "timeline/object.h"

enum area_kind {
	AREA_GLOBAL, /* a loaded program or library, with its .bss */
	AREA_THREAD_LOCAL,
	AREA_HEAP, /* what brk gave */
	AREA_ANONYMOUS, /* where allocators and runtimes keep the rest of the heap */
	AREA_STACK,
	AREA_FILE, /* also shared memory of each kind, which the kernel keeps as a file */
	AREA_KERNEL,
	AREA_UNKNOWN
};

/* Has no padding, so that it can be interned. */
struct data_area {
	const char *name; /* a path, or a word such as "[heap]" */
	const struct object *image; /* that has its variables, or NULL */
	uint64_t origin; /* the address of the object's offset 0 */
	uint32_t memory; /* dense */
	uint32_t object; /* dense; a file or an image is one object in all processes */
	int32_t pid, tid; /* the owners of private memory, or -1; a global has none */
	uint32_t kind;
	uint16_t is_shared;
	uint16_t is_nameless; /* shared anonymous memory, whose `name` is only the kernel's stand-in */
	const struct allocation *allocation; /* of the tracked blocks that it stands for; or NULL */
};

/* Where an address is in its area's `memory`. */
static inline uint64_t area_position(const struct data_area *area, uint64_t address)
{
	return area->is_shared ? address - area->origin : address;
}

/* Whether an offset in it means the same in every process. */
static inline bool area_has_offsets(const struct data_area *area)
{
	return area->kind == AREA_GLOBAL || area->kind == AREA_FILE;
}

/* Whether the type of its bytes follows from the code that uses them, since no variable has their address. */
static inline bool area_is_typed_by_code(const struct data_area *area)
{
	return area->kind != AREA_GLOBAL && area->kind != AREA_THREAD_LOCAL && area->kind != AREA_KERNEL;
}

/* The kernel does not report memory that realloc moves, so that is unknown. */
static inline bool area_may_be_heap(const struct data_area *area)
{
	return area->kind == AREA_HEAP || area->kind == AREA_ANONYMOUS || area->kind == AREA_UNKNOWN;
}

/* "global", "heap" and so on. */
const char *area_kind_name(enum area_kind kind);

/* "[stack]", or a file's path. A program goes by its file's name. */
const char *area_short_name(const struct data_area *area);

/* Appends the name with its owner, as in "[stack] of thread 7". It may be any text. */
void area_append(struct buffer *out, const struct data_area *area);

enum {
	DEFAULT_LINE_SIZE = 64,
	PHYSICAL_PAGE_BITS = 12
};

#define NO_VARIABLE (1ULL << 63)

struct data_access {
	const struct data_area *area;
	uint64_t address, physical; /* `physical` may be 0 */
	uint64_t variable_start; /* in the area's object, or NO_VARIABLE */
	uint64_t field_offset; /* in the variable, as if in the first element of each array */
	uint32_t type_id; /* outside the globals: equal for equal names of type and field; or 0 */
	int32_t pid; /* that made the access, or -1 */
	uint8_t flags; /* enum access_flags */
	uint8_t size, page_bits; /* or 0 */
	bool is_bare; /* with a `type_id`: only the type of the value is known, and not what it is part of */

	/* The names cost more, so they come later; see struct label. Each may be NULL. */
	bool is_padding;
	const char *variable, *type; /* `type` is the field's */
	const char *outer; /* the outermost struct, or else the type of the whole */
	const char *field, *element; /* "table[].hits" and "table[3].hits" */
};

/* "read", "write", "read+write", "atomic", or "access" if it is not known. */
const char *access_kind_word(uint8_t flags);

struct latency {
	uint64_t samples, total;
	uint32_t min, max;
};

static inline void latency_merge(struct latency *sum, struct latency more)
{
	if (!more.samples)
		return;
	sum->min = sum->samples ? min_u64(sum->min, more.min) : more.min;
	sum->max = max_u64(sum->max, more.max);
	sum->samples += more.samples;
	sum->total += more.total;
}

static inline void latency_add(struct latency *sum, uint32_t cycles)
{
	latency_merge(sum, (struct latency){ cycles != 0, cycles, cycles, cycles });
}

/* What the hardware said that it sampled. */
enum access_operation {
	OPERATION_LOAD,
	OPERATION_STORE,
	OPERATION_UNKNOWN,
	OPERATION_COUNT
};

/* A sum of accesses. Zeroed, it is empty. */
struct access_figures {
	uint64_t samples, reads, writes; /* an access can be both, or of unknown kind */
	uint64_t first_offset, last_offset; /* the lowest and highest that were touched in the object */
	double costs[OPERATION_COUNT]; /* each access's period times its latency, which is at least 1 */
	struct latency latency;
	const struct data_access *first; /* gives whatever the keys of the sum have in common */
	uint32_t other_callers; /* the outer frames of the first one's allocation that some other lacks */
	bool has_several_fields; /* otherwise `first` is one that has the field, if any has */
};

/* How many innermost frames the allocations of all its accesses have in common. */
static inline uint32_t access_figures_allocation_depth(const struct access_figures *figures)
{
	const struct allocation *allocation = figures->first->area->allocation;

	return allocation ? allocation->depth - figures->other_callers : 0;
}

void access_figures_add(struct access_figures *sum, const struct access_figures *more);
