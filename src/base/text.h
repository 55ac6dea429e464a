/* Names in a recording are arbitrary bytes. These helpers keep them harmless text. */
#pragma once

#include "base/buffer.h"

/* The length of the well-formed UTF-8 character at the start of `text`, or 0. `size` is at least 1. */
size_t utf8_character_size(const char *text, size_t size);

size_t text_harmless_wide_size_(const char *text, size_t size);

/* The size of the first character if it can be shown as it is, else 0. `size` is at least 1. */
static inline size_t text_harmless_size(const char *text, size_t size)
{
	uint8_t first = *text;

	return LIKELY(first < 0x80) ? first >= ' ' && first != 0x7f : text_harmless_wide_size_(text, size);
}

/*
 * Appends `size` bytes for a terminal or a line-based reader: control characters, marks that reorder
 * text, and bytes that are not UTF-8 become \xNN. Returns the number of characters appended.
 */
size_t text_append_sized(struct buffer *buffer, const char *text, size_t size);

static inline size_t text_append(struct buffer *buffer, const char *text)
{
	return text_append_sized(buffer, text, strlen(text));
}

/* What text_append() would return. */
size_t text_width(const char *text);

/* Like "%*s" with text_append(): a negative `width` aligns to the left. */
void text_append_padded(struct buffer *buffer, const char *text, int width);

enum {
	GROUPED_SIZE = 28
};

/* "1,234,567", written into `scratch`. */
const char *number_grouped(uint64_t value, char scratch[GROUPED_SIZE]);

/* The ending of a noun that follows the number. */
static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* The edit distance between two words; only their first 63 bytes count. */
unsigned text_distance(const char *a, const char *b);

/* Reads a whole string as a decimal number, or as hex after "0x". */
MUST_USE bool text_to_u64(const char *text, uint64_t *value);

/* Whether `length` bytes, which need not end in a NUL, are just `word`. */
static inline bool text_is_word(const char *bytes, size_t length, const char *word)
{
	return strlen(word) == length && !memcmp(word, bytes, length);
}

static inline bool text_starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

static inline bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && !strcmp(text + length - suffix_length, suffix);
}

bool text_passes_any_(const char *text, bool (*test)(const char *, const char *), const char *const *words);

static inline bool text_equal(const char *a, const char *b)
{
	return !strcmp(a, b);
}

/* Each takes any number of words after the text. */
#define text_is_any(text, ...) text_passes_any_(text, text_equal, (const char *const[]){ __VA_ARGS__, NULL })
#define text_starts_with_any(text, ...) \
	text_passes_any_(text, text_starts_with, (const char *const[]){ __VA_ARGS__, NULL })

/* What follows the last slash. */
static inline const char *path_last_part(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

/* What the kernel adds to the path of an unlinked file. */
#define PATH_DELETED " (deleted)"

static inline bool path_is_deleted(const char *path)
{
	return text_ends_with(path, PATH_DELETED);
}

static inline size_t path_length_undeleted(const char *path)
{
	return strlen(path) - (path_is_deleted(path) ? strlen(PATH_DELETED) : 0);
}

/* Whether the file is named as a shared library is: "libc.so.6", but not "bench.sort". */
static inline bool path_is_library(const char *path)
{
	for (const char *at = path_last_part(path); (at = strstr(at, ".so"));) {
		at += strlen(".so");
		if (*at < 'a' || *at > 'z')
			return true;
	}
	return false;
}

/* Like strcmp(), but accepts NULL, which comes last. */
static inline int text_compare(const char *a, const char *b)
{
	if (a == b)
		return 0;
	return a && b ? strcmp(a, b) : COMPARE(!a, !b);
}
