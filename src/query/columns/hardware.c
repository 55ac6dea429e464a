#include "query/columns/hardware.h"

#include "query/columns/memory.h"

/* The section has two lists of strings, and then, unless it is old, a core and a socket for each CPU. */
static struct label_value socket_of(const struct metadata *metadata, uint32_t cpu)
{
	struct cursor section = metadata_feature(metadata, FEATURE_CPU_TOPOLOGY);

	for (int list = 0; list < 2; list++)
		for (uint32_t count = cursor_u32(&section); count && !section.overrun; count--)
			cursor_array(&section, cursor_u32(&section), 1);
	cursor_array(&section, 2ULL * cpu + 1, sizeof(uint32_t));

	int32_t socket = (int32_t)cursor_u32(&section);

	return section.overrun || cpu >= metadata->cpus_available || socket < 0 ? (struct label_value){ 0 }
										: label_number(socket);
}

static struct label_value read_socket(const struct label *label, const struct label_input *input)
{
	(void)label;
	return socket_of(input->metadata, input->sample->cpu);
}

static struct error *check_socket(const struct label *label, const struct metadata *metadata,
				  const struct tracepoints *tracepoints)
{
	(void)label;
	(void)tracepoints;
	if (socket_of(metadata, 0).is_known)
		return NULL;
	return error_with_cure(
		error_new(ERROR_UNAVAILABLE, "%s does not say which socket a CPU is in", metadata->path),
		"use the key cpu, or record with a current perf, which saves that");
}

static struct label_value read_code_page_size(const struct label *label, const struct label_input *input)
{
	(void)label;
	return (struct label_value){ input->sample->code_page_size != 0, input->sample->code_page_size };
}

static struct label_value read_instruction_latency(const struct label *label, const struct label_input *input)
{
	(void)label;
	return (struct label_value){ event_samples(input->sample->event, PERF_SAMPLE_WEIGHT_STRUCT),
				     input->sample->weight2 };
}

static struct label_value read_stage_latency(const struct label *label, const struct label_input *input)
{
	(void)label;
	return (struct label_value){ event_samples(input->sample->event, PERF_SAMPLE_WEIGHT_STRUCT),
				     input->sample->weight3 };
}

static struct label_value read_in_transaction(const struct label *label, const struct label_input *input)
{
	(void)label;
	return label_number(input->branch->in_transaction);
}

static struct label_value read_aborted(const struct label *label, const struct label_input *input)
{
	(void)label;
	return label_number(input->branch->aborted);
}

static void format_in_transaction(struct buffer *out, const struct cell *cell, const struct cell_style *style)
{
	(void)style;
	buffer_char(out, cell->number ? 'T' : '.');
}

static void format_aborted(struct buffer *out, const struct cell *cell, const struct cell_style *style)
{
	(void)style;
	buffer_char(out, cell->number ? 'A' : '.');
}

#define NEEDS_LATENCIES .requirement = { PERF_SAMPLE_WEIGHT_STRUCT, "latencies of instructions", "-W" }

const struct column hardware_columns[] = {
	{ "socket", "Socket", COLUMN_NUMBER,
	  .requirement = { PERF_SAMPLE_CPU, "CPU numbers to find sockets by", "--sample-cpu" },
	  .label = { read_socket, check_socket }, .needs_whole_name = true },
	{ "code_page_size", "Code Page Size", COLUMN_NUMBER,
	  .requirement = { PERF_SAMPLE_CODE_PAGE_SIZE, "page sizes of code", "--code-page-size" },
	  .label = { read_code_page_size }, .format = page_size_format, .needs_whole_name = true },
	{ "ins_lat", "Instruction Latency", COLUMN_NUMBER, "local_ins_lat", NEEDS_LATENCIES,
	  .label = { read_instruction_latency }, .needs_whole_name = true },
	{ "retire_lat", "Retire Latency", COLUMN_NUMBER, "local_p_stage_cyc", NEEDS_LATENCIES,
	  .label = { read_stage_latency }, .needs_whole_name = true },
	{ "in_tx", "Branch in transaction", COLUMN_BOOLEAN, .needs = NEEDS_BRANCHES,
	  .label = { read_in_transaction }, .format = format_in_transaction, .needs_whole_name = true },
	{ "abort", "Transaction abort", COLUMN_BOOLEAN, .needs = NEEDS_BRANCHES, .label = { read_aborted },
	  .format = format_aborted, .needs_whole_name = true },
	{ 0 },
};
