/* Builds profiles by hand, for unit tests of what reads them. */
#pragma once

#include "../helpers/unit.h"
#include "profile/builder.h"

/* Zero it, and call made_start(). */
struct made_profile {
	struct dictionary dictionary;
	struct profile profile;
	struct profile_builder builder;
	struct interner functions; /* by frame */
	MAP(struct object *) objects;
};

/* Who a stack is counted for. What is left out is event 0, and thread 1 of process 1, called "app". */
struct made_sample {
	uint64_t period;
	const char *comm;
	uint32_t event;
	int32_t pid, tid;
	struct label_value labels[4]; /* for the profile's `labels` */
};

static inline void made_event(struct made_profile *made, const char *name)
{
	struct perf_event_attr attr = { .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_CALLCHAIN };

	assert_non_null(dictionary_add_event(&made->dictionary, name, &attr));
	assert_true(vector_resize(&made->profile.totals, made->dictionary.events.count));
}

/* The profile has one event, "cycles". Set `made->profile.labels` before adding stacks that have some. */
static inline void made_start(struct made_profile *made, const char *host)
{
	made->profile.dictionary = &made->dictionary;
	made->builder.profile = &made->profile;
	made->dictionary.info.path = "made.data";
	assert_true(vector_push(&made->dictionary.recordings, "made.data"));
	assert_int_equal(interner_add(&made->dictionary.hosts, host, strlen(host)), 0);
	made_event(made, "cycles");
}

/* `text` is "FUNCTION" or "FUNCTION@OBJECT". The object is "app" unless it is given. */
static inline struct frame *made_frame(struct made_profile *made, const char *text, size_t length)
{
	struct dictionary *dictionary = &made->dictionary;
	uint32_t id = interner_add(&made->functions, text, length);

	if (id < dictionary->frames.count)
		return dictionary->frames.items[id];

	char *name = arena_copy(&dictionary->arena, text, length), *at = strchr(name, '@');
	const char *path = at ? at + 1 : "app";
	struct object **object = map_put_bytes(&made->objects, path, strlen(path));

	if (at)
		*at = 0;
	if (!*object)
		*object = arena_copy(
			&dictionary->arena,
			&(struct object){ made->objects.values.count - 1, OBJECT_BINARY, path, path },
			sizeof(struct object));

	struct frame frame = { { *object, .offset = 16ULL * id, PERF_RECORD_MISC_USER },
			       .location = { name },
			       name };

	return dictionary_add_frame(dictionary, &frame);
}

/* Adds one sample. `stack` reads from the outermost caller in: "main;parse;memcpy@libc.so". */
static inline void made_add(struct made_profile *made, const char *stack, struct made_sample sample)
{
	const char *comm = sample.comm ? sample.comm : "app";
	struct profile_context context = { sample.event, 0,
					   interner_add(&made->dictionary.comms, comm, strlen(comm)),
					   sample.pid ? sample.pid : 1, sample.tid ? sample.tid : 1 };
	uint32_t frames[64] = { 0 }, *first = frames + ARRAY_SIZE(frames);

	if (made->profile.labels.count)
		context.labels =
			dictionary_add_labels(&made->dictionary, sample.labels, made->profile.labels.count);
	for (size_t length; *stack; stack += length + !!stack[length]) {
		length = strcspn(stack, ";");
		*--first = made_frame(made, stack, length)->id;
	}
	made->dictionary.frames.items[*first]->samples++;
	assert_ok(profile_builder_add(
		&made->builder,
		&(struct profile_entry){
			&context, first, frames + ARRAY_SIZE(frames) - first, { 1, sample.period } },
		NULL));
}

/* Suits CLEANUP. */
static inline void made_free(struct made_profile *made)
{
	profile_builder_finish(&made->builder);
	profile_free(&made->profile);
	dictionary_free(&made->dictionary);
	interner_free(&made->functions);
	map_free(&made->objects);
}
