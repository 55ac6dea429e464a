#include "view/script/perf_json.h"

#include <time.h>

#include "base/clock.h"
#include "engine/sequence.h"
#include "profile/task_names.h"
#include "view/json.h"

static void write_headers(struct json *json, const struct metadata *metadata)
{
	struct tm parts = { 0 };
	char date[64];

	json_object(json, "headers");
	json_unsigned(json, "header-version", !metadata->old_magic);
	if (gmtime_r(&(time_t){ (time_t)(metadata->modified / SECOND) }, &parts) && metadata->modified &&
	    strftime(date, sizeof(date), "%FT%TZ", &parts))
		json_text(json, "captured-on", date);
	json_unsigned(json, "data-offset", metadata->data.offset);
	json_unsigned(json, "data-size", metadata->data.size);
	json_unsigned(json, "feat-offset", metadata->data.offset + metadata->data.size);
	json_text(json, "hostname", metadata->hostname);
	json_text(json, "os-release", metadata->os_release);
	json_text(json, "arch", metadata->arch_name);
	json_text(json, "cpu-desc", metadata->cpu_description);
	json_text(json, "cpuid", metadata->cpu_id);
	json_unsigned(json, "nrcpus-online", metadata->cpus_online);
	json_unsigned(json, "nrcpus-avail", metadata->cpus_available);
	json_text(json, "perf-version", metadata->tool_version);
	json_array(json, "cmdline");
	vector_for_each(word, &metadata->command_line)
		json_text(json, NULL, *word);
	json_end(json);
	json_end(json);
}

static void write_place(struct json *json, struct located place)
{
	json_object(json, NULL);
	json_hex(json, "ip", place.address);
	if (place.frame->location.symbol) {
		json_text(json, "symbol", place.frame->location.symbol);
		json_text(json, "dso", frame_object_name(place.frame));
	}
	json_end(json);
}

static void write_sample(struct json *json, const struct item *item, const struct sample *sample)
{
	char scratch[TASK_NAME_SIZE];

	json_row(json);
	json_unsigned(json, "timestamp", sample->time);
	json_signed(json, "pid", sample->pid);
	json_signed(json, "tid", sample->tid);
	if (event_samples(item->event, PERF_SAMPLE_CPU))
		json_signed(json, "cpu", sample->cpu);
	json_text(json, "comm", task_name(item->comm, sample->tid, scratch));
	json_array(json, "callchain");
	if (!item->depth)
		write_place(json, (struct located){ sample->ip, .frame = item->frame });
	for (size_t i = 0; i < item->depth; i++)
		write_place(json, item->stack[i]);
	json_end(json);
	json_end(json);
}

static void release_sequence(struct sequence **sequence)
{
	sequence_destroy(*sequence);
}

struct error *perf_json_write(struct engine *engine, struct stream *stream, uint64_t *samples)
{
	CLEANUP(release_sequence) struct sequence *sequence = NULL;
	struct json json = { &stream->buffer };
	struct window window;
	struct sample sample;

	engine_set_detail(engine, DETAIL_SYMBOLS, false);
	TRY(sequence_create(engine, &(struct sequence_options){ .stacks = true, .filters_frames = true },
			    &sequence));
	/* By then a pipe has described itself. */
	TRY(sequence_next(sequence, &window));
	json_object(&json, NULL);
	json_unsigned(&json, "linux-perf-json-version", 1);
	write_headers(&json, engine_metadata(engine));
	json_array(&json, "samples");
	for (*samples = 0; window.count;) {
		for (const struct item *item = window.items; item < window.items + window.count; item++) {
			if (sample_decode(&item->record, item->event, &sample))
				write_sample(&json, item, &sample);
			TRY(stream_spill(stream));
		}
		*samples += window.count;
		TRY(sequence_next(sequence, &window));
	}
	json_finish(&json);
	return NULL;
}
