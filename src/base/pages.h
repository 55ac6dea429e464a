/*
 * Tables in huge pages. A small page costs a fault and a place in the TLB, which together take up to a
 * quarter of a report's time. Most kernels give huge pages only to those who ask.
 */
#pragma once

#include "base/common.h"

enum {
	HUGE_PAGE_SIZE = 2 << 20
};

/* For memory that is about to be filled. Does nothing to what is too small for a huge page. */
void pages_advise_huge(void *bytes, size_t size);
