#include "record/waits/marks.h"

static enum mark_kind kind_of_switch(uint16_t misc)
{
	if (!(misc & PERF_RECORD_MISC_SWITCH_OUT))
		return MARK_RUNS;
	return misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? MARK_PREEMPTED : MARK_BLOCKS;
}

static bool mark_of_sideband(struct sideband sideband, struct mark *mark)
{
	*mark = (struct mark){ sideband.time, sideband.pid, sideband.tid, sideband.parent_tid };
	switch (sideband.kind) {
	case SIDEBAND_FORK:
	case SIDEBAND_NEW_THREAD:
		mark->kind = MARK_BIRTH;
		return !sideband.is_synthesized;
	case SIDEBAND_EXEC:
		mark->kind = MARK_EXEC;
		return true;
	case SIDEBAND_RENAME:
		mark->kind = MARK_RENAME;
		return true;
	case SIDEBAND_EXIT:
	case SIDEBAND_THREAD_EXIT:
		mark->kind = MARK_EXIT;
		return true;
	default:
		mark->kind = MARK_LOSS;
		return sideband.kind == SIDEBAND_LOST;
	}
}

/* The idle task has tid 0, and a thread that is as good as gone has -1. */
bool mark_of_record(const struct metadata *metadata, const struct record *record, struct mark *mark)
{
	if (record->type != PERF_RECORD_SWITCH && record->type != PERF_RECORD_SWITCH_CPU_WIDE)
		return mark_of_sideband(sideband_decode(metadata, record), mark) &&
		       (mark->tid > 0 || mark->kind == MARK_LOSS);

	struct sample_id stamp = record_read_stamp(record, metadata->events.items[0]);

	*mark = (struct mark){ stamp.time, stamp.pid, stamp.tid, 0, stamp.cpu, kind_of_switch(record->misc) };
	return stamp.tid > 0;
}
