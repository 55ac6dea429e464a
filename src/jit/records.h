/*
 * Encodes jitdump records. What is known only under the dump's lock is left zero, and stamped in afterwards.
 */
#pragma once

#include <sonde/jit.h>

#include "jit/bytes.h"

struct stamp {
	uint64_t time;
	uint32_t pid, tid;
	uint64_t id; /* for a load */
};

void sonde_put_dump_header(struct bytes *out, uint64_t flags, const struct stamp *stamp);

/* Lines, unwind tables and the load, up to where the code's bytes follow. */
MUST_USE int sonde_put_load(struct bytes *out, const struct sonde_jit_code *code);

void sonde_put_move(struct bytes *out, uint64_t id, uint64_t from, uint64_t to, uint64_t size);
void sonde_put_close(struct bytes *out);

void sonde_stamp_records(struct bytes *out, const struct stamp *stamp);
