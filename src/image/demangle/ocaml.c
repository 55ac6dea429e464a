/*
 * ocamlopt writes "caml", the module, "__" or since 5.1 ".", the name with "$xx" for its signs, and a number.
 */
#include <ctype.h>

#include "base/text.h"
#include "image/demangle/schemes.h"

/* The byte that `at` stands for, or 0 if it is no escape. */
static char escaped(const char *at)
{
	if (at[0] != '$' || !isxdigit((uint8_t)at[1]) || !isxdigit((uint8_t)at[2]))
		return 0;
	return (char)strtoul((const char[]){ at[1], at[2], 0 }, NULL, 16);
}

bool demangle_ocaml(const char *name, struct buffer *out)
{
	/* The runtime's C functions start with "caml_", and those of bindings have no module. */
	if (!text_starts_with(name, "caml") || name[4] < 'A' || name[4] > 'Z' ||
	    (!strstr(name, "__") && !strchr(name, '.')))
		return false;
	for (const char *at = name + strlen("caml"); *at;) {
		if (text_starts_with(at, "__")) {
			buffer_char(out, '.');
			at += 2;
		} else if (escaped(at)) {
			buffer_char(out, escaped(at));
			at += 3;
		} else {
			buffer_char(out, *at++);
		}
	}
	return true;
}
