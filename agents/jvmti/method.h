/*
 * Asks the JVM for the name, lines and inlined calls of one compiled method. Nothing is kept from one
 * compilation to the next, so classes may be unloaded or redefined in between.
 */
#pragma once

#include <jvmti.h>
#include <sonde/jit.h>

#include "jit/bytes.h"

/* Set `jvmti`; the rest starts zeroed. */
struct compilation {
	jvmtiEnv *jvmti;
	struct bytes methods; /* each that the code comes from */
	struct bytes lines, calls; /* of sonde/jit.h */
	struct bytes links; /* between the calls */
};

/*
 * Fills in what can be learned about `code`, whose address and size are set. That lasts as long as
 * `compilation`. `compile_info` is as the JVM gives it, and may be NULL.
 */
void compilation_describe(struct compilation *compilation, jmethodID method, const void *compile_info,
			  struct sonde_jit_code *code);

void compilation_free(struct compilation *compilation);
