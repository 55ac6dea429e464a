/* perf.data through the engine and every view. The input's last byte chooses the command. */
#include <dirent.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "fuzz.h"

#define NAMING "--jobs=1 --symfs=root --kallsyms=kallsyms "

enum {
	MAX_WORDS = 24
};

static const struct {
	const struct command *command;
	const char *words;
} lines[] = {
	{ &script_command, NAMING "--format=jsonl" },
	{ &script_command, NAMING "--header --show-mmap-events --show-task-events --show-switch-events "
				  "--show-lost-events --show-namespace-events --show-cgroup-events "
				  "--show-round-events --show-bpf-events --show-text-poke-events" },
	{ &script_command, NAMING "-F +srcline,+symoff,+insn --deltatime" },
	{ &report_command, NAMING "--stdio --header" },
	{ &report_command, NAMING "--format=json" },
	{ &report_command, NAMING "--stdio --no-children --sort=pid,cpu,dso,sym,srcline --time=10%-90%" },
	{ &report_command, NAMING "--stdio --branch-stack" },
	{ &report_command, "-D" },
	{ &annotate_command, NAMING "--stdio" },
	{ &values_command, NAMING "--stdio --by-caller" },
	{ &values_command, NAMING "--format=json" },
	{ &mem_command, NAMING "--stdio" },
	{ &sharing_command, NAMING "--format=json" },
	{ &export_command, NAMING "--format=html -o -" },
	{ &buildid_list_command, "--jobs=1 --with-hits" },
	{ &inject_command, "--jobs=1 --symfs=root --jit --jit-dir=made -o made/perf.data" },
	{ &report_command, NAMING "--stdio --critical-path --sort=cmdline,state,wait_object,waker,time" },
	{ &report_command, NAMING "--waits --format=json" },
	{ &report_command, NAMING "--stdio --latency --sort=parallelism,sym" },
	{ &export_command, NAMING "--format=firefox -o -" },
	{ &report_command, NAMING "--summary" },
	{ &report_command, NAMING "--stdio --frames=own" },
	{ &report_command, NAMING "--stdio --within=step --slower=1ns" },
	{ &mem_command, NAMING "--format=json --sort=allocated-at,type,field" },
	{ &mem_command, NAMING "--layout --format=json" },
};

static void remove_what_was_made(void)
{
	DIR *directory = opendir("made");

	REQUIRE(directory);
	for (const struct dirent *entry; (entry = readdir(directory));)
		unlinkat(dirfd(directory), entry->d_name, 0);
	closedir(directory);
}

void run_command(unsigned choice)
{
	const struct command *command = lines[choice % ARRAY_SIZE(lines)].command;
	CLEANUP(free_pointer) char *line = strdup(lines[choice % ARRAY_SIZE(lines)].words);
	CLEANUP(free_pointer) void *settings = calloc(1, command->settings_size);
	char *words[MAX_WORDS] = { NULL }, *rest = line;
	struct operands operands = { 0 };
	bool wants_help = false;
	int status = 0;

	REQUIRE(line && settings);
	for (size_t i = 0; rest && i + 1 < MAX_WORDS; i++)
		words[i] = strsep(&rest, " ");
	REQUIRE(succeeds(options_parse(command, words, settings, &operands, &wants_help)));
	succeeds(command->run(settings, &operands, &status));
	options_free(command, settings, &operands);
	if (command == &inject_command)
		remove_what_was_made();
}

void fuzz_recording(struct cursor input)
{
	if (!input.left)
		return;
	put_file("perf.data", input.at, input.left - 1);
	run_command(input.at[input.left - 1]);
}
