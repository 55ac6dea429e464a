#include "cli/options/shell_words.h"

static const char blanks[] = " \t\n";

/* Copies one word to `*out` and moves both on. Returns false if a quote stays open. */
static bool copy_word(const char **text, char **out)
{
	const char *at = *text;
	char quote = 0;

	for (; *at && (quote || !strchr(blanks, *at)); at++) {
		if (*at == quote)
			quote = 0;
		else if (!quote && (*at == '\'' || *at == '"'))
			quote = *at;
		else if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\$`", at[1]))))
			*(*out)++ = *++at;
		else
			*(*out)++ = *at;
	}
	*(*out)++ = '\0';
	*text = at;
	return !quote;
}

struct error *shell_words_split(const char *text, char ***words)
{
	size_t length = strlen(text), slots = length / 2 + 2, count = 0;

	*words = calloc(1, slots * sizeof(char *) + length + 1);
	TRY_ALLOC(*words);

	char *out = (char *)(*words + slots);

	for (const char *at = text + strspn(text, blanks); *at; at += strspn(at, blanks)) {
		(*words)[count++] = out;
		if (!copy_word(&at, &out))
			return error_new(ERROR_USAGE, "a quote is not closed in: %s", text);
	}
	return NULL;
}
