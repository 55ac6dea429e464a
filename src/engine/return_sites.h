/* Where a function can return to: after each direct call to it in its binary's section of code. */
#pragma once

#include "engine/worker.h"

enum {
	RETURN_SITES_MAX = 64
};

struct return_sites {
	size_t count; /* 0 also if there are too many */
	struct runtime_address addresses[RETURN_SITES_MAX];
};

/* For x86-64 and aarch64. The first call for a binary reads all its code. */
MUST_USE struct error *binary_calls_to(struct binary *binary, struct elf_address function,
				       const struct indexed_call **calls, size_t *count);

/* For the x86-64 function that holds `address`. */
MUST_USE struct error *return_sites_find(struct worker *worker, const struct viewpoint *from,
					 struct runtime_address address, struct return_sites *sites);
