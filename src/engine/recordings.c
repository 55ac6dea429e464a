#include "engine/recordings.h"

#include "base/text.h"
#include "engine/findings.h"
#include "engine/internal.h"
#include "profile/merge.h"

enum {
	MAX_OPEN = 8,
	MAX_WITH_NOTES = 10
};

struct recordings {
	bool several, keep_mangled;
	VECTOR(struct engine *) engines; /* the first few, and then the one that is being read */

	/* Only for several. */
	struct profile_merge merge;
	struct binaries binaries; /* for the objects of the sum */
	struct notes notes;
	size_t with_notes;
};

struct error *recordings_create(const struct engine_options *options, bool several,
				struct recordings **recordings)
{
	struct recordings *made = *recordings = calloc(1, sizeof(*made));

	TRY_ALLOC(made);
	*made = (struct recordings){ several, options->keep_mangled, .binaries.search = options->search };
	return several ? image_shared_create(true, options->progress, &made->binaries.search.shared) : NULL;
}

void recordings_destroy(struct recordings *recordings)
{
	if (!recordings)
		return;
	vector_for_each(engine, &recordings->engines)
		engine_close(*engine);
	vector_free(&recordings->engines);
	binaries_free(&recordings->binaries);
	image_shared_destroy(recordings->binaries.search.shared);
	profile_merge_free(&recordings->merge);
	notes_free(&recordings->notes);
	free(recordings);
}

struct error *recordings_open(struct recordings *recordings, const struct engine_options *options,
			      struct engine **engine)
{
	TRY_ALLOC(vector_reserve(&recordings->engines, recordings->engines.count + 1));
	TRY(engine_open(options, engine));
	recordings->engines.items[recordings->engines.count++] = *engine;
	return NULL;
}

/* Each note says which recording it is about. */
static struct error *take_notes(struct recordings *recordings, struct engine *engine)
{
	const char *path = engine->metadata->path;
	struct notes *notes = &engine->notes;

	TRY(findings_add(engine, notes));
	if (!engine_record_count(engine, PERF_RECORD_SAMPLE))
		notes_add(notes, "%s has no samples", path);
	if (!notes_count(notes) || ++recordings->with_notes > MAX_WITH_NOTES)
		return NULL;
	for (size_t i = 0; i < notes_count(notes); i++) {
		const char *note = notes_get(notes, i);
		bool named = text_starts_with(note, path) && strchr(": ", note[strlen(path)]);

		notes_add(&recordings->notes, "%s%s%s", named ? "" : path, named ? "" : ": ", note);
	}
	return NULL;
}

struct error *recordings_add(struct recordings *recordings, struct profile *part, struct profile *sum)
{
	struct engine *engine = *vector_last(&recordings->engines);

	TRY(profile_merge_add(&recordings->merge, part, sum, &recordings->notes));
	TRY(take_notes(recordings, engine));
	profile_free(part);
	/* Its filter was the caller's, and only for the reading. */
	engine->filter = &engine->no_filter;
	if (recordings->engines.count > MAX_OPEN)
		engine_close(recordings->engines.items[--recordings->engines.count]);
	return binaries_reserve(&recordings->binaries, recordings->merge.objects.values.count);
}

void recordings_finish(struct recordings *recordings)
{
	profile_merge_finish(&recordings->merge);
}

struct notes *recordings_notes(struct recordings *recordings)
{
	return recordings->several ? &recordings->notes : &recordings->engines.items[0]->notes;
}

struct error *recordings_findings(struct recordings *recordings, struct notes *notes)
{
	if (!recordings->several)
		return findings_add(recordings->engines.items[0], notes);
	if (recordings->with_notes > MAX_WITH_NOTES)
		notes_add(notes,
			  "there are warnings about %zu more of the recordings; read each alone to see them",
			  recordings->with_notes - MAX_WITH_NOTES);
	TRY_ALLOC(!notes->failed);
	return NULL;
}

struct error *recordings_add_lines(struct recordings *recordings)
{
	return recordings->several ? NULL : engine_add_lines(recordings->engines.items[0]);
}

const struct engine *recordings_first(const struct recordings *recordings)
{
	return recordings->engines.items[0];
}

struct engine *recordings_only(struct recordings *recordings)
{
	return recordings->several ? NULL : recordings->engines.items[0];
}

struct code_source recordings_locate(const struct recordings *recordings, const struct frame **frame)
{
	struct frame_origin origin = recordings->several ? recordings->merge.origins.items[(*frame)->id]
							 : (struct frame_origin){ 0, (*frame)->id };

	if (origin.part >= MAX_OPEN)
		return (struct code_source){ NULL, &recordings->binaries, recordings->keep_mangled };

	const struct engine *engine = recordings->engines.items[origin.part];

	*frame = engine_frame(engine, origin.frame);
	return (struct code_source){ engine, &engine->binaries, recordings->keep_mangled };
}
