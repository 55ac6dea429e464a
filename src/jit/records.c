#include "jit/records.h"

#include "base/cursor.h"
#include "jit/arguments.h"
#include "jit/dump_format.h"
#include "jit/eh_frame.h"

/* Offsets in a record. */
enum {
	SIZE_AT = 4,
	TIME_AT = 8,
	PID_AT = 16,
	TID_AT = 20,
	LOAD_ID_AT = 48
};

void sonde_put_dump_header(struct bytes *out, uint64_t flags, const struct stamp *stamp)
{
	put_number(out, JITDUMP_MAGIC, 4);
	put_number(out, 1, 4); /* the version */
	put_number(out, JITDUMP_HEADER_SIZE, 4);
	put_number(out, HOST_MACHINE, 4);
	put_zeros(out, 4);
	put_number(out, stamp->pid, 4);
	put_number(out, stamp->time, 8);
	put_number(out, flags, 8);
}

static size_t begin_record(struct bytes *out, enum jitdump_type type)
{
	size_t start = out->size;

	put_number(out, type, 4);
	put_zeros(out, JITDUMP_PREFIX_SIZE - 4);
	return start;
}

static void end_record(struct bytes *out, size_t start, size_t following)
{
	patch_u32(out, start + SIZE_AT, out->size - start + following);
}

static void put_line(struct bytes *out, const struct sonde_jit_code *code, struct sonde_jit_line line)
{
	const uint64_t numbers[] = { htole64(code->address + line.offset),
				     htole64((uint64_t)line.column << 32 | line.line) };

	put_bytes(out, numbers, sizeof(numbers));
	put_string(out, line.file && *line.file ? line.file : "??");
}

/*
 * The first entry is at the code's start, which shows a reader that the addresses have no bias. The last is
 * at its end, since perf gives the last entry no code. Returns the number of entries.
 */
static uint32_t put_lines(struct bytes *out, const struct sonde_jit_code *code)
{
	const struct sonde_jit_line *lines = code->lines;
	uint32_t count = 1;

	if (lines[0].offset) {
		put_line(out, code, (struct sonde_jit_line){ .file = lines[0].file });
		count++;
	}
	for (size_t i = 0; i < code->line_count; i++) {
		if (line_end(code, i) == lines[i].offset)
			continue;
		put_line(out, code, lines[i]);
		count++;
	}
	put_line(out, code,
		 (struct sonde_jit_line){ code->code_size, .file = lines[code->line_count - 1].file });
	return count;
}

static void put_calls(struct bytes *out, const struct sonde_jit_code *code)
{
	size_t start = out->size;
	uint32_t current = 0;

	put_number(out, code->call_count, 4);
	for (size_t i = 0; i < code->call_count; i++) {
		put_number(out, code->calls[i].caller, 4);
		put_number(out, code->calls[i].line, 4);
		put_string(out, code->calls[i].name);
		put_string(out, code->calls[i].file);
	}
	for (size_t i = 0; i < code->line_count; i++) {
		if (code->lines[i].call == current || line_end(code, i) == code->lines[i].offset)
			continue;
		current = code->lines[i].call;
		put_number(out, code->lines[i].offset, 4);
		put_number(out, current, 4);
	}
	put_number(out, out->size - start, 4);
	put_number(out, JITDUMP_CALLS_VERSION, 4);
	put_bytes(out, JITDUMP_CALLS_MARK, JITDUMP_CALLS_MARK_SIZE);
}

static void put_debug_info(struct bytes *out, const struct sonde_jit_code *code)
{
	size_t start = begin_record(out, JITDUMP_DEBUG_INFO);

	put_number(out, code->address, 8);

	size_t count = out->size;

	put_zeros(out, 8);
	patch_u32(out, count, put_lines(out, code));
	if (code->call_count)
		put_calls(out, code);
	end_record(out, start, 0);
}

/* The header comes last, where perf looks for it, although the specification has it first. */
static int put_unwind_info(struct bytes *out, const struct sonde_jit_code *code)
{
	size_t start = begin_record(out, JITDUMP_UNWIND_INFO), sizes = out->size, header_size;

	put_zeros(out, 3 * sizeof(uint64_t));

	size_t tables = out->size;

	CHECK(sonde_put_eh_frame(out, code, sizeof(void *), &header_size));

	size_t size = out->size - tables;
	bool fits = eh_frame_distance(code) - code->code_size + size <= code->spare_size;

	patch_u32(out, sizes, size);
	patch_u32(out, sizes + 8, header_size);
	patch_u32(out, sizes + 16, fits ? size : 0);
	end_record(out, start, 0);
	return 0;
}

int sonde_put_load(struct bytes *out, const struct sonde_jit_code *code)
{
	if (code->line_count)
		put_debug_info(out, code);
	if (code->eh_frame_size)
		CHECK(put_unwind_info(out, code));

	size_t start = begin_record(out, JITDUMP_LOAD);

	put_zeros(out, 8);
	put_number(out, code->address, 8);
	put_number(out, code->address, 8);
	put_number(out, code->code_size, 8);
	put_zeros(out, 8);
	put_string(out, code->name && *code->name ? code->name : "[unnamed]");
	/* No padding: perf counts back from the record's end to find the code. */
	end_record(out, start, code->code_size);
	if (out->failed)
		return ENOMEM;
	return out->size > INT32_MAX - code->code_size ? SONDE_JIT_BAD_RANGE : 0;
}

void sonde_put_move(struct bytes *out, uint64_t id, uint64_t from, uint64_t to, uint64_t size)
{
	size_t start = begin_record(out, JITDUMP_MOVE);

	put_zeros(out, 8);
	put_number(out, to, 8);
	put_number(out, from, 8);
	put_number(out, to, 8);
	put_number(out, size, 8);
	put_number(out, id, 8);
	end_record(out, start, 0);
}

void sonde_put_close(struct bytes *out)
{
	end_record(out, begin_record(out, JITDUMP_CLOSE), 0);
}

static void patch_u64(struct bytes *out, size_t at, uint64_t value)
{
	patch_u32(out, at, value);
	patch_u32(out, at + 4, value >> 32);
}

void sonde_stamp_records(struct bytes *out, const struct stamp *stamp)
{
	const bool swapped = BYTE_ORDER == BIG_ENDIAN;

	for (size_t at = 0; at < out->size; at += load_u32(out->start + at + SIZE_AT, swapped)) {
		uint32_t type = load_u32(out->start + at, swapped);

		patch_u64(out, at + TIME_AT, stamp->time);
		if (type == JITDUMP_LOAD || type == JITDUMP_MOVE) {
			patch_u32(out, at + PID_AT, stamp->pid);
			patch_u32(out, at + TID_AT, stamp->tid);
		}
		if (type == JITDUMP_LOAD)
			patch_u64(out, at + LOAD_ID_AT, stamp->id);
	}
}
