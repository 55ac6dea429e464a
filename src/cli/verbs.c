#include "cli/verbs.h"

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/memory_input.h"
#include "cli/options/record.h"
#include "record/events/memory.h"

enum {
	MAX_GROUPS = 32
};

struct settings {
	struct record_settings record; /* first, so that the tables of `record` fit */
	struct memory_settings memory;
};

#define AT(member) offsetof(struct settings, member)

/* These take their letters from the options of `record`, which has them back after "--". */
static const struct option_spec mem_options[] = {
	{ 't', "type", OPTION_TEXT, AT(memory.operations), "load|store|load,store",
	  "With Intel's sampling: which accesses to record. Default: both." },
	{ 0, "ldlat", OPTION_NUMBER, AT(memory.ldlat), "CYCLES",
	  "Likewise: record only loads that take this long. Default: 30." },
	{ 'U', NULL, OPTION_FLAG, AT(record.sampling.user_only), NULL, "The same as --all-user." },
	{ 'K', NULL, OPTION_FLAG, AT(record.sampling.kernel_only), NULL, "The same as --all-kernel." },
	{ 0 },
};

static const struct option_spec c2c_options[] = {
	{ 'l', "ldlat", OPTION_NUMBER, AT(memory.ldlat), "CYCLES",
	  "With Intel's sampling: record only loads that take this long. Default: 30." },
	{ 'u', NULL, OPTION_FLAG, AT(record.sampling.user_only), NULL, "The same as --all-user." },
	{ 'k', NULL, OPTION_FLAG, AT(record.sampling.kernel_only), NULL, "The same as --all-kernel." },
	{ 0 },
};

/* Returns the groups of `record`, and then `own`. */
static const struct option_group *groups_with(const struct option_spec *own)
{
	static struct option_group groups[MAX_GROUPS];
	size_t count = 0;

	for (; count < MAX_GROUPS - 2 && record_option_groups[count].options; count++)
		groups[count] = record_option_groups[count];
	groups[count] = (struct option_group){ "Memory", own };
	return groups;
}

static struct error *run_record(void *parsed, const struct operands *operands, int *status)
{
	struct settings *settings = parsed;
	struct operands rest = *operands;
	struct record_request request = { 0 };
	CLEANUP(buffer_free) struct buffer events = { 0 };
	bool wants_help = false;

	if (rest.command && rest.command[0][0] == '-') {
		rest.command = NULL;
		TRY(options_parse(&record_command, operands->command, &settings->record, &rest, &wants_help));
	}
	request.command = rest.command;
	settings->memory.input.frequency = settings->record.frequency;
	TRY(memory_choose_events(&settings->memory, SOURCE_ANY, &events, &request));
	if (settings->record.sampling.kernel_only && !settings->record.events.count &&
	    !strcmp(request.memory_event, MEMORY_TIMER_EVENT))
		return error_with_cure(error_new(ERROR_UNAVAILABLE,
						 "the kernel's accesses need the CPU's own sampling of "
						 "loads and stores, which this machine lacks"),
				       "leave out --all-kernel");
	return record_memory_to_file(&request, &settings->record, status);
}

static struct command record_verb(bool is_mem)
{
	return (struct command){
		.name = is_mem ? "mem record" : "c2c record",
		.summary = "Record accesses to memory, for `mem` and `sharing`",
		.about = "It samples loads and stores where the CPU can, and otherwise takes timer samples "
			 "with their registers.",
		.usage = "[OPTIONS] [-- [OPTIONS OF RECORD]] [COMMAND [ARGUMENTS]]",
		.examples = is_mem ? "sonde mem record ./app\n" : "sonde c2c record -- -g ./app\n",
		.groups = groups_with(is_mem ? mem_options : c2c_options),
		.perf_only = record_perf_only,
		.words_start_command = true,
		.settings_size = sizeof(struct settings),
		.run = run_record,
	};
}

/* perf takes some options before the second word. A file or a function may be named like that word. */
static char **find_verb(char **words)
{
	for (char **word = words + 1; *word && strcmp(*word, "--") != 0; word++) {
		if (text_is_any(*word, "record", "report"))
			return word;
		if (**word != '-')
			return NULL;

		const struct option_spec *spec =
			strcmp(*word, "-p") != 0 ? option_find(&mem_command, *word) : NULL;

		word += word[1] && ((spec && spec->value_name) || text_is_any(*word, "-t", "--type"));
	}
	return NULL;
}

bool verb_take(char **words, struct command *command)
{
	static char physical[] = "--phys-data";
	char **verb = text_is_any(words[0], "mem", "c2c") ? find_verb(words) : NULL;
	bool is_mem = !strcmp(words[0], "mem");

	if (!verb)
		return false;
	if (!strcmp(*verb, "record")) {
		*command = record_verb(is_mem);
	} else if (is_mem) {
		*command = mem_command;
	} else {
		*command = sharing_command;
		command->name = "c2c report";
		command->perf_only = c2c_report_perf_only;
	}
	for (; verb > words + 1; verb--)
		*verb = strcmp(verb[-1], "-p") != 0 ? verb[-1] : physical;
	return true;
}
