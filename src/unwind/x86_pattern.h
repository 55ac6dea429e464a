/* Matches byte sequences in a view of x86 code, of either width. */
#pragma once

#include "unwind/unwind.h"

/* Bytes of code, of which ANY matches all. */
struct pattern {
	size_t size;
	int16_t bytes[12];
};

#define ANY (-1)
#define ANY4 ANY, ANY, ANY, ANY
#define PATTERN(...)                                                  \
	{                                                             \
		sizeof((int16_t[]){ __VA_ARGS__ }) / sizeof(int16_t), \
		{                                                     \
			__VA_ARGS__                                   \
		}                                                     \
	}
#define PATTERNS(name, ...) static const struct pattern name[] = { __VA_ARGS__, { 0 } }

static inline bool matches(const struct code_view *view, size_t at, const struct pattern *pattern)
{
	if (at > view->size || pattern->size > view->size - at)
		return false;
	for (size_t i = 0; i < pattern->size; i++)
		if (pattern->bytes[i] != ANY && pattern->bytes[i] != view->bytes[at + i])
			return false;
	return true;
}

/* The size of the pattern that starts at `at`, or 0. */
static inline size_t starts(const struct code_view *view, size_t at, const struct pattern *patterns)
{
	for (; patterns->size; patterns++)
		if (matches(view, at, patterns))
			return patterns->size;
	return 0;
}

static inline bool ends(const struct code_view *view, size_t at, const struct pattern *patterns)
{
	for (; patterns->size; patterns++)
		if (matches(view, at - patterns->size, patterns))
			return true;
	return false;
}

/* Whether the place is within one of the patterns. */
static inline bool stands_in(const struct code_view *view, const struct pattern *patterns)
{
	for (size_t back = 0; back < ARRAY_SIZE(patterns->bytes); back++)
		if (starts(view, view->at - back, patterns) > back)
			return true;
	return false;
}

/* Where the first of the patterns starts, or the view's size. */
static inline size_t find(const struct code_view *view, const struct pattern *patterns)
{
	size_t at = 0;

	while (at < view->size && !starts(view, at, patterns))
		at++;
	return at;
}
