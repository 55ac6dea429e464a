/*
 * The way from a type to the bytes that an access touches, and what a programmer calls them.
 *
 * The insides of a language's own library are not named: `hits` is the field, and not the integer in its
 * atomic; and the struct that a shared pointer or a map holds is the outermost one, and not their node.
 */
#pragma once

#include "analysis/types/doubt.h"
#include "base/buffer.h"
#include "base/interner.h"
#include "image/locals.h"

enum {
	MAX_PATH_LINKS = 32
};

/* Set the first two members, and zero the rest. A lack of memory is noted, and makes things unknown. */
struct type_reader {
	struct image *image;
	struct interner *names;
	struct buffer text;
	bool failed;
};

static inline void type_reader_note(struct type_reader *reader, struct error *error)
{
	reader->failed |= error != NULL;
	error_destroy(error);
}

struct path_link {
	const struct data_type *type;
	const struct data_member *member; /* that led to it, or NULL */
	uint64_t offset; /* of the access in it */
	uint64_t start; /* of it in the first link, as if every index were 0 */
	bool is_indexed; /* an array, by a number that is not known */
};

struct type_path {
	struct path_link links[MAX_PATH_LINKS];
	unsigned count;
	enum type_doubt doubt;
};

/* The access is at `offset` plus some multiple of `stride`. */
void type_path_find(struct type_reader *reader, const struct data_type *type, uint64_t offset,
		    uint64_t stride, struct type_path *path);

static inline const struct path_link *type_path_end(const struct type_path *path)
{
	return &path->links[path->count - 1];
}

/* What a pointer at the path's end points to. */
struct pointee {
	const struct data_type *type; /* or NULL */
	enum type_doubt doubt; /* then */
	bool is_array; /* the pointer is that of a vector or a slice */
	bool is_reference;
};

struct pointee type_path_pointee(struct type_reader *reader, const struct type_path *path);

static inline bool type_is_record(const struct data_type *type)
{
	return type->kind == DATA_STRUCT || type->kind == DATA_UNION;
}

/* Whether they are one type, though perhaps of two compilation units. */
bool data_types_equal(const struct data_type *one, const struct data_type *other);

/* Whether it ends in an array that may be longer than it says. */
bool data_type_is_open(const struct data_type *type);

/* The rest is in type_names.c. */

/* Whether it belongs to the library of C, C++, Rust or Go. */
bool data_type_is_library(const struct data_type *type);

/* The link of the outermost struct that is the program's own, or NO_ID. */
uint32_t type_path_own_struct(const struct type_path *path);

/* As it starts a field's name: "order" for a `const struct order`. Interned. */
const char *data_type_short_name(struct type_reader *reader, const struct data_type *type);

/*
 * Returns `prefix` and the way on from link `from`, interned. Sets `*named` to the last link that it names.
 */
const char *type_path_name(struct type_reader *reader, const struct type_path *path, unsigned from,
			   const char *prefix, const struct path_link **named);

/* Interns `text` with `suffix`. */
const char *type_reader_keep(struct type_reader *reader, const char *text, const char *suffix);
