/*
 * Machine code as text, in the manner of objdump, for x86-64, i386 and aarch64 on any host.
 * Only the program links this: libsonde needs no disassembler. One thread at a time on each handle.
 */
#pragma once

#include "arch/arch.h"
#include "base/buffer.h"

/* Only x86 has two. */
enum assembly_syntax {
	SYNTAX_ATT,
	SYNTAX_INTEL
};

enum reference_kind {
	REFERENCE_NONE,
	REFERENCE_JUMP,
	REFERENCE_CALL,
	REFERENCE_DATA /* also the slot that an indirect jump or call goes through */
};

struct disassembled {
	uint8_t size; /* at least 1, also for bytes that are no instruction */
	enum reference_kind reference;
	uint64_t target; /* of the reference; the text of a jump or call ends with it, in bare hex */
};

struct disassembler;

/* An ERROR_UNAVAILABLE for another architecture, or if its library is not installed. */
MUST_USE struct error *disassembler_create(enum arch arch, enum assembly_syntax syntax,
					   struct disassembler **disassembler);

/* Accepts a pointer to NULL. Suits CLEANUP. */
void disassembler_destroy(struct disassembler **disassembler);

/*
 * Appends the text of the first instruction in `code`, of which there is at least one byte. Give the
 * instructions of a function in order: aarch64 takes two to make an address.
 */
struct disassembled disassemble(struct disassembler *disassembler, const uint8_t *code, size_t size,
				uint64_t address, struct buffer *text);
