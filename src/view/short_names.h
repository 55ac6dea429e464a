/*
 * The short names of the functions in one piece of output. Where two would read alike, each gets the name
 * of its file or the first word that is its own, and if need be a number:
 *
 *	Cache<>::find [Order]
 *	Cache<>::find [Invoice]
 */
#pragma once

#include "profile/dictionary.h"
#include "view/short_name.h"

enum {
	/* In columns, where nothing else limits a name. */
	SHORT_NAME_WIDTH = 100
};

struct shown_name {
	const char *plain, *text;
	const char *mark; /* the end of `text` that tells it from others; or "" */
};

/* Set `width`, and zero the rest. With a width of 0, names stay whole. */
struct short_names {
	size_t width;
	MAP(struct shown_name) by_name;
	struct arena arena;
};

/* For --full-names. */
static inline struct short_names short_names_start(bool full_names)
{
	return (struct short_names){ full_names ? 0 : SHORT_NAME_WIDTH };
}

/* `plain`, unless it is NULL, is what to shorten in place of `name`. Both are copied. */
MUST_USE struct error *short_names_add(struct short_names *names, const char *name, const char *plain);

/* Adds the functions whose names are too long, also the inlined ones. */
MUST_USE struct error *short_names_add_frames(struct short_names *names, const struct dictionary *dictionary);

/* After the last name is added. */
MUST_USE struct error *short_names_finish(struct short_names *names);

/* For text_append(). A name that was not added stays as it is. Any number of threads may ask at once. */
const char *short_names_get(const struct short_names *names, const char *name);

/* "" for a name that has none, or was not added. */
const char *short_names_mark(const struct short_names *names, const char *name);

/* Suits CLEANUP. */
void short_names_free(struct short_names *names);
