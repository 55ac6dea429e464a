/* libdeflate makes the streams, and so judges the decoder. */
#include "helpers/unit.h"

#include <libdeflate.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/hash.h"
#include "image/sparse_section.h"

enum {
	SIZE = (5 << 19) + 12345,
	MAX_RANGE = 100000
};

struct stream {
	struct paged_file file;
	struct sparse_section *section;
	uint8_t *bytes;
};

/* Pieces of noise, of rare and common letters, and of repeats at every distance. */
static uint8_t *make_contents(size_t size)
{
	uint8_t *bytes = malloc(size);

	assert_non_null(bytes);
	for (size_t at = 0; at < size;) {
		uint64_t random = hash_u64(at), kind = at / 200000 % 5 ? random % 4 : 0;
		size_t distance = 1 + (random >> 8) % (1 << (random >> 32) % 16);

		for (size_t end = min_u64(size, at + (random >> 40) % 400 + 1); at < end; at++)
			bytes[at] = !kind || distance > at ? (uint8_t)hash_u64(hash_u64(at))
				    : kind == 1		   ? __builtin_ctzll(hash_u64(hash_u64(at)) | 1 << 30)
							   : bytes[at - distance];
	}
	return bytes;
}

static void pack(const uint8_t *contents, size_t size, int level, struct paged_file *file)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(level);
	size_t room = libdeflate_zlib_compress_bound(compressor, size);
	void *packed = malloc(room);

	assert_non_null(packed);
	paged_file_adopt(file, packed, libdeflate_zlib_compress(compressor, contents, size, packed, room));
	libdeflate_free_compressor(compressor);
}

static void open_stream(struct stream *stream, size_t packed_size, size_t size)
{
	assert_null(
		sparse_section_create(&stream->file, 0, packed_size, size, &stream->section, &stream->bytes));
}

static void assert_range(const struct stream *stream, const uint8_t *contents, size_t offset, size_t size)
{
	assert_true(sparse_section_fetch(stream->section, stream->bytes + offset, size));
	assert_true(!memcmp(stream->bytes + offset, contents + offset, size));
}

static void close_stream(struct stream *stream)
{
	sparse_section_destroy(stream->section);
	paged_file_close(&stream->file);
}

TEST(ranges_are_right_in_any_order_and_at_any_level)
{
	CLEANUP(free_pointer) uint8_t *contents = make_contents(SIZE);

	for (int level = 0; level <= 6; level += 3) {
		struct stream stream;

		pack(contents, SIZE, level, &stream.file);
		open_stream(&stream, stream.file.size, SIZE);
		sparse_section_skim(stream.section, level != 3);
		assert_range(&stream, contents, SIZE - 1, 1);
		for (uint64_t i = 0; i < 40; i++)
			assert_range(&stream, contents, hash_pair(i, level) % (SIZE - MAX_RANGE),
				     hash_u64(i) % MAX_RANGE);
		assert_range(&stream, contents, 0, SIZE);
		close_stream(&stream);
	}
}

TEST(a_short_text_with_the_fixed_codes_is_right)
{
	static const uint8_t text[] =
		"one, and one, and one, and one, and one, and one more \xff\x90 to end with, and one";
	struct stream stream;

	pack(text, sizeof(text), 6, &stream.file);
	assert_int_equal(stream.file.bytes[2] >> 1 & 3, 1);
	open_stream(&stream, stream.file.size, sizeof(text));
	assert_range(&stream, text, 0, sizeof(text));
	close_stream(&stream);
}

TEST(only_the_pages_that_were_asked_for_take_memory)
{
	CLEANUP(free_pointer) uint8_t *contents = make_contents(SIZE);
	size_t pages = SIZE / getpagesize(), resident = 0;
	uint8_t flags[SIZE / 4096];
	struct stream stream;

	pack(contents, SIZE, 1, &stream.file);
	open_stream(&stream, stream.file.size, SIZE);
	sparse_section_skim(stream.section, true);
	assert_range(&stream, contents, 100000, 10);
	assert_range(&stream, contents, 10000, 10);
	sparse_section_borrow(stream.section, stream.bytes, 2 << 20);
	assert_true(!memcmp(stream.bytes, contents, 1 << 20));
	sparse_section_return(stream.section, stream.bytes, 2 << 20);
	assert_memory_equal(stream.bytes + 100000, contents + 100000, 10);
	assert_int_equal(mincore(stream.bytes, pages * getpagesize(), flags), 0);
	for (size_t i = 0; i < pages; i++)
		resident += flags[i] & 1;
	assert_in_range(resident, 1, 2);
	assert_range(&stream, contents, 0, SIZE);
	close_stream(&stream);
}

TEST(a_stream_that_is_cut_or_shorter_than_it_claims_yields_its_start)
{
	CLEANUP(free_pointer) uint8_t *contents = make_contents(SIZE);
	struct stream stream;

	pack(contents, SIZE, 1, &stream.file);
	open_stream(&stream, stream.file.size / 2, SIZE);
	assert_false(sparse_section_fetch(stream.section, stream.bytes + SIZE - 1, 1));
	assert_range(&stream, contents, 0, SIZE / 4);
	sparse_section_destroy(stream.section);
	open_stream(&stream, stream.file.size, 2 * (size_t)SIZE);
	assert_false(sparse_section_fetch(stream.section, stream.bytes + SIZE, 1));
	assert_range(&stream, contents, 0, SIZE);
	close_stream(&stream);
}

/* The sanitizers judge the rest. */
TEST(damage_changes_nothing_that_libdeflate_still_accepts)
{
	enum {
		SMALL = 3000,
		DAMAGED = 3000
	};
	CLEANUP(free_pointer) uint8_t *contents = make_contents(400000 + SMALL);
	struct libdeflate_decompressor *judge = libdeflate_alloc_decompressor();
	uint8_t expected[SMALL];
	unsigned accepted = 0;

	for (uint64_t i = 0; i < DAMAGED; i++) {
		struct stream stream;

		pack(contents + 200000 + i, SMALL, 1, &stream.file);
		stream.file.bytes[2 + hash_u64(i) % (i % 2 ? 80 : stream.file.size - 2)] ^= 1 << i / 2 % 8;
		open_stream(&stream, stream.file.size, SMALL);
		if (sparse_section_fetch(stream.section, stream.bytes, SMALL) &&
		    !libdeflate_deflate_decompress(judge, stream.file.bytes + 2, stream.file.size - 2,
						   expected, SMALL, NULL)) {
			assert_memory_equal(stream.bytes, expected, SMALL);
			accepted++;
		}
		close_stream(&stream);
	}
	assert_in_range(accepted, DAMAGED / 20, DAMAGED - DAMAGED / 20);
	libdeflate_free_decompressor(judge);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ranges_are_right_in_any_order_and_at_any_level),
		cmocka_unit_test(a_short_text_with_the_fixed_codes_is_right),
		cmocka_unit_test(only_the_pages_that_were_asked_for_take_memory),
		cmocka_unit_test(a_stream_that_is_cut_or_shorter_than_it_claims_yields_its_start),
		cmocka_unit_test(damage_changes_nothing_that_libdeflate_still_accepts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
