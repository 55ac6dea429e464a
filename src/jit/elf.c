#include <sys/stat.h>
#include <unistd.h>

#include "base/cursor.h"
#include "jit/arguments.h"
#include "jit/eh_frame.h"
#include "jit/image.h"
#include "jit/output.h"

enum {
	DERIVED_ID_SIZE = 20,
	NOTE_HEADER_SIZE = 16,
	TYPICAL_TABLES_SIZE = 4096
};

static int check_options(struct new_image *image)
{
	struct sonde_elf_options *options = &image->options;

	if (!options->machine)
		options->machine = HOST_MACHINE;
	if (options->machine == EM_X86_64 || options->machine == EM_AARCH64)
		image->word = 8;
	else if (options->machine == EM_386 || options->machine == EM_ARM)
		image->word = 4;
	if (!image->word ||
	    options->flags & ~(SONDE_ELF_KEEP_ADDRESS | (options->machine == EM_ARM ? SONDE_ELF_THUMB : 0)))
		return SONDE_JIT_BAD_OPTION;
	if ((options->symbol_count && !options->symbols) || (options->build_id_size && !options->build_id))
		return SONDE_JIT_BAD_ARGUMENT;
	if (options->build_id_size > sizeof((struct sonde_elf_layout){ 0 }.build_id))
		return SONDE_JIT_BAD_RANGE;
	for (size_t i = 0; i < options->symbol_count; i++) {
		const struct sonde_elf_symbol *symbol = &options->symbols[i];

		if (!symbol->name)
			return SONDE_JIT_BAD_ARGUMENT;
		if ((uint64_t)symbol->offset + symbol->size > image->code.code_size)
			return SONDE_JIT_BAD_RANGE;
	}
	return 0;
}

static size_t build_id_size(const struct new_image *image)
{
	return image->options.build_id_size ? image->options.build_id_size : DERIVED_ID_SIZE;
}

static uint8_t *build_id_place(const struct new_image *image)
{
	return image->out.start + image->sections[SECTION_BUILD_ID].offset + NOTE_HEADER_SIZE;
}

/* Leaves the id itself zero. */
static void put_build_id_note(struct new_image *image)
{
	struct bytes *out = &image->out;

	put_padding(out, 0, 4);

	size_t start = out->size;

	put_number(out, sizeof(ELF_NOTE_GNU), 4);
	put_number(out, build_id_size(image), 4);
	put_number(out, NT_GNU_BUILD_ID, 4);
	put_string(out, ELF_NOTE_GNU);
	put_zeros(out, align_up(build_id_size(image), 4));
	end_section(image, SECTION_BUILD_ID, start);
}

static uint64_t stir(uint64_t value, uint64_t odd)
{
	value = (value ^ value >> 32) * odd;
	return (value ^ value >> 29) * odd;
}

/* Three hashes that each see every byte. They guard against accidents, as a build-id must, not forgery. */
static void derive_build_id(const struct bytes *image, uint8_t *id)
{
	static const uint64_t odd[] = { 0x9e3779b97f4a7c15, 0xc2b2ae3d27d4eb4f, 0xd6e8feb86659fd93 };
	uint64_t lanes[] = { image->size, image->size, image->size };
	struct cursor cursor = cursor_over(image->start, image->size, BYTE_ORDER == BIG_ENDIAN);

	/* An image is a whole number of 32-bit words. */
	while (cursor.left) {
		uint64_t word = cursor.left >= 8 ? cursor_u64(&cursor) : cursor_u32(&cursor);

		for (size_t i = 0; i < ARRAY_SIZE(lanes); i++)
			lanes[i] = stir(lanes[i] ^ word, odd[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(lanes); i++)
		lanes[i] = htole64(stir(lanes[i], odd[i]));
	memcpy(id, lanes, DERIVED_ID_SIZE);
}

static int put_loaded_part(struct new_image *image)
{
	const struct sonde_jit_code *code = &image->code;
	struct bytes *out = &image->out;
	bool keep = image->options.flags & SONDE_ELF_KEEP_ADDRESS;
	size_t text = IMAGE_HEADERS_SIZE + (keep ? code->address % IMAGE_ALIGNMENT : 0), header_size;

	image->address = keep ? code->address : text;
	put_zeros(out, text);
	put_bytes(out, code->bytes, code->code_size);
	end_section(image, SECTION_TEXT, text);
	if (code->eh_frame_size) {
		size_t frames = text + eh_frame_distance(code);

		put_padding(out, text, 8);
		CHECK(sonde_put_eh_frame(out, code, image->word, &header_size));
		end_section(image, SECTION_EH_FRAME_HDR, out->size - header_size);
		image->sections[SECTION_EH_FRAME] =
			(struct section){ frames, out->size - header_size - frames };
	}
	put_build_id_note(image);

	uint64_t highest = image->word == 8 ? UINT64_MAX : UINT32_MAX;

	return image->address < text || image->address - text > highest - out->size ? SONDE_JIT_BAD_RANGE : 0;
}

static int put_image(struct new_image *image)
{
	if (!sonde_bytes_grow(&image->out, image->code.code_size + TYPICAL_TABLES_SIZE))
		return ENOMEM;
	CHECK(put_loaded_part(image));
	if (image->code.line_count && !sonde_put_dwarf(image))
		return ENOMEM;
	sonde_put_elf_tables(image);
	if (image->out.failed)
		return ENOMEM;
	if (image->out.size > INT32_MAX)
		return SONDE_JIT_BAD_RANGE;
	if (image->options.build_id_size)
		memcpy(build_id_place(image), image->options.build_id, image->options.build_id_size);
	else
		derive_build_id(&image->out, build_id_place(image));
	return 0;
}

static void describe(const struct new_image *image, struct sonde_elf_layout *given)
{
	struct section text = image->sections[SECTION_TEXT], header = image->sections[SECTION_EH_FRAME_HDR];
	struct sonde_elf_layout layout = {
		.size = min_u64(given->size, sizeof(layout)),
		.file_size = image->out.size,
		.code_offset = text.offset,
		.code_address = image->address,
		.mapped_size = header.size ? header.offset + header.size - text.offset : text.size,
		.build_id_size = build_id_size(image),
	};

	memcpy(layout.build_id, build_id_place(image), layout.build_id_size);
	memcpy(given, &layout, layout.size);
}

int sonde_elf_to_buffer(const struct sonde_jit_code *code, const struct sonde_elf_options *options,
			void **bytes, size_t *size, struct sonde_elf_layout *layout)
{
	KEEP_ERRNO;
	struct new_image image = { 0 };

	if (bytes)
		*bytes = NULL;
	if (!bytes || !size || (layout && layout->size < sizeof(layout->size)))
		return SONDE_JIT_BAD_ARGUMENT;
	CHECK(sonde_take_code(&image.code, code));
	CHECK(sonde_take_sized(&image.options, sizeof(image.options), options));
	CHECK(check_options(&image));

	struct sonde_elf_symbol whole = { image.code.name, 0, image.code.code_size };

	if (!image.options.symbol_count && whole.name) {
		image.options.symbols = &whole;
		image.options.symbol_count = 1;
	}

	int result = put_image(&image);

	if (result) {
		bytes_free(&image.out);
		return result;
	}
	if (layout)
		describe(&image, layout);
	*bytes = image.out.start;
	*size = image.out.size;
	return 0;
}

static int replace_file(const char *path, int *fd)
{
	int result = sonde_create_file(path, 0666, fd);
	struct stat status;

	if (result != EEXIST || lstat(path, &status) || !(S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)))
		return result;
	return unlink(path) ? errno : sonde_create_file(path, 0666, fd);
}

int sonde_elf_to_file(const struct sonde_jit_code *code, const struct sonde_elf_options *options,
		      const char *path, struct sonde_elf_layout *layout)
{
	KEEP_ERRNO;
	CLEANUP(free_pointer) void *bytes = NULL;
	size_t size;
	int fd;

	if (!path)
		return SONDE_JIT_BAD_ARGUMENT;
	CHECK(sonde_elf_to_buffer(code, options, &bytes, &size, layout));
	CHECK(replace_file(path, &fd));

	int result = sonde_write_at(fd, &(struct iovec){ bytes, size }, 1, 0);

	if (close(fd) && !result && errno != EINTR)
		result = errno;
	if (result)
		unlink(path);
	return result;
}
