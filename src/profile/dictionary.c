#include "profile/dictionary.h"

const char *dictionary_add_text(struct dictionary *dictionary, const char *text)
{
	return interner_text(&dictionary->texts, text, strlen(text));
}

bool dictionary_keep_text(struct dictionary *dictionary, const char **text)
{
	return !*text || (*text = dictionary_add_text(dictionary, *text));
}

/* Replaces `*allocation` by the dictionary's own copy. */
static bool keep_allocation(struct dictionary *dictionary, const struct allocation **allocation)
{
	struct allocation copy = **allocation;
	size_t size = copy.depth * sizeof(*copy.frames);
	CLEANUP(free_pointer) struct allocating_frame *frames = malloc(size + 1);

	if (!frames || !dictionary_keep_text(dictionary, &copy.site))
		return false;
	memcpy(frames, copy.frames, size);
	for (struct allocating_frame *frame = frames; frame < frames + copy.depth; frame++)
		if (!dictionary_keep_text(dictionary, &frame->symbol) ||
		    !dictionary_keep_text(dictionary, &frame->object) ||
		    !dictionary_keep_text(dictionary, &frame->file) ||
		    !dictionary_keep_text(dictionary, &frame->language))
			return false;

	uint32_t id = interner_add(&dictionary->areas, frames, size);

	if (id == NO_ID)
		return false;
	copy.frames = interner_get(&dictionary->areas, id).bytes;
	id = interner_add(&dictionary->areas, &copy, sizeof(copy));
	return id != NO_ID && (*allocation = interner_get(&dictionary->areas, id).bytes);
}

const struct data_access *dictionary_add_access(struct dictionary *dictionary,
						const struct data_access *access)
{
	struct data_access *copy = arena_copy(&dictionary->arena, access, sizeof(*access));
	struct data_area area = *access->area;

	area.image = NULL;
	if (!copy || !dictionary_keep_text(dictionary, &area.name) ||
	    (area.allocation && !keep_allocation(dictionary, &area.allocation)))
		return NULL;

	const char **names[] = { &copy->variable, &copy->type, &copy->outer, &copy->field, &copy->element };
	uint32_t id = interner_add(&dictionary->areas, &area, sizeof(area));

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (id == NO_ID || !dictionary_keep_text(dictionary, names[i]))
			return NULL;
	copy->area = interner_get(&dictionary->areas, id).bytes;
	return copy;
}

struct event *dictionary_add_event(struct dictionary *dictionary, const char *name,
				   const struct perf_event_attr *attr)
{
	uint32_t index = dictionary->events.count;
	struct event *event = arena_alloc(&dictionary->arena, sizeof(*event));

	name = dictionary_add_text(dictionary, name);
	if (!event || !name || !vector_resize(&dictionary->lost, index + 1) ||
	    !vector_push(&dictionary->events, event))
		return NULL;
	*event = (struct event){ index, .attr = *attr, .leader = index };
	event_set_name(event, name);
	return event;
}

struct frame *dictionary_add_frame(struct dictionary *dictionary, const struct frame *frame)
{
	struct frame *copy = arena_copy(&dictionary->arena, frame, sizeof(*frame));

	if (!copy || !vector_push(&dictionary->frames, copy))
		return NULL;
	copy->id = dictionary->frames.count - 1;
	return copy;
}

uint32_t dictionary_add_labels(struct dictionary *dictionary, struct label_value *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!dictionary_keep_text(dictionary, &values[i].text) ||
		    !dictionary_keep_text(dictionary, &values[i].scope))
			return NO_ID;
	return interner_add(&dictionary->label_sets, values, count * sizeof(*values));
}

void dictionary_free(struct dictionary *dictionary)
{
	vector_free(&dictionary->recordings);
	vector_free(&dictionary->events);
	vector_free(&dictionary->lost);
	vector_free(&dictionary->frames);
	interner_free(&dictionary->comms);
	interner_free(&dictionary->hosts);
	interner_free(&dictionary->label_sets);
	interner_free(&dictionary->areas);
	interner_free(&dictionary->texts);
	arena_free(&dictionary->arena);
}
