/*
 * `sonde inject --jit`: an ELF image for each JIT function, and a recording that maps them, for other tools.
 */
#include <errno.h>
#include <fcntl.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/input.h"
#include "cli/overwrite.h"
#include "cli/terminal/console.h"
#include "record/output.h"
#include "transform/inject/images.h"
#include "transform/inject/rewrite.h"

struct inject_settings {
	struct input_settings input;
	const char *output, *directory;
	bool jit, sampled_only, quiet;
};

#define AT(member) offsetof(struct inject_settings, member)

static const struct option_spec output_options[] = {
	{ 'j', "jit", OPTION_FLAG, AT(jit), NULL, "Write an ELF image for each JIT function, and map it." },
	{ 'o', "output", OPTION_TEXT, AT(output), "FILE",
	  "The new recording, or - for standard output. Default: the input's name and .jitted." },
	{ 0, "jit-dir", OPTION_TEXT, AT(directory), "DIR",
	  "Where the images go. Default: beside the new recording." },
	{ 0, "sampled-only", OPTION_FLAG, AT(sampled_only), NULL,
	  "Write only the functions that are in a sample or its stack." },
	{ 0, "symfs", OPTION_TEXT, AT(input.symfs), "DIR",
	  "Look for jitdumps under this directory, as if it were the root." },
	{ 'q', "quiet", OPTION_FLAG, AT(quiet), NULL, "Say nothing but errors." },
	{ 0 },
};

/* One run, with all that it owns. */
struct injection {
	struct session session;
	struct buffer output_path, directory;
	struct output output;
	struct inject_plan plan;
};

static void injection_free(struct injection *injection)
{
	inject_plan_free(&injection->plan);
	output_close(&injection->output);
	session_free(&injection->session);
	buffer_free(&injection->output_path);
	buffer_free(&injection->directory);
}

static struct error *open_output(struct injection *injection, const struct inject_settings *settings)
{
	if (settings->output || input_is_stream(injection->session.path))
		buffer_string(&injection->output_path, settings->output ? settings->output : "-");
	else
		input_name_result(&injection->session, ".jitted", &injection->output_path);

	const char *path = buffer_text(&injection->output_path);

	TRY_ALLOC(!injection->output_path.failed);
	TRY(input_check_output(&injection->session, path));
	TRY(overwrite_check(path, FILE_RECORDING, NULL));
	/*
	 * Under any name but the default, the earlier files may be originals, which must not be pushed out.
	 */
	TRY(output_open(&injection->output, path, settings->output ? FILE_OTHER : FILE_RECORDING));
	if (settings->directory)
		buffer_string(&injection->directory, settings->directory);
	else if (!injection->output.is_pipe && !text_starts_with(path, "/dev/std"))
		buffer_append(&injection->directory, path, path_last_part(path) - path);
	if (!injection->directory.size)
		buffer_char(&injection->directory, '.');
	buffer_text(&injection->directory);
	TRY_ALLOC(!injection->directory.failed);
	return NULL;
}

static struct error *write_all(struct injection *injection, const struct inject_settings *settings)
{
	struct engine *engine = injection->session.engine;
	struct output *output = &injection->output;
	const char *name =
		strcmp(output->path, "-") != 0 ? injection->output_path.bytes : "the standard output";

	TRY(inject_check_recording(engine));
	TRY(inject_plan_make(engine, settings->sampled_only, &injection->plan));
	TRY(inject_write_images(engine, &injection->plan, injection->directory.bytes));
	/* The recorder must not block on a pipe, but this may. */
	if (output->is_pipe)
		fcntl(output->fd, F_SETFL, fcntl(output->fd, F_GETFL) & ~O_NONBLOCK);
	TRY(inject_rewrite(engine, input_source(&injection->session), &injection->plan,
			   (struct inject_destination){ output->fd, name, output->is_pipe }));
	TRY(output_link(output));
	TRY(input_keep(&injection->session));
	output_publish(output, engine_notes(engine));
	if (settings->quiet)
		return NULL;

	size_t count = 0;

	vector_for_each(image, &injection->plan.images)
		count += image->path != NULL;
	console_warn(engine_notes(engine));
	if (count)
		console_say("wrote %s, and %zu image%s in %s", name, count, plural(count),
			    injection->directory.bytes);
	else
		console_say("wrote %s, but no images: the recording has no %sJIT functions", name,
			    settings->sampled_only ? "sampled " : "");
	return NULL;
}

static struct error *run(void *untyped, const struct operands *operands, int *status)
{
	const struct inject_settings *settings = untyped;
	CLEANUP(injection_free) struct injection injection = { 0 };
	bool to_stdout = settings->output && !strcmp(settings->output, "-");

	*status = 0;
	if (!settings->jit)
		return error_with_cure(error_new(ERROR_USAGE, "nothing to inject"), "add --jit");
	injection.session.request.result_path = settings->output;
	if (settings->output && input_records(&settings->input, operands))
		TRY(overwrite_check(settings->output, FILE_RECORDING, operands->command));
	TRY(input_prepare(&settings->input, operands, to_stdout ? FORMAT_JSON : FORMAT_TEXT,
			  &injection.session));
	TRY(open_output(&injection, settings));
	/* The recording is read twice, and a jitdump is whole only once its process has ended. */
	TRY(input_spool(&injection.session));
	TRY(input_open(&settings->input, &injection.session));
	return write_all(&injection, settings);
}

static const struct option_group groups[] = {
	{ "Output", output_options, 0 },
	{ "Input", input_options, AT(input) },
	{ 0 },
};

const struct command inject_command = {
	.name = "inject",
	.summary = "Rewrite a recording with an ELF image for each JIT function, for perf and binutils",
	.about = "sonde itself needs no such step. The new recording is for perf, objdump and other tools "
		 "that know JIT code only as ELF files.",
	.manual = "reference/jit.md",
	.usage = "--jit [OPTIONS] [-p PID,... | -- COMMAND [ARGUMENTS]]",
	.examples = "sonde inject --jit -o jitted.data && perf report -i jitted.data\n"
		    "sonde inject --jit --sampled-only --jit-dir images -- node app.js\n",
	.groups = groups,
	.perf_only =
		"-b --build-ids -B --mmap2-buildids --mmap2-buildid-all --buildid-all --known-build-ids -s "
		"--sched-stat -v --verbose -k --vmlinux --ignore-vmlinux --kallsyms --itrace --strip "
		"--vm-time-correlation --guest-data --guestmount --convert-callchain",
	.settings_size = sizeof(struct inject_settings),
	.run = run,
};
