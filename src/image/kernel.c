/*
 * The kernel and its modules. Their addresses stay as they were in the recording; a vmlinux, or a symbol
 * list from another boot, is moved to match.
 */

#include "base/file.h"
#include "base/text.h"
#include "format/kallsyms.h"
#include "image/internal.h"

enum {
	PAGE = 4096
};

static const char running_kallsyms[] = "/proc/kallsyms";
static const char kernel_cure[] = "pass --vmlinux FILE, or --kallsyms with a copy of the recorded machine's "
				  "/proc/kallsyms";

/* "nf_nat" from "[nf_nat]" or "/lib/modules/6.1/nf-nat.ko.xz". */
static char *module_name(struct image *image)
{
	const char *last = path_last_part(image->identity.path);

	last += last[0] == '[';

	char *name = arena_copy(&image->arena, last, strcspn(last, ".]"));

	for (char *dash = name; dash && (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

static struct error *is_running(struct image *image, bool *running)
{
	const char *path = "/sys/kernel/notes";

	*running = !image->identity.build_id.size && image_release_is_running(image);
	if (!image->identity.build_id.size)
		return NULL;
	if (image->identity.kind == IMAGE_MODULE) {
		const char *name = module_name(image);

		TRY_ALLOC(name);
		path = arena_printf(&image->arena, "/sys/module/%s/notes/.note.gnu.build-id", name);
		TRY_ALLOC(path);
	}

	CLEANUP(buffer_free) struct buffer notes = { 0 };

	error_destroy(file_read_all(path, &notes));
	TRY_ALLOC(!notes.failed);

	struct build_id id = build_id_in_notes(notes.bytes, notes.size, false);

	*running = build_id_equal(&id, &image->identity.build_id);
	return NULL;
}

/* Sets `search.kallsyms` to a symbol list of the recorded kernel, if the user named none and there is one. */
static struct error *choose_kallsyms(struct image *image)
{
	char id[BUILD_ID_TEXT_SIZE];
	struct stat status;
	bool running;

	if (image->search.kallsyms)
		return NULL;
	TRY(is_running(image, &running));
	if (running) {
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

static void drop_if_stripped(struct image *image)
{
	if (image->file && !elf_section_of_type(image->file, SHT_SYMTAB)) {
		elf_file_close(image->file);
		image->file = NULL;
	}
}

static struct error *seek_vmlinux(struct image *image)
{
	static const struct {
		const char *before, *after; /* the release */
	} places[] = {
		{ "/usr/lib/debug/boot/vmlinux-", "" },	      { "/usr/lib/debug/lib/modules/", "/vmlinux" },
		{ "/usr/lib/debug/boot/vmlinux-", ".debug" }, { "/boot/vmlinux-", "" },
		{ "/lib/modules/", "/build/vmlinux" },
	};
	const struct build_id *id = &image->identity.build_id;
	const char *release = image->identity.os_release;

	TRY(image_try_cache(image, &image->file, id, "elf"));
	drop_if_stripped(image);
	TRY(image_try_debug_id(image, &image->file, id));
	drop_if_stripped(image);
	for (size_t i = 0; release && i < ARRAY_SIZE(places); i++) {
		TRY(image_try_path(&image->file, id, "%s%s%s%s", image_root(image), places[i].before, release,
				   places[i].after));
		drop_if_stripped(image);
	}
	TRY(image_try_path(&image->file, id, "%s/boot/vmlinux", image_root(image)));
	TRY(image_try_path(&image->file, id, "vmlinux"));
	drop_if_stripped(image);
	return NULL;
}

static struct error *open_named_vmlinux(struct image *image)
{
	const struct build_id *id = &image->identity.build_id;
	const char *path = image->search.vmlinux;
	char text[BUILD_ID_TEXT_SIZE];

	TRY(image_try_path(&image->file, NULL, "%s", path));
	drop_if_stripped(image);
	if (!image->file)
		return image_fail(
			image, IMAGE_UNREADABLE,
			"%s cannot be read as an ELF file with symbols; give --vmlinux the uncompressed, "
			"unstripped kernel",
			path);
	if (!id->size || build_id_equal(id, &image->file->build_id)) {
		image_accept(image);
		return NULL;
	}
	elf_file_close(image->file);
	image->file = NULL;
	return image_fail(image, IMAGE_MISMATCH,
			  "%s is another build; give --vmlinux the kernel with build-id %s", path,
			  build_id_format(id, text));
}

struct error *image_locate_kernel(struct image *image)
{
	const struct image_identity *identity = &image->identity;
	bool is_core = identity->kind == IMAGE_KERNEL, named_list = image->search.kallsyms;

	if (is_core && image->search.vmlinux)
		return open_named_vmlinux(image);

	/* Without the base address, nothing tells where KASLR put a vmlinux. */
	if (is_core && !named_list && identity->build_id.size && identity->base_address)
		TRY(seek_vmlinux(image));
	TRY(choose_kallsyms(image));
	if (!image->file && !image->search.kallsyms && !identity->build_id.size && !identity->os_release)
		return image_fail(image, IMAGE_MISSING,
				  "the recording does not say which kernel ran; if it is the running one, "
				  "pass --kallsyms /proc/kallsyms, or else a copy of the recorded machine's");
	if (!image->file && !image->search.kallsyms)
		return is_core ? image_fail(image, IMAGE_MISSING,
					    "the recorded kernel is not the running one; %s", kernel_cure)
			       : image_fail(image, IMAGE_MISSING,
					    "the recorded build of %s is not loaded here; pass --kallsyms "
					    "with a "
					    "copy of the recorded machine's /proc/kallsyms",
					    identity->path);
	image_accept(image);
	if (named_list)
		image->status = IMAGE_UNVERIFIED;
	return NULL;
}

static const char *base_symbol(const struct image *image)
{
	return image->identity.base_symbol && image->identity.base_symbol[0] ? image->identity.base_symbol
									     : "_text";
}

static struct error *load_vmlinux(struct image *image)
{
	if (image->identity.base_address) {
		uint64_t base = elf_symbol_value(image->file, base_symbol(image));

		if (!base) {
			struct error *error =
				image_fail(image, IMAGE_MISMATCH, "%s has no symbol %s; %s",
					   image->file->contents.path, base_symbol(image), kernel_cure);

			elf_file_close(image->file);
			image->file = NULL;
			return error;
		}
		image->symbols.table.bias = image->bias = image->identity.base_address - base;
	}
	TRY(elf_symbols_add(&image->symbols, image->file, SHT_SYMTAB));
	return elf_symbols_finish(&image->symbols);
}

/* What a pass over a symbol list saw besides the entries. */
struct survey {
	bool any_line, any_address;
	uint64_t base; /* of the base symbol, or of a module's first function; 0 if there is none */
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

static struct error *read_lines(struct image *image, const char *module, struct survey *survey)
{
	struct kallsyms_reader reader = kallsyms_over(image->kallsyms.bytes, image->kallsyms.size);
	struct symbol_table *table = &image->symbols.table;
	const char *base = base_symbol(image);
	struct kallsyms_line line;

	while (kallsyms_next(&reader, &line)) {
		survey->any_line = true;
		survey->any_address |= line.address != 0;
		if (module ? !line.module || strcmp(line.module, module) != 0 : line.module != NULL)
			continue;
		if (!module && !survey->base && !strcmp(line.name, base))
			survey->base = line.address;
		if (!kallsyms_is_code(&line) || !line.address)
			continue;
		if (module && (!survey->base || line.address < survey->base))
			survey->base = line.address;

		bool ends_code = line.name[0] == '_' && line.name[1] == 'e' &&
				 (!strcmp(line.name, "_etext") || !strcmp(line.name, "_einittext"));

		TRY_ALLOC(vector_push(&table->entries,
				      (struct symbol_entry){ .start = line.address,
							     .size = ends_code ? 0 : UINT32_MAX,
							     .name = line.name - image->kallsyms.bytes,
							     .unsized = true }));
	}
	return NULL;
}

/* Sets the image's problem unless the list can be trusted. */
static struct error *judge_list(struct image *image, const struct survey *survey)
{
	const struct image_identity *identity = &image->identity;
	const char *path = image->search.kallsyms;

	if (!survey->any_line)
		return image_fail(image, IMAGE_UNREADABLE, "%s is not a list of kernel symbols; %s", path,
				  kernel_cure);
	if (!survey->any_address)
		return image_fail(image, IMAGE_HIDDEN, "%s shows no addresses; %s", path,
				  path == running_kallsyms
					  ? "run as root, or allow them with: sudo sysctl "
					    "kernel.kptr_restrict=0 kernel.perf_event_paranoid=1"
					  : "copy /proc/kallsyms again as root");
	if (identity->kind == IMAGE_MODULE &&
	    (!survey->base || survey->base - identity->base_address >= PAGE))
		return image_fail(
			image, IMAGE_MISMATCH,
			"%s does not list %s at its recorded address; pass --kallsyms with a copy of "
			"/proc/kallsyms from the time of the recording",
			path, identity->path);
	if (identity->base_address && !survey->base)
		return image_fail(image, IMAGE_MISMATCH, "%s has no symbol %s; %s", path, base_symbol(image),
				  kernel_cure);
	return NULL;
}

static struct error *load_kallsyms(struct image *image)
{
	struct symbol_table *table = &image->symbols.table;
	struct error *error = file_read_all(image->search.kallsyms, &image->kallsyms);
	const char *module = NULL;
	struct survey survey = { 0 };

	if (error && error->kind != ERROR_NO_MEMORY) {
		struct error *failure =
			image_fail(image, IMAGE_UNREADABLE, "%s; %s", error->message, kernel_cure);

		error_destroy(error);
		return failure;
	}
	TRY(error);
	image->kallsyms.size = min_u64(image->kallsyms.size, UINT32_MAX);
	if (image->identity.kind == IMAGE_MODULE) {
		module = module_name(image);
		TRY_ALLOC(module);
	}
	TRY(read_lines(image, module, &survey));
	TRY(judge_list(image, &survey));
	if (image->problem)
		return NULL;
	if (!module && image->identity.base_address)
		table->bias = image->identity.base_address - survey.base;
	TRY(symbol_table_finish(table, name_line, image->kallsyms.bytes));
	if (table->entries.count)
		end_run(vector_last(&table->entries));
	return NULL;
}

struct error *image_load_kernel_symbols(struct image *image)
{
	return image->file ? load_vmlinux(image) : load_kallsyms(image);
}
