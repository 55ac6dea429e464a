#include "profile/namesakes.h"

#include "base/hash.h"

struct namesake {
	uint64_t start;
	bool is_found, is_ambiguous;
};

struct namesakes {
	MAP(struct namesake) by_name; /* and object and file */
	struct buffer key;
};

static void namesakes_free(struct namesakes *namesakes)
{
	map_free(&namesakes->by_name);
	buffer_free(&namesakes->key);
}

static struct namesake *namesake_of(struct namesakes *namesakes, const struct frame *frame)
{
	struct buffer *key = &namesakes->key;

	key->size = 0;
	buffer_append(key, &frame->key.object->id, sizeof(frame->key.object->id));
	buffer_append(key, frame->function, strlen(frame->function) + 1);
	buffer_string(key, frame->location.file);
	return key->failed ? NULL : map_put_bytes(&namesakes->by_name, key->bytes, key->size);
}

static bool is_placed(const struct frame *frame)
{
	return frame->kind == CODE_NATIVE && frame->key.object && frame->function && frame->location.file &&
	       !object_is_injected(frame->key.object);
}

struct error *namesakes_join(struct dictionary *dictionary)
{
	CLEANUP(namesakes_free) struct namesakes namesakes = { 0 };
	struct namesake *namesake;

	vector_for_each(frame, &dictionary->frames) {
		if (!is_placed(*frame) || (*frame)->is_inlined)
			continue;
		TRY_ALLOC(namesake = namesake_of(&namesakes, *frame));
		namesake->is_ambiguous |= namesake->is_found && namesake->start != (*frame)->symbol_start;
		namesake->start = (*frame)->symbol_start;
		namesake->is_found = true;
	}
	vector_for_each(frame, &dictionary->frames) {
		const char *file = (*frame)->location.file;

		if (!is_placed(*frame) || !(*frame)->is_inlined)
			continue;
		TRY_ALLOC(namesake = namesake_of(&namesakes, *frame));
		(*frame)->inlined_start = namesake->is_found && !namesake->is_ambiguous
						  ? namesake->start
						  : hash_stable(file, strlen(file));
	}
	return NULL;
}
