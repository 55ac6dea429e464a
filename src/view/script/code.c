#include "view/script/code.h"

#include "base/file.h"
#include "base/text.h"
#include "image/code.h"
#include "image/names.h"
#include "view/script/fields.h"

struct sampled_code {
	bool learnt;
	uint8_t size; /* 0 where the code cannot be had */
	uint8_t bytes[MAX_INSTRUCTION_SIZE];
	struct source_text source;
};

/* Returns how many bytes there are, and sets `*arch` if there are any. */
static size_t read_bytes(const struct engine *engine, const struct frame *frame, struct image *image,
			 uint8_t *bytes, enum arch *arch)
{
	const struct jit_function *jit = frame->key.jit;

	if (!jit) {
		*arch = image ? image_arch(image) : ARCH_UNKNOWN;
		return *arch == ARCH_UNKNOWN
			       ? 0
			       : image_read_code(image, frame->address, bytes, MAX_INSTRUCTION_SIZE);
	}
	if (frame->key.offset >= jit->code.size)
		return 0;

	size_t size = min_u64(jit->code.size - frame->key.offset, MAX_INSTRUCTION_SIZE);

	*arch = engine_metadata(engine)->arch == ARCH_UNKNOWN ? arch_native() : engine_metadata(engine)->arch;
	return jit_function_read(jit, jit->code, frame->key.offset, bytes, size) ? size : 0;
}

static struct error *learn_instruction(struct script_code *code, const struct engine *engine,
				       const struct frame *frame, struct image *image,
				       struct sampled_code *sampled)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	enum arch arch = ARCH_UNKNOWN;
	size_t size = read_bytes(engine, frame, image, sampled->bytes, &arch);

	if (!size)
		return NULL;
	if (!code->disassembler || code->arch != arch) {
		disassembler_destroy(&code->disassembler);
		code->disassembler = NULL;
		code->arch = arch;
		TRY(disassembler_create(arch, SYNTAX_ATT, &code->disassembler));
	}
	sampled->size = min_u64(disassemble(code->disassembler, sampled->bytes, size, 0, &text).size, size);
	return NULL;
}

static uint64_t built(const struct image *image)
{
	return image ? file_modified_at(image_file_path(image)) : 0;
}

struct error *script_code_learn(struct script_code *code, const struct engine *engine,
				const struct frame *frame, uint64_t fields)
{
	CLEANUP(binary_release) struct binary *binary = NULL;
	const struct source_location *location = frame_innermost(frame);

	TRY_ALLOC(frame->id < code->by_frame.count || vector_resize(&code->by_frame, frame->id + 1));

	struct sampled_code *sampled = &code->by_frame.items[frame->id];

	if (sampled->learnt || !frame->key.object)
		return NULL;
	sampled->learnt = true;
	TRY(binaries_acquire(engine_binaries(engine), frame->key.object, &binary));
	if (fields & (FIELD_INSN | FIELD_INSNLEN) && frame_has_address(frame))
		TRY(learn_instruction(code, engine, frame, binary->image, sampled));
	if (!(fields & FIELD_SRCCODE) || !location->file)
		return NULL;
	return source_files_line(&code->sources, location->file, location->line, built(binary->image),
				 &sampled->source);
}

void script_code_instruction(struct buffer *out, const struct script_code *code, const struct frame *frame,
			     uint64_t fields)
{
	const struct sampled_code *sampled = &code->by_frame.items[frame->id];

	if (fields & FIELD_INSNLEN) {
		buffer_string(out, " ilen: ");
		buffer_unsigned(out, sampled->size);
	}
	for (size_t i = 0; fields & FIELD_INSN && i < sampled->size; i++) {
		buffer_string(out, i ? " " : " insn: ");
		buffer_hex_padded(out, sampled->bytes[i], 2, '0');
	}
}

void script_code_source(struct buffer *out, const struct script_code *code, const struct frame *frame,
			uint64_t fields)
{
	struct source_text text = code->by_frame.items[frame->id].source;

	if (!(fields & FIELD_SRCCODE) || !text.bytes)
		return;
	buffer_printf(out, "|%-8u ", frame_innermost(frame)->line);
	/* Tabs are the only control characters that stay as they are. */
	for (const char *tab; (tab = memchr(text.bytes, '\t', text.size)); text.bytes = tab + 1) {
		text_append_sized(out, text.bytes, tab - text.bytes);
		buffer_char(out, '\t');
		text.size -= tab + 1 - text.bytes;
	}
	text_append_sized(out, text.bytes, text.size);
	buffer_char(out, '\n');
}

void script_code_free(struct script_code *code)
{
	vector_free(&code->by_frame);
	source_files_free(&code->sources);
	disassembler_destroy(&code->disassembler);
}
