#include "runtime/v8/source_map_json.h"

#include <yajl/yajl_parse.h>

#include "base/text.h"

enum {
	MAX_DEPTH = 16,
	MAX_SOURCES = 1 << 16
};

enum member {
	MEMBER_OTHER,
	MEMBER_VERSION,
	MEMBER_ROOT,
	MEMBER_SOURCES,
	MEMBER_MAPPINGS,
	MEMBER_COUNT
};

/* The parser builds no tree, so the sources' contents, which are most of a map, take no memory. */
struct parser {
	struct source_map_json *json;
	unsigned depth;
	enum member member;
	bool has_version;
};

static int enter(void *context)
{
	return ++((struct parser *)context)->depth <= MAX_DEPTH;
}

static int leave(void *context)
{
	((struct parser *)context)->depth--;
	return true;
}

static int take_key(void *context, const unsigned char *key, size_t size)
{
	static const char *const names[MEMBER_COUNT] = { "", "version", "sourceRoot", "sources", "mappings" };
	struct parser *parser = context;

	if (parser->depth == 1)
		for (parser->member = MEMBER_COUNT - 1;
		     parser->member && !text_is_word((const char *)key, size, names[parser->member]);)
			parser->member--;
	return true;
}

static int take_string(void *context, const unsigned char *text, size_t size)
{
	struct parser *parser = context;
	struct source_map_json *json = parser->json;

	if (parser->depth == 1 && parser->member == MEMBER_MAPPINGS)
		buffer_append(&json->mappings, text, size);
	if (parser->depth == 1 && parser->member == MEMBER_ROOT)
		buffer_append(&json->root, text, size);
	if (parser->depth != 2 || parser->member != MEMBER_SOURCES)
		return true;
	buffer_append(&json->sources, text, size);
	buffer_char(&json->sources, '\0');
	return !memchr(text, 0, size) && ++json->source_count <= MAX_SOURCES;
}

static int take_null(void *context)
{
	return take_string(context, (const unsigned char *)"", 0);
}

static int take_number(void *context, const char *text, size_t size)
{
	struct parser *parser = context;

	if (parser->depth == 1 && parser->member == MEMBER_VERSION)
		parser->has_version = text_is_word(text, size, "3");
	return parser->member != MEMBER_SOURCES;
}

bool source_map_json_read(const char *text, size_t size, struct source_map_json *json)
{
	static const yajl_callbacks callbacks = { .yajl_null = take_null,
						  .yajl_number = take_number,
						  .yajl_string = take_string,
						  .yajl_start_map = enter,
						  .yajl_map_key = take_key,
						  .yajl_end_map = leave,
						  .yajl_start_array = enter,
						  .yajl_end_array = leave };
	struct parser parser = { json };
	yajl_handle handle = size ? yajl_alloc(&callbacks, NULL, &parser) : NULL;

	if (!handle)
		return false;
	yajl_config(handle, yajl_dont_validate_strings, 1);

	bool is_whole = yajl_parse(handle, (const unsigned char *)text, size) == yajl_status_ok &&
			yajl_complete_parse(handle) == yajl_status_ok;

	yajl_free(handle);
	return is_whole && parser.has_version && !json->mappings.failed && !json->sources.failed &&
	       !json->root.failed;
}

void source_map_json_free(struct source_map_json *json)
{
	buffer_free(&json->mappings);
	buffer_free(&json->root);
	buffer_free(&json->sources);
}
