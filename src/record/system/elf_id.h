/* Reads a build-id with a few small reads of an ELF file's program headers and notes. */
#pragma once

#include "base/build_id.h"

/* Returns false if `fd` holds no ELF image of this machine's byte order. One without an id has size 0. */
bool elf_id_read(int fd, struct build_id *id);

/* The vdso that the kernel gave this process, and so gives every process of this word size. */
struct vdso_image {
	const uint8_t *bytes;
	size_t size; /* 0 if there is none */
	struct build_id id;
};

struct vdso_image elf_id_of_vdso(void);
