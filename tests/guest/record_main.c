/* `sonde record` as a program of its own, for guests. */
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/record.h"
#include "format/deflater.h"

/* No zstd for other processors is at hand, so these take the place of format/deflater.c. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

static struct error *no_zstd(void)
{
	return error_new(ERROR_UNAVAILABLE, "this build has no zstd");
}

struct error *deflater_create(int level, struct deflater **deflater)
{
	return no_zstd();
}

struct error *deflater_take(struct deflater *deflater, const void *records, size_t size, struct buffer *out)
{
	return no_zstd();
}

struct error *deflater_flush(struct deflater *deflater, struct buffer *out)
{
	return no_zstd();
}

void deflater_destroy(struct deflater *deflater)
{
}

int main(int count, char **arguments)
{
	CLEANUP(free_pointer) void *settings = calloc(1, record_command.settings_size);
	struct operands operands = { 0 };
	bool wants_help = false;
	int status = 0;

	if (!settings || count < 1)
		return 1;

	struct error *error = options_parse(&record_command, arguments + 1, settings, &operands, &wants_help);

	if (!error)
		error = record_command.run(settings, &operands, &status);
	if (error)
		console_error(error);
	return error ? 1 : status;
}
