#include "cli/summary.h"

#include <signal.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/text.h"
#include "view/summary/text.h"
#include "view/title.h"

static void invocation_free(struct invocation *invocation)
{
	vector_free(&invocation->input);
	vector_free(&invocation->own);
	vector_free(&invocation->target);
}

static bool add_option(word_list *words, const char *option, const char *value)
{
	return !value || (vector_push(words, option) && vector_push(words, value));
}

static bool add_options(word_list *words, const char *option, const text_list *values)
{
	vector_for_each(value, values)
		if (!add_option(words, option, *value))
			return false;
	return true;
}

static struct error *list_input(const struct input_settings *settings, const struct session *session,
				word_list *words)
{
	TRY_ALLOC(add_option(words, "-i", text_equal(session->path, "perf.data") ? NULL : session->path) &&
		  add_options(words, "--comms", &settings->comms) &&
		  add_options(words, "--pid", &settings->pids) &&
		  add_options(words, "--tid", &settings->tids) &&
		  add_options(words, "--cpu", &settings->cpus) &&
		  add_option(words, "--time", settings->time) &&
		  add_option(words, "--symfs", settings->symfs) &&
		  add_option(words, "--vmlinux", settings->vmlinux) &&
		  add_option(words, "--kallsyms", settings->kallsyms) &&
		  (!settings->force || vector_push(words, "--force")));
	return NULL;
}

/* The command of an earlier recording is offered only where that ran: on this machine, and by sonde. */
static struct error *list_recorded_command(const struct engine *engine, word_list *words)
{
	const struct metadata *metadata = engine_metadata(engine);
	struct utsname machine;

	if (!metadata->run_times.elapsed || !command_is_target(engine_dictionary(engine)) ||
	    uname(&machine) || text_compare(metadata->hostname, machine.nodename))
		return NULL;
	vector_for_each(word, &metadata->command_line)
		if (words->count || text_equal(*word, "--"))
			TRY_ALLOC(vector_push(words, *word));
	if (words->count < 2 || (strchr(words->items[1], '/') && access(words->items[1], X_OK)))
		words->count = 0;
	return NULL;
}

static struct error *list_target(const struct session *session, word_list *words)
{
	const struct record_request *request = &session->request;

	if (!request->pids && !request->command)
		return list_recorded_command(session->engine, words);
	if (request->pids && kill((pid_t)strtol(request->pids, NULL, 10), 0) && errno == ESRCH)
		return NULL;
	TRY_ALLOC(add_option(words, "-p", request->pids) &&
		  add_option(words, "--duration", request->duration) &&
		  (!request->command || vector_push(words, "--")));
	for (char **word = request->command; word && *word; word++)
		TRY_ALLOC(vector_push(words, *word));
	return NULL;
}

static struct error *write_summary(const struct input_settings *settings, const struct session *session,
				   const struct summary *summary, const char *title)
{
	CLEANUP(source_files_free) struct source_files sources = { .paths.root = settings->symfs };
	CLEANUP(invocation_free)
	struct invocation invocation = { program_invocation_name,
					 !input_is_stream(session->path) && !access(session->path, R_OK) };

	TRY(list_input(settings, session, &invocation.input));
	TRY_ALLOC(add_options(&invocation.own, "--own", &settings->own));
	TRY(list_target(session, &invocation.target));
	return summary_text_write(summary, title, &sources, &invocation, STDOUT_FILENO);
}

struct error *summary_report(const struct input_settings *settings, struct session *session, bool quiet)
{
	CLEANUP(profile_free) struct profile profile = { 0 };
	CLEANUP(admitted_free) struct admitted admitted = { 0 };
	CLEANUP(buffer_free) struct buffer title = { 0 };
	CLEANUP(summary_free) struct summary summary = { 0 };
	enum kept_frames frames = settings->frames ? session->where.filter.frames : FRAMES_OWN;

	if (session->paths.count)
		return error_with_cure(error_new(ERROR_USAGE, "--summary is about one recording"),
				       "give a single -i; `--frames own` without --summary adds up several");
	session->where.filter.frames = FRAMES_ALL;
	session->merges_hybrid = true;
	TRY(input_open(settings, session));

	struct column_list columns = summary_columns(engine_metadata(session->engine));

	TRY(input_collect(
		settings, session, &columns,
		(struct collect_options){ .stacks = true, .threads = true, .lines = true, .inlines = true },
		&profile));
	TRY(input_keep(session));
	TRY(admitted_build(&admitted, &profile, &session->where, &(struct column_list){ 0 }));
	TRY(title_make(&admitted, NULL, &title));
	summary = (struct summary){ session->engine, &admitted, frames };
	TRY(summary_build(&summary));
	return input_finish(session, quiet, write_summary(settings, session, &summary, buffer_text(&title)));
}
