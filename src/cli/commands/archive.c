/* `sonde archive`: one file with a recording and all that names its code. */
#include <fcntl.h>

#include "cli/commands/commands.h"
#include "cli/input.h"
#include "cli/overwrite.h"
#include "cli/terminal/console.h"
#include "record/output.h"
#include "transform/archive/packing.h"

struct archive_settings {
	struct input_settings input;
	const char *output;
	bool quiet;
};

#define AT(member) offsetof(struct archive_settings, member)

static const struct option_spec output_options[] = {
	{ 'o', "output", OPTION_TEXT, AT(output), "FILE",
	  "The archive, or - for standard output. Default: the recording's name and .tar.zst." },
	{ 0, "symfs", OPTION_TEXT, AT(input.symfs), "DIR",
	  "Look for binaries under this directory, as if it were the root." },
	{ 'k', "vmlinux", OPTION_TEXT, AT(input.vmlinux), "FILE", "The kernel's image, to be packed too." },
	{ 0, "kallsyms", OPTION_TEXT, AT(input.kallsyms), "FILE",
	  "A copy of the recorded machine's /proc/kallsyms." },
	{ 'q', "quiet", OPTION_FLAG, AT(quiet), NULL, "Say nothing but errors." },
	{ 0 },
};

static struct error *write_archive(struct session *session, const struct archive_settings *settings,
				   const char *path)
{
	CLEANUP(output_close) struct output output = { 0 };

	TRY(input_check_output(session, path));
	TRY(overwrite_check(path, FILE_ARCHIVE, NULL));
	TRY(output_open(&output, path, FILE_ARCHIVE));
	fcntl(output.fd, F_SETFL, fcntl(output.fd, F_GETFL) & ~O_NONBLOCK);

	struct input_settings input = settings->input;

	input.demangle = CHOICE_NO;
	TRY(input_open(&input, session));

	CLEANUP(archive_writer_free)
	struct archive_writer writer = { output.fd, strcmp(path, "-") != 0 ? path : "the archive" };

	TRY(packing_write(session->engine, &writer));
	TRY(output_link(&output));
	TRY(input_keep(session));
	output_publish(&output, engine_notes(session->engine));
	if (settings->quiet)
		return NULL;
	TRY(input_warn(session));
	console_say("wrote the recording and %u more files to %s (%.3f MB); read it with -i",
		    interner_count(&writer.names) - reader_part_count(engine_reader(session->engine)),
		    strcmp(path, "-") != 0 ? output.path : "the standard output",
		    (double)writer.written / (1 << 20));
	return NULL;
}

static struct error *run_archive(void *given, const struct operands *operands, int *status)
{
	CLEANUP(session_free) struct session session = { 0 };
	CLEANUP(buffer_free) struct buffer name = { 0 };
	struct archive_settings *settings = given;

	*status = 0;
	if (operands->words.count && settings->input.path)
		return error_new(ERROR_USAGE, "archive takes one recording");
	if (operands->words.count)
		settings->input.path = operands->words.items[0];
	session.ignores_stdin = true;
	session.request.result_path = settings->output;
	if (settings->output && input_records(&settings->input, operands))
		TRY(overwrite_check(settings->output, FILE_ARCHIVE, operands->command));
	TRY(input_prepare(&settings->input, operands,
			  settings->output && !strcmp(settings->output, "-") ? FORMAT_JSON : FORMAT_TEXT,
			  &session));
	if (settings->output)
		buffer_string(&name, settings->output);
	else
		input_name_result(&session, ".tar.zst", &name);
	TRY_ALLOC(!name.failed);
	TRY(input_spool(&session));
	return write_archive(&session, settings, buffer_text(&name));
}

const struct command archive_command = {
	.name = "archive",
	.summary = "Pack a recording with its binaries, to be read on any machine",
	.about = "The archive holds the recording, the binaries and their debug files. Every command reads "
		 "it as it is, with -i.",
	.manual = "reference/build-ids.md",
	.usage = "[OPTIONS] [RECORDING] [-p PID,... | -- COMMAND [ARGUMENTS]]",
	.examples = "  sonde archive\n"
		    "  sonde report -i perf.data.tar.zst\n",
	.groups = (const struct option_group[]){ { "Input", input_options, AT(input) },
						 { "Archive", output_options },
						 { 0 } },
	.perf_only = "--all --unpack",
	.max_words = 1,
	.settings_size = sizeof(struct archive_settings),
	.run = run_archive,
};
