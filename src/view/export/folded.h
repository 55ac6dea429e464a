/* Folded stacks, as flamegraph.pl, inferno and speedscope read them: "app;main;parse 120". */
#pragma once

#include "view/export/export.h"

MUST_USE struct error *folded_write(const struct export_input *input, struct stream *stream);
