#include "base/text.h"
#include "engine/frame_views.h"
#include "profile/task_names.h"
#include "view/html/parts.h"
#include "view/json.h"
#include "view/title.h"

static struct error *put_recording(struct json *json, const struct export_input *input,
				   const struct time_series *times)
{
	const struct recording_info *info = &input->profile->dictionary->info;
	CLEANUP(buffer_free) struct buffer title = { 0 };

	TRY(title_make(input->admitted, input->title, &title));
	json_display_text(json, "title", buffer_text(&title));
	json_display_text(json, "system", info->os_release);
	json_display_text(json, "processor", info->cpu_description);
	json_text(json, "frames", frame_view_name(input->frames));
	json_text(json, "version", SONDE_VERSION);
	json_unsigned(json, "date", info->has_wall_clock ? (times->start + info->wall_offset) / 1000000 : 0);
	json_unsigned(json, "start", times->start);
	json_unsigned(json, "duration", times->duration);
	json_unsigned(json, "slotLength", times->slot_length);
	json_unsigned(json, "slotCount", times->slot_count);
	return NULL;
}

static void put_events(struct json *json, const struct export_input *input)
{
	const struct profile *profile = input->profile;

	json_array(json, "events");
	vector_for_each(each, &profile->dictionary->events) {
		const struct event *event = *each;

		json_object(json, NULL);
		json_display_text(json, "name", event->name);
		json_text(json, "unit", event_unit_name(event) ?: "");
		json_bool(json, "isWait", event_is_off_cpu(event));
		json_bool(json, "isWall", event_is_wall(event));
		json_bool(json, "isCall", event->meaning == SAMPLE_IS_CALL);
		if (event_call_weight(event))
			json_display_text(json, "weight", event_call_weight(event));
		json_bool(json, "hasStacks", event_has_stacks(event));
		json_unsigned(json, "samples", input->profile->totals.items[event->index].samples);
		json_unsigned(json, "lost", profile->dictionary->lost.items[event->index]);
		if (event->index == profile_first_event(profile))
			json_bool(json, "isFirst", true);
		if (!profile_shows_event(input->profile, event))
			json_bool(json, "isHidden", true);
		json_end(json);
	}
	json_end(json);
}

static struct error *put_tracks(struct json *json, const struct export_input *input,
				const struct time_series *times)
{
	CLEANUP(task_names_free) struct task_names names = { 0 };
	char scratch[TASK_NAME_SIZE];

	TRY(task_names_build(&names, input->profile));
	json_array(json, "tracks");
	vector_for_each(series, &times->series) {
		if (!series_starts_track(times, series))
			continue;
		json_object(json, NULL);

		struct buffer *name = json_string_begin(json, "name");

		if (profile_host_count(input->profile) > 1) {
			text_append(name, profile_host(input->profile, series->host));
			buffer_string(name, ": ");
		}
		text_append(name, task_name(task_names_thread(&names, series->host, series->tid), series->tid,
					    scratch));
		json_string_end(json);
		json_unsigned(json, "event", series->event);
		json_signed(json, "pid", series->pid);
		json_signed(json, "tid", series->tid);
		json_end(json);
	}
	json_end(json);
	return NULL;
}

static bool has_namesake(const struct page_functions *functions, const struct page_function *function)
{
	for (const struct page_function *other = function - (function > functions->all.items);
	     other <= function + (function < vector_last(&functions->all)); other++)
		if (function->start && other->start && other->start != function->start &&
		    !text_compare(other->symbol, function->symbol) &&
		    !text_compare(other->object, function->object))
			return true;
	return false;
}

static void put_functions(struct json *json, const struct page_functions *functions)
{
	json_array(json, "functions");
	vector_for_each(function, &functions->all) {
		json_array(json, NULL);
		json_display_text(json, NULL, function->symbol);
		json_display_text(json, NULL, function->object);
		json_unsigned(json, NULL, function->kind << 1 | function->is_inlined);
		if (has_namesake(functions, function)) {
			json_hex(json, NULL, function->start);
			json_display_text(json, NULL, path_last_part(function->frame->location.file ?: ""));
		}
		json_end(json);
	}
	json_end(json);
}

/* Whoever is sent the page never sees the warnings on the terminal. */
static struct error *put_notes(struct json *json, struct recordings *recordings)
{
	struct notes *notes = recordings_notes(recordings);

	TRY(recordings_findings(recordings, notes));
	json_array(json, "notes");
	for (size_t i = 0; i < notes_count(notes); i++)
		json_display_text(json, NULL, notes_get(notes, i));
	json_end(json);
	return NULL;
}

struct error *html_facts(const struct export_input *input, const struct page_functions *functions,
			 const struct time_series *times, struct buffer *out)
{
	struct json json = { out, JSON_COMPACT };

	json_object(&json, NULL);
	TRY(put_recording(&json, input, times));
	put_events(&json, input);
	TRY(put_tracks(&json, input, times));
	put_functions(&json, functions);
	TRY(put_notes(&json, input->recordings));
	json_end(&json);
	return NULL;
}
