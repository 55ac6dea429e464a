#include "query/columns/figure.h"

enum {
	SHARE_WIDTH = 8,
	COUNT_WIDTH = 12
};

/* A figure's `data` is the offset of its number in struct row. */
#define FIGURE(member)                             \
	.is_figure = true, .data = &(const size_t) \
	{                                          \
		offsetof(struct row, member)       \
	}

const struct column figure_columns[] = {
	{ "overhead", "Overhead", COLUMN_SHARE, .width = SHARE_WIDTH, FIGURE(self.period) },
	{ "overhead_children", "Children", COLUMN_SHARE, .width = SHARE_WIDTH, FIGURE(total.period) },
	{ "sample", "Samples", COLUMN_NUMBER, "samples", .width = COUNT_WIDTH, FIGURE(self.samples) },
	{ "period", "Period", COLUMN_NUMBER, .width = COUNT_WIDTH, FIGURE(self.period) },
	{ "overhead_sys", "sys", COLUMN_SHARE, .width = SHARE_WIDTH, FIGURE(kernel_period) },
	{ "overhead_us", "usr", COLUMN_SHARE, .width = SHARE_WIDTH, FIGURE(user_period) },
	{ 0 },
};

const struct column latency_columns[] = {
	{ "latency", "Latency", COLUMN_SHARE, .width = SHARE_WIDTH, FIGURE(self.period) },
	{ "overhead", "Overhead", COLUMN_SHARE, .width = SHARE_WIDTH, FIGURE(plain_self) },
	{ "period", "Period", COLUMN_NUMBER, .width = COUNT_WIDTH, FIGURE(plain_self) },
	{ "latency_period", "Latency Period", COLUMN_NUMBER, .width = sizeof("Latency Period") - 1,
	  FIGURE(self.period) },
	{ 0 },
};

static size_t offset_of(const struct column *column)
{
	return *(const size_t *)column->data;
}

struct cell figure_cell(const struct column *column, const struct row *row, uint64_t whole)
{
	return (struct cell){ .number = *(const uint64_t *)((const char *)row + offset_of(column)),
			      whole,
			      true };
}

bool figures_need_modes(const struct column_list *columns)
{
	for (size_t i = 0; i < columns->count; i++)
		if (columns->items[i]->is_figure &&
		    (offset_of(columns->items[i]) == offsetof(struct row, kernel_period) ||
		     offset_of(columns->items[i]) == offsetof(struct row, user_period)))
			return true;
	return false;
}
