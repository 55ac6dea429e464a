/* A map from an earlier build passes the checks of source_map.h if that build wrote the same JavaScript. */
#include "runtime/v8/source_map.h"

#include "base/text.h"
#include "runtime/v8/heap.h"
#include "runtime/v8/source_map_json.h"
#include "runtime/v8/url.h"

enum {
	MAX_MAPPINGS = 2 << 20,
	MAX_SOURCE_LENGTH = 10 << 20, /* a walk may read only so much */
	MAX_URL_LENGTH = 10 << 20,
	MISFITS_PER_MAPPING = 50 /* that is, at most 2% */
};

enum character_kind {
	CHARACTER_OTHER,
	CHARACTER_WORD,
	CHARACTER_BLANK
};

/* The numbers of a segment, each of which counts from the one before. */
enum segment_field {
	GENERATED_COLUMN,
	SOURCE,
	ORIGINAL_LINE,
	ORIGINAL_COLUMN,
	NAME,
	FIELD_COUNT
};

typedef VECTOR(struct v8_mapping) mapping_vector;

/* The reader takes no samples meanwhile, and a bundle has millions of characters. */
static void note_kinds(void *context, struct v8_piece piece)
{
	static const char of_ascii[0x80] = { [' '] = CHARACTER_BLANK,
					     ['\t'] = CHARACTER_BLANK,
					     ['0' ... '9'] = CHARACTER_WORD,
					     ['A' ... 'Z'] = CHARACTER_WORD,
					     ['a' ... 'z'] = CHARACTER_WORD };
	struct buffer *kinds = context;
	char *room = buffer_reserve(kinds, piece.count);

	for (size_t i = 0; room && i < piece.count; i++)
		room[i] = of_ascii[min_u64(v8_piece_unit(piece, i), sizeof(of_ascii) - 1)];
	kinds->size += room ? piece.count : 0;
}

void source_map_gather(struct v8_walk *v8, uint64_t source, uint64_t url, struct source_map_input *input)
{
	uint32_t length = v8_string_length(v8, source);

	if (length > MAX_SOURCE_LENGTH || v8_string_length(v8, url) > MAX_URL_LENGTH)
		return;
	v8_append_string(v8, url, MAX_URL_LENGTH, &input->url);
	if (!text_starts_with(buffer_text(&input->url), "data:"))
		v8_append_string(v8, source, length, &input->text);
	v8_read_string(v8, source, length, note_kinds, &input->kinds);
	v8->memory->failed |= input->kinds.size != length;
}

void source_map_input_free(struct source_map_input *input)
{
	buffer_free(&input->url);
	buffer_free(&input->text);
	buffer_free(&input->kinds);
}

/* Node drops the byte order mark of some modules. */
static bool is_same_text(struct buffer *file, struct buffer *text)
{
	size_t extra = file->size - text->size;

	return (!extra || (extra == 3 && text_starts_with(buffer_text(file), "\xef\xbb\xbf"))) &&
	       !memcmp(buffer_text(file) + extra, buffer_text(text), text->size);
}

/* Sets `place` to the file from which the map's own references count. */
static bool fetch(struct runtime_walk *walk, struct source_map_input *input, const char *script,
		  struct buffer *place, struct buffer *contents)
{
	if (text_starts_with(buffer_text(&input->url), "data:")) {
		buffer_string(place, script);
		return url_append_data(buffer_text(&input->url), contents);
	}
	if (!text_starts_with(buffer_text(&input->url), "file:"))
		url_decode(&input->url, 0);
	url_resolve(script, buffer_text(&input->url), place);
	if (*script != '/' || *buffer_text(place) != '/' ||
	    !walk_read_file(walk, script, input->text.size + 3, contents) ||
	    !is_same_text(contents, &input->text))
		return false;
	contents->size = 0;
	return walk_read_file(walk, buffer_text(place), SOURCE_MAP_MAX_SIZE, contents);
}

/* Returns how many numbers the segment has, or 0 for a damaged one. */
static size_t read_segment(const char **at, int64_t fields[FIELD_COUNT])
{
	size_t count = 0;

	for (; **at && **at != ',' && **at != ';'; count++) {
		uint64_t value = 0;

		for (int shift = 0, digit = 32; digit & 32; shift += 5) {
			digit = base64_digit(*(*at)++);
			if (digit < 0 || shift > 30 || count == FIELD_COUNT)
				return 0;
			value |= (uint64_t)(digit & 31) << shift;
		}
		fields[count] += value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
		if (fields[count] < 0 || fields[count] >= INT32_MAX)
			return 0;
	}
	return count == 1 || count >= NAME ? count : 0;
}

static int compare_mappings(const void *a, const void *b)
{
	return COMPARE(((const struct v8_mapping *)a)->position, ((const struct v8_mapping *)b)->position);
}

static bool decode(const struct v8_script *script, struct source_map_json *json, mapping_vector *mappings)
{
	int64_t fields[FIELD_COUNT] = { 0 };
	bool is_sorted = true;
	size_t line = 0;

	for (const char *at = buffer_text(&json->mappings); *at;) {
		if (*at == ';' || *at == ',') {
			line += *at == ';';
			fields[GENERATED_COLUMN] = *at++ == ';' ? 0 : fields[GENERATED_COLUMN];
			continue;
		}

		size_t count = read_segment(&at, fields);

		if (!count || line >= script->line_count ||
		    (count > 1 && (size_t)fields[SOURCE] >= json->source_count))
			return false;

		uint64_t position = script->line_starts[line] + fields[GENERATED_COLUMN];
		struct v8_mapping mapping = { position, count > 1 ? fields[ORIGINAL_LINE] + 1 : 0,
					      fields[ORIGINAL_COLUMN] + 1, count > 1 ? fields[SOURCE] : 0 };

		is_sorted &= !mappings->count || vector_last(mappings)->position <= position;
		if (position > (line + 1 < script->line_count ? script->line_starts[line + 1] - 1
							      : script->length) ||
		    mappings->count == MAX_MAPPINGS || !vector_push(mappings, mapping))
			return false;
	}
	if (!is_sorted)
		vector_sort(mappings, compare_mappings);
	return mappings->count;
}

/* Some tools map every character, so a mapping right after another is no misfit. */
static bool fits(const mapping_vector *mappings, const struct buffer *kinds)
{
	size_t misfits = 0;

	for (size_t i = 0; i < mappings->count; i++) {
		uint32_t position = mappings->items[i].position;

		if (position && position < kinds->size &&
		    !(i && mappings->items[i - 1].position + 1 >= position))
			misfits += kinds->bytes[position] != CHARACTER_OTHER &&
				   kinds->bytes[position] == kinds->bytes[position - 1];
	}
	return misfits * MISFITS_PER_MAPPING <= mappings->count;
}

/* A source without a name gets NULL. */
static const char *const *keep_files(struct runtime_walk *walk, struct source_map_json *json,
				     const char *place)
{
	CLEANUP(vector_cleanup) VECTOR(const char *) files = { 0 };
	CLEANUP(buffer_free) struct buffer reference = { 0 };
	CLEANUP(buffer_free) struct buffer file = { 0 };
	const char *source = json->sources.bytes, *root = buffer_text(&json->root);

	if (json->root.size > V8_MAX_NAME || !vector_resize(&files, json->source_count))
		return NULL;
	for (size_t i = 0; i < json->source_count; i++, source += strlen(source) + 1) {
		reference.size = file.size = 0;
		buffer_printf(&reference, "%s%s%s", root, *root && !text_ends_with(root, "/") ? "/" : "",
			      source);
		url_resolve(place, buffer_text(&reference), &file);
		if (*source && file.size && file.size <= WALK_MAX_TEXT)
			files.items[i] = walk_keep_text(walk, buffer_text(&file));
	}
	return walk_keep(walk, files.items, files.count * sizeof(*files.items));
}

/* Only the first mapping to each line is kept, since columns are not shown. */
static size_t thin_out(mapping_vector *mappings, const struct v8_script *script)
{
	size_t count = 0, line = 0;

	vector_for_each(mapping, mappings) {
		const struct v8_mapping *last = count ? &mappings->items[count - 1] : NULL;

		while (line + 1 < script->line_count && script->line_starts[line + 1] <= mapping->position)
			line++;
		if (mapping->line && !script->original_files[mapping->file])
			mapping->line = 0;
		if (!last || last->line != mapping->line || last->file != mapping->file ||
		    last->position < script->line_starts[line])
			mappings->items[count++] = *mapping;
	}
	return count;
}

void source_map_load(struct runtime_walk *walk, struct source_map_input *input, struct v8_script *script)
{
	CLEANUP(buffer_free) struct buffer place = { 0 };
	CLEANUP(buffer_free) struct buffer contents = { 0 };
	CLEANUP(source_map_json_free) struct source_map_json json = { 0 };
	CLEANUP(vector_cleanup) mapping_vector mappings = { 0 };

	if (!fetch(walk, input, script->file ?: "", &place, &contents) ||
	    !source_map_json_read(contents.bytes, contents.size, &json) ||
	    !decode(script, &json, &mappings) || !fits(&mappings, &input->kinds))
		return;
	script->original_files = keep_files(walk, &json, buffer_text(&place));
	if (!script->original_files)
		return;

	size_t count = thin_out(&mappings, script);

	script->mappings = walk_keep(walk, mappings.items, count * sizeof(*mappings.items));
	script->mapping_count = script->mappings ? count : 0;
}
