/* The vdsos of the running kernel. */
#pragma once

#include "image/elf_file.h"

/* Each leaves `*file` alone if the kernel gives none, and fails only without memory. */

MUST_USE struct error *vdso_copy_own(struct elf_file **file);

/* The one that an x86-64 kernel gives to i386 programs, all of whose system calls pass through it. */
MUST_USE struct error *vdso_copy_i386(struct elf_file **file);
