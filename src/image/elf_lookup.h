/* Finds one symbol by name, as the loader does, without reading a whole table. */
#pragma once

#include "image/elf_file.h"

/*
 * Returns the value of a symbol that the file exports, or 0. A static program exports nothing, so its full
 * table stands in. A variable that the file only copies from a library is not its own, but is returned too.
 */
uint64_t elf_exported_value(struct elf_file *file, const char *name);

/* Calls `visit` with the name of each library that the file needs, until it returns true. */
bool elf_any_needed(struct elf_file *file, bool (*visit)(const char *name));
