#include "arch/disassemble.h"

#include "arch/disassemble_backends.h"

/* One of the two is set. */
struct disassembler {
	struct x86_disassembler *x86;
	struct aarch64_disassembler *aarch64;
};

struct error *disassembler_create(enum arch arch, enum assembly_syntax syntax, struct disassembler **result)
{
	*result = NULL;
	if (arch != ARCH_X86_64 && arch != ARCH_I386 && arch != ARCH_AARCH64)
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE,
				  "only x86-64, i386 and aarch64 code can be disassembled"),
			"`sonde report --sort srcline` shows the hot lines of any architecture");

	struct disassembler *disassembler = calloc(1, sizeof(*disassembler));

	TRY_ALLOC(disassembler);

	struct error *error = arch == ARCH_AARCH64 ? aarch64_disassembler_create(&disassembler->aarch64)
						   : x86_disassembler_create(arch == ARCH_X86_64, syntax,
									     &disassembler->x86);

	if (error)
		disassembler_destroy(&disassembler);
	*result = disassembler;
	return error;
}

void disassembler_destroy(struct disassembler **disassembler)
{
	if (!*disassembler)
		return;
	free((*disassembler)->x86);
	aarch64_disassembler_destroy((*disassembler)->aarch64);
	free(*disassembler);
	*disassembler = NULL;
}

struct disassembled disassemble(struct disassembler *disassembler, const uint8_t *code, size_t size,
				uint64_t address, struct buffer *text)
{
	return disassembler->x86 ? x86_disassemble(disassembler->x86, code, size, address, text)
				 : aarch64_disassemble(disassembler->aarch64, code, size, address, text);
}
