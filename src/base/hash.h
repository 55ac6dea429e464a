/* Fast hashes for tables in memory. Keys are always compared too: nothing is identified by its hash. */
#pragma once

#include "base/common.h"

/* Folds the two halves of a 128-bit product, so that every input bit reaches every output bit. */
static inline uint64_t hash_pair(uint64_t a, uint64_t b)
{
	__uint128_t product = (__uint128_t)(a ^ 0x9e3779b97f4a7c15) * (b ^ 0xc2b2ae3d27d4eb4f);

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_u64(uint64_t value)
{
	return hash_pair(value, 0);
}

static inline uint64_t hash_bytes(const void *bytes, size_t size)
{
	const uint8_t *at = bytes;
	uint64_t hash = size, words[2];

	for (; size >= 16; at += 16, size -= 16) {
		memcpy(words, at, 16);
		hash = hash_pair(words[0], words[1] ^ hash);
	}

	uint64_t first = 0, rest = 0;
	uint32_t half = 0;

	if (size & 8) {
		memcpy(&first, at, 8);
		at += 8;
	}
	if (size & 4) {
		memcpy(&half, at, 4);
		at += 4;
	}
	rest = half;
	for (size &= 3; size; size--)
		rest = rest << 8 | *at++;
	return hash_u64(hash_pair(first, rest ^ hash));
}

/* FNV-1a, for what is stored. It is slow, and the same on every machine and in every version. */
static inline uint64_t hash_stable(const void *bytes, size_t size)
{
	uint64_t hash = 0xcbf29ce484222325;

	for (size_t i = 0; i < size; i++)
		hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
	return hash;
}
