#include "view/amount.h"

void amount_print(struct buffer *out, enum unit unit, double amount)
{
	static const char *const suffixes[][4] = { [UNIT_EVENTS] = { "", " k", " M", " G" },
						   [UNIT_NANOSECONDS] = { " ns", " µs", " ms", " s" },
						   [UNIT_BYTES] = { " B", " kB", " MB", " GB" } };
	size_t step = 0;

	for (; amount >= 999.5 && step + 1 < ARRAY_SIZE(*suffixes); step++)
		amount /= 1000;
	buffer_printf(out, "%.*f%s",
		      !step || amount >= 99.95 ? 0
		      : amount >= 9.995	       ? 1
					       : 2,
		      amount, amount > 0 ? suffixes[unit][step] : "");
}
