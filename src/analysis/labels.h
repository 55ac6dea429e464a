/*
 * A frame seen from far enough away: as its object, its function or its line. Frames that look the same from
 * there get the same label.
 */
#pragma once

#include "analysis/sort_keys.h"
#include "engine/frame.h"

/* What was not asked for, or is not known, is 0 or NULL. Has no padding, so that it can be interned. */
struct label {
	const char *object;
	const char *symbol;
	const char *file;
	const char *tier;
	uint64_t code_address, loaded; /* one compilation of a JIT function: where and when it was put */
	uint64_t address; /* without a symbol, the place in the object; else what tells namesakes apart */
	uint64_t offset; /* in the symbol, for ASPECT_ADDRESS */
	uint32_t line;
	uint16_t mode; /* perf's letter: '.' for user code, 'k' for the kernel */
	uint8_t inlined;
	uint8_t nameless; /* `symbol` is "OBJECT+0xSTART", and `address` that start */
};

/* Zeroed, it is empty and ready. Labels never move. */
struct labels {
	/*
	 * Whether only names count. Otherwise, as in perf, two functions of one name, an inlined copy and
	 * each address in no known function have labels of their own.
	 */
	bool by_name;
	bool across_builds; /* a function has many addresses, so they cannot tell namesakes apart */

	struct interner all;
	VECTOR(struct recent_label) recent;
	MAP(const char *) texts_by_address;
	struct interner texts;
};

/* A function at a frame: its own, or one inlined there. */
struct site {
	const struct frame *frame;
	const struct frame_site *function;
	const struct frame_site *line;
};

/*
 * `aspects` is a set of enum code_aspect. Returns NO_ID without memory. Texts are recognised by their
 * address, so those of every site must stay as they are until the last label is added.
 */
MUST_USE uint32_t labels_add(struct labels *labels, const struct site *site, unsigned aspects);

static inline const struct label *labels_get(const struct labels *labels, uint32_t id)
{
	return interner_get(&labels->all, id).bytes;
}

/* An order that depends on nothing but their contents. */
int label_compare(const struct label *a, const struct label *b);

/* NULL comes last. */
int text_compare(const char *a, const char *b);

void labels_free(struct labels *labels);
