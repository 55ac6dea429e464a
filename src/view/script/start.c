#include "view/script/start.h"

#include <time.h>

#include "base/clock.h"
#include "base/text.h"

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 +-./:_"

enum {
	COMM_WIDTH = 16,
	ID_WIDTH = 5,
	MISC_WIDTH = 6
};

static void write_fraction(struct buffer *out, uint64_t time, bool nanoseconds)
{
	buffer_char(out, '.');
	buffer_unsigned_padded(out, nanoseconds ? time % SECOND : time % SECOND / 1000, nanoseconds ? 9 : 6,
			       '0');
}

void script_time(struct buffer *out, uint64_t time, bool nanoseconds)
{
	buffer_unsigned_padded(out, time / SECOND, 5, ' ');
	write_fraction(out, time, nanoseconds);
	buffer_string(out, ": ");
}

static void write_time_of_day(struct buffer *out, uint64_t wall_time, bool nanoseconds)
{
	time_t seconds = (time_t)(wall_time / SECOND);
	struct tm local;
	char text[64];

	if (localtime_r(&seconds, &local))
		buffer_append(out, text, strftime(text, sizeof(text), "%F %T", &local));
	write_fraction(out, wall_time, nanoseconds);
	buffer_char(out, ' ');
}

static void write_misc(struct buffer *out, const struct record *record)
{
	static const char *const modes[] = { "", "K", "U", "H", "G", "g", "", "" };
	bool switches = record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;
	bool maps = record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2;
	size_t start = out->size;

	buffer_string(out, modes[record_mode(record)]);
	if (maps && record->misc & PERF_RECORD_MISC_MMAP_DATA)
		buffer_char(out, 'M');
	if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC)
		buffer_char(out, 'E');
	if (switches && record->misc & PERF_RECORD_MISC_SWITCH_OUT)
		buffer_string(out, record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "Sp" : "S");
	buffer_repeat(out, ' ', MISC_WIDTH - (ptrdiff_t)(out->size - start));
}

/* Records that a tool made up have time 0, and keep it. */
static uint64_t shown_time(const struct script_writer *writer, uint64_t time)
{
	uint64_t base = 0;

	if (writer->context->options->time_base == TIME_SINCE_START)
		base = writer->context->start_time;
	else if (writer->context->options->time_base == TIME_SINCE_PREVIOUS)
		base = writer->previous_time ? writer->previous_time : time;
	return time - min_u64(base, time);
}

/* Most lines have the same name as the one before, which then need not be looked through again. */
static void write_comm(struct script_writer *writer, const struct line_start *start, int width)
{
	struct buffer *out = &writer->out;
	char scratch[TASK_NAME_SIZE];

	if (start->comm && start->comm == writer->plain_comm) {
		buffer_repeat(out, ' ', width - (ptrdiff_t)writer->plain_comm_length);
		buffer_append(out, start->comm, writer->plain_comm_length);
	} else {
		text_append_padded(out, task_name(start->comm, start->comm_tid, scratch), width);
		writer->plain_comm_length = start->comm ? strspn(start->comm, PLAIN_CHARACTERS) : 0;
		writer->plain_comm =
			start->comm && !start->comm[writer->plain_comm_length] ? start->comm : NULL;
	}
	buffer_char(out, ' ');
}

void script_line_start(struct script_writer *writer, const struct script_event *event,
		       const struct record *record, const struct line_start *start)
{
	struct buffer *out = &writer->out;
	bool nanoseconds = writer->context->options->nanoseconds;
	uint64_t fields = event->fields;

	if (fields & FIELD_COMM)
		write_comm(writer, start, event->with_stack && fields & FIELD_IP ? 0 : COMM_WIDTH);
	if (fields & FIELD_PID) {
		buffer_signed(out, start->pid, ID_WIDTH);
		buffer_char(out, fields & FIELD_TID ? '/' : ' ');
	}
	if (fields & FIELD_TID) {
		buffer_signed(out, start->tid, fields & FIELD_PID ? -ID_WIDTH : ID_WIDTH);
		buffer_char(out, ' ');
	}
	if (fields & FIELD_CPU) {
		buffer_string(out, start->cpu < 0 ? "[-" : "[");
		buffer_unsigned_padded(out, llabs(start->cpu), start->cpu < 0 ? 2 : 3, '0');
		buffer_string(out, "] ");
	}
	if (fields & FIELD_MISC)
		write_misc(out, record);
	if (fields & FIELD_TOD)
		write_time_of_day(out,
				  metadata_wall_time(engine_metadata(writer->context->engine), start->time),
				  nanoseconds);
	if (fields & FIELD_TIME)
		script_time(out, shown_time(writer, start->time), nanoseconds);
	if (start->time)
		writer->previous_time = start->time;
}
