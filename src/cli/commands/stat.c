#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/privilege.h"
#include "cli/commands/commands.h"
#include "cli/commands/record.h"
#include "cli/ending.h"
#include "cli/options/stat.h"
#include "cli/output.h"
#include "cli/perf_name.h"
#include "cli/terminal/console.h"

struct job {
	const struct stat_settings *settings;
	struct count_plan plan;
	struct stat_view view;
	struct notes notes;
	struct signals signals;
	struct buffer subject;
	int fd; /* negative until the first counts, if they replace a file */
	struct control control;
	time_t started; /* until the file has perf's heading; else 0 */
	struct counts sum;
	u64_vector run_times;
	struct target_ending end;
	bool is_stopped;
};

static void job_free(struct job *job)
{
	signals_release(&job->signals);
	file_close(&job->fd);
	vector_free(&job->plan.events);
	scope_free(&job->plan.scope);
	notes_free(&job->notes);
	buffer_free(&job->subject);
	counts_free(&job->sum);
	control_close(&job->control);
	vector_free(&job->run_times);
}

static void name_subject(struct job *job)
{
	const struct scope_settings *scope = &job->settings->scope;
	struct buffer *out = &job->subject;

	if (scope->pids || scope->tids) {
		buffer_printf(out, "%s id '%s'", scope->pids ? "process" : "thread",
			      scope->pids ? scope->pids : scope->tids);
	} else if (scope->user) {
		buffer_printf(out, "user '%s'", scope->user);
	} else if (job->plan.scope.kind == SCOPE_CPUS) {
		buffer_printf(out, "'%s%s'", scope->cpus ? "CPU(s) " : "system wide",
			      scope->cpus ? scope->cpus : "");
	} else {
		for (char *const *word = job->plan.command; *word; word++)
			buffer_printf(out, "%c%s", out->size ? ' ' : '\'', *word);
		buffer_char(out, '\'');
	}
	job->view.subject = buffer_text(out);
}

static struct error *open_output(struct job *job)
{
	const struct stat_settings *settings = job->settings;
	int fd = settings->log_fd.given ? (int)min_u64(settings->log_fd.value, INT32_MAX)
		 : is_named_perf()	? STDERR_FILENO
					: STDOUT_FILENO;

	if (settings->output && strcmp(settings->output, "-") != 0) {
		TRY(output_check(settings->output, job->plan.command));
		job->started = is_named_perf() ? time(NULL) : 0;
		if (!settings->appends && output_is_replaceable(settings->output))
			return NULL;
		return file_open_output(settings->output,
					O_WRONLY | O_CREAT | (settings->appends ? O_APPEND : O_TRUNC),
					&job->fd);
	}
	job->fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	return job->fd < 0 ? error_system(errno, "cannot write to descriptor %d", fd) : NULL;
}

static struct error *show(struct job *job, const struct stat_view *view, const struct counts *counts,
			  bool is_first)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };
	char date[32];

	if (job->settings->quiet && is_named_perf())
		return NULL;
	if (job->started && view->layout != STAT_JSON && ctime_r(&job->started, date))
		buffer_printf(&out, "# started on %s\n", date);
	job->started = 0;
	stat_print(&out, view, counts, is_first);
	if (job->fd >= 0)
		return buffer_flush(&out, job->fd);
	TRY(output_save(job->settings->output, &out));
	return job->view.has_intervals
		       ? file_open_output(job->settings->output, O_WRONLY | O_APPEND, &job->fd)
		       : NULL;
}

static struct error *read_counts(const struct job *job, struct counting *counting, struct counts *counts)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };

	TRY(counting_read(counting, counts));
	if (job->settings->verbosity)
		stat_print_readings(&out, counts);
	error_destroy(buffer_flush(&out, STDERR_FILENO));
	return NULL;
}

static void announce_command(const char *command, const char *refusal)
{
	if (refusal)
		record_announce_refusal(command, refusal);
	else if (is_named_perf() && text_is_any(command, "enable", "disable"))
		dprintf(STDERR_FILENO, "Events %sd\n", command);
}

/* A failure to write ends the counts, and not the user's job. Returns `error`. */
static struct error *wait_for_command(struct job *job, struct counting *counting, struct error *error)
{
	if (!job->settings->quiet)
		console_say("%s; the counts end here, and %s runs on", error->message, job->plan.command[0]);
	counting_wait(counting, 0);
	job->end = counting_end(counting);
	return error;
}

static struct error *show_intervals(struct job *job, struct counting *counting)
{
	CLEANUP(counts_free) struct counts counts = { 0 };
	uint64_t step = job->settings->interval.value * 1000000, max = job->settings->interval_count.value;
	bool goes_on = true;

	for (uint64_t shown = 0; goes_on && (!max || shown < max); shown++) {
		goes_on = counting_wait(counting, (counts.time / step + 1) * step);
		TRY(read_counts(job, counting, &counts));

		struct error *error = show(job, &job->view, &counts, !shown);

		if (error)
			return goes_on && job->plan.command ? wait_for_command(job, counting, error) : error;
	}
	if (!job->settings->summary)
		return NULL;

	struct stat_view whole = job->view;

	whole.has_intervals = false;
	counting_rewind(counting);
	TRY(counting_read(counting, &counts));
	return show(job, &whole, &counts, false);
}

static struct error *count_once(struct job *job)
{
	CLEANUP(counting_free) struct counting counting = { 0 };
	CLEANUP(counts_free) struct counts counts = { 0 };

	TRY(counting_start(&counting, &job->plan, &job->signals, &job->notes));
	/* perf's scripts parse all of stderr, where the :u of each name says as much. */
	if (counting.counters.kernel_barred && !is_named_perf())
		notes_add(&job->notes,
			  "counting user space only; for the kernel too, "
			  "run `sudo sysctl kernel.perf_event_paranoid=1`, or %s",
			  privilege_cure(PRIVILEGE_PERFMON));
	if (job->settings->verbosity > 1 && !job->sum.runs)
		record_show_events(&counting.counters);
	if (job->view.has_intervals) {
		TRY(show_intervals(job, &counting));
	} else {
		counting_wait(&counting, 0);
		TRY(read_counts(job, &counting, &counts));
	}

	struct target_ending end = counting_end(&counting);

	/* A failure in any run shows in the status. */
	if (!ending_status(job->end))
		job->end = end;
	ending_note(end, &job->notes);
	job->is_stopped = counting.stop.signal || end.signal == SIGINT || scope_has_ended(&job->plan.scope);
	/* A run that was cut short would spoil the means of whole ones. */
	if (job->view.has_intervals || (job->is_stopped && job->sum.runs))
		return NULL;
	TRY_ALLOC(!job->settings->table || vector_push(&job->run_times, (uint64_t)counts.elapsed.mean));
	return counts_add_run(&job->sum, &counts);
}

static struct error *run_hook(struct job *job, const char *flag, const char *script)
{
	char *const command[] = { "/bin/sh", "-c", (char *)script, NULL };
	struct scope scope = { .kind = SCOPE_COMMAND };
	struct target hook = { 0 };

	if (!script)
		return NULL;
	TRY(target_prepare(&hook, command, &scope, job->plan.stdout_to_stderr, &job->signals));

	struct error *error = target_start(&hook);

	if (!error)
		target_wait(&hook);

	struct stop_request stop = signals_take_stop(&job->signals);

	target_end(&hook, stop);
	TRY(error);

	struct target_ending end = target_ending(&hook, stop);

	job->is_stopped |= stop.signal || ending_status(end);
	if (!ending_status(job->end))
		job->end = end;
	if (!stop.signal && ending_status(end))
		console_say("the command of %s ended with status %d, so the runs end here", flag,
			    ending_status(end));
	return NULL;
}

static void note_idle_events(struct job *job)
{
	vector_for_each(count, &job->sum.rows)
		if (count->enabled && !count->running && !count->cores && !count->cgroup)
			notes_add(&job->notes,
				  "%s never got a counter; count fewer events, split its group, or run for "
				  "longer",
				  count->name);
}

static struct error *count_and_show(struct job *job)
{
	uint64_t repeats = job->settings->repeats.given ? job->settings->repeats.value : 1;

	for (uint64_t run = 0; (!repeats || run < repeats) && !job->is_stopped; run++) {
		TRY(run_hook(job, "--pre", job->settings->before));
		if (job->is_stopped)
			break;
		if (job->settings->syncs)
			sync();
		TRY(count_once(job));
		TRY(run_hook(job, "--post", job->settings->after));
	}
	job->view.run_times = job->settings->table ? &job->run_times : NULL;
	return job->sum.runs ? show(job, &job->view, &job->sum, true) : NULL;
}

static struct error *run_stat(void *settings, const struct operands *operands, int *status)
{
	CLEANUP(job_free) struct job job = { settings, .plan.command = operands->command, .fd = -1 };

	TRY(stat_settings_plan(settings, &job.plan, &job.view, &job.notes));
	name_subject(&job);
	if (job.settings->control) {
		TRY(control_open(&job.control, job.settings->control));
		job.plan.control = &job.control;
	}
	job.plan.announce_command = announce_command;
	TRY(open_output(&job));
	TRY(signals_catch(&job.signals));

	struct error *error = count_and_show(&job);

	/* A reader that has had enough is no failure. */
	if (error && error->errnum != EPIPE)
		return error;
	error_destroy(error);
	if (!is_named_perf() || job.view.layout == STAT_TEXT)
		note_idle_events(&job);
	if (!job.settings->quiet)
		console_warn(&job.notes);
	*status = ending_pass_on(job.end);
	return NULL;
}

const struct command stat_command = {
	.name = "stat",
	.summary = "Count the events of a command, a process or the machine",
	.about = "It takes the same events and targets as `sonde record`, but counts them instead of "
		 "sampling. The exit status is that of the command.",
	.manual = "reference/stat.md",
	.usage = "[OPTIONS] [[--] COMMAND [ARGUMENTS]]",
	.examples = "  sonde stat ./app\n"
		    "  sonde stat -r 5 -e '{cycles,instructions}:u' -- ./app --flag\n"
		    "  sonde stat -I 1000 -x, -e 'syscalls:sys_enter_read' -p 1234\n",
	.groups = stat_option_groups,
	.perf_only = stat_perf_only,
	.words_start_command = true,
	.settings_size = sizeof(struct stat_settings),
	.run = run_stat,
};
