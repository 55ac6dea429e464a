#include "view/report/json.h"

#include <stdio.h>

#include "base/text.h"
#include "engine/findings.h"
#include "view/json.h"

enum {
	FLUSH_SIZE = 1 << 20
};

static void print_compilation(struct json *json, const struct label *label)
{
	if (label->code_address)
		json_hex(json, "code_address", label->code_address);
	json_nonzero(json, "load_time", label->loaded);
}

static void print_code(struct json *json, const struct sort_key_info *info, const struct label *label)
{
	if (info->aspect == ASPECT_OBJECT) {
		json_text(json, info->name, label->object);
	} else if (info->aspect == ASPECT_SYMBOL) {
		json_text(json, info->name, label->symbol && !label->nameless ? label->symbol : UNKNOWN_NAME);
		if (label->nameless) {
			char key[sizeof("function_start_from")];

			/* The keys of branches end in _from and _to. */
			snprintf(key, sizeof(key), "function_start%s", info->name + strlen("symbol"));
			json_hex(json, key, label->address);
		}
	} else if (info->aspect == ASPECT_TIER) {
		json_text(json, info->name, label->tier);
	} else if (info->aspect == ASPECT_COMPILATION) {
		print_compilation(json, label);
	} else if (label->file) {
		buffer_string(json_string_begin(json, info->name), path_last_part(label->file));
		if (info->aspect == ASPECT_LINE)
			buffer_printf(json->out, ":%u", label->line);
		json_string_end(json);
	}
}

static void print_key(struct json *json, const struct event *event, const struct row *row,
		      enum sort_key sort_key)
{
	const struct sort_key_info *info = sort_key_info(sort_key);
	const struct row_context *context = row->context;

	if (info->aspect) {
		print_code(json, info, info->of_source ? row->branch_source : row->label);
	} else if (sort_key == SORT_COMM) {
		json_text(json, info->name, context->comm);
	} else if (sort_key == SORT_HOST) {
		json_text(json, info->name, context->host_name);
	} else if ((sort_key == SORT_PID || sort_key == SORT_TID) && event_samples(event, PERF_SAMPLE_TID)) {
		json_signed(json, info->name, sort_key == SORT_PID ? context->pid : context->tid);
	} else if (sort_key == SORT_CPU && event_samples(event, PERF_SAMPLE_CPU)) {
		json_signed(json, info->name, context->cpu);
	} else if (sort_key == SORT_CYCLES && context->branch_cycles) {
		json_unsigned(json, info->name, context->branch_cycles);
	} else if (sort_key == SORT_MISPREDICT && context->branch_prediction) {
		json_bool(json, info->name, context->branch_prediction == 'Y');
	}
}

static void print_row(struct json *json, const struct event *event, const struct row *row,
		      const struct sort_keys *sort)
{
	json_row(json);
	for (size_t i = 0; i < sort->count; i++)
		print_key(json, event, row, sort->keys[i]);
	json_text(json, "file", row->label->file);
	json_nonzero(json, "line", row->label->line);
	if (row->only_inlined && sort_keys_have(sort, SORT_SYMBOL))
		json_bool(json, "inlined", true);
	json_unsigned(json, "self_samples", row->self.samples);
	json_unsigned(json, "self_period", row->self.period);
	json_unsigned(json, "total_samples", row->total.samples);
	json_unsigned(json, "total_period", row->total.period);
	json_end(json);
}

static struct error *write_section(struct json *json, const struct section *section,
				   const struct sort_keys *sort, int fd)
{
	json_row(json);
	json_text(json, "name", section->event->name);
	json_unsigned(json, "samples", section->all.samples);
	json_unsigned(json, "period", section->all.period);
	json_unsigned(json, "lost", section->lost);
	json_array(json, "rows");
	for (size_t i = 0; i < section->row_count; i++) {
		if (json->out->size >= FLUSH_SIZE)
			TRY(buffer_flush(json->out, fd));
		print_row(json, section->event, &section->rows[i], sort);
	}
	json_end(json);
	json_end(json);
	return NULL;
}

static struct error *print_findings(struct json *json, const struct engine *engine)
{
	CLEANUP(vector_cleanup) unnamed_groups groups = { 0 };

	TRY(findings_unnamed(engine, &groups));
	json_array(json, "unnamed");
	vector_for_each(group, &groups) {
		json_row(json);
		if (group->object)
			json_text(json, "dso", group->object->name);
		json_text(json, "reason", unnamed_name(group->reason));
		json_unsigned(json, "samples", group->samples);
		json_end(json);
	}
	json_end(json);
	json_array(json, "short_stacks");
	for (int end = UNWIND_COMPLETE + 1; end < UNWIND_END_COUNT; end++) {
		if (!engine->stack_ends[end])
			continue;
		json_row(json);
		json_text(json, "reason", unwind_end_text(end)->name);
		json_unsigned(json, "samples", engine->stack_ends[end]);
		json_end(json);
	}
	json_end(json);
	return NULL;
}

static bool is_left_out(const struct section *section)
{
	return section->event->merged_into ||
	       (event_is_dummy(section->event) && !section->all.samples && !section->lost);
}

struct error *report_json_write(const struct engine *engine, const struct hotspots *hotspots,
				const struct sort_keys *sort, int fd)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };
	struct json json = json_document(&out, "events");

	vector_for_each(section, &hotspots->sections)
		if (!is_left_out(section))
			TRY(write_section(&json, section, sort, fd));
	json_end(&json);
	TRY(print_findings(&json, engine));
	json_finish(&json);
	return buffer_flush(&out, fd);
}
