/* The text of /proc/kallsyms and /proc/modules: line by line, and as the symbols of a kernel and a module. */
#include "format/kallsyms.h"

#include "fuzz.h"
#include "image/image.h"

#define KERNEL_TEXT 0xffffffff81000000
#define MODULE_TEXT 0xffffffffc0000000

static void read_lines(struct cursor input, bool as_modules)
{
	CLEANUP(free_pointer) char *text = malloc(input.left + 1);
	struct kallsyms_line symbol;
	struct module_line module;

	REQUIRE(text);

	struct kallsyms_reader reader = kallsyms_over(memcpy(text, input.at, input.left), input.left);

	while (as_modules && kallsyms_next_module(&reader, &module))
		touch_text(module.name);
	while (kallsyms_next(&reader, &symbol)) {
		REQUIRE(symbol.name[0] && !strpbrk(symbol.name, " \t\r\n"));
		touch_text(symbol.module);
	}
}

static void look_up(enum image_kind kind, const char *path, uint64_t base)
{
	const struct image_identity identity = { kind, path, .base_address = base };
	const struct image_symbol *symbol;
	struct image *image;

	REQUIRE(succeeds(image_open(&identity, &(struct image_search){ .kallsyms = "kallsyms" }, &image)));
	for (uint64_t distance = 1; distance; distance *= 4) {
		uint64_t address = base + distance;

		REQUIRE(succeeds(image_find_symbol(image, ELF_ADDRESS(address), &symbol)));
		REQUIRE(!symbol || address - symbol->start < symbol->end - symbol->start);
		touch_text(symbol ? symbol->name : NULL);
	}
	touch_text(image_problem(image));
	image_close(image);
}

void fuzz_kallsyms(struct cursor input)
{
	read_lines(input, false);
	read_lines(input, true);
	put_file("kallsyms", input.at, input.left);
	look_up(IMAGE_KERNEL, "[kernel.kallsyms]", KERNEL_TEXT);
	look_up(IMAGE_MODULE, "[knock]", MODULE_TEXT);
}
