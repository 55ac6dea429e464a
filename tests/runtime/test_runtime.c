/* What all readers of runtimes share: the cache of a process's memory, and the facts that walks keep. */
#include "helpers/unit.h"
#include "runtime/walk.h"

enum {
	BLOCK = MEMORY_BLOCK_SIZE,
	START = 1 << 20
};

/* A process whose memory is readable from START up to `end`, but for one block. */
static struct {
	uint64_t end, hole;
	uint8_t salt;
	size_t calls, ranges;
} process;

static uint8_t byte_at(uint64_t address)
{
	return (uint8_t)((address + process.salt) % 251);
}

static size_t fill(uint64_t address, uint8_t *bytes, size_t size)
{
	size_t done = 0;

	for (; done < size && address >= START && address < process.end && address - process.hole >= BLOCK;
	     done++)
		bytes[done] = byte_at(address++);
	return done;
}

static ssize_t read_process(intptr_t source, uint64_t address, void *bytes, size_t size)
{
	(void)source;
	process.calls++;
	return (ssize_t)fill(address, bytes, size) ?: -1;
}

static ssize_t gather_process(intptr_t source, const struct remote_range *ranges, size_t count, void *bytes)
{
	size_t done = 0;

	(void)source;
	process.calls++;
	process.ranges = count;
	for (size_t i = 0, size; i < count; i++) {
		done += size = fill(ranges[i].address, (uint8_t *)bytes + done, ranges[i].size);
		if (size < ranges[i].size)
			break;
	}
	return (ssize_t)done;
}

static const struct remote_memory remote = { read_process, 0, gather_process };
static struct runtime_walk *walk;
static struct runtime_memory *memory;

static void begin(const struct memory_habit *habit)
{
	process.calls = 0;
	memory_begin(memory, remote, habit);
}

static struct runtime_instance *new_instance(uint64_t number)
{
	static const struct runtime runtime = { "test" };

	return instance_create(&runtime, "", number);
}

static int set_up(void **state)
{
	(void)state;
	process = (__typeof__(process)){ .end = 1ULL << 40 };
	walk = walk_create(ARCH_X86_64, CLOCK_MONOTONIC);
	walk->instance = new_instance(1);
	memory = &walk->memory;
	begin(NULL);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	instance_release(walk->instance);
	walk_destroy(walk);
	return 0;
}

TEST(each_block_is_fetched_once_in_a_walk)
{
	uint8_t bytes[2 * BLOCK], wanted[sizeof(bytes)] = { 0 };

	fill(START + 5, wanted, sizeof(wanted));
	assert_true(memory_read(memory, START + 5, bytes, sizeof(bytes)));
	assert_memory_equal(bytes, wanted, sizeof(bytes));
	assert_true(memory_is_unchanged(memory, START + 5, 8));
	process.salt++;
	assert_int_equal(memory_u8(memory, START + 5), wanted[0]);
	assert_int_equal(process.calls, 3 + 1);
	assert_false(memory_is_unchanged(memory, START + 5, 8));
	begin(NULL);
	assert_int_equal(memory_u8(memory, START + 5), byte_at(START + 5));
	assert_false(memory->failed);
}

TEST(a_read_that_fails_in_part_gives_only_zeros)
{
	process.hole = START + BLOCK;
	assert_int_equal(memory_u64(memory, process.hole - 4), 0);
	assert_true(memory->failed);
	assert_int_equal(memory_u8(memory, process.hole - 4), byte_at(process.hole - 4));
	assert_true(memory->failed);
	assert_int_equal(memory_u64(memory, process.hole + 8), 0);
	assert_int_equal(memory_u64(memory, 8), 0);
	assert_int_equal(process.calls, 2);
	assert_int_equal(memory_u64(memory, UINT64_MAX - 3), 0);
}

TEST(a_habit_fetches_fresh_blocks_in_one_call)
{
	static const uint64_t used[] = { START + 9 * BLOCK, START, START + BLOCK, START + 5 * BLOCK };
	struct memory_habit habit = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(used); i++)
		memory_u8(memory, used[i]);
	memory_note_habit(memory, &habit);
	process.salt++;
	begin(&habit);
	for (size_t i = 0; i < ARRAY_SIZE(used); i++)
		assert_int_equal(memory_u8(memory, used[i] + 3), byte_at(used[i] + 3));
	assert_int_equal(process.calls, 1);
	assert_int_equal(process.ranges, 3);

	/* A block that has gone does not hide those after it. */
	process.hole = START + BLOCK;
	begin(&habit);
	assert_int_equal(memory_u8(memory, used[0]), byte_at(used[0]));
	assert_false(memory->failed);
	assert_int_equal(memory_u8(memory, process.hole), 0);
	assert_true(memory->failed);
}

TEST(a_habit_is_bounded_and_forgets_after_two_walks)
{
	struct memory_habit habit = { 0 };

	for (uint64_t i = 0; i < 2ULL * MEMORY_MAX_HABIT; i++)
		memory_u8(memory, START + 2 * i * BLOCK);
	memory_note_habit(memory, &habit);
	for (int turn = 0; turn < 2; turn++) {
		assert_int_equal(habit.count, MEMORY_MAX_HABIT);
		begin(&habit);
		memory_u8(memory, START);
		memory_note_habit(memory, &habit);
	}
	assert_int_equal(habit.count, 1);
}

TEST(any_loop_that_reads_ends)
{
	uint64_t count = 0, word;

	while (memory_u8(memory, START + count * BLOCK), !memory->failed)
		count++;
	assert_int_equal(count, MEMORY_MAX_BLOCKS);
	begin(NULL);
	for (count = 0; memory_u8(memory, START), !memory->failed;)
		count++;
	assert_int_equal(count, MEMORY_MAX_READS);
	begin(NULL);
	while (memory_read_uncached(memory, START, &word, sizeof(word)))
		continue;
	assert_int_equal(process.calls, MEMORY_MAX_UNCACHED / BLOCK);
}

TEST(a_huge_length_is_refused_before_it_is_allocated)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };

	assert_false(memory_append(memory, START, MEMORY_MAX_UNCACHED + 1, &out));
	assert_false(memory_append(memory, START, SIZE_MAX, &out));
	assert_true(memory->failed && !out.capacity && !process.calls);
	process.hole = START + BLOCK;
	assert_false(memory_append(memory, START, BLOCK + 1, &out));
	assert_true(memory_append(memory, START, BLOCK, &out));
	assert_int_equal(out.size, BLOCK);
}

TEST(a_string_may_end_just_before_unreadable_memory)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };

	process.hole = START + BLOCK;
	while (byte_at(process.hole - 1))
		process.salt++;
	assert_true(memory_append_string(memory, process.hole - 11, 4096, &out));
	assert_int_equal(out.size, 10);
	assert_true(memory_append_string(memory, process.hole - 11, 11, &out) && !memory->failed);
	assert_false(memory_append_string(memory, process.hole - 11, 10, &out));
	assert_true(memory->failed);
}

TEST(the_first_value_for_a_key_stays)
{
	for (uint64_t key = 0; key < 3ULL * WALK_RECENT_FACTS; key++) {
		assert_null(walk_recall(walk, &key, sizeof(key)));
		walk_remember(walk, &key, sizeof(key), &(uint64_t){ key * 7 }, sizeof(key));
	}
	for (uint64_t key = 0; key < 3ULL * WALK_RECENT_FACTS; key++) {
		const uint64_t *value = walk_recall(walk, &key, sizeof(key));

		assert_int_equal(*value, key * 7);
		assert_int_equal((uintptr_t)value % 8, 0);
		assert_ptr_equal(walk_remember(walk, &key, sizeof(key), &(uint64_t){ 1 }, sizeof(key)),
				 value);
		assert_int_equal(*value, key * 7);
		assert_null(walk_recall(walk, &key, sizeof(key) - 1));
	}
	assert_true(instance_size(walk->instance) > sizeof(uint64_t) * 2 * 3 * WALK_RECENT_FACTS);
}

TEST(facts_belong_to_their_instance_and_not_to_a_walk)
{
	struct runtime_walk *other = walk_create(ARCH_X86_64, CLOCK_MONOTONIC);

	other->instance = walk->instance;
	walk_remember(walk, "key", 3, "old", 4);
	assert_string_equal(walk_recall(other, "key", 3), "old");
	walk_destroy(other);
	instance_release(walk->instance);
	walk->instance = new_instance(2);
	assert_null(walk_recall(walk, "key", 3));
}

TEST(a_function_keeps_its_own_texts_up_to_a_limit)
{
	char text[WALK_MAX_TEXT + 2] = "f";
	const struct runtime_function *kept = walk_function(walk, (struct runtime_function){ text, text, 7 });

	memset(text, 'x', WALK_MAX_TEXT + 1);
	assert_string_equal(kept->symbol, "f");
	assert_string_equal(kept->file, "f");
	assert_int_equal(kept->first_line, 7);
	assert_non_null(walk_function(walk, (struct runtime_function){ text + 1 }));
	assert_null(walk_function(walk, (struct runtime_function){ text }));
	assert_null(walk_function(walk, (struct runtime_function){ "f", text }));
}

TEST(code_is_copied_whole_and_numbered)
{
	char text[] = "a.js";
	struct sonde_jit_line lines[] = { { 0, 1, 0, 0, text }, { 2, 5, 0, 1, text } };
	struct sonde_jit_inlined_call call = { text, text, 3 };
	struct sonde_jit_code code = { 0, text, START, text, 4, lines, 2, &call, 1, text, 4 };
	const struct runtime_code *first = walk_keep_code(walk, &code);

	assert_int_not_equal(first->number, walk_keep_code(walk, &code)->number);
	text[0] = 'b';
	lines[1].line = call.line = 0;
	assert_string_equal(first->code.name, "a.js");
	assert_string_equal(first->code.lines[1].file, "a.js");
	assert_string_equal(first->code.calls[0].name, "a.js");
	assert_memory_equal(first->code.bytes, "a.js", 4);
	assert_memory_equal(first->code.eh_frame, "a.js", 4);
	assert_true(first->code.lines[1].line == 5 && first->code.calls[0].line == 3);
	code.code_size = WALK_MAX_CODE_SIZE + 1;
	assert_null(walk_keep_code(walk, &code));
}

TEST(threads_that_have_ended_leave_their_memory_to_later_ones)
{
	struct runtime_instance *instance = walk->instance;
	struct runtime_thread *lasting = instance_take_thread(instance, 1);
	size_t size = 0;

	lasting->hints[0] = 7;
	instance_end_thread(instance, 1); /* a walk has it, so it stays */
	instance_return_thread(lasting);
	for (int32_t tid = 2; tid < 10000; tid++) {
		struct runtime_thread *thread = instance_take_thread(instance, tid);

		assert_true(thread->tid == tid && !thread->inner_tid && !thread->hints[0]);
		thread->hints[0] = thread->inner_tid = tid;
		instance_return_thread(thread);
		instance_end_thread(instance, tid);
		size = size ?: instance_size(instance);
	}
	assert_int_equal(instance_size(instance), size);
	assert_in_range(instance->threads.values.count, 1, 1000);
	assert_int_equal(instance_take_thread(instance, 1)->hints[0], 7);
}

#define WITH_WALK(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_WALK(each_block_is_fetched_once_in_a_walk),
		WITH_WALK(a_read_that_fails_in_part_gives_only_zeros),
		WITH_WALK(a_habit_fetches_fresh_blocks_in_one_call),
		WITH_WALK(a_habit_is_bounded_and_forgets_after_two_walks),
		WITH_WALK(any_loop_that_reads_ends),
		WITH_WALK(a_huge_length_is_refused_before_it_is_allocated),
		WITH_WALK(a_string_may_end_just_before_unreadable_memory),
		WITH_WALK(the_first_value_for_a_key_stays),
		WITH_WALK(facts_belong_to_their_instance_and_not_to_a_walk),
		WITH_WALK(a_function_keeps_its_own_texts_up_to_a_limit),
		WITH_WALK(code_is_copied_whole_and_numbered),
		WITH_WALK(threads_that_have_ended_leave_their_memory_to_later_ones),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
