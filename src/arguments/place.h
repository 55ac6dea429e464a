/* A value at one hit that has been found but not yet read: it is in memory, or came in registers. */
#pragma once

#include "arguments/capture.h"
#include "arguments/containers.h"
#include "arguments/gap.h"
#include "unwind/location.h"

/* What is known of a thread at a hit. */
struct hit_state {
	struct image *image;
	const struct location_frame *frame;
	struct capture *capture;
	uint32_t max_string;
};

struct value_place {
	const struct data_type *type;
	enum value_gap gap; /* why it was not found, or why bytes of `datum` are unknown */
	bool is_in_memory;
	uint64_t address;
	struct datum datum; /* unless it is in memory */
};

/* The elements of a container. */
struct elements {
	struct value_place first;
	uint64_t count; /* UINT64_MAX if a NUL ends them */
};

static inline struct value_place place_at(const struct data_type *type, uint64_t address)
{
	return (struct value_place){ type, GAP_NONE, true, address };
}

/* Reads the first DATUM_SIZE bytes. Some may be known even after a gap. */
enum value_gap place_load(const struct hit_state *state, const struct value_place *place,
			  struct datum *datum);

struct value_place place_member(const struct hit_state *state, const struct value_place *place,
				const struct data_member *member);

/* The element of an array that starts with `first`. */
struct value_place place_element(const struct value_place *first, uint64_t index);

/* What a pointer points to, which has the type `target`. */
struct value_place place_follow(const struct hit_state *state, const struct value_place *pointer,
				const struct data_type *target);

struct elements place_elements(const struct hit_state *state, const struct value_place *place,
			       const struct container *container);

/* Sets `*variant` to the one that a Rust enum holds. */
enum value_gap place_variant(const struct hit_state *state, const struct value_place *place,
			     const struct data_variant **variant);
