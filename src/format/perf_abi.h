/*
 * The numbers and layouts of perf.data that <linux/perf_event.h> lacks, because they belong to perf's tools
 * or to kernels newer than the headers.
 *
 *	file:  header | attrs and their ids | records | an (offset, size) for each feature | features
 *	pipe:  magic, 16 | records, among them the attrs and features
 */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#define PERF_MAGIC 0x32454c4946524550ULL /* "PERFILE2", which shows the writer's byte order */
#define PERF_OLD_MAGIC "PERFFILE" /* which does not */
#define TRACING_DATA_MAGIC "\027\010Dtracing"

enum {
	PERF_PIPE_HEADER_SIZE = 16,
	PERF_FEATURE_BITS = 256,
	PERF_MAX_RECORD_SIZE = UINT16_MAX
};

struct perf_file_section {
	uint64_t offset;
	uint64_t size;
};

struct perf_file_header {
	uint64_t magic;
	uint64_t size;
	uint64_t attr_size; /* of one attr and the perf_file_section of its ids */
	struct perf_file_section attrs;
	struct perf_file_section data;
	struct perf_file_section event_types;
	uint64_t features[PERF_FEATURE_BITS / 64];
};

/* Record types, after those of enum perf_event_type. */
enum {
	RECORD_CALLCHAIN_DEFERRED = 22,
	RECORD_FIRST_USER_TYPE = 64, /* from here on they come from tools, and end in no sample_id */
	RECORD_HEADER_ATTR = 64,
	RECORD_HEADER_EVENT_TYPE = 65,
	RECORD_HEADER_TRACING_DATA = 66,
	RECORD_HEADER_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_ID_INDEX = 69,
	RECORD_AUXTRACE_INFO = 70,
	RECORD_AUXTRACE = 71,
	RECORD_AUXTRACE_ERROR = 72,
	RECORD_THREAD_MAP = 73,
	RECORD_CPU_MAP = 74,
	RECORD_STAT_CONFIG = 75,
	RECORD_STAT = 76,
	RECORD_STAT_ROUND = 77,
	RECORD_EVENT_UPDATE = 78,
	RECORD_TIME_CONV = 79,
	RECORD_HEADER_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_FINISHED_INIT = 82,
	RECORD_COMPRESSED2 = 83,
	RECORD_BPF_METADATA = 84,
};

/* What a RECORD_EVENT_UPDATE is about. */
enum {
	EVENT_UPDATE_NAME = 2
};

enum perf_feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID,
	FEATURE_HOSTNAME,
	FEATURE_OSRELEASE,
	FEATURE_VERSION,
	FEATURE_ARCH,
	FEATURE_NRCPUS,
	FEATURE_CPUDESC,
	FEATURE_CPUID,
	FEATURE_TOTAL_MEM,
	FEATURE_CMDLINE,
	FEATURE_EVENT_DESC,
	FEATURE_CPU_TOPOLOGY,
	FEATURE_NUMA_TOPOLOGY,
	FEATURE_BRANCH_STACK,
	FEATURE_PMU_MAPPINGS,
	FEATURE_GROUP_DESC,
	FEATURE_AUXTRACE,
	FEATURE_STAT,
	FEATURE_CACHE,
	FEATURE_SAMPLE_TIME,
	FEATURE_MEM_TOPOLOGY,
	FEATURE_CLOCKID,
	FEATURE_DIR_FORMAT,
	FEATURE_BPF_PROG_INFO,
	FEATURE_BPF_BTF,
	FEATURE_COMPRESSED,
	FEATURE_CPU_PMU_CAPS,
	FEATURE_CLOCK_DATA,
	FEATURE_HYBRID_TOPOLOGY,
	FEATURE_PMU_CAPS,
	FEATURE_CPU_DOMAIN_INFO, /* perf 6 knows those before this one */
	FEATURE_E_MACHINE,
	FEATURE_CLN_SIZE,
	FEATURE_KNOWN_END,
	FEATURE_SIMPLEPERF_META_INFO = 129,
	/* Copies of chunk records, which a reader of a compressed stream would otherwise meet too late. */
	FEATURE_SONDE_CHUNKS = 211,
};

/* In a build-id record's `misc`: byte 20 of the id field holds the id's size. */
#define RECORD_MISC_BUILD_ID_SIZE (1 << 15)

/* In a callchain: the next entry is a cookie, and the user stack comes in a RECORD_CALLCHAIN_DEFERRED. */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

/* Whether every CPU knows the event by this number. The upper half of its config may name a PMU. */
static inline bool attr_is_generic(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

/* Whether some hardware counts it, and not the kernel. */
static inline bool attr_needs_pmu(const struct perf_event_attr *attr)
{
	return attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT &&
	       attr->type != PERF_TYPE_BREAKPOINT;
}

#define FORMAT_LOST (1U << 4)
#define SAMPLE_BRANCH_COUNTERS (1U << 19)

/* The path in the kernel's own mmap and build-id records. The mmap record adds the name of a symbol. */
#define KERNEL_PATH "[kernel.kallsyms]"
