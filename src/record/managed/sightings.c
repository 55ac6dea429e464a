#include "record/managed/sightings.h"

#include "record/stages/emit.h"

enum {
	/* A build runs Perl for a moment, which nobody needs to be told. */
	MIN_SAMPLES = 10,
	MIN_PERCENT = 2,
	/* A runtime may still open a jitdump while it starts. */
	MIN_SAMPLES_OF_STARTING_JIT = 1000
};

struct sighting *sightings_add(struct sightings *sightings, const struct runtime *runtime,
			       const char *version, const char *problem, const char *caveat)
{
	CLEANUP(buffer_free) struct buffer key = { 0 };
	const char *space = *version ? " " : "";

	buffer_printf(&key, "%s%s%s%c", runtime->name, space, version, '\0');
	if (!runtime->attach)
		buffer_printf(&key, "sonde cannot read %s's frames; %s", runtime->name, runtime->advice);
	else if (*problem)
		buffer_printf(&key, "sonde cannot read the frames of %s%s%s: %s", runtime->name, space,
			      version, problem);
	else
		buffer_string(&key, caveat);

	struct sighting **known = key.failed ? NULL : map_put_bytes(&sightings->all, key.bytes, key.size);

	if (known && !*known && (*known = malloc(sizeof(**known)))) {
		const char *title =
			interner_get(&sightings->all.keys, known - sightings->all.values.items).bytes;

		**known = (struct sighting){ runtime, title, title + strlen(title) + 1,
					     .has_frames = runtime->attach && !*problem };
	}
	return known ? *known : NULL;
}

/* A runtime that was refused is worth a word even in a short recording. */
static bool is_worth_noting(const struct sighting *sighting, uint64_t total, bool is_last)
{
	bool is_refused = sighting->runtime->attach && !sighting->has_frames;

	return sighting->samples >= (is_last && is_refused ? 1 : MIN_SAMPLES) &&
	       percentage(sighting->samples, total) >= MIN_PERCENT;
}

void sightings_note(struct sightings *sightings, bool is_last, struct stage *stage)
{
	uint64_t total = stage->context->outcome->totals.samples;

	vector_for_each(entry, &sightings->all.values) {
		struct sighting *sighting = *entry;

		if (!sighting || !*sighting->note || sighting->is_noted ||
		    !is_worth_noting(sighting, total, is_last))
			continue;
		if (!is_last && sighting->runtime->has_code && !sighting->has_frames &&
		    sighting->samples < MIN_SAMPLES_OF_STARTING_JIT)
			continue;
		sighting->is_noted = true;
		stage_warn(stage, CHUNK_RUNTIME_NOTE, "%s", sighting->note);
	}
}

void sightings_restart(struct sightings *sightings)
{
	vector_for_each(sighting, &sightings->all.values)
		if (*sighting)
			(*sighting)->is_noted = false;
}

/* Returns 0 for a title that an earlier sighting has. */
static size_t count_processes(const struct sightings *sightings, const struct sighting *first)
{
	size_t count = 0;

	vector_for_each(other, &sightings->all.values) {
		if (!*other || strcmp((*other)->title, first->title) != 0)
			continue;
		if (!count && *other != first)
			return 0;
		count += (*other)->processes;
	}
	return count;
}

const char *sightings_list(struct sightings *sightings, const char *more)
{
	struct buffer *out = &sightings->summary;

	out->size = 0;
	vector_for_each(sighting, &sightings->all.values) {
		size_t count =
			*sighting && (*sighting)->runtime->attach ? count_processes(sightings, *sighting) : 0;

		if (count)
			buffer_printf(out, "%s%s", out->size ? ", " : "", (*sighting)->title);
		if (count > 1)
			buffer_printf(out, " (%zu processes)", count);
	}
	if (more)
		buffer_printf(out, "%s%s", out->size ? ", " : "", more);
	return out->size ? buffer_text(out) : NULL;
}

void sightings_free(struct sightings *sightings)
{
	vector_for_each(sighting, &sightings->all.values)
		free(*sighting);
	map_free(&sightings->all);
	buffer_free(&sightings->summary);
}
