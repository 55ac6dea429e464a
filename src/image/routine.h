/*
 * What DWARF says about a function's parameters: their types, where each is at an instruction, and what
 * callers pass. The ownership rules of image/image.h apply, and only a lack of memory is an error.
 */
#pragma once

#include "image/data_type.h"
#include "image/image.h"

enum location_kind {
	LOCATION_NONE,
	LOCATION_NUMBER, /* a constant: `number` */
	LOCATION_BYTES, /* a constant: `bytes` */
	LOCATION_FIXED, /* one expression for all instructions, which holds only while the frame is set up */
	LOCATION_LISTED, /* an expression for this very instruction */
};

struct location {
	enum location_kind kind;
	uint32_t size;
	const uint8_t *bytes;
	int64_t number;
	struct dwarf_unit *unit; /* for the functions below that resolve an expression's operands */
};

/* The same in every copy of a function. */
struct parameter_id {
	const struct dwarf_unit *unit;
	uint64_t offset;
};

struct parameter {
	const char *name; /* or NULL */
	const struct data_type *type;
	struct dwarf_unit *unit; /* with `offset`, this copy's entry; NULL if the compiler dropped it */
	uint64_t offset;
	bool is_kept; /* it has a location somewhere */
};

enum routine_language {
	LANGUAGE_OTHER,
	LANGUAGE_C, /* and all that follow the platform's calling convention */
	LANGUAGE_RUST,
	LANGUAGE_GO
};

/* A function, or one inlined copy of it. */
struct routine {
	const char *name; /* the linkage name where there is one, not demangled; or NULL */
	uint32_t line; /* of its declaration, or 0 */
	const struct routine *host; /* what it was inlined into, or NULL */
	const struct parameter *parameters; /* as declared */
	uint32_t parameter_count;
	uint32_t go_result_count; /* Go's results, which follow the parameters in their array */
	const struct data_type *result; /* NULL for none */
	bool is_variadic;
	bool is_described; /* otherwise the lack of parameters means nothing, as with -g1 and assembly */
	enum routine_language language;

	/* Only without a host. */
	struct elf_address entry, end; /* of the part that has the entry */
	bool has_other_parts;
	bool lists_tail_calls;
	bool has_own_convention; /* the compiler says that it has dropped a parameter or the result */
	struct dwarf_unit *unit;
	uint64_t offset;
};

struct call_argument {
	uint32_t register_number; /* in DWARF's numbering, or NO_ID */
	struct parameter_id parameter; /* for one that the callee's clone does not take; or zero */
	struct location value;
};

struct call_site {
	struct elf_address return_address; /* 0 for some tail calls */
	bool is_tail;

	/* What is called, by the first of these that is known. */
	struct elf_address callee;
	const char *callee_name;
	struct location target;

	const struct data_type *result; /* NULL if there is none, or it is not known */
	const struct call_argument *arguments;
	uint32_t argument_count;
};

/* Sorted by return address. */
struct call_sites {
	const struct call_site *items;
	size_t count;
};

/* Sets `*routine` to the innermost one at `address`, or to NULL. */
MUST_USE struct error *image_routine_at(struct image *image, struct elf_address address,
					const struct routine **routine);

static inline const struct routine *routine_outermost(const struct routine *routine)
{
	while (routine && routine->host)
		routine = routine->host;
	return routine;
}

/* `on_arrival` asks about the moment before any statement that the compiler has folded into the address. */
struct location image_parameter_at(struct image *image, const struct parameter *parameter,
				   struct elf_address address, bool on_arrival);

/* These two take a routine without a host. Its calls include those of the routines inlined in it. */
struct location image_frame_base_at(struct image *image, const struct routine *function,
				    struct elf_address address);
MUST_USE struct error *image_call_sites(struct image *image, const struct routine *function,
					struct call_sites *sites);

/* Sets `*target` to what a pointer points to, or to a struct's first template argument; or to NULL. */
MUST_USE struct error *image_type_target(struct image *image, const struct data_type *type,
					 const struct data_type **target);

/* Sets `*found` if a function of that name, or linkage name, was inlined anywhere. Reads all of the DWARF. */
MUST_USE struct error *image_has_inlined(struct image *image,
					 bool (*is_wanted)(void *context, const char *name), void *context,
					 bool *found);

/* Whether the function's own compilation unit has an inlined copy of it too. */
bool routine_is_also_inlined(const struct routine *function);

/* The operands of DW_OP_addrx (0 if damaged), DW_OP_convert and DW_OP_GNU_parameter_ref. */
uint64_t location_address(const struct location *location, uint64_t index);
MUST_USE bool location_integer_type(const struct location *location, uint64_t offset, unsigned *bits,
				    bool *is_signed);
struct parameter_id location_parameter(const struct location *location, uint64_t offset);
