#include "image/demangle/ada.h"

#include "base/text.h"

#define DIGITS "0123456789"

enum {
	MAX_NAME_LENGTH = 1024
};

struct spelling {
	const char *encoded, *readable;
};

static const struct spelling operators[] = {
	{ "Oabs", "abs" }, { "Oadd", "+" },    { "Oand", "and" },    { "Oconcat", "&" }, { "Odivide", "/" },
	{ "Oeq", "=" },	   { "Oexpon", "**" }, { "Oge", ">=" },	     { "Ogt", ">" },	 { "Ole", "<=" },
	{ "Olt", "<" },	   { "Omod", "mod" },  { "Omultiply", "*" }, { "One", "/=" },	 { "Onot", "not" },
	{ "Oor", "or" },   { "Orem", "rem" },  { "Osubtract", "-" }, { "Oxor", "xor" },	 { 0 },
};

static const struct spelling stream_attributes[] = {
	{ "SI", "'Input" }, { "SO", "'Output" }, { "SR", "'Read" }, { "SW", "'Write" }, { 0 },
};

/* Subprograms that the compiler makes. Nothing after these is shown. */
static const struct spelling endings[] = {
	{ "DA", ".Adjust" },
	{ "DF", ".Finalize" },
	{ "___alignment", "'Alignment" },
	{ "___assign", ".\":=\"" },
	{ "___elabb", "'Elab_Body" },
	{ "___elabs", "'Elab_Spec" },
	{ "___size", "'Size" },
	{ 0 },
};

bool demangle_may_be_ada(const char *name)
{
	return text_starts_with(name, "_ada_") || (name[0] >= 'a' && name[0] <= 'z' && strstr(name, "__"));
}

static bool skip(const char **at, const char *text)
{
	bool found = text_starts_with(*at, text);

	*at += found ? strlen(text) : 0;
	return found;
}

static const char *take_spelling(const char **at, const struct spelling *table)
{
	while (table->encoded && !skip(at, table->encoded))
		table++;
	return table->readable;
}

static bool is_word_character(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9');
}

static bool take_identifier(const char **at, struct buffer *out)
{
	const char *start = *at, *symbol = take_spelling(at, operators);

	if (symbol) {
		buffer_printf(out, "\"%s\"", symbol);
		return true;
	}
	if (*start < 'a' || *start > 'z')
		return false;
	while (is_word_character((*at)[**at == '_']))
		++*at;
	buffer_append(out, start, *at - start);
	return true;
}

/* The letters say in which package bodies the subprogram is declared. */
static void skip_nesting(const char **at)
{
	if (skip(at, "X"))
		*at += strspn(*at, "bn");
}

/* Whether the rest only says which of several subprograms of one name this is. */
static bool is_variant(const char *at)
{
	if (skip(&at, "_B") || skip(&at, "_E"))
		return !strcmp(at + strspn(at, DIGITS), "s");
	if (text_starts_with(at, "__"))
		for (at++; *at == '_' && strspn(at + 1, DIGITS);)
			at += 1 + strspn(at + 1, DIGITS);
	skip_nesting(&at);
	return !*at;
}

static bool take_name(const char *at, struct buffer *out)
{
	for (skip(&at, "_ada_"); take_identifier(&at, out); buffer_char(out, '.')) {
		/* A task's body, and the two halves of a protected subprogram. */
		if (!strcmp(at, "TKB") || !strcmp(at, "P") || !strcmp(at, "N"))
			return true;
		if (skip(&at, "TK__"))
			continue;
		skip_nesting(&at);

		const char *attribute = take_spelling(&at, stream_attributes),
			   *ending = take_spelling(&at, endings);

		if (attribute && *at && *at != '_')
			break;
		buffer_printf(out, "%s%s", attribute ? attribute : "", ending ? ending : "");
		if (ending || is_variant(at))
			return true;
		if (!skip(&at, "__"))
			break;
	}
	return false;
}

bool demangle_ada(const char *name, struct buffer *out)
{
	/* What follows is the number of a nested subprogram, the mark of a clone, a version or "@plt". */
	size_t length = strcspn(name, ".@");
	char bare[MAX_NAME_LENGTH];

	if (!demangle_may_be_ada(name) || length >= sizeof(bare))
		return false;
	memcpy(bare, name, length);
	bare[length] = '\0';

	size_t start = out->size;

	if (!take_name(bare, out)) {
		out->size = start;
		return false;
	}
	buffer_string(out, text_ends_with(name, "@plt") ? "@plt" : "");
	return true;
}
