/* The lookup of tracked blocks, against a list that is searched from end to end. */
#include "helpers/unit.h"

#include "base/hash.h"
#include "format/encode.h"
#include "timeline/heap.h"

enum {
	BASE = 0x10000,
	SPAN = 5000,
	TIMES = 3000
};

static void take_all(struct heap_blocks *blocks, struct buffer *records)
{
	for (struct record record = { 0 }; records_next(records->bytes, records->size, &record);)
		assert_ok(heap_blocks_take(blocks, &record));
	assert_ok(heap_blocks_index(blocks));
	buffer_free(records);
}

static const struct heap_block *search(const struct heap_block *list, size_t count, struct heap_block wanted)
{
	for (const struct heap_block *block = list; block < list + count; block++)
		if (block->start <= wanted.end && wanted.start <= block->end &&
		    block->address < wanted.address + wanted.size &&
		    wanted.address < block->address + block->size)
			return block;
	return NULL;
}

TEST(a_reused_address_is_resolved_by_time)
{
	static struct heap_block list[TIMES];
	struct heap_blocks blocks = { 0 };
	struct buffer records = { 0 };
	uint64_t seed = 0;
	size_t count = 0, found = 0;

	for (uint64_t time = 1; time < TIMES; time++) {
		struct heap_block block = { time, time + hash_u64(++seed) % 200, .pid = 7 };

		block.address = BASE + hash_u64(++seed) % SPAN;
		block.size = 1 + hash_u64(++seed) % (1U << time % 12);
		if (!search(list, count, block))
			list[count++] = block;
	}
	heap_blocks_chunk_encode(&records, list, count);
	take_all(&blocks, &records);
	for (int query = 0; query < 20000; query++) {
		uint64_t time = hash_u64(++seed) % TIMES, address = BASE + hash_u64(++seed) % SPAN;
		const struct heap_block *wanted =
			search(list, count, (struct heap_block){ time, time, address, 1 });
		const struct heap_block *block = heap_blocks_find(&blocks, 7, time, address);

		assert_int_equal(block ? block->start : 0, wanted ? wanted->start : 0);
		assert_null(heap_blocks_find(&blocks, 8, time, address));
		found += block != NULL;
	}
	assert_in_range(found, 2000, 18000);
	heap_blocks_free(&blocks);
}

TEST(a_fork_has_its_parents_blocks_until_it_frees_them_or_calls_exec)
{
	const struct heap_block list[] = { { 10, 30, BASE, 64, .pid = 1 },
					   { 11, 99, BASE + 64, 64, .pid = 1 },
					   { 25, 99, BASE + 128, 64, .pid = 1 },
					   { 50, UINT64_MAX, BASE + 64, 64, .pid = 2, .fate = HEAP_DISOWNED },
					   { 12, 99, UINT64_MAX - 8, 64, .pid = 1 } };
	const struct heap_process processes[] = { { 1, 1 }, { 20, 2, 1 }, { 70, 2 }, { 5, 3, 3 } };
	struct heap_blocks blocks = { 0 };
	struct buffer records = { 0 };

	heap_blocks_chunk_encode(&records, list, ARRAY_SIZE(list));
	for (size_t i = 0; i < ARRAY_SIZE(processes); i++)
		encode_chunk(&records, CHUNK_HEAP_PROCESS, HEAP_VERSION, &processes[i], sizeof(*processes));
	take_all(&blocks, &records);
	assert_int_equal(heap_blocks_find(&blocks, 2, 60, BASE + 63)->start, 10);
	assert_int_equal(heap_blocks_find(&blocks, 2, 49, BASE + 64)->start, 11);
	assert_null(heap_blocks_find(&blocks, 2, 51, BASE + 64));
	assert_null(heap_blocks_find(&blocks, 2, 60, BASE + 128));
	assert_null(heap_blocks_find(&blocks, 2, 71, BASE));
	/* These two are damaged. */
	assert_null(heap_blocks_find(&blocks, 3, 60, BASE));
	assert_null(heap_blocks_find(&blocks, 1, 60, UINT64_MAX));
	heap_blocks_free(&blocks);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_reused_address_is_resolved_by_time),
		cmocka_unit_test(a_fork_has_its_parents_blocks_until_it_frees_them_or_calls_exec),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
