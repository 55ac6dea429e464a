/* What a call leaves in registers. */
#pragma once

#include "analysis/types/views.h"

/* The registers of a call's results, a bit for each. The lowest has the first word. */
uint64_t call_result_registers(struct type_reader *reader, const struct flow_graph *graph,
			       const struct routine *caller, const struct flow_step *call);

/* What the first word of the result points to. */
struct meaning call_result(struct type_reader *reader, const struct routine *caller,
			   const struct flow_step *call);
