/*
 * Capstone gives the text; targets are read from the instruction words. Capstone is loaded on demand, since
 * its 77,000 relocations would otherwise delay the start of every command.
 */
#include <capstone.h>

#include "arch/aarch64_word.h"
#include "arch/disassemble_backends.h"
#include "base/cursor.h"
#include "base/library.h"

#define QUOTED(text) #text
#define LIBRARY_OF_VERSION(major) "libcapstone.so." QUOTED(major)

enum {
	WORD_SIZE = 4,
	REGISTER_COUNT = 32
};

struct aarch64_disassembler {
	__typeof__(cs_open) *open;
	__typeof__(cs_close) *close;
	__typeof__(cs_disasm) *decode;
	__typeof__(cs_free) *free;
	csh handle;
	uint64_t pages[REGISTER_COUNT]; /* what an adrp left in each register, or 0 */
};

struct error *aarch64_disassembler_create(struct aarch64_disassembler **result)
{
	static const char name[] = LIBRARY_OF_VERSION(CS_API_MAJOR);
	struct aarch64_disassembler *aarch64 = *result = calloc(1, sizeof(*aarch64));

	TRY_ALLOC(aarch64);

	void *library = LIBRARY_OPEN(name);

	if (library) {
		aarch64->open = LIBRARY_SYMBOL(library, cs_open);
		aarch64->close = LIBRARY_SYMBOL(library, cs_close);
		aarch64->decode = LIBRARY_SYMBOL(library, cs_disasm);
		aarch64->free = LIBRARY_SYMBOL(library, cs_free);
	}
	if (aarch64->open && aarch64->close && aarch64->decode && aarch64->free &&
	    aarch64->open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &aarch64->handle) == CS_ERR_OK)
		return NULL;
	return error_with_cure(
		error_new(ERROR_UNAVAILABLE, "aarch64 code needs %s, which cannot be loaded", name),
		"install Capstone %d (Debian: libcapstone%d)", CS_API_MAJOR, CS_API_MAJOR);
}

void aarch64_disassembler_destroy(struct aarch64_disassembler *aarch64)
{
	if (!aarch64)
		return;
	if (aarch64->handle)
		aarch64->close(&aarch64->handle);
	free(aarch64);
}

static struct disassembled reference(enum reference_kind kind, uint64_t target)
{
	return (struct disassembled){ WORD_SIZE, kind, target };
}

static struct disassembled find_reference(const uint64_t *pages, uint32_t word, uint64_t address)
{
	uint64_t page = pages[field(word, 5, 5)];

	if ((word & 0x7c000000) == 0x14000000) /* b, bl */
		return reference(word >> 31 ? REFERENCE_CALL : REFERENCE_JUMP,
				 address + signed_field(word, 0, 26) * 4);
	if ((word & 0xff000010) == 0x54000000 || (word & 0x7e000000) == 0x34000000) /* b.cond, cbz, cbnz */
		return reference(REFERENCE_JUMP, address + signed_field(word, 5, 19) * 4);
	if ((word & 0x7e000000) == 0x36000000) /* tbz, tbnz */
		return reference(REFERENCE_JUMP, address + signed_field(word, 5, 14) * 4);
	if ((word & 0x3b000000) == 0x18000000) /* a load of a literal */
		return reference(REFERENCE_DATA, address + signed_field(word, 5, 19) * 4);
	if ((word & 0x9f000000) == 0x10000000) /* adr */
		return reference(REFERENCE_DATA, address + adr_distance(word));
	if (page && (word & 0xffc00000) == 0x91000000) /* add */
		return reference(REFERENCE_DATA, page + field(word, 10, 12));
	if (page &&
	    (word & 0x3b000000) == 0x39000000) { /* a load or store whose offset is scaled by its size */
		unsigned scale = (word & 0x04800000) == 0x04800000 ? 4 : word >> 30;

		return reference(REFERENCE_DATA, page + ((uint64_t)field(word, 10, 12) << scale));
	}
	return reference(REFERENCE_NONE, 0);
}

/* Forgets a page whenever the word might change its register: a missing name is better than a wrong one. */
static void track_pages(uint64_t *pages, uint32_t word, uint64_t address, bool used_page)
{
	if ((word & 0x9f000000) == 0x90000000) { /* adrp */
		pages[field(word, 0, 5)] = (address & ~(uint64_t)0xfff) + adr_distance(word);
		pages[ZERO_REGISTER] = 0;
	} else if ((word & 0x1c000000) == 0x14000000) { /* branches and system instructions */
		memset(pages, 0, REGISTER_COUNT * sizeof(*pages));
	} else {
		pages[field(word, 0, 5)] = 0;
		if (!used_page && (word & 0x0a000000) == 0x08000000) /* loads and stores write up to four */
			pages[field(word, 5, 5)] = pages[field(word, 10, 5)] = pages[field(word, 16, 5)] = 0;
	}
}

static void append_register(struct buffer *text, uint32_t word, unsigned low)
{
	char width = word >> 30 == 3 ? 'x' : 'w';

	if (field(word, low, 5) == ZERO_REGISTER)
		buffer_printf(text, "%czr, ", width);
	else
		buffer_printf(text, "%c%u, ", width, field(word, low, 5));
}

/* Capstone 4 lacks the atomics of Armv8.1, and they are where contended code spends its time. */
static bool append_atomic(uint32_t word, struct buffer *text)
{
	static const char *const operations[] = { "ldadd",  "ldclr",  "ldeor",	"ldset", "ldsmax",
						  "ldsmin", "ldumax", "ldumin", "swp" };
	static const char *const sizes[] = { "b", "h", "", "" };
	bool compares = (word & 0x3fa07c00) == 0x08a07c00;
	size_t start = text->size;

	if (!compares && ((word & 0x3f200c00) != 0x38200000 || field(word, 12, 4) >= ARRAY_SIZE(operations)))
		return false;
	buffer_printf(text, "%s%s%s%s", compares ? "cas" : operations[field(word, 12, 4)],
		      field(word, compares ? 22 : 23, 1) ? "a" : "",
		      field(word, compares ? 15 : 22, 1) ? "l" : "", sizes[word >> 30]);
	buffer_repeat(text, ' ', MNEMONIC_WIDTH - (ptrdiff_t)(text->size - start));
	buffer_char(text, ' ');
	append_register(text, word, 16);
	append_register(text, word, 0);
	if (field(word, 5, 5) == ZERO_REGISTER)
		buffer_string(text, "[sp]");
	else
		buffer_printf(text, "[x%u]", field(word, 5, 5));
	return true;
}

static void append_decoded(const cs_insn *decoded, struct disassembled result, struct buffer *text)
{
	const char *operands = decoded->op_str, *last = strrchr(operands, '#');

	buffer_printf(text, "%-*s", operands[0] ? MNEMONIC_WIDTH : 0, decoded->mnemonic);
	if (last && (result.reference == REFERENCE_JUMP || result.reference == REFERENCE_CALL)) {
		buffer_printf(text, " %.*s", (int)(last - operands), operands);
		buffer_hex(text, result.target);
	} else if (operands[0]) {
		buffer_printf(text, " %s", operands);
	}
}

struct disassembled aarch64_disassemble(struct aarch64_disassembler *aarch64, const uint8_t *code,
					size_t size, uint64_t address, struct buffer *text)
{
	/* Instructions are little-endian whatever the data is. */
	struct cursor cursor = cursor_over(code, size, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	uint32_t word = cursor_u32(&cursor);
	cs_insn *decoded;

	if (cursor.overrun)
		return undecodable_byte(code, text);

	struct disassembled result = find_reference(aarch64->pages, word, address);

	track_pages(aarch64->pages, word, address, result.reference == REFERENCE_DATA);
	if (aarch64->decode(aarch64->handle, code, WORD_SIZE, address, 1, &decoded)) {
		append_decoded(decoded, result, text);
		aarch64->free(decoded, 1);
		return result;
	}
	if (!append_atomic(word, text))
		buffer_printf(text, ".inst  0x%08x", word);
	return reference(REFERENCE_NONE, 0);
}
