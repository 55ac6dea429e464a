/*
 * A program that wants its text in huge pages copies it to anonymous memory at the same address. sonde's
 * recorder synthesizes records for such mappings while the process lives. For perf's recordings this infers
 * them where that is safe: a library can be unloaded and a JIT take its place, but a program stays until the
 * next exec.
 */
#pragma once

#include "timeline/space.h"

/* Whether `copy` is of whole huge pages over the program's code. If so, `*text` is the program's part. */
MUST_USE bool huge_text_find(const struct space *space, const struct mmap_record *copy, struct mapping *text);
