#include "base/sort.h"

enum {
	DIGIT_BITS = 9,
	DIGITS = 1 << DIGIT_BITS
};

__attribute__((always_inline)) static inline void distribute_words(const uint64_t *from, uint64_t *to,
								   size_t count, size_t words, unsigned shift)
{
	size_t places[DIGITS] = { 0 }, total = 0;

	for (size_t i = 0; i < count; i++)
		places[from[i * words] >> shift & (DIGITS - 1)] += words;
	for (size_t digit = 0; digit < DIGITS; digit++) {
		size_t size = places[digit];

		places[digit] = total;
		total += size;
	}
	for (size_t i = 0; i < count; i++, from += words) {
		size_t *place = &places[*from >> shift & (DIGITS - 1)];

		memcpy(&to[*place], from, words * sizeof(*from));
		*place += words;
	}
}

/* With a constant size, an item is copied without a loop or a call. */
static void distribute(const uint64_t *from, uint64_t *to, size_t count, size_t words, unsigned shift)
{
	if (words == 1)
		distribute_words(from, to, count, 1, shift);
	else if (words == 2)
		distribute_words(from, to, count, 2, shift);
	else if (words == 3)
		distribute_words(from, to, count, 3, shift);
	else if (words == 4)
		distribute_words(from, to, count, 4, shift);
	else
		distribute_words(from, to, count, words, shift);
}

bool sort_by_key(void *items, size_t count, size_t item_size)
{
	uint64_t varying = 0;
	bool sorted = true;

	for (size_t i = 1; i < count; i++) {
		uint64_t previous = key_at(items, i - 1, item_size), key = key_at(items, i, item_size);

		varying |= previous ^ key;
		sorted &= previous <= key;
	}
	if (sorted)
		return true;

	uint64_t *spare = malloc(count * item_size), *from = items, *to = spare;

	if (!spare)
		return false;
	while (varying) {
		unsigned shift = __builtin_ctzll(varying);
		uint64_t *filled = to;

		distribute(from, to, count, item_size / sizeof(*from), shift);
		varying &= ~((uint64_t)(DIGITS - 1) << shift);
		to = from;
		from = filled;
	}
	if (from == spare)
		memcpy(items, spare, count * item_size);
	free(spare);
	return true;
}
