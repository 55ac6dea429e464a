#include <elf.h>

#include "arch/arch.h"
#include "record/heap/library.h"

struct stub {
	Elf32_Ehdr header;
	Elf32_Phdr segments[3];
	Elf32_Dyn dynamic[5];
	Elf32_Sym symbols[1];
	char strings[4];
};

enum {
	LARGEST_PAGE = 65536
};

#define AT(member) offsetof(struct stub, member)

/* Without PT_GNU_STACK, the loader would make the stacks executable. */
void heap_stub_encode(struct buffer *out)
{
	bool is_arm = arch_native() == ARCH_AARCH64;
	struct stub stub = {
		{ { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS32, ELFDATA2LSB, EV_CURRENT },
		  ET_DYN,
		  is_arm ? EM_ARM : EM_386,
		  EV_CURRENT,
		  .e_phoff = AT(segments),
		  .e_flags = is_arm ? EF_ARM_EABI_VER5 : 0,
		  .e_ehsize = sizeof(stub.header),
		  .e_phentsize = sizeof(*stub.segments),
		  .e_phnum = ARRAY_SIZE(stub.segments) },
		{ { PT_LOAD, 0, 0, 0, sizeof(stub), sizeof(stub), PF_R | PF_W, LARGEST_PAGE },
		  { PT_DYNAMIC, AT(dynamic), AT(dynamic), AT(dynamic), sizeof(stub.dynamic),
		    sizeof(stub.dynamic), PF_R | PF_W, sizeof(Elf32_Word) },
		  { PT_GNU_STACK, .p_flags = PF_R | PF_W } },
		{ { DT_SYMTAB, { AT(symbols) } },
		  { DT_SYMENT, { sizeof(stub.symbols) } },
		  { DT_STRTAB, { AT(strings) } },
		  { DT_STRSZ, { sizeof(stub.strings) } } },
	};

	buffer_append(out, &stub, sizeof(stub));
}
