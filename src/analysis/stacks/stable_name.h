/*
 * A function's name without the parts that change from one build or run to the next:
 *
 *	parse.constprop.0, parse.cold               parse
 *	f(int) [clone .isra.0]                      f(int)
 *	app::run::h0123456789abcdef                 app::run
 *	runtime.memmove.abi0                        runtime.memmove
 *	List.map_123                                List.map
 *	JS:parse /build/7/a.js:3:14                 JS:parse a.js
 *	py::parse:/build/7/a.py                     py::parse:a.py
 *	App$$Lambda$14/0x00007f1c.run()             App$$Lambda.run()
 */
#pragma once

#include "base/buffer.h"
#include "profile/frame.h"

/* The result is in `scratch`, and lasts until that changes. */
const char *stable_name(const char *name, enum code_kind kind, struct buffer *scratch);
