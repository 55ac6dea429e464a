/* The names, lines and inlined calls that Go's function table holds. These fail only without memory. */
#pragma once

#include "image/elf_symbols.h"
#include "image/go/frame.h"
#include "image/go/table.h"
#include "image/source.h"

/* `table` must outlive `symbols`. */
MUST_USE struct error *go_add_symbols(const struct go_table *table, struct elf_symbols *symbols);

struct go_frame go_frame_at(const struct go_table *table, uint64_t address);

/* Appends what image_source_at() gives. Tables from before Go 1.16 give no inlined calls. */
MUST_USE struct error *go_source_at(struct go_table *table, uint64_t address, bool with_lines,
				    source_frames *frames);
