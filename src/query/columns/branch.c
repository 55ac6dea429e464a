#include "query/columns/branch.h"

static struct label_value read_mispredict(const struct label *label, const struct label_input *input)
{
	(void)label;
	return (struct label_value){ input->branch->mispredicted || input->branch->predicted,
				     input->branch->mispredicted };
}

static void format_mispredict(struct buffer *out, const struct cell *cell, const struct cell_style *style)
{
	(void)style;
	buffer_string(out, !cell->is_known ? "N/A" : cell->number ? "Y" : "N");
}

static struct label_value read_cycles(const struct label *label, const struct label_input *input)
{
	(void)label;
	return (struct label_value){ input->branch->cycles != 0, input->branch->cycles };
}

const struct column_requirement branch_requirement = { PERF_SAMPLE_BRANCH_STACK, "branch stacks",
						       "-b, on a CPU that keeps its last branches" };

const struct column branch_columns[] = {
	{ "mispredict", "Branch Mispredicted", COLUMN_BOOLEAN, .needs = NEEDS_BRANCHES, .rank = 7,
	  .label = { read_mispredict }, .format = format_mispredict },
	{ "cycles", "Basic Block Cycles", COLUMN_NUMBER, .needs = NEEDS_BRANCHES, .rank = 6,
	  .label = { read_cycles } },
	{ 0 },
};
