/* sonde export: a recording as a picture, or in another tool's format. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/input.h"
#include "view/html/page.h"

struct format {
	const char *name;
	const char *ending; /* of a file in this format */
	const char *default_path; /* "-" is standard output */
	bool lists_samples; /* see struct profile_options */
	enum frame_detail detail;
	struct error *(*write)(const struct export_input *input, struct buffer *out);
};

/* The first is the default. */
static const struct format formats[] = {
	{ "html", ".html", "profile.html", true, DETAIL_SYMBOLS, html_write },
};

struct settings {
	struct input_settings input;
	const char *format, *output, *title;
	text_list source_maps;
	enum choice source;
	bool quiet;
};

#define AT(member) offsetof(struct settings, member)

static const struct option_spec export_options[] = {
	{ 0, "format", OPTION_TEXT, AT(format), "FORMAT", "html. Default: by the ending of -o, else html." },
	{ 'o', "output", OPTION_TEXT, AT(output), "FILE",
	  "Where to write, or - for standard output. Default: profile.html." },
	{ 0, "title", OPTION_TEXT, AT(title), "TEXT", "The heading. Default: the recorded command." },
	{ 0, "source", OPTION_CHOICE, AT(source), NULL,
	  "For html: put the source lines of hot functions into the page. On by default." },
	{ 0, "source-map", OPTION_LIST, AT(source_maps), "OLD=NEW",
	  "Look under the folder NEW for files that were compiled under OLD. May be repeated." },
	{ 'q', "quiet", OPTION_FLAG, AT(quiet), NULL, "Say nothing but errors." },
	{ 0 },
};

static struct error *choose_format(const struct settings *settings, const struct format **chosen)
{
	CLEANUP(buffer_free) struct buffer names = { 0 };

	*chosen = formats;
	for (const struct format *format = formats; format < formats + ARRAY_SIZE(formats); format++) {
		if (settings->format ? !strcmp(settings->format, format->name)
				     : settings->output && text_ends_with(settings->output, format->ending)) {
			*chosen = format;
			return NULL;
		}
		buffer_printf(&names, "%s%s", names.size ? ", " : "", format->name);
	}
	if (!settings->format)
		return NULL;
	return error_with_cure(error_new(ERROR_USAGE, "unknown format '%s'", settings->format),
			       "--format takes %s", buffer_text(&names));
}

static struct error *check_output(const char *path, const char *recording)
{
	struct stat output, input;

	if (stat(path, &output) || stat(recording, &input) || output.st_dev != input.st_dev ||
	    output.st_ino != input.st_ino || !S_ISREG(input.st_mode))
		return NULL;
	return error_with_cure(error_new(ERROR_USAGE, "-o names %s, which is the recording itself", path),
			       "write to another file");
}

/* The file is touched only once all of its contents are ready. */
static struct error *save(const char *path, struct buffer *contents)
{
	TRY_ALLOC(!contents->failed);
	if (!strcmp(path, "-"))
		return buffer_flush(contents, STDOUT_FILENO);

	CLEANUP(file_close) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);

	if (fd < 0)
		return error_with_cure(error_system(errno, "cannot create %s", path),
				       "name another file with -o");
	return file_write(fd, path, contents->bytes, contents->size);
}

static struct error *convert(const struct settings *settings, const struct format *format,
			     struct engine *engine, struct source_files *sources, struct buffer *out)
{
	CLEANUP(profile_free) struct profile profile = { 0 };
	struct export_input input = { engine, &profile, settings->title, settings->input.inlines != CHOICE_NO,
				      settings->source != CHOICE_NO ? sources : NULL };
	struct profile_options options = { .stacks = true,
					   .threads = true,
					   .samples = format->lists_samples,
					   .max_depth = settings->input.max_stack.value };

	engine->symbolise.detail = format->detail;
	engine->symbolise.inlines = input.inlines;
	TRY(profile_collect(engine, &options, &profile));
	return format->write(&input, out);
}

static struct error *run(void *parsed, const struct operands *operands, int *status)
{
	const struct settings *settings = parsed;
	CLEANUP(session_free) struct session session = { 0 };
	CLEANUP(buffer_free) struct buffer out = { 0 };
	CLEANUP(source_files_free)
	struct source_files sources = { { settings->source_maps.items, settings->source_maps.count,
					  .root = settings->input.symfs } };
	const struct format *format;

	(void)status;
	TRY(choose_format(settings, &format));
	TRY(source_paths_check(&sources.paths));

	const char *path = settings->output ? settings->output : format->default_path;
	bool to_stdout = !strcmp(path, "-");

	TRY(input_prepare(&settings->input, operands, to_stdout ? FORMAT_JSON : FORMAT_TEXT, &session));
	TRY(check_output(path, session.path));
	TRY(input_open(&settings->input, &session));
	TRY(convert(settings, format, session.engine, &sources, &out));
	TRY(save(path, &out));
	if (settings->quiet)
		return NULL;
	TRY(input_warn(&session));
	if (!to_stdout)
		console_say("wrote %s", path);
	return NULL;
}

static const struct option_group groups[] = {
	{ "Export", export_options, 0 },
	INPUT_OPTION_GROUPS(struct settings, input),
	{ 0 },
};

const struct command export_command = {
	.name = "export",
	.summary = "Write a flame graph, or another tool's format",
	.usage = "[OPTIONS] [-- COMMAND]",
	.examples = "  sonde export -- node app.js         record app.js, then write profile.html\n"
		    "  sonde export -o slow.html -c app    the threads called app, from perf.data\n",
	.groups = groups,
	.settings_size = sizeof(struct settings),
	.run = run,
};
