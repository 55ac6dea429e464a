/* sonde export: a recording as a picture, or in another tool's format. */
#include <unistd.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/export_panels.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/terminal/console.h"
#include "query/columns/task.h"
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
	struct error *(*write)(const struct export_input *input, struct stream *stream);
	const char *groups; /* the default of --group-by, or NULL if that does not apply */
	bool has_weights, is_compressed;
};

/* The first is the default. */
static const struct format formats[] = {
	{ "html", { ".html", ".htm" }, "profile.html", true, DETAIL_SYMBOLS, html_write },
	{ "svg", { ".svg" }, "profile.svg", false, DETAIL_SYMBOLS, svg_write, "comm", true },
	{ "folded", { ".folded", ".collapsed" }, "-", false, DETAIL_SYMBOLS, folded_write, "comm", true },
	{ "pprof",
	  { ".pb", ".pprof" },
	  "profile.pb.gz",
	  true,
	  DETAIL_LINES,
	  pprof_write,
	  "none",
	  true,
	  true },
	{ "firefox", { ".json" }, "profile.json", true, DETAIL_LINES, firefox_write, NULL, true },
};

struct settings {
	struct input_settings input;
	const char *format, *output, *title, *groups, *weight, *max_size;
	text_list source_maps;
	enum choice source;
	struct panel_settings panels;
	bool quiet;
};

#define AT(member) offsetof(struct settings, member)

static const struct option_spec export_options[] = {
	{ 0, "format", OPTION_TEXT, AT(format), "FORMAT",
	  "html, svg, folded, pprof or firefox. Default: by the extension of -o, else html." },
	{ 'o', "output", OPTION_TEXT, AT(output), "FILE",
	  "Where to write, or - for standard output. Default: profile.html, .svg, .pb.gz or .json, and - for "
	  "folded. A name that ends in .gz is compressed." },
	{ 0, "title", OPTION_TEXT, AT(title), "TEXT", "The heading. Default: the recorded command." },
	{ 0, "group-by", OPTION_TEXT, AT(groups), "KEY,...",
	  "Any of report's sort keys, or none. For svg and folded they are the levels above the functions, "
	  "by "
	  "default comm, after host if there are several. For pprof they are further labels." },
	{ 0, "weight", OPTION_TEXT, AT(weight), "KIND",
	  "samples or period, except for html. Default: period, but samples for folded where they are alike "
	  "and none is a wait. Any other word weighs recorded calls: a parameter, an expression such as "
	  "r->len, result or duration." },
	{ 0, "max-size", OPTION_TEXT, AT(max_size), "SIZE",
	  "For svg: merge the narrowest and deepest boxes until the file fits, as in 200K or 20M. Default: 1 "
	  "MB." },
	{ 0, "source", OPTION_CHOICE, AT(source), NULL,
	  "For html: put the source lines of hot functions into the page. On by default." },
	{ 0, "source-map", OPTION_LIST, AT(source_maps), "OLD=NEW",
	  "Look under the directory NEW for files that were compiled under OLD. May be repeated." },
	{ 0, "values", OPTION_CHOICE, AT(panels.values), NULL,
	  "For html: add histograms of the hot functions' parameters. Default: if the recording allows." },
	{ 0, "sharing", OPTION_CHOICE, AT(panels.sharing), NULL,
	  "For html: add maps of contended cache lines. Default: if the recording allows." },
	{ 0, "layout", OPTION_CHOICE, AT(panels.layout), NULL,
	  "For html: add the layouts of the busiest structs. Default: if it was recorded by mem, or with "
	  "-d." },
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
	if (settings->format ? !strcmp(settings->format, "csv")
			     : settings->output && text_ends_with(settings->output, ".csv"))
		return error_with_cure(error_new(ERROR_USAGE, "export writes stacks, and no CSV"),
				       "for a table, use `sonde report --format csv > FILE`");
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

/* On their own, the keys about tasks always nest in the same order. */
static struct error *parse_groups(struct column_registry *registry, const char *text,
				  struct column_list *groups)
{
	const struct column *const nesting[] = { HOST_COLUMN, PID_COLUMN, TID_COLUMN, COMM_COLUMN };
	struct column_list tasks = { 0 };

	do {
		size_t length = strcspn(text, ",");
		const struct column *column;

		if (!text_is_word(text, length, "none")) {
			TRY(column_registry_find(registry, text, length, "--group-by", &column));
			TRY(column_list_add(groups, column));
		}
		text += length;
	} while (*text++);
	for (size_t i = 0; i < ARRAY_SIZE(nesting); i++)
		if (column_list_has(groups, nesting[i]))
			TRY(column_list_add(&tasks, nesting[i]));
	if (tasks.count == groups->count)
		*groups = tasks;
	return NULL;
}

static struct error *parse_style(const struct settings *settings, const struct format *format,
				 struct column_registry *registry, struct export_input *input)
{
	const char *weight = settings->input.weight ? NULL : settings->weight;
	bool asks_for_panel = settings->panels.values == CHOICE_YES ||
			      settings->panels.sharing == CHOICE_YES || settings->panels.layout == CHOICE_YES;

	if ((settings->groups && !format->groups) || (weight && !format->has_weights))
		return error_with_cure(error_new(ERROR_USAGE, "%s does not go with the format %s",
						 format->has_weights || !weight ? "--group-by" : "--weight",
						 format->name),
				       "leave it out, or use --format svg, folded or pprof");
	if (asks_for_panel && format->write != html_write)
		return error_new(ERROR_USAGE,
				 "--values, --sharing and --layout go only with the format html");
	if (asks_for_panel && settings->input.conditions.count)
		return error_with_cure(
			error_new(ERROR_USAGE,
				  "--where cannot narrow the views of --values, --sharing and --layout"),
			"use --comms, --pid, --tid, --cpu, --time, --dsos or --symbols in its place");
	TRY(svg_parse_max_size(settings->max_size, format->write == svg_write, &input->max_size));
	input->weight = !settings->weight	   ? WEIGH_AS_USUAL
			: weight && *weight == 's' ? WEIGH_SAMPLES
						   : WEIGH_PERIOD;
	input->title = settings->title;
	input->inlines = settings->input.inlines != CHOICE_NO;
	return format->groups ? parse_groups(registry, settings->groups ?: format->groups, &input->groups)
			      : NULL;
}

struct job {
	const struct format *format;
	struct export_input input;
	struct profile profile;
	struct admitted admitted;
	struct wall_times wall;
};

static void job_free(struct job *job)
{
	buffer_free(&job->input.values);
	buffer_free(&job->input.sharing);
	buffer_free(&job->input.layout);
	wall_times_free(&job->wall);
	admitted_free(&job->admitted);
	profile_free(&job->profile);
}

static struct error *place_states(struct session *session, struct job *job)
{
	if (session->engine && wall_event_of(session->engine)) {
		job->input.wall = &job->wall;
		return wall_times_build(&job->wall, session->engine, &job->profile);
	}
	vector_for_each(event, &job->profile.dictionary->events)
		if (event_is_wall(*event))
			notes_add(input_notes(session), "the states of threads are left out of a sum of "
							"recordings; export one alone to see them");
	return NULL;
}

static struct error *collect(const struct settings *settings, struct session *session, struct job *job)
{
	const struct format *format = job->format;
	const struct profile *profile = &job->profile;
	struct export_input *input = &job->input;
	struct column_list columns = input->groups, identity = { 0 };
	struct collect_options options = { .stacks = true,
					   .threads = true,
					   .samples = format->lists_samples,
					   .samples_beside_waits = format->write == folded_write,
					   .lines = format->detail == DETAIL_LINES || input->has_other_frames,
					   .inlines = true };

	if (session->keeps_states && session->engine && wall_event_of(session->engine))
		options.labels.items[options.labels.count++] = &wall_object_label;
	TRY(format->write == html_write
		    ? panels_collect(&settings->panels, &settings->input, session, options, &job->profile,
				     input)
		    : input_collect(&settings->input, session, &columns, options, &job->profile));
	TRY(session->keeps_states ? place_states(session, job) : NULL);
	TRY(format->write == html_write ? column_list_add(&identity, &page_function_column) : NULL);
	TRY(admitted_build(&job->admitted, profile, &session->where, &identity));
	if (!profile->dictionary->info.samples)
		notes_add(input_notes(session), "%s has no samples", profile->dictionary->info.path);
	else if (!job->admitted.sampled_events)
		notes_add(input_notes(session),
			  "no sample is left after the filters; `sonde script` shows the "
			  "names, ids and times that there are");
	input->recordings = session->recordings;
	input->where = &session->where;
	input->jobs = session->jobs;
	input->profile = profile;
	input->admitted = &job->admitted;
	if (columns_need_host(&input->groups, !settings->groups, profile))
		TRY(column_list_insert(&input->groups, 0, HOST_COLUMN));
	return NULL;
}

/* What a filter leaves out is not in the file. A filter on code admits other stacks in each view. */
static void choose_frames(const struct input_settings *settings, struct session *session, struct job *job)
{
	bool filters_code = settings->objects.count || settings->symbols.count || settings->max_stack.given;

	for (size_t i = 0; i < session->where.columns.count; i++)
		filters_code |= session->where.columns.items[i]->of_code;
	job->input.has_other_frames = job->format->write == html_write && !settings->frames &&
				      !filters_code && !session->paths.count;
	job->input.frames = job->input.has_other_frames ? input_defer_frames(settings, session)
							: session->where.filter.frames;
}

static struct error *write_job(void *context, struct stream *stream)
{
	const struct job *job = context;

	return job->format->write(&job->input, stream);
}

static struct error *run(void *parsed, const struct operands *operands, int *status)
{
	struct settings *settings = parsed;
	CLEANUP(session_free) struct session session = { .merges = true, .merges_hybrid = true };
	CLEANUP(source_files_free)
	struct source_files sources = { { settings->source_maps.items, settings->source_maps.count,
					  .root = settings->input.symfs } };
	CLEANUP(job_free)
	struct job job = { .input.sources = settings->source != CHOICE_NO ? &sources : NULL };

	(void)status;
	if (settings->weight && !text_is_any(settings->weight, "samples", "period"))
		settings->input.weight = settings->weight;
	TRY(choose_format(settings, &job.format));
	TRY(parse_style(settings, job.format, &session.columns, &job.input));
	TRY(source_paths_check(&sources.paths));

	const struct format *format = job.format;
	const char *path = settings->output ? settings->output : format->default_path;
	bool to_stdout = !strcmp(path, "-"), packs = format->is_compressed || text_ends_with(path, ".gz");

	if (to_stdout && format->is_compressed && isatty(STDOUT_FILENO))
		return error_with_cure(error_new(ERROR_USAGE,
						 "%s is not text, and standard output is a terminal",
						 format->name),
				       "name a file with -o");
	if (!settings->input.calls.functions.count)
		panels_request(&settings->panels, &session.request);
	session.keeps_states =
		(format->write == html_write || format->write == firefox_write) && !settings->input.latency;
	session.keeps_heap = format->write == html_write;
	session.shows_values = format->write == html_write && settings->panels.values != CHOICE_NO;
	session.request.result_path = path;
	if (input_records(&settings->input, operands))
		TRY(output_check(path, operands->command));
	TRY(input_prepare(&settings->input, operands, to_stdout ? FORMAT_JSON : FORMAT_TEXT, &session));
	TRY(input_check_output(&session, path));
	TRY(output_check(path, NULL));
	choose_frames(&settings->input, &session, &job);
	TRY(input_open(&settings->input, &session));
	TRY(collect(settings, &session, &job));
	TRY(to_stdout ? input_keep(&session) : NULL);
	TRY(output_stream(path, &(struct output_source){ write_job, &job, packs ? export_gzip : NULL }));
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
	{ "Elapsed time", elapsed_options, AT(input) },
	{ "Calls", call_options, AT(input.calls) },
	{ "Memory behind arguments", capture_options, AT(input.calls) },
	{ "Inside calls", within_options, AT(input) },
	{ "Keys", column_options, AT(input) },
	{ 0 },
};

const struct command export_command = {
	.name = "export",
	.summary = "Write a flame graph, or another tool's format",
	.about = "The default is one HTML page that works offline, with a flame graph, a timeline, a table "
		 "of functions and annotated code.",
	.manual = "reference/export.md",
	.usage = "[OPTIONS] [-p PID,... | -- COMMAND]",
	.examples = "  sonde export -- node app.js         record app.js, then write profile.html\n"
		    "  sonde export -o slow.html -c app    the threads called app, from perf.data\n"
		    "  sonde export --format folded        stacks for flamegraph.pl or speedscope\n"
		    "  sonde export --function write --weight result -o written.svg -- ./app\n"
		    "  sonde export -i *.data -o a.pb.gz   many recordings, as one profile for pprof\n",
	.groups = groups,
	.max_words = SIZE_MAX,
	.settings_size = sizeof(struct settings),
	.run = run,
};
