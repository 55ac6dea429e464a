/*
 * Writes machine code as an ELF image, in which debuggers, disassemblers and profilers find its symbols,
 * lines, inlined calls and unwind tables. The same input gives the same bytes on any host. Safe from any
 * thread. Results and sized structs are as in sonde/jit.h.
 *
 *	headers | .text | .eh_frame | .eh_frame_hdr | build-id | DWARF | symbols | section headers
 *	        ^ code_offset
 *	        |<---------- mapped_size ---------->|
 */
#ifndef SONDE_ELF_H
#define SONDE_ELF_H

#include <sonde/jit.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Gives the code the address at which it ran. Otherwise each address in the image is an offset in it. */
#define SONDE_ELF_KEEP_ADDRESS 0x1U
/* The code for EM_ARM is Thumb code. */
#define SONDE_ELF_THUMB 0x2U

struct sonde_elf_symbol {
	const char *name;
	uint32_t offset, size; /* in the code */
};

struct sonde_elf_options {
	size_t size;
	uint32_t machine; /* EM_X86_64, EM_386, EM_ARM or EM_AARCH64, little-endian; by default the host's */
	uint32_t flags;
	const struct sonde_elf_symbol *symbols; /* by default one over all the code, if that has a name */
	size_t symbol_count;
	const void *build_id; /* up to 64 bytes; by default 20 that are derived from the image's contents */
	size_t build_id_size;
};

/* What was written. The caller sets `size`, and the library the rest. */
struct sonde_elf_layout {
	size_t size;
	uint64_t file_size;
	uint64_t code_offset; /* in the file: the page offset of an mmap record that starts at the code */
	uint64_t code_address; /* in the image's symbols and DWARF */
	uint64_t mapped_size; /* from the code's start to the end of its unwind tables, if it has any */
	uint64_t build_id_size;
	uint8_t build_id[64];
};

/* `options` and `layout` may be NULL. The caller frees `*bytes` with free(). After an error it is NULL. */
SONDE_JIT_API int sonde_elf_to_buffer(const struct sonde_jit_code *code,
				      const struct sonde_elf_options *options, void **bytes, size_t *size,
				      struct sonde_elf_layout *layout);

/*
 * Makes a new file at `path`. A file or symbolic link that is there is replaced, never written through.
 * No part of an image stays after an error.
 */
SONDE_JIT_API int sonde_elf_to_file(const struct sonde_jit_code *code,
				    const struct sonde_elf_options *options, const char *path,
				    struct sonde_elf_layout *layout);

#ifdef __cplusplus
}
#endif

#endif
