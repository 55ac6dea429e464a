/*
 * A capture is what the recorder read while a thread was stopped at a breakpoint. It follows the sample's
 * last field, where perf does not look: a word with SAMPLE_CAPTURE_MAGIC in its top 48 bits, then pieces.
 * Each is a struct capture_piece and its bytes, padded to 8.
 */
#pragma once

#include "format/sample.h"

enum {
	CAPTURE_VERSION = 1,
	CAPTURE_DEFAULT_STRING = 256,
	CAPTURE_MAX_STRING = 4096
};

enum capture_space {
	CAPTURE_MEMORY,
	CAPTURE_VECTOR /* the address is a register's DWARF number, and the bytes are its low half */
};

struct capture_piece {
	uint64_t address;
	uint32_t size;
	uint32_t space;
};

/* A CHUNK_CAPTURE_REQUEST, which precedes the samples. The expressions follow, each with its NUL. */
struct capture_request_chunk {
	uint32_t max_string; /* in bytes */
	uint32_t expression_count;
	uint32_t with_members; /* 0 or 1 */
};
