/* sonde top: a live report. */
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/options/shell_words.h"
#include "cli/options/table.h"
#include "cli/terminal/console.h"
#include "cli/top_loop.h"
#include "query/columns/code.h"
#include "query/columns/figure.h"

enum {
	DEFAULT_ROWS = 20,
	DEFAULT_GROWTH_MEGABYTES = 64,
	/* Over all CPUs. More would cost much, and show nothing new. */
	MAX_SAMPLES_PER_SECOND = 32000,
	MIN_FREQUENCY = 100
};

#define MIN_BRANCH_PERCENT 0.5

struct settings {
	struct record_settings record;
	struct input_settings input;
	struct table_settings table;
	const char *record_flags, *delay, *window;
	struct option_number rows, growth;
	bool children, zero, stdio, tui, hide_kernel, hide_user;
};

#define AT(member) offsetof(struct settings, member)

static const struct option_spec target_options[] = {
	{ 'p', "pid", OPTION_TEXT, AT(record.scope.pids), "PID,...",
	  "Running processes and their descendants." },
	{ 't', "tid", OPTION_TEXT, AT(record.scope.tids), "TID,...", "Running threads." },
	{ 'u', "uid", OPTION_TEXT, AT(record.scope.user), "USER", "The running processes of a user." },
	{ 'a', "all-cpus", OPTION_FLAG, AT(record.scope.all_cpus), NULL,
	  "The whole machine, which is the default without a command." },
	{ 'C', "cpu", OPTION_TEXT, AT(record.scope.cpus), "CPU,...", "All that runs on these CPUs." },
	{ 'i', "no-inherit", OPTION_FLAG, AT(record.sampling.no_inherit), NULL,
	  "Leave out the target's children, and the threads that it starts." },
	{ 0, "duration", OPTION_TEXT, AT(record.scope.duration), "TIME",
	  "Stop sampling after this many seconds." },
	{ 0 },
};

static const struct option_spec sampling_options[] = {
	{ 'e', "event", OPTION_LIST, AT(record.events), "EVENT,...",
	  "What to sample. Default: cycles, else cpu-clock." },
	{ 'F', "freq", OPTION_TEXT, AT(record.frequency), "HZ",
	  "Samples a second. Default: 3919, and less for a machine of over 8 CPUs." },
	{ 'c', "count", OPTION_NUMBER, AT(record.period), "N", "Take a sample every N events instead." },
	{ 0, "wall", OPTION_FLAG, AT(record.sampling.wall), NULL,
	  "With a command or -p: show elapsed time, with all waiting, and not CPU time." },
	{ 0, "heap", OPTION_FLAG, AT(record.sampling.heap), NULL,
	  "With a command or -p: show who allocates memory, and not CPU time." },
	{ 'g', NULL, OPTION_FLAG, AT(record.stacks), NULL,
	  "Print each row's callers in a table. The TUI has them anyway." },
	{ 0, "call-graph", OPTION_TEXT, AT(record.call_graph), "METHOD",
	  "Like -g, with this unwinding method: auto (the default), fp, dwarf or lbr; see `sonde record "
	  "--help`." },
	{ 'K', "hide_kernel_symbols", OPTION_FLAG, AT(hide_kernel), NULL,
	  "Sample only user space. The kernel's symbols are then never read." },
	{ 'U', "hide_user_symbols", OPTION_FLAG, AT(hide_user), NULL,
	  "Sample only the kernel. No program's symbols are then read." },
	{ 'm', "mmap-pages", OPTION_TEXT, AT(record.ring_size), "SIZE", "Each CPU's ring buffer." },
	{ 0, "all-cgroups", OPTION_FLAG, AT(record.sampling.fields.cgroup), NULL,
	  "Sample each thread's cgroup, for --sort cgroup." },
	{ 'r', "realtime", OPTION_IGNORED, 0, "PRIORITY", "Accepted as in perf, like the next three." },
	{ 0, "proc-map-timeout", OPTION_IGNORED, 0, "MS", "The time for reading a process's mappings." },
	{ 0, "num-thread-synthesize", OPTION_IGNORED, 0, "N", "Threads that read /proc." },
	{ 0, "no-bpf-event", OPTION_IGNORED, 0, NULL, "Record no BPF program details." },
	{ 0, "record", OPTION_TEXT, AT(record_flags), "'FLAGS'", "Any other options of `sonde record`." },
	{ 0 },
};

static const struct option_spec view_options[] = {
	{ 'd', "delay", OPTION_TEXT, AT(delay), "TIME", "Seconds between refreshes. Default: 2." },
	{ 0, "window", OPTION_TEXT, AT(window), "TIME",
	  "Show the samples of this many past seconds. Default: 10." },
	{ 'z', "zero", OPTION_FLAG, AT(zero), NULL, "Show only the samples since the last refresh." },
	{ 0, "fields", OPTION_TEXT, AT(table.fields), "KEY,...",
	  "The columns, in this order, as in `sonde report`." },
	{ 0, "children", OPTION_FLAG, AT(children), NULL,
	  "Order the rows by their cost with all that they called." },
	{ 0, "comms", OPTION_LIST, AT(input.comms), "NAME,...", "Only threads with these names." },
	{ 0, "dsos", OPTION_LIST, AT(input.objects), "NAME,...", "Only these programs and libraries." },
	{ 0, "symbols", OPTION_LIST, AT(input.symbols), "NAME,...", "Only these functions." },
	HYBRID_MERGE_OPTION("On by default."),
	{ 0, "stdio", OPTION_FLAG, AT(stdio), NULL, "Print a table at each refresh, as without a terminal." },
	{ 0, "tui", OPTION_FLAG, AT(tui), NULL,
	  "Open the TUI, which is the default. In it, ? lists the keys." },
	{ 'E', "entries", OPTION_NUMBER, AT(rows), "N", "The rows of a printed table. Default: 20." },
	{ 0, "max-growth", OPTION_NUMBER, AT(growth), "MB",
	  "Forget ended processes and unused binaries once memory has grown by this much. Default: 64." },
	{ 0, "jobs", OPTION_NUMBER, AT(input.jobs), "N", "Worker threads. Default: 1." },
	{ 0, "force", OPTION_FLAG, AT(input.force), NULL, "Use JIT files whoever owns them." },
	{ 0 },
};

static const struct option_spec name_options[] = {
	{ 0, "inline", OPTION_CHOICE, AT(input.inlines), NULL,
	  "Show inlined functions in stacks, which requires reading debug information." },
	{ 0, "demangle", OPTION_CHOICE, AT(input.demangle), NULL,
	  "Show C++ and Rust names as in the source. On by default." },
	{ 0, "max-stack", OPTION_NUMBER, AT(input.max_stack), "N",
	  "Use only the innermost N frames of each stack." },
	{ 0, "symfs", OPTION_TEXT, AT(input.symfs), "DIR", "Look for binaries under this directory." },
	{ 'k', "vmlinux", OPTION_TEXT, AT(input.vmlinux), "FILE",
	  "The kernel's image, for its symbols and code." },
	{ 0, "kallsyms", OPTION_TEXT, AT(input.kallsyms), "FILE", "A copy of /proc/kallsyms." },
	FULL_NAMES_OPTION(input),
	{ 0 },
};

/* The settings with what they come to own. */
struct job {
	struct settings *settings;
	char **flags;
	struct operands flag_operands;
	struct buffer subject;
	char frequency[24];
	struct top_plan plan;
	struct column_registry columns;
};

static void job_free(struct job *job)
{
	options_free(&record_command, &job->settings->record, &job->flag_operands);
	free(job->flags);
	column_registry_free(&job->columns);
	buffer_free(&job->subject);
}

static struct error *parse_record_flags(struct job *job)
{
	struct record_settings *record = &job->settings->record;
	bool wants_help = false;

	TRY(shell_words_split(job->settings->record_flags ? job->settings->record_flags : "", &job->flags));
	TRY(options_parse(&record_command, job->flags, record, &job->flag_operands, &wants_help));
	if (wants_help || job->flag_operands.command || record->output)
		return error_with_cure(
			error_new(ERROR_USAGE, "--record takes only options of `sonde record`, and not -o"),
			"`sonde record --help` lists them; the command goes after --");
	return NULL;
}

/* The recorder checks them again, but could not tell wrong usage from a failure by its exit status. */
static struct error *check_record(const struct record_settings *record, char **command)
{
	CLEANUP(notes_free) struct notes notes = { 0 };
	struct record_plan plan = { .command = command };
	struct error *error = record_settings_plan(record, &plan, &notes);

	vector_free(&plan.events);
	scope_free(&plan.scope);
	return error;
}

static void ask_for_graphs(struct report_style *style)
{
	style->graph = (struct graph_style){ GRAPH_TREE,
					     GRAPH_PERCENT,
					     GRAPH_BY_FUNCTION,
					     .from_callers = style->children,
					     .threshold = fmax(style->percent_limit, MIN_BRANCH_PERCENT),
					     .skip_first = !style->hierarchy &&
							   style->sort.items[0] == SYMBOL_COLUMN,
					     .colour = style->graph.colour };
}

static struct error *plan_record(struct job *job)
{
	const struct settings *settings = job->settings;
	struct record_settings *record = &job->settings->record;

	if (record->frequency && text_starts_with_any(record->frequency, "overhead", "sample", "period", "+"))
		return error_with_cure(error_new(ERROR_USAGE, "in top, -F is the frequency, and '%s' is none",
						 record->frequency),
				       "for columns, write --fields");
	if (settings->hide_kernel && settings->hide_user)
		return error_new(ERROR_USAGE, "-K and -U together would hide everything");
	TRY(parse_record_flags(job));
	record->output = "-";
	if (!job->plan.uses_tui && (record->stacks || record->call_graph))
		ask_for_graphs(&job->plan.view.style);
	record->stacks |= job->plan.uses_tui || job->plan.view.style.children;
	record->sampling.user_only |= settings->hide_kernel;
	record->sampling.kernel_only |= settings->hide_user;
	record->sampling.kernel_stacks_only |= settings->hide_user;
	record->scope.all_cpus |= !job->plan.command && !scope_settings_given(&record->scope);

	uint64_t frequency = MAX_SAMPLES_PER_SECOND / max_u64(sysconf(_SC_NPROCESSORS_ONLN), 1);

	if (record->scope.all_cpus && !record->frequency && !record->period.given &&
	    frequency < SAMPLING_DEFAULT_FREQUENCY) {
		snprintf(job->frequency, sizeof(job->frequency), "%d",
			 (int)sampling_frequency_below(max_u64(frequency, MIN_FREQUENCY)));
		record->frequency = job->frequency;
	}
	return check_record(record, job->plan.command);
}

static void name_subject(struct job *job)
{
	const struct scope_settings *scope = &job->settings->record.scope;
	struct buffer *text = &job->subject;

	if (scope->pids || scope->tids)
		buffer_printf(text, "%s %s", scope->pids ? "process" : "thread",
			      scope->pids ? scope->pids : scope->tids);
	else if (scope->user || scope->cpus)
		buffer_printf(text, "%s %s", scope->user ? "user" : "CPU",
			      scope->user ? scope->user : scope->cpus);
	else if (scope_settings_given(scope))
		buffer_string(text, "the whole machine");
	else
		for (char **word = job->plan.command; *word; word++)
			buffer_printf(text, "%s%s", text->size ? " " : "", *word);
	job->plan.view.subject = buffer_text(text);
}

static struct error *plan_view(struct job *job)
{
	const struct settings *settings = job->settings;
	struct top_plan *plan = &job->plan;
	struct report_style *style = &plan->view.style;

	if (settings->tui && (settings->stdio || !terminal_is_at_hand()))
		return error_with_cure(error_new(ERROR_USAGE, "--tui needs a terminal, and no --stdio"),
				       "leave out --tui to get text");
	if (settings->rows.given && !settings->rows.value)
		return error_new(ERROR_USAGE, "-E takes a number of rows, at least 1");
	plan->max_rows = settings->rows.given ? settings->rows.value : DEFAULT_ROWS;
	plan->max_growth = min_u64(settings->growth.given ? settings->growth.value : DEFAULT_GROWTH_MEGABYTES,
				   UINT32_MAX)
			   << 20;
	plan->view = (struct tui_options){ .live = true, .symfs = settings->input.symfs };
	*style = (struct report_style){ .children = settings->children,
					.full_names = settings->input.full_names,
					.graph.colour = console_has_colour() };
	TRY(duration_parse(settings->delay ? settings->delay : "2", &plan->delay));
	TRY(duration_parse(settings->window ? settings->window : "10", &plan->window));
	plan->window = settings->zero ? 0 : plan->window;
	TRY(table_settings_parse(&settings->table, "dso,symbol", &job->columns, style));

	bool needs_text = table_settings_need_text(&settings->table) || !style->sort.count;

	if (settings->tui && needs_text)
		return table_settings_refuse_tui();
	plan->uses_tui = !settings->stdio && !needs_text && terminal_is_at_hand();
	style->children =
		!style->hierarchy && (style->children || column_list_has(&style->listed, CHILDREN_COLUMN));
	return NULL;
}

/* All that can be refused is, before the command runs. */
static struct error *check_input(struct job *job)
{
	const struct settings *settings = job->settings;
	CLEANUP(session_free) struct session session = { .live = true };

	TRY(input_prepare(&settings->input, &(struct operands){ 0 }, FORMAT_TEXT, &session));
	job->plan.view.frames = session.where.filter.frames;
	/* A whole machine has no program that is the user's, and the lines of all its binaries are costly. */
	job->plan.view.chooses_frames =
		input_leaves_frames_open(&settings->input) && !settings->table.sort &&
		(job->plan.command || settings->record.scope.pids || settings->record.scope.tids);
	/* The default event is no tracepoint. */
	if (!settings->record.events.count) {
		TRY(column_registry_refuse_tracepoints(&job->columns));
		TRY(column_registry_refuse_tracepoints(&session.columns));
	}
	return input_plan(&settings->input, &session, &job->plan.view.style.sort,
			  &(struct collect_options){ 0 });
}

static struct error *run(void *parsed, const struct operands *operands, int *status)
{
	struct settings *settings = parsed;
	CLEANUP(job_free)
	struct job job = { settings, .plan = { &settings->record, operands->command, &settings->input } };

	settings->input.path = "-";
	/* A batch is a tenth of a second, which is too little to share out. */
	if (!settings->input.jobs.given)
		settings->input.jobs = (struct option_number){ 1, true };
	TRY(plan_view(&job));
	TRY(plan_record(&job));
	TRY(check_input(&job));
	name_subject(&job);
	return top_loop_run(&job.plan, status);
}

static const struct option_group groups[] = {
	{ "Target", target_options },
	{ "Sampling", sampling_options },
	{ "View", view_options },
	{ "Table", table_options, AT(table) },
	{ "Frames", frame_options, AT(input) },
	{ "Keys", column_options, AT(input) },
	{ "Names", name_options },
	{ 0 },
};

const struct command top_command = {
	.name = "top",
	.summary = "Show live where the time goes, in a command, a process or the machine",
	.about = "The view covers the last few seconds and writes no recording. Watching the whole machine "
		 "needs privileges, which `sonde doctor` explains.",
	.manual = "reference/tui.md",
	.usage = "[OPTIONS] [[--] COMMAND [ARGUMENTS]]",
	.examples = "  sonde top                        the whole machine\n"
		    "  sonde top -p 1234                one process\n"
		    "  sonde top -- node app.js         a command, with its JIT functions\n"
		    "  sonde top --stdio -d 5 -E 10 -K  a table every 5 seconds, without the kernel\n",
	.groups = groups,
	.perf_only = "-b --branch-any -D --dump-symtab -f --count-filter -G --cgroup -j --branch-filter -M "
		     "--disassembler-style --addr2line --asm-raw --branch-history --demangle-kernel "
		     "--filter --ignore-callees --ignore-vmlinux "
		     "--namespaces --objdump --overwrite --percentage --prefix --prefix-strip "
		     "--show-on-off-events --source --stitch-lbr --switch-off --switch-on --sym-annotate",
	.words_start_command = true,
	.settings_size = sizeof(struct settings),
	.run = run,
};
