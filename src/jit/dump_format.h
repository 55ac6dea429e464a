/* The numbers of the jitdump format, which this layer writes and format/jitdump.c reads. */
#pragma once

enum {
	JITDUMP_MAGIC = 0x4a695444,
	JITDUMP_HEADER_SIZE = 40,
	JITDUMP_PREFIX_SIZE = 16 /* of each record: its type, size and time */
};

enum jitdump_type {
	JITDUMP_LOAD,
	JITDUMP_MOVE,
	JITDUMP_DEBUG_INFO,
	JITDUMP_CLOSE,
	JITDUMP_UNWIND_INFO
};

/* The times are the CPU's counter, not CLOCK_MONOTONIC. */
#define JITDUMP_FLAG_COUNTER 1

/*
 * Inlined calls follow the counted entries of a DEBUG_INFO record, where other readers do not look; perf
 * would print a warning for each record of a new type. docs/internals/formats.md gives the layout. The record
 * then ends in the size of the calls, their version, and this mark.
 */
#define JITDUMP_CALLS_MARK "SONDEINL"

enum {
	JITDUMP_CALLS_VERSION = 1,
	JITDUMP_CALLS_MARK_SIZE = 8,
	JITDUMP_CALLS_FOOTER_SIZE = 8 + JITDUMP_CALLS_MARK_SIZE
};
