#include "image/name_match.h"

#include <ctype.h>

#include "base/text.h"

static bool is_word_character(char character)
{
	return isalnum((uint8_t)character) || character == '_' || character == '$' ||
	       (uint8_t)character >= 0x80;
}

bool name_has_word(const char *name, const char *word)
{
	size_t length = strlen(word), depth = 0;

	for (const char *at = name; *at; at++) {
		if (!depth && (at == name || !(is_word_character(at[-1]) || at[-1] == '/')) &&
		    !strncmp(at, word, length) && strchr(" <([:", at[length]) &&
		    !text_starts_with(at + length, "::"))
			return true;
		if (*at == '<' || *at == '(')
			depth++;
		else if (depth && (*at == '>' || *at == ')'))
			depth--;
	}
	return false;
}

/* Compilers mark the parts and clones of a function, and linkers its version. Not any dot does: Go has
 * main.run. */
bool name_is_variant(const char *symbol, const char *name)
{
	static const char *const marks[] = { ".cold",	    ".part.",	     ".isra.",
					     ".constprop.", ".lto_priv.",    ".llvm.",
					     ".__uniq.",    ".specialized.", ".localalias" };

	if (!text_starts_with(symbol, name))
		return false;

	const char *rest = symbol + strlen(name);

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		if (text_starts_with(rest, marks[i]))
			return true;
	return !rest[0] || (rest[0] == '.' && isdigit((uint8_t)rest[1])) ||
	       (rest[0] == '@' && strcmp(rest, "@plt") != 0);
}

uint32_t name_remoteness(const char *name, const char *sought)
{
	if (strcasestr(name, sought))
		return 0;

	const char *scope = strrchr(name, ':');
	uint32_t distance =
		min_u64(text_distance(name, sought), text_distance(scope ? scope + 1 : name, sought));

	return distance <= 1 + strlen(sought) / 4 ? distance : UINT32_MAX;
}
