#include "view/layout/layout.h"
#include "view/memory/words.h"

static void write_counts(struct json *json, const struct layout_counts *counts)
{
	json_unsigned(json, "samples", counts->samples);
	json_unsigned(json, "reads", counts->reads);
	json_unsigned(json, "writes", counts->writes);
	latency_json(json, &counts->latency);
}

static void write_row(struct json *json, const struct layouts *layouts, const struct layout *layout,
		      const struct layout_row *row)
{
	static const char *const kinds[] = {
		[ROW_FIELD] = "field",		 [ROW_BASE] = "base",
		[ROW_VTABLE] = "vtable-pointer", [ROW_TAG] = "tag",
		[ROW_VARIANT] = "variant",	 [ROW_HOLE] = "hole",
		[ROW_PADDING] = "padding",	 [ROW_VIRTUAL_BASES] = "virtual-bases",
	};

	json_row(json);
	json_text(json, "kind", kinds[row->kind]);
	json_unsigned(json, "depth", row->depth);
	json_text(json, "name", row->name);
	json_text(json, "path", row->path);
	json_text(json, "type", row->type && row->kind != ROW_VARIANT ? row->type->name : NULL);
	json_unsigned(json, "offset", layout_row_start(row));
	json_unsigned(json, "size", layout_row_size(row));
	if (row->is_bit_field) {
		json_unsigned(json, "bit_offset", row->bit_offset % 8);
		json_unsigned(json, "bit_size", row->bit_size);
	}
	json_unsigned(json, "cache_line", layout_line_of(layouts, layout, layout_row_start(row)));
	if (row->is_flexible)
		json_bool(json, "flexible", true);
	if (row->is_ambiguous)
		json_bool(json, "ambiguous", true);
	if (!layout_row_is_gap(row))
		write_counts(json, &row->counts);
	json_end(json);
}

static void write_list(struct json *json, const char *key, const struct row_list *list)
{
	json_array(json, key);
	for (uint32_t i = 0; i < list->count; i++)
		json_unsigned(json, NULL, list->items[i]);
	json_end(json);
}

static void write_finding(struct json *json, const struct layout_finding *finding)
{
	static const char *const kinds[] = {
		[FINDING_WRITTEN_BESIDE_READ] = "written-beside-read",
		[FINDING_WRITTEN_BY_RIVALS] = "written-by-different-threads",
		[FINDING_NEIGHBOURS] = "neighbouring-objects",
		[FINDING_SCATTERED] = "scattered",
		[FINDING_STRADDLING] = "straddling",
		[FINDING_HOLES] = "holes",
	};

	json_row(json);
	json_text(json, "kind", kinds[finding->kind]);
	json_unsigned(json, "samples", finding->samples);
	write_list(json, "members", &finding->fields);
	write_list(json, "other_members", &finding->others);
	if (finding->function) {
		function_json(json, finding->function);
		json_real(json, "lines", finding->lines, 2);
	}
	if (finding->kind == FINDING_SCATTERED)
		json_real(json, "lines_if_moved", finding->lines_if_moved, 2);
	if (finding->lines_if_aligned > 0)
		json_real(json, "lines_if_aligned", finding->lines_if_aligned, 2);
	json_nonzero(json, "size_if_reordered", finding->smaller_size);
	json_text(json, "problem", finding->problem);
	json_text(json, "advice", finding->advice);
	json_end(json);
}

static void write_objects(struct json *json, const struct layouts *layouts, const struct layout *layout)
{
	json_nonzero(json, "objects", layout->objects);
	json_array(json, "memory");
	for (enum area_kind kind = 0; kind <= AREA_UNKNOWN; kind++)
		if (layout->areas >> kind & 1)
			json_text(json, NULL, area_kind_name(kind));
	json_end(json);
	if (layout->has_one_start)
		json_unsigned(json, "start", layout->start);
	json_array(json, "starts");
	for (unsigned start = 0; start < layouts->line_size; start++) {
		if (!layout->starts[start])
			continue;
		json_object(json, NULL);
		json_unsigned(json, "byte", start);
		json_unsigned(json, "samples", layout->starts[start]);
		json_end(json);
	}
	json_end(json);
}

static void write_layout(struct json *json, const struct layouts *layouts, const struct layout *layout)
{
	static const char *const languages[LANG_KERNEL + 1] = {
		[LANG_C] = "c",	  [LANG_CXX] = "c++",  [LANG_RUST] = "rust",
		[LANG_GO] = "go", [LANG_KERNEL] = "c",
	};

	json_row(json);
	json_text(json, "name", layout->name);
	json_text(json, "language", languages[layout->language]);
	json_unsigned(json, "size", layout->type->size);
	json_unsigned(json, "hole_bytes", layout->hole_bytes);
	json_unsigned(json, "padding_bytes", layout->padding);
	write_counts(json, &layout->counts);
	write_objects(json, layouts, layout);
	json_array(json, "functions");
	vector_for_each(function, &layout->functions) {
		json_object(json, NULL);
		function_json(json, function->frame);
		json_unsigned(json, "samples", function->samples);
		json_end(json);
	}
	json_end(json);
	json_array(json, "members");
	vector_for_each(row, &layout->rows)
		write_row(json, layouts, layout, row);
	json_end(json);
	json_array(json, "findings");
	vector_for_each(finding, &layout->findings)
		write_finding(json, finding);
	json_end(json);
	json_end(json);
}

void layouts_json_append(struct buffer *out, const struct layouts *layouts)
{
	struct json json = accesses_json_document(out, layouts->summary);

	typed_summary_json(&json, layouts->summary);
	json_unsigned(&json, "in_structs", layouts->typed);
	json_unsigned(&json, "line_size", layouts->line_size);
	json_array(&json, "types");
	vector_for_each(layout, &layouts->all)
		write_layout(&json, layouts, *layout);
	json_finish(&json);
}
