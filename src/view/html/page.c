/* Each part of the data is compressed and in base64, so no name from a recording is ever read as markup. */
#include "view/html/page.h"

#include <stdio.h>

#include "base/parallel.h"
#include "engine/frame_views.h"
#include "view/html/template.h"
#include "view/html/trees.h"

static void append_base64(struct buffer *out, const uint8_t *bytes, size_t size)
{
	static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	for (size_t at = 0; at < size; at += 3) {
		size_t left = size - at;
		uint32_t bits = bytes[at] << 16 | (left > 1 ? bytes[at + 1] << 8 : 0) |
				(left > 2 ? bytes[at + 2] : 0);
		char group[] = { digits[bits >> 18], digits[bits >> 12 & 63], digits[bits >> 6 & 63],
				 digits[bits & 63] };

		if (left < 3)
			memset(group + left + 1, '=', 3 - left);
		buffer_append(out, group, sizeof(group));
	}
}

struct error *html_embed(struct buffer *out, const char *name, const struct buffer *part)
{
	CLEANUP(buffer_free) struct buffer packed = { 0 };

	TRY_ALLOC(!part->failed);
	if (!part->size)
		return NULL;
	TRY(export_gzip(part, &packed));
	buffer_printf(out, "<script type=\"text/plain\" id=\"data-%s\">", name);
	append_base64(out, (const uint8_t *)packed.bytes, packed.size);
	buffer_string(out, "</script>\n");
	return NULL;
}

/* The samples and the code take about as long, and are written side by side. */
struct writer {
	const struct export_input *input;
	struct page_trees trees;
	struct time_series times;
	u32_vector places;
	struct buffer numbers, code;
};

static void writer_free(struct writer *writer)
{
	page_trees_free(&writer->trees);
	time_series_free(&writer->times);
	vector_free(&writer->places);
	buffer_free(&writer->numbers);
	buffer_free(&writer->code);
}

static struct error *write_code(struct writer *writer)
{
	for (size_t i = 0; i < writer->trees.count; i++) {
		CLEANUP(buffer_free) struct buffer part = { 0 };
		char name[sizeof("code-managed")];

		snprintf(name, sizeof(name), "code-%s", frame_view_name(writer->trees.items[i].frames));
		TRY(html_code(writer->input, &writer->trees.items[i], &part));
		TRY(html_embed(&writer->code, name, &part));
	}
	return NULL;
}

static struct error *write_samples(struct writer *writer)
{
	const struct export_input *input = writer->input;
	CLEANUP(buffer_free) struct buffer numbers = { 0 };
	CLEANUP(buffer_free) struct buffer trees = { 0 };
	CLEANUP(buffer_free) struct buffer states = { 0 };
	CLEANUP(buffer_free) struct buffer live = { 0 };

	TRY(html_nodes(input->admitted, &writer->trees.items[0].functions, NULL, &writer->places, &numbers));
	TRY(html_trees(&writer->trees, &writer->places, &trees));
	writer->times.least = html_live_span(input);
	TRY(html_series(input, &writer->times, &writer->places, &numbers));
	TRY(input->wall ? html_states(input->wall, &writer->times, writer->places.items, &states) : NULL);
	TRY(html_live_bytes(input, &writer->times, &live));
	TRY(html_embed(&writer->numbers, "live", &live));
	TRY(html_embed(&writer->numbers, "numbers", &numbers));
	TRY(html_embed(&writer->numbers, "trees", &trees));
	return html_embed(&writer->numbers, "states", &states);
}

static struct error *write_half(void *context, unsigned worker, size_t index)
{
	(void)worker;
	return index ? write_samples(context) : write_code(context);
}

struct error *html_write(const struct export_input *input, struct stream *stream)
{
	CLEANUP(writer_free) struct writer writer = { input };
	CLEANUP(buffer_free) struct buffer facts = { 0 };
	struct buffer *out = &stream->buffer;

	TRY(page_trees_make(&writer.trees, input));
	TRY(parallel_for(input->jobs, 2, write_half, &writer));
	TRY_ALLOC(!writer.numbers.failed && !writer.code.failed);
	TRY(html_facts(input, &writer.trees.functions, &writer.times, &facts));
	buffer_string(out, html_start);
	TRY(html_embed(out, "facts", &facts));
	buffer_append(out, writer.numbers.bytes, writer.numbers.size);
	buffer_append(out, writer.code.bytes, writer.code.size);
	TRY(html_embed(out, "values", &input->values));
	TRY(html_embed(out, "sharing", &input->sharing));
	TRY(html_embed(out, "layout", &input->layout));
	buffer_string(out, html_end);
	return NULL;
}
