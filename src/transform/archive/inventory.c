#include "transform/archive/inventory.h"

#include "engine/sequence.h"

static struct error *pass_samples(struct engine *engine)
{
	struct sequence *sequence;
	struct window window = { .count = 1 };
	struct error *error = NULL;

	TRY(sequence_create(engine,
			    &(struct sequence_options){ .stacks = true, .branches = true, .data = true },
			    &sequence));
	while (!error && window.count)
		error = sequence_next(sequence, &window);
	sequence_destroy(sequence);
	return error;
}

static struct error *add_objects(const struct engine *engine, inventory *entries)
{
	TRY_ALLOC(vector_resize(entries, timeline_object_count(engine_timeline(engine))));
	for (uint32_t id = 0; id < entries->count; id++) {
		const struct object *object = timeline_object(engine_timeline(engine), id);

		if (object->kind == OBJECT_BINARY)
			entries->items[id] =
				(struct inventory_entry){ object->identity.path, object->identity.build_id,
							  object->identity.kind, object };
	}
	vector_for_each(frame, &engine_dictionary(engine)->frames) {
		if (!(*frame)->key.object)
			continue;
		entries->items[(*frame)->key.object->id].is_hit = true;
		entries->items[(*frame)->key.object->id].samples += (*frame)->samples;
	}
	return NULL;
}

static struct error *add_table(const struct metadata *metadata, inventory *entries)
{
	for (uint32_t i = 0; i < metadata->build_ids.values.count; i++) {
		const char *path = interner_get(&metadata->build_ids.keys, i).bytes;

		TRY_ALLOC(vector_push(entries,
				      (struct inventory_entry){ path, metadata->build_ids.values.items[i].id,
								object_image_kind(path) }));
	}
	return NULL;
}

static int compare_names(const struct inventory_entry *a, const struct inventory_entry *b)
{
	return strcmp(a->path, b->path) ?: memcmp(a->id.bytes, b->id.bytes, BUILD_ID_MAX);
}

/* Of those that are the same, one that was hit leads, and the table's comes last. */
static int compare_entries(const void *left, const void *right)
{
	const struct inventory_entry *a = left, *b = right;

	return COMPARE(b->kind == IMAGE_KERNEL, a->kind == IMAGE_KERNEL)
		       ?: compare_names(a, b)
		       ?: COMPARE(b->is_hit, a->is_hit)
		       ?: COMPARE(a->object ? a->object->id : NO_ID, b->object ? b->object->id : NO_ID);
}

static void tidy(inventory *entries)
{
	size_t count = 0;

	vector_for_each(entry, entries)
		if (entry->path)
			entries->items[count++] = *entry;
	entries->count = count;
	vector_sort(entries, compare_entries);
	count = 0;
	vector_for_each(entry, entries) {
		if (count && !compare_names(&entries->items[count - 1], entry))
			entries->items[count - 1].samples += entry->samples;
		else
			entries->items[count++] = *entry;
	}
	entries->count = count;
}

struct error *inventory_take(struct engine *engine, bool resolves, inventory *entries)
{
	TRY(resolves ? pass_samples(engine) : engine_skip_samples(engine));
	TRY(add_objects(engine, entries));
	TRY(add_table(engine_metadata(engine), entries));
	tidy(entries);
	return NULL;
}
