#include "image/plt.h"

#include "base/sort.h"
#include "base/text.h"
#include "image/elf_symbols.h"

enum name_source {
	NAMED_BY_SECTION,
	NAMED_BY_SLOT
};

static const uint8_t x86_endbr[] = { 0xf3, 0x0f, 0x1e };
static const uint32_t aarch64_bti = 0xd503245f;

static bool is_plt(const struct elf_section *section)
{
	return section->flags & SHF_EXECINSTR &&
	       (!strcmp(section->name, ".plt") || !strcmp(section->name, ".iplt") ||
		text_starts_with(section->name, ".plt."));
}

bool plt_holds(const struct elf_file *file, uint64_t address)
{
	vector_for_each(section, &file->sections)
		if (address - section->address < section->size && is_plt(section))
			return true;
	return false;
}

static bool fills_slot(unsigned machine, uint32_t type)
{
	switch (machine) {
	case EM_X86_64:
		return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_IRELATIVE;
	case EM_386:
		return type == R_386_JMP_SLOT || type == R_386_GLOB_DAT;
	case EM_AARCH64:
		return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_IRELATIVE;
	default:
		return false;
	}
}

static struct error *read_slots(struct plt *plt, const struct elf_section *section)
{
	struct elf_file *file = plt->file;

	for (struct cursor all = elf_section_all(file, section); all.left;) {
		struct plt_slot slot = { .address = elf_word(file, &all) };
		uint64_t info = elf_word(file, &all);

		slot.resolver = section->type == SHT_RELA ? elf_word(file, &all) : 0;
		slot.symbol = file->wide ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
		if (fills_slot(file->machine, file->wide ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info)))
			TRY_ALLOC(vector_push(&plt->slots, slot));
	}
	return NULL;
}

static struct error *add_stub(struct plt *plt, uint64_t start, uint32_t size, uint64_t slot)
{
	size_t count = vector_count_up_to(&plt->slots, slot);

	if (count && plt->slots.items[count - 1].address == slot)
		TRY_ALLOC(vector_push(&plt->stubs.entries, (struct symbol_entry){ .start = start,
										  .size = size,
										  .name = count - 1,
										  .source = NAMED_BY_SLOT }));
	return NULL;
}

/* The slot of `[endbr] [mov $index, %r11d] [bnd] jmp *slot`, or 0. `got` is what i386 code keeps in %ebx. */
static uint64_t x86_slot(const struct elf_file *file, struct cursor stub, uint64_t end, uint64_t got)
{
	if (stub.left >= 4 && !memcmp(stub.at, x86_endbr, sizeof(x86_endbr)))
		cursor_bytes(&stub, 4);
	if (stub.left >= 6 && stub.at[0] == 0x41 && stub.at[1] == 0xbb)
		cursor_bytes(&stub, 6);
	if (stub.left && stub.at[0] == 0xf2)
		cursor_u8(&stub);

	uint16_t opcode = cursor_u16(&stub);
	int32_t displacement = (int32_t)cursor_u32(&stub);

	if (stub.overrun)
		return 0;
	if (file->machine == EM_X86_64)
		return opcode == 0x25ff ? end - stub.left + displacement : 0;
	return opcode == 0x25ff	  ? (uint32_t)displacement
	       : opcode == 0xa3ff ? (uint32_t)(got + displacement)
				  : 0;
}

/* Stubs take 16 bytes, but those that cannot bind lazily may be a bare jump and a two-byte nop. */
static uint32_t x86_stub_size(struct cursor code)
{
	return code.left >= 8 && code.at[0] == 0xff && code.at[6] == 0x66 && code.at[7] == 0x90 ? 8 : 16;
}

static struct error *add_x86_stubs(struct plt *plt, const struct elf_section *section)
{
	const struct elf_section *got = elf_section_named(plt->file, ".got.plt");
	uint64_t start = section->address;

	if (!got)
		got = elf_section_named(plt->file, ".got");
	for (struct cursor code = elf_section_all(plt->file, section); code.left;) {
		uint32_t size = x86_stub_size(code);

		TRY(add_stub(plt, start, size,
			     x86_slot(plt->file, cursor_split(&code, size), start + size,
				      got ? got->address : 0)));
		start += size;
	}
	return NULL;
}

/* The slot of `adrp x16, page; ldr x17, [x16, offset]` at `address`, or 0. */
static uint64_t aarch64_slot(uint32_t adrp, uint32_t load, uint64_t address)
{
	if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return 0;

	uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);

	pages = (pages ^ 0x100000) - 0x100000;
	return (address & ~(uint64_t)0xfff) + (pages << 12) + (uint64_t)(load >> 10 & 0xfff) * 8;
}

static struct error *add_aarch64_stubs(struct plt *plt, const struct elf_section *section)
{
	struct cursor code = elf_section_all(plt->file, section);
	uint32_t previous = 0;

	code.swapped = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__; /* instructions are always little-endian */
	for (uint64_t address = section->address; code.left; address += 4) {
		uint32_t word = cursor_u32(&code);
		struct cursor ahead = code;
		uint64_t slot = aarch64_slot(word, cursor_u32(&ahead), address);
		uint32_t lead = previous == aarch64_bti ? 4 : 0;

		/*
		 * The jump is the fourth instruction, or the fifth after one that authenticates the target.
		 */
		cursor_u32(&ahead);
		if (slot)
			TRY(add_stub(plt, address - lead, lead + (cursor_u32(&ahead) == 0xd61f0220 ? 16 : 20),
				     slot));
		previous = word;
	}
	return NULL;
}

static struct error *target_name(struct plt *plt, const struct plt_slot *slot, const char **name)
{
	struct elf_file *file = plt->file;

	if (!slot->symbol)
		return symbol_table_indirect_name(plt->functions, slot->resolver, name);

	const struct elf_section *symbols = elf_section_of_type(file, SHT_DYNSYM);
	size_t size = elf_symbol_size(file);
	struct cursor entry = elf_section_range(file, symbols, slot->symbol * size, size);

	*name = elf_section_string(file, elf_section_linked(file, symbols),
				   elf_symbol_parse(file, &entry).name);
	return NULL;
}

static struct error *name_stub(void *owner, const struct symbol_entry *entry, const char **name)
{
	struct plt *plt = owner;

	if (entry->source == NAMED_BY_SECTION) {
		*name = plt->file->sections.items[entry->name].name;
		return NULL;
	}
	TRY(target_name(plt, &plt->slots.items[entry->name], name));
	if (*name && **name) {
		*name = arena_printf(&plt->stubs.arena, "%.*s@plt", (int)strcspn(*name, "@"), *name);
		TRY_ALLOC(*name);
	}
	return NULL;
}

static struct error *add_section(struct plt *plt, const struct elf_section *section)
{
	size_t before = plt->stubs.entries.count;

	if (section->type != SHT_NOBITS)
		TRY(plt->file->machine == EM_AARCH64 ? add_aarch64_stubs(plt, section)
						     : add_x86_stubs(plt, section));

	/* An entry at the first stub's own address would be its alias, and lend it the section's size. */
	if (plt->stubs.entries.count > before && plt->stubs.entries.items[before].start == section->address)
		return NULL;
	TRY_ALLOC(vector_push(&plt->stubs.entries,
			      (struct symbol_entry){ .start = section->address,
						     .size = min_u64(section->size, UINT32_MAX),
						     .name = section - plt->file->sections.items,
						     .source = NAMED_BY_SECTION }));
	return NULL;
}

static struct error *load_once(struct plt *plt, struct elf_file *file, struct symbol_table *functions)
{
	uint64_t budget = file->contents.size; /* only overlapping sections can exceed it */

	if (plt->file)
		return NULL;
	plt->file = file;
	plt->functions = functions;
	vector_for_each(section, &plt->file->sections)
		if ((section->type == SHT_RELA || section->type == SHT_REL) && section->flags & SHF_ALLOC &&
		    section->size <= budget) {
			budget -= section->size;
			TRY(read_slots(plt, section));
		}
	TRY_ALLOC(vector_sort_by_key(&plt->slots));
	vector_for_each(section, &plt->file->sections)
		if (is_plt(section) && section->size <= budget) {
			budget -= section->size;
			TRY(add_section(plt, section));
		}
	return symbol_table_finish(&plt->stubs, name_stub, plt);
}

struct error *plt_find(struct plt *plt, struct elf_file *file, struct symbol_table *functions,
		       uint64_t address, const struct image_symbol **symbol)
{
	TRY(load_once(plt, file, functions));
	return symbol_table_find(&plt->stubs, address, symbol);
}

struct error *plt_slot_name(struct plt *plt, struct elf_file *file, struct symbol_table *functions,
			    uint64_t address, const char **name)
{
	*name = NULL;
	TRY(load_once(plt, file, functions));

	size_t count = vector_count_up_to(&plt->slots, address);

	if (!count || plt->slots.items[count - 1].address != address)
		return NULL;
	return target_name(plt, &plt->slots.items[count - 1], name);
}

struct error *plt_find_slots(struct plt *plt, struct elf_file *file, struct symbol_table *functions,
			     const char *name, uint64_t resolver, u64_vector *slots)
{
	TRY(load_once(plt, file, functions));
	vector_for_each(slot, &plt->slots) {
		const char *target = NULL;

		if (slot->symbol)
			TRY(target_name(plt, slot, &target));
		if (slot->symbol ? target && !strcmp(target, name) : resolver && slot->resolver == resolver)
			TRY_ALLOC(vector_push(slots, slot->address));
	}
	return NULL;
}

void plt_free(struct plt *plt)
{
	vector_free(&plt->slots);
	symbol_table_free(&plt->stubs);
}
