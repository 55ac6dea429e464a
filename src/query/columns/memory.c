#include "query/columns/memory.h"

#include <inttypes.h>

#include "arch/access.h"
#include "base/text.h"
#include "format/data_source.h"

static uint64_t start_of(const struct column *column, const struct data_access *access, uint64_t address)
{
	uint64_t size = column == ADDRESS_COLUMN ? 1
			: column == LINE_COLUMN	 ? DEFAULT_LINE_SIZE
						 : 1ULL << (access->page_bits ?: PHYSICAL_PAGE_BITS);

	return address & ~(size - 1);
}

uint64_t data_start(const struct column *column, const struct data_access *access)
{
	return start_of(column, access, access->address);
}

static struct label_key identify_region(const struct label *label, const struct label_input *input)
{
	(void)label;
	return (struct label_key){ input->access->area->object, input->access->variable_start };
}

/* A field over all elements of its arrays, or else a page of a file. */
static struct label_key identify_object(const struct label *label, const struct label_input *input)
{
	const struct data_access *access = input->access;
	const struct data_area *area = access->area;

	if (access->type_id && (!access->is_bare || label_column(label) == TYPE_COLUMN))
		return (struct label_key){ (uint64_t)access->type_id << 32 | area->object };
	return (struct label_key){ area->object,
				   area->kind == AREA_FILE
					   ? (access->address - area->origin) >> PHYSICAL_PAGE_BITS
					   : access->variable_start + access->field_offset };
}

static struct label_key identify_address(const struct label *label, const struct label_input *input)
{
	const struct data_access *access = input->access;

	return (struct label_key){ access->area->memory,
				   start_of(label_column(label), access,
					    area_position(access->area, access->address)) };
}

/* For a label that needs no names. */
static struct label_key identify_value(const struct label *label, const struct label_input *input)
{
	struct label_value value = label->read(label, input);

	return (struct label_key){ value.is_known, value.number };
}

static const char *name_of(const struct column *column, const struct data_access *access)
{
	return column == OBJECT_COLUMN
		       ? access->field ?: (access->type_id && !access->is_bare ? access->outer : NULL)
	       : column == REGION_COLUMN  ? access->variable
	       : column == ADDRESS_COLUMN ? access->element
					  : NULL;
}

/* An address alone does not say whose it is. */
static void append_address(struct buffer *out, const struct column *column, const struct data_access *access)
{
	const struct data_area *area = access->area;
	uint64_t start = data_start(column, access);

	if (area->kind == AREA_THREAD_LOCAL)
		buffer_printf(out, "fs:%s0x%" PRIx64 " ", start >> 63 ? "-" : "",
			      start >> 63 ? -start : start);
	else
		buffer_printf(out, "0x%" PRIx64 " ", start);
	if (name_of(column, access))
		buffer_string(out, name_of(column, access));
	else
		area_append(out, area);
	if (area->kind == AREA_FILE)
		buffer_printf(out, "+0x%" PRIx64, start - area->origin);
	else if (area->kind == AREA_GLOBAL && access->pid >= 0)
		buffer_printf(out, " of process %d", access->pid);
}

void data_append(struct buffer *out, const struct column *column, const struct data_access *access,
		 const struct span *offsets)
{
	const struct data_area *area = access->area;
	const char *name = name_of(column, access);
	bool is_object = column == OBJECT_COLUMN;

	if (column->type == COLUMN_ADDRESS) {
		append_address(out, column, access);
		return;
	}
	if (name && is_object && !access->field)
		buffer_printf(out, "%s+%" PRIu64 " (", name, access->field_offset);
	else if (name)
		buffer_printf(out, "%s%s (", name, is_object && access->is_padding ? " padding" : "");
	area_append(out, area);
	if (is_object && offsets && area_has_offsets(area) && (!name || access->type_id)) {
		buffer_printf(out, "+0x%" PRIx64, offsets->first);
		if (offsets->last != offsets->first)
			buffer_printf(out, "..0x%" PRIx64, offsets->last);
	} else if (is_object && !name && area->kind == AREA_FILE) {
		buffer_printf(out, "+0x%" PRIx64,
			      (access->address - area->origin) >> PHYSICAL_PAGE_BITS << PHYSICAL_PAGE_BITS);
	}
	if (name)
		buffer_char(out, ')');
}

static struct label_value read_data(const struct label *label, const struct label_input *input)
{
	const struct column *column = label_column(label);
	const struct data_access *access = input->access;

	data_append(input->scratch, column, access, NULL);
	return (struct label_value){ true, column->type == COLUMN_ADDRESS ? data_start(column, access) : 0,
				     name_of(column, access) ?: area_short_name(access->area),
				     .scope = buffer_text(input->scratch) };
}

static void format_data(struct buffer *out, const struct cell *cell, const struct cell_style *style)
{
	(void)style;
	text_append(out, cell->is_known ? cell->scope : "[no address]");
}

/* The column's `data` is its name in JSON. */
static void describe_data(const struct column *column, const struct cell *cell, struct fields *fields)
{
	fields_add(fields, (struct field){ column->data, column->type, cell->number, cell->scope });
	if (column->type == COLUMN_ADDRESS && cell->scope)
		fields_add(fields, (struct field){ "memory", COLUMN_TEXT,
						   .text = strchr(cell->scope, ' ') + 1, .is_extra = true });
}

static struct label_value read_type(const struct label *label, const struct label_input *input)
{
	const char *name = label_column(label) == FIELD_COLUMN ? input->access->field : input->access->outer;

	return (struct label_value){ name != NULL, .text = name };
}

static void describe_type(const struct column *column, const struct cell *cell, struct fields *fields)
{
	fields_add(fields, (struct field){ column->data, COLUMN_TEXT, .text = cell->text });
}

static struct label_value read_allocation(const struct label *label, const struct label_input *input)
{
	const struct data_area *area = input->access->area;

	(void)label;
	return (struct label_value){ true, .text = area->allocation	    ? area->allocation->site
						   : area_may_be_heap(area) ? "[untracked]"
									    : "[not on the heap]" };
}

static struct label_key identify_allocation(const struct label *label, const struct label_input *input)
{
	return (struct label_key){ (uintptr_t)read_allocation(label, input).text };
}

static struct label_value read_physical_page(const struct label *label, const struct label_input *input)
{
	const struct data_access *access = input->access;

	return (struct label_value){ access->physical != 0,
				     start_of(label_column(label), access, access->physical) };
}

static struct label_value read_node(const struct label *label, const struct label_input *input)
{
	uint64_t physical = input->access->physical;
	int32_t node =
		physical ? physical_node(metadata_feature(input->metadata, FEATURE_MEM_TOPOLOGY), physical)
			 : -1;

	(void)label;
	return node < 0 ? (struct label_value){ 0 } : label_number(node);
}

static struct label_value read_kind(const struct label *label, const struct label_input *input)
{
	uint8_t flags = input->access->flags;

	(void)label;
	return (struct label_value){ true, flags & ACCESS_ATOMIC ?: flags & (ACCESS_READ | ACCESS_WRITE),
				     access_kind_word(flags) };
}

static struct label_value read_size(const struct label *label, const struct label_input *input)
{
	(void)label;
	return (struct label_value){ input->access->size != 0, input->access->size };
}

static struct label_value read_page_size(const struct label *label, const struct label_input *input)
{
	(void)label;
	return (struct label_value){ input->sample->data_page_size != 0, input->sample->data_page_size };
}

void page_size_format(struct buffer *out, const struct cell *cell, const struct cell_style *style)
{
	unsigned bits = cell->number ? __builtin_ctzll(cell->number) : 0;

	(void)style;
	if (bits < 10)
		buffer_string(out, UNKNOWN_NAME);
	else
		buffer_printf(out, "%u%c", 1U << bits % 10, "KMGTPE"[bits / 10 - 1]);
}

static struct label_value read_weight(const struct label *label, const struct label_input *input)
{
	(void)label;
	return (struct label_value){ (input->sample->event->attr.sample_type & PERF_SAMPLE_WEIGHT_TYPE) != 0,
				     input->sample->weight };
}

/* The value is one part's bits. The column's `data` points to that enum data_source_part. */
static struct label_value read_source(const struct label *label, const struct label_input *input)
{
	const enum data_source_part *part = label_column(label)->data;
	uint64_t source = input->sample->data_source;

	return (struct label_value){ source != 0, source & data_source_mask(*part) };
}

static void extract_source(const struct column *column, struct cell_source *source, struct cell *cell)
{
	(void)source;
	cell->detail = *(const enum data_source_part *)column->data;
}

static void format_source(struct buffer *out, const struct cell *cell, const struct cell_style *style)
{
	(void)style;
	data_source_part(out, cell->number, cell->detail);
}

static void describe_source(const struct column *column, const struct cell *cell, struct fields *fields)
{
	/* With every bit set the words take some 200 bytes, so this buffer never grows. */
	struct buffer text = { .bytes = fields->scratch, .capacity = sizeof(fields->scratch) };

	format_source(&text, cell, NULL);
	fields_add(fields, (struct field){ column->name, COLUMN_TEXT, .text = buffer_text(&text) });
}

#define OF_ACCESS(reader, identifier, by_address) \
	.needs = NEEDS_ACCESSES, .label = { reader, .identify = (identifier), .is_by_address = (by_address) }
#define NAMES_DATA(json_name, identify, is_by_address)                                             \
	OF_ACCESS(read_data, identify, is_by_address), .data = (json_name), .format = format_data, \
		.describe = describe_data
#define OF_SOURCE(part)                                                                                      \
	.requirement = { PERF_SAMPLE_DATA_SRC, "data sources", "`sonde mem --source hardware -- COMMAND`" }, \
	.data = &(const enum data_source_part){ part }, .label = { read_source }, .extract = extract_source, \
	.format = format_source, .describe = describe_source

const struct column memory_columns[] = {
	{ "object", "Data object", COLUMN_TEXT, "symbol_daddr", NAMES_DATA("object", identify_object, false),
	  .needs_whole_name = true },
	{ "region", "Region", COLUMN_TEXT, "dso_daddr", NAMES_DATA("region", identify_region, false),
	  .needs_whole_name = true },
	{ "address", "Address", COLUMN_ADDRESS, NAMES_DATA("addr", identify_address, true),
	  .needs_whole_name = true },
	{ "line", "Cache line", COLUMN_ADDRESS, "dcacheline",
	  NAMES_DATA("cache_line", identify_address, true), .needs_whole_name = true },
	{ "page", "Page", COLUMN_ADDRESS, NAMES_DATA("page", identify_address, true),
	  .needs_whole_name = true },
	{ "phys-page", "Physical page", COLUMN_ADDRESS, "phys_daddr",
	  OF_ACCESS(read_physical_page, identify_value, true), .data = "phys_page", .describe = describe_data,
	  .needs_whole_name = true },
	{ "node", "Node", COLUMN_NUMBER, OF_ACCESS(read_node, identify_value, true),
	  .needs_whole_name = true },
	{ "level", "Level", COLUMN_TEXT, "mem", OF_SOURCE(SOURCE_LEVEL), .needs_whole_name = true },
	{ "page-size", "Page size", COLUMN_NUMBER, "data_page_size",
	  .requirement = { PERF_SAMPLE_DATA_PAGE_SIZE, "page sizes", "-d --data-page-size" },
	  .data = "page_size", .label = { read_page_size }, .format = page_size_format,
	  .describe = describe_data, .needs_whole_name = true },
	{ "type", "Data type", COLUMN_TEXT, OF_ACCESS(read_type, identify_object, false), .data = "data_type",
	  .describe = describe_type, .needs_whole_name = true },
	{ "field", "Field", COLUMN_TEXT, "typeoff", OF_ACCESS(read_type, identify_object, false),
	  .data = "field", .describe = describe_type, .needs_whole_name = true },
	{ "allocated-at", "Allocated at", COLUMN_TEXT, "allocated_at", .needs = NEEDS_ACCESSES | NEEDS_HEAP,
	  .label = { read_allocation, .identify = identify_allocation, .needs_origins = true },
	  .data = "allocation_site", .describe = describe_type, .needs_whole_name = true },
	{ "snoop", "Snoop", COLUMN_TEXT, OF_SOURCE(SOURCE_SNOOP), .needs_whole_name = true },
	{ "tlb", "TLB", COLUMN_TEXT, OF_SOURCE(SOURCE_TLB), .needs_whole_name = true },
	{ "locked", "Locked", COLUMN_TEXT, OF_SOURCE(SOURCE_LOCK), .needs_whole_name = true },
	{ "blocked", "Blocked", COLUMN_TEXT, OF_SOURCE(SOURCE_BLOCK), .needs_whole_name = true },
	{ "access", "Access", COLUMN_TEXT, "op", OF_ACCESS(read_kind, identify_value, false),
	  .needs_whole_name = true },
	{ "size", "Size", COLUMN_NUMBER, OF_ACCESS(read_size, identify_value, false),
	  .needs_whole_name = true },
	{ "weight", "Weight", COLUMN_NUMBER, "local_weight",
	  .requirement = { PERF_SAMPLE_WEIGHT_TYPE, "weights", "-W" }, .label = { read_weight },
	  .needs_whole_name = true },
	{ 0 },
};
