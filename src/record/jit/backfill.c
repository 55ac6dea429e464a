#include "record/jit/backfill.h"

#include <unistd.h>

#include "base/clock.h"
#include "format/jitdump.h"

struct record_start {
	uint32_t type, size;
	uint64_t time;
	/* Only a LOAD record has these fields, and it ends in its code. */
	uint32_t pid, tid;
	uint64_t unused_address, address, code_size;
};

static void fill(struct jit_process *process, uint64_t address, char *code, size_t size)
{
	CLEANUP(buffer_free) struct buffer found = { 0 };

	if (jitdump_is_blank(code, size) &&
	    jit_process_read_code(process, address, size, clock_now(CLOCK_MONOTONIC), &found))
		memcpy(code, found.bytes, size);
}

void dump_backfill_fill(struct dump_backfill *backfill, int fd, uint64_t offset, char *bytes, size_t size)
{
	uint64_t end = offset + size;

	if (!offset)
		backfill->next_record = JITDUMP_HEADER_SIZE;
	while (backfill->process && backfill->next_record < end) {
		struct record_start record = { 0 };
		uint64_t at = backfill->next_record;

		if (at >= offset && end - at >= sizeof(record))
			memcpy(&record, bytes + (at - offset), sizeof(record));
		else if (pread(fd, &record, sizeof(record), (off_t)at) < (ssize_t)sizeof(record))
			return;
		if (record.size < JITDUMP_PREFIX_SIZE) {
			backfill->next_record = UINT64_MAX;
			return;
		}
		backfill->next_record += record.size;

		uint64_t code = backfill->next_record - record.code_size;

		/* A forked child's code is not in this process. */
		if (record.type == JITDUMP_LOAD && record.code_size < record.size && code >= offset &&
		    backfill->next_record <= end && (int32_t)record.pid == backfill->process->inner_pid)
			fill(backfill->process, record.address, bytes + (code - offset), record.code_size);
	}
}
