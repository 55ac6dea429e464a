#include "record/system/maps.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/text.h"

bool maps_read(uint32_t pid, const u32_vector *tids, struct buffer *text)
{
	int errnum = 0;

	for (size_t i = 0; i < tids->count && !text->size && errnum != EACCES; i++) {
		char path[64];

		snprintf(path, sizeof(path), "/proc/%u/task/%u/maps", pid, tids->items[i]);

		struct error *error = file_read_all(path, text);

		errnum = error ? error->errnum : 0;
		error_destroy(error);
	}
	buffer_char(text, '\0');
	return errnum != EACCES;
}

/* Reads a number and steps over the character after it. */
static uint64_t take_number(char **at, int base)
{
	uint64_t number = strtoull(*at, at, base);

	*at += **at != '\0';
	return number;
}

/* /proc writes a newline in a path as \012. */
static void restore_newlines(char *path)
{
	while ((path = strstr(path, "\\012"))) {
		*path++ = '\n';
		memmove(path, path + 3, strlen(path + 3) + 1);
	}
}

/* A line reads "START-END rwxp OFFSET MAJOR:MINOR INODE PATH". */
bool maps_parse_line(char *line, struct user_mapping *mapping)
{
	*mapping = (struct user_mapping){ .start = take_number(&line, 16) };
	mapping->size = take_number(&line, 16) - mapping->start;
	if (strnlen(line, 5) < 5)
		return false;
	mapping->protection = (line[0] == 'r' ? PROT_READ : 0) | (line[1] == 'w' ? PROT_WRITE : 0) |
			      (line[2] == 'x' ? PROT_EXEC : 0);
	mapping->flags = line[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
	line += 5;
	mapping->offset = take_number(&line, 16);
	mapping->major = take_number(&line, 16);
	mapping->minor = take_number(&line, 16);
	mapping->inode = take_number(&line, 10);
	line += strspn(line, " ");
	restore_newlines(line);
	/* The kernel's own records know nothing of the names that a program gives its memory. */
	if (text_starts_with(line, "[anon_shmem:"))
		mapping->path = "/dev/zero (deleted)";
	else
		mapping->path = *line && !text_starts_with(line, "[anon:") ? line : "//anon";
	return true;
}
