#include "view/memory/sharing.h"
#include "cli/commands/commands.h"
#include "cli/memory_input.h"
#include "cli/terminal/console.h"

enum {
	DEFAULT_LINES = 10
};

struct settings {
	struct memory_settings memory;
	const char *format;
	struct option_number lines, line_size;
	bool physical;
};

#define AT(member) offsetof(struct settings, member)

static const struct option_spec sharing_options[] = {
	{ 'n', "lines", OPTION_NUMBER, AT(lines), "N",
	  "In text, show the N worst lines, or all with 0. Default: 10." },
	{ 0, "line-size", OPTION_NUMBER, AT(line_size), "BYTES",
	  "32, 64 or 128, which suits CPUs that fetch lines in pairs. Default: what the recording "
	  "says, else 64." },
	{ 0, "phys-data", OPTION_FLAG, AT(physical), NULL,
	  "Match shared memory by its physical address, not by its file and offset." },
	{ 0, "format", OPTION_TEXT, AT(format), "text|json", "Default: text." },
	FULL_NAMES_OPTION(memory.input),
	{ 0 },
};

static struct error *run(void *parsed, const struct operands *operands, int *status)
{
	const struct settings *settings = parsed;
	CLEANUP(memory_session_free) struct memory_session session = { 0 };
	CLEANUP(accesses_free) struct accesses accesses = { 0 };
	CLEANUP(sharing_free) struct sharing sharing = { 0 };
	struct sharing_style style = { settings->lines.given ? settings->lines.value : DEFAULT_LINES,
				       console_has_colour(), settings->memory.input.full_names };
	uint64_t size = settings->line_size.value;

	(void)status;
	if (settings->line_size.given && !is_line_size(size))
		return error_new(ERROR_USAGE, "--line-size takes 32, 64 or 128");
	TRY(input_parse_format(settings->format, TEXT_OR_JSON, &session.format));
	TRY(memory_session_open(&settings->memory, operands, &session));
	TRY(accesses_collect(
		session.session.engine,
		&(struct access_options){ session.source, settings->memory.input.inlines == CHOICE_NO },
		&accesses));

	const struct metadata *metadata = engine_metadata(session.session.engine);

	if (settings->physical)
		memory_session_want_physical(&session, &accesses.summary, metadata->path,
					     "shared memory is matched by its file and offset");
	TRY(sharing_find(&accesses, &(struct sharing_options){ size, settings->physical }, &sharing));
	if (session.format == FORMAT_JSON)
		sharing_json_append(&session.out, &accesses, &sharing);
	else
		TRY(sharing_text_append(&session.out, &accesses, &sharing, &style));
	return memory_session_finish(&settings->memory, &session);
}

static const struct option_group groups[] = {
	{ "Cache lines", sharing_options, 0 },
	{ "Addresses", memory_options, AT(memory) },
	INPUT_OPTION_GROUPS(struct settings, memory.input),
	{ 0 },
};

#define PERF_ONLY                                                                         \
	"-N --node-info --coalesce -g --call-graph --display --double-cl --full-symbols " \
	"--no-source --show-all --stats --stitch-lbr -v --verbose"

const char c2c_report_perf_only[] = "-c -d " PERF_ONLY;

const struct command sharing_command = {
	.name = "sharing",
	.summary = "Find the cache lines that threads or processes contend for",
	.about = "A line is contended if two threads or processes use it at the same time and one writes. "
		 "For each such line it shows who touches which bytes, says whether the sharing is false or "
		 "true, and suggests a fix. It needs no special hardware and no privilege.",
	.manual = "reference/memory.md",
	.usage = "[OPTIONS] [-p PID,... | -- COMMAND]",
	.examples =
		"  sonde sharing -- ./app                      record ./app, and draw its contended lines\n"
		"  sonde sharing -p 1234,1240 --duration 5     two processes with memory in common\n"
		"  sonde sharing -i c2c.data                   a recording by `perf c2c record`\n",
	.groups = groups,
	.perf_only = PERF_ONLY,
	.max_words = 1,
	.settings_size = sizeof(struct settings),
	.run = run,
};
