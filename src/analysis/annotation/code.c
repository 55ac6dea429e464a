#include "analysis/annotation/code.h"

#include "base/file.h"
#include "engine/function_bounds.h"
#include "engine/jit_detail.h"
#include "format/jitdump.h"
#include "image/code.h"
#include "image/names.h"

enum {
	MAX_FUNCTION_SIZE = 2 << 20
};

struct error *function_code_open(struct function_code *code, const struct sampled_function *function)
{
	*code = (struct function_code){ &function->source, function };
	return binaries_acquire(function->source.binaries, function->frame->key.object, &code->binary);
}

void function_code_close(struct function_code *code)
{
	binary_release(&code->binary);
}

static struct error *no_code(const struct object *object, const char *cause, const char *cure)
{
	return error_with_cure(
		error_new(ERROR_UNAVAILABLE, "cannot annotate code in %s: %s", object->path, cause), "%s",
		cure);
}

static struct error *explain_no_code(const struct object *object, const struct image *image)
{
	static const char by_function[] = "`sonde report` shows its cost by function";
	char id[BUILD_ID_TEXT_SIZE];

	if (!image)
		return no_code(object, "the kernel made it while running, and the recording has no copy",
			       by_function);
	if (object->identity.kind == IMAGE_MODULE)
		return no_code(object, "the module's .ko file was not found",
			       "add the recorded build with `sonde buildid-cache --add FILE`");
	if (object->identity.kind != IMAGE_KERNEL)
		return no_code(object, "only its symbols were found, not its instructions",
			       "put the recorded build back at that path, or add it with `sonde "
			       "buildid-cache --add FILE`");
	return error_with_cure(
		error_new(ERROR_UNAVAILABLE,
			  "cannot annotate kernel code: no vmlinux with its instructions was found"),
		"pass --vmlinux FILE, the uncompressed and unstripped kernel%s%s; Debian has it in "
		"linux-image-RELEASE-dbg",
		object->identity.build_id.size ? " with build-id " : "",
		build_id_format(&object->identity.build_id, id));
}

static struct error *make_room(const struct function_code *code, struct arena *arena, uint64_t size,
			       uint8_t **destination)
{
	if (size > MAX_FUNCTION_SIZE)
		return error_with_cure(error_new(ERROR_UNAVAILABLE,
						 "cannot annotate %s: it is larger than %d MB",
						 code->function->frame->function, MAX_FUNCTION_SIZE >> 20),
				       "`sonde report --sort srcline` shows its hot lines");
	*destination = arena_alloc(arena, size);
	TRY_ALLOC(*destination);
	return NULL;
}

static struct error *read_jit(const struct function_code *code, struct arena *arena, struct code_bytes *bytes)
{
	const struct jit_function *jit = code->function->frame->key.jit;

	if (!code->source->engine)
		return no_code(jit->object, "it is not from one of the first few recordings",
			       "read that recording alone");

	enum arch arch = engine_metadata(code->source->engine)->arch;
	const char *cure = timeline_was_followed(engine_timeline(code->source->engine))
				   ? "sonde could not copy them from the process, which had ended or may not "
				     "be traced; let it run for longer, and record as its user"
				   : "record with `sonde record`, which copies them from the process";
	uint8_t *scratch = NULL;

	if (!jit->code.size)
		return no_code(jit->object, "it has the names of functions, but not their instructions",
			       cure);
	TRY(make_room(code, arena, jit->code.size, &scratch));
	if (!jit_function_read(jit, jit->code, 0, scratch, jit->code.size))
		return no_code(jit->object, "it cannot be read any more", "record again");
	if (jitdump_is_blank(scratch, jit->code.size))
		return no_code(jit->object,
			       "the runtime wrote zeros in place of this function's instructions", cure);
	*bytes = (struct code_bytes){ arch == ARCH_UNKNOWN ? arch_native() : arch, jit->name, scratch,
				      jit->code.size, file_modified_at(jit->object->path) };
	return NULL;
}

struct error *function_code_read(const struct function_code *code, struct arena *arena,
				 struct code_bytes *bytes)
{
	const struct frame *frame = code->function->frame;
	struct image *image = code->binary->image;
	const struct image_symbol *symbol = NULL;
	uint8_t *scratch = NULL;

	if (frame->key.jit)
		return read_jit(code, arena, bytes);
	if (image && image_arch(image) != ARCH_UNKNOWN)
		TRY(function_at(code->binary, frame->key.object, frame->address, &symbol));
	if (!symbol)
		return explain_no_code(frame->key.object, image);
	TRY(make_room(code, arena, symbol->end - symbol->start, &scratch));
	*bytes = (struct code_bytes){ image_arch(image), symbol->name, scratch,
				      image_read_code(image, ELF_ADDRESS(symbol->start), scratch,
						      symbol->end - symbol->start),
				      file_modified_at(image_file_path(image)) };
	return bytes->size ? NULL : explain_no_code(frame->key.object, image);
}

struct error *function_code_source(const struct function_code *code, uint64_t offset, bool with_lines,
				   source_frames *frames)
{
	const struct frame *frame = code->function->frame;

	frames->count = 0;
	if (frame->key.jit)
		return jit_source_at(code->binary, frame->key.jit, offset, with_lines, frames);
	if (!code->binary->image)
		return NULL;
	return image_source_at(code->binary->image, ELF_ADDRESS(frame->symbol_start + offset), with_lines,
			       frames);
}

void append_shown_name(const struct code_source *source, struct image *image, const char *raw,
		       struct buffer *out)
{
	if (source->keep_mangled || !image_demangle(image, raw, out))
		buffer_string(out, raw);
}

void append_name_offset(uint64_t offset, struct buffer *out)
{
	if (!offset)
		return;
	buffer_string(out, "+0x");
	buffer_hex(out, offset);
}

static struct error *name_in_image(const struct code_source *source, struct binary *binary,
				   const struct object *object, enum reference_kind kind,
				   struct elf_address address, struct buffer *name)
{
	struct image *image = binary->image;
	const struct image_symbol *symbol;
	const char *slot = NULL;

	TRY(function_at(binary, object, address, &symbol));
	if (!symbol && kind == REFERENCE_DATA)
		TRY(image_find_variable(image, address, &symbol));
	if (!symbol && kind == REFERENCE_DATA)
		TRY(image_slot_name(image, address, &slot));
	if (symbol) {
		append_shown_name(source, image, symbol->name, name);
		append_name_offset(address.value - symbol->start, name);
	} else if (slot && slot[0]) {
		append_shown_name(source, image, slot, name);
		buffer_string(name, "@got");
	}
	return NULL;
}

/* Addresses are reused, so the target is what lay there when the calling code was loaded. */
static struct error *name_from_jit(const struct function_code *code, enum reference_kind kind,
				   struct runtime_address at, struct buffer *name)
{
	const struct code_source *source = code->source;
	const struct sampled_function *function = code->function;
	uint64_t born = function->frame->key.jit->range.born;
	struct task_state task =
		timeline_task(engine_timeline(source->engine), function->pid, function->tid, born);
	struct placement place = space_place(task.space, at, born);
	CLEANUP(binary_release) struct binary *binary = NULL;
	struct elf_address address;

	if (place.jit && place.jit->name && !place.jit->ambiguous) {
		append_shown_name(source, NULL, place.jit->name, name);
		append_name_offset(at.value - place.jit->range.start, name);
		return NULL;
	}
	if (!place.mapping || !place.mapping->object || place.mapping->object->kind != OBJECT_BINARY ||
	    place.mapping->object == function->frame->key.object)
		return NULL;
	TRY(binaries_acquire(source->binaries, place.mapping->object, &binary));
	if (!image_address_of(binary->image, FILE_OFFSET(mapping_offset(place.mapping, at)), &address))
		return NULL;
	return name_in_image(source, binary, place.mapping->object, kind, address, name);
}

struct error *function_code_name_target(const struct function_code *code, enum reference_kind kind,
					uint64_t address, struct buffer *name)
{
	if (code->function->frame->key.jit)
		return name_from_jit(code, kind, RUNTIME_ADDRESS(address), name);
	return name_in_image(code->source, code->binary, code->function->frame->key.object, kind,
			     ELF_ADDRESS(address), name);
}
