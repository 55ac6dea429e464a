/* A binary: the target `elf` asks for its symbols, code and unwind tables, and `dwarf` for all the rest. */
#include "analysis/types/inference.h"
#include "fuzz.h"
#include "image/code.h"
#include "image/demangle.h"
#include "image/elf_file.h"
#include "image/source.h"
#include "image/variables.h"
#include "unwind/location.h"

#define MODULE_TEXT 0xffffffffc0000000

enum {
	MAX_SECTIONS = 40,
	PLACES_IN_SECTION = 12
};

typedef void question(struct image *image, struct elf_address address);

/* An object file is taken for a kernel module, which is found under ./root. */
static void ask_everywhere(struct cursor input, question *ask)
{
	static const char path[] = "root/lib/modules/6.1/knock.ko";
	struct elf_file *file;
	struct image *image;

	put_file(path, input.at, input.left);
	if (!succeeds(elf_file_open(path, &file)))
		return;

	bool is_module = file->type == ET_REL;
	struct image_identity identity = { IMAGE_FILE, path + strlen("root"), file->build_id };

	if (is_module) {
		identity.kind = IMAGE_MODULE;
		identity.base_address = MODULE_TEXT;
		identity.os_release = "6.1";
	}
	REQUIRE(succeeds(image_open(&identity, &(struct image_search){ .symfs = "root" }, &image)));
	for (size_t i = 0; i < min_u64(file->sections.count, MAX_SECTIONS); i++) {
		const struct elf_section *section = &file->sections.items[i];

		for (uint64_t place = 0;
		     place < PLACES_IN_SECTION && section->flags & (SHF_EXECINSTR | SHF_WRITE); place++)
			ask(image, ELF_ADDRESS(identity.base_address + section->address +
					       section->size * place / PLACES_IN_SECTION));
	}
	ask(image, image_entry(image));
	touch_text(image_problem(image));
	image_close(image);
	elf_file_close(file);
}

static void ask_for_symbol(struct image *image, struct elf_address address)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };
	const struct image_symbol *symbol;
	struct image_section section;
	struct image_layout layout;
	struct elf_address placed;
	uint8_t code[16];
	uint64_t bias;
	bool full;

	REQUIRE(succeeds(image_find_symbol(image, address, &symbol)));
	if (symbol) {
		REQUIRE(address.value - symbol->start < symbol->end - symbol->start);
		demangle(symbol->name, &name);
	}
	REQUIRE(succeeds(image_has_full_symbols(image, &full)));
	REQUIRE(image_read_code(image, address, code, sizeof(code)) <= sizeof(code));
	if (image_address_of(image, FILE_OFFSET(address.value), &placed) &&
	    image_bias_of(image, RUNTIME_ADDRESS(0x400000), 0x1000, FILE_OFFSET(0), &bias) &&
	    image_layout(image, RUNTIME_ADDRESS(0x400000), FILE_OFFSET(0), 0x1000, &layout))
		touch(&layout, sizeof(layout));
	REQUIRE(succeeds(image_unwind_section(image, address.value % (SECTION_DEBUG_FRAME + 1), &section)));
	touch(section.bytes, section.size);
}

void fuzz_elf(struct cursor input)
{
	ask_everywhere(input, ask_for_symbol);
}

static void use_type(const struct data_type *type)
{
	CLEANUP(buffer_free) struct buffer path = { 0 };

	if (!type)
		return;
	touch_text(type->name);
	data_field_at(type, type->size / 2, false, &path);
	for (uint64_t i = 0; type->enumerators && i < type->count; i++)
		touch_text(type->enumerators[i].name);
}

static void use_location(struct location location, struct location base)
{
	static const uint8_t stack[256];
	const struct frame_state state = { UINT64_MAX, .stack = stack, .stack_size = sizeof(stack) };
	struct datum datum;

	location_read(&location, &(struct location_frame){ &state, 16, .cfa = 128, .base = base }, DATUM_SIZE,
		      &datum);
}

static void use_routine(struct image *image, const struct routine *routine, struct elf_address address)
{
	const struct routine *function = routine_outermost(routine);
	struct location base = image_frame_base_at(image, function, address);
	struct call_sites sites;

	touch_text(routine->name);
	use_type(routine->result);
	for (uint32_t i = 0; i < routine->parameter_count; i++) {
		touch_text(routine->parameters[i].name);
		use_type(routine->parameters[i].type);
		use_location(image_parameter_at(image, &routine->parameters[i], address, address.value % 2),
			     base);
	}
	routine_is_also_inlined(function);
	REQUIRE(succeeds(image_call_sites(image, function, &sites)));
	for (size_t i = 0; i < sites.count; i++) {
		touch_text(sites.items[i].callee_name);
		use_location(sites.items[i].target, base);
		for (uint32_t j = 0; j < sites.items[i].argument_count; j++)
			use_location(sites.items[i].arguments[j].value, base);
	}
}

static bool is_wanted(void *context, const char *name)
{
	(void)context;
	return !strcmp(name, "wanted");
}

static void use_types(struct image *image, const struct routine *function)
{
	CLEANUP(interner_free) struct interner names = { 0 };
	CLEANUP(inference_free) struct inference inference = { 0 };
	struct type_reader reader = { image, &names };
	struct binary binary = { .image = image };
	struct access_type type;

	REQUIRE(succeeds(inference_start(&inference, &reader, &binary, function)));
	vector_for_each(step, &inference.flow.steps) {
		REQUIRE(succeeds(inference_ask(&inference, step->address, &type)));
		REQUIRE(!type.field == (type.doubt != TYPE_CERTAIN));
		touch_text(type.field);
	}
	buffer_free(&reader.text);
	vector_free(&binary.calls_by_target);
}

static void ask_for_source(struct image *image, struct elf_address address)
{
	CLEANUP(vector_cleanup) source_frames frames = { 0 };
	const struct routine *routine;
	struct variable variable;
	bool found = false;

	REQUIRE(succeeds(image_source_at(image, address, true, &frames)));
	vector_for_each(frame, &frames) {
		touch_text(frame->function);
		touch_text(frame->file);
	}
	REQUIRE(succeeds(image_routine_at(image, address, &routine)));
	if (routine)
		use_routine(image, routine, address);
	if (routine && routine_outermost(routine)->entry.value == address.value)
		use_types(image, routine_outermost(routine));
	REQUIRE(succeeds(image_variable_at(image, address, &variable)));
	use_type(variable.type);
	if (address.value != image_entry(image).value)
		return;
	REQUIRE(succeeds(image_thread_variable_at(image, (uint64_t)-4, &variable)));
	use_type(variable.type);
	REQUIRE(succeeds(image_has_inlined(image, is_wanted, NULL, &found)));
}

void fuzz_dwarf(struct cursor input)
{
	ask_everywhere(input, ask_for_source);
}
