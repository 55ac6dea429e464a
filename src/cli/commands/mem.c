#include "cli/commands/commands.h"
#include "cli/memory_input.h"
#include "view/memory/memory.h"

#define DEFAULT_PERCENT_LIMIT 0.1

struct settings {
	struct memory_settings memory;
	const char *sort, *percent_limit;
	bool physical;
};

#define AT(member) offsetof(struct settings, member)

static const struct option_spec mem_options[] = {
	{ 's', "sort", OPTION_TEXT, AT(sort), "KEY,...",
	  "What makes a row: object, region, address, line, page, phys-page, node, symbol, dso, srcline, "
	  "pid, tid, comm, access, size, page-size, level, snoop, tlb. Default: object,symbol, after level "
	  "if the hardware gave it." },
	{ 0, "phys-data", OPTION_FLAG, AT(physical), NULL, "Add the keys phys-page and node." },
	{ 0, "percent-limit", OPTION_TEXT, AT(percent_limit), "PERCENT",
	  "In text, leave out rows with a smaller share. Default: 0.1." },
	{ 0 },
};

static void add_key(struct memory_keys *keys, enum memory_key_kind kind)
{
	if (!memory_keys_have(keys, kind))
		keys->kinds[keys->count++] = kind;
}

static void complete_keys(const struct settings *settings, struct memory_session *session,
			  struct memory_keys *keys)
{
	struct engine *engine = session->session.engine;

	if (!settings->sort) {
		if (session->accesses.has_levels)
			add_key(keys, BY_LEVEL);
		add_key(keys, BY_OBJECT);
		add_key(keys, BY_SYMBOL);
	}
	if (settings->physical) {
		add_key(keys, BY_PHYSICAL_PAGE);
		add_key(keys, BY_NODE);
	}
	if (memory_keys_have(keys, BY_PHYSICAL_PAGE) || memory_keys_have(keys, BY_NODE))
		memory_session_want_physical(session, "physical pages and nodes are unknown");
	if (!session->accesses.has_levels &&
	    (memory_keys_have(keys, BY_LEVEL) || memory_keys_have(keys, BY_SNOOP) ||
	     memory_keys_have(keys, BY_TLB)))
		notes_add(engine_notes(engine),
			  "%s does not say where data came from; only the CPU's own sampling of loads "
			  "and stores does",
			  engine_metadata(engine)->path);
}

static struct error *run(void *parsed, const struct operands *operands, int *status)
{
	const struct settings *settings = parsed;
	CLEANUP(memory_session_free) struct memory_session session = { 0 };
	CLEANUP(memory_table_free) struct memory_table table = { 0 };
	double percent_limit = DEFAULT_PERCENT_LIMIT;

	(void)status;
	if (settings->sort)
		TRY(memory_keys_parse(settings->sort, &table.keys));
	if (settings->percent_limit)
		TRY(input_parse_percent(settings->percent_limit, &percent_limit));
	TRY(memory_session_open(&settings->memory, operands, &session));
	complete_keys(settings, &session, &table.keys);
	TRY(memory_table_fill(&session.accesses, &table));
	if (session.format == FORMAT_JSON)
		memory_json_append(&session.out, &session.accesses, &table);
	else
		memory_text_append(&session.out, &session.accesses, &table, percent_limit);
	return memory_session_finish(&settings->memory, &session);
}

static const struct option_group groups[] = {
	{ "Table", mem_options, 0 },
	{ "Addresses", memory_options, AT(memory) },
	INPUT_OPTION_GROUPS(struct settings, memory.input),
	{ 0 },
};

const struct command mem_command = {
	.name = "mem",
	.summary = "Show which data was touched: by object, page and physical address",
	.about = "Addresses come from the CPU's load and store sampling where it has that, and "
		 "otherwise from decoding the instructions at timer samples. Variables and their fields are "
		 "named from debug information. Physical addresses need root.",
	.manual = "memory.md",
	.usage = "[OPTIONS] [-p PID,... | -- COMMAND]",
	.examples =
		"  sonde mem -- ./app                       variables, heap, stacks and files, by function\n"
		"  sonde mem -s object,srcline              the same recording, by source line\n"
		"  sonde mem -s node,tid -p 1234            which thread uses which NUMA node, as root\n"
		"  sonde mem -s level -i mem.data           levels and latencies from `perf mem record`\n",
	.groups = groups,
	.perf_only = "-t --type -D --dump-raw-samples -U --hide-unresolved -x --field-separator -v --verbose "
		     "--data-page-size -T --type-profile",
	.max_words = 1,
	.settings_size = sizeof(struct settings),
	.run = run,
};
