#include "query/columns/task.h"

#include "base/clock.h"
#include "base/text.h"
#include "timeline/timeline.h"

enum {
	ID_WIDTH = 7,
	TIME_WIDTH = 12
};

static void extract_host(const struct column *column, struct cell_source *source, struct cell *cell)
{
	(void)column;
	*cell = (struct cell){ profile_host(source->profile, source->entry->context->host),
			       .is_known = true };
}

static void extract_comm(const struct column *column, struct cell_source *source, struct cell *cell)
{
	const struct profile_context *context = source->entry->context;

	_Static_assert(sizeof(source->scratch) >= TASK_NAME_SIZE, "the scratch holds a stand-in");
	(void)column;
	cell->text = task_name(profile_comm(source->profile, context->comm), context->tid, source->scratch);
	cell->is_known = true;
}

/* Its text is the name that the task had for the most samples. */
static void extract_id(const struct column *column, struct cell_source *source, struct cell *cell)
{
	const struct profile_context *context = source->entry->context;
	int32_t id = column == PID_COLUMN ? context->pid : context->tid;

	if (source->names)
		cell->text = (column == PID_COLUMN ? task_names_process
						   : task_names_thread)(source->names, context->host, id);
	cell->scope = profile_host(source->profile, context->host);
	cell->number = (int64_t)id;
	cell->is_known = event_samples(profile_event(source->profile, context->event), PERF_SAMPLE_TID);
}

static void format_id(struct buffer *out, const struct cell *cell, const struct cell_style *style)
{
	char scratch[TASK_NAME_SIZE];

	(void)style;
	buffer_signed(out, (int64_t)cell->number, ID_WIDTH);
	buffer_char(out, ':');
	text_append(out, task_name(cell->text, (int32_t)cell->number, scratch));
}

static struct label_value read_cpu(const struct label *label, const struct label_input *input)
{
	(void)label;
	return (struct label_value){ event_samples(input->sample->event, PERF_SAMPLE_CPU),
				     (int64_t)input->sample->cpu };
}

static void format_cpu(struct buffer *out, const struct cell *cell, const struct cell_style *style)
{
	(void)style;
	buffer_printf(out, "%3.3d", (int32_t)cell->number);
}

static struct label_value read_recording(const struct label *label, const struct label_input *input)
{
	(void)label;
	return label_number(input->recording);
}

static void extract_recording(const struct column *column, struct cell_source *source, struct cell *cell)
{
	(void)column;
	cell->text = source->profile->dictionary->recordings.items[cell->number];
}

/* The start of the sample's quantum. */
static struct label_value read_time(const struct label *label, const struct label_input *input)
{
	const struct sample *sample = input->sample;

	(void)label;
	return (struct label_value){ event_samples(sample->event, PERF_SAMPLE_TIME),
				     sample->time - sample->time % input->time_quantum,
				     .detail = input->time_quantum % 1000 != 0 };
}

static void format_time(struct buffer *out, const struct cell *cell, const struct cell_style *style)
{
	bool needs_nanoseconds = cell->detail;

	(void)style;
	buffer_string(out, seconds_text(cell->number, needs_nanoseconds).text);
}

/* As in ps, a process whose arguments are not known has its name in brackets. */
static struct label_value read_command_line(const struct label *label, const struct label_input *input)
{
	const struct sample *sample = input->sample;
	struct task_state task = timeline_task(input->timeline, sample->pid, sample->pid, input->moment);
	char scratch[TASK_NAME_SIZE];

	(void)label;
	if (task.space && task.space->command_line)
		return (struct label_value){ true, .text = task.space->command_line };
	buffer_printf(input->scratch, "[%s]", task_name(task.comm, sample->pid, scratch));
	return (struct label_value){ true, .text = buffer_text(input->scratch) };
}

static struct label_value read_cgroup(const struct label *label, const struct label_input *input)
{
	const char *path = metadata_cgroup_path(input->metadata, input->sample->cgroup);

	(void)label;
	return (struct label_value){ path != NULL, .text = path };
}

static void extract_event(const struct column *column, struct cell_source *source, struct cell *cell)
{
	(void)column;
	*cell = (struct cell){ profile_event(source->profile, source->entry->context->event)->name,
			       .is_known = true };
}

const struct column task_columns[] = {
	{ "host", "Host", COLUMN_TEXT, .rank = 1, .extract = extract_host },
	{ "comm", "Command", COLUMN_TEXT, .rank = 2, .extract = extract_comm },
	{ "pid", "    Pid:Command", COLUMN_NUMBER, .needs = NEEDS_THREADS, .rank = 3, .extract = extract_id,
	  .format = format_id },
	{ "tid", "    Tid:Command", COLUMN_NUMBER, .needs = NEEDS_THREADS, .rank = 4, .extract = extract_id,
	  .format = format_id },
	{ "cpu", "CPU", COLUMN_NUMBER,
	  .requirement = { PERF_SAMPLE_CPU, "CPU numbers to sort by", "--sample-cpu" }, .rank = 5,
	  .label = { read_cpu }, .format = format_cpu },
	{ "recording", "Recording", COLUMN_TEXT, .label = { read_recording }, .extract = extract_recording },
	{ "time", "Time", COLUMN_NUMBER, .width = TIME_WIDTH,
	  .requirement = { PERF_SAMPLE_TIME, "times to sort by", "-T" }, .rank = 8, .label = { read_time },
	  .format = format_time },
	{ "cmdline", "Command Line", COLUMN_TEXT, .needs_whole_name = true, .label = { read_command_line } },
	{ "cgroup", "Cgroup", COLUMN_TEXT, .needs_whole_name = true,
	  .requirement = { PERF_SAMPLE_CGROUP, "cgroups to sort by", "--all-cgroups" },
	  .label = { read_cgroup } },
	{ "event", "Event", COLUMN_TEXT, .needs_whole_name = true, .extract = extract_event },
	{ 0 },
};
