/*
 * Source maps, of version 3: inline, or in a file that the script names. A map is used whole or not at all.
 * Nothing in a map proves that it belongs to its script, so it has to pass these checks:
 *
 *	a map in a file counts only if the script's own file still has the text that the process runs;
 *	every mapping lies within a line of that text, and hardly any starts within a word or in blank space.
 */
#pragma once

#include "runtime/v8/script.h"

enum {
	SOURCE_MAP_MAX_SIZE = 32 << 20
};

/* What is needed of the process's objects. */
struct source_map_input {
	struct buffer url;
	struct buffer text; /* the script's source, as UTF-8 */
	struct buffer kinds; /* an enum character_kind for each unit of the source */
};

void source_map_gather(struct v8_walk *v8, uint64_t source, uint64_t url, struct source_map_input *input);
void source_map_input_free(struct source_map_input *input);

/* Gives the script its mappings, if there is a map that fits. */
void source_map_load(struct runtime_walk *walk, struct source_map_input *input, struct v8_script *script);
