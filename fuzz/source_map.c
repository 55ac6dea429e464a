/* The source map of a script: a URL if the input starts with "data:", and otherwise the map's file. */
#include "runtime/v8/source_map.h"

#include "base/text.h"
#include "fuzz.h"

#define SCRIPT_PATH "/app/out/a.js"
#define LINE "function step(x) { return x + 1; }\n"
#define SCRIPT LINE LINE LINE LINE

enum {
	LINE_SIZE = sizeof(LINE) - 1
};

static struct cursor map_file;

static bool read_file(int32_t tid, const char *path, size_t max_size, struct buffer *out)
{
	(void)tid;
	if (text_equal(path, SCRIPT_PATH))
		buffer_string(out, SCRIPT);
	else
		buffer_append(out, map_file.at, map_file.left);
	return out->size <= max_size;
}

void fuzz_source_map(struct cursor input)
{
	static const uint32_t line_starts[] = { 0, LINE_SIZE, 2 * LINE_SIZE, 3 * LINE_SIZE };
	static const struct runtime no_runtime;
	CLEANUP(source_map_input_free) struct source_map_input found = { 0 };
	struct v8_script script = { SCRIPT_PATH, SCRIPT_PATH, .line_count = ARRAY_SIZE(line_starts),
				    .line_starts = line_starts, .length = sizeof(SCRIPT) - 1 };
	struct runtime_walk *walk = walk_create(ARCH_X86_64, CLOCK_MONOTONIC);
	struct runtime_thread thread = { 0 };

	REQUIRE(walk && (walk->instance = instance_create(&no_runtime, "", 1)));
	walk->thread = &thread;
	walk->read_file = read_file;
	walk->released = 1;
	map_file = input;
	buffer_append(&found.url, input.at, input.left);
	if (!text_starts_with(buffer_text(&found.url), "data:")) {
		found.url.size = 0;
		buffer_string(&found.url, "../maps/a.js.map");
	}
	buffer_string(&found.text, SCRIPT);
	source_map_load(walk, &found, &script);
	for (uint32_t position = 0; position <= script.length; position++)
		touch_text(v8_original_location(&script, position).file);
	instance_release(walk->instance);
	walk_destroy(walk);
}
