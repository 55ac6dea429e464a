/*
 * To get huge pages, programs copy their text to anonymous memory at the same address: node, HHVM and BOLT's
 * --hugify do. /proc then shows a hole in the file's mappings, which the file's data segment still locates.
 */
#pragma once

#include "record/system/maps.h"

struct listed_mapping {
	struct user_mapping mapping;
	bool was_moved; /* /proc shows other memory here, which holds a copy */
};

typedef VECTOR(struct listed_mapping) mapping_list;

/*
 * Takes apart the text from maps_read(), which the paths then point into, and lists moved text as the mapping
 * of its file that it was. The list is in order of address.
 */
MUST_USE struct error *moved_text_list_mappings(uint32_t pid, struct buffer *text, mapping_list *list);
