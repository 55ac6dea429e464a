#include "view/jsonl_function.h"
#include "view/memory/memory.h"
#include "view/memory/words.h"
#include "view/sample_words.h"

static void write_data(struct buffer *out, const struct memory_keys *keys, const struct access_site *site,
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
		jsonl_hex(out, names[kind], memory_key_start(kind, site, row->access->address));
		has_address = true;
	}
	if (!has_variable && !has_address)
		return;
	area_json(out, datum->area);
	if (has_address && datum->area->kind == AREA_GLOBAL)
		jsonl_signed(out, "owner_pid", site->key.pid);
	if (datum->area->kind == AREA_GLOBAL || datum->area->kind == AREA_FILE) {
		jsonl_unsigned(out, "offset", row->first_offset);
		jsonl_unsigned(out, "last_offset", row->last_offset);
	}
	jsonl_text(out, "variable", has_variable ? datum->variable : NULL);
	jsonl_text(out, "field", has_field ? datum->field : NULL);
	jsonl_text(out, "type", has_field ? datum->type : NULL);
}

static void write_source_part(struct buffer *out, const char *key, uint64_t source,
			      enum data_source_part part)
{
	if (!source)
		return;
	jsonl_key(out, key);
	buffer_char(out, '"');
	data_source_part(out, source, part);
	buffer_char(out, '"');
}

static void write_key(struct buffer *out, enum memory_key_kind kind, const struct accesses *accesses,
		      const struct memory_keys *keys, const struct access *access)
{
	const struct access_site *site = access_site(accesses, access);
	const struct frame *frame = access_frame(accesses, access);

	if (kind == BY_PHYSICAL_PAGE && access->physical_page)
		jsonl_hex(out, "phys_page", memory_key_start(kind, site, access_physical(access)));
	if (kind == BY_NODE && access_node(accesses, access) >= 0)
		jsonl_signed(out, "node", access_node(accesses, access));
	if (kind == BY_SYMBOL)
		jsonl_function(out, frame);
	if (kind == BY_DSO || (kind == BY_SYMBOL && !memory_keys_have(keys, BY_DSO)))
		jsonl_text(out, "dso", frame_object_name(frame));
	if (kind == BY_SOURCE_LINE && frame_own_site(frame)->file) {
		jsonl_text(out, "file", frame_own_site(frame)->file);
		jsonl_unsigned(out, "line", frame_own_site(frame)->line);
	}
	if (kind == BY_PROCESS || (kind == BY_THREAD && !memory_keys_have(keys, BY_PROCESS)))
		jsonl_signed(out, "pid", site->key.pid);
	if (kind == BY_THREAD)
		jsonl_signed(out, "tid", site->key.tid);
	if (kind == BY_COMM)
		jsonl_text(out, "comm", timeline_comm(accesses->engine->timeline, site->key.comm));
	if (kind == BY_ACCESS)
		jsonl_text(out, "access", access_kind_word(site->key.flags));
	if (kind == BY_SIZE && site->key.size)
		jsonl_unsigned(out, "size", site->key.size);
	if (kind == BY_PAGE_SIZE && site->key.page_bits)
		jsonl_unsigned(out, "page_size", 1ULL << site->key.page_bits);
	if (kind == BY_LEVEL)
		write_source_part(out, "level", site->key.data_source, SOURCE_LEVEL);
	if (kind == BY_SNOOP)
		write_source_part(out, "snoop", site->key.data_source, SOURCE_SNOOP);
	if (kind == BY_TLB)
		write_source_part(out, "tlb", site->key.data_source, SOURCE_TLB);
}

void memory_json_append(struct buffer *out, const struct accesses *accesses, const struct memory_table *table)
{
	accesses_json_open(out, accesses);
	jsonl_array(out, "rows");
	vector_for_each(row, &table->rows) {
		buffer_string(out, row == table->rows.items ? "\n{\"samples\": " : ",\n{\"samples\": ");
		buffer_unsigned(out, row->samples);
		jsonl_key(out, "percent");
		buffer_printf(out, "%.4f", memory_row_percent(table, row));
		jsonl_unsigned(out, "reads", row->reads);
		jsonl_unsigned(out, "writes", row->writes);
		write_data(out, &table->keys, access_site(accesses, row->access), row);
		for (size_t i = 0; i < table->keys.count; i++)
			write_key(out, table->keys.kinds[i], accesses, &table->keys, row->access);
		latency_json(out, &row->latency);
		buffer_char(out, '}');
	}
	buffer_string(out, table->rows.count ? "\n]}\n" : "]}\n");
}
