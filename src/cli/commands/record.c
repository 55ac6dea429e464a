#include "cli/commands/record.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/privilege.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/ending.h"
#include "cli/fresh_recording.h"
#include "cli/options/record.h"
#include "cli/options/shell_words.h"
#include "cli/overwrite.h"
#include "cli/terminal/console.h"
#include "engine/cures.h"
#include "record/events/memory.h"
#include "view/inspect/attr.h"

/* One recording, with all that it owns. */
struct session {
	bool quiet;
	const char *result_path; /* as in struct record_request */
	struct record_plan plan;
	struct notes notes;
	struct buffer own_arguments;
	text_list command_line;
	struct recorder *recorder;
	const char *rate; /* how to sample less often; the counters that tell are closed by the end */
	struct record_outcome outcome;
};

static void session_free(struct session *session)
{
	recorder_destroy(session->recorder);
	vector_free(&session->plan.events);
	scope_free(&session->plan.scope);
	trigger_plan_free(&session->plan.trigger);
	vector_free(&session->command_line);
	buffer_free(&session->own_arguments);
	notes_free(&session->notes);
}

static struct error *read_command_line(struct session *session)
{
	struct buffer *arguments = &session->own_arguments;

	error_destroy(file_read_all("/proc/self/cmdline", arguments));

	const char *text = buffer_text(arguments);

	TRY_ALLOC(!arguments->failed);
	for (size_t at = 0; at < arguments->size; at += strlen(text + at) + 1)
		TRY_ALLOC(vector_push(&session->command_line, text + at));
	TRY_ALLOC(vector_push(&session->command_line, NULL));
	session->plan.command_line = session->command_line.items;
	return NULL;
}

static void show_notes(struct session *session)
{
	if (!session->quiet)
		console_warn(&session->notes);
	notes_free(&session->notes);
}

static const char *slower_rate(const struct session *session)
{
	struct rate_change change = { .fewer = true,
				      .of_calls = session->plan.breakpoints &&
						  !session->plan.breakpoints->with_samples,
				      .for_analysis = session->plan.for_analysis };

	vector_for_each(counter, &recorder_counters(session->recorder)->events)
		change.by_frequency |= counter->attr.freq;
	return cure_spell_rate(change);
}

static void note_shortfalls(struct session *session)
{
	const struct record_outcome *outcome = &session->outcome;
	const struct drain_totals *totals = &outcome->totals;
	const char *rate = session->rate;
	struct notes *notes = &session->notes;

	if (totals->lost)
		notes_add(notes,
			  "lost %" PRIu64 " samples (%.1f%%) because the ring buffers were full at %" PRIu64
			  "K each; record with %s or %s%s",
			  totals->lost, percentage(totals->lost, totals->lost + totals->samples),
			  outcome->ring_size >> 10, rate,
			  cure_for_rings(session->plan.for_analysis, outcome->lacks_memory),
			  cure_for_copies(session->plan.for_analysis,
					  outcome->unwinds && !session->plan.breakpoints));
	if (outcome->overloaded)
		notes_add(notes,
			  "unwinding fell behind, so %" PRIu64
			  " stacks (%.1f%%) follow only frame pointers; record with %s, or write to a faster "
			  "disk or reader",
			  outcome->overloaded, 100.0 * (double)outcome->overloaded / (double)totals->samples,
			  rate);
	if (totals->throttles)
		notes_add(notes,
			  "the kernel throttled sampling %" PRIu64
			  " times, so some time has no samples; record with %s",
			  totals->throttles, rate);
	ending_note(outcome->end, notes);
}

void record_summarize(const struct record_outcome *outcome, const char *path, const char *rate)
{
	const struct drain_totals *totals = &outcome->totals;
	CLEANUP(buffer_free) struct buffer line = { 0 };

	buffer_printf(&line, "wrote %" PRIu64 " sample%s to %s (%.3f MB)", totals->samples,
		      plural(totals->samples), strcmp(path, "-") != 0 ? path : "the standard output",
		      (double)outcome->size / (1 << 20));
	if (outcome->earlier_files)
		buffer_printf(&line, " and %zu earlier file%s", outcome->earlier_files,
			      plural(outcome->earlier_files));
	if (outcome->reached_size)
		buffer_string(&line, "; stopped at --max-size");
	if (totals->dropped)
		buffer_printf(&line, "; the kernel missed %" PRIu64 " more", totals->dropped);
	if (totals->dropped > totals->samples / 20)
		buffer_printf(&line, " (%.0f%%), so record with %s%s",
			      100.0 * (double)totals->dropped / (double)(totals->dropped + totals->samples),
			      rate, cure_for_copies(outcome->for_analysis, outcome->unwinds));
	console_say("%s", buffer_text(&line));
}

static void announce_file(const char *path)
{
	console_say("finished %s", path);
}

static void announce_failed_window(const struct window_report *report)
{
	const struct error *error = report->error;

	if (error)
		console_say("a window was not written, and the recording goes on: %s%s%s", error->message,
			    error->cure ? "; " : "", error->cure ?: "");
}

static void announce_window(const struct window_report *report)
{
	announce_failed_window(report);
	if (report->error)
		return;
	console_warn(report->notes);
	record_summarize(&(struct record_outcome){ .totals.samples = report->samples, .size = report->size },
			 report->path, "");
}

static void announce_slow_call(const char *name, const struct call *call)
{
	console_say("%s took %s in thread %d", name, time_text(call->duration).text, call->tid);
}

static void announce_missing_function(const struct error *error)
{
	console_say("so far, %s%s%s", error->message, error->cure ? "; " : "", error->cure ?: "");
}

void record_announce_refusal(const char *command, const char *reason)
{
	console_say("ignored '%s' from --control: %s", command, reason);
}

static void announce_growth(uint64_t size, bool for_analysis)
{
	console_say("the recording has grown to %" PRIu64 " MB; Ctrl-C ends it, and %s sets a limit",
		    size >> 20, for_analysis ? "--record '--max-size 1G'" : "--max-size 1G");
}

void record_show_events(const struct counters *counters)
{
	vector_for_each(counter, &counters->events) {
		CLEANUP(buffer_free) struct buffer fields = { 0 };

		attr_print(&fields, &(struct event){ .attr = counter->attr, .attr_size = counter->attr.size },
			   " = ");
		console_say("%s on %zu descriptors%s", counter->event.name, counter->ids.count,
			    buffer_text(&fields));
	}
}

static struct error *check_output(const struct session *session)
{
	const struct record_plan *plan = &session->plan;
	struct stat status;

	if (plan->for_analysis && !stat(plan->output, &status) && !S_ISREG(status.st_mode))
		return error_with_cure(
			error_new(ERROR_USAGE,
				  "cannot record into %s and read it back: it is no regular file",
				  plan->output),
			"name a file with --record '-o FILE'");
	if (session->result_path) {
		TRY(overwrite_check_source(session->result_path, plan->output));
		TRY(overwrite_check_backup(session->result_path, plan->output));
	}
	return overwrite_check(plan->output, FILE_RECORDING, plan->command);
}

static void wait_for_command(struct session *session, const struct error *error)
{
	if (!session->quiet)
		console_say("%s; the recording ends here, and %s runs on", error->message,
			    session->plan.command[0]);
	recorder_wait(session->recorder, &session->outcome);
	ending_note(session->outcome.end, &session->notes);
	show_notes(session);
}

static struct error *session_record(struct session *session, const struct record_settings *settings)
{
	session->quiet = settings->quiet;
	TRY(record_settings_plan(settings, &session->plan, &session->notes));
	session->plan.rotation.announce = session->quiet ? NULL : announce_file;
	session->plan.announce_growth = session->quiet ? NULL : announce_growth;
	session->plan.trigger.announce = session->quiet ? NULL : announce_slow_call;
	session->plan.trigger.warn = announce_missing_function;
	session->plan.window.announce = session->quiet ? announce_failed_window : announce_window;
	session->plan.announce_refusal = record_announce_refusal;
	TRY(check_output(session));
	TRY(read_command_line(session));
	TRY(recorder_create(&session->plan, &session->notes, &session->recorder));
	session->rate = slower_rate(session);
	if (settings->verbose)
		record_show_events(recorder_counters(session->recorder));
	TRY(recorder_start(session->recorder));
	if (recorder_counters(session->recorder)->kernel_barred && !session->quiet)
		console_say("sampling user space only; for the kernel too, run `sudo sysctl "
			    "kernel.perf_event_paranoid=1`, or %s",
			    privilege_cure(PRIVILEGE_PERFMON));
	show_notes(session);

	struct error *error = recorder_run(session->recorder, &session->outcome);

	note_shortfalls(session);
	if (!session->plan.for_analysis)
		notes_copy(&session->notes, session->outcome.warnings);
	show_notes(session);
	if (error && session->outcome.command_runs_on)
		wait_for_command(session, error);
	if (session->plan.live || session->quiet)
		return error;
	if (session->outcome.runtimes)
		console_say("runtimes seen: %s", session->outcome.runtimes);
	if (!error && !session->plan.for_analysis)
		record_summarize(&session->outcome, session->outcome.path, session->rate);
	else if (error && session->outcome.is_file)
		console_say("stopped early; %s keeps what was recorded until then", session->outcome.path);
	return error;
}

/* A reader that has had enough is no failure. Returns `error`. */
static struct error *pass_on_status(const struct session *session, struct error *error, int *status)
{
	if (!error || error->errnum == EPIPE)
		*status = ending_pass_on(session->outcome.end);
	return error;
}

static struct error *run_record(void *settings, const struct operands *operands, int *status)
{
	CLEANUP(session_free) struct session session = { .plan.command = operands->command };

	return pass_on_status(&session, session_record(&session, settings), status);
}

const struct command record_command = {
	.name = "record",
	.summary = "Sample a command, a process or the machine into a perf.data file",
	.about = "Samples are written as they come, so the file is readable even if sonde is killed. It is a "
		 "standard perf.data file that also holds the build-ids and the JIT code needed to read it "
		 "later. An earlier file becomes FILE.old. The exit status is that of the command.",
	.manual = "reference/record.md",
	.usage = "[OPTIONS] [[--] COMMAND [ARGUMENTS]]",
	.examples = "  sonde record -g ./app\n"
		    "  sonde record -g -F 999 -o app.data -- ./app --flag\n"
		    "  sonde record -e page-faults:u -c 1 -- make\n"
		    "  sonde record --function malloc --every-call -- ./app\n"
		    "  sonde record -g -p 1234 --duration 10\n"
		    "  sonde record -g -F 99 --window 30s -p 1234\n",
	.groups = record_option_groups,
	.perf_only = record_perf_only,
	.words_start_command = true,
	.settings_size = sizeof(struct record_settings),
	.run = run_record,
};

static struct error *settings_from_request(const struct record_request *request, char **flags,
					   struct record_settings *settings, struct operands *operands)
{
	bool wants_help = false;

	if (request->event)
		TRY_ALLOC(vector_push(&settings->events, request->event));
	settings->frequency = request->frequency;
	settings->jit = request->jit;
	settings->sampling.wall = request->wall;
	settings->sampling.heap = request->heap;
	settings->heap_interval = request->heap_interval;
	settings->sampling.switch_events = request->switches;
	settings->window = request->window;
	settings->scope.pids = request->pids;
	settings->scope.duration = request->duration;
	settings->interrupt_registers = request->for_values ? "" : NULL;
	TRY(options_parse(&record_command, flags, settings, operands, &wants_help));
	if (wants_help || operands->command)
		return error_with_cure(
			error_new(ERROR_USAGE, "--record takes only options of `sonde record`"),
			"`sonde record --help` lists them; the command goes after --");
	if (settings->output && !strcmp(settings->output, "-"))
		return error_with_cure(error_new(ERROR_USAGE, "--record cannot write to the standard output"),
				       "name a file, or pipe `sonde record -o -` into a command with `-i -`");
	if (!settings->call_graph && !settings->stacks && !settings->sampling.wall &&
	    !request->without_stacks)
		settings->call_graph = request->call_graph;
	return NULL;
}

static void ask_for_memory_fields(struct record_settings *settings)
{
	struct sample_fields *fields = &settings->sampling.fields;
	bool is_timer = !strcmp(settings->events.items[0], MEMORY_TIMER_EVENT);

	fields->data_address = fields->physical_address = true;
	fields->data_page_size = !is_timer && !memory_fields_refusal(PERF_SAMPLE_DATA_PAGE_SIZE);
	fields->weight = !is_timer && !memory_fields_refusal(PERF_SAMPLE_WEIGHT_STRUCT);
	if (!settings->interrupt_registers && sample_fields_general_registers())
		settings->interrupt_registers = "";
}

static struct error *record_memory(const struct record_request *request, struct record_settings *settings,
				   struct session *session)
{
	struct record_plan blank = session->plan;
	bool falls_back = !settings->events.count && request->fallback_event;

	TRY_ALLOC(settings->events.count || vector_push(&settings->events, request->memory_event));
	ask_for_memory_fields(settings);

	struct error *error = session_record(session, settings);

	if (!error || session->recorder || !falls_back)
		return error;
	session_free(session);
	*session = (struct session){ .result_path = request->result_path, .plan = blank };
	notes_add(&session->notes,
		  "decoding timer samples, since the CPU's own sampling of memory failed: %s%s%s",
		  error->message, error->cure ? "; " : "", error->cure ? error->cure : "");
	error_destroy(error);
	settings->events.items[0] = request->fallback_event;
	ask_for_memory_fields(settings);
	return session_record(session, settings);
}

struct error *record_memory_to_file(const struct record_request *request, struct record_settings *settings,
				    int *status)
{
	CLEANUP(session_free) struct session session = { .plan.command = request->command };

	return pass_on_status(&session, record_memory(request, settings, &session), status);
}

struct error *record_for_analysis(const struct record_request *request, struct fresh_recording *fresh,
				  int *status)
{
	CLEANUP(free_pointer) char **flags = NULL;
	CLEANUP(session_free)
	struct session session = {
		.result_path = request->result_path,
		.plan = { .command = request->command,
			  .for_analysis = true,
			  .stdout_to_stderr = request->stdout_to_stderr,
			  .for_values = request->for_values,
			  .breakpoints = request->breakpoints },
	};
	struct record_settings settings = { 0 };
	struct operands operands = { 0 };

	TRY(shell_words_split(request->flags ? request->flags : "", &flags));

	struct error *error = settings_from_request(request, flags, &settings, &operands);

	if (!error)
		error = request->memory_event ? record_memory(request, &settings, &session)
					      : session_record(&session, &settings);
	options_free(&record_command, &settings, &operands);
	TRY(error);
	*status = ending_status(session.outcome.end);
	*fresh = (struct fresh_recording){ recorder_take_output(session.recorder), session.outcome,
					   session.quiet, session.rate };
	return NULL;
}

struct error *record_live(const struct record_settings *settings, char **command, int control_fd)
{
	CLEANUP(session_free)
	struct session session = { .plan = { .command = command, .live = true, .control_fd = control_fd } };

	TRY(session_record(&session, settings));

	int signal = session.outcome.end.signal, status = ending_status(session.outcome.end);

	if (command && status && signal != SIGINT && signal != SIGTERM && signal != SIGHUP)
		console_say("%s ended with status %d", command[0], status);
	return NULL;
}
