#include "view/export/firefox_meta.h"

#include "base/clock.h"

struct schema_field {
	const char *key, *label, *format;
};

void firefox_put_millionths(struct json *json, const char *key, uint64_t value)
{
	struct buffer *out = json_value(json, key);

	buffer_unsigned(out, value / MILLISECOND);
	buffer_char(out, '.');
	buffer_unsigned_padded(out, value % MILLISECOND, 6, '0');
}

/* Breakpad reads the first 16 bytes of a build-id as a little-endian GUID, and adds an age of 0. */
void firefox_put_lib(struct json *json, const struct export_input *input, const struct object *object)
{
	static const uint8_t order[] = { 3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15 };
	const struct build_id *id = &object->identity.build_id;

	json_row(json);
	json_display_text(json, "name", object->name);
	json_display_text(json, "debugName", object->name);
	json_display_text(json, "path", object->path);
	json_display_text(json, "debugPath", object->path);
	json_display_text(json, "arch", input->profile->dictionary->info.arch_name);
	json_string_begin(json, "breakpadId");
	for (size_t i = 0; i < sizeof(order); i++)
		buffer_printf(json->out, "%02X", id->bytes[order[i]]);
	buffer_char(json->out, '0');
	json_string_end(json);
	if (id->size)
		json_bytes(json, "codeId", id->bytes, id->size);
	else
		json_null(json, "codeId");
	json_end(json);
}

static void put_schema(struct json *json, const char *name, const char *label,
		       const struct schema_field *field)
{
	json_object(json, NULL);
	json_text(json, "name", name);
	json_text(json, "chartLabel", label);
	json_text(json, "tableLabel", label);
	json_array(json, "display");
	json_text(json, NULL, "marker-chart");
	json_text(json, NULL, "marker-table");
	json_end(json);
	json_array(json, "data");
	for (; field->key; field++) {
		json_object(json, NULL);
		json_text(json, "key", field->key);
		json_text(json, "label", field->label);
		json_text(json, "format", field->format);
		json_bool(json, "searchable", !strcmp(field->format, "string"));
		json_end(json);
	}
	json_end(json);
	json_end(json);
}

/* For the markers of firefox_states.c. */
static void put_state_schemas(struct json *json)
{
	static const struct schema_field wait[] = { { "kind", "Kind", "string" },
						    { "object", "Waits for", "string" },
						    { "waker", "Woken by", "string" },
						    { "origin", "Stack", "string" },
						    { 0 } };
	static const struct schema_field blend[] = { { "running", "Running", "duration" },
						     { "runnable", "Runnable", "duration" },
						     { "blocked", "Blocked", "duration" },
						     { "unknown", "Unknown", "duration" },
						     { 0 } };

	put_schema(json, "Wait", "{marker.data.kind} {marker.data.object}", wait);
	put_schema(json, "Blend", NULL, blend);
}

/* The mean period of the first event that counts CPU time, or else a millisecond. */
static uint64_t interval_of(const struct export_input *input)
{
	vector_for_each(event, &input->profile->dictionary->events) {
		struct weight total = input->admitted->totals.items[(*event)->index];

		if (total.period && event_counts_cpu_time(*event) && !event_is_wall(*event))
			return max_u64(total.period / total.samples, 1);
	}
	return MILLISECOND;
}

/* In the order of enum code_kind after the default, and then those of the states. */
static void put_categories(struct json *json, bool has_states)
{
	static const char *const categories[][2] = { { "Other", "grey" },
						     { "Native", "yellow" },
						     { "Kernel", "blue" },
						     { "JIT", "green" },
						     { "Interpreted", "purple" },
						     [FIREFOX_RUNNABLE] = { "Runnable", "red" },
						     [FIREFOX_BLOCKED] = { "Blocked", "transparent" } };

	json_array(json, "categories");
	for (size_t i = 0; i < (has_states ? ARRAY_SIZE(categories) : FIREFOX_RUNNABLE); i++) {
		json_object(json, NULL);
		json_text(json, "name", categories[i][0]);
		json_text(json, "color", categories[i][1]);
		json_array(json, "subcategories");
		json_text(json, NULL, "Other");
		json_end(json);
		json_end(json);
	}
	json_end(json);
}

void firefox_put_meta(struct json *json, const struct export_input *input, const char *title, uint64_t start)
{
	const struct profile *profile = input->profile;

	json_object(json, "meta");
	json_display_text(json, "product", title);
	json_unsigned(json, "version", 29);
	json_unsigned(json, "preprocessedProfileVersion", 48);
	json_unsigned(json, "processType", 0);
	json_unsigned(json, "stackwalk", 1);
	json_bool(json, "symbolicated", true);
	json_array(json, "markerSchema");
	if (input->wall)
		put_state_schemas(json);
	json_end(json);
	json_text(json, "importedFrom", "sonde");
	json_bool(json, "usesOnlyOneStackType", false);
	json_bool(json, "doesNotUseFrameImplementation", true);
	json_bool(json, "sourceCodeIsNotOnSearchfox", true);
	put_categories(json, input->wall);
	firefox_put_millionths(json, "interval", interval_of(input));
	firefox_put_millionths(json, "startTime", start ? start + profile->dictionary->info.wall_offset : 0);
	if (profile->dictionary->info.cpu_description)
		json_display_text(json, "CPUName", profile->dictionary->info.cpu_description);
	json_end(json);
}
