/*
 * Tables in huge pages. A small page costs a fault and a place in the TLB, which together take a quarter of a
 * report's time. Most kernels give huge pages only to those who ask.
 */
#pragma once

#include "base/common.h"

/* For memory from malloc() that is about to be filled. Does nothing to what is too small for a huge page. */
void pages_advise_huge(void *bytes, size_t size);

/*
 * Makes malloc() serve all threads from one heap that starts with huge pages. It concerns the whole process,
 * so it is for a program to call, and not for a library.
 */
void pages_use_huge_heap(void);
