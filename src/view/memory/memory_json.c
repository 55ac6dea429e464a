#include "view/memory/memory.h"
#include "view/memory/words.h"
#include "view/sample_words.h"

static void write_data(struct json *json, const struct memory_keys *keys, const struct accessor *accessor,
		       const struct memory_row *row)
{
	static const char *const names[] = {
		[BY_ADDRESS] = "addr", [BY_LINE] = "cache_line", [BY_PAGE] = "page"
	};
	const struct named_data *datum = &row->datum;
	bool has_field = memory_keys_have(keys, BY_OBJECT) || memory_keys_have(keys, BY_ADDRESS);
	bool has_variable = has_field || memory_keys_have(keys, BY_REGION), has_address = false;

	for (enum memory_key_kind kind = BY_ADDRESS; kind <= BY_PAGE; kind++) {
		if (!memory_keys_have(keys, kind))
			continue;
		json_hex(json, names[kind], memory_key_start(kind, accessor, row->access->address));
		has_address = true;
	}
	if (!has_variable && !has_address)
		return;
	area_json(json, datum->area);
	if (has_address && datum->area->kind == AREA_GLOBAL)
		json_signed(json, "owner_pid", accessor->key.pid);
	if (datum->area->kind == AREA_GLOBAL || datum->area->kind == AREA_FILE) {
		json_unsigned(json, "offset", row->first_offset);
		json_unsigned(json, "last_offset", row->last_offset);
	}
	json_text(json, "variable", has_variable ? datum->variable : NULL);
	json_text(json, "field", has_field ? datum->field : NULL);
	json_text(json, "type", has_field ? datum->type : NULL);
}

static void write_source_part(struct json *json, const char *key, uint64_t source, enum data_source_part part)
{
	if (!source)
		return;
	data_source_part(json_string_begin(json, key), source, part);
	json_string_end(json);
}

static void write_key(struct json *json, enum memory_key_kind kind, const struct accesses *accesses,
		      const struct memory_keys *keys, const struct access *access)
{
	const struct accessor *accessor = accessor_of(accesses, access);
	const struct frame *frame = access_frame(accesses, access);

	if (kind == BY_PHYSICAL_PAGE && access->physical_page)
		json_hex(json, "phys_page", memory_key_start(kind, accessor, access_physical(access)));
	if (kind == BY_NODE && access_node(accesses, access) >= 0)
		json_signed(json, "node", access_node(accesses, access));
	if (kind == BY_SYMBOL)
		function_json(json, frame);
	if (kind == BY_DSO || (kind == BY_SYMBOL && !memory_keys_have(keys, BY_DSO)))
		json_text(json, "dso", frame_object_name(frame));
	if (kind == BY_SOURCE_LINE && frame_own_site(frame)->file) {
		json_text(json, "file", frame_own_site(frame)->file);
		json_unsigned(json, "line", frame_own_site(frame)->line);
	}
	if (kind == BY_PROCESS || (kind == BY_THREAD && !memory_keys_have(keys, BY_PROCESS)))
		json_signed(json, "pid", accessor->key.pid);
	if (kind == BY_THREAD)
		json_signed(json, "tid", accessor->key.tid);
	if (kind == BY_COMM)
		json_text(json, "comm", timeline_comm(engine_timeline(accesses->engine), accessor->key.comm));
	if (kind == BY_ACCESS)
		json_text(json, "access", access_kind_word(accessor->key.flags));
	if (kind == BY_SIZE && accessor->key.size)
		json_unsigned(json, "size", accessor->key.size);
	if (kind == BY_PAGE_SIZE && accessor->key.page_bits)
		json_unsigned(json, "page_size", 1ULL << accessor->key.page_bits);
	if (kind == BY_LEVEL)
		write_source_part(json, "level", accessor->key.data_source, SOURCE_LEVEL);
	if (kind == BY_SNOOP)
		write_source_part(json, "snoop", accessor->key.data_source, SOURCE_SNOOP);
	if (kind == BY_TLB)
		write_source_part(json, "tlb", accessor->key.data_source, SOURCE_TLB);
}

void memory_json_append(struct buffer *out, const struct accesses *accesses, const struct memory_table *table)
{
	struct json json = accesses_json_document(out, accesses);

	json_array(&json, "rows");
	vector_for_each(row, &table->rows) {
		json_row(&json);
		json_unsigned(&json, "samples", row->samples);
		json_real(&json, "percent", memory_row_percent(table, row), 4);
		json_unsigned(&json, "reads", row->reads);
		json_unsigned(&json, "writes", row->writes);
		write_data(&json, &table->keys, accessor_of(accesses, row->access), row);
		for (size_t i = 0; i < table->keys.count; i++)
			write_key(&json, table->keys.kinds[i], accesses, &table->keys, row->access);
		latency_json(&json, &row->latency);
		json_end(&json);
	}
	json_finish(&json);
}
