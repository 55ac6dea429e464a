#include "analysis/memory/access_sources.h"
#include "base/clock.h"

#include <inttypes.h>
#include <linux/hw_breakpoint.h>

enum {
	NOTABLE_PERCENT = 10
};

#define RECORD_COMMAND "sonde record -e cpu-clock:u -d -I -- COMMAND"

static enum access_source software_source(const struct event *event, bool decodable)
{
	switch (event->attr.config) {
	case PERF_COUNT_SW_CPU_CLOCK:
	case PERF_COUNT_SW_TASK_CLOCK:
		return decodable ? SOURCE_DECODED : SOURCE_ANY;
	case PERF_COUNT_SW_PAGE_FAULTS:
	case PERF_COUNT_SW_PAGE_FAULTS_MIN:
	case PERF_COUNT_SW_PAGE_FAULTS_MAJ:
		return event_samples(event, PERF_SAMPLE_ADDR) ? SOURCE_FAULTS : SOURCE_ANY;
	default:
		return SOURCE_ANY;
	}
}

enum access_source access_source_of(const struct event *event, enum arch arch)
{
	const struct perf_event_attr *attr = &event->attr;
	bool decodable = access_is_decodable(arch) &&
			 attr->sample_type & (PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_REGS_USER);

	if (attr->type == PERF_TYPE_SOFTWARE)
		return software_source(event, decodable);
	if (attr->type == PERF_TYPE_BREAKPOINT)
		return attr->bp_type & HW_BREAKPOINT_X ? SOURCE_ANY : SOURCE_WATCHPOINT;
	if (attr->type == PERF_TYPE_TRACEPOINT)
		return SOURCE_ANY;
	/*
	 * The registers of a precise event need not belong to its instruction. Arm's driver ignores
	 * precision.
	 */
	if (decodable && (!attr->precise_ip || arch == ARCH_AARCH64) && attr->type == PERF_TYPE_HARDWARE)
		return SOURCE_DECODED;
	return event_samples(event, PERF_SAMPLE_ADDR) ? SOURCE_HARDWARE : SOURCE_ANY;
}

const char *access_source_name(enum access_source source)
{
	static const char *const names[] = { "hardware", "watchpoint", "decoded", "faults" };

	return names[source];
}

static struct error *choose_source(const struct metadata *metadata, enum access_source wanted,
				   enum access_source *chosen)
{
	static const char *const commands[] = {
		"sonde mem --source hardware -- COMMAND", "sonde record -e mem:ADDRESS/8:rw -d -I -- COMMAND",
		RECORD_COMMAND, "sonde record -e minor-faults -c 1 -d -- COMMAND", RECORD_COMMAND
	};

	*chosen = SOURCE_ANY;
	vector_for_each(event, &metadata->events) {
		enum access_source source = access_source_of(*event, metadata->arch);

		if (wanted == SOURCE_ANY ? source < *chosen : source == wanted)
			*chosen = source;
	}
	if (*chosen != SOURCE_ANY)
		return NULL;
	if (wanted != SOURCE_ANY)
		return error_with_cure(error_new(ERROR_UNAVAILABLE, "%s has no samples for --source %s",
						 metadata->path, access_source_name(wanted)),
				       "leave out --source, or record with `%s`", commands[wanted]);
	if (!access_is_decodable(metadata->arch))
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE,
				  "%s has no data addresses, and only x86-64 and aarch64 code is decoded",
				  metadata->path),
			"record with `%s`, or with `%s`", commands[SOURCE_HARDWARE], commands[SOURCE_FAULTS]);
	return error_with_cure(error_new(ERROR_UNAVAILABLE,
					 "%s has neither data addresses nor the registers to work them out",
					 metadata->path),
			       "record with `" RECORD_COMMAND
			       "`, or add `-- COMMAND` here to record and analyse in one step");
}

static uint64_t longest_tick(const struct metadata *metadata)
{
	uint64_t longest = 0;

	vector_for_each(event, &metadata->events) {
		const struct perf_event_attr *attr = &(*event)->attr;

		if (access_source_of(*event, metadata->arch) != SOURCE_DECODED)
			continue;
		if (attr->freq ? !attr->sample_freq : attr->type != PERF_TYPE_SOFTWARE)
			return 0;
		longest = max_u64(longest, attr->freq ? SECOND / attr->sample_freq : attr->sample_period);
	}
	return longest;
}

struct error *access_source_choose(const struct metadata *metadata, enum access_source wanted,
				   struct access_summary *summary)
{
	*summary = (struct access_summary){ .event = NO_ID };
	TRY(choose_source(metadata, wanted, &summary->source));
	vector_for_each(event, &metadata->events) {
		summary->has_data_mappings |= (*event)->attr.mmap_data;
		if (access_source_of(*event, metadata->arch) != summary->source)
			continue;
		summary->event = min_u64(summary->event, event_merged(*event)->index);
		summary->has_periods |= !event_counts_cpu_time(*event);
	}
	summary->tick = summary->source == SOURCE_DECODED ? longest_tick(metadata) : 0;
	return NULL;
}

struct error *access_summary_judge(const struct access_summary *summary, struct engine *engine)
{
	const struct metadata *metadata = engine_metadata(engine);
	uint64_t no_code = summary->dropped[DOUBT_NO_CODE];
	bool has_registers = metadata_samples(metadata, PERF_SAMPLE_REGS_INTR) ||
			     metadata_samples(metadata, PERF_SAMPLE_REGS_USER);

	if (!summary->count && summary->dropped[DOUBT_NO_ADDRESS] + summary->dropped[DOUBT_NO_REGISTERS])
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE,
				  "no sample in %s has a data address, or the registers to work one out",
				  metadata->path),
			"%s",
			has_registers
				? "the samples are of the kernel or of 32-bit code, which are not decoded; "
				  "`sonde mem --source faults -- COMMAND` shows the first touch of each page"
				: "record with `" RECORD_COMMAND "`");
	if (summary->has_data_mappings && summary->unplaced &&
	    summary->unplaced * 100 >= summary->count * NOTABLE_PERCENT)
		notes_add(engine_notes(engine),
			  "%" PRIu64
			  " addresses (%.1f%%) lie in no recorded mapping, and show as " UNKNOWN_NAME
			  "; the kernel does not report memory that moves, as realloc's large blocks do. "
			  "%s",
			  summary->unplaced, 100.0 * (double)summary->unplaced / (double)summary->count,
			  timeline_was_followed(engine_timeline(engine))
				  ? "sonde looked for it, but finds only what stays in place for some 20 ms; "
				    "reserve the final size at once"
				  : "`sonde record -d` looks for it, and finds what stays for some 20 ms");
	if (!summary->has_data_mappings && summary->unplaced)
		notes_add(engine_notes(engine),
			  "%s lacks the mappings of data, so only global variables have names, and memory "
			  "that processes share is not recognised; record with -d",
			  metadata->path);
	if (no_code && no_code * 100 >= summary->samples * NOTABLE_PERCENT)
		notes_add(engine_notes(engine),
			  "%" PRIu64 " samples (%.1f%%) have no address because their instructions are not "
			  "known; native code needs its binary, and JIT code a jitdump",
			  no_code, 100.0 * (double)no_code / (double)summary->samples);
	return NULL;
}

struct error *access_summary_add(struct access_summary *sum, const struct access_summary *part,
				 const char *path)
{
	if (part->source != sum->source || part->has_periods != sum->has_periods)
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE,
				  "the addresses in %s are from another kind of event than those of the "
				  "first recording, so their shares do not add up",
				  path),
			"read it alone, or choose a --source that all the recordings have");
	sum->samples += part->samples;
	sum->count += part->count;
	for (size_t i = 0; i < DOUBT_COUNT; i++)
		sum->dropped[i] += part->dropped[i];
	for (size_t i = 0; i < TYPE_DOUBT_COUNT; i++)
		sum->types[i] += part->types[i];
	sum->in_structs += part->in_structs;
	if (part->most_undescribed > sum->most_undescribed) {
		sum->most_undescribed = part->most_undescribed;
		memcpy(sum->undescribed_object, part->undescribed_object, sizeof(sum->undescribed_object));
	}
	sum->has_origins |= part->has_origins;
	sum->on_heap += part->on_heap;
	sum->tracked += part->tracked;
	sum->unplaced += part->unplaced;
	sum->has_physical |= part->has_physical;
	sum->has_latency |= part->has_latency;
	sum->has_levels |= part->has_levels;
	for (size_t i = 0; i < OPERATION_COUNT; i++) {
		sum->counts[i] += part->counts[i];
		sum->periods[i] += part->periods[i];
	}
	return NULL;
}
