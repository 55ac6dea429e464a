/*
 * The frames that the recorder read from a runtime. They are 64-bit words after a sample's last field, where
 * perf does not look. The first is a head, and each of the others has a tag and a value:
 *
 *	head { AFTER n | ANCHOR address | MACHINE stack pointer } frames... [CALLER] ...
 *
 * Each of those three tags opens a segment, and says where it stands among the native frames of user space.
 * docs/internals/formats.md has the details.
 */
#pragma once

#include "base/buffer.h"
#include "format/sample.h"

enum {
	MANAGED_CHUNK_VERSION = 1,
	MANAGED_TAG_SHIFT = 60,
	MANAGED_MAX_FUNCTIONS = 1 << 28
};

/* The flags of a head. */
enum {
	MANAGED_UNVERIFIED = 1, /* the process has a runtime, but nothing is known of its frames */
	MANAGED_CUT = 2, /* the outermost frames are missing */
	MANAGED_NAMES_LEAF = 4 /* the first function is what the first address in user space belongs to */
};

enum managed_tag {
	MANAGED_RETURN, /* a return address */
	MANAGED_EXACT, /* any other address */
	MANAGED_FUNCTION, /* its number, and in the low 32 bits its line */
	MANAGED_AFTER, /* so many more native frames come first */
	MANAGED_ANCHOR, /* the native frame that holds this address comes first; for 0, the next loop */
	MANAGED_MACHINE, /* native frames below this stack pointer come first; the rest are replaced */
	/* A return address. Untagged words follow: stack pointer, frame pointer, a count, so many of the
	 * stack. */
	MANAGED_CALLER
};

static inline uint64_t managed_head(uint16_t flags)
{
	return SAMPLE_MANAGED_MAGIC << 16 | flags;
}

/* 0 for a sample without managed frames. */
static inline uint16_t managed_flags(const struct sample *sample)
{
	return sample->managed.count ? (uint16_t)words_get(sample->managed, 0) : 0;
}

static inline uint64_t managed_value(uint64_t word)
{
	return word & ((1ULL << MANAGED_TAG_SHIFT) - 1);
}

static inline enum managed_tag managed_tag(uint64_t word)
{
	return word >> MANAGED_TAG_SHIFT;
}

static inline uint64_t managed_word(enum managed_tag tag, uint64_t value)
{
	return (uint64_t)tag << MANAGED_TAG_SHIFT | managed_value(value);
}

enum {
	MANAGED_IS_LABEL = 1
};

/* A CHUNK_MANAGED_FUNCTION. Three texts follow, each with its NUL: the language, the symbol and the file. */
struct managed_function_chunk {
	uint32_t number; /* from 0 up, in the order of these chunks */
	int32_t pid; /* of a function that belongs with that process's JIT code; else 0 */
	uint32_t first_line; /* or 0 */
	uint32_t flags;
};
