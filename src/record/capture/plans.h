/* The plans of the watched functions, and the check of the expressions against them. */
#pragma once

#include "arguments/plan.h"

/* A watched function in one process. */
struct planned_entry {
	uint64_t address; /* of its breakpoint */
	uint64_t bias;
	const struct call_plan *plan;
};

typedef VECTOR(struct planned_entry) planned_entries;

struct planned_function {
	const char *name;
	struct value_body *body; /* or NULL */
	struct call_plan *plan; /* or NULL */
};

/* Set `request`, and zero the rest. The images must outlast it. */
struct capture_plans {
	const struct capture_request *request;
	MAP(struct binary *) binaries; /* by the address of the image */
	MAP(struct planned_function) functions; /* by image and entry */
	struct arena arena;
};

/* Sets `*plan`, to NULL if the types are not known. An expression that does not fit is an ERROR_USAGE. */
MUST_USE struct error *capture_plans_find(struct capture_plans *plans, struct image *image,
					  struct elf_address entry, const char *name,
					  const struct call_plan **plan);

/* Returns an ERROR_USAGE if some expression would be read in none of the functions so far. */
MUST_USE struct error *capture_plans_check(const struct capture_plans *plans, bool has_returns);

void capture_plans_free(struct capture_plans *plans);
