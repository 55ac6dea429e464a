#include "format/record.h"

#include <sys/mman.h>

#include "base/text.h"

bool cursor_record(struct cursor *cursor, struct record *record)
{
	if (cursor->left < RECORD_HEADER_SIZE)
		return false;
	*record = record_at(cursor->at, cursor->swapped);
	return cursor_bytes(cursor, record->size < RECORD_HEADER_SIZE ? UINT64_MAX : record->size);
}

const char *record_type_name(uint32_t type)
{
	static const char *const kernel_names[] = { NULL,
						    "MMAP",
						    "LOST",
						    "COMM",
						    "EXIT",
						    "THROTTLE",
						    "UNTHROTTLE",
						    "FORK",
						    "READ",
						    "SAMPLE",
						    "MMAP2",
						    "AUX",
						    "ITRACE_START",
						    "LOST_SAMPLES",
						    "SWITCH",
						    "SWITCH_CPU_WIDE",
						    "NAMESPACES",
						    "KSYMBOL",
						    "BPF_EVENT",
						    "CGROUP",
						    "TEXT_POKE",
						    "AUX_OUTPUT_HW_ID",
						    "CALLCHAIN_DEFERRED" };
	static const char *const tool_names[] = { "ATTR",	   "EVENT_TYPE",      "TRACING_DATA",
						  "BUILD_ID",	   "FINISHED_ROUND",  "ID_INDEX",
						  "AUXTRACE_INFO", "AUXTRACE",	      "AUXTRACE_ERROR",
						  "THREAD_MAP",	   "CPU_MAP",	      "STAT_CONFIG",
						  "STAT",	   "STAT_ROUND",      "EVENT_UPDATE",
						  "TIME_CONV",	   "FEATURE",	      "COMPRESSED",
						  "FINISHED_INIT", "COMPRESSED2",     "BPF_METADATA",
						  "SCHEDSTAT_CPU", "SCHEDSTAT_DOMAIN" };

	if (type < ARRAY_SIZE(kernel_names))
		return kernel_names[type];
	type -= RECORD_FIRST_USER_TYPE;
	return type < ARRAY_SIZE(tool_names) ? tool_names[type] : NULL;
}

struct sample_id record_read_stamp(const struct record *record, const struct event *event)
{
	struct sample_id stamp = { .pid = -1, .tid = -1, .cpu = -1 };
	struct cursor body = record_body(record);
	size_t size = event ? (size_t)event->stamp_words * 8 : 0;

	if (!size || size > body.left || record->type >= RECORD_FIRST_USER_TYPE ||
	    record->type == PERF_RECORD_SAMPLE)
		return stamp;
	cursor_bytes(&body, body.left - size);
	stamp.fields =
		event->attr.sample_type & (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
					   PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER);
	if (stamp.fields & PERF_SAMPLE_TID) {
		stamp.pid = (int32_t)cursor_u32(&body);
		stamp.tid = (int32_t)cursor_u32(&body);
	}
	if (stamp.fields & PERF_SAMPLE_TIME)
		stamp.time = cursor_u64(&body);
	if (stamp.fields & PERF_SAMPLE_ID)
		stamp.id = cursor_u64(&body);
	if (stamp.fields & PERF_SAMPLE_STREAM_ID)
		stamp.stream_id = cursor_u64(&body);
	if (stamp.fields & PERF_SAMPLE_CPU) {
		stamp.cpu = (int32_t)cursor_u32(&body);
		cursor_u32(&body);
	}
	if (stamp.fields & PERF_SAMPLE_IDENTIFIER)
		stamp.id = cursor_u64(&body);
	return stamp;
}

static void read_mmap2_fields(const struct record *record, struct cursor *body, struct mmap_record *mmap)
{
	if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		const uint8_t *field = cursor_bytes(body, 4 + BUILD_ID_MAX);

		if (field)
			mmap->build_id = build_id_from(field + 4, field[0]);
	} else {
		mmap->has_inode = true;
		mmap->major = cursor_u32(body);
		mmap->minor = cursor_u32(body);
		mmap->inode = cursor_u64(body);
		mmap->generation = cursor_u64(body);
	}
	mmap->has_protection = true;
	mmap->protection = cursor_u32(body);
	mmap->flags = cursor_u32(body);
}

bool record_read_mmap(const struct record *record, struct mmap_record *mmap)
{
	struct cursor body = record_body(record);

	*mmap = (struct mmap_record){ 0 };
	mmap->pid = (int32_t)cursor_u32(&body);
	mmap->tid = (int32_t)cursor_u32(&body);
	mmap->address = cursor_u64(&body);
	mmap->length = cursor_u64(&body);
	mmap->offset = cursor_u64(&body);
	if (record->type == PERF_RECORD_MMAP2)
		read_mmap2_fields(record, &body, mmap);
	mmap->path = cursor_string(&body);
	/* Some writers leave the protection at 0, so the lack of the data flag counts too. */
	mmap->executable = mmap->protection ? mmap->protection & PROT_EXEC
					    : !(record->misc & PERF_RECORD_MISC_MMAP_DATA);
	return !body.overrun;
}

bool record_read_comm(const struct record *record, struct comm_record *comm)
{
	struct cursor body = record_body(record);

	comm->pid = (int32_t)cursor_u32(&body);
	comm->tid = (int32_t)cursor_u32(&body);
	comm->comm = cursor_string(&body);
	comm->exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
	return !body.overrun;
}

bool record_read_task(const struct record *record, struct task_record *task)
{
	struct cursor body = record_body(record);

	task->pid = (int32_t)cursor_u32(&body);
	task->parent_pid = (int32_t)cursor_u32(&body);
	task->tid = (int32_t)cursor_u32(&body);
	task->parent_tid = (int32_t)cursor_u32(&body);
	task->time = cursor_u64(&body);
	return !body.overrun;
}

bool record_read_ksymbol(const struct record *record, struct ksymbol_record *ksymbol)
{
	struct cursor body = record_body(record);

	ksymbol->address = cursor_u64(&body);
	ksymbol->length = cursor_u32(&body);
	ksymbol->kind = cursor_u16(&body);
	ksymbol->flags = cursor_u16(&body);
	ksymbol->name = cursor_string(&body);
	return !body.overrun;
}

bool record_read_lost(const struct record *record, struct lost_record *lost)
{
	struct cursor body = record_body(record);

	lost->id = record->type == PERF_RECORD_LOST ? cursor_u64(&body) : 0;
	lost->count = cursor_u64(&body);
	return !body.overrun;
}

bool record_read_build_id(const struct record *record, bool has_pid, struct build_id_record *entry)
{
	struct cursor body = record_body(record);

	*entry = (struct build_id_record){ has_pid ? (int32_t)cursor_u32(&body) : -1 };

	const uint8_t *field = cursor_bytes(&body, BUILD_ID_MAX + 4);

	if (field)
		entry->id = build_id_from(
			field, record->misc & RECORD_MISC_BUILD_ID_SIZE ? field[BUILD_ID_MAX] : BUILD_ID_MAX);
	entry->path = cursor_string(&body);
	return !body.overrun;
}

enum mapping_kind mapping_kind_of(const char *path)
{
	return text_starts_with(path, "//anon")	      ? MAPPING_ANONYMOUS
	       : !strcmp(path, "[heap]")	      ? MAPPING_HEAP
	       : text_starts_with(path, "[stack")     ? MAPPING_STACK
	       : !strcmp(path, "/dev/zero (deleted)") ? MAPPING_SHARED_ANONYMOUS
	       : text_starts_with(path, "/SYSV")      ? MAPPING_SEGMENT
						      : MAPPING_OTHER;
}
