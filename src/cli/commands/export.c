/* sonde export: a recording as a picture, or in another tool's format. */
#include <unistd.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/export_panels.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/terminal/console.h"
#include "view/export/firefox.h"
#include "view/export/folded.h"
#include "view/export/pprof.h"
#include "view/export/svg.h"
#include "view/html/page.h"

struct format {
	const char *name;
	const char *endings[2]; /* of a file in this format, before any ".gz" */
	const char *default_path; /* "-" is standard output */
	bool lists_samples; /* see struct collect_options */
	enum frame_detail detail;
	struct error *(*write)(const struct export_input *input, struct buffer *out);
	bool has_groups, has_weights, is_compressed;
};

/* The first is the default. */
static const struct format formats[] = {
	{ "html", { ".html", ".htm" }, "profile.html", true, DETAIL_SYMBOLS, html_write },
	{ "svg", { ".svg" }, "profile.svg", false, DETAIL_SYMBOLS, svg_write, true, true },
	{ "folded", { ".folded", ".collapsed" }, "-", false, DETAIL_SYMBOLS, folded_write, true, true },
	{ "pprof", { ".pb", ".pprof" }, "profile.pb.gz", true, DETAIL_LINES, pprof_write, false, true, true },
	{ "firefox", { ".json" }, "profile.json", true, DETAIL_LINES, firefox_write, false, true },
};

struct settings {
	struct input_settings input;
	const char *format, *output, *title, *groups, *weight;
	text_list source_maps;
	enum choice source;
	struct panel_settings panels;
	bool quiet;
};

#define AT(member) offsetof(struct settings, member)

static const struct option_spec export_options[] = {
	{ 0, "format", OPTION_TEXT, AT(format), "FORMAT",
	  "html, svg, folded, pprof or firefox. Default: by the ending of -o, else html." },
	{ 'o', "output", OPTION_TEXT, AT(output), "FILE",
	  "Where to write, or - for standard output. Default: profile.html, .svg, .pb.gz or .json, and - for "
	  "folded. A name that ends in .gz is compressed." },
	{ 0, "title", OPTION_TEXT, AT(title), "TEXT", "The heading. Default: the recorded command." },
	{ 0, "group-by", OPTION_TEXT, AT(groups), "KEY,...",
	  "For svg and folded, the levels above the functions: host, pid, tid, comm, or none. Default: comm, "
	  "after host if there are several." },
	{ 0, "weight", OPTION_TEXT, AT(weight), "KIND",
	  "Except for html: count samples, or weigh each by its period. Default: period, but samples for "
	  "folded "
	  "where they are alike and none is a wait." },
	{ 0, "source", OPTION_CHOICE, AT(source), NULL,
	  "For html: put the source lines of hot functions into the page. On by default." },
	{ 0, "source-map", OPTION_LIST, AT(source_maps), "OLD=NEW",
	  "Look under the directory NEW for files that were compiled under OLD. May be repeated." },
	{ 0, "values", OPTION_CHOICE, AT(panels.values), NULL,
	  "For html: add histograms of the hot functions' parameters. Default: if the recording allows." },
	{ 0, "sharing", OPTION_CHOICE, AT(panels.sharing), NULL,
	  "For html: add maps of contended cache lines. Default: if the recording allows." },
	WHERE_OPTION,
	HYBRID_MERGE_OPTION("On by default."),
	{ 'q', "quiet", OPTION_FLAG, AT(quiet), NULL, "Say nothing but errors." },
	{ 0 },
};

static bool has_ending(const char *path, const struct format *format)
{
	size_t length = strlen(path) - (text_ends_with(path, ".gz") ? strlen(".gz") : 0);

	for (size_t i = 0; i < ARRAY_SIZE(format->endings) && format->endings[i]; i++) {
		size_t size = strlen(format->endings[i]);

		if (length >= size && !strncmp(path + length - size, format->endings[i], size))
			return true;
	}
	return false;
}

static struct error *choose_format(const struct settings *settings, const struct format **chosen)
{
	CLEANUP(buffer_free) struct buffer names = { 0 };

	*chosen = formats;
	for (const struct format *format = formats; format < formats + ARRAY_SIZE(formats); format++) {
		if (settings->format ? !strcmp(settings->format, format->name)
				     : settings->output && has_ending(settings->output, format)) {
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

static struct error *parse_style(const struct settings *settings, const struct format *format,
				 struct export_input *input)
{
	const char *weight = settings->weight;

	if ((settings->groups && !format->has_groups) || (weight && !format->has_weights))
		return error_with_cure(error_new(ERROR_USAGE, "%s does not go with the format %s",
						 format->has_weights || !weight ? "--group-by" : "--weight",
						 format->name),
				       "leave it out, or use --format svg or folded");
	if (format->write != html_write &&
	    (settings->panels.values == CHOICE_YES || settings->panels.sharing == CHOICE_YES))
		return error_new(ERROR_USAGE, "--values and --sharing go only with the format html");
	if (weight && strcmp(weight, "samples") != 0 && strcmp(weight, "period") != 0)
		return error_new(ERROR_USAGE, "--weight takes samples or period, not '%s'", weight);
	input->weight = !weight ? WEIGH_AS_USUAL : *weight == 's' ? WEIGH_SAMPLES : WEIGH_PERIOD;
	input->title = settings->title;
	input->inlines = settings->input.inlines != CHOICE_NO;
	return flame_parse_groups(settings->groups ? settings->groups : "comm", &input->groups);
}

static void explain_emptiness(const struct session *session, const struct profile *profile)
{
	CLEANUP(stack_list_free) struct stack_list list = { 0 };
	struct notes *notes = input_notes(session);

	if (profile->entries.count && !where_narrows(&session->where))
		return;
	notes_add_error(notes, stack_list_build(&list, profile, &session->where));
	if (!profile->dictionary->info.samples)
		notes_add(notes, "%s has no samples", profile->dictionary->info.path);
	else if (!list.stacks.count)
		notes_add(notes, "no sample is left after the filters; `sonde script` shows the "
				 "names, ids and times that there are");
}

static struct error *convert(const struct settings *settings, const struct format *format,
			     struct session *session, struct export_input input, struct buffer *out)
{
	CLEANUP(profile_free) struct profile profile = { 0 };
	struct collect_options options = { .stacks = true,
					   .threads = true,
					   .samples = format->lists_samples,
					   .samples_beside_waits = format->write == folded_write,
					   .lines = format->detail == DETAIL_LINES,
					   .inlines = true };

	TRY(input_collect(&settings->input, session, &(struct column_list){ 0 }, options, &profile));
	explain_emptiness(session, &profile);
	input.recordings = session->recordings;
	input.where = &session->where;
	input.jobs = session->jobs;
	input.profile = &profile;
	if (profile_host_count(&profile) > 1 &&
	    (!settings->groups || (input.groups & (GROUP_PID | GROUP_TID))))
		input.groups |= GROUP_HOST;

	struct error *error = format->write == html_write
				      ? panels_collect(&settings->panels, &settings->input, session, &input)
				      : NULL;

	error = error ? error : format->write(&input, out);
	buffer_free(&input.values);
	buffer_free(&input.sharing);
	return error;
}

static struct error *save(const char *path, const struct format *format, struct buffer *contents)
{
	CLEANUP(buffer_free) struct buffer packed = { 0 };

	if (format->is_compressed || !text_ends_with(path, ".gz"))
		return output_save(path, contents);
	TRY(export_gzip(contents, &packed));
	return output_save(path, &packed);
}

static struct error *run(void *parsed, const struct operands *operands, int *status)
{
	const struct settings *settings = parsed;
	CLEANUP(session_free) struct session session = { .merges = true, .merges_hybrid = true };
	CLEANUP(buffer_free) struct buffer out = { 0 };
	CLEANUP(source_files_free)
	struct source_files sources = { { settings->source_maps.items, settings->source_maps.count,
					  .root = settings->input.symfs } };
	struct export_input input = { .sources = settings->source != CHOICE_NO ? &sources : NULL };
	const struct format *format;

	(void)status;
	TRY(choose_format(settings, &format));
	TRY(parse_style(settings, format, &input));
	TRY(source_paths_check(&sources.paths));

	const char *path = settings->output ? settings->output : format->default_path;
	bool to_stdout = !strcmp(path, "-");

	if (to_stdout && format->is_compressed && isatty(STDOUT_FILENO))
		return error_with_cure(error_new(ERROR_USAGE,
						 "%s is not text, and standard output is a terminal",
						 format->name),
				       "name a file with -o");
	panels_request(&settings->panels, &session.request);
	session.request.result_path = path;
	if (input_records(&settings->input, operands))
		TRY(output_check(path, operands->command));
	TRY(input_prepare(&settings->input, operands, to_stdout ? FORMAT_JSON : FORMAT_TEXT, &session));
	TRY(input_check_output(&session, path));
	TRY(output_check(path, NULL));
	TRY(input_open(&settings->input, &session));
	TRY(convert(settings, format, &session, input, &out));
	TRY(to_stdout ? input_keep(&session) : NULL);
	TRY(save(path, format, &out));
	TRY(input_keep(&session));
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
	.about = "The default is one HTML page that works offline, with a flame graph, a timeline, a table "
		 "of functions and annotated code.",
	.manual = "export.md",
	.usage = "[OPTIONS] [-p PID,... | -- COMMAND]",
	.examples = "  sonde export -- node app.js         record app.js, then write profile.html\n"
		    "  sonde export -o slow.html -c app    the threads called app, from perf.data\n"
		    "  sonde export --format folded        stacks for flamegraph.pl or speedscope\n"
		    "  sonde export -i *.data -o a.pb.gz   many recordings, as one profile for pprof\n",
	.groups = groups,
	.max_words = SIZE_MAX,
	.settings_size = sizeof(struct settings),
	.run = run,
};
