/* The parts of the recorder that a machine without counters, modules or offline CPUs never reaches. */
#include <errno.h>
#include <unistd.h>

#include "base/cursor.h"
#include "helpers/unit.h"
#include "record/counters/refusal.h"
#include "record/counters/ring.h"
#include "record/events/sampling.h"
#include "record/kernel/kernel.h"
#include "record/system/machine.h"

static struct event_spec parse_one(const char *text)
{
	CLEANUP(vector_cleanup) event_list events = { 0 };

	assert_ok(event_list_parse(&events, text));
	assert_int_equal(events.count, 1);
	return events.count ? events.items[0] : (struct event_spec){ 0 };
}

TEST(hardware_and_cache_events_have_the_kernels_numbers)
{
	static const struct {
		const char *name;
		uint32_t type;
		uint64_t config;
	} cases[] = {
		{ "cycles", 0, 0 },
		{ "branches", 0, 4 },
		{ "branch-misses", 0, 5 },
		{ "ref-cycles", 0, 9 },
		{ "L1-dcache-loads", 3, 0 },
		{ "L1-icache-load-misses", 3, 0x10001 },
		{ "LLC-store-misses", 3, 0x10102 },
		{ "dTLB-prefetches", 3, 0x203 },
		{ "branch-load-misses", 3, 0x10005 },
		{ "l1d-miss-write", 3, 0x10100 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(parse_one(cases[i].name).attr.type, cases[i].type);
		assert_int_equal(parse_one(cases[i].name).attr.config, cases[i].config);
	}
}

TEST(malformed_events_are_refused)
{
	static const char *const texts[] = {
		"", ":u", "LLC-", "LLC-loads-loads", "cycles:pppp", "cycles,,cs"
	};
	CLEANUP(vector_cleanup) event_list events = { 0 };
	char long_name[500] = "";

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_fails(event_list_parse(&events, texts[i]), "unknown");
	memset(long_name, 'x', sizeof(long_name) - 1);
	assert_fails(event_list_parse(&events, long_name), "unknown");
}

TEST(ring_sizes_round_up_to_a_power_of_two)
{
	struct sampling sampling = { 0 };

	assert_ok(sampling_parse_ring_size(&sampling, "3"));
	assert_int_equal(sampling.ring_size, 4 * sysconf(_SC_PAGESIZE));
	assert_ok(sampling_parse_ring_size(&sampling, "5M"));
	assert_int_equal(sampling.ring_size, 8 << 20);
	assert_fails(sampling_parse_ring_size(&sampling, "99999999999999999999G"), "bad ring buffer size");
	assert_fails(sampling_parse_ring_size(&sampling, "K"), "bad ring buffer size");
}

TEST(cpu_lists_may_have_holes)
{
	static const uint32_t expected[] = { 0, 1, 4, 6, 7 };
	CLEANUP(vector_cleanup) u32_vector cpus = { 0 };

	assert_ok(cpu_list_parse(&cpus, "0-1,4,6-7\n"));
	assert_int_equal(cpus.count, ARRAY_SIZE(expected));
	assert_memory_equal(cpus.items, expected, sizeof(expected));
	assert_fails(cpu_list_parse(&cpus, "3-1"), "not a list");
}

static void assert_cure(struct error *error, const char *text)
{
	assert_non_null(strstr(error->cure, text));
	error_destroy(error);
}

TEST(refusals_name_their_cure)
{
	struct perf_event_attr user = { .exclude_kernel = true, .clockid = CLOCK_MONOTONIC };
	struct perf_event_attr precise = { .precise_ip = 2, .clockid = CLOCK_MONOTONIC };
	struct perf_event_attr wall = { .use_clockid = true, .clockid = CLOCK_REALTIME };

	assert_cure(refusal_explain(&(struct refusal){ EACCES, "cycles", &user, 4 }),
		    "perf_event_paranoid=2");
	assert_cure(refusal_explain(&(struct refusal){ EACCES, "cycles", &user, 2 }), "seccomp");
	assert_cure(refusal_explain(&(struct refusal){ ENOENT, "cycles:pp", &precise, 2 }),
		    "the event cpu-clock");
	assert_cure(refusal_explain(&(struct refusal){ EINVAL, "cycles", &wall, 2 }), "-k monotonic");
}

static FILE *file_of(const char *text)
{
	return fmemopen((void *)text, strlen(text), "r");
}

static struct kernel_layout layout_of(const char *kallsyms, const char *iomem)
{
	FILE *symbols = file_of(kallsyms), *memory = file_of(iomem);
	struct kernel_layout layout = kernel_read_layout(symbols, memory);

	fclose(symbols);
	fclose(memory);
	return layout;
}

TEST(kernel_layout_comes_from_the_start_of_kallsyms)
{
	struct kernel_layout layout =
		layout_of("0000000000000000 A fixed_percpu_data\nffffffff81000000 T _text\n"
			  "ffffffff81000040 T global\nffffffff81000080 t local\n",
			  "  01000000-01000fff : Kernel code\n");

	assert_int_equal(layout.start, 0xffffffff81000000);
	assert_int_equal(layout.size, 0x1000);
	assert_string_equal(layout.boot.landmark, "global");
	assert_int_equal(layout.boot.landmark_offset, 0x40);
	assert_int_equal(layout_of("0000000000000000 T _text\n", "00000000-00000000 : Kernel code\n").start,
			 0);
}

static void list_modules(kernel_parts *parts, const char *text)
{
	CLEANUP(buffer_free) struct buffer modules = { 0 };

	buffer_string(&modules, text);
	assert_ok(kernel_parts_update(parts, &modules));
}

TEST(kernel_parts_end_where_the_next_begins_and_come_and_go)
{
	const uint64_t text = 0xffffffff81000000, low = 0xffffffffc0100000, high = 0xffffffffc0102000;
	CLEANUP(kernel_parts_free) kernel_parts parts = { 0 };

	assert_ok(kernel_parts_add(&parts,
				   &(struct kernel_part){ KERNEL_PATH, "_text", text, UINT64_MAX - text }));
	list_modules(&parts, "no_such_b 36864 0 - Live 0xffffffffc0102000\n"
			     "no_such_a 32768 1 no_such_b, Live 0xffffffffc0100000 (E)\n"
			     "hidden 4096 0 - Live 0x0000000000000000\n");
	assert_int_equal(parts.count, 3);
	assert_int_equal(kernel_part_extent(&parts, parts.items[0]), low - text);
	assert_int_equal(kernel_part_extent(&parts, kernel_parts_find(&parts, low)), high - low);
	assert_string_equal(kernel_parts_find(&parts, high)->name, "[no_such_b]");
	list_modules(&parts, "no_such_c 4096 0 - Live 0xffffffffc0102000\n");
	assert_null(kernel_parts_find(&parts, high + 4096));
	assert_string_equal(kernel_parts_find(&parts, high)->name, "[no_such_c]");
	assert_false(parts.items[1]->is_loaded || parts.items[2]->is_loaded);
}

static struct error *collect_one(void *collected, const uint8_t *bytes, size_t size, size_t *used)
{
	*used = load_u16(bytes + offsetof(struct perf_event_header, size), false);
	assert_true(*used <= size);
	buffer_append(collected, bytes, *used);
	return NULL;
}

TEST(records_come_out_whole_wherever_the_ring_ends)
{
	static struct ring_scratch scratch;
	CLEANUP(buffer_free) struct buffer records = { 0 };
	uint8_t data[256];

	for (int i = 0; i < 3; i++)
		encode_comm(&records, "a name that takes some room", &(struct record_stamp){ .pid = i });
	for (size_t tail = 0; tail < 2 * sizeof(data); tail += 8) {
		struct perf_event_mmap_page control = { .data_head = tail + records.size, .data_tail = tail };
		struct ring ring = { &control, data, sizeof(data) };
		CLEANUP(buffer_free) struct buffer collected = { 0 };

		for (size_t i = 0; i < records.size; i++)
			data[(tail + i) % sizeof(data)] = records.bytes[i];
		assert_ok(ring_drain(&ring, &scratch, collect_one, &collected));
		assert_int_equal(collected.size, records.size);
		assert_memory_equal(collected.bytes, records.bytes, records.size);
		assert_int_equal(control.data_tail, control.data_head);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hardware_and_cache_events_have_the_kernels_numbers),
		cmocka_unit_test(malformed_events_are_refused),
		cmocka_unit_test(ring_sizes_round_up_to_a_power_of_two),
		cmocka_unit_test(cpu_lists_may_have_holes),
		cmocka_unit_test(refusals_name_their_cure),
		cmocka_unit_test(kernel_layout_comes_from_the_start_of_kallsyms),
		cmocka_unit_test(kernel_parts_end_where_the_next_begins_and_come_and_go),
		cmocka_unit_test(records_come_out_whole_wherever_the_ring_ends),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
