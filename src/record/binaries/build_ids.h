/* The build-id that a segment has stated last for each path, which its trailer repeats. */
#pragma once

#include "base/buffer.h"
#include "base/build_id.h"
#include "base/interner.h"

struct path_identity {
	struct build_id id;
	bool is_kernel;
};

/* A zeroed table is empty and ready. */
struct build_ids {
	MAP(struct path_identity) paths;
};

/* Appends a build-id record to `out`, unless the path has that id already or the id is empty. */
MUST_USE struct error *build_ids_set(struct build_ids *ids, const char *path, struct path_identity identity,
				     struct buffer *out);

/* Returns a copy of the path that lasts as long as the table, or NULL without memory. */
MUST_USE const char *build_ids_keep_path(struct build_ids *ids, const char *path);

void build_ids_encode(const struct build_ids *ids, struct buffer *out);
