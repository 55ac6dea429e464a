/* Whatever the order of the samples, a timeline that reads the log names each as it was noted. */
#include "helpers/unit.h"

#include <stdio.h>

#include "base/hash.h"
#include "format/encode.h"
#include "record/managed/code_log.h"
#include "runtime/walk.h"
#include "timeline/timeline.h"

enum {
	PID = 4000001,
	BASE = 0x100000,
	CODES = 200,
	SAMPLES = 20000,
	MAX_SIZE = 300
};

struct world {
	struct code_log log;
	struct buffer records;
	struct metadata metadata;
	struct notes notes;
	struct timeline *timeline;
};

static uint8_t instructions[WALK_MAX_CODE_SIZE];

static struct runtime_code code_at(uint64_t address, size_t size, const char *name, uint64_t number)
{
	return (struct runtime_code){ { sizeof(struct sonde_jit_code), name, address, instructions, size },
				      number };
}

static void read_back(struct world *world)
{
	CLEANUP(buffer_free) struct buffer mapping = { 0 };
	bool changed;

	assert_ok(code_log_flush(&world->log, &world->records));
	encode_user_mmap(&mapping,
			 &(struct user_mapping){ BASE, 64 << 20, .protection = 7, .path = "//anon" },
			 &(struct record_stamp){ .pid = PID, .tid = PID });
	buffer_append(&world->records, mapping.bytes, mapping.size);
	world->metadata.path = "log";
	assert_ok(timeline_create(&world->metadata, NULL, &world->notes, &world->timeline));
	for (struct record record = { 0 }; records_next(world->records.bytes, world->records.size, &record);)
		assert_ok(timeline_queue(world->timeline, &record, 0));
	assert_ok(timeline_advance(world->timeline, UINT64_MAX, false, &changed));
	assert_int_equal(notes_count(&world->notes), 0);
	assert_int_equal(timeline_first_unsettled(world->timeline), UINT64_MAX);
}

static const struct jit_function *found_at(const struct world *world, uint64_t address, uint64_t time)
{
	const struct space *space = timeline_task(world->timeline, PID, PID, time).space;
	const struct jit_function *function = space_place(space, RUNTIME_ADDRESS(address), time).jit;

	assert_non_null(function);
	assert_true(function->is_observed);
	return function;
}

static void world_free(struct world *world)
{
	timeline_destroy(world->timeline);
	code_log_free(&world->log);
	buffer_free(&world->records);
	notes_free(&world->notes);
}

/* The codes overlap at random, and come back again and again, which is far worse than any runtime. */
TEST(late_samples_of_overlapping_code_keep_their_names)
{
	static struct runtime_code codes[CODES];
	static char names[CODES][8];
	CLEANUP(world_free) struct world world = { 0 };
	uint64_t times[SAMPLES];

	for (size_t i = 0; i < CODES; i++) {
		snprintf(names[i], sizeof(names[i]), "f%zu", i);
		codes[i] = code_at(BASE + hash_pair(i, 1) % 20000, 1 + hash_pair(i, 2) % MAX_SIZE, names[i],
				   i + 1);
	}
	for (size_t i = 0; i < SAMPLES; i++) {
		size_t other = i - hash_pair(i, 3) % (min_u64(i % 50, 30) + 1);

		times[i] = 1000 * (i + 1);
		times[i] = times[other];
		times[other] = 1000 * (i + 1);
	}
	for (size_t i = 0; i < SAMPLES; i++) {
		struct runtime_code *code = &codes[hash_pair(i, 4) % CODES];

		code->number += i % 7 ? 0 : CODES;
		assert_ok(code_log_note(&world.log, PID, times[i], code));
		if (i % 23 == 0)
			assert_ok(code_log_flush(&world.log, &world.records));
	}
	read_back(&world);
	for (size_t i = 0; i < SAMPLES; i++) {
		const struct sonde_jit_code *code = &codes[hash_pair(i, 4) % CODES].code;

		assert_string_equal(found_at(&world, code->address, times[i])->name, code->name);
		assert_string_equal(found_at(&world, code->address + code->code_size - 1, times[i])->name,
				    code->name);
	}
}

TEST(code_is_stored_once_until_it_changes_or_the_process_does)
{
	CLEANUP(world_free) struct world world = { 0 };
	struct runtime_code code = code_at(BASE, 100, "f", 1);

	assert_ok(code_log_note(&world.log, PID, 20, &code));
	assert_ok(code_log_note(&world.log, PID, 10, &code));
	assert_ok(code_log_flush(&world.log, &world.records));
	code.number++;
	assert_ok(code_log_note(&world.log, PID, 30, &code));
	assert_int_equal(world.log.load_count, 1);
	code = code_at(BASE, 100, "g", 3);
	assert_ok(code_log_note(&world.log, PID, 40, &code));
	code_log_forget(&world.log, PID);
	assert_ok(code_log_flush(&world.log, &world.records));
	assert_int_equal(world.log.processes.count, 0);
	assert_ok(code_log_note(&world.log, PID, 50, &code));
	read_back(&world);
	assert_ptr_equal(found_at(&world, BASE, 10), found_at(&world, BASE, 30));
	assert_string_equal(found_at(&world, BASE, 40)->name, "g");
	assert_int_equal(found_at(&world, BASE, 50)->range.born, 50);
}

TEST(large_code_and_code_with_bad_lines_come_through)
{
	const struct sonde_jit_line falling[] = { { 8, 1 }, { 4, 2 } };
	CLEANUP(world_free) struct world world = { 0 };
	static uint8_t stored[WALK_MAX_CODE_SIZE];

	for (size_t i = 0; i < sizeof(instructions); i++)
		instructions[i] = hash_u64(i);
	for (uint64_t i = 0; i < 3; i++) {
		struct runtime_code code = code_at(BASE + i * sizeof(stored), sizeof(stored), "large", i + 1);

		code.code.lines = falling;
		code.code.line_count = i;
		assert_ok(code_log_note(&world.log, PID, 10, &code));
	}
	read_back(&world);
	for (uint64_t i = 0; i < 3; i++) {
		const struct jit_function *function = found_at(&world, BASE + i * sizeof(stored), 10);

		assert_true(jit_function_read(function, function->code, 0, stored, sizeof(stored)));
		assert_int_equal(memcmp(stored, instructions, sizeof(stored)), 0);
		assert_int_equal(function->lines.size > 0, i == 1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(late_samples_of_overlapping_code_keep_their_names),
		cmocka_unit_test(code_is_stored_once_until_it_changes_or_the_process_does),
		cmocka_unit_test(large_code_and_code_with_bad_lines_come_through),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
