/* Gives frames their names, in parallel by object. */
#pragma once

#include "engine/binaries.h"
#include "profile/frame.h"

/* Each level includes those before it, and costs more. */
enum frame_detail {
	DETAIL_NONE,
	DETAIL_SYMBOLS,
	DETAIL_LINES
};

struct symbolize_options {
	enum frame_detail detail;
	bool inlines;
	bool keep_mangled;
	bool only_managed; /* binaries get neither lines nor inlined calls */
	uint32_t mapped_runtimes; /* a bit for each in `runtime_table` whose `jit_binary` is mapped */
};

MUST_USE struct error *symbolize(struct frame *const *frames, size_t count, const struct binaries *binaries,
				 const struct symbolize_options *options, unsigned jobs);
