/* The members of a source map that give files and lines. */
#pragma once

#include "base/buffer.h"

struct source_map_json {
	struct buffer mappings, root;
	struct buffer sources; /* each ends in a NUL; one that the map leaves out is empty */
	size_t source_count;
};

/* Returns false unless the text is a whole map of version 3. One made of sections has no mappings. */
MUST_USE bool source_map_json_read(const char *text, size_t size, struct source_map_json *json);

void source_map_json_free(struct source_map_json *json);
