#include "profile/merge.h"

#include "profile/slices.h"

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
	uint32_t inlined_count, unnamed, line, is_inlined;
};

/* The work of one profile_merge_add(). */
struct copier {
	struct profile_merge *merge;
	struct dictionary *dictionary; /* the sum's */
	const struct profile *part;
	struct notes *notes;
	uint32_t number; /* of the part */
	bool failed;
	u32_vector events, frames, entries; /* the numbers in the sum, by the part's */
	VECTOR(const struct object *) objects; /* likewise */
	u32_vector stack;
	VECTOR(struct label_value) labels;
};

static void copier_free(struct copier *copier)
{
	vector_free(&copier->events);
	vector_free(&copier->frames);
	vector_free(&copier->entries);
	vector_free(&copier->objects);
	vector_free(&copier->stack);
	vector_free(&copier->labels);
}

static const char *copy_text(struct copier *copier, const char *text)
{
	const char *copy = text ? dictionary_add_text(copier->dictionary, text) : NULL;

	copier->failed |= text && !copy;
	return copy;
}

static uint32_t copy_name(struct copier *copier, struct interner *names, const char *name)
{
	uint32_t id = name ? interner_add(names, name, strlen(name)) : NO_ID;

	copier->failed |= name && id == NO_ID;
	return id;
}

static struct source_location copy_location(struct copier *copier, const struct source_location *location)
{
	return (struct source_location){ copy_text(copier, location->symbol),
					 copy_text(copier, location->file), location->line };
}

static struct error *copy_object(struct copier *copier, const struct object *object,
				 const struct object **copy)
{
	const struct image_identity *identity = &object->identity;
	struct object_key key = { .path = copy_text(copier, object->path),
				  identity->base_address,
				  identity->build_id.size };

	memcpy(key.build_id, identity->build_id.bytes, sizeof(identity->build_id.bytes));
	key.layout = identity->fingerprint.parts[FINGERPRINT_LAYOUT];
	key.code = identity->fingerprint.parts[FINGERPRINT_CODE];
	if (!identity->build_id.size)
		key.local = (struct local_key){ copier->number, object };

	struct object **known = map_put(&copier->merge->objects, &key);

	TRY_ALLOC(known);
	if (!*known) {
		struct object *made = *known =
			arena_copy(&copier->dictionary->arena, object, sizeof(*object));

		TRY_ALLOC(made);
		made->id = copier->merge->objects.values.count - 1;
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

/* In the order of their ids, since that of the frames depends on the threads' timing. */
static struct error *copy_objects(struct copier *copier)
{
	vector_for_each(frame, &copier->part->dictionary->frames) {
		const struct object *object = (*frame)->key.object;

		if (!object)
			continue;
		TRY_ALLOC(object->id < copier->objects.count ||
			  vector_resize(&copier->objects, object->id + 1));
		copier->objects.items[object->id] = object;
	}
	vector_for_each(object, &copier->objects)
		if (*object)
			TRY(copy_object(copier, *object, object));
	return NULL;
}

/* The copy has no code, lines or unwind information. */
static struct error *copy_jit_function(struct copier *copier, const struct jit_function *function,
				       struct frame_key *key)
{
	struct local_key local = { copier->number, function };
	struct jit_function **known = map_put(&copier->merge->jit_functions, &local);

	TRY_ALLOC(known);
	if (!*known) {
		*known = arena_alloc(&copier->dictionary->arena, sizeof(**known));
		TRY_ALLOC(*known);
		**known = (struct jit_function){ function->range, function->died,
						 copy_text(copier, function->name), key->object };
	}
	key->jit = *known;
	return NULL;
}

static struct error *add_frame(struct copier *copier, const struct frame *frame, const struct frame_key *key)
{
	struct frame *copy = dictionary_add_frame(copier->dictionary, frame);
	struct source_location *inlined =
		frame->inlined_count
			? arena_zero(&copier->dictionary->arena, frame->inlined_count, sizeof(*inlined))
			: NULL;

	TRY_ALLOC(copy && (inlined || !frame->inlined_count) &&
		  vector_push(&copier->merge->origins, (struct frame_origin){ copier->number, frame->id }));
	for (uint32_t i = 0; i < frame->inlined_count; i++)
		inlined[i] = copy_location(copier, &frame->inlined[i]);
	copy->key = *key;
	copy->location = copy_location(copier, &frame->location);
	copy->function = copy_text(copier, frame->function);
	copy->tier = copy_text(copier, frame->tier);
	copy->language = copy_text(copier, frame->language);
	copy->host = NULL;
	copy->inlined = inlined;
	copy->samples = 0;
	return NULL;
}

static struct error *copy_frame(struct copier *copier, const struct frame *frame)
{
	struct place_key place = { frame->key,
				   copy_text(copier, frame->location.symbol),
				   copy_text(copier, frame->location.file),
				   frame->inlined_count,
				   frame->unnamed,
				   frame->location.line,
				   frame->is_inlined };

	if (frame->key.object)
		place.key.object = copier->objects.items[frame->key.object->id];
	if (frame->key.jit)
		TRY(copy_jit_function(copier, frame->key.jit, &place.key));

	uint32_t id = interner_add(&copier->merge->frames, &place, sizeof(place));

	TRY_ALLOC(id != NO_ID && vector_push(&copier->frames, id));
	if (id == copier->dictionary->frames.count)
		TRY(add_frame(copier, frame, &place.key));
	copier->dictionary->frames.items[id]->samples += frame->samples;
	return NULL;
}

/* Two events of one recording stay two, even with one name. */
static struct error *copy_event(struct copier *copier, const struct event *event)
{
	struct dictionary *dictionary = copier->dictionary;
	const char *name = copy_text(copier, event->name);
	uint32_t index = 0;

	if (event->merged_into) {
		index = copier->events.items[event->merged_into->index];
		TRY_ALLOC(vector_push(&copier->events, index));
		return NULL;
	}
	while (index < dictionary->events.count &&
	       (dictionary->events.items[index]->name != name || u32_vector_has(&copier->events, index)))
		index++;
	if (index == dictionary->events.count) {
		struct event *made = dictionary_add_event(dictionary, event->name, &event->attr);

		TRY_ALLOC(made);
		made->group_name = copy_text(copier, event->group_name);
		if (event->leader < event->index)
			made->leader = copier->events.items[event->leader];
	}

	struct event *same = dictionary->events.items[index];

	if (event_has_stacks(same) != event_has_stacks(event) && !copier->part->figures.count)
		notes_add(copier->notes,
			  "only some recordings have stacks for %s, so callers count too little", name);
	same->has_managed_frames |= event->has_managed_frames;
	same->attr.sample_type |= event->attr.sample_type;
	same->attr.branch_sample_type |= event->attr.branch_sample_type;
	dictionary->lost.items[index] += copier->part->dictionary->lost.items[event->index];
	TRY_ALLOC(vector_push(&copier->events, index));
	return NULL;
}

static struct error *copy_labels(struct copier *copier, struct profile_context *context)
{
	size_t count = copier->part->labels.count;

	if (!count)
		return NULL;
	TRY_ALLOC(vector_resize(&copier->labels, count));
	memcpy(copier->labels.items, profile_labels(copier->part, context),
	       count * sizeof(struct label_value));
	context->labels = dictionary_add_labels(copier->dictionary, copier->labels.items, count);
	TRY_ALLOC(context->labels != NO_ID);
	return NULL;
}

static struct error *copy_entry(struct copier *copier, const struct profile_entry *entry, uint32_t host)
{
	struct profile_context context = *entry->context;
	uint32_t number;

	context.event = copier->events.items[context.event];
	context.host = host;
	context.comm =
		copy_name(copier, &copier->dictionary->comms, profile_comm(copier->part, context.comm));
	TRY(copy_labels(copier, &context));
	TRY_ALLOC(vector_resize(&copier->stack, entry->depth));
	for (uint32_t level = 0; level < entry->depth; level++)
		copier->stack.items[level] = copier->frames.items[entry->frames[level]];
	TRY(profile_builder_add(
		&copier->merge->builder,
		&(struct profile_entry){ &context, copier->stack.items, entry->depth, entry->weight },
		&number));
	TRY_ALLOC(vector_push(&copier->entries, number));
	return NULL;
}

static struct error *copy_samples(struct copier *copier, struct profile *sum)
{
	CLEANUP(vector_cleanup) u32_vector tids = { 0 };
	const struct profile *part = copier->part;
	profile_samples *samples = &sum->samples;
	size_t first = samples->count;

	vector_for_each(sample, &part->samples) {
		TRY_ALLOC(vector_push(samples, *sample));
		vector_last(samples)->entry = copier->entries.items[sample->entry];
		vector_last(samples)->merged = part->wants_slicing ? sample->merged : 0;
	}
	if (part->wants_slicing) {
		vector_for_each(entry, &sum->entries)
			TRY_ALLOC(vector_push(&tids, entry->context->tid));
		TRY(samples_slice(samples, first, tids.items));
	}
	for (size_t i = first; i < samples->count; i++)
		samples->items[i].time += samples->items[i].time ? part->dictionary->info.wall_offset : 0;
	return NULL;
}

static struct error *copy_figures(struct copier *copier, struct profile *sum)
{
	const struct profile *part = copier->part;

	TRY_ALLOC(!part->figures.count || vector_resize(&sum->figures, sum->entries.count));
	for (size_t i = 0; i < part->figures.count; i++) {
		struct access_figures *into = &sum->figures.items[copier->entries.items[i]],
				      more = part->figures.items[i];

		TRY_ALLOC(into->samples ||
			  (more.first = dictionary_add_access(copier->dictionary, more.first)));
		access_figures_add(into, &more);
	}
	return NULL;
}

/* The sum says of itself what all the parts say. */
static void keep_if_same(struct copier *copier, const char **kept, const char *text)
{
	text = copy_text(copier, text);
	*kept = !copier->number || *kept == text ? text : NULL;
}

static struct error *copy_info(struct copier *copier)
{
	struct dictionary *dictionary = copier->dictionary;
	const struct dictionary *source = copier->part->dictionary;
	struct recording_info *info = &dictionary->info;
	const char *path = copy_text(copier, source->info.path);

	keep_if_same(copier, &info->os_release, source->info.os_release);
	keep_if_same(copier, &info->cpu_description, source->info.cpu_description);
	keep_if_same(copier, &info->arch_name, source->info.arch_name);
	info->path = copier->number ? arena_printf(&dictionary->arena, "the sum of %u recordings",
						   copier->number + 1)
				    : path;
	info->samples += source->info.samples;
	info->has_wall_clock = true;
	for (size_t end = 0; end < UNWIND_END_COUNT; end++)
		dictionary->stack_ends[end] += source->stack_ends[end];
	TRY_ALLOC(info->path && vector_push(&dictionary->recordings, path));
	return NULL;
}

struct error *profile_merge_add(struct profile_merge *merge, const struct profile *part, struct profile *sum,
				struct notes *notes)
{
	struct dictionary *dictionary = &merge->dictionary;
	CLEANUP(copier_free)
	struct copier copier = { merge, dictionary, part, notes, dictionary->recordings.count };
	uint32_t host = copy_name(&copier, &dictionary->hosts, profile_host(part, 0));

	if (!copier.number)
		TRY(profile_reset_like(sum, part));
	sum->dictionary = dictionary;
	merge->builder.profile = sum;
	TRY(copy_info(&copier));
	vector_for_each(event, &part->dictionary->events)
		TRY(copy_event(&copier, *event));
	TRY_ALLOC(vector_resize(&sum->totals, dictionary->events.count));
	TRY(copy_objects(&copier));
	vector_for_each(frame, &part->dictionary->frames)
		TRY(copy_frame(&copier, *frame));
	vector_for_each(entry, &part->entries)
		TRY(copy_entry(&copier, entry, host));
	TRY(copy_samples(&copier, sum));
	TRY(copy_figures(&copier, sum));
	TRY_ALLOC(!copier.failed);
	return NULL;
}

void profile_merge_finish(struct profile_merge *merge)
{
	profile_builder_finish(&merge->builder);
	map_free(&merge->jit_functions);
	interner_free(&merge->frames);
}

void profile_merge_free(struct profile_merge *merge)
{
	dictionary_free(&merge->dictionary);
	vector_free(&merge->origins);
	map_free(&merge->objects);
}
