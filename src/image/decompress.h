/*
 * The compression found inside ELF files. zlib streams go through libdeflate, which is over twice as fast.
 *
 * A result comes from malloc. It is NULL if the input is damaged or exceeds the maximum compression ratio;
 * only a lack of memory is an error.
 */
#pragma once

#include "base/error.h"

/* As in a compressed section's header. */
enum compression {
	COMPRESSION_ZLIB = 1,
	COMPRESSION_ZSTD = 2,
	COMPRESSION_GZIP = 0x1f8b /* only of whole files */
};

/* The input must expand to exactly `size` bytes. */
MUST_USE struct error *decompress_sized(enum compression method, const void *input, size_t input_size,
					uint64_t size, uint8_t **result);

MUST_USE struct error *decompress_xz(const void *input, size_t input_size, uint8_t **result, size_t *size);

/* A whole file from xz, gzip or zstd, as modules are shipped. */
MUST_USE struct error *decompress_file(const uint8_t *input, size_t input_size, uint8_t **result,
				       size_t *size);
