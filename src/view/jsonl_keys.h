/* Members of a JSON object that already has its first. Keys are the program's own words. */
#pragma once

#include "view/json.h"

static inline void jsonl_key(struct buffer *out, const char *key)
{
	size_t length = strlen(key);
	char *room = buffer_room(out, length + 6);

	if (room) {
		mempcpy(mempcpy(mempcpy(room, ", \"", 3), key, length), "\": ", 3);
		out->size += length + 6;
	}
}

/* Starts a line's object. */
static inline void jsonl_begin(struct buffer *out, const char *type)
{
	buffer_string(out, "{\"type\": \"");
	buffer_string(out, type);
	buffer_char(out, '"');
}

static inline void jsonl_end(struct buffer *out)
{
	buffer_string(out, "}\n");
}

static inline void jsonl_unsigned(struct buffer *out, const char *key, uint64_t value)
{
	jsonl_key(out, key);
	buffer_unsigned(out, value);
}

static inline void jsonl_signed(struct buffer *out, const char *key, int64_t value)
{
	jsonl_key(out, key);
	buffer_signed(out, value, 0);
}

static inline void jsonl_hex(struct buffer *out, const char *key, uint64_t value)
{
	jsonl_key(out, key);
	json_hex(out, value);
}

static inline void jsonl_bool(struct buffer *out, const char *key, bool value)
{
	jsonl_key(out, key);
	buffer_string(out, value ? "true" : "false");
}

/* Leaves the member out if `text` is NULL. */
static inline void jsonl_text(struct buffer *out, const char *key, const char *text)
{
	if (text) {
		jsonl_key(out, key);
		json_string(out, text);
	}
}

/* A string of two hex digits for each byte. */
static inline void jsonl_bytes(struct buffer *out, const char *key, const void *bytes, size_t size)
{
	jsonl_key(out, key);
	buffer_char(out, '"');
	buffer_hex_bytes(out, bytes, size);
	buffer_char(out, '"');
}

/* Starts an array, whose items each start with jsonl_item_start(). The caller closes it. */
static inline void jsonl_array(struct buffer *out, const char *key)
{
	jsonl_key(out, key);
	buffer_char(out, '[');
}

static inline void jsonl_item_start(struct buffer *out, size_t index, const char *start)
{
	if (index)
		buffer_string(out, ", ");
	buffer_string(out, start);
}
