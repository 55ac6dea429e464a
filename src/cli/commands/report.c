/* sonde report: where the time went. */
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/input.h"
#include "cli/inspect.h"
#include "cli/longest_waits.h"
#include "cli/options/table.h"
#include "cli/summary.h"
#include "cli/terminal/console.h"
#include "cli/terminal/pager.h"
#include "cli/terminal/screen.h"
#include "engine/cures.h"
#include "engine/findings.h"
#include "engine/frame_views.h"
#include "query/columns/branch.h"
#include "query/columns/code.h"
#include "query/columns/figure.h"
#include "query/columns/task.h"
#include "view/inspect/header.h"
#include "view/report/csv.h"
#include "view/report/json.h"
#include "view/report/text.h"
#include "view/report/waits.h"

struct settings {
	struct input_settings input;
	struct table_settings table;
	const char *format, *graph, *percentage, *separator, *waits;
	enum choice children;
	bool inverted, branches, quiet, hide_unnamed, full_paths, thread_counts;
	bool header, header_only, topology, stats, dump, stdio, tui, summary;
};

#define AT(member) offsetof(struct settings, member)

static const struct option_spec report_options[] = {
	{ 0, "summary", OPTION_FLAG, AT(summary), NULL,
	  "Print one screen: elapsed and CPU time, your hottest functions with their lines, the waits or "
	  "allocations if recorded, and what to run next." },
	{ 'F', "fields", OPTION_TEXT, AT(table.fields), "KEY,...",
	  "The columns, in this order: sort keys, overhead, overhead_children, overhead_sys, overhead_us, "
	  "sample and period. +KEY adds to the usual ones." },
	{ 0, "children", OPTION_CHOICE, AT(children), NULL,
	  "Show the cost of each row with all that it called, and order by it. On by default where there are "
	  "stacks." },
	{ 'g', "call-graph", OPTION_OPTIONAL_TEXT, AT(graph), "WORD,...",
	  "The graph under each row: graph, fractal, flat, folded or none; a threshold in percent; caller or "
	  "callee; function, address or srcline; percent, period or count. Default: graph,0.5,caller, and "
	  "callee with --no-children." },
	{ 'G', "inverted", OPTION_FLAG, AT(inverted), NULL, "The same as -g caller." },
	{ 'b', "branch-stack", OPTION_FLAG, AT(branches), NULL,
	  "Count the recorded branches by source and target, in place of the samples." },
	{ 0, "waits", OPTION_ATTACHED_TEXT, AT(waits), "N",
	  "List the longest single waits of --wall, with their times, stacks and wakers. Default: 10." },
	{ 0, "percentage", OPTION_TEXT, AT(percentage), "KIND",
	  "absolute: shares of all samples (the default); relative: of those that the filters admit." },
	{ 'U', "hide-unresolved", OPTION_FLAG, AT(hide_unnamed), NULL,
	  "Leave out the samples and callers that have no symbol." },
	CALL_WEIGHT_OPTION,
	HYBRID_MERGE_OPTION("On by default, except in the text."),
	{ 0, "full-source-path", OPTION_FLAG, AT(full_paths), NULL,
	  "Show source files with their directories." },
	{ 't', "field-separator", OPTION_TEXT, AT(separator), "TEXT",
	  "Put this between fields, in place of columns." },
	{ 'q', "quiet", OPTION_FLAG, AT(quiet), NULL,
	  "Print the rows alone, with no headings and no warnings." },
	{ 0, "stdio", OPTION_FLAG, AT(stdio), NULL, "Print text in perf's layout, even on a terminal." },
	{ 0, "tui", OPTION_FLAG, AT(tui), NULL,
	  "Open the TUI, which is the default on a terminal. In it, ? lists the keys." },
	{ 0, "format", OPTION_TEXT, AT(format), "text|json|csv", "Default: text." },
	FULL_NAMES_OPTION(input),
	{ 0 },
};

static const struct option_spec inspect_options[] = {
	{ 0, "header", OPTION_FLAG, AT(header), NULL,
	  "Print what the recording says about itself before the report." },
	{ 0, "header-only", OPTION_FLAG, AT(header_only), NULL, "Print only the header." },
	{ 'T', "threads", OPTION_FLAG, AT(thread_counts), NULL,
	  "After the report, list each thread's counts from `record -s`." },
	{ 'I', "show-info", OPTION_FLAG, AT(topology), NULL,
	  "In the header, also show the machine's cores, nodes and caches." },
	{ 0, "stats", OPTION_FLAG, AT(stats), NULL, "Count the records by type and by event." },
	{ 'D', "dump-raw-trace", OPTION_FLAG, AT(dump), NULL,
	  "Print every record with its offset, fields and bytes." },
	{ 0 },
};

/* All that can be checked before anything is recorded or read. */
static struct error *parse_style(const struct settings *settings, struct column_registry *columns,
				 struct report_style *style)
{
	*style = (struct report_style){
		.quiet = settings->quiet,
		.full_names = settings->input.full_names,
		.latency = settings->input.latency,
		.relative = settings->percentage && !strcmp(settings->percentage, "relative"),
		.separator = settings->separator,
		.graph = { GRAPH_TREE, GRAPH_PERCENT, GRAPH_BY_FUNCTION,
			   settings->children != CHOICE_NO || settings->inverted, 0.5,
			   .full_paths = settings->full_paths, .colour = console_has_colour() },
	};
	TRY(table_settings_parse(&settings->table,
				 settings->branches ? "comm,dso_from,symbol_from,symbol_to,cycles"
						    : "comm,dso,symbol",
				 columns, style));
	if (style->hierarchy && settings->children == CHOICE_YES)
		return error_with_cure(error_new(ERROR_USAGE, "--hierarchy splits each row's own cost, which "
							      "--children would count many times"),
				       "leave out one of them");
	if (settings->tui && (table_settings_need_text(&settings->table) || !style->sort.count))
		return table_settings_refuse_tui();
	if (settings->percentage && !style->relative && strcmp(settings->percentage, "absolute") != 0)
		return error_new(ERROR_USAGE, "--percentage takes absolute or relative, not '%s'",
				 settings->percentage);
	if (settings->table.percent_limit)
		style->graph.threshold = style->percent_limit;
	return settings->graph ? graph_style_parse(&style->graph, settings->graph) : NULL;
}

static bool counts_branches(const struct settings *settings, const struct session *session,
			    const struct report_style *style)
{
	return settings->branches ||
	       (column_list_needs(&style->sort) | column_list_needs(&session->where.columns)) &
		       NEEDS_BRANCHES;
}

/* Settles what the events of the recording at `path` allow. */
static struct error *fit_style(const struct settings *settings, bool branches, struct event *const *events,
			       size_t count, const char *path, struct report_style *style)
{
	bool has_stacks = false;

	for (size_t i = 0; i < count; i++)
		has_stacks |= event_has_stacks(events[i]) && !branches;
	if (branches)
		TRY(column_requirement_check(&branch_requirement, NULL, events, count, path));
	else if (settings->graph && style->graph.form != GRAPH_NONE && !has_stacks)
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE, "%s has no call stacks to draw a graph from", path),
			"record it with -g");
	style->children &= has_stacks;
	style->graph.form = has_stacks ? style->graph.form : GRAPH_NONE;
	return NULL;
}

static struct error *write_text(const struct settings *settings, const struct session *session,
				const struct hotspots *hotspots, const struct report_style *style)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };

	if (settings->header)
		TRY(header_print(&out, engine_metadata(session->engine), settings->topology));
	critical_path_print_heading(&out, settings->quiet ? NULL : session->engine);

	CLEANUP(pager_finish) struct pager pager = pager_start();

	return report_text_write(
		&(struct report_text){ hotspots, &session->where.filter, style, session->jobs,
				       .chooses_events =
					       column_list_has(&session->where.columns, EVENT_NAME_COLUMN) },
		&out, pager.fd);
}

static bool samples_every_event(const struct metadata *metadata)
{
	vector_for_each(event, &metadata->events)
		if ((*event)->attr.freq || (*event)->attr.sample_period > 1)
			return false;
	return true;
}

static void explain_empty_report(const struct session *session, const struct profile *profile, bool children)
{
	const struct engine *engine = session->engine;
	const char *path = profile->dictionary->info.path;
	struct notes *notes = input_notes(session);
	bool own_symbols = !children && interner_count(&session->where.filter.names[FILTER_SYMBOLS]);

	if (profile->dictionary->info.samples)
		notes_add(notes,
			  "no sample is left after the filters; `sonde script` shows the names, ids and "
			  "times that there are%s",
			  own_symbols ? ". A function that is inlined, or only calls others, has a row only "
					"with --children, which needs stacks"
				      : "");
	else if (!engine || engine_record_count(engine, RECORD_AUXTRACE) ||
		 engine_metadata(engine)->has_unsampled_time || engine_lost_samples(engine))
		notes_add(notes, "%s has no samples", path);
	else if (samples_every_event(engine_metadata(engine)))
		notes_add(notes, "%s has no samples: the event did not occur in the recorded processes",
			  path);
	else
		notes_add(notes,
			  "%s has no samples; if the program was quick or mostly asleep, give it more work "
			  "or record with %s",
			  path, cure_for_rate(engine, false));
}

/* Options that shape only the text ask for the text. */
static bool wants_tui(const struct settings *settings, const struct report_style *style)
{
	return settings->tui ||
	       (!settings->stdio && !settings->format && !settings->graph && !settings->quiet &&
		!settings->separator && !settings->header && !settings->thread_counts &&
		!table_settings_need_text(&settings->table) && style->sort.count && terminal_is_at_hand());
}

/* Leaves `*done` false where text must stand in for the TUI. */
static struct error *run_tui(const struct settings *settings, struct session *session,
			     const struct profile *profile, const struct report_style *style,
			     enum kept_frames frames, bool *done)
{
	CLEANUP(screen_close) struct tui_screen screen = { 0 };
	struct tui_options options = { profile->dictionary->info.path,
				       *style,
				       .branches = profile->counts_branches,
				       .frames = frames,
				       .chooses_frames = input_leaves_frames_open(&settings->input) &&
							 !settings->table.sort,
				       .hide_unnamed = settings->hide_unnamed,
				       .symfs = settings->input.symfs };

	options.style.latency = false;
	options.style.children &= settings->children == CHOICE_YES;

	struct error *error = profile->entries.count ? screen_open(&screen, &options) : NULL;

	if (error && settings->tui)
		return error;
	notes_add_error(input_notes(session), error);
	*done = screen.tui;
	return *done ? screen_run(&screen,
				  &(struct tui_data){ session->recordings, &session->where, profile })
		     : NULL;
}

/* What several recordings allow is known only once they are read, so they are read as if they allowed all. */
static struct error *collect(const struct settings *settings, struct session *session,
			     enum output_format format, struct report_style *style, struct profile *profile)
{
	const struct metadata *metadata = session->engine ? engine_metadata(session->engine) : NULL;
	bool branches = counts_branches(settings, session, style), uses_tui = wants_tui(settings, style);

	style->children = !branches && !style->hierarchy && settings->children != CHOICE_NO;
	if (metadata)
		TRY(fit_style(settings, branches, metadata->events.items, metadata->events.count,
			      metadata->path, style));

	bool graphs = format == FORMAT_TEXT && !branches && style->graph.form != GRAPH_NONE;
	struct collect_options options = {
		.stacks = !branches &&
			  (style->children || graphs || (format == FORMAT_JSON && !style->hierarchy) ||
			   column_list_has(&style->listed, CHILDREN_COLUMN) || uses_tui),
		.branches = branches,
		.threads = uses_tui,
		.labels = { { &CPU_COLUMN->label },
			    uses_tui && (!metadata || metadata_samples(metadata, PERF_SAMPLE_CPU)) },
		.lines = (graphs && style->graph.key != GRAPH_BY_FUNCTION) || (uses_tui && !metadata),
		.inlines = style->children || graphs,
	};

	TRY(input_collect(&settings->input, session, &style->sort, options, profile));
	if (metadata)
		return NULL;

	const struct dictionary *sum = profile->dictionary;
	bool has_usual_keys = settings->table.sort ? *settings->table.sort == '+' : !style->only_listed;

	if (columns_need_host(&style->sort, has_usual_keys, profile)) {
		TRY(column_list_insert(&style->listed, 0, HOST_COLUMN));
		report_style_update_sort(style);
	}
	return fit_style(settings, branches, sum->events.items, sum->events.count, sum->info.path, style);
}

static bool orders_by_total(const struct settings *settings, enum output_format format,
			    const struct report_style *style)
{
	return style->children && (format != FORMAT_JSON || settings->children == CHOICE_YES);
}

static struct error *add_up(const struct settings *settings, const struct session *session,
			    enum output_format format, const struct report_style *style,
			    const struct profile *profile, struct hotspots *hotspots)
{
	CLEANUP(progress_end) struct progress *progress = session->progress;
	struct query query = { style->sort, graph_style_columns(&style->graph), &session->where,
			       .by_name = format != FORMAT_TEXT, .hide_unnamed = settings->hide_unnamed };
	struct table_options options = { style->children, orders_by_total(settings, format, style),
					 figures_need_modes(&style->listed) };

	query.graph.count = format == FORMAT_TEXT ? query.graph.count : 0;
	progress_begin(progress, "adding up callers", 0);
	TRY(hotspots_build(hotspots, profile, &query, &options, session->jobs));
	return query.graph.count ? hotspots_need_tree(hotspots) : NULL;
}

/* For the text that stands in for the TUI. */
static struct error *apply_deferred_frames(struct session *session, enum kept_frames frames,
					   struct profile *profile)
{
	if (session->where.filter.frames == frames)
		return NULL;
	session->where.filter.frames = frames;
	TRY(frame_views_prepare(session->engine, profile));
	return frame_view_replace(session->engine, 0, profile);
}

static struct error *report(const struct settings *settings, struct session *session,
			    enum output_format format, struct report_style *style)
{
	enum kept_frames frames = wants_tui(settings, style) && !counts_branches(settings, session, style)
					  ? input_defer_frames(&settings->input, session)
					  : session->where.filter.frames;
	CLEANUP(profile_free) struct profile profile = { 0 };
	CLEANUP(hotspots_free) struct hotspots hotspots = { 0 };
	bool tui_ran = false;

	TRY(collect(settings, session, format, style, &profile));
	TRY(input_keep(session));
	style->graph.skip_first = !style->hierarchy && style->sort.items[0] == SYMBOL_COLUMN;
	if (wants_tui(settings, style))
		TRY(run_tui(settings, session, &profile, style, frames, &tui_ran));
	if (tui_ran)
		return input_warn(session);
	TRY(apply_deferred_frames(session, frames, &profile));
	if (!settings->input.frames && format == FORMAT_TEXT && !profile.counts_branches)
		TRY(findings_suggest_frames(recordings_first(session->recordings), input_notes(session)));
	TRY(add_up(settings, session, format, style, &profile, &hotspots));
	if (!hotspots.table.rows.count)
		explain_empty_report(session, &profile, style->children);

	CLEANUP(report_sheet_free)
	struct report_sheet sheet = { &hotspots.table, style, orders_by_total(settings, format, style) };
	struct error *error = format == FORMAT_JSON  ? report_json_write(&sheet, STDOUT_FILENO)
			      : format == FORMAT_CSV ? report_csv_write(&sheet, STDOUT_FILENO)
						     : write_text(settings, session, &hotspots, style);

	if (!error && settings->thread_counts)
		error = inspect_recording(input_source(session), INSPECT_THREADS);
	return input_finish(session, settings->quiet, error);
}

/* perf's -p is short for --parent. */
static struct error *refuse_parent_pattern(const text_list *attach)
{
	vector_for_each(list, attach)
		if ((*list)[strspn(*list, "0123456789, \n")])
			return error_with_cure(
				error_new(ERROR_USAGE,
					  "-p takes process ids, not '%s': as a pattern for --parent, -p is "
					  "an option of perf report that sonde does not support",
					  *list),
				"give numbers with commas between them; for a function's callers, use -S "
				"NAME");
	return NULL;
}

static struct error *check_summary(const struct settings *settings, enum output_format format)
{
	const char *other = format != FORMAT_TEXT			? "--format"
			    : settings->tui				? "--tui"
			    : settings->waits				? "--waits"
			    : settings->branches			? "-b"
			    : settings->table.sort			? "--sort"
			    : settings->table.fields			? "--fields"
			    : settings->table.hierarchy			? "--hierarchy"
			    : settings->graph || settings->inverted	? "a call graph"
			    : settings->separator			? "-t"
			    : settings->header || settings->header_only ? "the header"
			    : settings->thread_counts			? "-T"
			    : settings->stats				? "--stats"
			    : settings->dump				? "-D"
									: NULL;

	return other ? error_with_cure(
			       error_new(ERROR_USAGE,
					 "--summary is one screen of text, which has no place for %s", other),
			       "leave out one of them; `--frames own` gives any report the same functions")
		     : NULL;
}

static struct error *run(void *parsed, const struct operands *operands, int *status)
{
	const struct settings *settings = parsed;
	CLEANUP(session_free) struct session session = { .merges = true };
	enum output_format format;
	struct report_style style;
	size_t waits = 0;

	(void)status;
	TRY(input_parse_format(settings->format, TEXT_JSON_OR_CSV, &format));
	TRY(settings->summary ? check_summary(settings, format) : NULL);
	if (format != FORMAT_TEXT &&
	    (settings->header || settings->header_only || settings->stats || settings->dump))
		return error_with_cure(
			error_new(ERROR_USAGE, "--header, --header-only, --stats and -D print only text"),
			"leave out --format, or use `sonde script --format jsonl` for the records");
	if (format == FORMAT_CSV && settings->separator)
		return error_with_cure(
			error_new(ERROR_USAGE, "-t shapes the text, and CSV always has commas"),
			"leave out -t, or leave out --format");
	if (settings->tui && (settings->stdio || settings->format || !terminal_is_at_hand()))
		return error_with_cure(
			error_new(ERROR_USAGE, "--tui needs a terminal, and neither --stdio nor --format"),
			"leave out --tui to get text");
	TRY(refuse_parent_pattern(&settings->input.attach));
	TRY(parse_style(settings, &session.columns, &style));
	/* A spreadsheet can work out shares, but not counts. */
	if (format == FORMAT_CSV && !style.only_listed)
		style.sample_counts = style.periods = true;
	if (settings->waits)
		TRY(longest_waits_prepare(settings->waits, &settings->input, format, &session, &waits));
	TRY(input_prepare(&settings->input, operands, format, &session));
	if (session.paths.count &&
	    (settings->header || settings->header_only || settings->stats || settings->dump))
		return error_with_cure(
			error_new(ERROR_USAGE,
				  "--header, --header-only, --stats and -D are about one recording"),
			"give a single -i");
	if (settings->header_only || settings->dump || settings->stats) {
		TRY(input_keep(&session));
		return inspect_recording(input_source(&session),
					 settings->header_only ? inspection_of_header(settings->topology)
					 : settings->dump      ? INSPECT_DUMP
							       : INSPECT_STATS);
	}
	if (settings->summary)
		return summary_report(&settings->input, &session, settings->quiet);
	if (settings->thread_counts &&
	    (format != FORMAT_TEXT || session.paths.count || input_is_stream(session.path)))
		return error_with_cure(
			error_new(ERROR_USAGE, "-T adds to the text of one recording in a file"),
			"give one file with -i; `sonde script --format jsonl` has the counts as records of "
			"the type read");
	session.merges_hybrid = format != FORMAT_TEXT || wants_tui(settings, &style);
	TRY(input_open(&settings->input, &session));
	return waits ? longest_waits_report(&settings->input, &session, format, waits, settings->quiet)
		     : report(settings, &session, format, &style);
}

static const struct option_group groups[] = {
	{ "Report", report_options, 0 },
	{ "Table", table_options, AT(table) },
	INPUT_OPTION_GROUPS(struct settings, input),
	{ "Elapsed time", elapsed_options, AT(input) },
	{ "Calls", call_options, AT(input.calls) },
	{ "Memory behind arguments", capture_options, AT(input.calls) },
	{ "Inside calls", within_options, AT(input) },
	{ "Keys", column_options, AT(input) },
	{ "The recording itself", inspect_options, 0 },
	{ 0 },
};

const struct command report_command = {
	.name = "report",
	.summary = "Show where the time went: functions, their callers and callees",
	.about = "Given a command after --, or -p, it first records that into perf.data, with whole stacks "
		 "and with JIT code switched on. Otherwise it reads a recording by sonde or perf. On a "
		 "terminal it opens a TUI; elsewhere it prints perf's layout.",
	.manual = "reference/report.md",
	.usage = "[OPTIONS] [-p PID,... | -- COMMAND]",
	.examples =
		"  sonde report --summary -- ./app            record ./app, and show one screen about it\n"
		"  sonde report -- ./app                      record ./app, then report\n"
		"  sonde report -- node app.js                the same, with JIT functions by name\n"
		"  sonde report --frames own -- python3 a.py  only your own functions, with their libraries' "
		"cost\n"
		"  sonde report -p 1234 --duration 5          record a running process for 5 s\n"
		"  sonde report --critical-path -- make -j8   what the end of the command waited for\n"
		"  sonde report --function write --weight result -- ./app  bytes written, by stack\n"
		"  sonde report --no-children -g none         the functions of perf.data, by their own cost\n"
		"  sonde report --no-children -S malloc       who calls malloc\n"
		"  sonde report --sort srcline --format json  cost by source line, for a script\n"
		"  sonde report --hierarchy -g none           by thread name, then object, then function\n"
		"  sonde report -i fleet/*.data --sort sym    many recordings, added up\n",
	.groups = groups,
	.perf_only = "-M --disassembler-style -m --modules --parent -x --exclude-other --addr2line --asm-raw "
		     "--branch-history --demangle-kernel --disable-order --gtk --ignore-callees "
		     "--ignore-vmlinux --itrace --mem-mode --mmaps --ns --objdump --parallelism "
		     "--percent-type --prefix --prefix-strip --pretty --samples --show-on-off-events "
		     "--show-ref-call-graph --skip-empty --socket-filter --source --stdio-color "
		     "--stitch-lbr --switch-off --switch-on --symbol-filter --tasks --total-cycles",
	.max_words = SIZE_MAX,
	.settings_size = sizeof(struct settings),
	.run = run,
};
