/* The members of a parameter that are read unasked, so that slow calls can be told from the rest by them. */
#pragma once

#include "arguments/expression.h"

enum {
	MAX_IMPLIED_MEMBERS = 48 /* of one parameter */
};

struct named_path {
	const char *name; /* as --show would spell it */
	struct access_path path;
};

struct member_list {
	struct named_path items[MAX_IMPLIED_MEMBERS];
	uint32_t count;
};

/* Lists the numbers, pointers, strings and enums within two pointers of a value, the nearest first. */
MUST_USE struct error *members_list(struct image *image, const char *name, const struct data_type *type,
				    struct arena *arena, struct member_list *list);
