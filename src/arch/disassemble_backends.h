/* What arch/disassemble.c chooses between. */
#pragma once

#include "arch/disassemble.h"

enum {
	MNEMONIC_WIDTH = 6
};

struct x86_disassembler;
struct aarch64_disassembler;

/* The result is for free(). */
MUST_USE struct error *x86_disassembler_create(bool wide, enum assembly_syntax syntax,
					       struct x86_disassembler **x86);
struct disassembled x86_disassemble(const struct x86_disassembler *x86, const uint8_t *code, size_t size,
				    uint64_t address, struct buffer *text);

/* The result is to be destroyed also after an error. */
MUST_USE struct error *aarch64_disassembler_create(struct aarch64_disassembler **aarch64);
void aarch64_disassembler_destroy(struct aarch64_disassembler *aarch64);
struct disassembled aarch64_disassemble(struct aarch64_disassembler *aarch64, const uint8_t *code,
					size_t size, uint64_t address, struct buffer *text);

static inline struct disassembled undecodable_byte(const uint8_t *code, struct buffer *text)
{
	buffer_printf(text, ".byte  0x%02x", *code);
	return (struct disassembled){ 1 };
}
