/*
 * A large zlib stream that is inflated on demand. A profile needs a small part of a program's DWARF, and to
 * give the rest memory takes as long as to inflate it.
 *
 * The decoder goes no further than it must, and what it passes is kept. While the section is being skimmed,
 * it leaves only a copy of itself after each 512 KB, and a missing page behind it is inflated again from
 * there. A reader that jumps about would pay for that again and again, so all is kept once more when that has
 * cost half as much as the whole stream.
 *
 * The checksum is at the end, and is not looked at. Damage is then what it is in a section that was never
 * compressed.
 */
#pragma once

#include "image/paged_file.h"

struct sparse_section;

/*
 * For the `packed_size` bytes at `offset` in `file`, which must not move. `*bytes` is where the `size` bytes
 * of the contents are once they have been fetched.
 */
MUST_USE struct error *sparse_section_create(struct paged_file *file, uint64_t offset, uint64_t packed_size,
					     uint64_t size, struct sparse_section **section, uint8_t **bytes);

/* For a range within the contents. False if the stream does not yield all of it. */
MUST_USE bool sparse_section_fetch(struct sparse_section *section, const uint8_t *bytes, uint64_t size);

/* While it is skimmed, only the pages that are asked for are kept. That suits a reader that goes forwards. */
void sparse_section_skim(struct sparse_section *section, bool is_skimmed);

/*
 * Fetches a range for a while. Once it is returned, its bytes are gone until they are fetched again, but for
 * those that had been fetched before it was borrowed.
 */
void sparse_section_borrow(struct sparse_section *section, const uint8_t *bytes, uint64_t size);
void sparse_section_return(struct sparse_section *section, const uint8_t *bytes, uint64_t size);

/* Accepts NULL. */
void sparse_section_destroy(struct sparse_section *section);
