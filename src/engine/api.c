/* Opening a recording, and going through its records. */
#include "engine/api.h"

#include <errno.h>
#include <unistd.h>

#include "engine/findings.h"
#include "engine/internal.h"
#include "image/cache_place.h"

#define KNOWN_FLAGS (SONDE_LINES | SONDE_INLINES | SONDE_MANGLED | SONDE_RAW)

const char *sonde_version(void)
{
	return SONDE_VERSION;
}

static struct error *too_new(const char *what)
{
	return error_with_cure(error_new(ERROR_UNAVAILABLE,
					 "the options set a %s that libsonde " SONDE_VERSION " does not know",
					 what),
			       "upgrade the library, or zero the options before filling them in");
}

/* An older caller's struct lacks members, which stay zero. A newer one's has more, which must be zero. */
static struct error *copy_options(const struct sonde_options *given, struct sonde_options *options)
{
	if (!given)
		return NULL;

	const uint8_t *bytes = (const uint8_t *)given;
	size_t size;

	memcpy(&size, bytes, sizeof(size));
	if (size < sizeof(size) || size % sizeof(uint32_t))
		return error_with_cure(error_new(ERROR_USAGE, "the options give their size as %zu", size),
				       "set `size` to sizeof(struct sonde_options)");
	for (size_t i = sizeof(*options); i < size; i++)
		if (bytes[i])
			return too_new("member");
	memcpy(options, bytes, min_u64(size, sizeof(*options)));
	return options->flags & ~(uint64_t)KNOWN_FLAGS ? too_new("flag") : NULL;
}

static struct error *keep_path(struct arena *arena, const char *option, const char *path, const char **kept)
{
	if (!path)
		return NULL;
	if (access(path, R_OK))
		return error_system(errno, "cannot read %s, given as %s", path, option);
	*kept = arena_string(arena, path);
	TRY_ALLOC(*kept);
	return NULL;
}

static struct error *keep_search(struct arena *arena, const struct sonde_options *options,
				 struct image_search *search)
{
	CLEANUP(free_pointer) char *usual = NULL;

	TRY(keep_path(arena, "symfs", options->symfs, &search->symfs));
	TRY(keep_path(arena, "vmlinux", options->vmlinux, &search->vmlinux));
	TRY(keep_path(arena, "kallsyms", options->kallsyms, &search->kallsyms));
	if (options->cache)
		return keep_path(arena, "cache", options->cache, &search->cache);
	TRY(cache_place(secure_getenv, false, &usual));
	search->cache = usual ? arena_string(arena, usual) : NULL;
	TRY_ALLOC(!usual || search->cache);
	return NULL;
}

static struct error *start_engine(struct sonde_recording *recording, const char *path,
				  const struct sonde_options *options)
{
	struct engine_options engine = { .path = path, .jobs = options->jobs };
	struct sequence_options sequence = {
		.all_records = true, .stacks = true, .branches = true, .max_depth = options->max_stack
	};

	TRY(keep_search(&recording->arena, options, &engine.search));
	TRY(engine_open(&engine, &recording->engine));
	recording->metadata = recording->engine->metadata;
	recording->engine->symbolize = (struct symbolize_options){
		.detail = options->flags & SONDE_LINES ? DETAIL_LINES : DETAIL_SYMBOLS,
		.inlines = options->flags & SONDE_INLINES,
		.keep_mangled = options->flags & SONDE_MANGLED,
	};
	return sequence_create(recording->engine, &sequence, &recording->sequence);
}

static struct error *start(struct sonde_recording *recording, const char *path,
			   const struct sonde_options *given)
{
	struct sonde_options options = { 0 };

	if (!path)
		return error_new(ERROR_USAGE, "the path of the recording is NULL");
	TRY(copy_options(given, &options));
	if (options.flags & SONDE_RAW) {
		TRY(reader_open(path, &recording->reader_notes, &recording->reader));
		recording->metadata = reader_metadata(recording->reader);
	} else {
		TRY(start_engine(recording, path, &options));
	}
	return api_add_events(recording);
}

struct sonde_error *sonde_open(const char *path, const struct sonde_options *options,
			       struct sonde_recording **recording)
{
	struct sonde_recording *made = calloc(1, sizeof(*made));
	struct error *error = made ? start(made, path, options) : error_no_memory();

	if (error)
		sonde_close(made);
	*recording = error ? NULL : made;
	return api_error(error);
}

void sonde_close(struct sonde_recording *recording)
{
	if (!recording)
		return;
	api_sample_free(&recording->sample);
	map_free(&recording->mappings);
	vector_free(&recording->events);
	sequence_destroy(recording->sequence);
	engine_close(recording->engine);
	reader_close(recording->reader);
	notes_free(&recording->reader_notes);
	arena_free(&recording->arena);
	free(recording);
}

static void show_record(struct sonde_recording *recording, const struct record *record, uint64_t offset)
{
	const struct event *event = metadata_event_of(recording->metadata, record);

	recording->record = (struct sonde_record){
		.size = sizeof(recording->record),
		.type = record->type,
		.misc = record->misc,
		.bytes = record->bytes,
		.length = record->size,
		.offset = offset,
		.event = api_event(recording, event),
	};
	record_time(record, event, &recording->record.time);
}

static struct error *next_in_file(struct sonde_recording *recording)
{
	struct record_origin origin;
	struct record record;

	TRY(reader_next(recording->reader, &record, &origin));
	TRY(api_add_events(recording));
	recording->ended = !record.bytes;
	if (record.bytes)
		show_record(recording, &record, origin.offset);
	return NULL;
}

static struct error *next_in_time(struct sonde_recording *recording)
{
	struct window *window = &recording->window;

	if (!window->count) {
		TRY(sequence_next(recording->sequence, window));
		TRY(api_add_events(recording));
	}
	if (!window->count) {
		recording->ended = true;
		return findings_add(recording->engine, &recording->engine->notes);
	}

	const struct item *item = window->items++;

	window->count--;
	recording->moment = item->moment;
	show_record(recording, &item->record, block_origin(item->block, item->offset));
	if (item->record.type != PERF_RECORD_SAMPLE)
		return NULL;
	recording->record.sample = &recording->sample.shown;
	return api_sample_fill(recording, item);
}

static struct error *next_record(struct sonde_recording *recording, const struct sonde_record **record)
{
	*record = NULL;
	if (recording->failed)
		return error_with_cure(error_new(ERROR_USAGE, "%s cannot be read on after an error",
						 recording->metadata->path),
				       "close it and open it again");
	if (recording->ended)
		return NULL;

	struct error *error = recording->reader ? next_in_file(recording) : next_in_time(recording);

	recording->failed = error;
	if (!error && !recording->ended)
		*record = &recording->record;
	return error;
}

struct sonde_error *sonde_next_record(struct sonde_recording *recording, const struct sonde_record **record)
{
	return api_error(next_record(recording, record));
}

static struct error *next_sample(struct sonde_recording *recording, const struct sonde_sample **sample)
{
	const struct sonde_record *record;

	*sample = NULL;
	if (recording->reader)
		return error_with_cure(error_new(ERROR_USAGE, "samples are not resolved with SONDE_RAW"),
				       "open the recording without it, or call sonde_next_record()");
	do
		TRY(next_record(recording, &record));
	while (record && !record->sample);
	*sample = record ? record->sample : NULL;
	return NULL;
}

struct sonde_error *sonde_next_sample(struct sonde_recording *recording, const struct sonde_sample **sample)
{
	return api_error(next_sample(recording, sample));
}
