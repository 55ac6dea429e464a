/* Binary search over any sorted sequence. */
#pragma once

#include "base/common.h"

/*
 * The first index from `from` up to `to` for which `is_before` is false, or else `to`. That expression, in
 * which `index` is declared, must hold for all indices below some point and for none from there on:
 *
 *	size_t begun = search_boundary(i, 0, count, spans[i].start <= address);
 */
#define search_boundary(index, from, to, is_before)                     \
	({                                                              \
		size_t low_ = (from), high_ = (to);                     \
		while (low_ < high_) {                                  \
			const size_t index = low_ + (high_ - low_) / 2; \
			if (is_before)                                  \
				low_ = (index) + 1;                     \
			else                                            \
				high_ = (index);                        \
		}                                                       \
		low_;                                                   \
	})
