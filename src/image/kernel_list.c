/*
 * Symbols from a list in the form of /proc/kallsyms. One from another boot is moved to match the recording.
 */
#include <stdio.h>

#include "base/file.h"
#include "base/privilege.h"
#include "base/search.h"
#include "format/kallsyms.h"
#include "format/metadata.h"
#include "image/internal.h"
#include "image/shared.h"

enum {
	PAGE = 4096,
	/* Of an excerpt, in bytes. The system calls that a kernel lacks are hundreds of aliases. */
	MIN_REACH = 256,
	MAX_REACH = 16 << 10
};

static const char running_kallsyms[] = "/proc/kallsyms";

static const struct kernel_boot_chunk *boot_of(const struct image *image)
{
	static const struct kernel_boot_chunk unknown;

	return image->search.recording ? &image->search.recording->kernel.boot : &unknown;
}

void image_prefetch_running_kernel(const struct image_search *search)
{
	const struct metadata *recording = search->recording;
	const struct path_build_id *recorded = metadata_build_id(recording, KERNEL_PATH);

	/* A recording that names its boot keeps the symbols that it sampled. */
	if (!recorded || search->kallsyms || search->vmlinux || recording->archive ||
	    recording->kernel.boot.boot_id[0])
		return;

	struct build_id running = kallsyms_running_build_id(NULL);

	if (build_id_equal(&running, &recorded->id))
		image_shared_read_early(search->shared, running_kallsyms);
}

struct error *image_choose_list(struct image *image)
{
	char id[BUILD_ID_TEXT_SIZE], name[ARCHIVE_NAME_SIZE];
	struct stat status;

	image->archived_list = archive_find(image_archive(image), image_list_member(image, name));
	if (image->archived_list) {
		image->search.kallsyms = "the archive's list of kernel symbols";
		return NULL;
	}
	if (image_is_running(image)) {
		image->search.kallsyms = running_kallsyms;
	} else if (image->search.cache && image->identity.build_id.size) {
		const char *path =
			arena_printf(&image->arena, "%s/[kernel.kallsyms]/%s/kallsyms", image->search.cache,
				     build_id_format(&image->identity.build_id, id));

		TRY_ALLOC(path);
		if (!stat(path, &status))
			image->search.kallsyms = path;
	}
	return NULL;
}

struct error *image_copy_list(const struct image *image, bool reread, struct buffer *text)
{
	CLEANUP(free_pointer) uint8_t *bytes = NULL;
	char mark[128];

	if (!image->archived_list) {
		snprintf(mark, sizeof(mark), "[%s]", image->module ? image->module : "");
		return image_read_list(image, image->module ? mark : NULL, reread, text);
	}
	TRY(archive_read(image_archive(image), image->archived_list, &bytes));
	buffer_append(text, bytes, image->archived_list->size);
	TRY_ALLOC(!text->failed);
	return NULL;
}

/* What a pass over a symbol list saw besides the entries. */
struct list_summary {
	bool any_line, any_address;
	uint64_t base; /* of the base symbol, or of a module's first function; 0 if there is none */
	uint64_t code_end, landmark; /* likewise, of _etext and of the recording's landmark */
};

static struct error *name_line(void *owner, const struct symbol_entry *entry, const char **name)
{
	*name = (const char *)owner + entry->name;
	return NULL;
}

/* The list gives no sizes. Past the end of a run of code, a symbol keeps at most the rest of two pages. */
static void end_run(struct symbol_entry *last)
{
	last->size = min_u64(last->size, 2 * (uint64_t)PAGE - last->start % PAGE);
}

static bool ends_code(const struct kallsyms_line *line)
{
	return line->name[0] == '_' && line->name[1] == 'e' &&
	       (!strcmp(line->name, "_etext") || !strcmp(line->name, "_einittext"));
}

static struct symbol_entry entry_of(const struct kallsyms_line *line, const struct buffer *text)
{
	return (struct symbol_entry){ .start = line->address,
				      .size = ends_code(line) ? 0 : UINT32_MAX,
				      .name = line->name - text->bytes,
				      .unsized = true };
}

static struct error *read_lines(struct image *image, struct list_summary *summary)
{
	struct kallsyms_reader reader = kallsyms_over(image->kallsyms.bytes, image->kallsyms.size);
	struct symbol_table *table = &image->symbols.table;
	const char *base = image_base_symbol(image), *module = image->module,
		   *landmark = boot_of(image)->landmark;
	struct kallsyms_line line;

	while (kallsyms_next(&reader, &line)) {
		summary->any_line = true;
		summary->any_address |= line.address != 0;
		if (module ? !line.module || strcmp(line.module, module) != 0 : line.module != NULL)
			continue;
		if (!module && !summary->base && !strcmp(line.name, base))
			summary->base = line.address;
		if (!kallsyms_is_code(&line) || !line.address)
			continue;
		if (module && (!summary->base || line.address < summary->base))
			summary->base = line.address;
		if (ends_code(&line) && line.name[2] == 't')
			summary->code_end = line.address;
		if (line.type == 'T' && line.name[0] == landmark[0] && !strcmp(line.name, landmark))
			summary->landmark = line.address;
		TRY_ALLOC(vector_push(&table->entries, entry_of(&line, &image->kallsyms)));
	}
	return NULL;
}

static bool is_misplaced(uint64_t address, uint64_t base, uint64_t recorded_offset)
{
	return address && recorded_offset && address - base != recorded_offset;
}

/* Sets the image's problem unless the list can be trusted. */
static struct error *judge_list(struct image *image, const struct list_summary *summary)
{
	const struct image_identity *identity = &image->identity;
	const char *path = image->search.kallsyms, *cure = image_kernel_cure(image);
	const struct kernel_boot_chunk *boot = boot_of(image);

	if (!summary->any_line)
		return image_fail(image, IMAGE_UNREADABLE, "%s is not a list of kernel symbols; %s", path,
				  cure);
	if (!summary->any_address)
		return image_fail(image, IMAGE_HIDDEN, "%s shows no addresses; %s", path,
				  path == running_kallsyms ? privilege_cure_for_kernel_addresses()
							   : "copy /proc/kallsyms again as root");
	if (image->module && (!summary->base || summary->base - identity->base_address >= PAGE))
		return image_fail(image, IMAGE_MISMATCH, "%s does not list %s at its recorded address; %s",
				  path, identity->path, cure);
	if (identity->base_address && !summary->base)
		return image_fail(image, IMAGE_MISMATCH, "%s has no symbol %s; %s", path,
				  image_base_symbol(image), cure);
	if (!image->module && (is_misplaced(summary->code_end, summary->base, boot->code_size) ||
			       is_misplaced(summary->landmark, summary->base, boot->landmark_offset)))
		return image_fail(
			image, IMAGE_MISMATCH,
			"%s is from another kernel: its code is not laid out as the recorded one's; %s", path,
			cure);
	return NULL;
}

/* How far below its recorded address the same build of a module is loaded now; 0 if that is not known. */
static struct error *find_module_shift(struct image *image, uint64_t *shift)
{
	CLEANUP(buffer_free) struct buffer modules = { 0 };
	struct module_line line;

	*shift = 0;
	if (image->search.kallsyms != running_kallsyms || !image->module || !image->identity.build_id.size)
		return NULL;
	error_destroy(file_read_all("/proc/modules", &modules));
	TRY_ALLOC(buffer_reserve(&modules, 1));
	for (struct kallsyms_reader reader = kallsyms_over(modules.bytes, modules.size);
	     kallsyms_next_module(&reader, &line);)
		if (line.address && !strcmp(line.name, image->module))
			*shift = image->identity.base_address - line.address;
	return NULL;
}

static struct error *read_and_judge(struct image *image, bool reread)
{
	struct symbol_table *table = &image->symbols.table;
	struct list_summary summary = { 0 };

	image->kallsyms.size = table->entries.count = 0;

	struct error *error = image_copy_list(image, reread, &image->kallsyms);

	if (error && error->kind != ERROR_NO_MEMORY) {
		struct error *failure = image_fail(image, IMAGE_UNREADABLE, "%s; %s", error->message,
						   image_kernel_cure(image));

		error_destroy(error);
		return failure;
	}
	TRY(error);
	image->kallsyms.size = min_u64(image->kallsyms.size, UINT32_MAX);
	TRY(read_lines(image, &summary));
	TRY(find_module_shift(image, &table->bias));
	if (image->module && summary.base)
		summary.base += table->bias;
	else if (!image->module && image->identity.base_address)
		table->bias = image->identity.base_address - summary.base;
	return judge_list(image, &summary);
}

struct error *image_load_list(struct image *image)
{
	struct symbol_table *table = &image->symbols.table;
	enum image_status status = image->status;
	bool agrees;

	TRY(read_and_judge(image, false));
	/* The module may have been loaded since another image read the list. */
	if (image->status == IMAGE_MISMATCH && image->module &&
	    !strcmp(image->search.kallsyms, running_kallsyms)) {
		image->status = status;
		image->problem = NULL;
		TRY(read_and_judge(image, true));
	}
	if (image->problem)
		return NULL;
	TRY(symbol_table_finish(table, name_line, image->kallsyms.bytes));
	if (table->entries.count)
		end_run(vector_last(&table->entries));
	TRY(image_agrees_with_kept(image, &agrees));
	if (agrees)
		return NULL;
	symbol_table_free(table);
	return image_fail(image, IMAGE_MISMATCH,
			  "%s is from another kernel: its functions are not where the recording has them; %s",
			  image->search.kallsyms,
			  image->list_is_named ? "leave out --kallsyms" : image_kernel_cure(image));
}

/* Any other list, or this one for a recording that describes its kernel, is judged as a whole. */
static bool may_excerpt(const struct image *image)
{
	return image->search.kallsyms == running_kallsyms && image->search.shared && !image->file &&
	       !image->symbols_loaded && !image->problem && !image_kept_symbols(image) &&
	       !boot_of(image)->code_size && !boot_of(image)->landmark_offset;
}

static struct error *find_in_excerpt(struct image *image, uint64_t address, size_t reach,
				     struct image_symbol **symbol)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	CLEANUP(symbol_table_free) struct symbol_table table = { 0 };
	const struct image_symbol *found;
	struct kallsyms_line line;

	if (!image_read_excerpt(image, address, reach, &text))
		return NULL;
	for (struct kallsyms_reader reader = kallsyms_over(text.bytes, text.size);
	     kallsyms_next(&reader, &line);)
		if (!line.module && kallsyms_is_code(&line) && line.address)
			TRY_ALLOC(vector_push(&table.entries, entry_of(&line, &text)));
	table.bias = image_list_shift(image);
	TRY(symbol_table_finish(&table, name_line, text.bytes));
	TRY(symbol_table_find(&table, address, &found));
	/* Only a neighbour on each side shows that no alias is missing, and where the symbol ends. */
	if (!found || table.entries.items[0].start == found->start - table.bias ||
	    vector_last(&table.entries)->start == found->start - table.bias)
		return NULL;
	TRY_ALLOC((*symbol = arena_copy(&image->arena, found, sizeof(*found))) &&
		  ((*symbol)->name = arena_string(&image->arena, found->name)));
	return NULL;
}

struct error *image_find_excerpted(struct image *image, uint64_t address, const struct image_symbol **symbol)
{
	size_t count = image->excerpted.count;
	size_t begun = search_boundary(i, 0, count, image->excerpted.items[i]->start <= address);
	struct image_symbol *found = NULL;

	*symbol = begun && address < image->excerpted.items[begun - 1]->end
			  ? image->excerpted.items[begun - 1]
			  : NULL;
	if (*symbol || !may_excerpt(image))
		return NULL;
	for (size_t reach = MIN_REACH; !found && reach <= MAX_REACH; reach *= 8)
		TRY(find_in_excerpt(image, address, reach, &found));
	if (!found)
		return NULL;
	TRY_ALLOC(vector_push(&image->excerpted, found));
	memmove(image->excerpted.items + begun + 1, image->excerpted.items + begun,
		(count - begun) * sizeof(struct image_symbol *));
	*symbol = image->excerpted.items[begun] = found;
	return NULL;
}
