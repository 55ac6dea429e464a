/*
 * The Firefox Profiler's processed profile format, in version 48, which it upgrades as it loads. Each thread
 * has tables of its own, and a row for each sample. Each event of a thread is a track.
 */
#pragma once

#include "view/export/export.h"

/* The profile must list its samples. */
MUST_USE struct error *firefox_write(const struct export_input *input, struct stream *stream);
