/* `sonde buildid-list`: the build-ids of a recording, of an ELF file, or of the running kernel. */
#include <inttypes.h>
#include <unistd.h>

#include "base/privilege.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/input.h"
#include "cli/terminal/console.h"
#include "format/kallsyms.h"
#include "image/elf_file.h"
#include "record/kernel/kernel.h"
#include "transform/archive/inventory.h"
#include "view/json.h"

struct list_settings {
	struct input_settings input;
	const char *format;
	bool with_hits, kernel, kernel_maps;
};

#define AT(member) offsetof(struct list_settings, member)

static const struct option_spec list_options[] = {
	{ 'i', "input", OPTION_TEXT, AT(input.path), "FILE",
	  "A recording, an archive or an ELF file; - for standard input. Default: perf.data." },
	{ 'H', "with-hits", OPTION_FLAG, AT(with_hits), NULL,
	  "Only the binaries that are in a sample or its stack." },
	{ 'k', "kernel", OPTION_FLAG, AT(kernel), NULL, "The build-id of the running kernel." },
	{ 'm', "kernel-maps", OPTION_FLAG, AT(kernel_maps), NULL,
	  "The running kernel and its modules, with their addresses." },
	{ 0, "format", OPTION_TEXT, AT(format), "text|json", "For a recording. Default: text." },
	{ 0, "jobs", OPTION_NUMBER, AT(input.jobs), "N", "Worker threads." },
	{ 'f', "force", OPTION_FLAG, AT(input.force), NULL,
	  "Read the recording whoever owns it, as sonde always does." },
	{ 0 },
};

static struct error *show_id(struct buffer *out, const struct build_id *id, const char *owner)
{
	if (!id->size)
		return error_with_cure(error_new(ERROR_UNAVAILABLE, "%s has no build-id", owner),
				       "link it with -Wl,--build-id");
	buffer_hex_bytes(out, id->bytes, id->size);
	buffer_char(out, '\n');
	return NULL;
}

static struct error *show_kernel_maps(struct buffer *out)
{
	CLEANUP(kernel_parts_free) kernel_parts parts = { 0 };
	struct kernel_boot_chunk boot;
	char id[BUILD_ID_TEXT_SIZE];

	TRY(kernel_parts_read(&parts, &boot));
	if (!parts.count)
		return error_with_cure(error_new(ERROR_UNAVAILABLE, "the kernel hides its addresses"), "%s",
				       privilege_cure_for_kernel_addresses());
	vector_for_each(part, &parts) {
		buffer_printf(out, "%s %16" PRIx64 " %16" PRIx64 " ", build_id_format(&(*part)->id, id),
			      (*part)->start, (*part)->start + kernel_part_extent(&parts, *part));
		text_append(out, (*part)->name);
		buffer_char(out, '\n');
	}
	return NULL;
}

/* A hit binary that has no id is listed with blanks in its place, as perf does. */
static void show_line(struct buffer *out, const struct inventory_entry *entry)
{
	char id[BUILD_ID_TEXT_SIZE];

	buffer_printf(out, "%-40s ", build_id_format(&entry->id, id));
	text_append(out, entry->path);
	buffer_char(out, '\n');
}

static void show_object(struct json *json, const struct inventory_entry *entry)
{
	static const char *const kinds[] = { [IMAGE_FILE] = "file",
					     [IMAGE_VDSO] = "vdso",
					     [IMAGE_KERNEL] = "kernel",
					     [IMAGE_MODULE] = "module" };

	json_row(json);
	json_text(json, "path", entry->path);
	json_text(json, "kind", kinds[entry->kind]);
	if (entry->id.size)
		json_bytes(json, "build_id", entry->id.bytes, entry->id.size);
	json_bool(json, "hit", entry->is_hit);
	json_unsigned(json, "samples", entry->samples);
	json_end(json);
}

static struct error *show_recording(struct buffer *out, const struct list_settings *settings)
{
	CLEANUP(session_free) struct session session = { 0 };
	CLEANUP(vector_cleanup) inventory entries = { 0 };
	enum output_format format;
	struct json json = { 0 };

	TRY(input_parse_format(settings->format, TEXT_OR_JSON, &format));
	TRY(input_prepare(&settings->input, &(struct operands){ 0 }, format, &session));
	TRY(input_open(&settings->input, &session));
	engine_set_detail(session.engine, DETAIL_NONE, false);
	TRY(inventory_take(session.engine, settings->with_hits || format == FORMAT_JSON, &entries));
	if (format == FORMAT_JSON)
		json = json_document(out, "binaries");
	vector_for_each(entry, &entries) {
		if (!entry->is_hit && (settings->with_hits || !entry->id.size))
			continue;
		if (format == FORMAT_JSON)
			show_object(&json, entry);
		else
			show_line(out, entry);
	}
	if (format == FORMAT_JSON)
		json_finish(&json);
	console_warn(engine_notes(session.engine));
	return NULL;
}

static struct error *show(struct buffer *out, const struct list_settings *settings)
{
	struct build_id id = { 0 };
	struct elf_file *file = NULL;

	if (settings->kernel_maps)
		return show_kernel_maps(out);
	if (settings->kernel) {
		id = kallsyms_running_build_id(NULL);
		return show_id(out, &id, "the running kernel");
	}
	if (settings->input.path && strcmp(settings->input.path, "-") != 0)
		error_destroy(elf_file_open(settings->input.path, &file));
	if (!file)
		return show_recording(out, settings);
	id = file->build_id;
	elf_file_close(file);
	return show_id(out, &id, settings->input.path);
}

static struct error *run_list(void *given, const struct operands *operands, int *status)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };
	struct list_settings *settings = given;

	*status = 0;
	if (operands->command || (operands->words.count && settings->input.path))
		return error_new(ERROR_USAGE, "buildid-list takes one file, and no command");
	if (operands->words.count)
		settings->input.path = operands->words.items[0];
	TRY(show(&out, settings));
	return buffer_flush(&out, STDOUT_FILENO);
}

const struct command buildid_list_command = {
	.name = "buildid-list",
	.summary = "List the build-ids of a recording, a binary or the kernel",
	.about = "A build-id names one build of a program, a library, the kernel or a module. sonde takes "
		 "symbols only from a file whose id matches the recording's.",
	.manual = "reference/build-ids.md",
	.usage = "[OPTIONS] [FILE]",
	.examples = "  sonde buildid-list --with-hits\n"
		    "  sonde buildid-list -i /usr/bin/node\n"
		    "  sonde buildid-list -k\n",
	.groups = (const struct option_group[]){ { "Options", list_options }, { 0 } },
	.perf_only = "-v --verbose",
	.max_words = 1,
	.settings_size = sizeof(struct list_settings),
	.run = run_list,
};
