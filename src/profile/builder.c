#include "profile/builder.h"

struct error *profile_builder_add(struct profile_builder *builder, const struct profile_entry *entry,
				  uint32_t *number)
{
	struct profile *profile = builder->profile;
	struct buffer *key = &builder->key;

	key->size = 0;
	buffer_append(key, entry->context, sizeof(*entry->context));
	buffer_append(key, entry->frames, entry->depth * sizeof(*entry->frames));
	/* The place for the keys' arena is taken now, so that finishing cannot fail. */
	TRY_ALLOC(!key->failed && vector_resize(&profile->arenas, 1) &&
		  vector_resize(&profile->totals, profile->dictionary->events.count));

	uint32_t id = interner_add(&builder->keys, key->bytes, key->size);

	TRY_ALLOC(id != NO_ID);
	if (id == profile->entries.count) {
		const struct profile_context *kept = interner_get(&builder->keys, id).bytes;

		TRY_ALLOC(vector_push(
			&profile->entries,
			(struct profile_entry){ kept, (const uint32_t *)(kept + 1), entry->depth }));
	}
	weight_add(&profile->entries.items[id].weight, entry->weight);
	weight_add(&profile->totals.items[entry->context->event], entry->weight);
	if (number)
		*number = id;
	return NULL;
}

void profile_builder_finish(struct profile_builder *builder)
{
	if (interner_count(&builder->keys)) {
		builder->profile->arenas.items[0] = builder->keys.arena;
		builder->keys.arena = (struct arena){ 0 };
	}
	interner_free(&builder->keys);
	buffer_free(&builder->key);
}
