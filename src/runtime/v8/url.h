/* The URLs by which modules and source maps name files. */
#pragma once

#include "base/buffer.h"

/* Turns a file: URL into its path, and leaves any other name as it is. */
void url_to_path(struct buffer *name);

/* Replaces each %XX from `start` on by its byte. */
void url_decode(struct buffer *text, size_t start);

/* Appends the name that `reference` stands for in the file `base`, without "." and "..". */
void url_resolve(const char *base, const char *reference, struct buffer *out);

/* Appends the contents of a data: URL. Returns false for a damaged one. */
bool url_append_data(const char *url, struct buffer *out);

/* Returns -1 for what is no digit. */
int base64_digit(char character);
