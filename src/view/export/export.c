#include "view/export/export.h"

#include <libdeflate.h>

enum {
	FASTEST_LEVEL = 1
};

static void compressor_free(struct libdeflate_compressor **compressor)
{
	libdeflate_free_compressor(*compressor);
}

struct error *export_gzip(const struct buffer *plain, struct buffer *out)
{
	CLEANUP(compressor_free)
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(FASTEST_LEVEL);

	TRY_ALLOC(compressor && !plain->failed);

	size_t max = libdeflate_gzip_compress_bound(compressor, plain->size);
	char *destination = buffer_reserve(out, max);

	TRY_ALLOC(destination);
	out->size += libdeflate_gzip_compress(compressor, plain->bytes, plain->size, destination, max);
	return NULL;
}

void amount_print(struct buffer *out, const struct event *event, double amount)
{
	static const char *const suffixes[][4] = { [UNIT_EVENTS] = { "", " k", " M", " G" },
						   [UNIT_NANOSECONDS] = { " ns", " µs", " ms", " s" },
						   [UNIT_BYTES] = { " B", " kB", " MB", " GB" } };
	size_t unit = 0;

	for (; amount >= 999.5 && unit + 1 < ARRAY_SIZE(*suffixes); unit++)
		amount /= 1000;
	buffer_printf(out, "%.*f%s",
		      !unit || amount >= 99.95 ? 0
		      : amount >= 9.995	       ? 1
					       : 2,
		      amount, amount > 0 ? suffixes[event->unit][unit] : "");
}
