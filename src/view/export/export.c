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
