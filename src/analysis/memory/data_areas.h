/*
 * What memory lay at an address: which bytes they truly are, and what a programmer calls them.
 *
 * Equal addresses in two processes are usually different memory, and one memory can lie at two addresses. So
 * a byte is a `memory` and a position in it. A shared mapping shows the memory (device, inode, generation) at
 * its file offset. All else is the memory of its own address space, also after a fork, where the first write
 * makes a copy. Neither needs a physical address, which the kernel may give to other bytes at any time.
 *
 * Processes that clone(CLONE_VM) made count as separate address spaces. With -p, a thread's stack may take in
 * a block that the kernel had merged with it.
 *
 * The timeline must be complete. One thread at a time.
 */
#pragma once

#include "engine/engine.h"
#include "image/variables.h"

struct area_question {
	const struct space *space; /* or NULL */
	int32_t pid, tid;
	uint64_t address, time;
	bool is_thread_local; /* `address` then counts from the thread pointer */
	uint32_t needs; /* PROT_READ or PROT_WRITE if the access is known to have succeeded; or 0 */
};

/* With the addresses and times around the question that have the same answer for that thread. */
struct area_answer {
	uint64_t first, size;
	struct lifetime valid;
	uint32_t area;
	bool is_unknown; /* the area's kind, where it costs no look-up */
};

static inline bool area_answer_holds(const struct area_answer *answer, uint64_t address, uint64_t time)
{
	return address - answer->first < answer->size && lifetime_holds(answer->valid, time);
}

/* Where a thread's stack pointer was seen, from `time` on. */
struct stack_use {
	const struct space *space;
	int32_t tid;
	uint64_t time, lowest, highest;
};

/* Set `engine`, and zero the rest. */
struct data_areas {
	struct engine *engine;
	MAP(const struct data_area *) all; /* `values` is by id */

	struct interner memories, objects, names;
	MAP(struct space_plan *) plans; /* by space */
	MAP(struct image_layout) layouts; /* by executable mapping */
	MAP(const struct mapping *) generations; /* the first mapping of each inode that gives one */
	bool has_generations;
	MAP(struct area_answer) answers; /* the last for each thread between two edges of mappings */
};

/* Before the first question. */
MUST_USE struct error *data_areas_note_stack(struct data_areas *areas, const struct stack_use *use);

MUST_USE struct error *data_areas_find(struct data_areas *areas, const struct area_question *question,
				       struct area_answer *answer);

/* Adds the area unless it is there. */
MUST_USE struct error *data_areas_number(struct data_areas *areas, const struct data_area *area,
					 uint32_t *id);

void data_areas_free(struct data_areas *areas);

/* The rest is in data_names.c. */

/* Sets `variable->name` to NULL where there is none. */
MUST_USE struct error *data_variable_at(const struct data_areas *areas, const struct data_area *area,
					uint64_t address, struct variable *variable);

/* An address in words. The texts last as long as the areas. */
struct named_data {
	const struct data_area *area;
	uint64_t offset; /* in the object; an ELF address for a global */
	const char *variable; /* or NULL */
	const char *field; /* the variable and the way into it, as in "stats.slots[3].hits"; or NULL */
	const char *type; /* the field's, or NULL */
	uint64_t field_offset, field_size; /* the offset is in the object too */
	bool is_padding;
};

/* `folded` leaves out the indexes of arrays. */
MUST_USE struct error *data_name(struct data_areas *areas, const struct data_area *area, uint64_t address,
				 bool folded, struct named_data *datum);
