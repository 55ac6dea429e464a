/* What tells the rows of a report apart, which is also what its columns show. */
#pragma once

#include "base/error.h"

enum sort_key {
	SORT_COMM,
	SORT_PID,
	SORT_TID,
	SORT_CPU,
	SORT_OBJECT,
	SORT_SYMBOL,
	SORT_LINE,
	SORT_FILE,
	SORT_TIER,
	SORT_COMPILATION,
	SORT_HOST,
	/* The rest are about branches, for which the keys about code above are about the target. */
	SORT_OBJECT_FROM,
	SORT_OBJECT_TO,
	SORT_SYMBOL_FROM,
	SORT_SYMBOL_TO,
	SORT_LINE_FROM,
	SORT_LINE_TO,
	SORT_MISPREDICT,
	SORT_CYCLES,
	SORT_KEY_COUNT
};

/* The part of a place in code that a key is about. */
enum code_aspect {
	ASPECT_OBJECT = 1,
	ASPECT_SYMBOL = 2,
	ASPECT_FILE = 4,
	ASPECT_LINE = 8,
	ASPECT_ADDRESS = 16,
	ASPECT_TIER = 32,
	ASPECT_COMPILATION = 64
};

struct sort_key_info {
	const char *name; /* on the command line and in JSON */
	const char *title;
	enum code_aspect aspect; /* or 0 */
	bool of_source; /* of a branch */
};

const struct sort_key_info *sort_key_info(enum sort_key key);

struct sort_keys {
	enum sort_key keys[SORT_KEY_COUNT];
	size_t count;
};

/* Adds the keys in "comm,dso,sym". As in perf, the start of a name is enough. */
MUST_USE struct error *sort_keys_add(struct sort_keys *sort, const char *list);

bool sort_keys_have(const struct sort_keys *sort, enum sort_key key);
bool sort_keys_need_branches(const struct sort_keys *sort);

/* Does nothing if the key is there. */
void sort_keys_put_first(struct sort_keys *sort, enum sort_key key);

/* All the aspects that the keys ask about the sampled place, or about a branch's source. */
unsigned sort_keys_aspects(const struct sort_keys *sort, bool of_source);
