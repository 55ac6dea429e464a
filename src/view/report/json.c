#include "view/report/json.h"

#include "base/text.h"
#include "engine/findings.h"
#include "view/json.h"

enum {
	FLUSH_SIZE = 1 << 20
};

/* Starts a member of an object, after a comma unless it is the first. */
static void key(struct buffer *out, const char *name)
{
	buffer_string(out, out->size && out->bytes[out->size - 1] == '{' ? "\"" : ", \"");
	buffer_string(out, name);
	buffer_string(out, "\": ");
}

static void text_member(struct buffer *out, const char *name, const char *text)
{
	key(out, name);
	json_string(out, text);
}

static void count_member(struct buffer *out, const char *name, uint64_t count)
{
	key(out, name);
	buffer_unsigned(out, count);
}

static void id_member(struct buffer *out, const char *name, int32_t id, bool recorded)
{
	if (!recorded)
		return;
	key(out, name);
	buffer_signed(out, id, 0);
}

static void print_compilation(struct buffer *out, const struct label *label)
{
	if (label->code_address) {
		key(out, "code_address");
		json_hex(out, label->code_address);
	}
	if (label->loaded)
		count_member(out, "load_time", label->loaded);
}

static void print_code(struct buffer *out, const struct sort_key_info *info, const struct label *label)
{
	if (info->aspect == ASPECT_OBJECT) {
		text_member(out, info->name, label->object);
	} else if (info->aspect == ASPECT_SYMBOL) {
		text_member(out, info->name,
			    label->symbol && !label->nameless ? label->symbol : UNKNOWN_NAME);
		if (label->nameless) {
			/* The keys of branches end in _from and _to. */
			buffer_printf(out, ", \"function_start%s\": ", info->name + strlen("symbol"));
			json_hex(out, label->address);
		}
	} else if (info->aspect == ASPECT_TIER) {
		if (label->tier)
			text_member(out, info->name, label->tier);
	} else if (info->aspect == ASPECT_COMPILATION) {
		print_compilation(out, label);
	} else if (label->file) {
		text_member(out, info->name, path_last_part(label->file));
		if (info->aspect == ASPECT_LINE && !out->failed) {
			out->bytes[out->size - 1] = ':';
			buffer_printf(out, "%u\"", label->line);
		}
	}
}

static void print_key(struct buffer *out, const struct event *event, const struct row *row,
		      enum sort_key sort_key)
{
	const struct sort_key_info *info = sort_key_info(sort_key);
	const struct row_context *context = row->context;

	if (info->aspect) {
		print_code(out, info, info->of_source ? row->branch_source : row->label);
	} else if (sort_key == SORT_COMM) {
		text_member(out, info->name, context->comm);
	} else if (sort_key == SORT_HOST) {
		text_member(out, info->name, context->host_name);
	} else if (sort_key == SORT_PID || sort_key == SORT_TID) {
		id_member(out, info->name, sort_key == SORT_PID ? context->pid : context->tid,
			  event_samples(event, PERF_SAMPLE_TID));
	} else if (sort_key == SORT_CPU) {
		id_member(out, info->name, context->cpu, event_samples(event, PERF_SAMPLE_CPU));
	} else if (sort_key == SORT_CYCLES && context->branch_cycles) {
		count_member(out, info->name, context->branch_cycles);
	} else if (sort_key == SORT_MISPREDICT && context->branch_prediction) {
		key(out, info->name);
		buffer_string(out, context->branch_prediction == 'Y' ? "true" : "false");
	}
}

static void print_row(struct buffer *out, const struct event *event, const struct row *row,
		      const struct sort_keys *sort)
{
	buffer_char(out, '{');
	for (size_t i = 0; i < sort->count; i++)
		print_key(out, event, row, sort->keys[i]);
	if (row->label->file)
		text_member(out, "file", row->label->file);
	if (row->label->line)
		count_member(out, "line", row->label->line);
	if (row->only_inlined && sort_keys_have(sort, SORT_SYMBOL))
		buffer_string(out, ", \"inlined\": true");
	count_member(out, "self_samples", row->self.samples);
	count_member(out, "self_period", row->self.period);
	count_member(out, "total_samples", row->total.samples);
	count_member(out, "total_period", row->total.period);
	buffer_char(out, '}');
}

static struct error *write_section(struct buffer *out, const struct section *section,
				   const struct sort_keys *sort, int fd)
{
	buffer_char(out, '{');
	text_member(out, "name", section->event->name);
	count_member(out, "samples", section->all.samples);
	count_member(out, "period", section->all.period);
	count_member(out, "lost", section->lost);
	buffer_string(out, ", \"rows\": [");
	for (size_t i = 0; i < section->row_count; i++) {
		if (out->size >= FLUSH_SIZE)
			TRY(buffer_flush(out, fd));
		buffer_string(out, i ? ",\n  " : "\n  ");
		print_row(out, section->event, &section->rows[i], sort);
	}
	buffer_string(out, "]}");
	return NULL;
}

static struct error *print_findings(struct buffer *out, const struct engine *engine)
{
	CLEANUP(vector_cleanup) unnamed_groups groups = { 0 };
	const char *gap = "\n  {";

	TRY(findings_unnamed(engine, &groups));
	buffer_string(out, ",\n \"unnamed\": [");
	vector_for_each(group, &groups) {
		buffer_string(out, group == groups.items ? "\n  {" : ",\n  {");
		if (group->object)
			text_member(out, "dso", group->object->name);
		text_member(out, "reason", unnamed_name(group->reason));
		count_member(out, "samples", group->samples);
		buffer_char(out, '}');
	}
	buffer_string(out, "],\n \"short_stacks\": [");
	for (int end = UNWIND_COMPLETE + 1; end < UNWIND_END_COUNT; end++) {
		if (!engine->stack_ends[end])
			continue;
		buffer_string(out, gap);
		text_member(out, "reason", unwind_end_text(end)->name);
		count_member(out, "samples", engine->stack_ends[end]);
		buffer_char(out, '}');
		gap = ",\n  {";
	}
	buffer_char(out, ']');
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
	const char *gap = "\n ";

	buffer_string(&out, JSON_DOCUMENT "\"events\": [");
	vector_for_each(section, &hotspots->sections) {
		if (is_left_out(section))
			continue;
		buffer_string(&out, gap);
		TRY(write_section(&out, section, sort, fd));
		gap = ",\n ";
	}
	buffer_char(&out, ']');
	TRY(print_findings(&out, engine));
	buffer_string(&out, "}\n");
	return buffer_flush(&out, fd);
}
