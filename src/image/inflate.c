#include "image/inflate.h"

#include <endian.h>

/* An entry of a code: the bits that it takes with and without its extra ones, its kind, and its value. */
enum {
	ENTRY_CODE_BITS_SHIFT = 8,
	ENTRY_LITERAL = 1 << 12,
	ENTRY_MATCH = 1 << 13, /* a length or a distance */
	ENTRY_END = 1 << 14,
	ENTRY_VALUE_SHIFT = 16,
	END_OF_BLOCK = 256,
	DISTANCE_SYMBOLS = 32,
	HEADER_SYMBOLS = 19,
	PIECE = 16
};

struct bits {
	const uint8_t *bytes;
	size_t at;
};

/* At least 57 bits, which is more than a length and a distance take together. */
static inline uint64_t peek(struct bits bits)
{
	uint64_t word;

	memcpy(&word, bits.bytes + bits.at / 8, sizeof(word));
	return le64toh(word) >> bits.at % 8;
}

static uint32_t take(struct bits *bits, unsigned count)
{
	uint32_t value = peek(*bits) & ((1U << count) - 1);

	bits->at += count;
	return value;
}

static uint32_t match_entry(uint32_t base, uint32_t extra_bits)
{
	return base << ENTRY_VALUE_SHIFT | ENTRY_MATCH | extra_bits;
}

static uint32_t length_entry(uint32_t symbol)
{
	uint32_t index = symbol - END_OF_BLOCK - 1;

	if (symbol <= END_OF_BLOCK)
		return symbol == END_OF_BLOCK ? ENTRY_END : symbol << ENTRY_VALUE_SHIFT | ENTRY_LITERAL;
	if (index >= 28)
		return index == 28 ? match_entry(258, 0) : 0;
	return index < 4 ? match_entry(3 + index, 0)
			 : match_entry(3 + ((4 + index % 4) << (index / 4 - 1)), index / 4 - 1);
}

static uint32_t distance_entry(uint32_t symbol)
{
	if (symbol >= 30)
		return 0;
	return symbol < 2 ? match_entry(1 + symbol, 0)
			  : match_entry(1 + ((2 + symbol % 2) << (symbol / 2 - 1)), symbol / 2 - 1);
}

/* The table for one length is two copies of that for the length before, and the new codes. */
static bool build(struct huffman_code *code, const uint8_t *lengths, unsigned count,
		  uint32_t (*entry_of)(uint32_t symbol))
{
	uint32_t starts[HUFFMAN_MAX_BITS + 1] = { 0 }, unused = 1, reversed = 0;

	memset(code->counts, 0, sizeof(code->counts));
	for (unsigned i = 0; i < count; i++)
		code->counts[lengths[i]] += lengths[i] != 0;
	for (unsigned length = 1; length <= HUFFMAN_MAX_BITS; length++) {
		if (code->counts[length] > 2 * unused)
			return false;
		unused = 2 * unused - code->counts[length];
		starts[length] = starts[length - 1] + code->counts[length - 1];
	}
	for (unsigned i = 0; i < count; i++)
		if (lengths[i])
			code->sorted[starts[lengths[i]]++] =
				entry_of(i) + lengths[i] + (lengths[i] << ENTRY_CODE_BITS_SHIFT);
	code->table[0] = 0;
	for (uint32_t length = 1, half = 1, next = 0; length <= HUFFMAN_TABLE_BITS; length++, half *= 2) {
		memcpy(code->table + half, code->table, half * sizeof(*code->table));
		while (next < starts[length]) {
			uint32_t carry = half;

			code->table[reversed] = code->sorted[next++];
			for (; reversed & carry; carry /= 2)
				reversed ^= carry;
			reversed |= carry;
		}
	}
	return true;
}

/* The codes of one length are consecutive numbers. Gives 0 for bits that are no code. */
static uint32_t decode_long(const struct huffman_code *code, uint64_t bits)
{
	for (uint32_t length = 1, rank = 0, passed = 0; length <= HUFFMAN_MAX_BITS; length++, bits >>= 1) {
		rank = rank << 1 | (bits & 1);
		if (rank < code->counts[length])
			return code->sorted[passed + rank];
		rank -= code->counts[length];
		passed += code->counts[length];
	}
	return 0;
}

static inline uint32_t look_up(const struct huffman_code *code, uint64_t bits)
{
	return code->table[bits % ARRAY_SIZE(code->table)];
}

static inline unsigned size_of(uint32_t entry)
{
	return entry % 64;
}

static inline uint32_t value_of(uint32_t entry, uint64_t bits)
{
	return (entry >> ENTRY_VALUE_SHIFT) +
	       (uint32_t)((bits & ((1ULL << size_of(entry)) - 1)) >> (entry >> ENTRY_CODE_BITS_SHIFT) % 16);
}

static bool use_fixed_codes(struct inflate *state)
{
	uint8_t lengths[HUFFMAN_MAX_SYMBOLS], distances[DISTANCE_SYMBOLS];

	for (unsigned i = 0; i < HUFFMAN_MAX_SYMBOLS; i++)
		lengths[i] = i < 144 || i >= 280 ? 8 : i < END_OF_BLOCK ? 9 : 7;
	memset(distances, 5, sizeof(distances));
	return build(&state->lengths, lengths, HUFFMAN_MAX_SYMBOLS, length_entry) &&
	       build(&state->distances, distances, DISTANCE_SYMBOLS, distance_entry);
}

static bool read_codes(struct inflate *state, struct bits *bits)
{
	static const uint8_t order[HEADER_SYMBOLS] = { 16, 17, 18, 0, 8,  7, 9,	 6, 10, 5,
						       11, 4,  12, 3, 13, 2, 14, 1, 15 };
	uint8_t lengths[HUFFMAN_MAX_SYMBOLS + DISTANCE_SYMBOLS] = { 0 };
	unsigned first_distance = END_OF_BLOCK + 1 + take(bits, 5);
	unsigned count = first_distance + 1 + take(bits, 5);

	for (unsigned i = 0, given = 4 + take(bits, 4); i < given; i++)
		lengths[order[i]] = take(bits, 3);
	if (!build(&state->lengths, lengths, HEADER_SYMBOLS, length_entry))
		return false;
	for (unsigned done = 0, repeats; done < count; done += repeats) {
		uint32_t entry = look_up(&state->lengths, peek(*bits)), symbol = entry >> ENTRY_VALUE_SHIFT;

		bits->at += size_of(entry);
		repeats = symbol < 16 ? 1 : symbol < 18 ? 3 + take(bits, symbol - 14) : 11 + take(bits, 7);
		if (!entry || repeats > count - done || (symbol == 16 && !done))
			return false;
		memset(lengths + done,
		       symbol < 16    ? (int)symbol
		       : symbol == 16 ? lengths[done - 1]
				      : 0,
		       repeats);
	}
	return build(&state->lengths, lengths, first_distance, length_entry) &&
	       build(&state->distances, lengths + first_distance, count - first_distance, distance_entry);
}

static enum inflate_phase read_header(struct inflate *state, struct bits *bits)
{
	if (state->is_last_block)
		return INFLATE_ENDED;
	state->is_last_block = take(bits, 1);
	switch (take(bits, 2)) {
	case 0:
		bits->at = align_up(bits->at, 8);
		state->stored_left = take(bits, 16);
		return (take(bits, 16) ^ state->stored_left) == UINT16_MAX ? INFLATE_IN_STORED
									   : INFLATE_ENDED;
	case 1:
		return use_fixed_codes(state) ? INFLATE_IN_CODED : INFLATE_ENDED;
	case 2:
		return read_codes(state, bits) ? INFLATE_IN_CODED : INFLATE_ENDED;
	default:
		return INFLATE_ENDED;
	}
}

static enum inflate_phase copy_stored(struct inflate *state, struct bits *bits, size_t end)
{
	size_t size =
		min_u64(min_u64(state->stored_left, INFLATE_STEP - state->filled), (end - bits->at) / 8);

	memcpy(inflate_output(state) + state->filled, bits->bytes + bits->at / 8, size);
	bits->at += 8 * size;
	state->filled += size;
	state->stored_left -= size;
	return state->stored_left ? INFLATE_IN_STORED : INFLATE_AT_HEADER;
}

/* A faster form of `struct bits`. The next `count` bits are in `word`, and the others start at `next`. */
struct bit_buffer {
	const uint8_t *next;
	uint64_t word;
	unsigned count;
};

static inline void refill(struct bit_buffer *buffer)
{
	buffer->word |= peek((struct bits){ buffer->next }) << buffer->count;
	buffer->next += (63 - buffer->count) / 8;
	buffer->count |= 56;
}

/* Returns the word as it was. */
static inline uint64_t drop(struct bit_buffer *buffer, uint32_t entry)
{
	uint64_t word = buffer->word;

	buffer->word >>= size_of(entry);
	buffer->count -= size_of(entry);
	return word;
}

static inline void copy_match(uint8_t *to, size_t distance, size_t length)
{
	const uint8_t *from = to - distance;

	if (UNLIKELY(distance < PIECE && distance < length)) {
		for (size_t i = 0; i < length; i++)
			to[i] = from[i];
		return;
	}
	memmove(to, from, PIECE);
	for (size_t done = PIECE; UNLIKELY(done < length); done += PIECE)
		memcpy(to + done, from + done, PIECE);
}

/*
 * The time goes into the chain from one entry to the next, and into the branch between literals and matches.
 * So both entries that can follow are fetched before that branch, and from the bits at hand. A refill leaves
 * all 64 valid, and 16 of them after a match.
 */
static enum inflate_phase decode_symbols(struct inflate *state, struct bits *bits, size_t end)
{
	uint8_t *output = inflate_output(state), *to = output + state->filled;
	enum inflate_phase phase = INFLATE_IN_CODED;
	struct bit_buffer buffer = { bits->bytes + bits->at / 8 };

	refill(&buffer);
	drop(&buffer, bits->at % 8);
	for (uint32_t entry = look_up(&state->lengths, buffer.word);
	     to < output + INFLATE_STEP && buffer.next <= bits->bytes + end / 8 + 8;) {
		refill(&buffer);
		if (UNLIKELY(!entry))
			entry = decode_long(&state->lengths, buffer.word);

		uint64_t length_bits = drop(&buffer, entry);
		uint32_t next = look_up(&state->lengths, buffer.word);
		uint32_t distance = look_up(&state->distances, buffer.word);

		if (entry & ENTRY_LITERAL) {
			*to++ = entry >> ENTRY_VALUE_SHIFT;
			entry = next;
			continue;
		}
		if (UNLIKELY(!(entry & distance & ENTRY_MATCH))) {
			distance = decode_long(&state->distances, buffer.word);
			if (!(entry & distance & ENTRY_MATCH)) {
				phase = entry & ENTRY_END ? INFLATE_AT_HEADER : INFLATE_ENDED;
				break;
			}
		}

		uint64_t distance_bits = drop(&buffer, distance);
		uint32_t length = value_of(entry, length_bits);

		entry = look_up(&state->lengths, buffer.word);
		copy_match(to, value_of(distance, distance_bits), length);
		to += length;
	}
	state->filled = to - output;
	bits->at = 8 * (buffer.next - bits->bytes) - buffer.count;
	return phase;
}

void inflate_run(struct inflate *state, const uint8_t *input, size_t size)
{
	struct bits bits = { input, state->bit % 8 };

	while (state->phase != INFLATE_ENDED && state->filled < INFLATE_STEP && bits.at < 8 * size)
		state->phase = state->phase == INFLATE_AT_HEADER   ? read_header(state, &bits)
			       : state->phase == INFLATE_IN_STORED ? copy_stored(state, &bits, 8 * size)
								   : decode_symbols(state, &bits, 8 * size);
	state->bit += bits.at - state->bit % 8;
}

void inflate_begin_step(struct inflate *state)
{
	state->filled -= INFLATE_STEP;
	memcpy(state->bytes, state->bytes + INFLATE_STEP, INFLATE_HISTORY + state->filled);
}
