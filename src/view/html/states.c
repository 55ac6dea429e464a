#include "analysis/waits/segments.h"
#include "view/html/parts.h"
#include "view/json.h"

enum {
	MAX_SEGMENTS = 40000
};

struct writer {
	const struct wall_times *wall;
	const struct time_series *times;
	const uint32_t *places;
	struct json json;
	struct segments segments;
	MAP(uint32_t) tracks; /* by tid */
	struct interner objects;
	uint64_t dropped_waits, coarsest_grain;
};

static void writer_free(struct writer *writer)
{
	segments_free(&writer->segments);
	map_free(&writer->tracks);
	interner_free(&writer->objects);
}

static struct error *number_tracks(struct writer *writer)
{
	uint32_t count = 0;

	vector_for_each(series, &writer->times->series) {
		if (!series_starts_track(writer->times, series))
			continue;
		count++;
		if (!event_is_wall(profile_event(writer->wall->profile, series->event)))
			continue;

		uint32_t *track = map_put(&writer->tracks, &series->tid);

		TRY_ALLOC(track);
		*track = count - 1;
	}
	return NULL;
}

static int64_t track_of(const struct writer *writer, const struct thread_life *life)
{
	const uint32_t *track = map_get(&writer->tracks, &life->tid);

	return track ? (int64_t)*track : -1;
}

static void put_segment(struct json *json, const struct segment *segment)
{
	unsigned parts = 0;

	for (unsigned part = 0; part < 2 * THREAD_STATE_COUNT; part++)
		parts |= (segment->times[part / THREAD_STATE_COUNT][part % THREAD_STATE_COUNT] != 0) << part;
	json_unsigned(json, NULL, parts);
	for (unsigned part = 0; part < 2 * THREAD_STATE_COUNT; part++)
		if (parts >> part & 1)
			json_unsigned(json, NULL,
				      segment->times[part / THREAD_STATE_COUNT][part % THREAD_STATE_COUNT]);
}

/* What the filters leave out has neither a stack nor an object. */
static struct error *put_place(struct writer *writer, const struct thread_life *life,
			       const struct stretch *wait)
{
	const struct profile *profile = writer->wall->profile;
	uint32_t entry = wall_times_entry_of(writer->wall, life, wait);
	bool is_known = entry != NO_ID && writer->places[entry] != NO_ID;
	struct wall_class class =
		is_known ? wall_class_of(profile, &profile->entries.items[entry])
			 : (struct wall_class){ .wait_kind = wait->wait_kind, .origin = STACK_NONE };
	uint32_t object =
		class.object ? interner_add(&writer->objects, class.object, strlen(class.object)) : 0;

	TRY_ALLOC(object != NO_ID);
	json_signed(&writer->json, NULL, is_known ? (int64_t)writer->places[entry] / THREAD_STATE_COUNT : -1);
	json_unsigned(&writer->json, NULL, class.origin);
	json_unsigned(&writer->json, NULL, class.wait_kind < WAIT_KIND_COUNT ? class.wait_kind : WAIT_OTHER);
	json_signed(&writer->json, NULL, class.object ? (int64_t)object : -1);
	return NULL;
}

/* A wait that the page's time cuts short has not been ended yet. */
static void put_waker(struct writer *writer, const struct thread_life *life, const struct stretch *wait)
{
	const struct wakers *wakers = writer->wall->wakers;
	const struct thread_life *waker =
		wait->end <= writer->wall->end ? wakers_waker(wakers, life, wait) : NULL;
	const struct wait_cause *cause = wakers_cause(wakers, life, wait);

	json_signed(&writer->json, NULL, waker ? track_of(writer, waker) : -1);
	json_signed(&writer->json, NULL, waker ? cause->is_exit | cause->is_for_gil << 1 : -1);
}

static struct error *put_waits(struct writer *writer, const struct thread_life *life, uint64_t from,
			       uint64_t to)
{
	json_array(&writer->json, "waits");
	vector_for_each(wait, &life->stretches) {
		uint64_t start = max_u64(wait->start, from), end = min_u64(wait->end, to);

		if (wait->state != THREAD_BLOCKED || start >= end)
			continue;
		if (end - start < writer->segments.grain) {
			writer->dropped_waits++;
			continue;
		}
		json_unsigned(&writer->json, NULL, start - from);
		json_unsigned(&writer->json, NULL, end - start);
		TRY(put_place(writer, life, wait));
		put_waker(writer, life, wait);
		from = end;
	}
	json_end(&writer->json);
	return NULL;
}

static struct error *put_life(struct writer *writer, const struct thread_life *life)
{
	struct segments *segments = &writer->segments;
	struct json *json = &writer->json;

	TRY(segments_cut(segments, life));
	if (!segments->all.count)
		return NULL;
	writer->coarsest_grain = max_u64(writer->coarsest_grain, segments->grain);
	json_object(json, NULL);
	json_signed(json, "track", track_of(writer, life));
	json_signed(json, "start", (int64_t)(segments->all.items->start - writer->times->start));
	json_array(json, "segments");
	vector_for_each(segment, &segments->all)
		put_segment(json, segment);
	json_end(json);
	TRY(put_waits(writer, life, segments->all.items->start, vector_last(&segments->all)->end));
	json_end(json);
	return NULL;
}

struct error *html_states(const struct wall_times *wall, const struct time_series *times,
			  const uint32_t *places, struct buffer *out)
{
	CLEANUP(writer_free)
	struct writer writer = {
		wall, times, places, { out, JSON_COMPACT }, { wall, wall->states->has_wakers }
	};
	struct json *json = &writer.json;

	TRY(number_tracks(&writer));
	segments_share(&writer.segments, MAX_SEGMENTS);
	json_object(json, NULL);
	json_bool(json, "hasWakers", wall->states->has_wakers);
	json_signed(json, "pathThread", wall->path->life ? wall->path->life->tid : 0);
	json_array(json, "lives");
	vector_for_each(life, &wall->states->lives)
		if (track_of(&writer, life) >= 0)
			TRY(put_life(&writer, life));
	json_end(json);
	json_array(json, "kinds");
	for (unsigned kind = 0; kind < WAIT_KIND_COUNT; kind++)
		json_text(json, NULL, wait_kind_name(kind));
	json_end(json);
	json_array(json, "objects");
	vector_for_each(object, &writer.objects.entries)
		json_display_text(json, NULL, object->bytes);
	json_end(json);
	json_unsigned(json, "droppedWaits", writer.dropped_waits);
	json_unsigned(json, "grain", writer.coarsest_grain);
	json_end(json);
	return NULL;
}
