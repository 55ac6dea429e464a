/*
 * Drives src/image for tests: image_probe QUERY [KEY=VALUE...]. The keys fill the image's identity and
 * search. Each line of input is one query, and each answer one line with tabs between its fields.
 *
 *	status		no input; the status, whether symbols are full, and the problem
 *	symbol		an ELF address; its symbol's start, end, name and demangled name, or "-"
 *	offset		a file offset; the same
 *	variable	an ELF address; the name of the variable there, or "-"
 *	lines		an ELF address; the function, file and line of each frame, innermost first
 *	inlines		the same, without asking for lines
 *	code		an ELF address; 16 bytes of code in hex
 *	unwind		no input; the address and size of each unwind section
 *	demangle	a name; the name as shown
 *	signature	the same, with its parameters
 */
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "image/code.h"
#include "image/demangle.h"
#include "image/names.h"
#include "image/source.h"

static void check(struct error *error)
{
	if (error) {
		fprintf(stderr, "%s\n", error->message);
		exit(1);
	}
}

static const char *setting(char **arguments, const char *key)
{
	for (; *arguments; arguments++)
		if (text_starts_with(*arguments, key) && (*arguments)[strlen(key)] == '=')
			return *arguments + strlen(key) + 1;
	return NULL;
}

static uint64_t number(char **arguments, const char *key)
{
	const char *text = setting(arguments, key);

	return text ? strtoull(text, NULL, 0) : 0;
}

static struct build_id parse_id(const char *text)
{
	struct build_id id = { 0 };

	return text && build_id_parse(text, &id) ? id : (struct build_id){ 0 };
}

static struct image *open_image(char **arguments)
{
	struct image_identity identity = {
		.kind = number(arguments, "kind"),
		.path = setting(arguments, "path"),
		.build_id = parse_id(setting(arguments, "id")),
		.gone = number(arguments, "gone"),
		.inode = number(arguments, "inode"),
		.size = number(arguments, "size"),
		.modified = number(arguments, "modified"),
		.recorded_until = number(arguments, "until"),
		.base_symbol = setting(arguments, "base_symbol"),
		.base_address = number(arguments, "base"),
		.os_release = setting(arguments, "release"),
	};
	struct image_search search = {
		.symfs = setting(arguments, "symfs"),
		.vmlinux = setting(arguments, "vmlinux"),
		.kallsyms = setting(arguments, "kallsyms"),
		.cache = setting(arguments, "cache"),
	};
	struct image *image;

	check(image_open(&identity, &search, &image));
	return image;
}

static void append_shown(struct image *image, const char *name, struct buffer *out)
{
	if (!image_demangle(image, name, out))
		text_append(out, name);
}

static void answer_status(struct image *image, struct buffer *out)
{
	static const char *const names[] = { "verified", "unverified", "missing",
					     "mismatch", "unreadable", "hidden" };
	const struct image_symbol *symbol;
	bool full;

	check(image_find_symbol(image, ELF_ADDRESS(0), &symbol));
	check(image_has_full_symbols(image, &full));
	buffer_printf(out, "%s\t%s\t%s\n", names[image_status(image)], full ? "full" : "partial",
		      image_problem(image) ?: "");
}

static void answer_unwind(struct image *image, struct buffer *out)
{
	for (enum unwind_section which = SECTION_EH_FRAME; which <= SECTION_DEBUG_FRAME; which++) {
		struct image_section section;

		check(image_unwind_section(image, which, &section));
		buffer_printf(out, "%" PRIx64 "\t%zx\n", section.address.value, section.size);
	}
}

static void answer_symbol(struct image *image, struct elf_address address, struct buffer *out)
{
	const struct image_symbol *symbol;

	check(image_find_symbol(image, address, &symbol));
	if (!symbol) {
		buffer_char(out, '-');
		return;
	}
	buffer_printf(out, "%" PRIx64 "\t%" PRIx64 "\t", symbol->start, symbol->end);
	text_append(out, symbol->name);
	buffer_char(out, '\t');
	append_shown(image, symbol->name, out);
}

static void answer_variable(struct image *image, struct elf_address address, struct buffer *out)
{
	const struct image_symbol *symbol;

	check(image_find_variable(image, address, &symbol));
	text_append(out, symbol ? symbol->name : "-");
}

static void answer_source(struct image *image, struct elf_address address, bool with_lines,
			  struct buffer *out)
{
	CLEANUP(vector_cleanup) source_frames frames = { 0 };

	check(image_source_at(image, address, with_lines, &frames));
	vector_for_each(frame, &frames) {
		text_append(out, frame->function ?: "??");
		buffer_char(out, '\t');
		text_append(out, frame->file ?: "??");
		buffer_char(out, '\t');
		buffer_unsigned(out, frame->line);
		buffer_char(out, '\t');
	}
}

static void answer(struct image *image, const char *query, const char *line, struct buffer *out)
{
	struct elf_address address = ELF_ADDRESS(strtoull(line, NULL, 16));
	uint8_t code[16];

	if (!strcmp(query, "demangle"))
		append_shown(image, line, out);
	else if (!strcmp(query, "signature"))
		buffer_string(out, demangle_signature(line, out) ? "" : line);
	else if (!strcmp(query, "lines") || !strcmp(query, "inlines"))
		answer_source(image, address, query[0] == 'l', out);
	else if (!strcmp(query, "variable"))
		answer_variable(image, address, out);
	else if (!strcmp(query, "code"))
		buffer_hex_bytes(out, code, image_read_code(image, address, code, sizeof(code)));
	else if (!strcmp(query, "symbol") || image_address_of(image, FILE_OFFSET(address.value), &address))
		answer_symbol(image, address, out);
	else
		buffer_char(out, '-');
	buffer_char(out, '\n');
}

int main(int count, char **arguments)
{
	if (count < 2)
		return 2;

	struct image *image = open_image(arguments + 2);
	CLEANUP(buffer_free) struct buffer out = { 0 };
	CLEANUP(free_pointer) char *line = NULL;
	size_t capacity = 0;

	if (!strcmp(arguments[1], "status"))
		answer_status(image, &out);
	if (!strcmp(arguments[1], "unwind"))
		answer_unwind(image, &out);
	while (getline(&line, &capacity, stdin) > 0) {
		line[strcspn(line, "\n")] = '\0';
		answer(image, arguments[1], line, &out);
		if (out.size > 65536)
			check(buffer_flush(&out, 1));
	}
	check(buffer_flush(&out, 1));
	image_close(image);
	return 0;
}
