/* Walks one thread of CPython: its states, their frames, and the names of those. */
#pragma once

#include "runtime/walk.h"

bool python_walk(struct runtime_walk *walk);
