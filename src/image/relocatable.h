/*
 * A kernel module is an object file: its sections have no addresses until the kernel loads it, and its DWARF
 * is unfinished until it is relocated. This does to an open file what the kernel does to the module.
 */
#pragma once

#include "image/elf_file.h"

/*
 * Gives the code sections the addresses that they have in a module loaded at `base`, and all else addresses
 * that no sample has. Returns false if the place of .text cannot be told from the file.
 */
MUST_USE bool elf_place_module(struct elf_file *file, uint64_t base);

/* Applies the relocations of a debug section to its unpacked bytes. Empties it if one cannot be applied. */
void elf_relocate(struct elf_file *file, struct elf_section *section);
