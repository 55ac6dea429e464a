/* `sonde record` as a program of its own, for guests. */
#include "cli/commands/commands.h"
#include "cli/commands/record.h"
#include "cli/terminal/console.h"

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
