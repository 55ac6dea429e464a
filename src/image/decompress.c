#include "image/decompress.h"

#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/buffer.h"
#include "base/cursor.h"

enum {
	MAX_RATIO = 1032, /* the most that deflate can do */
	ALWAYS_REASONABLE = 16 << 20, /* zstd can do more */
	XZ_MEMORY_LIMIT = 128 << 20,
	XZ_MAX_RESULT_SIZE = 512 << 20,
	XZ_STEP = 64 << 10
};

static struct error *inflate_whole(bool is_gzip, const void *input, size_t input_size, void *output,
				   size_t size, bool *good)
{
	struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();

	TRY_ALLOC(state);
	*good = (is_gzip ? libdeflate_gzip_decompress : libdeflate_zlib_decompress)(
			state, input, input_size, output, size, NULL) == LIBDEFLATE_SUCCESS;
	libdeflate_free_decompressor(state);
	return NULL;
}

static struct error *unzstd_whole(const void *input, size_t input_size, void *output, size_t size, bool *good)
{
	size_t result = ZSTD_decompress(output, size, input, input_size);

	TRY_ALLOC(ZSTD_getErrorCode(result) != ZSTD_error_memory_allocation);
	*good = result == size;
	return NULL;
}

struct error *decompress_sized(enum compression method, const void *input, size_t input_size, uint64_t size,
			       uint8_t **result)
{
	*result = NULL;
	if (!size || (size > ALWAYS_REASONABLE && size / MAX_RATIO > input_size) || size > UINT32_MAX)
		return NULL;

	uint8_t *output = malloc(size);
	struct error *error = NULL;
	bool good = false;

	TRY_ALLOC(output);
	if (method == COMPRESSION_ZLIB || method == COMPRESSION_GZIP)
		error = inflate_whole(method == COMPRESSION_GZIP, input, input_size, output, size, &good);
	else if (method == COMPRESSION_ZSTD)
		error = unzstd_whole(input, input_size, output, size, &good);
	if (good)
		*result = output;
	else
		free(output);
	return error;
}

struct error *decompress_xz(const void *input, size_t input_size, uint8_t **result, size_t *size)
{
	lzma_stream stream = LZMA_STREAM_INIT;
	struct buffer output = { 0 };
	lzma_ret status = lzma_stream_decoder(&stream, XZ_MEMORY_LIMIT, 0);

	stream.next_in = input;
	stream.avail_in = input_size;
	while (status == LZMA_OK && output.size < min_u64(XZ_MAX_RESULT_SIZE, input_size * MAX_RATIO)) {
		stream.next_out = (uint8_t *)buffer_reserve(&output, XZ_STEP);
		stream.avail_out = XZ_STEP;
		status = stream.next_out ? lzma_code(&stream, LZMA_FINISH) : LZMA_MEM_ERROR;
		output.size += XZ_STEP - stream.avail_out;
	}
	lzma_end(&stream);
	if (status != LZMA_STREAM_END)
		buffer_free(&output);
	*result = (uint8_t *)output.bytes;
	*size = output.size;
	return status == LZMA_MEM_ERROR ? error_no_memory() : NULL;
}

/* zstd states the size only if it read a file, and not a pipe. */
static struct error *decompress_zstd(const void *input, size_t input_size, uint8_t **result, size_t *size)
{
	ZSTD_DStream *stream = ZSTD_createDStream();
	ZSTD_inBuffer in = { input, input_size };
	struct buffer output = { 0 };
	size_t wanted = 1;

	TRY_ALLOC(stream);
	while (wanted && output.size < min_u64(XZ_MAX_RESULT_SIZE, input_size * MAX_RATIO)) {
		ZSTD_outBuffer out = { buffer_reserve(&output, XZ_STEP), XZ_STEP };

		if (!out.dst || ZSTD_isError(wanted = ZSTD_decompressStream(stream, &out, &in)) ||
		    (!out.pos && in.pos == in.size))
			break;
		output.size += out.pos;
	}
	ZSTD_freeDStream(stream);

	bool failed = output.failed || ZSTD_getErrorCode(wanted) == ZSTD_error_memory_allocation;

	if (wanted)
		buffer_free(&output);
	*result = (uint8_t *)output.bytes;
	*size = output.size;
	return failed ? error_no_memory() : NULL;
}

struct error *decompress_file(const uint8_t *input, size_t input_size, uint8_t **result, size_t *size)
{
	const bool swapped = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;

	if (input_size >= 4 && load_u32(input, swapped) == ZSTD_MAGICNUMBER)
		return decompress_zstd(input, input_size, result, size);
	if (input_size < 4 || load_u16(input, !swapped) != COMPRESSION_GZIP)
		return decompress_xz(input, input_size, result, size);
	*size = load_u32(input + input_size - 4, swapped);
	return decompress_sized(COMPRESSION_GZIP, input, input_size, *size, result);
}
