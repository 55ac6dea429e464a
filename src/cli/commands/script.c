/* `sonde script`: every record of a recording, as perf's text or as JSON Lines. */
#include <fcntl.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/input.h"
#include "cli/inspect.h"
#include "cli/options/record.h"
#include "cli/perf_name.h"
#include "cli/terminal/console.h"
#include "view/inspect/header.h"
#include "view/script/jit.h"

enum {
	PIPE_SIZE = 1 << 20
};

struct script_settings {
	struct input_settings input;
	struct script_options output;
	const char *format;
	text_list fields, source_maps;
	bool since_start, since_previous, header, header_only, topology, dump;
};

#define AT(member) offsetof(struct script_settings, member)

static const struct option_spec output_options[] = {
	{ 0, "format", OPTION_TEXT, AT(format), "text|jsonl",
	  "perf's text, or a JSON object for each record with all that it holds. Default: text." },
	{ 'F', "fields", OPTION_LIST, AT(fields), "[KIND:]FIELD,...",
	  "The columns of the text, or with +FIELD and -FIELD changes to the default ones. Kinds: hw, sw, "
	  "trace, raw, break. Fields: comm, pid, tid, cpu, misc, tod, time, period, event, trace, addr, "
	  "data_src, weight, ins_lat, retire_lat, cgroup, ip, sym, symoff, dso, dsoff, srcline, iregs, "
	  "uregs, "
	  "brstack, brstacksym, brstackoff, insnlen, insn, phys_addr, data_page_size, code_page_size, "
	  "srccode." },
	{ 'G', "hide-call-graph", OPTION_FLAG, AT(output.hide_stacks), NULL,
	  "Show the sampled address instead of the stack." },
	{ 0, "ns", OPTION_FLAG, AT(output.nanoseconds), NULL, "Show times to the nanosecond." },
	{ 0, "reltime", OPTION_FLAG, AT(since_start), NULL, "Show times since the first line." },
	{ 0, "deltatime", OPTION_FLAG, AT(since_previous), NULL, "Show times since the line before." },
	{ 0, "full-source-path", OPTION_FLAG, AT(output.full_paths), NULL,
	  "Show whole paths in the srcline field." },
	{ 0, "source-map", OPTION_LIST, AT(source_maps), "OLD=NEW",
	  "For srccode: look under the directory NEW for files that were compiled under OLD." },
	{ 0, "header", OPTION_FLAG, AT(header), NULL, "Start with what the recording says about itself." },
	{ 0, "header-only", OPTION_FLAG, AT(header_only), NULL, "Print only the header." },
	{ 'I', "show-info", OPTION_FLAG, AT(topology), NULL,
	  "In the header, also show the machine's cores, nodes and caches." },
	{ 'D', "dump-raw-trace", OPTION_FLAG, AT(dump), NULL,
	  "Print every record with its offset, fields and bytes, as `report -D` does." },
	{ 0, "dump-unsorted-raw-trace", OPTION_FLAG, AT(dump), NULL, "The same." },
	{ 0, "no-itrace", OPTION_IGNORED, 0, NULL, "Decode no instruction trace." },
	{ 0 },
};

static const struct option_spec record_options[] = {
	{ 0, "show-mmap-events", OPTION_FLAG, AT(output.shown.mmaps), NULL, "Show mappings." },
	{ 0, "show-task-events", OPTION_FLAG, AT(output.shown.tasks), NULL,
	  "Show forks, exits and changes of name." },
	{ 0, "show-switch-events", OPTION_FLAG, AT(output.shown.switches), NULL, "Show context switches." },
	{ 0, "show-lost-events", OPTION_FLAG, AT(output.shown.lost), NULL, "Show where records were lost." },
	{ 0, "show-namespace-events", OPTION_FLAG, AT(output.shown.namespaces), NULL, "Show namespaces." },
	{ 0, "show-cgroup-events", OPTION_FLAG, AT(output.shown.cgroups), NULL, "Show cgroups." },
	{ 0, "show-round-events", OPTION_FLAG, AT(output.shown.rounds), NULL,
	  "Show where the recorder had drained all its ring buffers." },
	{ 0, "show-bpf-events", OPTION_FLAG, AT(output.shown.bpf), NULL,
	  "Show BPF programs and the kernel's other new symbols." },
	{ 0, "show-text-poke-events", OPTION_FLAG, AT(output.shown.text_pokes), NULL,
	  "Show changes to the kernel's code." },
	{ 0 },
};

static struct error *choose_output(struct script_settings *settings, enum output_format format)
{
	struct script_options *output = &settings->output;
	bool relative = settings->since_start || settings->since_previous;

	if (settings->since_start && settings->since_previous)
		return error_with_cure(error_new(ERROR_USAGE, "--reltime and --deltatime exclude each other"),
				       "leave out one of them");
	if (format == FORMAT_JSON && (settings->fields.count || relative || settings->header ||
				      settings->header_only || settings->dump))
		return error_with_cure(
			error_new(ERROR_USAGE,
				  "-F, -D, --reltime, --deltatime and --header apply only to text"),
			"leave them out: --format jsonl gives every field as it was recorded");
	vector_for_each(list, &settings->fields)
		TRY(script_fields_parse(&output->fields, *list));
	if (script_fields_named(&output->fields) & (FIELD_INSN | FIELD_INSNLEN) &&
	    input_filters_frames(&settings->input))
		return error_with_cure(
			error_new(ERROR_USAGE,
				  "insn and insnlen are of the sampled frame, which --frames may drop"),
			"leave out one of them");
	output->sources = (struct source_paths){ settings->source_maps.items, settings->source_maps.count,
						 .root = settings->input.symfs };
	TRY(source_paths_check(&output->sources));
	output->jsonl = format == FORMAT_JSON;
	output->max_depth = settings->input.max_stack.value;
	if (relative)
		output->time_base = settings->since_start ? TIME_SINCE_START : TIME_SINCE_PREVIOUS;
	return NULL;
}

/* Scripts count the columns, and perf has one for the CPU only in a tracepoint or if the recording asked. */
static struct error *hide_unasked_cpu(struct script_fields *fields, const struct metadata *metadata)
{
	bool was_unasked;

	TRY(record_cpu_was_unasked(metadata, &was_unasked));
	for (size_t kind = 0; was_unasked && kind < KIND_COUNT; kind++)
		if (kind != KIND_TRACEPOINT)
			fields->kinds[kind].removed |= FIELD_CPU & ~fields->kinds[kind].added;
	return NULL;
}

static struct error *write_header(const struct metadata *metadata, bool with_topology)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };

	TRY(header_print(&out, metadata, with_topology));
	return buffer_flush(&out, STDOUT_FILENO);
}

static struct error *list_jit(const char *path, const struct script_options *options, bool *listed)
{
	CLEANUP(notes_free) struct notes notes = { 0 };

	TRY(script_list_jit(path, options, STDOUT_FILENO, &notes, listed));
	console_warn(&notes);
	return NULL;
}

static struct error *run(void *untyped, const struct operands *operands, int *status)
{
	struct script_settings *settings = untyped;
	CLEANUP(session_free) struct session session = { 0 };
	enum output_format format;
	bool listed = false;

	*status = 0;
	TRY(input_parse_format(settings->format, TEXT_OR_JSONL, &format));
	TRY(choose_output(settings, format));
	TRY(input_prepare(&settings->input, operands, format, &session));
	/* Fewer turns with the reader of a pipe. Any other output refuses, which does no harm. */
	fcntl(STDOUT_FILENO, F_SETPIPE_SZ, PIPE_SIZE);
	if (settings->header_only || settings->dump) {
		TRY(input_keep(&session));
		return inspect_recording(input_source(&session),
					 settings->header_only ? inspection_of_header(settings->topology)
							       : INSPECT_RECORDS);
	}
	if (!input_records(&settings->input, operands))
		TRY(list_jit(session.path, &settings->output, &listed));
	if (listed)
		return NULL;
	TRY(input_open(&settings->input, &session));
	settings->output.inlines = input_shows_inlines(&settings->input, &session);
	TRY(script_fields_check(&settings->output.fields, engine_metadata(session.engine), is_named_perf()));
	if (is_named_perf())
		TRY(hide_unasked_cpu(&settings->output.fields, engine_metadata(session.engine)));
	TRY(input_keep(&session));
	if (settings->header)
		TRY(write_header(engine_metadata(session.engine), settings->topology));
	TRY(script_write(session.engine, &settings->output, STDOUT_FILENO));
	return input_warn(&session);
}

static const struct option_group groups[] = {
	{ "Output", output_options, 0 },
	{ "Records besides samples, in the text", record_options, 0 },
	INPUT_OPTION_GROUPS(struct script_settings, input),
	{ 0 },
};

const struct command script_command = {
	.name = "script",
	.summary = "Print every record, as perf's text or as JSON Lines",
	.about = "Records come in order of time, with names resolved. The text has perf's layout, so tools "
		 "that parse perf script can read it. JSON Lines hold every field of every record. The input "
		 "may also be a jitdump or a perf map.",
	.manual = "reference/scripting.md",
	.usage = "[OPTIONS] [-p PID,... | -- COMMAND [ARGUMENTS]]",
	.examples = "sonde script\n"
		    "sonde script -F comm,tid,time,ip,sym --ns\n"
		    "sonde script --format jsonl -- ./app\n"
		    "sonde script -i jit-4711.dump\n",
	.groups = groups,
	.perf_only =
		"-d -a --all-cpus --debug-mode -g --gen-script -L --Latency -l --list -s --script -v "
		"--verbose --addr-range --addr2line --call-ret-trace --call-trace --demangle-kernel --dlarg "
		"--dlfilter --list-dlfilters --graph-function --guest-code --guestkallsyms "
		"--guestmodules --guestmount --guestvmlinux --insn-trace --itrace --max-blocks "
		"--per-event-dump --show-kernel-path --show-on-off-events --stitch-lbr --stop-bt "
		"--switch-off --switch-on --xed",
	.settings_size = sizeof(struct script_settings),
	.run = run,
};
