/* The fields of a sample, for view/inspect/dump.h. Each function ends its last line. */
#pragma once

#include "arch/arch.h"
#include "base/buffer.h"
#include "format/sample.h"

/* Continues the line that names the record's type. */
void dump_sample(struct buffer *out, const struct sample *sample, uint16_t misc, enum arch arch);

void dump_callchain(struct buffer *out, struct words callchain);
void dump_counters(struct buffer *out, const struct sample_counters *counters);
