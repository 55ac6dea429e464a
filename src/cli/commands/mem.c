#include "analysis/memory/access_profile.h"
#include "analysis/memory/origins.h"
#include "cli/commands/commands.h"
#include "cli/mem_layout.h"
#include "query/columns/memory.h"
#include "query/columns/task.h"
#include "view/memory/memory.h"

#define DEFAULT_PERCENT_LIMIT 0.1
#define DEFAULT_LAYOUT_PERCENT_LIMIT 1.0

struct settings {
	struct memory_settings memory;
	const char *sort, *percent_limit, *format, *data_type;
	bool physical, layout;
};

#define AT(member) offsetof(struct settings, member)

static const struct option_spec mem_options[] = {
	{ 's', "sort", OPTION_TEXT, AT(sort), "KEY,...",
	  "What makes a row: object, type, field, region, address, line, page, phys-page, node, access, "
	  "size, page-size, "
	  "level, snoop, tlb, weight, and report's keys, such as sym, srcline, tid, cpu and time. Default: "
	  "object,symbol, after level if the hardware gave it." },
	{ 0, "phys-data", OPTION_FLAG, AT(physical), NULL, "Add the keys phys-page and node." },
	{ 0, "layout", OPTION_FLAG, AT(layout), NULL,
	  "Show the busiest structs in place of the table: each field's reads and writes, the holes and "
	  "cache "
	  "lines, and what to change." },
	{ 0, "data-type", OPTION_TEXT, AT(data_type), "NAME",
	  "Like --layout, but only this struct, with every field." },
	{ 0, "percent-limit", OPTION_TEXT, AT(percent_limit), "PERCENT",
	  "In text, leave out rows with a smaller share. Default: 0.1, or 1 with --layout." },
	{ 0, "format", OPTION_TEXT, AT(format), "text|json|csv", "Default: text." },
	FULL_NAMES_OPTION(memory.input),
	{ 0 },
};

struct job {
	struct memory_session session;
	struct access_summary summary; /* of all the recordings so far */
	struct profile profile;
	struct memory_table table;
};

static void job_free(struct job *job)
{
	memory_table_free(&job->table);
	profile_free(&job->profile);
	memory_session_free(&job->session);
}

static struct error *make_profile(void *context, struct engine *engine, const struct collect_options *options,
				  struct profile *profile)
{
	struct job *job = context;
	struct access_summary part;

	for (size_t i = 0; i < options->labels.count; i++) {
		if (!options->labels.items[i]->reads_tracepoints)
			continue;
		TRY(column_list_check(&job->session.session.columns.fields, NULL, 0, NULL));
		return error_with_cure(
			error_new(ERROR_USAGE, "a key is about tracepoints, which have no data address"),
			"use it with `sonde report`");
	}
	TRY(access_profile_collect(engine, options, job->session.source,
				   options->recording ? &part : &job->summary, profile));
	return options->recording ? access_summary_add(&job->summary, &part, engine_metadata(engine)->path)
				  : NULL;
}

/* Levels take time to read, so they are left out where the recording is known to have none. */
static bool may_have_levels(const struct memory_session *session)
{
	struct access_summary summary = { SOURCE_HARDWARE };

	if (session->session.engine)
		error_destroy(access_source_choose(engine_metadata(session->session.engine), session->source,
						   &summary));
	return summary.source == SOURCE_HARDWARE;
}

/* What the hardware alone can say is shown as unknown where it did not, and is not refused. */
static struct error *collect(const struct settings *settings, struct job *job)
{
	const struct column_list *sort = &job->table.sort;
	struct session *session = &job->session.session;
	struct column_list required = { 0 };
	struct collect_options options = { .labels = { { &LEVEL_COLUMN->label },
						       !settings->sort && may_have_levels(&job->session) },
					   .inlines = true };

	for (size_t i = 0; i < sort->count; i++)
		if (!column_is_data_source(sort->items[i]) && sort->items[i] != PAGE_SIZE_COLUMN)
			TRY(column_list_add(&required, sort->items[i]));
	TRY(column_list_labels(sort, &options.labels));
	session->maker = (struct profile_maker){ job, make_profile };
	return input_collect(&settings->memory.input, session, &required, options, &job->profile);
}

static struct error *complete_keys(const struct settings *settings, struct job *job)
{
	struct column_list *sort = &job->table.sort;
	const char *path = job->profile.dictionary->info.path;

	if (column_list_has(sort, PHYSICAL_PAGE_COLUMN) || column_list_has(sort, NODE_COLUMN))
		memory_session_want_physical(&job->session, &job->summary, path,
					     "physical pages and nodes are unknown");
	for (size_t i = 0; i < sort->count; i++)
		if (column_is_data_source(sort->items[i]) && !job->summary.has_levels)
			notes_add(
				input_notes(&job->session.session),
				"%s does not say where data came from; only the CPU's own sampling of loads "
				"and stores does",
				path);
	if (!settings->sort && job->summary.has_levels)
		TRY(column_list_insert(sort, 0, LEVEL_COLUMN));
	return columns_need_host(sort, false, &job->profile) ? column_list_insert(sort, 0, HOST_COLUMN)
							     : NULL;
}

static struct error *run_layout(const struct settings *settings, const struct operands *operands)
{
	CLEANUP(memory_session_free) struct memory_session session = { 0 };
	double percent_limit = settings->data_type ? 0 : DEFAULT_LAYOUT_PERCENT_LIMIT;

	if (settings->sort || settings->physical)
		return error_with_cure(
			error_new(ERROR_USAGE,
				  "--sort and --phys-data are for the table, which --layout replaces"),
			"leave them out; `-s type,field` gives a table of fields");
	if (settings->percent_limit)
		TRY(input_parse_percent(settings->percent_limit, &percent_limit));
	TRY(input_parse_format(settings->format, TEXT_OR_JSON, &session.format));
	return mem_show_layouts(&settings->memory, operands, settings->data_type, percent_limit, &session);
}

static struct error *run(void *parsed, const struct operands *operands, int *status)
{
	const struct settings *settings = parsed;
	CLEANUP(job_free) struct job job = { .session.session.merges = true, .table.summary = &job.summary };
	struct memory_session *session = &job.session;
	double percent_limit = DEFAULT_PERCENT_LIMIT;

	(void)status;
	if (settings->layout || settings->data_type)
		return run_layout(settings, operands);
	TRY(input_parse_sort(&session->session.columns, settings->sort, "object,symbol", &job.table.sort,
			     NULL));
	/* An unknown name was taken for a field of a tracepoint. */
	TRY(column_list_check(&session->session.columns.fields, NULL, 0, NULL));
	if (settings->physical) {
		TRY(column_list_add(&job.table.sort, PHYSICAL_PAGE_COLUMN));
		TRY(column_list_add(&job.table.sort, NODE_COLUMN));
	}
	if (settings->percent_limit)
		TRY(input_parse_percent(settings->percent_limit, &percent_limit));
	TRY(input_parse_format(settings->format, TEXT_JSON_OR_CSV, &session->format));
	TRY(memory_session_open(&settings->memory, operands, session));
	if (!settings->sort && session->session.engine && origins_exist(session->session.engine))
		TRY(column_list_add(&job.table.sort, ALLOCATION_COLUMN));
	TRY(collect(settings, &job));
	TRY(complete_keys(settings, &job));
	TRY(memory_table_fill(&job.table, &job.profile, &session->session.where));
	TRY(session->format == FORMAT_JSON  ? memory_json_append(&session->out, &job.table)
	    : session->format == FORMAT_CSV ? memory_csv_append(&session->out, &job.table)
					    : memory_text_append(&session->out, &job.table, percent_limit,
								 settings->memory.input.full_names));
	return memory_session_finish(&settings->memory, session);
}

static const struct option_group groups[] = {
	{ "Table", mem_options, 0 },
	{ "Addresses", memory_options, AT(memory) },
	INPUT_OPTION_GROUPS(struct settings, memory.input),
	{ "Keys", column_options, AT(memory.input) },
	{ 0 },
};

const struct command mem_command = {
	.name = "mem",
	.summary = "Show which data was touched: by object, page and physical address",
	.about = "Addresses come from the CPU's load and store sampling where it has that, and "
		 "otherwise from decoding the instructions at timer samples. Variables, and the types and "
		 "fields of heap and stack memory, are "
		 "named from debug information. Physical addresses need root.",
	.manual = "reference/memory.md",
	.usage = "[OPTIONS] [-p PID,... | -- COMMAND]",
	.examples =
		"  sonde mem -- ./app                       variables, heap, stacks and files, by function\n"
		"  sonde mem -s object,srcline              the same recording, by source line\n"
		"  sonde mem --layout                       its busiest structs, field by field, with "
		"advice\n"
		"  sonde mem -s node,tid -p 1234            which thread uses which NUMA node, as root\n"
		"  sonde mem -s level -i mem.data           levels and latencies from `perf mem record`\n",
	.groups = groups,
	.perf_only = "-t --type -D --dump-raw-samples -U --hide-unresolved -x --field-separator -v --verbose "
		     "--data-page-size -T --type-profile",
	.max_words = SIZE_MAX,
	.settings_size = sizeof(struct settings),
	.run = run,
};
