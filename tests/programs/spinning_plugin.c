/* A library with one function, named by -DWORK=NAME. */
#include "cpu_time.h"

SPINNER(WORK)
