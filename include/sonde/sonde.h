/*
 * libsonde reads perf.data recordings: their records, and their samples with named stacks.
 *
 * Errors. A function that can fail returns NULL, or an error that the caller frees. A recording that is
 * damaged after its header is no error: it gives what it has, and a warning. The library never prints, exits
 * or installs a signal handler.
 *
 * Growth. Structs only ever gain members at their end, and each starts with its size. That is why lists are
 * arrays of pointers. SONDE_HAS() tells whether the library in use has a member that came later.
 *
 * Lifetimes. The library owns all that it hands out. Records, samples and their parts last until the next
 * sonde_next_record() or sonde_next_sample(). Strings, events and mappings last until sonde_close().
 *
 * Strings are NUL-terminated bytes from the recording: they need not be UTF-8 or printable. What a
 * recording does not say is 0 or NULL, or -1 for a pid, tid or cpu. Times are nanoseconds.
 *
 * Threads. Calls on one recording must not overlap; different recordings share nothing. No thread of the
 * library outlives a call.
 */
#ifndef SONDE_SONDE_H
#define SONDE_SONDE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SONDE_API __attribute__((visibility("default")))

#define SONDE_HAS(pointer, member) ((pointer)->size > offsetof(__typeof__(*(pointer)), member))

/* Such as "0.1.0". */
SONDE_API const char *sonde_version(void);

struct sonde_error;

enum sonde_error_kind {
	SONDE_ERROR_NO_MEMORY = 1,
	SONDE_ERROR_SYSTEM = 2, /* see sonde_error_errno() */
	SONDE_ERROR_FORMAT = 3, /* not a recording, or its header is damaged */
	SONDE_ERROR_USAGE = 4, /* the call's arguments are invalid */
	SONDE_ERROR_UNAVAILABLE = 5 /* the call is valid, but this library or recording cannot serve it */
};

SONDE_API enum sonde_error_kind sonde_error_code(const struct sonde_error *error);
SONDE_API int sonde_error_errno(const struct sonde_error *error);

/* The cause, and what to do about it or NULL. Both last as long as the error. */
SONDE_API const char *sonde_error_message(const struct sonde_error *error);
SONDE_API const char *sonde_error_cure(const struct sonde_error *error);

/* Accepts NULL. */
SONDE_API void sonde_error_free(struct sonde_error *error);

#define SONDE_LINES 0x1U /* give frames their source file and line */
#define SONDE_INLINES 0x2U /* give inlined calls frames of their own */
#define SONDE_MANGLED 0x4U /* leave C++ and Rust names as the binary has them */
#define SONDE_RAW 0x8U /* only records, all of them, in the order of the file; nothing is looked up */

/*
 * Zero it, and set `size` to its sizeof. Zero is every member's default. An older library accepts a larger
 * struct if the members that it lacks are zero. Otherwise it fails with SONDE_ERROR_UNAVAILABLE, as it does
 * for an unknown flag.
 */
struct sonde_options {
	size_t size;
	uint64_t flags;
	uint32_t jobs; /* threads that may work during a call; by default one for each CPU, at most 16 */
	uint32_t max_stack; /* keep only so many of a stack's innermost calls, inlined ones not counted */
	const char *symfs; /* a directory that stands for the recorded machine's root */
	const char *vmlinux, *kallsyms; /* the recorded kernel's image, and its /proc/kallsyms */
	const char *cache; /* binaries by build-id, as perf keeps them; by default ~/.debug */
};

struct sonde_recording;

/*
 * `path` is a file, a FIFO, a directory from `perf record --threads`, or "-" for standard input. `options`
 * may be NULL; neither is needed after the call. After an error `*recording` is NULL.
 */
SONDE_API struct sonde_error *sonde_open(const char *path, const struct sonde_options *options,
					 struct sonde_recording **recording);

/* Accepts NULL. */
SONDE_API void sonde_close(struct sonde_recording *recording);

struct sonde_metadata {
	size_t size;
	const char *hostname, *os_release, *arch, *cpu_description, *recorder_version;
	const char *const *command_line; /* the recorder's; the array lasts as long as a record does */
	size_t command_line_count;
	uint64_t memory; /* in bytes */
	uint64_t reference_time, reference_wall_time; /* one instant, on the samples' clock and since 1970 */
	uint32_t cpus_online;
	uint32_t big_endian; /* the byte order of raw records, payloads and features */
};

struct perf_event_attr;

struct sonde_event {
	size_t size;
	const char *name;
	const struct sonde_event *leader; /* of its group, or itself */
	const struct perf_event_attr *attr; /* in this machine's byte order */
	size_t attr_size; /* how much of `attr` may be read, whatever its own `size` says */
	uint64_t sample_type; /* PERF_SAMPLE_ bits: which members of its samples were recorded */
	uint64_t lost; /* samples that the kernel dropped; final at the end, and 0 with SONDE_RAW */
	size_t index;
};

/* A pipe describes itself as it goes, so these three give what is known by now. */
SONDE_API const struct sonde_metadata *sonde_get_metadata(struct sonde_recording *recording);

/* NULL after the last. */
SONDE_API const struct sonde_event *sonde_get_event(struct sonde_recording *recording, size_t index);

/*
 * The bytes of a feature section, by its bit in perf.data's header; or NULL. They last until sonde_close().
 */
SONDE_API const void *sonde_get_feature(struct sonde_recording *recording, uint32_t feature, size_t *size);

/* NULL after the last. The list only grows, and is complete once the last record has been read. */
SONDE_API const char *sonde_get_warning(struct sonde_recording *recording, size_t index);

/* One mapping of one process, or of the kernel. Equal mappings need not have equal pointers. */
struct sonde_mapping {
	size_t size;
	uint64_t address, length, offset;
	uint64_t time; /* when it was made */
	const char *path;
	const char *build_id; /* in hex */
	uint64_t inode, generation;
	uint32_t major, minor;
	uint32_t protection, flags; /* PROT_ and MAP_ bits */
};

/*
 * Sets `*mapping` to what the process, or else the kernel, had at that address and time; or to NULL.
 * A plain file answers for any time. A pipe or a compressed file answers up to the time of the last record
 * handed out, and may call a later one SONDE_ERROR_UNAVAILABLE. A recording without times answers as of
 * that record.
 */
SONDE_API struct sonde_error *sonde_find_mapping(struct sonde_recording *recording, int32_t pid,
						 uint64_t time, uint64_t address,
						 const struct sonde_mapping **mapping);

enum sonde_frame_kind {
	SONDE_FRAME_NATIVE = 0,
	SONDE_FRAME_KERNEL = 1,
	SONDE_FRAME_JIT = 2,
	SONDE_FRAME_INTERPRETED = 3, /* it has a function, a file and a line, but its address is 0 */
	SONDE_FRAME_LABEL = 4 /* likewise no address; its symbol says what the thread does: "[GIL wait]" */
};

/*
 * Later versions may add reasons to `unnamed`. An interpreted frame has its file and line even without
 * SONDE_LINES.
 */
struct sonde_frame {
	size_t size;
	uint64_t address; /* as recorded: for a caller, the return address */
	const char *symbol; /* NULL if it has no name */
	const char *unnamed; /* why not, such as "stripped"; otherwise NULL */
	const char *dso; /* the path of the binary, jitdump or perf map */
	uint64_t symbol_offset; /* of `address` in the function that is not inlined */
	const char *file;
	uint32_t line;
	uint32_t inlined; /* 1 if it was inlined into the next frame, which has the same address */
	uint64_t function_start; /* without a symbol: the function's ELF address by the unwind tables, or 0 */
	const char *language; /* of a managed function, such as "python"; otherwise NULL */
	uint64_t kind; /* an enum sonde_frame_kind, to which later versions may add */
};

struct sonde_branch {
	size_t size;
	const struct sonde_frame *from, *to;
	uint64_t counters; /* PERF_SAMPLE_BRANCH_COUNTERS */
	uint32_t cycles;
	uint8_t mispredicted, predicted, in_transaction, aborted;
	uint16_t type, new_type, speculation, privilege; /* as in struct perf_branch_entry */
};

/*
 * One value of PERF_SAMPLE_READ. A sample of a group comes once, with all its counters. To weigh it as `sonde
 * report` does, add each counter's `period` to that counter's event.
 */
struct sonde_counter {
	size_t size;
	const struct sonde_event *event;
	uint64_t id, value, lost;
	uint64_t period; /* its increase since the last sample that showed it */
};

struct sonde_registers {
	size_t size;
	uint64_t abi; /* PERF_SAMPLE_REGS_ABI_32 or _64 */
	uint64_t mask; /* perf's register numbers; the arrays have an entry for each set bit, lowest first */
	size_t count;
	const uint64_t *values;
	const char *const *names; /* such as "ax"; an entry is NULL for an unknown register */
};

/*
 * `period` is the event's own where it was not recorded. `stack` always has a frame, and later versions may
 * add reasons to `stack_end`. `raw` and `data_source` are as recorded.
 */
struct sonde_sample {
	size_t size;
	const struct sonde_event *event;
	const char *comm;
	int32_t pid, tid, cpu;
	uint32_t mode; /* PERF_RECORD_MISC_KERNEL, _USER and so on */
	uint64_t time, ip, period, id, stream_id;

	const struct sonde_frame *frame; /* the function that holds `ip`; never NULL, and not inlined */
	const struct sonde_frame *const *stack; /* innermost first; if none was recorded, what is at `ip` */
	size_t depth;
	const char *stack_end; /* why the stack is known to end early, such as "copy-too-small"; or NULL */

	uint64_t addr, phys_addr;
	const struct sonde_mapping *data_mapping; /* what held `addr` */
	uint64_t data_source, transaction, cgroup, data_page_size, code_page_size;
	uint64_t weight, weight2, weight3;

	const struct sonde_counter *const *counters;
	size_t counter_count;
	uint64_t time_enabled, time_running;

	const struct sonde_branch *const *branches; /* latest first */
	size_t branch_count;
	uint64_t branch_hardware_index;

	const struct sonde_registers *user_registers, *interrupt_registers;
	const void *raw, *user_stack, *aux;
	size_t raw_size, user_stack_size, aux_size;
};

struct sonde_record {
	size_t size;
	uint32_t type, misc; /* PERF_RECORD_ values */
	const void *bytes; /* from its perf_event_header on, in the recording's byte order; maybe unaligned */
	size_t length;
	uint64_t offset; /* in its file; if it was compressed, that of a compressed record at or before it */
	uint64_t time; /* 0 if it has none */
	const struct sonde_event *event; /* NULL for a record that a tool wrote */
	const struct sonde_sample *sample; /* NULL for other records, and with SONDE_RAW */
};

/*
 * The next record in order of time, or with SONDE_RAW in that of the file, where a compressed record is
 * followed by those inside it; NULL at the end. The call waits for a pipe's writer. After an error the
 * recording gives no more records. To start again, open it again.
 */
SONDE_API struct sonde_error *sonde_next_record(struct sonde_recording *recording,
						const struct sonde_record **record);

/* Like sonde_next_record(), but skips the records that are not samples. */
SONDE_API struct sonde_error *sonde_next_sample(struct sonde_recording *recording,
						const struct sonde_sample **sample);

#ifdef __cplusplus
}
#endif

#endif
