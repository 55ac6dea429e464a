/*
 * A unit's line table. Addresses only rise within a sequence, so the rows stay as they were decoded and
 * only the sequences are sorted.
 */
#pragma once

#include "image/dwarf/unit.h"

struct dwarf_row {
	uint64_t address;
	uint32_t file, line;
};

struct dwarf_source {
	const char *name; /* or NULL */
	uint64_t directory;
	const char *path; /* NULL until asked for */
};

/* Set `unit`, and zero the rest. */
struct dwarf_lines {
	const struct dwarf_unit *unit;
	bool decoded;
	VECTOR(const char *) directories;
	VECTOR(struct dwarf_source) files;
	VECTOR(struct dwarf_row) rows;
	range_index sequences; /* each value holds a first row above a count of rows */
};

/* NULL where no row covers `address`. */
const struct dwarf_row *dwarf_row_at(struct dwarf_lines *lines, uint64_t address);

/* The path of a file of the table, or NULL. Call dwarf_row_at() first. */
const char *dwarf_source_path(struct dwarf_lines *lines, uint64_t file);

void dwarf_lines_free(struct dwarf_lines *lines);
