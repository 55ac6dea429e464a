/* Each part of the data is compressed and in base64, so no name from a recording is ever read as markup. */
#include "view/html/page.h"

#include <libdeflate.h>

#include "view/html/parts.h"
#include "view/html/template.h"

enum {
	FASTEST_LEVEL = 1
};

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

static void compressor_free(struct libdeflate_compressor **compressor)
{
	libdeflate_free_compressor(*compressor);
}

/* Leaves `part` empty. An empty one is left out of the page. */
static struct error *embed(struct buffer *out, const char *name, struct buffer *part)
{
	CLEANUP(compressor_free)
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(FASTEST_LEVEL);

	TRY_ALLOC(compressor && !part->failed);
	if (!part->size)
		return NULL;

	size_t room = libdeflate_gzip_compress_bound(compressor, part->size);
	CLEANUP(free_pointer) uint8_t *packed = malloc(room);

	TRY_ALLOC(packed);
	buffer_printf(out, "<script type=\"text/plain\" id=\"data-%s\">", name);
	append_base64(out, packed,
		      libdeflate_gzip_compress(compressor, part->bytes, part->size, packed, room));
	buffer_string(out, "</script>\n");
	part->size = 0;
	return NULL;
}

struct error *html_write(const struct export_input *input, struct buffer *out)
{
	CLEANUP(ordered_tree_free) struct ordered_tree tree = { 0 };
	CLEANUP(time_series_free) struct time_series times = { 0 };
	CLEANUP(buffer_free) struct buffer part = { 0 };

	TRY(ordered_tree_build(&tree, input->engine, input->profile));
	TRY(time_series_build(&times, input->profile, tree.ends.items));
	buffer_string(out, html_start);
	html_numbers(&tree, &times, &part);
	TRY(embed(out, "numbers", &part));
	TRY(html_code(input, &tree, &part));
	TRY(embed(out, "code", &part));
	TRY(html_facts(input, &tree, &times, &part));
	TRY(embed(out, "facts", &part));
	buffer_string(out, html_end);
	return NULL;
}
