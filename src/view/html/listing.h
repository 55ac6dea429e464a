/* One listing of html_code(), which trees.h describes. */
#pragma once

#include "analysis/annotation/functions.h"
#include "view/html/trees.h"
#include "view/json.h"

struct listing_writer {
	const struct export_input *input;
	const struct page_functions *functions;
	struct json json;
	size_t decoded, written; /* instructions, of the present event */
	struct interner files, lines; /* whose text the page has */
};

MUST_USE struct error *listing_put(struct listing_writer *writer, const struct sampled_function *function);

void listing_writer_free(struct listing_writer *writer);
