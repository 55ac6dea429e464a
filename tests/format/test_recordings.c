/* Seeded properties of recordings: what the writer wrote is read back, and every prefix gives its samples. */
#include "helpers/unit.h"

#include <sonde/sonde.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/vector.h"
#include "format/encode.h"
#include "format/writer.h"

enum {
	ROUND_TRIPS = SLOWDOWN > 1 ? 8 : 28,
	MAX_EVENTS = 3,
	MAX_CALLERS = 6,
	PID = 7,
	CODE = 0x400000
};

struct expected {
	uint64_t event, ip, time, period, addr, cpu, callers, raw_size;
};

struct written {
	uint64_t seed;
	int fd;
	char path[32];
	struct writer_event events[MAX_EVENTS];
	uint64_t ids[MAX_EVENTS];
	size_t event_count;
	VECTOR(struct expected) samples;
};

static uint64_t below(struct written *written, uint64_t limit)
{
	return hash_u64(++written->seed) % limit;
}

static void choose_events(struct written *written)
{
	static const char *const names[MAX_EVENTS] = { "first", "the second", "třetí" };
	const uint64_t always = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	const uint64_t maybe = PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
			       PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW;

	written->event_count = 1 + below(written, MAX_EVENTS);
	for (size_t i = 0; i < written->event_count; i++) {
		written->ids[i] = 1000 * (i + 1) + below(written, 1000);
		written->events[i] =
			(struct writer_event){ names[i],
					       { .type = PERF_TYPE_SOFTWARE,
						 .config = i,
						 .sample_period = 99,
						 .sample_id_all = 1,
						 .sample_type = always | (below(written, 1 << 16) & maybe) },
					       &written->ids[i],
					       1 };
	}
}

static void add_sample(struct written *written, uint64_t max_raw_size, struct buffer *out)
{
	struct expected sample = { .event = below(written, written->event_count), .period = 99 };
	uint64_t type = written->events[sample.event].attr.sample_type;
	size_t start = encode_begin(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);

	encode_u64(out, written->ids[sample.event]);
	encode_u64(out, sample.ip = CODE + below(written, 4096));
	encode_u32(out, PID);
	encode_u32(out, PID);
	encode_u64(out, sample.time = 100 + 10 * written->samples.count + below(written, 10));
	if (type & PERF_SAMPLE_ADDR)
		encode_u64(out, sample.addr = below(written, UINT64_MAX));
	if (type & PERF_SAMPLE_CPU) {
		encode_u32(out, sample.cpu = below(written, 512));
		encode_u32(out, 0);
	}
	if (type & PERF_SAMPLE_PERIOD)
		encode_u64(out, sample.period = 1 + below(written, 1ULL << 40));
	if (type & PERF_SAMPLE_CALLCHAIN) {
		sample.callers = below(written, MAX_CALLERS);
		encode_u64(out, 2 + sample.callers);
		encode_u64(out, PERF_CONTEXT_USER);
		for (uint64_t i = 0; i <= sample.callers; i++)
			encode_u64(out, sample.ip + 16 * i);
	}
	if (type & PERF_SAMPLE_RAW) {
		encode_u32(out, sample.raw_size = 4 + 8 * below(written, max_raw_size / 8));
		buffer_repeat(out, (char)sample.time, (ptrdiff_t)sample.raw_size);
	}
	encode_end(out, start);
	assert_true(vector_push(&written->samples, sample));
}

/* The seed's low bits choose the form. */
static void write_recording(struct written *written, uint64_t seed, size_t max_samples, uint64_t max_raw_size)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };
	const struct buffer none = { 0 };
	struct writer writer;

	*written = (struct written){ .seed = seed << 32 };
	assert_ok(file_open_temporary(&written->fd));
	snprintf(written->path, sizeof(written->path), "/proc/self/fd/%d", written->fd);
	choose_events(written);

	const struct writer_header header = { written->events,
					      written->event_count,
					      { "host", .arch = "x86_64" },
					      .version = "1",
					      .command_line = (const char *[]){ "sonde", NULL },
					      .compression_level = seed & 2 ? 1 : 0 };
	const struct record_stamp stamp = { written->events[0].attr.sample_type, PID, PID, 1,
					    written->ids[0] };

	assert_ok(writer_start(&writer, (struct writer_destination){ written->fd, "it", seed & 1, -1 },
			       &header));
	encode_comm(&out, "app", &stamp);
	for (size_t count = max_samples / 2 + below(written, max_samples / 2); count--;) {
		add_sample(written, max_raw_size, &out);
		if (!below(written, 4))
			encode_end(&out, encode_begin(&out, RECORD_FINISHED_ROUND, 0));
		assert_ok(writer_append(&writer, out.bytes, out.size));
		out.size = 0;
		if (!below(written, max_samples / 4))
			assert_ok(writer_commit(&writer));
	}
	assert_ok(writer_finish(&writer, &(struct writer_trailer){ .build_ids = &none }));
	writer_free(&writer);
}

static void written_free(struct written *written)
{
	file_close(&written->fd);
	vector_free(&written->samples);
}

static void assert_sample(const struct sonde_sample *got, const struct expected *wanted)
{
	assert_int_equal(got->event->index, wanted->event);
	assert_int_equal(got->ip, wanted->ip);
	assert_int_equal(got->time, wanted->time);
	assert_int_equal(got->period, wanted->period);
	assert_int_equal(got->addr, wanted->addr);
	assert_string_equal(got->comm, "app");
	if (got->event->sample_type & PERF_SAMPLE_CPU)
		assert_int_equal(got->cpu, wanted->cpu);
	for (size_t i = 1; i <= wanted->callers; i++) {
		assert_int_equal(got->depth, wanted->callers + 1);
		assert_int_equal(got->stack[i]->address, wanted->ip + 16 * i);
	}
	assert_int_equal(got->raw_size, wanted->raw_size);
	if (wanted->raw_size)
		assert_int_equal(((const uint8_t *)got->raw)[wanted->raw_size - 1], (uint8_t)wanted->time);
}

struct outcome {
	bool is_refused, tells_of_cut;
	size_t samples;
};

/* Whatever samples it gives must be the first of those written. */
static struct outcome read_back(const struct written *written, bool is_whole)
{
	const struct sonde_options options = { sizeof(options), .jobs = 1 };
	struct sonde_recording *recording;
	struct sonde_error *error = sonde_open(written->path, &options, &recording);
	struct outcome outcome = { .is_refused = error };
	const struct sonde_sample *sample;
	const char *warning;

	if (error) {
		assert_int_equal(sonde_error_code(error), SONDE_ERROR_FORMAT);
		assert_non_null(sonde_error_cure(error));
		sonde_error_free(error);
		return outcome;
	}
	while (!(error = sonde_next_sample(recording, &sample)) && sample) {
		assert_true(outcome.samples < written->samples.count);
		assert_sample(sample, &written->samples.items[outcome.samples++]);
	}
	assert_null(error);
	for (size_t i = 0; is_whole && i < written->event_count; i++)
		assert_string_equal(sonde_get_event(recording, i)->name, written->events[i].name);
	for (size_t i = 0; (warning = sonde_get_warning(recording, i)); i++)
		outcome.tells_of_cut |= strstr(warning, "at offset") || strstr(warning, "not finished");
	sonde_close(recording);
	return outcome;
}

TEST(what_is_written_is_read_back)
{
	for (uint64_t seed = 0; seed < ROUND_TRIPS; seed++) {
		CLEANUP(written_free) struct written written;

		/* Some are larger than the reader's window, and have records of nearly the largest size. */
		write_recording(&written, seed, 200, seed % 7 ? 64 : 65000);

		struct outcome outcome = read_back(&written, true);

		assert_false(outcome.is_refused || outcome.tells_of_cut);
		assert_int_equal(outcome.samples, written.samples.count);
	}
}

/* Whether a stream of records, cut at `size`, ends between two. */
static bool is_between_records(const struct buffer *stream, size_t size)
{
	size_t at = PERF_PIPE_HEADER_SIZE;

	for (struct perf_event_header header; at < size; at += header.size)
		memcpy(&header, stream->bytes + at, sizeof(header));
	return at == size;
}

TEST(every_prefix_gives_its_whole_samples_and_tells_of_the_cut)
{
	for (uint64_t seed = 0; seed < 4; seed++) {
		CLEANUP(written_free) struct written written;
		CLEANUP(buffer_free) struct buffer whole = { 0 };
		bool is_pipe = seed & 1, is_compressed = seed & 2;

		write_recording(&written, seed, 16, 16);
		assert_ok(file_read_all(written.path, &whole));

		struct outcome longer = { .samples = written.samples.count };

		for (size_t size = whole.size; size;) {
			size -= min_u64(size, SLOWDOWN);
			assert_int_equal(ftruncate(written.fd, (off_t)size), 0);

			struct outcome outcome = read_back(&written, false);

			assert_true(outcome.is_refused || outcome.tells_of_cut ||
				    (is_pipe && is_between_records(&whole, size)));
			assert_true(outcome.is_refused >= longer.is_refused &&
				    outcome.samples <= longer.samples);
			/* A step costs one sample at most, and so a refusal costs none. */
			assert_true(is_compressed || longer.samples - outcome.samples <= 1);
			longer = outcome;
		}
		assert_true(longer.is_refused);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_written_is_read_back),
		cmocka_unit_test(every_prefix_gives_its_whole_samples_and_tells_of_the_cut),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
