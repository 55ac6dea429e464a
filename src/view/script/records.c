#include "view/script/records.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/text.h"
#include "view/sample_words.h"
#include "view/script/start.h"

static bool is_asked_for(const struct shown_records *shown, uint32_t type)
{
	switch (type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return shown->mmaps;
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return shown->tasks;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return shown->switches;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		return shown->lost;
	case PERF_RECORD_NAMESPACES:
		return shown->namespaces;
	case PERF_RECORD_CGROUP:
		return shown->cgroups;
	case PERF_RECORD_KSYMBOL:
	case PERF_RECORD_BPF_EVENT:
		return shown->bpf;
	case PERF_RECORD_TEXT_POKE:
		return shown->text_pokes;
	case RECORD_FINISHED_ROUND:
		return shown->rounds;
	default:
		return false;
	}
}

bool script_shows_record(const struct script_context *context, const struct item *item)
{
	if (!is_asked_for(&context->options->shown, item->record.type))
		return false;

	struct sample_id stamp = record_read_stamp(&item->record, item->event);

	return stamp.cpu < 0 || spans_admit(&engine_filter(context->engine)->numbers[FILTER_CPUS], stamp.cpu);
}

static void write_mmap(struct buffer *out, const struct record *record)
{
	struct mmap_record mmap;
	char text[BUILD_ID_TEXT_SIZE];

	if (!record_read_mmap(record, &mmap))
		return;
	buffer_printf(out, " %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64, mmap.pid, mmap.tid,
		      mmap.address, mmap.length, mmap.offset);
	if (mmap.has_inode)
		buffer_printf(out, " %02x:%02x %" PRIu64 " %" PRIu64, mmap.major, mmap.minor, mmap.inode,
			      mmap.generation);
	else if (mmap.has_protection)
		buffer_printf(out, " <%s>", build_id_format(&mmap.build_id, text));
	if (mmap.has_protection)
		buffer_printf(out, "]: %s%c ", protection_text(mmap.protection),
			      mmap.flags & MAP_SHARED ? 's' : 'p');
	else
		buffer_string(out, mmap.executable ? "]: x " : "]: r ");
	text_append(out, mmap.path);
}

static void write_comm(struct buffer *out, const struct record *record)
{
	struct comm_record comm;

	if (!record_read_comm(record, &comm))
		return;
	buffer_string(out, comm.exec ? " exec: " : ": ");
	text_append(out, comm.comm);
	buffer_printf(out, ":%d/%d", comm.pid, comm.tid);
}

static void write_switch(struct buffer *out, const struct record *record)
{
	struct cursor body = record_body(record);
	bool leaves = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
	bool preempted = leaves && record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;

	buffer_string(out, preempted ? " OUT preempt" : leaves ? " OUT        " : " IN         ");
	if (record->type == PERF_RECORD_SWITCH)
		return;
	buffer_string(out, leaves ? "  next pid/tid: " : "  prev pid/tid: ");
	buffer_signed(out, (int32_t)cursor_u32(&body), 5);
	buffer_char(out, '/');
	buffer_signed(out, (int32_t)cursor_u32(&body), -5);
}

static void write_namespaces(struct buffer *out, struct cursor body)
{
	int32_t pid = (int32_t)cursor_u32(&body), tid = (int32_t)cursor_u32(&body);
	uint64_t count = cursor_u64(&body);

	buffer_printf(out, " %d/%d - nr_namespaces: %" PRIu64 "\n\t\t[", pid, tid, count);
	for (uint64_t i = 0; i < count && body.left >= 16; i++) {
		uint64_t device = cursor_u64(&body), inode = cursor_u64(&body);

		if (i)
			buffer_string(out, i % 4 ? ", " : ", \n\t\t ");
		buffer_printf(out, "%" PRIu64 "/%s: %" PRIu64 "/%#" PRIx64, i, namespace_name(i), device,
			      inode);
	}
	buffer_char(out, ']');
}

static void write_ksymbol(struct buffer *out, const struct record *record)
{
	struct ksymbol_record symbol;

	if (!record_read_ksymbol(record, &symbol))
		return;
	buffer_printf(out, " addr %" PRIx64 " len %u type %u flags 0x%x name ", symbol.address, symbol.length,
		      symbol.kind, symbol.flags);
	text_append(out, symbol.name);
}

static void write_bpf_event(struct buffer *out, struct cursor body)
{
	unsigned kind = cursor_u16(&body), flags = cursor_u16(&body), id = cursor_u32(&body);

	buffer_printf(out, " type %u, flags %u, id %u", kind, flags, id);
}

static void write_text_poke(struct buffer *out, struct cursor body)
{
	uint64_t address = cursor_u64(&body);
	unsigned old_size = cursor_u16(&body), new_size = cursor_u16(&body);

	buffer_printf(out, " %" PRIx64 " old len %u new len %u", address, old_size, new_size);
}

void script_record_details(struct buffer *out, const struct record *record)
{
	struct cursor body = record_body(record);
	struct task_record task;
	struct lost_record lost;

	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		write_mmap(out, record);
		break;
	case PERF_RECORD_COMM:
		write_comm(out, record);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		if (record_read_task(record, &task))
			buffer_printf(out, "(%d:%d):(%d:%d)", task.pid, task.tid, task.parent_pid,
				      task.parent_tid);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		write_switch(out, record);
		break;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		if (record_read_lost(record, &lost))
			buffer_printf(out, " lost %" PRIu64, lost.count);
		break;
	case PERF_RECORD_NAMESPACES:
		write_namespaces(out, body);
		break;
	case PERF_RECORD_CGROUP:
		buffer_printf(out, " cgroup: %" PRIu64 " ", cursor_u64(&body));
		text_append(out, cursor_string(&body));
		break;
	case PERF_RECORD_KSYMBOL:
		write_ksymbol(out, record);
		break;
	case PERF_RECORD_BPF_EVENT:
		write_bpf_event(out, body);
		break;
	case PERF_RECORD_TEXT_POKE:
		write_text_poke(out, body);
		break;
	default:
		break;
	}
}

/* The thread that a record is about, which need not be the one that wrote it. */
static void find_subject(const struct record *record, int32_t *pid, int32_t *tid)
{
	struct cursor body = record_body(record);
	bool has_parent = record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT;

	if (!has_parent && record->type != PERF_RECORD_MMAP && record->type != PERF_RECORD_MMAP2 &&
	    record->type != PERF_RECORD_COMM && record->type != PERF_RECORD_NAMESPACES)
		return;
	*pid = (int32_t)cursor_u32(&body);
	cursor_bytes(&body, has_parent ? sizeof(int32_t) : 0);
	*tid = (int32_t)cursor_u32(&body);
}

static void write_start(struct script_writer *writer, const struct item *item)
{
	struct sample_id stamp = record_read_stamp(&item->record, item->event);
	int32_t pid = stamp.pid, tid = stamp.tid;

	find_subject(&item->record, &pid, &tid);

	const char *comm =
		timeline_task(engine_timeline(writer->context->engine), pid, tid, item->moment).comm;
	struct line_start start = { comm, tid, stamp.pid, stamp.tid, stamp.cpu, stamp.time };

	if (!stamp.fields)
		start = (struct line_start){ comm, tid, pid, tid };
	script_line_start(writer, &writer->context->events.items[item->event->index], &item->record, &start);
}

void script_record(struct script_writer *writer, const struct item *item)
{
	if (item->event)
		write_start(writer, item);
	buffer_string(&writer->out, "PERF_RECORD_");
	buffer_string(&writer->out, record_type_name(item->record.type));
	script_record_details(&writer->out, &item->record);
	buffer_char(&writer->out, '\n');
}
