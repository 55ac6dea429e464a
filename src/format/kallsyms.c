#include "format/kallsyms.h"

#include <stdio.h>

#include "base/file.h"

/* A digit's value plus one; 0 for other characters. */
static const uint8_t hex_digits[256] = {
	['0'] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, ['A'] = 11, 12, 13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
};

struct kallsyms_reader kallsyms_over(char *text, size_t size)
{
	return (struct kallsyms_reader){ lines_over(text, size) };
}

static bool is_blank(char character)
{
	return character == ' ' || character == '\t';
}

static char *skip_blanks(char *at)
{
	while (is_blank(*at))
		at++;
	return at;
}

static bool parse_line(char *at, struct kallsyms_line *line)
{
	const char *number = at = skip_blanks(at);
	uint64_t address = 0;

	for (; hex_digits[(uint8_t)*at]; at++)
		address = address << 4 | (hex_digits[(uint8_t)*at] - 1);
	if (at == number || at - number > 16 || !is_blank(*at))
		return false;
	at = skip_blanks(at);
	if (!at[0] || !is_blank(at[1]))
		return false;

	char *name = skip_blanks(at + 1), *end = name + strcspn(name, " \t"), *module = skip_blanks(end);

	*line = (struct kallsyms_line){ address, *at, name };
	if (*module == '[') {
		line->module = module + 1;
		module[strcspn(module, "]")] = '\0';
	}
	*end = '\0';
	return end != name;
}

/* NULL at the end. */
static char *next_line(struct kallsyms_reader *reader)
{
	size_t size;
	char *line = (char *)lines_next(&reader->lines, &size); /* kallsyms_over() was given it writable */

	if (line)
		line[size] = '\0';
	return line;
}

bool kallsyms_next(struct kallsyms_reader *reader, struct kallsyms_line *line)
{
	for (char *text; (text = next_line(reader));)
		if (parse_line(text, line))
			return true;
	return false;
}

bool kallsyms_next_module(struct kallsyms_reader *reader, struct module_line *line)
{
	/* name size users dependents state address [taints] */
	for (char *text; (text = next_line(reader));) {
		char *size = strchr(text, ' '), *address = strstr(text, " 0x");

		if (size && address) {
			*line = (struct module_line){ text, strtoull(address, NULL, 16),
						      strtoull(size, NULL, 10), strstr(text, " Loading ") };
			*size = '\0';
			return true;
		}
	}
	return false;
}

struct build_id kallsyms_running_build_id(const char *module)
{
	CLEANUP(buffer_free) struct buffer notes = { 0 };
	char path[256] = "/sys/kernel/notes";

	if (module)
		snprintf(path, sizeof(path), "/sys/module/%.128s/notes/.note.gnu.build-id", module);
	error_destroy(file_read_all(path, &notes));
	return build_id_in_notes(notes.bytes, notes.size, false);
}

void kallsyms_running_boot_id(char *text, size_t available)
{
	CLEANUP(buffer_free) struct buffer id = { 0 };

	error_destroy(file_read_all("/proc/sys/kernel/random/boot_id", &id));
	memset(text, 0, available);
	snprintf(text, available, "%.*s", (int)strcspn(buffer_text(&id), "\n"), buffer_text(&id));
}
