#include "record/kernel.h"

#include "base/file.h"
#include "base/text.h"

enum {
	LINE_SIZE = 4096,
	/* Only a few symbols lie before _text, and the whole list takes the kernel 60 ms to print. */
	LINES_PAST_STEXT = 16
};

struct kernel_files kernel_files_open(void)
{
	return (struct kernel_files){ fopen("/proc/kallsyms", "re"), fopen("/proc/modules", "re"),
				      fopen("/proc/iomem", "re") };
}

void kernel_files_close(struct kernel_files *files)
{
	FILE *all[] = { files->kallsyms, files->modules, files->iomem };

	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		if (all[i])
			fclose(all[i]);
}

/* The address of _text or else _stext, and in `*name` the mapping's name, which says which. 0 if hidden. */
static uint64_t find_start(FILE *kallsyms, const char **name)
{
	uint64_t start = 0, lines_left = UINT64_MAX;
	char line[LINE_SIZE];

	while (kallsyms && lines_left-- && fgets(line, sizeof(line), kallsyms)) {
		if (text_ends_with(line, " _text\n")) {
			*name = KERNEL_PATH "_text";
			return strtoull(line, NULL, 16);
		}
		if (text_ends_with(line, " _stext\n")) {
			*name = KERNEL_PATH "_stext";
			start = strtoull(line, NULL, 16);
			lines_left = LINES_PAST_STEXT;
		}
	}
	return start;
}

/* _etext is far down in kallsyms, but the map of physical memory has the size too. 0 if hidden. */
static uint64_t find_code_size(FILE *iomem)
{
	char line[LINE_SIZE], *dash;

	while (iomem && fgets(line, sizeof(line), iomem)) {
		if (!text_ends_with(line, ": Kernel code\n"))
			continue;

		uint64_t first = strtoull(line, &dash, 16), last = strtoull(dash + 1, NULL, 16);

		return last > first ? last - first + 1 : 0;
	}
	return 0;
}

/* Returns the lowest start of a module above `kernel_start`, or the end of the address space. */
static uint64_t encode_modules(struct buffer *out, FILE *modules, uint64_t kernel_start,
			       const struct record_stamp *stamp)
{
	uint64_t lowest = UINT64_MAX;
	char line[LINE_SIZE], name[LINE_SIZE + 2];

	/* name size users dependents state address [taints] */
	while (modules && fgets(line, sizeof(line), modules)) {
		const char *size = strchr(line, ' '), *address = strstr(line, " 0x");
		uint64_t start = address ? strtoull(address, NULL, 16) : 0;

		if (!size || !start)
			continue;
		snprintf(name, sizeof(name), "[%.*s]", (int)(size - line), line);
		encode_kernel_mmap(out, name, start, strtoull(size, NULL, 10), 0, stamp);
		if (start > kernel_start)
			lowest = min_u64(lowest, start);
	}
	return lowest;
}

bool kernel_encode_mappings(struct buffer *out, const struct kernel_files *files,
			    const struct record_stamp *stamp)
{
	CLEANUP(buffer_free) struct buffer modules = { 0 };
	const char *name = NULL;
	uint64_t start = find_start(files->kallsyms, &name);

	if (!start)
		return false;

	uint64_t size = find_code_size(files->iomem);
	uint64_t room = encode_modules(&modules, files->modules, start, stamp) - start;

	encode_kernel_mmap(out, name, start, size ? size : room, start, stamp);
	buffer_append(out, modules.bytes, modules.size);
	out->failed |= modules.failed;
	return true;
}

struct build_id kernel_build_id(void)
{
	CLEANUP(buffer_free) struct buffer notes = { 0 };

	error_destroy(file_read_all("/sys/kernel/notes", &notes));
	return build_id_in_notes(notes.bytes, notes.size, false);
}
