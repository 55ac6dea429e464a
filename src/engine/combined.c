#include "engine/combined.h"

#include "base/text.h"
#include "engine/findings.h"

enum {
	MAX_OPEN_PARTS = 8,
	MAX_PARTS_WITH_NOTES = 10
};

struct origin {
	const struct engine *engine; /* NULL if that part is closed */
	const struct frame *frame;
};

struct combined {
	struct metadata metadata;
	struct interner texts, hosts;
	MAP(struct object *) objects; /* by struct object_key */
	MAP(struct jit_function *) jit_functions; /* by struct local_key */
	VECTOR(struct origin) origins; /* by frame */
	struct interner stacks; /* the keys of the profile's entries */
	VECTOR(struct engine *) open;
	uint64_t parts, parts_with_notes;
};

/* What means something only within one part. */
struct local_key {
	uint64_t part;
	const void *thing;
};

struct object_key {
	struct local_key local; /* zero for a binary with a build-id */
	const char *path;
	uint64_t base_address, build_id_size;
	uint8_t build_id[24];
	uint32_t layout, code; /* of its fingerprint */
};

/* One recording may have the symbols of a binary that another lacks, so the result is part of the key. */
struct place_key {
	struct frame_key key;
	const char *symbol, *file;
	uint32_t inlined_count, unnamed;
};

/* The work of one combined_add(). */
struct copier {
	struct engine *engine;
	struct combined *combined;
	struct engine *part;
	bool stays_open, failed;
	uint32_t host;
	struct profile profile; /* the part's */
	u32_vector events, frames, entries; /* the combined numbers, by the part's */
	struct buffer key;
};

static const char *copy_text(struct copier *copier, const char *text)
{
	const char *copy = text ? interner_text(&copier->combined->texts, text, strlen(text)) : NULL;

	copier->failed |= text && !copy;
	return copy;
}

static struct frame_site copy_site(struct copier *copier, const struct frame_site *site)
{
	return (struct frame_site){ copy_text(copier, site->symbol), copy_text(copier, site->file),
				    site->line };
}

static struct error *copy_object(struct copier *copier, const struct object *object,
				 const struct object **copy)
{
	struct combined *combined = copier->combined;
	const struct image_identity *identity = &object->identity;
	struct object_key key = { .path = copy_text(copier, object->path),
				  identity->base_address,
				  identity->build_id.size };

	memcpy(key.build_id, identity->build_id.bytes, sizeof(identity->build_id.bytes));
	key.layout = identity->fingerprint.parts[FINGERPRINT_LAYOUT];
	key.code = identity->fingerprint.parts[FINGERPRINT_CODE];
	if (!identity->build_id.size)
		key.local = (struct local_key){ combined->parts, object };

	struct object **known = map_put(&combined->objects, &key);

	TRY_ALLOC(known);
	if (!*known) {
		struct object *made = *known = arena_copy(&copier->engine->arena, object, sizeof(*object));

		TRY_ALLOC(made);
		made->id = combined->objects.values.count - 1;
		made->path = key.path;
		made->name = copy_text(copier, object->name);
		made->copy_path = NULL;
		made->identity.path = copy_text(copier, identity->path);
		made->identity.base_symbol = copy_text(copier, identity->base_symbol);
		made->identity.os_release = copy_text(copier, identity->os_release);
	}
	*copy = *known;
	return NULL;
}

/* The copy has no code, lines or unwind information. */
static struct error *copy_jit_function(struct copier *copier, const struct jit_function *function,
				       struct frame_key *key)
{
	struct local_key local = { copier->combined->parts, function };
	struct jit_function **known = map_put(&copier->combined->jit_functions, &local);

	TRY_ALLOC(known);
	if (!*known) {
		*known = arena_alloc(&copier->engine->arena, sizeof(**known));
		TRY_ALLOC(*known);
		**known = (struct jit_function){ function->range, function->died,
						 copy_text(copier, function->name), key->object };
	}
	key->jit = *known;
	return NULL;
}

static struct error *make_frame(struct copier *copier, const struct frame *frame, const struct frame_key *key,
				struct frame **made)
{
	struct arena *arena = &copier->engine->arena;
	struct frame *copy = *made = arena_copy(arena, frame, sizeof(*frame));
	struct frame_site *inlined =
		frame->inlined_count ? arena_zero(arena, frame->inlined_count, sizeof(*inlined)) : NULL;

	TRY_ALLOC(copy && (inlined || !frame->inlined_count) &&
		  vector_push(&copier->combined->origins,
			      (struct origin){ copier->stays_open ? copier->part : NULL, frame }));
	for (uint32_t i = 0; i < frame->inlined_count; i++)
		inlined[i] = copy_site(copier, &frame->inlined[i]);
	copy->key = *key;
	copy->id = engine_frame_count(copier->engine) - 1;
	copy->site = copy_site(copier, &frame->site);
	copy->function = copy_text(copier, frame->function);
	copy->tier = copy_text(copier, frame->tier);
	copy->inlined = inlined;
	copy->samples = 0;
	return NULL;
}

static struct error *copy_frame(struct copier *copier, const struct frame *frame)
{
	struct place_key place = { frame->key, copy_text(copier, frame->site.symbol),
				   copy_text(copier, frame->site.file), frame->inlined_count,
				   frame->unnamed };

	if (frame->key.object)
		TRY(copy_object(copier, frame->key.object, &place.key.object));
	if (frame->key.jit)
		TRY(copy_jit_function(copier, frame->key.jit, &place.key));

	struct frame **known = map_put(&copier->engine->frames, &place);

	TRY_ALLOC(known);
	if (!*known)
		TRY(make_frame(copier, frame, &place.key, known));
	(*known)->samples += frame->samples;
	TRY_ALLOC(vector_push(&copier->frames, (*known)->id));
	return NULL;
}

/* Two events of one recording stay two, even with one name. */
static struct error *copy_event(struct copier *copier, const struct event *event)
{
	struct metadata *metadata = &copier->combined->metadata;
	struct scan_counts *counts = &copier->engine->scanner.counts;
	const char *name = copy_text(copier, event->name);
	uint32_t index = 0;

	if (event->merged_into) {
		index = copier->events.items[event->merged_into->index];
		TRY_ALLOC(vector_push(&copier->events, index));
		return NULL;
	}
	while (index < metadata->events.count &&
	       (metadata->events.items[index]->name != name || u32_vector_has(&copier->events, index)))
		index++;
	if (index == metadata->events.count) {
		struct event *made = arena_alloc(&copier->engine->arena, sizeof(*made));

		TRY_ALLOC(made && vector_resize(&counts->events, index + 1) &&
			  vector_push(&metadata->events, made));
		*made = (struct event){ index, name, event->attr, .leader = index };
	}

	struct event *same = metadata->events.items[index];

	if (event_has_stacks(same) != event_has_stacks(event))
		notes_add(&copier->engine->notes,
			  "only some recordings have stacks for %s, so callers count too little", name);
	same->attr.sample_type |= event->attr.sample_type;
	same->attr.branch_sample_type |= event->attr.branch_sample_type;
	counts->events.items[index].lost_records += engine_event_lost(copier->part, event);
	TRY_ALLOC(vector_push(&copier->events, index));
	return NULL;
}

static struct error *copy_entry(struct copier *copier, const struct profile_entry *entry,
				struct profile *profile)
{
	struct profile_context context = *entry->context;
	const char *comm = timeline_comm(copier->part->timeline, context.comm);
	struct buffer *key = &copier->key;

	context.event = copier->events.items[context.event];
	context.host = copier->host;
	if (comm)
		TRY(timeline_add_comm(copier->engine->timeline, comm, &context.comm));
	key->size = 0;
	buffer_append(key, &context, sizeof(context));
	for (uint32_t level = 0; level < entry->depth; level++)
		buffer_append(key, &copier->frames.items[entry->frames[level]], sizeof(uint32_t));

	uint32_t id = key->failed ? NO_ID : interner_add(&copier->combined->stacks, key->bytes, key->size);

	TRY_ALLOC(id != NO_ID && vector_push(&copier->entries, id));
	if (id == profile->entries.count) {
		const struct profile_context *kept = interner_get(&copier->combined->stacks, id).bytes;

		TRY_ALLOC(vector_push(
			&profile->entries,
			(struct profile_entry){ kept, (const uint32_t *)(kept + 1), entry->depth }));
	}
	weight_add(&profile->entries.items[id].weight, entry->weight);
	weight_add(&profile->totals.items[context.event], entry->weight);
	return NULL;
}

static struct error *copy_samples(struct copier *copier, struct profile *profile)
{
	vector_for_each(sample, &copier->profile.samples)
		TRY_ALLOC(vector_push(&profile->samples,
				      (struct profile_sample){
					      sample->time ? engine_wall_time(copier->part, sample->time) : 0,
					      sample->period, copier->entries.items[sample->entry] }));
	return NULL;
}

/* The combined recording says of itself what all the parts say. */
static void keep_if_same(struct copier *copier, const char **kept, const char *text)
{
	text = copy_text(copier, text);
	*kept = !copier->combined->parts || *kept == text ? text : NULL;
}

static struct error *copy_facts(struct copier *copier, const char *host)
{
	struct metadata *metadata = &copier->combined->metadata;
	const struct metadata *source = copier->part->metadata;
	struct engine *engine = copier->engine;

	keep_if_same(copier, &metadata->hostname, source->hostname);
	keep_if_same(copier, &metadata->os_release, source->os_release);
	keep_if_same(copier, &metadata->cpu_description, source->cpu_description);
	metadata->arch = copier->combined->parts ? metadata->arch : source->arch;
	metadata->path = copier->combined->parts ? arena_printf(&engine->arena, "the sum of %zu recordings",
								(size_t)copier->combined->parts + 1)
						 : copy_text(copier, source->path);
	for (size_t type = 0; type < COUNTED_RECORD_TYPES; type++)
		engine->scanner.counts.by_type[type] += copier->part->scanner.counts.by_type[type];
	for (size_t end = 0; end < UNWIND_END_COUNT; end++)
		engine->stack_ends[end] += copier->part->stack_ends[end];
	host = host ? host : engine_host(copier->part, 0);
	copier->host = interner_add(&copier->combined->hosts, host, strlen(host));
	TRY_ALLOC(metadata->path && copier->host != NO_ID);
	return NULL;
}

static struct error *copy_notes(struct copier *copier)
{
	struct engine *part = copier->part;
	const char *path = part->metadata->path;

	TRY(findings_note(part));
	if (!part->scanner.counts.by_type[PERF_RECORD_SAMPLE])
		notes_add(&part->notes, "%s has no samples", path);
	if (!notes_count(&part->notes) || ++copier->combined->parts_with_notes > MAX_PARTS_WITH_NOTES)
		return NULL;
	for (size_t i = 0; i < notes_count(&part->notes); i++) {
		const char *note = notes_get(&part->notes, i);
		bool named = text_starts_with(note, path) && strchr(": ", note[strlen(path)]);

		notes_add(&copier->engine->notes, "%s%s%s", named ? "" : path, named ? "" : ": ", note);
	}
	return NULL;
}

static struct error *copy_part(struct copier *copier, const char *host, const struct profile_options *options,
			       struct profile *profile)
{
	struct engine *part = copier->part;

	part->symbolize = copier->engine->symbolize;
	TRY(profile_collect(part, options, &copier->profile));
	TRY(copy_facts(copier, host));
	vector_for_each(event, &part->metadata->events)
		TRY(copy_event(copier, *event));
	TRY_ALLOC(vector_resize(&profile->totals, copier->combined->metadata.events.count));
	for (uint32_t id = 0; id < engine_frame_count(part); id++)
		TRY(copy_frame(copier, engine_frame(part, id)));
	vector_for_each(entry, &copier->profile.entries)
		TRY(copy_entry(copier, entry, profile));
	TRY(copy_samples(copier, profile));
	TRY(copy_notes(copier));
	TRY_ALLOC(!copier->failed);
	return binaries_reserve(&copier->engine->binaries, copier->combined->objects.values.count);
}

struct error *combined_add(struct engine *engine, struct engine *part, const char *host,
			   const struct profile_options *options, struct profile *profile)
{
	struct combined *combined = engine->combined;
	struct copier copier = { engine, combined, part,
				 combined->parts < MAX_OPEN_PARTS && vector_push(&combined->open, part) };
	struct error *error = copy_part(&copier, host, options, profile);

	part->filter = engine->filter;
	combined->parts++;
	profile_free(&copier.profile);
	vector_free(&copier.events);
	vector_free(&copier.frames);
	vector_free(&copier.entries);
	buffer_free(&copier.key);
	if (!copier.stays_open)
		engine_close(part);
	return error;
}

static struct error *start(struct engine *engine, const struct engine_options *options)
{
	engine->combined = calloc(1, sizeof(*engine->combined));
	TRY_ALLOC(engine->combined);

	struct metadata *metadata = &engine->combined->metadata;

	metadata->reference_wall_time = metadata->reference_clock_time = 1;
	engine->metadata = engine->binaries.search.recording = metadata;
	engine->scanner.ended = true;
	engine->scanner.progress = options->work;
	TRY(image_shared_create(true, options->progress, &engine->binaries.search.shared));
	return timeline_create(metadata, NULL, &engine->notes, &engine->timeline);
}

struct error *combined_create(const struct engine_options *options, struct engine **engine)
{
	return engine_create(options, start, engine);
}

void combined_note(struct engine *engine)
{
	uint64_t count = engine->combined->parts_with_notes;

	if (count > MAX_PARTS_WITH_NOTES)
		notes_add(&engine->notes,
			  "there are warnings about %zu more of the recordings; read each alone to see them",
			  (size_t)(count - MAX_PARTS_WITH_NOTES));
}

void combined_destroy(struct combined *combined)
{
	if (!combined)
		return;
	vector_for_each(part, &combined->open)
		engine_close(*part);
	vector_free(&combined->open);
	vector_free(&combined->metadata.events);
	interner_free(&combined->texts);
	interner_free(&combined->hosts);
	map_free(&combined->objects);
	map_free(&combined->jit_functions);
	vector_free(&combined->origins);
	interner_free(&combined->stacks);
	free(combined);
}

uint32_t engine_host_count(const struct engine *engine)
{
	return engine->combined ? interner_count(&engine->combined->hosts) : 1;
}

const char *engine_host(const struct engine *engine, uint32_t host)
{
	const char *name = engine->metadata->hostname;

	if (engine->combined)
		return interner_get(&engine->combined->hosts, host).bytes;
	return name && *name ? name : engine->metadata->path;
}

const struct engine *engine_origin(const struct engine *engine, const struct frame **frame)
{
	const struct origin *origin =
		engine->combined ? &engine->combined->origins.items[(*frame)->id] : NULL;

	if (!origin || !origin->engine)
		return engine;
	*frame = origin->frame;
	return origin->engine;
}

uint64_t engine_wall_time(const struct engine *engine, uint64_t time)
{
	const struct metadata *metadata = engine->metadata;
	uint64_t last = engine->scanner.counts.last_sample_time;

	return metadata->reference_wall_time ? metadata_wall_time(metadata, time)
					     : max_u64(metadata->modified, last) - last + time;
}
