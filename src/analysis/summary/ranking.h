/*
 * Functions by what is charged to them (engine/charge.h), each with its hottest line and what it spends that
 * in. Ties break by content.
 */
#pragma once

#include "engine/charge.h"

/* A function, or what stands for one: "[GC]", a kind of wait, or an object whose code has no names. */
struct named {
	const char *name;
	const struct frame *frame; /* one in the function; or NULL */
	uint64_t start; /* tells apart two of one name and object */
};

/* Gives each of those a number. Zeroed, it is ready. */
struct name_table {
	MAP(struct named) all;
	u32_vector by_frame; /* the number plus 1 */
	struct buffer key;
};

MUST_USE struct error *name_table_add_frame(struct name_table *names, const struct frame *frame,
					    uint32_t *number);
MUST_USE struct error *name_table_add_text(struct name_table *names, const char *text, uint32_t *number);

/* It lasts until the next name is added. */
static inline const struct named *name_table_get(const struct name_table *names, uint32_t number)
{
	return &names->all.values.items[number];
}

/* Accepts NO_ID, which comes first. */
int name_table_compare(const struct name_table *names, uint32_t a, uint32_t b);

void name_table_free(struct name_table *names);

enum {
	MAX_SPENDINGS = 4
};

struct spending {
	uint32_t name; /* NO_ID for the function itself */
	uint64_t period;
};

struct ranked {
	uint32_t name;
	bool is_kept; /* as in struct charge */
	uint64_t period;
	struct source_location line; /* the hottest; without a file if none is known */
	uint64_t line_period;
	struct spending spendings[MAX_SPENDINGS]; /* the heaviest first; the unused have no period */
};

/* Zeroed, it is empty and ready. */
struct ranking {
	MAP(struct ranked) functions; /* after ranking_finish() only its values count, the heaviest first */
	MAP(uint64_t) lines, spendings;
	struct interner files;
	uint64_t period, kept_period;
};

MUST_USE struct error *ranking_add(struct ranking *ranking, const struct charge *charge, uint32_t name,
				   struct spending spending);

void ranking_finish(struct ranking *ranking, const struct name_table *names);

/* The heaviest that the view keeps, or NULL. */
const struct ranked *ranking_first_kept(const struct ranking *ranking);

void ranking_free(struct ranking *ranking);
