#include "view/memory/origins.h"
#include "view/memory/sharing.h"
#include "view/memory/words.h"

static void write_counts(struct json *json, const struct sharing_counts *counts, bool has_levels)
{
	json_unsigned(json, "samples", counts->samples);
	json_unsigned(json, "truly_shared", counts->truly_shared);
	if (has_levels) {
		json_unsigned(json, "hitm", counts->hitm);
		json_unsigned(json, "remote_hitm", counts->remote_hitm);
	}
	latency_json(json, &counts->latency);
}

static void write_access(struct json *json, const struct line_access *access, bool has_levels)
{
	const struct frame *frame = access->frame;
	const struct source_location *location = frame_own_location(frame);

	json_row(json);
	json_signed(json, "pid", access->pid);
	json_signed(json, "tid", access->tid);
	json_text(json, "comm", access->comm);
	json_unsigned(json, "offset", access->offset);
	json_nonzero(json, "size", access->size);
	if (access->flags) {
		json_bool(json, "write", access->flags & ACCESS_WRITE);
		json_bool(json, "read", access->flags & ACCESS_READ);
		json_bool(json, "atomic", access->flags & ACCESS_ATOMIC);
	}
	json_text(json, "field", access->field);
	json_text(json, "type", access->type);
	function_json(json, frame);
	json_text(json, "inlined", location != &frame->location ? location->symbol : NULL);
	json_text(json, "dso", frame_object_name(frame));
	if (location->file) {
		json_text(json, "file", location->file);
		json_unsigned(json, "line", location->line);
	}
	json_hex(json, "addr", access->address);
	if (access->physical)
		json_hex(json, "phys_addr", access->physical);
	whole_allocation_json(json, access->allocation);
	write_counts(json, &access->counts, has_levels);
	json_end(json);
}

static void write_line(struct json *json, const struct contended_line *line, bool has_levels)
{
	json_row(json);
	json_text(json, "verdict", line->is_true_sharing ? "true-sharing" : "false-sharing");
	write_counts(json, &line->counts, has_levels);
	area_json(json, line->area);
	if (line->area->kind != AREA_KERNEL && line->area->kind != AREA_UNKNOWN)
		json_signed(json, "offset", (int64_t)line->offset);
	json_text(json, "variable", line->variable);
	json_text(json, "data_type", line->data_type);
	json_text(json, "untyped",
		  line->untyped ? type_doubt_name(line->untyped->accessor->type->doubt) : NULL);
	json_hex(json, "addr", line->address);
	if (line->physical)
		json_hex(json, "phys_addr", line->physical);
	if (line->node >= 0)
		json_signed(json, "node", line->node);
	whole_allocation_json(json, line->allocation);
	json_text(json, "advice", line->advice);
	json_array(json, "fields");
	for (size_t i = 0; i < line->field_count; i++) {
		json_object(json, NULL);
		json_text(json, "name", line->fields[i].name);
		json_text(json, "type", line->fields[i].type);
		json_unsigned(json, "offset", line->fields[i].offset);
		json_unsigned(json, "size", line->fields[i].size);
		json_end(json);
	}
	json_end(json);
	json_array(json, "accesses");
	for (size_t i = 0; i < line->access_count; i++)
		write_access(json, &line->accesses[i], has_levels);
	json_end(json);
	json_end(json);
}

void sharing_json_append(struct buffer *out, const struct accesses *accesses, const struct sharing *sharing)
{
	struct json json = accesses_json_document(out, &accesses->summary);

	json_unsigned(&json, "line_size", sharing->line_size);
	json_unsigned(&json, "undecided_lines", sharing->undecided);
	json_array(&json, "lines");
	vector_for_each(line, &sharing->lines)
		write_line(&json, line, accesses->summary.has_levels);
	json_finish(&json);
}
