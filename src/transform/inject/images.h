/* Writes the images of a plan, in parallel, through libsonde-jit's ELF writer. */
#pragma once

#include "transform/inject/plan.h"

/* Makes `directory` if need be, and writes DIR/jitted-PID-INDEX.so for each image. Leaves notes in the
 * engine. */
MUST_USE struct error *inject_write_images(struct engine *engine, struct inject_plan *plan,
					   const char *directory);
