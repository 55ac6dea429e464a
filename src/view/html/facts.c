#include <inttypes.h>

#include "analysis/hotspots/task_names.h"
#include "base/text.h"
#include "engine/combined.h"
#include "engine/findings.h"
#include "view/html/parts.h"
#include "view/json.h"

/* As the terminal shows it: with \xNN for what is not harmless, so that different names stay different. */
static void put_name(struct buffer *out, struct buffer *scratch, const char *before, const char *name)
{
	scratch->size = 0;
	text_append(scratch, name ? name : "");
	buffer_string(out, before);
	json_string(out, buffer_text(scratch));
	out->failed |= scratch->failed;
}

static struct error *put_recording(struct buffer *out, struct buffer *scratch,
				   const struct export_input *input, const struct time_series *times)
{
	const struct metadata *metadata = input->engine->metadata;
	CLEANUP(buffer_free) struct buffer command = { 0 };

	TRY(export_title(input, &command));
	put_name(out, scratch, "{\"title\":", buffer_text(&command));
	put_name(out, scratch, ",\"system\":", metadata->os_release);
	put_name(out, scratch, ",\"processor\":", metadata->cpu_description);
	buffer_printf(out,
		      ",\"version\":\"" SONDE_VERSION "\",\"date\":%" PRIu64 ",\"start\":%" PRIu64
		      ",\"duration\":%" PRIu64 ",\"slotLength\":%" PRIu64 ",\"slotCount\":%u",
		      metadata_wall_time(metadata, times->start) / 1000000, times->start, times->duration,
		      times->slot_length, times->slot_count);
	return NULL;
}

static void put_events(struct buffer *out, struct buffer *scratch, const struct export_input *input)
{
	const struct engine *engine = input->engine;

	buffer_string(out, ",\"events\":[");
	vector_for_each(each, &engine->metadata->events) {
		const struct event *event = *each;

		put_name(out, scratch, event->index ? ",{\"name\":" : "{\"name\":", event->name);
		buffer_printf(out,
			      ",\"isTime\":%s,\"isWait\":%s,\"hasStacks\":%s,\"samples\":%" PRIu64
			      ",\"lost\":%" PRIu64 "%s}",
			      event_counts_time(event) ? "true" : "false",
			      event_is_off_cpu(event) ? "true" : "false",
			      event_has_stacks(event) ? "true" : "false",
			      input->profile->totals.items[event->index].samples,
			      engine_event_lost(engine, event),
			      profile_shows_event(input->profile, event) ? "" : ",\"isHidden\":true");
	}
	buffer_char(out, ']');
}

static struct error *put_tracks(struct buffer *out, struct buffer *scratch, const struct export_input *input,
				const struct time_series *times)
{
	CLEANUP(task_names_free) struct task_names names = { 0 };
	CLEANUP(buffer_free) struct buffer name = { 0 };
	char room[TASK_NAME_SIZE];

	TRY(task_names_build(&names, input->engine, input->profile));
	buffer_string(out, ",\"tracks\":[");
	vector_for_each(series, &times->series) {
		if (!series_starts_track(times, series))
			continue;
		name.size = 0;
		if (engine_host_count(input->engine) > 1)
			buffer_printf(&name, "%s: ", engine_host(input->engine, series->host));
		buffer_string(&name, task_name(task_names_thread(&names, series->host, series->tid),
					       series->tid, room));
		TRY_ALLOC(!name.failed);
		put_name(out, scratch,
			 series == times->series.items ? "{\"name\":" : ",{\"name\":", buffer_text(&name));
		buffer_printf(out, ",\"event\":%u,\"pid\":%d,\"tid\":%d}", series->event, series->pid,
			      series->tid);
	}
	buffer_char(out, ']');
	return NULL;
}

static void put_functions(struct buffer *out, struct buffer *scratch, const struct ordered_tree *tree)
{
	buffer_string(out, ",\"functions\":[");
	vector_for_each(function, &tree->functions) {
		put_name(out, scratch, function == tree->functions.items ? "[" : ",[",
			 function->label->symbol);
		put_name(out, scratch, ",", function->label->object);
		buffer_printf(out, ",%d]", function->kind);
	}
	buffer_char(out, ']');
}

/* Whoever is sent the page never sees the warnings on the terminal. */
static struct error *put_notes(struct buffer *out, struct buffer *scratch, struct engine *engine)
{
	TRY(findings_note(engine));
	buffer_string(out, ",\"notes\":[");
	for (size_t i = 0; i < notes_count(&engine->notes); i++)
		put_name(out, scratch, i ? "," : "", notes_get(&engine->notes, i));
	buffer_string(out, "]}");
	return NULL;
}

struct error *html_facts(const struct export_input *input, const struct ordered_tree *tree,
			 const struct time_series *times, struct buffer *out)
{
	CLEANUP(buffer_free) struct buffer scratch = { 0 };

	TRY(put_recording(out, &scratch, input, times));
	put_events(out, &scratch, input);
	TRY(put_tracks(out, &scratch, input, times));
	put_functions(out, &scratch, tree);
	return put_notes(out, &scratch, input->engine);
}
