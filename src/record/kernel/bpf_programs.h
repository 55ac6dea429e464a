/* The BPF programs that were loaded before a recording began. The kernel announces only later ones. */
#pragma once

#include "format/encode.h"

/* Appends a KSYMBOL record for each compiled function. Without CAP_SYS_ADMIN there are none. */
void bpf_programs_encode(struct buffer *out, const struct record_stamp *stamp);
