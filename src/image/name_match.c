#include "image/name_match.h"

#include <ctype.h>

#include "base/text.h"

static bool is_word_character(char character)
{
	return isalnum((uint8_t)character) || character == '_' || character == '$' ||
	       (uint8_t)character >= 0x80;
}

/*
 * The brackets in the name of a C++ operator open and close nothing. Returns how many characters that spares.
 */
static size_t operator_length(const char *name, const char *at)
{
	if (!text_starts_with(at, "operator") || (at > name && is_word_character(at[-1])))
		return 0;

	const char *sign = at + strlen("operator");

	return sign - at +
	       (text_starts_with(sign, "()") || text_starts_with(sign, "[]") ? 2 : strspn(sign, "<>=-*"));
}

/* What follows the bracket that closes the one at `at`. */
static const char *skip_brackets(const char *at)
{
	size_t depth = 0;

	do {
		if (strchr("<([{", *at))
			depth++;
		else if (strchr(")]}", *at) || (*at == '>' && at[-1] != '-'))
			depth--;
	} while (*++at && depth);
	return at;
}

/*
 * Whether the name ends here but for arguments and marks, and is not the scope of another, such as a lambda.
 */
static bool ends_function(const char *at)
{
	if (!strchr(" <([:", *at))
		return false;
	while (*at && strchr("<([", *at))
		at = skip_brackets(at);
	at += text_starts_with(at, " const") ? strlen(" const") : 0;
	return *at != '.' && !text_starts_with(at, "::");
}

static bool has_word(const char *name, const char *word)
{
	size_t length = strlen(word);

	for (const char *at = name; *at;) {
		if ((at == name || !(is_word_character(at[-1]) || at[-1] == '/')) &&
		    !strncmp(at, word, length) && ends_function(at + length))
			return true;

		size_t spared = operator_length(name, at);
		bool is_list =
			*at == '<' || *at == '(' || (*at == '[' && at > name && is_word_character(at[-1]));

		at = is_list ? skip_brackets(at) : at + (spared ?: 1);
	}
	return false;
}

/* After " as " in Rust's "<Type as Trait>::method": the bracket that ends the trait. */
static const char *skip_trait(const char *at)
{
	while (*at && *at != '>')
		at = *at == '<' ? skip_brackets(at) : at + 1;
	return at;
}

bool name_make_generic(const char *name, char generic[NAME_GENERIC_SIZE])
{
	size_t size = 0;
	char closing = '\0'; /* of the brackets around a method's type, as Go and Rust write it */

	for (const char *at = name; *at;) {
		size_t kept = operator_length(name, at);

		if (kept) {
			at += kept;
		} else if (!closing && ((*at == '<' && at == name) ||
					(text_starts_with(at, "(*") && (at == name || at[-1] == '.')))) {
			closing = *at == '<' ? '>' : ')';
			at += *at == '<' ? 1 : 2;
		} else if (*at == closing) {
			closing = '\0';
			at++;
		} else if (closing == '>' && text_starts_with(at, " as ")) {
			at = skip_trait(at);
		} else if (text_starts_with(at, "::<") || text_starts_with(at, " <")) {
			at = skip_brackets(strchr(at, '<'));
		} else if (*at == '<' || (*at == '[' && at > name && is_word_character(at[-1]))) {
			at = skip_brackets(at);
		} else {
			kept = 1;
			at++;
		}
		if (size + kept >= NAME_GENERIC_SIZE)
			return false;
		memcpy(generic + size, at - kept, kept);
		size += kept;
	}
	generic[size] = '\0';
	return true;
}

/* Go's tracebacks write "[...]" for any instance, and short names "[]" or "<>". */
static bool names_instance(const char *word)
{
	for (const char *at = word; *at; at += operator_length(word, at) ?: 1)
		if (strchr("<[", *at) && !text_starts_with_any(at, "[...]", "[]", "<>"))
			return true;
	return false;
}

bool name_has_word(const char *name, const char *word)
{
	char generic[NAME_GENERIC_SIZE], generic_word[NAME_GENERIC_SIZE];

	if (has_word(name, word))
		return true;
	return strpbrk(name, "<[(") && !names_instance(word) && name_make_generic(name, generic) &&
	       name_make_generic(word, generic_word) && has_word(generic, generic_word);
}

/* Compilers mark the parts and clones of a function, and linkers its version. Not any dot does: Go has
 * main.run. */
bool name_is_variant(const char *symbol, const char *name)
{
	if (!text_starts_with(symbol, name))
		return false;

	const char *rest = symbol + strlen(name);

	return !rest[0] ||
	       text_starts_with_any(rest, ".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm.",
				    ".__uniq.", ".specialized.", ".localalias") ||
	       (rest[0] == '.' && isdigit((uint8_t)rest[1])) || (rest[0] == '@' && strcmp(rest, "@plt") != 0);
}

uint32_t name_distance(const char *name, const char *sought)
{
	if (strcasestr(name, sought))
		return 0;

	const char *scope = strrchr(name, ':');
	uint32_t distance =
		min_u64(text_distance(name, sought), text_distance(scope ? scope + 1 : name, sought));

	return distance <= 1 + strlen(sought) / 4 ? distance : UINT32_MAX;
}
