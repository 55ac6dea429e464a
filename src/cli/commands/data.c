/* sonde data convert: a recording as perf's JSON. */
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/terminal/console.h"
#include "view/script/perf_json.h"

struct settings {
	struct input_settings input;
	const char *output;
};

#define AT(member) offsetof(struct settings, member)

static const struct option_spec options[] = {
	{ 0, "to-json", OPTION_TEXT, AT(output), "FILE", "Where to write, or - for the standard output." },
	{ 'i', "input", OPTION_TEXT, AT(input.path), "FILE",
	  "The recording, or - for standard input. Default: perf.data." },
	{ 'f', "force", OPTION_FLAG, AT(input.force), NULL,
	  "Replace the output if it exists, and use jitdumps and perf maps whoever owns them." },
	{ 'v', "verbose", OPTION_IGNORED, 0, NULL, "Accepted as in perf." },
	{ 0 },
};

struct job {
	const struct settings *settings;
	struct session session;
	uint64_t samples;
};

static void job_free(struct job *job)
{
	session_free(&job->session);
}

/* An engine makes one pass, and the output may ask for a second. */
static struct error *write_document(void *context, struct stream *stream)
{
	struct job *job = context;
	struct session *session = &job->session;

	recordings_destroy(session->recordings);
	session->recordings = NULL;
	TRY(input_open(&job->settings->input, session));
	return perf_json_write(session->engine, stream, &job->samples);
}

static struct error *run(void *parsed, const struct operands *operands, int *status)
{
	const struct settings *settings = parsed;
	CLEANUP(job_free) struct job job = { settings };
	const char *output = settings->output;
	struct stat existing;

	(void)status;
	if (!operands->words.count || strcmp(operands->words.items[0], "convert") != 0 || !output ||
	    operands->command)
		return error_with_cure(error_new(ERROR_USAGE, "sonde data only converts a recording to JSON"),
				       "write `sonde data convert --to-json FILE`");
	if (!settings->input.force && !stat(output, &existing) && S_ISREG(existing.st_mode) &&
	    existing.st_size)
		return error_with_cure(error_new(ERROR_UNAVAILABLE, "%s exists", output),
				       "add --force to replace it");
	TRY(input_prepare(&settings->input, &(struct operands){ 0 }, FORMAT_JSON, &job.session));
	TRY(input_check_output(&job.session, output));
	TRY(output_check(output, NULL));
	TRY(input_spool(&job.session));
	TRY(output_stream(output, &(struct output_source){ write_document, &job }));
	if (strcmp(output, "-") != 0)
		console_say("wrote %" PRIu64 " sample%s to %s", job.samples, plural(job.samples), output);
	return input_warn(&job.session);
}

static const struct option_group groups[] = {
	{ "Options", options },
	{ "Filters", filter_options, AT(input) },
	{ 0 },
};

const struct command data_command = {
	.name = "data",
	.summary = "Convert a recording to perf's JSON",
	.about = "The document has the keys of `perf data convert --to-json`. `sonde script --format jsonl` "
		 "gives every field of every record.",
	.manual = "perf-users.md",
	.usage = "convert --to-json FILE [OPTIONS]",
	.examples = "  sonde data convert --to-json samples.json\n",
	.groups = groups,
	.perf_only = "--all --to-ctf --tod",
	.max_words = 1,
	.settings_size = sizeof(struct settings),
	.run = run,
};
