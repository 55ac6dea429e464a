/*
 * Keeps the code, lines and unwind tables that came inside a recording, until somebody asks for them. Few of
 * them ever are, so all but the latest wait in a temporary file; without one they stay in memory.
 *
 * A zeroed store is empty and ready. Any number of threads may read while none adds.
 */
#pragma once

#include "base/buffer.h"

struct jit_store {
	struct buffer latest;
	uint64_t in_file; /* how many bytes come before `latest` */
	int fd; /* if `has_file` */
	bool has_file;
	bool stays_in_memory; /* the owner may set this; so does a failure of the file */
};

/* Sets `*offset` to where the bytes can be read again. */
MUST_USE struct error *jit_store_add(struct jit_store *store, const void *bytes, size_t size,
				     uint64_t *offset);

/* Reads within what one call added. */
MUST_USE bool jit_store_read(const struct jit_store *store, uint64_t offset, void *bytes, size_t size);

void jit_store_free(struct jit_store *store);
