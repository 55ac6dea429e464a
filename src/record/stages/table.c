/* The stages in the order in which records pass them. A new stage needs one line here. */
#include "record/stages/stage.h"

#define STAGES(STAGE)                                                                                 \
	STAGE(capture_stage)                                                                          \
	STAGE(calls_stage)                                                                            \
	STAGE(processes_stage)                                                                        \
	STAGE(dedup_stage)                                                                            \
	STAGE(gaps_stage)                                                                             \
	STAGE(text_moves_stage)                                                                       \
	STAGE(trigger_stage)                                                                          \
	STAGE(window_stage)                                                                           \
	STAGE(control_stage)                                                                          \
	STAGE(poll_stage)                                                                             \
	STAGE(heap_intake_stage)                                                                      \
	STAGE(managed_stage)                                                                          \
	STAGE(fault_stage)                                                                            \
	STAGE(cpu_audit_stage)                                                                        \
	STAGE(thread_counts_stage)                                                                    \
	STAGE(run_times_stage)                                                                        \
	STAGE(no_samples_stage)                                                                       \
	STAGE(jit_switches_stage)                                                                     \
	/* Each segment is a recording of its own to the stages behind this one. */                   \
	STAGE(segment_stage)                                                                          \
	STAGE(command_lines_stage)                                                                    \
	STAGE(binaries_stage)                                                                         \
	STAGE(breakpoints_stage)                                                                      \
	STAGE(mremap_stage)                                                                           \
	STAGE(physical_pages_stage)                                                                   \
	STAGE(jit_stage)                                                                              \
	STAGE(containers_stage)                                                                       \
	STAGE(kernel_stage)                                                                           \
	STAGE(mmap_ids_stage)                                                                         \
	/* The stages behind this one may run on its thread, and get samples as the file has them. */ \
	/* So they must take records, not observe them, and must leave the process model alone. */    \
	STAGE(unwind_stage)                                                                           \
	STAGE(growth_stage)                                                                           \
	STAGE(wall_stage)                                                                             \
	STAGE(off_cpu_stage)                                                                          \
	STAGE(heap_ledger_stage)                                                                      \
	STAGE(window_store_stage)                                                                     \
	STAGE(writer_stage)

#define DECLARE(name) extern const struct stage_ops name;
#define ENTRY(name) &(name),

STAGES(DECLARE)

const struct stage_ops *const stage_table[] = { STAGES(ENTRY) NULL };
