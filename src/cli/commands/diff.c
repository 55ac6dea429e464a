/* sonde diff: which functions got slower or faster. */
#include <math.h>

#include "analysis/diff/bytes.h"
#include "analysis/diff/elapsed.h"
#include "analysis/diff/nameless.h"
#include "analysis/diff/namesakes.h"
#include "analysis/diff/regression.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/terminal/console.h"
#include "engine/hybrid.h"
#include "query/columns/task.h"
#include "view/diff/diff.h"
#include "view/export/svg.h"
#include "view/html/comparison.h"

struct format {
	const char *name, *ending;
	struct error *(*write)(const struct diff_view *view, struct stream *stream);
	bool has_graph;
};

/* The first is the default. */
static const struct format formats[] = {
	{ "text", ".txt", diff_text_write },	    { "json", ".json", diff_json_write },
	{ "csv", ".csv", diff_csv_write },	    { "svg", ".svg", diff_svg_write, true },
	{ "html", ".html", diff_html_write, true },
};

struct settings {
	struct input_settings input;
	const char *format, *output, *sort, *threshold, *percent_limit, *event, *max_size;
	struct option_number runs;
	bool children, absolute, idle, fails, quiet;
};

#define AT(member) offsetof(struct settings, member)

static const struct option_spec diff_options[] = {
	{ 0, "runs", OPTION_NUMBER, AT(runs), "N",
	  "The first N recordings are runs from before the change, and the rest from after it." },
	{ 's', "sort", OPTION_TEXT, AT(sort), "KEY,...",
	  "What makes a row: any of report's sort keys, such as dso, comm or srcline. Default: sym." },
	{ 0, "children", OPTION_FLAG, AT(children), NULL,
	  "Compare each function together with all that it called." },
	{ 0, "absolute", OPTION_FLAG, AT(absolute), NULL,
	  "The runs did the same work on a steady machine: take no drift out, and judge the total too." },
	{ 0, "idle", OPTION_FLAG, AT(idle), NULL,
	  "With recordings of --wall: also count the waits that held nothing up, as of an idle pool." },
	{ 0, "threshold", OPTION_TEXT, AT(threshold), "PERCENT",
	  "Flag only changes of at least this part of the function's cost. Default: 5." },
	{ 0, "percent-limit", OPTION_TEXT, AT(percent_limit), "PERCENT",
	  "Flag only changes of at least this part of the total. Default: 0.5." },
	{ 0, "fail-on-regression", OPTION_FLAG, AT(fails), NULL,
	  "Exit with status 1 if the total is slower, or if a slower function has made it rise. With --wall, "
	  "the elapsed time decides." },
	{ 'e', "event", OPTION_TEXT, AT(event), "EVENT",
	  "The event to compare. Default: the first that has samples on both sides." },
	{ 0, "format", OPTION_TEXT, AT(format), "FORMAT",
	  "text, json, csv, svg for a differential flame graph, or html for a page with the table and that "
	  "graph. Default: by the extension of -o, else text." },
	{ 'o', "output", OPTION_TEXT, AT(output), "FILE", "Where to write. Default: standard output." },
	{ 0, "max-size", OPTION_TEXT, AT(max_size), "SIZE",
	  "For svg: merge the narrowest and deepest boxes until the file fits, as in 200K or 20M. Default: 1 "
	  "MB." },
	CALL_WEIGHT_OPTION,
	HYBRID_MERGE_OPTION("On by default."),
	{ 'q', "quiet", OPTION_FLAG, AT(quiet), NULL, "Give no warnings." },
	{ 'f', "force", OPTION_FLAG, AT(input.force), NULL,
	  "With a recording by perf: use jitdumps and perf maps whoever owns them." },
	{ 0, "jobs", OPTION_NUMBER, AT(input.jobs), "N",
	  "Worker threads. Default: one for each CPU, at most 16." },
	FULL_NAMES_OPTION(input),
	{ 0 },
};

static struct error *choose_format(const struct settings *settings, const struct format **chosen)
{
	*chosen = formats;
	for (const struct format *format = formats; format < formats + ARRAY_SIZE(formats); format++)
		if (settings->format ? !strcmp(settings->format, format->name)
				     : settings->output && text_ends_with(settings->output, format->ending)) {
			*chosen = format;
			return NULL;
		}
	return settings->format
		       ? error_with_cure(error_new(ERROR_USAGE, "unknown format '%s'", settings->format),
					 "--format takes text, json, csv, svg or html")
		       : NULL;
}

static struct error *parse_sort(const struct settings *settings, const struct format *format,
				struct column_registry *registry, struct comparison_options *options)
{
	TRY(input_parse_sort(registry, settings->sort, "symbol", &options->sort, NULL));
	if (format->has_graph && !comparison_is_by_function(options))
		return error_with_cure(
			error_new(ERROR_USAGE,
				  "the flame graph compares functions, and takes no other --sort"),
			"leave out --sort, or use --format text, json or csv");
	return NULL;
}

static struct error *parse_limits(const struct settings *settings, struct comparison_options *options)
{
	const char *threshold = settings->threshold ? settings->threshold : "5";
	char *end;

	*options = (struct comparison_options){ .children = settings->children,
						settings->absolute,
						strtod(threshold, &end) / 100 };
	if (end == threshold || (*end && strcmp(end, "%") != 0) || !isfinite(options->threshold) ||
	    options->threshold < 0)
		return error_new(ERROR_USAGE, "--threshold takes a percentage, not '%s'", threshold);
	TRY(input_parse_percent(settings->percent_limit ? settings->percent_limit : "0.5",
				&options->min_share));
	options->min_share /= 100;
	return NULL;
}

/* As in perf, what is not named is perf.data.old and perf.data. */
static struct error *list_runs(const struct settings *settings, const struct operands *operands,
			       text_list *paths, uint32_t runs[2])
{
	if (operands->command)
		return error_with_cure(
			error_new(ERROR_USAGE, "diff compares recordings, and runs no command"),
			"record each build with `sonde record -o FILE`");
	vector_for_each(word, &operands->words)
		TRY_ALLOC(vector_push(paths, *word));
	TRY_ALLOC((paths->count || vector_push(paths, "perf.data.old")) &&
		  (paths->count > 1 || vector_push(paths, "perf.data")));
	if (!settings->runs.given && paths->count > 2)
		return error_with_cure(
			error_new(ERROR_USAGE,
				  "%zu recordings are named, but not which are from before the change",
				  paths->count),
			"name those first, and give their number with --runs");
	if (settings->runs.given && (!settings->runs.value || settings->runs.value >= paths->count))
		return error_new(ERROR_USAGE, "with %zu recordings, --runs takes a number from 1 to %zu",
				 paths->count, paths->count - 1);
	runs[0] = settings->runs.given ? settings->runs.value : 1;
	runs[1] = paths->count - runs[0];
	return NULL;
}

static bool is_named(const struct event *event, const char *name)
{
	return !name || (text_starts_with(event->name, name) && strchr(":/", event->name[strlen(name)]));
}

/* A whole recording of --heap has a peak, but may have nothing live. */
static bool shows_event(const struct event *sampled, const struct event *event)
{
	return sampled == event ||
	       (!strcmp(event->name, HEAP_LIVE_EVENT) && !strcmp(sampled->name, HEAP_PEAK_EVENT));
}

/* The first run of that side without samples of the event, or NO_ID. */
static uint32_t run_without(const struct profile *profile, const uint32_t runs[2], int side,
			    const struct event *event)
{
	for (uint32_t run = side ? runs[0] : 0; run < runs[0] + (side ? runs[1] : 0); run++) {
		size_t i = 0;

		while (i < profile->entries.count &&
		       (entry_recording(profile, &profile->entries.items[i]) != run ||
			!shows_event(profile_event(profile, profile->entries.items[i].context->event),
				     event)))
			i++;
		if (i == profile->entries.count)
			return run;
	}
	return NO_ID;
}

/*
 * Whether every run has samples of the event, in which case it is chosen. It may be spelled in two ways, or
 * have other modifiers. One with the same name is tried first.
 */
static bool try_event(struct notes *notes, const struct profile *profile, size_t index,
		      struct comparison_options *options)
{
	const struct dictionary *dictionary = profile->dictionary;
	const struct event *before = dictionary->events.items[index];

	if (run_without(profile, options->runs, 0, before) != NO_ID)
		return false;
	for (size_t i = 0; i < dictionary->events.count; i++) {
		const struct event *after = dictionary->events.items[(index + i) % dictionary->events.count];
		bool alike =
			(after->attr.type == before->attr.type && after->attr.config == before->attr.config &&
			 event_is_off_cpu(after) == event_is_off_cpu(before)) ||
			(event_counts_cpu_time(before) && event_counts_cpu_time(after));

		if (before->unit == UNIT_BYTES || after->unit == UNIT_BYTES)
			alike = !strcmp(before->name, after->name);
		if (!alike || event_is_wall(after) != event_is_wall(before) ||
		    run_without(profile, options->runs, 1, after) != NO_ID)
			continue;
		if (i)
			notes_add(notes, "%s is compared with %s", before->name, after->name);
		options->events[0] = before->index;
		options->events[1] = after->index;
		options->event_name = before->name;
		options->waits = event_is_off_cpu(before);
		options->counts_bytes = before->unit == UNIT_BYTES;
		options->counts_work = before->attr.type == PERF_TYPE_HARDWARE &&
				       (uint32_t)before->attr.config == PERF_COUNT_HW_INSTRUCTIONS;
		return true;
	}
	return false;
}

static struct error *choose_events(const struct settings *settings, struct session *session,
				   const struct profile *profile, struct comparison_options *options)
{
	const struct dictionary *dictionary = profile->dictionary;
	const char *lacking = NULL;

	for (size_t i = 0; i < dictionary->events.count; i++) {
		const struct event *before = dictionary->events.items[i];
		uint32_t run = run_without(profile, options->runs, 0, before);

		if (!is_named(before, settings->event))
			continue;
		if (try_event(input_notes(session), profile, i, options))
			return NULL;
		if (lacking)
			continue;
		run = run != NO_ID ? run : run_without(profile, options->runs, 1, before);
		lacking = arena_printf(&profile->dictionary->arena, "%s has no samples of %s",
				       session->paths.items[run], before->name);
		TRY_ALLOC(lacking);
	}
	return error_with_cure(
		lacking ? error_new(ERROR_UNAVAILABLE, "%s", lacking)
			: error_new(ERROR_UNAVAILABLE, "no recording has an event called %s",
				    settings->event),
		"record every run with the same -e or --wall; `sonde report --stats` shows the events");
}

static void note_doubts(const struct comparison *comparison, struct notes *notes)
{
	const uint32_t *runs = comparison->options.runs;
	const struct compared *elapsed = &comparison->elapsed;
	bool has_flags = false, has_jit = false;

	vector_for_each(function, &comparison->functions) {
		has_flags |= verdict_is_flagged(function->verdict);
		has_jit |= function->kind == CODE_JIT;
	}
	if (comparison->options.wall_runs && !comparison->has_fixed_length &&
	    !verdict_is_flagged(elapsed->verdict) &&
	    fmin(elapsed_load(comparison), fabs(elapsed->change)) >
		    comparison->options.threshold * elapsed->before)
		notes_add(notes, "the threads waited long for a CPU, so one run of each cannot tell the "
				 "change in elapsed time from the machine's load; see --runs, or --absolute "
				 "if the machine was idle");
	if (comparison->lacks_reference)
		notes_add(notes,
			  "one %s has nearly all the samples, so its change cannot be "
			  "told from one in the machine's speed or in the amount of work; "
			  "record several runs of each build, and see --runs",
			  comparison_is_by_function(&comparison->options) ? "function" : "row");
	else if (has_flags && has_jit && runs[0] + runs[1] == 2)
		notes_add(notes,
			  "a JIT compiler can decide differently in two runs of one build; to rule that out, "
			  "record several runs of each, and see --runs");
}

/* The time of a run is in two events, if its waits were recorded. This compares the one that is not shown. */
static struct error *compare_other_time(struct notes *notes, const struct profile *profile,
					const struct admitted *admitted, const struct comparison *shown,
					struct comparison *other)
{
	const struct dictionary *dictionary = profile->dictionary;

	other->options = shown->options;
	other->options.wall_runs = NULL;
	for (size_t i = 0; i < dictionary->events.count; i++)
		if (event_is_off_cpu(dictionary->events.items[i]) != shown->options.waits &&
		    try_event(notes, profile, i, &other->options))
			return comparison_build(other, admitted);
	return NULL;
}

struct job {
	const struct format *format;
	struct profile profile;
	struct admitted admitted;
	struct wall_runs wall_runs;
	u64_vector block_sizes;
	struct comparison shown, other;
	struct diff_view view;
};

static void job_free(struct job *job)
{
	comparison_free(&job->shown);
	comparison_free(&job->other);
	vector_free(&job->wall_runs.all);
	vector_free(&job->block_sizes);
	admitted_free(&job->admitted);
	profile_free(&job->profile);
}

static struct error *collect_run(void *context, struct engine *engine, const struct collect_options *options,
				 struct profile *profile)
{
	struct job *job = context;

	TRY(wall_runs_collect(&job->wall_runs, engine, options, profile));
	return block_sizes_add(&job->block_sizes, engine, profile);
}

static struct error *match_functions(const struct profile *profile, const struct recordings *recordings,
				     uint32_t runs_before)
{
	CLEANUP(vector_cleanup) frame_sides sides = { 0 };

	TRY(frame_sides_find(profile, runs_before, &sides));
	TRY(nameless_merge_unmatched(profile, sides.items));
	return namesakes_add_files(profile, recordings, sides.items);
}

static struct error *compare(const struct settings *settings, struct session *session, struct job *job)
{
	struct comparison_options *options = &job->shown.options;
	struct profile *profile = &job->profile;
	bool draws = settings->children || job->format->write == diff_svg_write;
	bool stacks = draws || interner_count(&session->where.filter.names[FILTER_OBJECTS]) ||
		      interner_count(&session->where.filter.names[FILTER_SYMBOLS]) ||
		      session->where.conditions.count;
	struct column_list columns = options->sort;

	TRY(column_list_add(&columns, RECORDING_COLUMN));
	job->wall_runs = (struct wall_runs){ settings->idle || settings->input.critical_path,
					     .names_callers = !stacks };
	/* A page has stacks too, but its rows are those of the table. */
	stacks |= job->format->has_graph;
	if (!settings->input.latency)
		session->maker = (struct profile_maker){ job, collect_run };
	options->block_sizes = &job->block_sizes;
	TRY(input_collect(&settings->input, session, &columns,
			  (struct collect_options){ stacks, .threads = true, .samples = true, .slices = true,
						    .inlines = stacks },
			  profile));
	TRY(choose_events(settings, session, profile, options));
	if (event_is_wall(profile_event(profile, options->events[0])))
		options->wall_runs = job->wall_runs.all.items;
	options->is_narrowed = where_narrows(&session->where);
	if (settings->children && !event_has_stacks(profile_event(profile, options->events[1])))
		return error_with_cure(error_new(ERROR_UNAVAILABLE,
						 "--children needs call stacks, which the recordings lack"),
				       "record them with -g");
	TRY(match_functions(profile, session->recordings, options->runs[0]));
	TRY(admitted_build(&job->admitted, profile, &session->where, &options->sort));
	TRY(comparison_build(&job->shown, &job->admitted));
	if (settings->fails && !settings->event)
		TRY(compare_other_time(input_notes(session), profile, &job->admitted, &job->shown,
				       &job->other));
	note_doubts(&job->shown, input_notes(session));
	return NULL;
}

static struct error *write_job(void *context, struct stream *stream)
{
	const struct job *job = context;

	return job->format->write(&job->view, stream);
}

static void name_regression(const struct comparison *comparison, const struct compared *cause)
{
	CLEANUP(buffer_free) struct buffer words = { 0 };

	diff_name_regression(comparison, cause, &words);
	console_say("there is a regression: %s", buffer_text(&words));
}

static struct error *run(void *parsed, const struct operands *operands, int *status)
{
	struct settings *settings = parsed;
	CLEANUP(session_free)
	struct session session = {
		.merges = true, .keeps_states = true, .keeps_heap = true, .compares = true
	};
	CLEANUP(job_free) struct job job = { 0 };
	CLEANUP(vector_cleanup) text_list paths = { 0 };
	const char *path = settings->output ? settings->output : "-";

	TRY(choose_format(settings, &job.format));
	TRY(svg_parse_max_size(settings->max_size, job.format->write == diff_svg_write, &job.view.max_size));
	TRY(parse_limits(settings, &job.shown.options));
	TRY(parse_sort(settings, job.format, &session.columns, &job.shown.options));
	TRY(list_runs(settings, operands, &paths, job.shown.options.runs));
	settings->input.path = paths.items[0];
	settings->input.paths = paths;
	session.merges_hybrid = !settings->event || !hybrid_names_core(settings->event);
	TRY(input_prepare(&settings->input, &(struct operands){ 0 }, FORMAT_TEXT, &session));
	TRY(input_check_output(&session, path));
	TRY(output_check(path, NULL));
	TRY(input_open(&settings->input, &session));
	TRY(compare(settings, &session, &job));

	const struct compared *regression = settings->fails ? regression_find(&job.shown) : NULL;
	const struct compared *hidden = job.other.functions.count ? regression_find(&job.other) : NULL;

	*status = regression || hidden;
	job.view = (struct diff_view){ &job.shown,
				       &job.profile,
				       &job.admitted,
				       session.paths.items,
				       !settings->output && console_has_colour(),
				       job.view.max_size,
				       session.recordings,
				       session.where.filter.frames,
				       settings->input.full_names };
	TRY(output_stream(path, &(struct output_source){ write_job, &job }));
	if (settings->quiet)
		return NULL;
	TRY(input_warn(&session));
	if (regression)
		name_regression(&job.shown, regression);
	if (hidden) {
		name_regression(&job.other, hidden);
		console_say("that is in %s, which `-e %s` shows",
			    job.other.options.waits ? "the waits" : "the time on a CPU",
			    job.other.options.event_name);
	}
	return NULL;
}

static const struct option_group groups[] = {
	{ "Diff", diff_options, 0 },
	{ "Filters", filter_options, AT(input) },
	{ "Frames", frame_options, AT(input) },
	{ "Elapsed time", elapsed_options, AT(input) },
	{ "Keys", column_options, AT(input) },
	{ "Names", naming_options, AT(input) },
	{ 0 },
};

const struct command diff_command = {
	.name = "diff",
	.summary = "Compare two builds: which functions got slower or faster",
	.about = "Functions are matched by name, so the recordings may be of different builds. The largest "
		 "changes come first, and those within sampling noise are marked as such.",
	.manual = "reference/diff.md",
	.usage = "[OPTIONS] [BEFORE [AFTER]]",
	.examples = "  sonde diff old.data new.data                 the changes, with the noise marked\n"
		    "  sonde diff old.data new.data -s dso          the same by program and library\n"
		    "  sonde diff old.data new.data -o change.html  a page to explore, or to send\n"
		    "  sonde diff old.data new.data -o change.svg   a differential flame graph\n"
		    "  sonde diff --runs 3 old.[123] new.[123] --fail-on-regression\n",
	.groups = groups,
	.perf_only = "-C -c -b --baseline-only -D --dump-raw-trace -F --formula -m --modules -p --period -t "
		     "--field-separator -v --verbose --compute --cycles-hist --order --percentage --stream",
	.max_words = SIZE_MAX,
	.settings_size = sizeof(struct settings),
	.run = run,
};
