#include "record/kernel/kernel.h"

#include "base/file.h"
#include "base/text.h"
#include "format/kallsyms.h"

enum {
	LINE_SIZE = 4096,
	/* Only a few symbols lie before _text, and the whole list takes the kernel 60 ms to print. */
	LINES_PAST_START = 500
};

static void read_start(FILE *kallsyms, struct kernel_layout *layout)
{
	uint64_t lines_left = UINT64_MAX, landmark = 0;
	char text[LINE_SIZE];

	while (kallsyms && lines_left-- && fgets(text, sizeof(text), kallsyms)) {
		struct kallsyms_reader reader = kallsyms_over(text, strlen(text));
		struct kallsyms_line line;

		if (!kallsyms_next(&reader, &line))
			continue;

		bool is_text = !strcmp(line.name, "_text");

		if (is_text || (!layout->base_symbol && !strcmp(line.name, "_stext"))) {
			layout->base_symbol = is_text ? "_text" : "_stext";
			layout->start = line.address;
			lines_left = line.address ? LINES_PAST_START : 0;
		} else if (layout->start && line.type == 'T' &&
			   strlen(line.name) < sizeof(layout->boot.landmark)) {
			strncpy(layout->boot.landmark, line.name, sizeof(layout->boot.landmark) - 1);
			landmark = line.address;
		}
	}
	layout->boot.landmark_offset = landmark ? landmark - layout->start : 0;
}

/* _etext is far down in kallsyms, but the map of physical memory has the size too. Returns 0 if hidden. */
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

struct kernel_layout kernel_read_layout(FILE *kallsyms, FILE *iomem)
{
	struct kernel_layout layout = { 0 };

	read_start(kallsyms, &layout);
	layout.size = layout.start ? find_code_size(iomem) : 0;
	/* Elsewhere the "Kernel code" of that map goes on past _etext. */
	if (layout.size && arch_native() == ARCH_X86_64 && !strcmp(layout.base_symbol, "_text"))
		layout.boot.code_size = layout.size;
	return layout;
}

struct error *kernel_parts_add(kernel_parts *parts, const struct kernel_part *model)
{
	TRY_ALLOC(vector_reserve(parts, parts->count + 1));

	struct kernel_part *part = malloc(sizeof(*part));

	TRY_ALLOC(part);
	*part = *model;
	part->is_loaded = part->is_new = true;
	parts->items[parts->count++] = part;
	return NULL;
}

struct build_id kernel_part_running_id(const struct kernel_part *part)
{
	char name[sizeof(part->name)];

	snprintf(name, sizeof(name), "%.*s", (int)strcspn(part->name + 1, "]"), part->name + 1);
	return kallsyms_running_build_id(part->base_symbol ? NULL : name);
}

static size_t find_same(const kernel_parts *parts, const struct kernel_part *wanted)
{
	for (size_t i = 1; i < parts->count; i++) {
		const struct kernel_part *part = parts->items[i];

		if (part->is_loaded && part->start == wanted->start && !strcmp(part->name, wanted->name))
			return i;
	}
	return 0;
}

struct error *kernel_parts_update(kernel_parts *parts, struct buffer *modules)
{
	size_t known = parts->count;
	CLEANUP(free_pointer) bool *is_listed = calloc(known + 1, sizeof(bool));
	struct module_line line;

	TRY_ALLOC(is_listed && buffer_reserve(modules, 1));
	for (struct kallsyms_reader reader = kallsyms_over(modules->bytes, modules->size);
	     kallsyms_next_module(&reader, &line);) {
		struct kernel_part part = { .start = line.address, .size = line.size };

		snprintf(part.name, sizeof(part.name), "[%.70s]", line.name);

		size_t index = find_same(parts, &part);

		is_listed[min_u64(index, known)] = true;
		if (index || !part.start)
			continue;
		part.id = kernel_part_running_id(&part);
		/* A module shows its id only late in its loading. */
		if (part.id.size || !line.is_loading)
			TRY(kernel_parts_add(parts, &part));
	}
	for (size_t i = 1; i < known; i++)
		parts->items[i]->is_loaded = is_listed[i];
	return NULL;
}

struct error *kernel_parts_refresh(kernel_parts *parts)
{
	CLEANUP(buffer_free) struct buffer modules = { 0 };
	struct error *error = file_read_all("/proc/modules", &modules);

	if (!error)
		return kernel_parts_update(parts, &modules);
	error_destroy(error);
	return NULL;
}

static void close_stream(FILE **stream)
{
	if (*stream)
		fclose(*stream);
}

struct error *kernel_parts_read(kernel_parts *parts, struct kernel_boot_chunk *boot)
{
	CLEANUP(close_stream) FILE *kallsyms = fopen("/proc/kallsyms", "re");
	CLEANUP(close_stream) FILE *iomem = fopen("/proc/iomem", "re");
	struct kernel_layout layout = kernel_read_layout(kallsyms, iomem);

	*boot = layout.boot;
	kallsyms_running_boot_id(boot->boot_id, sizeof(boot->boot_id));
	if (!layout.start)
		return NULL;
	TRY(kernel_parts_add(parts,
			     &(struct kernel_part){ KERNEL_PATH, layout.base_symbol, layout.start,
						    layout.size ? layout.size : UINT64_MAX - layout.start,
						    kallsyms_running_build_id(NULL) }));
	return kernel_parts_refresh(parts);
}

struct kernel_part *kernel_parts_find(const kernel_parts *parts, uint64_t address)
{
	struct kernel_part *nearest = NULL;

	vector_for_each(part, parts)
		if ((*part)->is_loaded && (*part)->start <= address &&
		    (!nearest || (*part)->start > nearest->start))
			nearest = *part;
	return nearest && address - nearest->start < nearest->size ? nearest : NULL;
}

uint64_t kernel_part_extent(const kernel_parts *parts, const struct kernel_part *part)
{
	uint64_t size = part->size;

	vector_for_each(other, parts)
		if ((*other)->is_loaded && (*other)->start > part->start)
			size = min_u64(size, (*other)->start - part->start);
	return size;
}

void kernel_parts_free(kernel_parts *parts)
{
	vector_for_each(part, parts) {
		interner_free(&(*part)->addresses);
		interner_free(&(*part)->kept);
		image_close((*part)->image);
		free(*part);
	}
	vector_free(parts);
}
