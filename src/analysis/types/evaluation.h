/* What a value means, given what its roots mean so far. */
#pragma once

#include "analysis/types/inference.h"

struct root {
	uint32_t value;
	bool is_set; /* otherwise nothing has reached it yet */
	bool is_final; /* it depends on no other root, or was given up */
	struct meaning meaning;
};

/* Where a value is used. */
struct vantage {
	uint32_t block;
	bool enters_loop; /* as the first value of a pointer that the loop moves */
};

/* False while one of its roots is not set. */
bool evaluate_value(const struct inference *inference, uint32_t value, struct vantage from,
		    struct meaning *meaning);
