#include "profile/data.h"

#include <inttypes.h>

#include "arch/access.h"
#include "base/text.h"

const char *area_kind_name(enum area_kind kind)
{
	static const char *const names[] = { "global", "thread-local", "heap",	 "anonymous",
					     "stack",  "file",	       "kernel", "unknown" };

	return names[kind];
}

const char *area_short_name(const struct data_area *area)
{
	return area->is_nameless	   ? "[shared anon]"
	       : area->kind == AREA_GLOBAL ? path_last_part(area->name)
					   : area->name;
}

void area_append(struct buffer *out, const struct data_area *area)
{
	buffer_string(out, area_short_name(area));
	if (area->kind == AREA_ANONYMOUS)
		buffer_printf(out, area->origin ? " heap or mmap at 0x%" PRIx64 : " heap or mmap",
			      area->origin);
	if (area->tid >= 0)
		buffer_printf(out, " of thread %d", area->tid);
	else if (area->pid >= 0)
		buffer_printf(out, " of process %d", area->pid);
}

const char *access_kind_word(uint8_t flags)
{
	static const char *const words[] = { "access", "read", "write", "read+write" };

	return flags & ACCESS_ATOMIC ? "atomic" : words[flags & (ACCESS_READ | ACCESS_WRITE)];
}

void access_figures_add(struct access_figures *sum, const struct access_figures *more)
{
	if (!sum->samples) {
		*sum = *more;
		return;
	}
	if (more->first->type_id && more->first->field && !sum->first->field)
		sum->first = more->first;
	else if (more->first->type_id && more->first->field)
		sum->has_several_fields |= strcmp(sum->first->field, more->first->field) != 0;
	sum->has_several_fields |= more->has_several_fields;

	const struct allocation *allocation = sum->first->area->allocation;
	uint32_t depth = allocations_common_depth(
		allocation, more->first->area->allocation,
		min_u64(access_figures_allocation_depth(sum), access_figures_allocation_depth(more)));

	sum->other_callers = allocation ? allocation->depth - depth : 0;
	sum->samples += more->samples;
	sum->reads += more->reads;
	sum->writes += more->writes;
	sum->first_offset = min_u64(sum->first_offset, more->first_offset);
	sum->last_offset = max_u64(sum->last_offset, more->last_offset);
	for (size_t i = 0; i < OPERATION_COUNT; i++)
		sum->costs[i] += more->costs[i];
	latency_merge(&sum->latency, more->latency);
}
