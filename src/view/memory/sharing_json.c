#include "view/jsonl_function.h"
#include "view/memory/sharing.h"
#include "view/memory/words.h"

static void write_counts(struct buffer *out, const struct sharing_counts *counts, bool has_levels)
{
	jsonl_unsigned(out, "samples", counts->samples);
	jsonl_unsigned(out, "truly_shared", counts->truly_shared);
	if (has_levels) {
		jsonl_unsigned(out, "hitm", counts->hitm);
		jsonl_unsigned(out, "remote_hitm", counts->remote_hitm);
	}
	latency_json(out, &counts->latency);
}

static void write_access(struct buffer *out, const struct line_access *access, bool has_levels)
{
	const struct frame *frame = access->frame;
	const struct frame_site *site = frame_own_site(frame);

	buffer_signed(out, access->pid, 0);
	jsonl_signed(out, "tid", access->tid);
	jsonl_text(out, "comm", access->comm);
	jsonl_unsigned(out, "offset", access->offset);
	if (access->size)
		jsonl_unsigned(out, "size", access->size);
	if (access->flags) {
		jsonl_bool(out, "write", access->flags & ACCESS_WRITE);
		jsonl_bool(out, "read", access->flags & ACCESS_READ);
		jsonl_bool(out, "atomic", access->flags & ACCESS_ATOMIC);
	}
	jsonl_text(out, "field", access->field);
	jsonl_function(out, frame);
	jsonl_text(out, "inlined", site != &frame->site ? site->symbol : NULL);
	jsonl_text(out, "dso", frame_object_name(frame));
	if (site->file) {
		jsonl_text(out, "file", site->file);
		jsonl_unsigned(out, "line", site->line);
	}
	jsonl_hex(out, "addr", access->address);
	if (access->physical)
		jsonl_hex(out, "phys_addr", access->physical);
	write_counts(out, &access->counts, has_levels);
	buffer_char(out, '}');
}

static void write_line(struct buffer *out, const struct contended_line *line, bool has_levels)
{
	json_string(out, line->is_true_sharing ? "true-sharing" : "false-sharing");
	write_counts(out, &line->counts, has_levels);
	area_json(out, line->area);
	if (line->area->kind != AREA_KERNEL && line->area->kind != AREA_UNKNOWN)
		jsonl_signed(out, "offset", (int64_t)line->offset);
	jsonl_text(out, "variable", line->variable);
	jsonl_hex(out, "addr", line->address);
	if (line->physical)
		jsonl_hex(out, "phys_addr", line->physical);
	if (line->node >= 0)
		jsonl_signed(out, "node", line->node);
	jsonl_text(out, "advice", line->advice);
	jsonl_array(out, "fields");
	for (size_t i = 0; i < line->field_count; i++) {
		jsonl_item_start(out, i, "{\"name\": ");
		json_string(out, line->fields[i].name);
		jsonl_text(out, "type", line->fields[i].type);
		jsonl_unsigned(out, "offset", line->fields[i].offset);
		jsonl_unsigned(out, "size", line->fields[i].size);
		buffer_char(out, '}');
	}
	buffer_char(out, ']');
	jsonl_array(out, "accesses");
	for (size_t i = 0; i < line->access_count; i++) {
		buffer_string(out, i ? ",\n {\"pid\": " : "\n {\"pid\": ");
		write_access(out, &line->accesses[i], has_levels);
	}
	buffer_string(out, "]}");
}

void sharing_json_append(struct buffer *out, const struct accesses *accesses, const struct sharing *sharing)
{
	accesses_json_open(out, accesses);
	jsonl_unsigned(out, "line_size", sharing->line_size);
	jsonl_unsigned(out, "undecided_lines", sharing->undecided);
	jsonl_array(out, "lines");
	vector_for_each(line, &sharing->lines) {
		buffer_string(out, line == sharing->lines.items ? "\n{\"verdict\": " : ",\n{\"verdict\": ");
		write_line(out, line, accesses->has_levels);
	}
	buffer_string(out, sharing->lines.count ? "\n]}\n" : "]}\n");
}
