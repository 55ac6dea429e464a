/* The range history and the JIT index against a list that is searched from end to end, and their speed. */
#include "helpers/unit.h"

#include <time.h>

#include "timeline/fork_index.h"
#include "timeline/tasks.h"

enum {
	RANGES = 600,
	QUERIES = 4000,
	TIMES = 200,
	BASE = 0x7f0000000000 >> 24
};

static uint64_t next_random(uint64_t *seed)
{
	return hash_u64(++*seed);
}

/* Sizes from a byte to most of the space, so that every level is used and overlaps are common. */
static struct range random_range(uint64_t *seed, uint64_t born)
{
	uint64_t start = ((uint64_t)BASE << 24) + next_random(seed) % 0x10000;
	uint64_t size = 1 + next_random(seed) % (1U << next_random(seed) % 16);

	return (struct range){ start, start + size, born };
}

static struct runtime_address random_address(uint64_t *seed)
{
	return RUNTIME_ADDRESS(random_range(seed, 0).start);
}

static const struct range *last_laid(const void *items, size_t item_size, struct runtime_address at,
				     uint64_t time)
{
	const struct range *top = NULL;

	for (size_t i = 0; i < RANGES; i++) {
		const struct range *range = (const void *)((const char *)items + i * item_size);

		if (range->start <= at.value && at.value < range->end && range->born <= time &&
		    (!top || range->born >= top->born))
			top = range;
	}
	return top;
}

TEST(the_last_range_wins_in_whatever_order_they_are_added)
{
	struct range_history history = { 0 };
	struct range ranges[RANGES];
	uint64_t seed = 1;

	for (size_t i = 0; i < RANGES; i++) {
		ranges[i] = random_range(&seed, next_random(&seed) % TIMES);
		assert_ok(range_history_add(&history, &ranges[i]));
	}
	for (int i = 0; i < QUERIES; i++) {
		struct runtime_address at = random_address(&seed);
		uint64_t time = next_random(&seed) % TIMES;
		struct lifetime valid = FOREVER;
		const struct range *found = range_history_find(&history, at, time, &valid);

		assert_true(lifetime_holds(valid, time));
		assert_ptr_equal(found, last_laid(ranges, sizeof(*ranges), at, time));
		assert_ptr_equal(found, last_laid(ranges, sizeof(*ranges), at, valid.from));
		assert_ptr_equal(found, last_laid(ranges, sizeof(*ranges), at, valid.until - 1));
	}
	range_history_free(&history);
}

TEST(a_function_dies_at_the_first_load_that_overlaps_it)
{
	static struct jit_function functions[RANGES];
	struct jit_index index = { 0 };
	uint64_t seed = 2;

	for (size_t i = 0; i < RANGES; i++) {
		functions[i] = (struct jit_function){ random_range(&seed, i / 3), .name = "f" };
		assert_ok(jit_index_add(&index, &functions[i], true));
	}
	for (size_t i = 0; i < RANGES; i++) {
		const struct range *range = &functions[i].range;
		uint64_t died = UINT64_MAX;

		for (size_t later = RANGES - 1; later > i; later--)
			if (functions[later].range.start < range->end &&
			    range->start < functions[later].range.end)
				died = functions[later].range.born;
		assert_int_equal(functions[i].died, died);
	}
	for (int i = 0; i < QUERIES; i++) {
		struct runtime_address at = random_address(&seed);
		uint64_t time = next_random(&seed) % TIMES;

		assert_ptr_equal(jit_index_find(&index, at, time, &FOREVER),
				 last_laid(functions, sizeof(*functions), at, time));
	}
	jit_index_free(&index);
}

TEST(a_range_may_cover_all_addresses)
{
	struct range_history history = { 0 };
	struct range all = { 0, UINT64_MAX, 5 };

	assert_ok(range_history_add(&history, &all));
	assert_ptr_equal(range_history_find(&history, RUNTIME_ADDRESS(UINT64_MAX - 1), 5, &FOREVER), &all);
	assert_null(range_history_find(&history, RUNTIME_ADDRESS(0), 4, &FOREVER));
	range_history_free(&history);
}

enum {
	MANY = 40000 / SLOWDOWN
};

/* Work that grows with the square of MANY takes several times as long. */
static void assert_quick_since(clock_t start)
{
	assert_true(clock() - start < 2 * CLOCKS_PER_SEC);
}

TEST(a_search_passes_the_churn_beside_it)
{
	static struct range ranges[2 * MANY];
	struct range_history history = { 0 };
	clock_t start = clock();

	for (uint64_t i = 0; i < ARRAY_SIZE(ranges); i++) {
		uint64_t slot = i ? 1 + i % 2 : 0;

		ranges[i] = (struct range){ 64 * slot, 64 * slot + 60, i };
		assert_ok(range_history_add(&history, &ranges[i]));
		assert_ptr_equal(range_history_find(&history, RUNTIME_ADDRESS(8), i, &FOREVER), ranges);
	}
	assert_quick_since(start);
	range_history_free(&history);
}

TEST(a_search_passes_ancestors_that_have_nothing_there)
{
	static const struct object object;
	static struct mapping mappings[MANY];
	struct tasks tasks = { 0 };
	clock_t start = clock();

	for (int32_t pid = 1; pid < MANY; pid++) {
		struct task_record fork = {
			.pid = pid, .tid = pid, .parent_pid = pid - 1, .parent_tid = pid - 1
		};
		struct mapping *own = &mappings[pid], *older = &mappings[(pid + 9) / 10];

		assert_ok(tasks_fork(&tasks, &fork, true, pid));

		struct space *space = tasks_find(&tasks, pid, pid, pid).space;

		*own = (struct mapping){ { 4096ULL * pid, 4096ULL * (pid + 1), pid }, &object };
		assert_true(vector_push(&space->listed, own));
		assert_ok(range_history_add(&space->mappings, &own->range));
		assert_ok(fork_index_update(space));
		assert_ptr_equal(space_place(space, RUNTIME_ADDRESS(older->range.start), pid).mapping, older);
		assert_true(fork_index_descends(space, tasks.spaces.items[0]));
	}
	assert_quick_since(start);
	tasks_free(&tasks);
}

static bool is_taken_for_a_program(const char *path)
{
	CLEANUP(objects_free) struct objects objects = { 0 };
	const struct object *object;

	assert_ok(objects_for_mmap(&objects, &(struct metadata){ 0 }, &(struct mmap_record){ .path = path },
				   false, 0, &object));
	return object->is_program;
}

TEST(only_a_whole_suffix_names_a_shared_library)
{
	assert_true(is_taken_for_a_program("/usr/bin/bench.sort"));
	assert_true(is_taken_for_a_program("/opt/app.so/run"));
	assert_false(is_taken_for_a_program("/lib/libc.so.6"));
	assert_false(is_taken_for_a_program("/lib/net.socket.so"));
	assert_false(is_taken_for_a_program("/lib/libold.so (deleted)"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_last_range_wins_in_whatever_order_they_are_added),
		cmocka_unit_test(a_function_dies_at_the_first_load_that_overlaps_it),
		cmocka_unit_test(a_range_may_cover_all_addresses),
		cmocka_unit_test(a_search_passes_the_churn_beside_it),
		cmocka_unit_test(a_search_passes_ancestors_that_have_nothing_there),
		cmocka_unit_test(only_a_whole_suffix_names_a_shared_library),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
