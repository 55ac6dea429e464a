#include "view/memory/words.h"

#include <inttypes.h>

#include "base/text.h"

enum {
	MAX_COLUMNS = 32,
	MAX_COLUMN_WIDTH = 60 /* a longer cell pushes its own row out of line, and no other */
};

static const struct {
	const char *json, *text;
} doubts[DOUBT_COUNT] = {
	[DOUBT_NO_MEMORY] = { "no-memory-operand", "touched no memory" },
	[DOUBT_BRANCH_TARGET] = { "branch-target", "stood at a branch target or after a call" },
	[DOUBT_OVERWRITTEN] = { "register-overwritten", "had overwritten their address register" },
	[DOUBT_UNSUPPORTED] = { "unsupported-instruction", "followed an instruction that is not decoded" },
	[DOUBT_NO_CODE] = { "no-code", "were in code whose bytes are not known" },
	[DOUBT_NO_REGISTERS] = { "no-registers", "lacked registers" },
	[DOUBT_KERNEL] = { "kernel", "were in the kernel" },
	[DOUBT_NO_ADDRESS] = { "no-address", "came without an address" },
};

const char *access_kind_word(uint8_t flags)
{
	static const char *const words[] = { "access", "read", "write", "read+write" };

	return flags & ACCESS_ATOMIC ? "atomic" : words[flags & (ACCESS_READ | ACCESS_WRITE)];
}

void area_text(struct buffer *out, const struct data_area *area)
{
	if (area->kind == AREA_ANONYMOUS) {
		buffer_printf(out, "[anon] heap or mmap at 0x%" PRIx64, area->origin);
	} else if (area->is_nameless) {
		buffer_string(out, "[shared anon]");
	} else {
		text_append(out, area->kind == AREA_GLOBAL ? path_last_part(area->name) : area->name);
	}
	if (area->tid >= 0)
		buffer_printf(out, " of thread %d", area->tid);
	else if (area->pid >= 0)
		buffer_printf(out, " of process %d", area->pid);
}

void source_line_text(struct buffer *out, const struct frame_site *site)
{
	if (!site->file)
		return;
	text_append(out, path_last_part(site->file));
	buffer_printf(out, ":%u", site->line);
}

void accesses_heading(struct buffer *out, const struct accesses *accesses)
{
	static const char *const sources[] = { "hardware sampling of loads and stores", "watchpoints",
					       "decoded timer samples", "page faults" };

	bool is_incidental = accesses->source == SOURCE_HARDWARE && !accesses->has_levels;

	buffer_printf(out, "# Source: %s\n# Samples: %" PRIu64 ", of which %" PRIu64 " have an address\n",
		      is_incidental ? "hardware samples with an address, but no level or HITM"
				    : sources[accesses->source],
		      accesses->samples, accesses->count);
	for (size_t doubt = 0; doubt < DOUBT_COUNT; doubt++)
		if (accesses->dropped[doubt])
			buffer_printf(out, "# %8" PRIu64 " %s\n", accesses->dropped[doubt],
				      doubts[doubt].text);
}

struct json accesses_json_document(struct buffer *out, const struct accesses *accesses)
{
	struct json json = json_document(out, NULL);

	json_text(&json, "source", access_source_name(accesses->source));
	json_unsigned(&json, "samples", accesses->samples);
	json_unsigned(&json, "addressed", accesses->count);
	json_object(&json, "dropped");
	for (size_t doubt = 0; doubt < DOUBT_COUNT; doubt++)
		json_nonzero(&json, doubts[doubt].json, accesses->dropped[doubt]);
	json_end(&json);
	return json;
}

void function_json(struct json *json, const struct frame *frame)
{
	json_text(json, "symbol", frame->site.symbol ? frame->function : UNKNOWN_NAME);
	if (frame_is_nameless(frame))
		json_hex(json, "function_start", frame->symbol_start);
}

void area_json(struct json *json, const struct data_area *area)
{
	json_text(json, "object", area->name);
	json_text(json, "kind", area_kind_name(area->kind));
	if (area->kind == AREA_FILE)
		json_bool(json, "shared", area->is_shared);
	if (area->kind == AREA_ANONYMOUS)
		json_hex(json, "start", area->origin);
	if (area->pid >= 0)
		json_signed(json, "owner_pid", area->pid);
	if (area->tid >= 0)
		json_signed(json, "owner_tid", area->tid);
}

void latency_json(struct json *json, const struct latency *latency)
{
	if (!latency->samples)
		return;
	json_object(json, "latency");
	json_unsigned(json, "samples", latency->samples);
	json_unsigned(json, "total", latency->total);
	json_unsigned(json, "min", latency->min);
	json_unsigned(json, "max", latency->max);
	json_end(json);
}

void grid_cell(struct grid *grid, const char *text)
{
	text_append(&grid->cells, text);
	grid_end_cell(grid);
}

void grid_flush(struct grid *grid, const char *first_margin, const char *margin, struct buffer *out)
{
	const char *start = grid->cells.bytes,
		   *end = grid->cells.failed || !start ? start : start + grid->cells.size;
	size_t widths[MAX_COLUMNS] = { 0 }, index = 0;

	for (const char *cell = start; cell < end; cell += strlen(cell) + 1, index++)
		widths[index % grid->columns] =
			max_u64(widths[index % grid->columns], min_u64(text_width(cell), MAX_COLUMN_WIDTH));
	index = 0;
	for (const char *cell = start; cell < end; cell += strlen(cell) + 1, index++) {
		size_t column = index % grid->columns;

		buffer_string(out, column ? "  " : index ? margin : first_margin);
		text_append_padded(out, cell,
				   grid->right_aligned >> column & 1 ? (int)widths[column]
								     : -(int)widths[column]);
		if (column + 1 < grid->columns)
			continue;
		while (out->size && out->bytes[out->size - 1] == ' ')
			out->size--;
		buffer_char(out, '\n');
	}
	out->failed |= grid->cells.failed;
	buffer_free(&grid->cells);
}
