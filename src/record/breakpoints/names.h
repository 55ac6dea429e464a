/*
 * Which functions of a binary the watched names mean. A symbol is taken, with its clones, if it has the name
 * raw, demangled or with its C++ parameters. Failing that anywhere, it may have the name as a word, as
 * "Queue<int>::push" has "push" and "Queue::push". Either way, all that are taken must be one function, or
 * instances of one template.
 */
#pragma once

#include "base/notes.h"
#include "format/chunk.h"
#include "format/encode.h"
#include "image/image.h"
#include "record/breakpoints/entry.h"
#include "record/breakpoints/exits.h"
#include "record/breakpoints/hits.h"
#include "record/capture/plans.h"

struct breakpoint_match {
	uint32_t name; /* its index in the request */
	uint64_t address;
	const char *symbol, *shown;
	bool is_resolver;
	struct breakpoint_entry entry;
};

/* What a hit at a runtime address is, where returns are watched. */
struct breakpoint_place {
	struct watched_place watched; /* its name is NULL for a mere exit */
	uint32_t function; /* its name's index in the request */
	bool is_exit, is_go, lacks_exits;
};

struct breakpoint_binary {
	struct image *image;
	const char *path;
	VECTOR(struct breakpoint_match) matches;
	MAP(u64_vector) slots; /* its GOT slots, by the address of an IFUNC's match */
	struct code_bounds code;
	MAP(struct function_exits) exits; /* by the ELF address of an entry */
	MAP(struct function_exits) callers; /* likewise; see function_exits_find_callers() */
	MAP(struct return_site) return_sites; /* by ELF address */
	bool has_goroutine_register; /* it is Go, of a version that keeps the goroutine in a register */
	uint64_t preemption; /* the address of Go's runtime.asyncPreempt, or 0 */
	/* Once a program has been seen to start, these say how many of its modules had a match by then. */
	bool was_started;
	size_t matching_modules;
	bool is_libc, is_loader;
	bool knows_leak_checker, has_leak_checker;
};

struct breakpoint_name {
	bool is_found, is_planned;
	const char *meaning; /* the generic name of the function that was found first, or NULL */
	struct interner candidates; /* the functions that an ambiguous name may mean */
};

/* Set `request` and `out`, and zero the rest. */
struct breakpoint_names {
	const struct breakpoint_request *request;
	VECTOR(struct breakpoint_name) states;
	MAP(struct breakpoint_binary *) binaries; /* by struct inode_key */
	MAP(struct breakpoint_place) places; /* by runtime address, in whichever process */
	struct capture_plans plans; /* unless its request is NULL */
	struct interner paths, announced;
	struct buffer *out; /* gets the chunks */
	bool has_jit; /* some binary holds a JIT compiler */
	struct arena arena;
};

/* Sets `*binary` to the binary of an executable mapping, or to NULL. */
MUST_USE struct error *breakpoint_names_binary(struct breakpoint_names *names, uint32_t pid,
					       const struct user_mapping *mapping,
					       struct breakpoint_binary **binary);

/* Makes the chunk for a function, once. */
MUST_USE struct error *breakpoint_names_announce(struct breakpoint_names *names, const char *shown,
						 const char *path, struct watched_function_chunk fields);

/* Returns an error if some name is ambiguous so far. */
MUST_USE struct error *breakpoint_names_check(const struct breakpoint_names *names);

/* Returns an error if an expression fits no function. Unless `is_final`, it waits until all are found. */
MUST_USE struct error *breakpoint_names_check_expressions(const struct breakpoint_names *names,
							  bool is_final);

/* Returns the error that says why a name was not found. */
ERROR_RESULT struct error *breakpoint_names_explain(struct breakpoint_names *names, size_t index);

/* Notes the functions that have inlined copies, which no breakpoint sees. */
MUST_USE struct error *breakpoint_names_note_inlining(struct breakpoint_names *names, struct notes *notes);

void breakpoint_names_free(struct breakpoint_names *names);
