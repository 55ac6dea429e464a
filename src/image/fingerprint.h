/*
 * The fingerprints of ELF files; see base/fingerprint.h. The recorder computes one between two drains of its
 * ring buffers, so the work is bounded whatever the file's size. Recordings store them: no rule here may
 * change.
 */
#pragma once

#include "image/elf_file.h"

struct fingerprint fingerprint_of(struct elf_file *file);

/* Its elf_names_hash() if it has more functions than a fingerprint names, and else 0. */
uint64_t fingerprint_names_hash(struct elf_file *file);

/* Whether the file is another build than the one with that fingerprint, wherever its code lies in it. */
bool fingerprint_rules_out(const struct fingerprint *wanted, struct elf_file *file);

/* Likewise for a file that is to stand for the one that was mapped, and so needs its offsets too. */
bool fingerprint_rules_out_copy(const struct fingerprint *wanted, struct elf_file *file);

/* Whether they are of two builds. It reads only what both have. */
bool fingerprints_differ(struct elf_file *one, struct elf_file *other);
