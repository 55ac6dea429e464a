/* JSON values. Whatever bytes go in, what comes out is valid UTF-8 with no control character in it. */
#pragma once

#include "base/buffer.h"

/* Opens what `--format json` prints, up to its second key. docs/compatibility.md says when the number rises.
 */
#define JSON_DOCUMENT "{\"json_version\": 1, "

/* With its quotes. A byte that is not UTF-8 becomes U+FFFD. */
void json_string_sized(struct buffer *out, const char *text, size_t size);

static inline void json_string(struct buffer *out, const char *text)
{
	json_string_sized(out, text, strlen(text));
}

/* "0x…" with its quotes: JSON's numbers cannot hold every address. */
static inline void json_hex(struct buffer *out, uint64_t value)
{
	buffer_string(out, "\"0x");
	buffer_hex(out, value);
	buffer_char(out, '"');
}
