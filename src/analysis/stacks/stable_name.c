#include "analysis/stacks/stable_name.h"

#include "base/text.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"

static bool starts_compiler_suffix(const char *text)
{
	static const char *const suffixes[] = { ".cold",	".constprop", ".isra",	     ".part",
						".lto_priv",	".llvm",      ".__uniq",     ".localalias",
						".specialized", ".abi0",      ".abiinternal" };

	for (size_t i = 0; *text == '.' && i < ARRAY_SIZE(suffixes); i++)
		if (text_starts_with(text, suffixes[i]) && strchr(".", text[strlen(suffixes[i])]))
			return true;
	return text_starts_with(text, " [clone .") || text_starts_with(text, " (.llvm.") ||
	       (text_starts_with(text, "::h") && strspn(text + 3, HEX_DIGITS) == 16 &&
		strchr(". ", text[19]));
}

/* The length of what is to be left out at `at`. */
static size_t unstable_in_jit(const char *name, const char *at)
{
	size_t before = at - name;

	if (before >= strlen("$$Lambda") && text_starts_with(at - strlen("$$Lambda"), "$$Lambda")) {
		size_t length = *at == '$' ? 1 + strspn(at + 1, DIGITS) : 0;

		if (at[length] && text_starts_with(at + length + 1, "0x"))
			length += 3 + strspn(at + length + 3, HEX_DIGITS);
		return length;
	}
	if (before && strchr(" :", at[-1]) && (*at == '/' || text_starts_with(at, "file:///")))
		return strrchr(at, '/') + 1 - at;

	/* Only its line and column tell one function without a name from the next. */
	size_t line = *at == ':' ? strspn(at + 1, DIGITS) : 0;
	size_t column = line && at[1 + line] == ':' ? strspn(at + 2 + line, DIGITS) : 0;

	return column && !at[2 + line + column] && !strstr(name, ": ") ? 2 + line + column : 0;
}

/* OCaml numbers the functions of a module, as in "List.map_123". */
static const char *ocaml_stamp(const char *name)
{
	const char *mark = strrchr(name, '_'), *dot = strchr(name, '.');

	return name[0] >= 'A' && name[0] <= 'Z' && mark && dot && dot < mark && mark[1] &&
			       !mark[1 + strspn(mark + 1, DIGITS)]
		       ? mark
		       : NULL;
}

const char *stable_name(const char *name, enum code_kind kind, struct buffer *scratch)
{
	const char *stamp = kind == CODE_NATIVE ? ocaml_stamp(name) : NULL;

	scratch->size = 0;
	for (const char *at = name; *at && at != stamp; at++) {
		if (kind == CODE_JIT || kind == CODE_INTERPRETED)
			at += unstable_in_jit(name, at);
		else if (at > name && starts_compiler_suffix(at))
			break;
		if (!*at)
			break;
		buffer_char(scratch, *at);
	}
	return buffer_text(scratch);
}
