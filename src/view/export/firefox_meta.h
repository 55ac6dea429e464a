/* What all tracks of a profile for the Firefox Profiler share. */
#pragma once

#include "view/export/export.h"
#include "view/json.h"

/* In the order of the profile's categories, which the kinds of code begin. */
enum {
	FIREFOX_RUNNABLE = 5,
	FIREFOX_BLOCKED
};

/* In milliseconds, which the format has for all times. */
void firefox_put_millionths(struct json *json, const char *key, uint64_t value);

/* Adds a member of `libs`. */
void firefox_put_lib(struct json *json, const struct export_input *input, const struct object *object);

/* `start` is the time in the recording from which all others count, or 0. */
void firefox_put_meta(struct json *json, const struct export_input *input, const char *title, uint64_t start);
