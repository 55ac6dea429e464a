/* The other files that DWARF can point into. Each is checked against the id that points at it. */
#pragma once

#include "image/dwarf/unit.h"
#include "image/internal.h"

/* Sets `file->supplement` to what dwz split off, if anything, and if it can be found. */
void dwarf_open_supplement(const struct image *image, struct dwarf_file *file);

/* The unit in a .dwo file or a package that `skeleton` stands for, or NULL. */
struct dwarf_unit *dwarf_open_split(const struct image *image, const struct dwarf_unit *skeleton);

/* Closes a supplement, a package or a split unit's file. Accepts NULL. */
void dwarf_close_companion(struct dwarf_file *file);

/* Adds the file of a split unit to an archive. */
MUST_USE struct error *dwarf_pack_split(const struct image *image, const struct dwarf_unit *split,
					struct archive_writer *writer);

/* Adds the supplement of `file` to an archive, if one is open. Accepts NULL. */
MUST_USE struct error *dwarf_pack_supplement(struct dwarf_file *file, struct archive_writer *writer);
