/* sonde annotate: a function's source and instructions, with their samples. */
#include <unistd.h>

#include "analysis/annotation/hottest.h"
#include "analysis/annotation/source_listings.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/input.h"
#include "cli/options/table.h"
#include "cli/terminal/console.h"
#include "cli/terminal/pager.h"
#include "cli/terminal/screen.h"
#include "engine/cures.h"
#include "engine/frame_filter.h"
#include "view/annotate/json.h"
#include "view/annotate/text.h"
#include "view/tui/listing.h"

struct settings {
	struct input_settings input;
	const char *symbol, *format, *percent_limit, *syntax, *prefix;
	text_list source_maps;
	struct option_number prefix_strip, context;
	enum choice source;
	bool sample_counts, periods, bytes, full_paths, quiet, compact, tui;
};

#define AT(member) offsetof(struct settings, member)

static const struct option_spec annotate_options[] = {
	{ 's', "symbol", OPTION_TEXT, AT(symbol), "SYMBOL",
	  "The function, by its demangled or raw name. Default: the hottest, up to ten, that have 1% or "
	  "more." },
	{ 0, "percent-limit", OPTION_TEXT, AT(percent_limit), "PERCENT",
	  "Show the functions with at least this share of the samples, however many they are." },
	{ 0, "context", OPTION_NUMBER, AT(context), "N",
	  "In the text, show only the marked instructions and N on either side of each." },
	{ 'n', "show-nr-samples", OPTION_FLAG, AT(sample_counts), NULL,
	  "Add a column with the number of samples." },
	{ 0, "show-total-period", OPTION_FLAG, AT(periods), NULL, "Add a column with the number of events." },
	{ 0, "asm-raw", OPTION_FLAG, AT(bytes), NULL, "Add a column with each instruction's bytes." },
	{ 'M', "disassembler-style", OPTION_TEXT, AT(syntax), "att|intel", "For x86. Default: att." },
	HYBRID_MERGE_OPTION("On by default."),
	{ 'q', "quiet", OPTION_FLAG, AT(quiet), NULL, "Print no warnings." },
	{ 0, "skip-missing", OPTION_IGNORED, 0, NULL,
	  "Skip functions whose code cannot be read, as sonde always does." },
	{ 0, "stdio", OPTION_IGNORED, 0, NULL, "Print text, which is the default." },
	{ 0, "stdio2", OPTION_FLAG, AT(compact), NULL,
	  "Print text without addresses, marks and the list of hot lines." },
	{ 0, "tui", OPTION_FLAG, AT(tui), NULL,
	  "Open the TUI at the function, or at the hottest. In it, ? lists the keys." },
	{ 0, "format", OPTION_TEXT, AT(format), "text|json", "Default: text." },
	FULL_NAMES_OPTION(input),
	{ 0 },
};

static const struct option_spec source_options[] = {
	{ 0, "source", OPTION_CHOICE, AT(source), NULL,
	  "Show source lines between the instructions. On by default." },
	{ 'l', "print-line", OPTION_IGNORED, 0, NULL, "List the hottest lines first, which is the default." },
	{ 'P', "full-paths", OPTION_FLAG, AT(full_paths), NULL, "Show source files with their directories." },
	{ 0, "source-map", OPTION_LIST, AT(source_maps), "OLD=NEW",
	  "Look under the directory NEW for files that were compiled under OLD. May be repeated." },
	{ 0, "prefix", OPTION_TEXT, AT(prefix), "DIR",
	  "Look for source files with this before their paths." },
	{ 0, "prefix-strip", OPTION_NUMBER, AT(prefix_strip), "N",
	  "With --prefix: first take N directories off the start of each path." },
	{ 0 },
};

struct job {
	const struct settings *settings;
	const char *symbol; /* or NULL */
	enum output_format format;
	double percent_limit;
	struct annotation_options options;
	struct annotate_style style;
	struct source_files sources;

	struct session *session;
	struct engine *engine;
	struct profile profile;
	struct pager pager; /* started with the first listing */
	struct buffer out;
	struct json json; /* which writes to `out` */
	size_t listings;
	struct error *refusal; /* why the first function that could not be annotated was not */
};

static void job_free(struct job *job)
{
	profile_free(&job->profile);
	source_files_free(&job->sources);
	short_names_free(&job->style.headings);
	buffer_free(&job->out);
	error_destroy(job->refusal);
}

static struct error *check(const struct settings *settings, const struct operands *operands)
{
	if (settings->symbol && operands->words.count)
		return error_with_cure(error_new(ERROR_USAGE, "two functions are named: '%s' and '%s'",
						 settings->symbol, operands->words.items[0]),
				       "name one, or several with -S NAME,NAME");
	if (settings->syntax && strcmp(settings->syntax, "att") != 0 &&
	    strcmp(settings->syntax, "intel") != 0)
		return error_new(ERROR_USAGE, "-M takes att or intel, not '%s'", settings->syntax);
	if (settings->tui && (settings->compact || settings->format || !terminal_is_at_hand()))
		return error_with_cure(
			error_new(ERROR_USAGE, "--tui needs a terminal, and neither --stdio2 nor --format"),
			"leave out --tui to get text");
	if (settings->prefix_strip.given && !settings->prefix)
		return error_with_cure(error_new(ERROR_USAGE, "--prefix-strip needs --prefix"),
				       "add --prefix DIR, or use --source-map OLD=NEW");
	return NULL;
}

/* All that can be checked before anything is recorded or read. */
static struct error *plan(const struct settings *settings, const struct operands *operands, struct job *job)
{
	bool source = settings->source != CHOICE_NO;

	TRY(check(settings, operands));
	TRY(input_parse_format(settings->format, TEXT_OR_JSON, &job->format));
	if (settings->percent_limit)
		TRY(input_parse_percent(settings->percent_limit, &job->percent_limit));
	job->symbol = operands->words.count ? operands->words.items[0] : settings->symbol;
	if (job->symbol && !job->symbol[0])
		return error_with_cure(error_new(ERROR_USAGE, "the function's name is empty"),
				       "leave it out for the hottest functions");
	job->sources.paths = (struct source_paths){ settings->source_maps.items, settings->source_maps.count,
						    settings->prefix, settings->prefix_strip.value,
						    settings->input.symfs };
	TRY(source_paths_check(&job->sources.paths));
	job->options = (struct annotation_options){
		.syntax = settings->syntax && !strcmp(settings->syntax, "intel") ? SYNTAX_INTEL : SYNTAX_ATT,
		.inlines = settings->input.inlines != CHOICE_NO,
		.sources = source ? &job->sources : NULL,
		.has_context = settings->context.given,
		.context = settings->context.value,
	};
	job->style = (struct annotate_style){
		.colour = console_has_colour(),
		.source = source,
		.bytes = settings->bytes,
		.sample_counts = settings->sample_counts,
		.periods = settings->periods,
		.full_paths = settings->full_paths,
		.compact = settings->compact,
		.full_names = settings->input.full_names,
		.only_near_hot = settings->context.given,
		.context = settings->context.value,
	};
	return NULL;
}

static struct error *choose(struct job *job, const sampled_functions *functions,
			    struct function_choice *choice)
{
	if (job->symbol) {
		TRY(function_choice_search(choice, job->session->recordings, &job->profile, functions,
					   job->symbol));
		job->style.only_inlined = choice->inlined;
		job->options.inlines |= choice->inlined != NULL;
		return NULL;
	}

	if (!job->settings->percent_limit && !job->settings->input.symbols.count)
		return function_choice_hottest(choice, job->engine, &job->profile, &job->session->where,
					       functions);
	vector_for_each(function, functions)
		TRY_ALLOC(vector_push(&choice->functions, function));
	return NULL;
}

static struct error *write_listing(struct job *job, const struct annotation *annotation)
{
	bool first = !job->listings++;

	if (job->format == FORMAT_JSON) {
		annotate_json_append(&job->json, annotation);
	} else {
		if (first)
			job->pager = pager_start();
		buffer_string(&job->out, first ? "" : "\n\n");
		TRY(annotate_text_append(&job->out, annotation, &job->style));
	}
	return buffer_flush(&job->out, job->pager.fd);
}

static struct error *note_no_lines(struct engine *engine, const struct frame *frame)
{
	enum language language;

	/* The linker makes these, and no flag gives them lines. */
	if (text_ends_with(frame_symbol(frame), "@plt") || text_starts_with(frame_symbol(frame), ".plt"))
		return NULL;
	TRY(frame_language(engine, frame, &language));
	notes_add(engine_notes(engine),
		  "%s has no source lines for code shown here; install its debug symbols, or build it %s and "
		  "record again",
		  frame_object_path(frame), language_add_debug_info(language));
	return NULL;
}

static struct error *annotate_function(struct job *job, const struct sampled_function *function)
{
	CLEANUP(annotation_free) struct annotation annotation = { 0 };
	struct error *error = annotation_build(&annotation, function, &job->options);

	if (error && error->kind == ERROR_UNAVAILABLE) {
		if (!job->refusal)
			job->refusal = error;
		else if (!strcmp(error->message, job->refusal->message))
			error_destroy(error);
		else
			notes_add_error(engine_notes(job->engine), error);
		return NULL;
	}
	TRY(error);
	if (!annotation.lines.count && job->style.source && !function->frame->key.jit)
		TRY(note_no_lines(job->engine, function->frame));
	TRY(input_keep(job->session));
	return write_listing(job, &annotation);
}

/*
 * A function that cannot be annotated is a warning if another could, and the command's error if none could.
 */
static struct error *finish(struct job *job)
{
	struct error *refusal = job->refusal;

	job->refusal = NULL;
	if (refusal && !job->listings)
		return refusal;
	notes_add_error(engine_notes(job->engine), refusal);
	source_files_note(&job->sources, engine_notes(job->engine));
	if (!job->listings)
		notes_add(engine_notes(job->engine),
			  "no function with a name has %s; `sonde report` shows what %s holds",
			  job->percent_limit ? "that share of the samples" : "samples",
			  engine_metadata(job->engine)->path);
	if (job->format == FORMAT_JSON)
		json_finish(&job->json);
	return buffer_flush(&job->out, job->pager.fd);
}

static struct error *run_tui(struct job *job, const struct sampled_function *function)
{
	CLEANUP(screen_close) struct tui_screen screen = { 0 };
	struct session *session = job->session;
	const char *inlined = job->style.only_inlined;
	struct cell listed = { inlined ?: function->frame->function, frame_object_name(function->frame),
			       .is_inlined = inlined };
	struct listing_view listing = { job->options, job->style, { .paths = job->sources.paths } };
	struct tui_options options = { job->profile.dictionary->info.path,
				       .selection.event = function->event->index, .listed = &listed,
				       .listing = &listing, .frames = session->where.filter.frames };

	listing.style.colour = true;
	listing.style.only_inlined = NULL;
	TRY(table_settings_parse(&(struct table_settings){ 0 }, "comm,dso,symbol", &session->columns,
				 &options.style));
	TRY(input_keep(session));
	TRY(screen_open(&screen, &options));
	return screen_run(&screen, &(struct tui_data){ session->recordings, &session->where, &job->profile });
}

static struct error *annotate(struct job *job)
{
	CLEANUP(sampled_functions_free) sampled_functions functions = { 0 };
	CLEANUP(function_choice_free) struct function_choice choice = { 0 };
	CLEANUP(source_listings_free)
	struct source_listings sources = { job->session->where.filter.frames, !job->symbol,
					   job->percent_limit };
	struct collect_options options = { job->settings->tui ||
						   engine_may_have_managed_frames(job->engine) ||
						   engine_filters_frames(job->engine),
					   .threads = true };

	TRY(input_collect(&job->settings->input, job->session, &(struct column_list){ 0 }, options,
			  &job->profile));
	TRY(sampled_functions_collect(job->session->recordings, &job->profile, &job->session->where,
				      &functions));
	TRY(choose(job, &functions, &choice));
	if (job->settings->tui && choice.functions.count)
		return run_tui(job, choice.functions.items[0]);
	if (job->format == FORMAT_JSON)
		job->json = json_document(&job->out, "functions");
	if (job->format == FORMAT_TEXT && job->style.source)
		TRY(source_listings_find(&sources, job->session->recordings, &job->profile,
					 &job->session->where, &choice));
	TRY(annotate_style_name_functions(&job->style, &job->profile));
	vector_for_each(source, &sources.chosen)
		TRY(annotate_function(job, *source));
	vector_for_each(function, &choice.functions)
		if ((*function)->share >= job->percent_limit && !source_listings_replace(&sources, *function))
			TRY(annotate_function(job, *function));
	TRY(finish(job));
	return input_keep(job->session);
}

static struct error *run(void *parsed, const struct operands *operands, int *status)
{
	const struct settings *settings = parsed;
	/* A listing of instructions shows no callers, and without stacks the default event is precise. */
	CLEANUP(session_free)
	struct session session = { .merges_hybrid = true,
				   .request.without_stacks = !input_filters_frames(&settings->input) };
	CLEANUP(job_free) struct job job = { settings, .pager = { STDOUT_FILENO } };

	(void)status;
	TRY(plan(settings, operands, &job));
	TRY(input_prepare(&settings->input, operands, job.format, &session));
	TRY(input_open(&settings->input, &session));
	job.session = &session;
	job.engine = session.engine;

	struct error *error = annotate(&job);

	pager_finish(&job.pager);

	if (error)
		source_files_note(&job.sources, engine_notes(job.engine));
	return input_finish(&session, settings->quiet, error);
}

static const struct option_group groups[] = {
	{ "Annotate", annotate_options, 0 },
	{ "Source", source_options, 0 },
	INPUT_OPTION_GROUPS(struct settings, input),
	{ "Keys", column_options, AT(input) },
	{ 0 },
};

const struct command annotate_command = {
	.name = "annotate",
	.summary = "Show a function's source and instructions with their samples",
	.about = "It works on native code, the kernel, JIT code and interpreted functions. Source lines need "
		 "debug information and "
		 "the source files; without them the instructions are shown alone.",
	.manual = "reference/annotate.md",
	.usage = "[SYMBOL] [OPTIONS] [-p PID,... | -- COMMAND]",
	.examples =
		"  sonde annotate parse -- ./app              record ./app, then annotate its function "
		"parse\n"
		"  sonde annotate --context 5                 the hot instructions of the hottest functions\n"
		"  sonde annotate parse --source-map /ci=.    with sources that were compiled under /ci\n"
		"  sonde annotate schedule --vmlinux vmlinux  a function of the kernel\n",
	.groups = groups,
	.perf_only = "-D --dump-raw-trace -m --modules -v --verbose --addr2line --code-with-type "
		     "--data-type --demangle-kernel --group --gtk --ignore-vmlinux --insn-stat --itrace "
		     "--objdump --percent-type --skip-empty --stdio-color --type-stat",
	.max_words = 1,
	.settings_size = sizeof(struct settings),
	.run = run,
};
