/* Which symbols a name that a user typed can mean. */
#pragma once

#include "base/common.h"

/* Whether `word` is `name`, or names the same function without its scope, arguments or a runtime's marks. */
bool name_has_word(const char *name, const char *word);

/* Whether `symbol` is `name`, or one of its parts, clones or versions. */
bool name_is_variant(const char *symbol, const char *name);

/* 0 for a name that holds the one sought; UINT32_MAX for one that is nothing like it. */
uint32_t name_remoteness(const char *name, const char *sought);
