/* Splits an option's value into words as a shell would: blanks, quotes and backslashes, but no expansion. */
#pragma once

#include "base/error.h"

/* `*words` ends in NULL, and is one allocation for the caller to free, also after an error. */
MUST_USE struct error *shell_words_split(const char *text, char ***words);
