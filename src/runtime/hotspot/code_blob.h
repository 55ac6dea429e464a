/* The code cache. All generated code lies in blobs; an nmethod is the blob of a compiled method. */
#pragma once

#include "runtime/hotspot/layout.h"
#include "runtime/walk.h"

struct code_blob {
	uint64_t address; /* of its header */
	uint64_t start, end; /* of its code */
	uint64_t frame_size; /* in bytes, with the return address; 0 if it has no fixed frame */
	uint64_t name; /* the address of the text */

	/* The rest is 0 unless it is an nmethod. No two compilations have the same id. */
	uint64_t method;
	uint64_t deopt_handlers[2];
	int32_t original_pc_slot, compile_id;
};

static inline bool hotspot_is_interpreter(const struct hotspot_layout *layout, uint64_t address)
{
	return address >= layout->interpreter_start && address < layout->interpreter_end;
}

bool hotspot_is_generated(const struct hotspot_layout *layout, uint64_t address);

bool code_blob_find(struct runtime_walk *walk, uint64_t address, struct code_blob *blob);

/* Likewise, and faster for an address that comes up again and again. */
bool code_blob_find_return(struct runtime_walk *walk, uint64_t address, struct code_blob *blob);

bool code_blob_is_named(struct runtime_walk *walk, const struct code_blob *blob, const char *prefix);

/* Whether the process has the nmethod even now. */
bool code_blob_is_unchanged(struct runtime_walk *walk, const struct code_blob *blob);

/* These return the code around `address`, or NULL. The thread need not stand still. */
const struct runtime_code *nmethod_code(struct runtime_walk *walk, const struct code_blob *blob,
					uint64_t epoch);
const struct runtime_code *stub_code(struct runtime_walk *walk, const struct code_blob *blob,
				     uint64_t address);

/* The first word of each key for walk_recall(). */
enum hotspot_fact {
	FACT_RETURN,
	FACT_NMETHOD,
	FACT_STUB,
	FACT_STUB_LIST,
	FACT_METHOD,
	FACT_METHOD_CONTENT
};
