#include "transform/inject/images.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <sonde/elf.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/parallel.h"
#include "engine/engine.h"
#include "engine/jit_detail.h"
#include "format/jit_name.h"
#include "format/jitdump.h"

enum {
	IMAGES_PER_TASK = 64,
	/* A map can claim any size, and the image of such an entry would be all zeros. */
	MAX_SIZE_WITHOUT_CODE = 64 << 20
};

/* What one thread reuses and counts. */
struct image_worker {
	struct buffer code, unwind_record;
	size_t without_code, refused, ambiguous;
};

struct image_writer {
	struct inject_plan *plan;
	uint32_t machine;
	struct image_worker *workers;
};

static struct error *read_code(struct image_worker *worker, const struct jit_function *function,
			       struct sonde_jit_code *code)
{
	char *bytes = buffer_reserve(&worker->code, code->code_size);

	TRY_ALLOC(bytes);
	if (!jit_function_read(function, function->code, 0, bytes, code->code_size))
		memset(bytes, 0, code->code_size);
	if (jit_name_frame_role(function->name) != JIT_FRAME_STUB_ROOM)
		worker->without_code += jitdump_is_blank(bytes, code->code_size);
	code->bytes = bytes;
	return NULL;
}

static struct error *read_eh_frame(struct image_worker *worker, const struct jit_function *function,
				   struct sonde_jit_code *code)
{
	size_t size = function->unwind_info.size;
	struct cfi_table *table;

	if (size <= function->eh_frame_header_size)
		return NULL;

	uint8_t *bytes = (uint8_t *)buffer_reserve(&worker->unwind_record, size);

	TRY_ALLOC(bytes);
	if (!jit_function_read(function, function->unwind_info, 0, bytes, size))
		return NULL;
	TRY(cfi_table_from_jit(bytes, size, function->eh_frame_header_size, code->code_size, &table));

	struct cfi_section frames = cfi_table_section(table);

	cfi_table_destroy(table);
	code->eh_frame = frames.bytes;
	code->eh_frame_size = frames.size;
	code->eh_frame_address = code->address + frames.address.value;
	return NULL;
}

static struct error *write_image(const struct image_writer *writer, struct image_worker *worker,
				 struct inject_image *image)
{
	const struct jit_function *function = image->function;
	const struct range *range = &function->range;
	struct sonde_jit_code code = { sizeof(code), function->name, range->start,
				       .code_size = range->end - range->start };
	const struct sonde_elf_options options = { sizeof(options), writer->machine };
	struct sonde_elf_layout layout = { sizeof(layout) };
	CLEANUP(arena_free) struct arena tables = { 0 };
	int result = SONDE_JIT_BAD_RANGE;

	if (code.code_size <= max_u64(function->code.size, MAX_SIZE_WITHOUT_CODE)) {
		TRY(read_code(worker, function, &code));
		TRY(read_eh_frame(worker, function, &code));
		TRY(jit_describe_source(function, &tables, &code));
		result = sonde_elf_to_file(&code, &options, image->path, &layout);
	}
	if (result == SONDE_JIT_BAD_EH_FRAME) {
		code.eh_frame_size = 0;
		result = sonde_elf_to_file(&code, &options, image->path, &layout);
	}
	if (result > 0)
		return error_with_cure(error_system(result, "cannot write %s", image->path),
				       "choose another directory with --jit-dir, or write fewer images with "
				       "--sampled-only");
	if (result) {
		worker->refused++;
		image->path = NULL;
		return NULL;
	}
	worker->ambiguous += function->ambiguous;
	image->build_id = build_id_from(layout.build_id, layout.build_id_size);
	image->code_offset = layout.code_offset;
	image->mapped_size = layout.mapped_size;
	return NULL;
}

static struct error *write_some(void *context, unsigned number, size_t task)
{
	const struct image_writer *writer = context;
	size_t end = min_u64((task + 1) * IMAGES_PER_TASK, writer->plan->images.count);

	for (size_t i = task * IMAGES_PER_TASK; i < end; i++)
		TRY(write_image(writer, &writer->workers[number], &writer->plan->images.items[i]));
	return NULL;
}

static struct error *name_images(struct inject_plan *plan, const char *directory)
{
	CLEANUP(free_pointer) char *absolute = NULL;

	if ((mkdir(directory, 0777) && errno != EEXIST) || !(absolute = realpath(directory, NULL)))
		return error_with_cure(error_system(errno, "cannot make the directory %s", directory),
				       "choose another with --jit-dir");
	vector_for_each(image, &plan->images) {
		image->path = arena_printf(&plan->paths, "%s/jitted-%d-%" PRIu64 ".so",
					   absolute[1] ? absolute : "", image->pid, image->index);
		TRY_ALLOC(image->path);
	}
	return NULL;
}

static struct error *choose_machine(const struct metadata *metadata, uint32_t *machine)
{
	static const uint32_t machines[] = { EM_X86_64, EM_386, EM_AARCH64, EM_ARM };
	enum arch arch = metadata->arch == ARCH_UNKNOWN ? arch_native() : metadata->arch;

	for (size_t i = 0; i < ARRAY_SIZE(machines); i++) {
		*machine = machines[i];
		if (arch_from_elf_machine(*machine) == arch)
			return NULL;
	}
	return error_with_cure(error_new(ERROR_UNAVAILABLE,
					 "%s is from a machine for which sonde writes no images",
					 metadata->path),
			       "`sonde report` and `sonde script` name its JIT code without them");
}

static void note_shortfalls(const struct image_worker *sum, struct notes *notes)
{
	if (sum->without_code)
		notes_add(notes,
			  "%zu images have a name but only zeros for code, which their source did not hold; "
			  "a jitdump holds it, and `sonde record` copies it from a process that lives long "
			  "enough",
			  sum->without_code);
	if (sum->ambiguous)
		notes_add(notes,
			  "%zu functions share addresses and have no times, so perf will show the last one "
			  "for all of them; times come from a jitdump on the recording's clock (sonde's "
			  "default, or `perf record -k mono`)",
			  sum->ambiguous);
	if (sum->refused)
		notes_add(notes, "%zu functions have no image, since their address or size is impossible",
			  sum->refused);
}

struct error *inject_write_images(struct engine *engine, struct inject_plan *plan, const char *directory)
{
	if (!plan->images.count)
		return NULL;

	CLEANUP(free_pointer) struct image_worker *workers = calloc(engine_jobs(engine), sizeof(*workers));
	struct image_writer writer = { plan, .workers = workers };
	struct image_worker sum = { 0 };

	TRY_ALLOC(workers);
	TRY(choose_machine(engine_metadata(engine), &writer.machine));
	TRY(name_images(plan, directory));

	struct error *error = parallel_for(
		engine_jobs(engine), (plan->images.count - 1) / IMAGES_PER_TASK + 1, write_some, &writer);

	for (struct image_worker *worker = workers; worker < workers + engine_jobs(engine); worker++) {
		sum.without_code += worker->without_code;
		sum.refused += worker->refused;
		sum.ambiguous += worker->ambiguous;
		buffer_free(&worker->code);
		buffer_free(&worker->unwind_record);
	}
	note_shortfalls(&sum, engine_notes(engine));
	return error;
}
