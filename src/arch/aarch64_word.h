/* The bit fields of an aarch64 instruction. `width` is below 32. */
#pragma once

#include "base/common.h"

static inline uint32_t field(uint32_t word, unsigned low, unsigned width)
{
	return word >> low & ((1U << width) - 1);
}

static inline int64_t signed_field(uint32_t word, unsigned low, unsigned width)
{
	return (int64_t)field(word, low, width) - ((int64_t)field(word, low + width - 1, 1) << width);
}
