#include "view/script/jit.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "format/jitdump.h"
#include "format/jitdump_calls.h"
#include "format/perf_map.h"
#include "view/script/jsonl.h"
#include "view/script/start.h"

enum {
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

static void write_json_lines(struct json *json, const struct jitdump_record *record)
{
	struct cursor entries = record->payload;
	struct jitdump_line line;

	json_array(json, "lines");
	for (uint64_t i = 0; i < record->line_count && jitdump_next_line(&entries, &line); i++) {
		json_object(json, NULL);
		json_hex(json, "address", line.address);
		json_text(json, "file", line.file);
		json_unsigned(json, "line", line.line);
		json_unsigned(json, "discriminator", line.discriminator);
		json_end(json);
	}
	json_end(json);
}

static void write_json_calls(struct json *json, struct cursor payload)
{
	struct jitdump_calls calls;
	struct jitdump_call call;
	struct jitdump_run run;

	jitdump_split_calls(&payload, &calls);
	json_array(json, "calls");
	while (jitdump_next_call(&calls, &call)) {
		json_object(json, NULL);
		json_unsigned(json, "caller", call.caller);
		json_text(json, "name", call.name);
		json_text(json, "file", call.file);
		json_unsigned(json, "line", call.line);
		json_end(json);
	}
	json_end(json);
	json_array(json, "runs");
	while (jitdump_next_run(&calls, &run)) {
		json_object(json, NULL);
		json_unsigned(json, "offset", run.offset);
		json_unsigned(json, "call", run.call);
		json_end(json);
	}
	json_end(json);
}

static void write_json(struct buffer *out, const struct jitdump_record *record, int32_t pid)
{
	bool known = record->type < ARRAY_SIZE(type_names);
	struct json json = jsonl_begin(out, known ? type_names[record->type] : "unknown");

	json_signed(&json, "pid", pid);
	json_unsigned(&json, "time", record->time);
	if (is_about_code(record)) {
		json_signed(&json, "tid", record->tid);
		json_hex(&json, "address", record->address);
		json_unsigned(&json, "size", record->size);
		json_unsigned(&json, "index", record->code_index);
	}
	if (record->type == JITDUMP_LOAD) {
		json_text(&json, "name", record->name);
		json_bytes(&json, "code", record->payload.at, record->payload.left);
	} else if (record->type == JITDUMP_MOVE) {
		json_hex(&json, "old_address", record->old_address);
	} else if (record->type == JITDUMP_DEBUG_INFO) {
		json_hex(&json, "address", record->address);
		write_json_lines(&json, record);
		write_json_calls(&json, record->payload);
	} else if (record->type == JITDUMP_UNWIND_INFO) {
		json_unsigned(&json, "header_size", record->eh_frame_header_size);
		json_unsigned(&json, "mapped_size", record->mapped_size);
		json_bytes(&json, "tables", record->payload.at, record->payload.left);
	} else if (!known) {
		json_unsigned(&json, "number", record->type);
		json_unsigned(&json, "size", record->record_size);
	}
	json_finish(&json);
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

static struct error *list_record(void *context, const struct jitdump_record *record)
{
	struct listing *listing = context;
	int32_t pid = is_about_code(record) ? record->pid : listing->dump.header.pid;

	if (listing->options->jsonl)
		write_json(&listing->out, record, pid);
	else
		write_text(&listing->out, record, pid, listing->options->nanoseconds);
	return buffer_spill(&listing->out, listing->fd);
}

static struct error *list_entry(void *context, const struct perf_map_entry *entry)
{
	struct listing *listing = context;
	struct buffer *out = &listing->out;

	if (listing->options->jsonl) {
		struct json json = jsonl_begin(out, type_names[JITDUMP_LOAD]);

		if (listing->map_pid >= 0)
			json_signed(&json, "pid", listing->map_pid);
		json_hex(&json, "address", entry->address);
		json_unsigned(&json, "size", entry->size);
		json_text_sized(&json, "name", entry->name, entry->name_length);
		json_finish(&json);
	} else {
		buffer_string(out, type_names[JITDUMP_LOAD]);
		write_range(out, entry->address, entry->size);
		text_append_sized(out, entry->name, entry->name_length);
		buffer_char(out, '\n');
	}
	return buffer_spill(&listing->out, listing->fd);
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
