/* The colours of text on a terminal. */
#pragma once

#include "base/common.h"

#define COLOUR_PLAIN "\033[m"
#define COLOUR_BOLD "\033[1m"
#define COLOUR_FAINT "\033[2m"
#define COLOUR_RED "\033[31m"
#define COLOUR_GREEN "\033[32m"
#define COLOUR_YELLOW "\033[33m"
#define COLOUR_CYAN "\033[36m"

/* The shares from which a row is red and green, as in perf. */
#define HOT_PERCENT 5.0
#define WARM_PERCENT 0.5
