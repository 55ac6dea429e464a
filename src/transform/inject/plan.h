/*
 * What `inject --jit` adds to a recording: an ELF image for each JIT function, and an mmap record for each
 * place where it stood. Code that moved has one image and several places.
 *
 * perf knows no lifetimes: a mapping replaces whatever it overlaps. So the plan also says which of the
 * recording's own mappings would wipe out images, and how far an image may reach beyond its code.
 */
#pragma once

#include "base/address.h"
#include "base/build_id.h"
#include "base/notes.h"

struct engine;
struct space;

struct inject_image {
	const struct jit_function *function;
	int32_t pid;
	uint64_t index; /* with `pid`, its name */

	/* Once it is written. */
	const char *path;
	struct build_id build_id;
	uint64_t code_offset, mapped_size;
};

struct inject_place {
	uint64_t start, end, time;
	const struct space *space;
	int32_t pid;
	uint32_t image;
	uint64_t reach; /* the highest `end` so far */
	uint32_t order; /* of two with one time, the later lies on top */
};

/* Starts out zeroed. */
struct inject_plan {
	VECTOR(struct inject_image) images;
	VECTOR(struct inject_place) places; /* by address */
	struct arena paths;
};

/* Runs a newly opened engine to the end. `sampled_only` leaves out what is in no sample or stack,
 * unless the samples have branches, which could lead anywhere. */
MUST_USE struct error *inject_plan_make(struct engine *engine, bool sampled_only, struct inject_plan *plan);

/* Whether a mapping made at `time` would cover a function that was placed by then. */
bool inject_plan_is_covered_by(const struct inject_plan *plan, const struct space *space,
			       struct runtime_address start, uint64_t size, uint64_t time);

/*
 * The size of its mapping. That includes the unwind tables, for perf to find, unless other code lies there.
 */
uint64_t inject_plan_mapped_size(const struct inject_plan *plan, const struct inject_place *place);

void inject_plan_free(struct inject_plan *plan);
