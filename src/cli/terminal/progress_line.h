/* One line on stderr that tells of work which has taken more than half a second, and is wiped at its end. */
#pragma once

#include "base/progress.h"

/* NULL unless stderr is a terminal with this process in its foreground. */
struct progress *progress_line_start(void);

/* Accepts NULL. */
void progress_line_finish(struct progress *progress);
