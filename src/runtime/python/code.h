/*
 * Gives frames the names and lines of their code objects.
 *
 * CPython frees code and reuses its address at once, and the addresses of its strings and line table with it.
 * So no address says which code this is, and each walk reads it all again: in one system call the code
 * objects, and in another their strings and the starts of their tables.
 */
#pragma once

#include "runtime/walk.h"

/* Adds the frames in PYTHON_SCRATCH_FRAMES to the walk. Returns false if one has no valid code. */
bool python_add_frames(struct runtime_walk *walk);
