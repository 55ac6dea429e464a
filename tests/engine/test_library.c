/* libsonde through its public header, on a recording of this very program. */
#include <errno.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "helpers/unit.h"
#include "sonde/sonde.h"

enum {
	PID = 7,
	SAMPLES = 3000
};

static char path[] = "/tmp/sonde-test-XXXXXX";
static uint64_t inlined_address;
static unsigned inlined_line;

__attribute__((noinline)) static void note_caller(unsigned line)
{
	inlined_address = (uintptr_t)__builtin_return_address(0);
	inlined_line = line;
}

static inline __attribute__((always_inline)) void inner(void)
{
	note_caller(__LINE__);
	__asm__ volatile("nop"); /* so that the call is not the function's last act */
}

__attribute__((noinline)) static void outer(void)
{
	inner();
}

static void put(FILE *file, const void *bytes, size_t size)
{
	assert_int_equal(fwrite(bytes, 1, size, file), size);
}

static void put_record(FILE *file, uint32_t type, const void *body, size_t size)
{
	struct perf_event_header header = { type, PERF_RECORD_MISC_USER, sizeof(header) + size };

	put(file, &header, sizeof(header));
	put(file, body, size);
}

static void put_own_mapping(FILE *file)
{
	struct {
		uint32_t pid, tid;
		uint64_t address, length, offset;
		char path[1024];
		uint32_t stamp_pid, stamp_tid;
		uint64_t time;
	} body = { PID, PID, .time = 1 };
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[2048], *rest = line;
	uint64_t end = 0;

	assert_non_null(maps);
	while (end <= inlined_address) {
		assert_non_null(fgets(line, sizeof(line), maps));
		body.address = strtoull(line, &rest, 16);
		end = strtoull(rest + 1, &rest, 16);
	}
	fclose(maps);
	body.length = end - body.address;
	body.offset = strtoull(rest + strlen(" r-xp "), NULL, 16);
	assert_true(readlink("/proc/self/exe", body.path, sizeof(body.path) - 1) > 0);
	put_record(file, PERF_RECORD_MMAP, &body, sizeof(body));
}

/* In pipe mode, with the samples in falling order of time. Each is at address 1, called from inner(). */
static int write_recording(void **state __attribute__((unused)))
{
	const uint32_t attr_record = 64;
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN,
		.sample_id_all = 1,
	};
	FILE *file = fdopen(mkstemp(path), "w");

	assert_non_null(file);
	outer();
	put(file, (uint64_t[]){ 0x32454c4946524550, 16 }, 16);
	put_record(file, attr_record, &attr, sizeof(attr));
	put_own_mapping(file);
	for (uint64_t i = SAMPLES; i; i--) {
		const uint64_t body[] = {
			1, (uint64_t)PID << 32 | PID, 10 + i, 3, PERF_CONTEXT_USER, 1, inlined_address
		};

		put_record(file, PERF_RECORD_SAMPLE, body, sizeof(body));
	}
	return fclose(file);
}

static int remove_recording(void **state __attribute__((unused)))
{
	return unlink(path);
}

static struct sonde_recording *open_with(struct sonde_options options)
{
	struct sonde_recording *recording;

	options.size = sizeof(options);
	assert_null(sonde_open(path, &options, &recording));
	return recording;
}

static const struct sonde_sample *next_sample(struct sonde_recording *recording)
{
	const struct sonde_sample *sample;

	assert_null(sonde_next_sample(recording, &sample));
	return sample;
}

static void assert_error(struct sonde_error *error, enum sonde_error_kind kind, const char *text)
{
	assert_non_null(error);
	assert_int_equal(sonde_error_code(error), kind);
	assert_non_null(strstr(sonde_error_message(error), text));
	sonde_error_free(error);
}

TEST(inlined_calls_have_frames_and_lines)
{
	struct sonde_recording *recording =
		open_with((struct sonde_options){ .flags = SONDE_LINES | SONDE_INLINES });
	const struct sonde_sample *sample = next_sample(recording);

	assert_int_equal(sample->depth, 3);
	assert_null(sample->frame->symbol);
	assert_string_equal(sample->frame->unnamed, "unmapped");
	assert_string_equal(sample->stack[1]->symbol, "inner");
	assert_true(sample->stack[1]->inlined);
	assert_int_equal(sample->stack[1]->line, inlined_line);
	assert_non_null(strstr(sample->stack[1]->file, "test_library.c"));
	assert_string_equal(sample->stack[2]->symbol, "outer");
	assert_false(sample->stack[2]->inlined);
	assert_null(sample->stack[2]->unnamed);
	assert_int_equal(sample->stack[2]->address, inlined_address);
	assert_int_equal(sample->stack[2]->symbol_offset, inlined_address - (uintptr_t)outer);
	sonde_close(recording);
}

TEST(each_option_works_without_the_others)
{
	struct sonde_recording *lines = open_with((struct sonde_options){ .flags = SONDE_LINES });
	struct sonde_recording *inlines = open_with((struct sonde_options){ .flags = SONDE_INLINES });
	struct sonde_recording *shallow = open_with((struct sonde_options){ .max_stack = 1 });
	const struct sonde_sample *sample = next_sample(lines);

	assert_int_equal(sample->depth, 2);
	assert_string_equal(sample->stack[1]->symbol, "outer");
	assert_int_equal(sample->stack[1]->line, inlined_line);
	assert_string_equal(next_sample(inlines)->stack[1]->symbol, "inner");
	assert_int_equal(next_sample(shallow)->depth, 1);
	sonde_close(lines);
	sonde_close(inlines);
	sonde_close(shallow);
}

TEST(strings_and_mappings_outlast_their_sample)
{
	struct sonde_recording *recording = open_with((struct sonde_options){ 0 });
	const char *symbol = next_sample(recording)->stack[1]->symbol;
	const struct sonde_mapping *mapping;
	size_t count = 1;

	assert_null(sonde_find_mapping(recording, PID, 1, inlined_address, &mapping));
	while (next_sample(recording))
		count++;
	assert_int_equal(count, SAMPLES);
	assert_null(next_sample(recording));
	assert_string_equal(symbol, "outer");
	assert_non_null(strstr(mapping->path, "test_library"));
	assert_true(SONDE_HAS(mapping, flags));
	assert_non_null(strstr(sonde_get_warning(recording, 0), "without frame pointers"));
	assert_non_null(strstr(sonde_get_warning(recording, 1), "have no name"));
	assert_null(sonde_get_warning(recording, 2));
	sonde_close(recording);
}

TEST(options_of_an_older_caller)
{
	size_t size = offsetof(struct sonde_options, jobs);
	struct sonde_options whole = {
		.size = size, .flags = SONDE_INLINES, .max_stack = 1, .symfs = "/absent"
	};
	struct sonde_recording *recording;

	assert_null(sonde_open(path, &whole, &recording));
	assert_int_equal(next_sample(recording)->depth, 3);
	sonde_close(recording);
}

TEST(options_of_a_newer_caller)
{
	struct {
		struct sonde_options known;
		uint64_t added;
	} options = { { .size = sizeof(options) } };
	struct sonde_recording *recording;

	assert_null(sonde_open(path, &options.known, &recording));
	sonde_close(recording);
	options.added = 1;
	assert_error(sonde_open(path, &options.known, &recording), SONDE_ERROR_UNAVAILABLE, "member");
	assert_null(recording);
	options.added = 0;
	options.known.flags = 1ULL << 40;
	assert_error(sonde_open(path, &options.known, &recording), SONDE_ERROR_UNAVAILABLE, "flag");
}

TEST(errors_name_their_cause)
{
	struct sonde_options no_size = { 0 }, no_symfs = { sizeof(no_symfs), .symfs = "/absent" };
	struct sonde_recording *recording;
	struct sonde_error *error = sonde_open("/absent/perf.data", NULL, &recording);

	assert_int_equal(sonde_error_errno(error), ENOENT);
	assert_non_null(sonde_error_cure(error));
	assert_error(error, SONDE_ERROR_SYSTEM, "/absent/perf.data");
	assert_error(sonde_open("/proc/self/exe", NULL, &recording), SONDE_ERROR_FORMAT, "it is a program");
	assert_error(sonde_open(NULL, NULL, &recording), SONDE_ERROR_USAGE, "NULL");
	assert_error(sonde_open(path, &no_size, &recording), SONDE_ERROR_USAGE, "size");
	assert_error(sonde_open(path, &no_symfs, &recording), SONDE_ERROR_SYSTEM, "symfs");
	sonde_close(NULL);
	sonde_error_free(NULL);
}

TEST(a_raw_recording_looks_nothing_up)
{
	struct sonde_recording *recording = open_with((struct sonde_options){ .flags = SONDE_RAW });
	const struct sonde_mapping *mapping;
	const struct sonde_sample *sample;
	const struct sonde_record *record;

	assert_error(sonde_next_sample(recording, &sample), SONDE_ERROR_USAGE, "SONDE_RAW");
	assert_error(sonde_find_mapping(recording, PID, 1, 1, &mapping), SONDE_ERROR_USAGE, "SONDE_RAW");
	assert_null(sonde_get_event(recording, 0));
	do
		assert_null(sonde_next_record(recording, &record));
	while (record->type != PERF_RECORD_SAMPLE);
	assert_int_equal(record->time, 10 + SAMPLES);
	assert_null(record->sample);
	assert_ptr_equal(record->event, sonde_get_event(recording, 0));
	sonde_close(recording);
}

/* cmocka's assertions are for the main thread, so this only counts the samples that are as they should be. */
static void *count_good_samples(void *counter)
{
	struct sonde_options options = { sizeof(options), SONDE_LINES | SONDE_INLINES, .jobs = 2 };
	struct sonde_recording *recording;
	const struct sonde_sample *sample;
	struct sonde_error *error = sonde_open(path, &options, &recording);
	size_t *count = counter;

	while (!error && !(error = sonde_next_sample(recording, &sample)) && sample)
		*count += sample->time == 11 + *count && sample->stack[1]->line == inlined_line;
	sonde_error_free(error);
	sonde_close(recording);
	return NULL;
}

TEST(recordings_on_different_threads)
{
	pthread_t threads[4];
	size_t counts[ARRAY_SIZE(threads)] = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		assert_int_equal(pthread_create(&threads[i], NULL, count_good_samples, &counts[i]), 0);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		assert_int_equal(pthread_join(threads[i], NULL), 0);
		assert_int_equal(counts[i], SAMPLES);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(inlined_calls_have_frames_and_lines),
		cmocka_unit_test(each_option_works_without_the_others),
		cmocka_unit_test(strings_and_mappings_outlast_their_sample),
		cmocka_unit_test(options_of_an_older_caller),
		cmocka_unit_test(options_of_a_newer_caller),
		cmocka_unit_test(errors_name_their_cause),
		cmocka_unit_test(a_raw_recording_looks_nothing_up),
		cmocka_unit_test(recordings_on_different_threads),
	};

	return cmocka_run_group_tests(tests, write_recording, remove_recording);
}
