#include "view/script/jit.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "format/jitdump.h"
#include "format/jitdump_calls.h"
#include "format/perf_map.h"
#include "view/jsonl_keys.h"
#include "view/script/start.h"

enum {
	FLUSH_SIZE = 64 * 1024,
	SNIFF_SIZE = 4096
};

struct listing {
	const struct script_options *options;
	int fd;
	struct buffer out;
	struct jitdump_progress dump;
	int32_t map_pid; /* from the file's name, or -1 */
};

static const char *const type_names[] = { [JITDUMP_LOAD] = "jit_load",
					  [JITDUMP_MOVE] = "jit_move",
					  [JITDUMP_DEBUG_INFO] = "jit_debug_info",
					  [JITDUMP_CLOSE] = "jit_close",
					  [JITDUMP_UNWIND_INFO] = "jit_unwind_info" };

static bool is_about_code(const struct jitdump_record *record)
{
	return record->type == JITDUMP_LOAD || record->type == JITDUMP_MOVE;
}

static void write_json_lines(struct buffer *out, const struct jitdump_record *record)
{
	struct cursor entries = record->payload;
	struct jitdump_line line;

	jsonl_array(out, "lines");
	for (uint64_t i = 0; i < record->line_count && jitdump_next_line(&entries, &line); i++) {
		jsonl_item_start(out, i, "{\"address\": ");
		json_hex(out, line.address);
		jsonl_text(out, "file", line.file);
		jsonl_unsigned(out, "line", line.line);
		jsonl_unsigned(out, "discriminator", line.discriminator);
		buffer_char(out, '}');
	}
	buffer_char(out, ']');
}

static void write_json_calls(struct buffer *out, struct cursor payload)
{
	struct jitdump_calls calls;
	struct jitdump_call call;
	struct jitdump_run run;

	jitdump_split_calls(&payload, &calls);
	jsonl_array(out, "calls");
	for (size_t i = 0; jitdump_next_call(&calls, &call); i++) {
		jsonl_item_start(out, i, "{\"caller\": ");
		buffer_printf(out, "%u", call.caller);
		jsonl_text(out, "name", call.name);
		jsonl_text(out, "file", call.file);
		jsonl_unsigned(out, "line", call.line);
		buffer_char(out, '}');
	}
	buffer_char(out, ']');
	jsonl_array(out, "runs");
	for (size_t i = 0; jitdump_next_run(&calls, &run); i++) {
		jsonl_item_start(out, i, "{\"offset\": ");
		buffer_printf(out, "%u, \"call\": %u}", run.offset, run.call);
	}
	buffer_char(out, ']');
}

static void write_json(struct buffer *out, const struct jitdump_record *record, int32_t pid)
{
	bool known = record->type < ARRAY_SIZE(type_names);

	jsonl_begin(out, known ? type_names[record->type] : "unknown");
	jsonl_signed(out, "pid", pid);
	jsonl_unsigned(out, "time", record->time);
	if (is_about_code(record)) {
		jsonl_signed(out, "tid", record->tid);
		jsonl_hex(out, "address", record->address);
		jsonl_unsigned(out, "size", record->size);
		jsonl_unsigned(out, "index", record->code_index);
	}
	if (record->type == JITDUMP_LOAD) {
		jsonl_text(out, "name", record->name);
		jsonl_bytes(out, "code", record->payload.at, record->payload.left);
	} else if (record->type == JITDUMP_MOVE) {
		jsonl_hex(out, "old_address", record->old_address);
	} else if (record->type == JITDUMP_DEBUG_INFO) {
		jsonl_hex(out, "address", record->address);
		write_json_lines(out, record);
		write_json_calls(out, record->payload);
	} else if (record->type == JITDUMP_UNWIND_INFO) {
		jsonl_unsigned(out, "header_size", record->eh_frame_header_size);
		jsonl_unsigned(out, "mapped_size", record->mapped_size);
		jsonl_bytes(out, "tables", record->payload.at, record->payload.left);
	} else if (!known) {
		jsonl_unsigned(out, "number", record->type);
		jsonl_unsigned(out, "size", record->record_size);
	}
	jsonl_end(out);
}

static void write_text_lines(struct buffer *out, const struct jitdump_record *record)
{
	struct cursor entries = record->payload;
	struct jitdump_line line;

	buffer_printf(out, " 0x%" PRIx64, record->address);
	for (uint64_t i = 0; i < record->line_count && jitdump_next_line(&entries, &line); i++) {
		buffer_printf(out, "\n\t%16" PRIx64 " ", line.address);
		text_append(out, line.file);
		buffer_printf(out, ":%u", line.line);
	}
}

static void write_range(struct buffer *out, uint64_t address, uint64_t size)
{
	buffer_printf(out, " [0x%" PRIx64 "(0x%" PRIx64 ")] ", address, size);
}

static void write_text(struct buffer *out, const struct jitdump_record *record, int32_t pid, bool nanoseconds)
{
	buffer_printf(out, "%5d ", pid);
	script_time(out, record->time, nanoseconds);
	if (record->type < ARRAY_SIZE(type_names))
		buffer_string(out, type_names[record->type]);
	else
		buffer_printf(out, "unknown type %u, %u bytes", record->type, record->record_size);
	if (is_about_code(record))
		write_range(out, record->address, record->size);
	if (record->type == JITDUMP_LOAD)
		text_append(out, record->name);
	else if (record->type == JITDUMP_MOVE)
		buffer_printf(out, "from 0x%" PRIx64, record->old_address);
	else if (record->type == JITDUMP_DEBUG_INFO)
		write_text_lines(out, record);
	else if (record->type == JITDUMP_UNWIND_INFO)
		buffer_printf(out, " %zu bytes", record->payload.left);
	buffer_char(out, '\n');
}

static struct error *flush_if_full(struct listing *listing)
{
	return listing->out.size < FLUSH_SIZE ? NULL : buffer_flush(&listing->out, listing->fd);
}

static struct error *list_record(void *context, const struct jitdump_record *record)
{
	struct listing *listing = context;
	int32_t pid = is_about_code(record) ? record->pid : listing->dump.header.pid;

	if (listing->options->jsonl)
		write_json(&listing->out, record, pid);
	else
		write_text(&listing->out, record, pid, listing->options->nanoseconds);
	return flush_if_full(listing);
}

static struct error *list_entry(void *context, const struct perf_map_entry *entry)
{
	struct listing *listing = context;
	struct buffer *out = &listing->out;

	if (listing->options->jsonl) {
		jsonl_begin(out, type_names[JITDUMP_LOAD]);
		if (listing->map_pid >= 0)
			jsonl_signed(out, "pid", listing->map_pid);
		jsonl_hex(out, "address", entry->address);
		jsonl_unsigned(out, "size", entry->size);
		jsonl_key(out, "name");
		json_string_sized(out, entry->name, entry->name_length);
		jsonl_end(out);
	} else {
		buffer_string(out, type_names[JITDUMP_LOAD]);
		write_range(out, entry->address, entry->size);
		text_append_sized(out, entry->name, entry->name_length);
		buffer_char(out, '\n');
	}
	return flush_if_full(listing);
}

static int32_t pid_of_map(const char *path)
{
	const char *name = path_last_part(path);
	char *end;

	if (!text_starts_with(name, "perf-"))
		return -1;

	long pid = strtol(name + strlen("perf-"), &end, 10);

	return pid > 0 && pid <= INT32_MAX && !strcmp(end, ".map") ? (int32_t)pid : -1;
}

static struct error *list_file(struct listing *listing, int input, const char *path, struct notes *notes,
			       bool *listed)
{
	uint8_t start[SNIFF_SIZE];
	size_t size;

	TRY(file_read_at(input, path, start, sizeof(start), 0, &size));
	if (jitdump_has_magic(start, size))
		TRY(jitdump_read(input, path, &listing->dump, notes, list_record, listing));
	else if (perf_map_starts_here(start, size))
		TRY(perf_map_read(input, path, false, &(struct perf_map_progress){ 0 }, notes, list_entry,
				  listing));
	else
		return NULL;
	*listed = true;
	if (listing->dump.torn)
		notes_add(notes,
			  "%s: at offset %#" PRIx64 ": the file ends inside a record, which is left out",
			  path, listing->dump.offset);
	return buffer_flush(&listing->out, listing->fd);
}

struct error *script_list_jit(const char *path, const struct script_options *options, int fd,
			      struct notes *notes, bool *listed)
{
	struct listing listing = { options, fd, .map_pid = pid_of_map(path) };
	CLEANUP(file_close) int input = -1;
	struct error *error = strcmp(path, "-") != 0 ? file_open_regular(path, &input, NULL) : NULL;

	*listed = false;
	/* The reader of recordings takes more kinds of file, and has better words for a missing one. */
	error_destroy(error);
	if (input < 0)
		return NULL;
	error = list_file(&listing, input, path, notes, listed);
	buffer_free(&listing.out);
	return error;
}
