/*
 * sonde's own data in the record stream. A chunk is the payload of a FINISHED_INIT record, which perf and
 * samply ignore. All numbers are in the recording's byte order.
 *
 * A reader skips a kind that it does not know, and bytes after the fields that it knows. So fields may be
 * added at the end; any other change takes a new `version`, and the old one stays readable.
 */
#pragma once

#include "base/fingerprint.h"
#include "format/record.h"

#define CHUNK_MAGIC "sonde\0\0" /* 8 bytes with the NUL */

enum chunk_kind {
	CHUNK_FILE_IDENTITY = 1,
	CHUNK_MEMBER_IDENTITY,
	CHUNK_FEATURE = 7,
	CHUNK_JIT_FOLLOWED = 8, /* format/jit_chunk.h has these five */
	CHUNK_JIT_PROCESS,
	CHUNK_JIT_SOURCE,
	CHUNK_JIT_PIECE,
	CHUNK_CLOCK_POINT,
	CHUNK_UNWOUND_STACKS = 16,
	CHUNK_COPY_LIMIT,
	CHUNK_WATCHED_FUNCTION = 24,
	CHUNK_WATCH_END,
	CHUNK_CAPTURE_REQUEST = 26, /* see format/capture.h */
	CHUNK_TIMED_FUNCTIONS = 28, /* see format/calls.h */
	CHUNK_CALLS,
	CHUNK_MAPS_SNAPSHOT = 32,
	CHUNK_PHYSICAL_PAGES = 40,
	CHUNK_KERNEL_BOOT = 48,
	CHUNK_KERNEL_SYMBOLS,
	CHUNK_OBSERVED_CODE = 56, /* in format/jit_chunk.h */
	CHUNK_MANAGED_FUNCTION = 57, /* see format/managed.h */
	CHUNK_RUNTIME_NOTE, /* like a CHUNK_WARNING, but about a runtime's frames */
	CHUNK_THREAD_STATES = 64, /* see format/wall.h */
	CHUNK_RECORDER_MARKS, /* only between the recorder's stages; see record/waits/marks.h */
	CHUNK_COMMAND_LINE = 70,
	CHUNK_RUN_TIMES,
	CHUNK_WARNING = 72,
	CHUNK_HEAP_PROCESS = 88, /* see format/heap.h */
	CHUNK_HEAP_BLOCKS,
	CHUNK_HEAP_MARKS, /* only between the recorder's stages; see record/heap/marks.h */
	CHUNK_RESIDENT_STEPS = 96 /* only between the recorder's stages; see record/resident/steps.h */
};

struct chunk_header {
	char magic[8];
	uint16_t kind;
	uint16_t version;
	uint32_t size; /* of what follows, without the padding to 8 bytes */
};

struct chunk {
	uint16_t kind, version;
	struct cursor payload;
};

/* Returns whether a record of any type is a chunk. */
MUST_USE bool chunk_read(const struct record *record, struct chunk *chunk);

/* Likewise for one of that kind and version. */
bool chunk_read_kind(const struct record *record, enum chunk_kind kind, uint16_t version,
		     struct cursor *payload);

enum {
	FILE_IDENTITY_VERSION = 1
};

enum file_identity_state {
	FILE_IDENTITY_READ, /* the recorder read the very file; `build_id_size` is 0 if it has no id */
	FILE_IDENTITY_GONE, /* it was deleted, replaced or rewritten before the recorder could read it */
};

/*
 * Which binary a device and inode held. perf's build-id records go by path, so they cannot tell two builds
 * of one path apart. This holds for the MMAP2 records of that inode from `since` until a later chunk's
 * `since`, and is written no later than the end of the round that has the first of those records.
 *
 * A CHUNK_MEMBER_IDENTITY says the same of an ELF file inside that file, for the records that map a part of
 * it.
 */
struct file_identity_chunk {
	uint32_t major, minor;
	uint64_t inode;
	uint64_t generation;
	uint64_t since;
	uint64_t size; /* of the file, or 0 */
	/* Its mtime in nanoseconds, or 0; with `size`, the check on a file that has no id. */
	uint64_t modified;
	uint8_t build_id[20];
	uint8_t build_id_size;
	uint8_t state;
	uint16_t reserved;
	/* Each of the rest may be 0 or absent. */
	uint64_t names_hash; /* see elf_names_hash() */
	struct fingerprint fingerprint;
	uint64_t start; /* of a member, whose size is `size` */
};

/*
 * A CHUNK_FEATURE is a feature's number in 64 bits and then its section. It is for the sections that a file
 * needs even if it is never finished, and that perf cannot take from a file's stream.
 */
enum {
	FEATURE_CHUNK_VERSION = 1
};

/* A CHUNK_WARNING is a text with its NUL: what only the recorder could see, and every reader should know. */
enum {
	WARNING_VERSION = 1
};

enum {
	RUN_TIMES_VERSION = 1
};

/*
 * What the recorder measured of the whole run, in nanoseconds, whatever the samples count and miss. A
 * recording that has only a part of its run lacks it.
 */
struct run_times_chunk {
	uint64_t elapsed;
	uint64_t cpu; /* of all recorded threads; 0 if it is not known */
	uint64_t system; /* the part of that in the kernel; likewise */
};

enum {
	COMMAND_LINE_VERSION = 1
};

/* The arguments of the program that a process ran at `since`. `size` bytes follow, as /proc had them. */
struct command_line_chunk {
	uint64_t since;
	int32_t pid;
	uint32_t size;
};

enum {
	MAPS_SNAPSHOT_VERSION = 1
};

/*
 * The executable mappings that /proc showed for a process at `until`, after a full ring buffer may have
 * dropped records. `count` of them follow, by address. From `from` to `until`, a binary that was mapped
 * before `gap_end` names code only where they agree with it. MMAP2 records at `until` then say what is there.
 */
struct maps_snapshot_chunk {
	uint64_t from;
	uint64_t until; /* UINT64_MAX if the process had ended or could not be read */
	uint64_t gap_end;
	int32_t pid;
	uint32_t count;
};

struct snapshot_mapping {
	uint64_t start, end, offset, inode;
};

enum {
	PHYSICAL_PAGES_VERSION = 1
};

/* What /proc/PID/pagemap said about pages that timer samples may have touched. `count` sightings follow. */
struct physical_pages_chunk {
	uint32_t page_bits;
	uint32_t count;
};

/* Holds from `time`, which is that of a sample, until the next sighting of the same page. */
struct page_sighting {
	uint64_t time;
	uint64_t address, physical; /* of the page's start; `physical` is 0 if it has gone */
	int32_t pid;
	uint32_t reserved;
};

enum {
	KERNEL_BOOT_VERSION = 1,
	KERNEL_SYMBOLS_VERSION = 1
};

/* Which boot was recorded, and two distances from the kernel's base that tell a list of another build. */
struct kernel_boot_chunk {
	char boot_id[40]; /* as in /proc/sys/kernel/random/boot_id, padded with NULs */
	uint64_t code_size; /* to _etext, or 0 */
	uint64_t landmark_offset; /* to the global function `landmark`, or 0 */
	char landmark[64];
};

/*
 * Sampled symbols of the kernel or of a module. Each of the `count` that follow is a 64-bit address, a 32-bit
 * size and a name with its NUL, without padding.
 */
struct kernel_symbols_chunk {
	uint64_t base; /* the address of the owner's mapping */
	uint8_t build_id[20]; /* the owner's, padded with zeros */
	uint32_t count;
};

enum {
	COPY_LIMIT_VERSION = 1,
	COPY_LIMIT_FULL_RATE = 25000 /* the most samples a second that get the whole default copy */
};

enum copy_limit {
	COPY_LIMIT_NONE,
	COPY_LIMIT_RING_SIZE, /* as the user chose it */
	COPY_LIMIT_LOCKED_MEMORY,
	COPY_LIMIT_RATE
};

/* Says what prevented a larger copy of the stack. */
struct copy_limit_chunk {
	uint32_t limit; /* an enum copy_limit */
	uint32_t ring_kilobytes;
	uint32_t was_cut; /* otherwise the copy has the size that was asked for */
};

enum {
	UNWOUND_STACKS_VERSION = 1
};

/*
 * Comes before the first sample, and says that the recorder unwound the user part of each callchain. The 32
 * bits that the kernel reserves after a sample's cpu then hold why its stack ends, as an `enum unwind_end`.
 * A repeated PERF_CONTEXT_USER stands before each frame whose address is exact, and no return address.
 * The indexes of the events for which none of this holds follow, in 32 bits each.
 */
struct unwound_stacks_chunk {
	uint32_t copy_size; /* how much of the stack the recorder saw */
};

enum {
	WATCH_VERSION = 1
};

enum watched_role {
	WATCHED_ENTRY,
	WATCHED_LOOP_HEAD, /* an entry that the function jumps back to, unseen */
	/* Such a jump, with a breakpoint. If it is taken, the next hit with that stack pointer is no call. */
	WATCHED_JUMP_BACK,
	/* A branch whose breakpoint stands for that of the entry. It is a call unless it is taken. */
	WATCHED_STACK_CHECK,
	/*
	 * The first two instructions of Go's runtime.asyncPreempt. A goroutine that was interrupted just
	 * after a breakpoint brings along the flag that skips one, so it hits only the second. It will hit
	 * the breakpoint at which it was interrupted once more.
	 */
	WATCHED_PREEMPTION_FIRST,
	WATCHED_PREEMPTION_SECOND
};

/*
 * A function whose entry had a breakpoint. Two strings follow at `size`: its name as the user should see it,
 * and the path of its binary, which is empty for JIT code.
 */
struct watched_function_chunk {
	uint32_t size; /* of this struct */
	uint16_t role;
	uint16_t condition; /* of a jump, as in arch/effect.h */
	uint64_t address; /* the ELF address; for JIT code the runtime address */
	uint64_t entry; /* of the function that a jump or a stack check is in */
};

enum watch_coverage {
	WATCH_WINDOWS, /* the calls came too fast, so the breakpoints were on only in short windows */
	/* They were never off for the sake of cost, but some calls may have come before them. */
	WATCH_UNLIMITED,
	WATCH_EVERY_CALL
};

/* Ends a recording of function entries. Without it, the coverage is WATCH_WINDOWS. */
struct watch_end_chunk {
	uint32_t coverage;
	uint32_t reserved;
	uint64_t lost; /* calls that were lost to a full ring buffer */
};
