/* sonde doctor: what works on this machine, and how to enable the rest. */
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/options/input.h"
#include "cli/terminal/console.h"
#include "view/doctor.h"

struct settings {
	const char *format;
};

static const struct option_spec doctor_options[] = {
	{ 0, "format", OPTION_TEXT, offsetof(struct settings, format), "text|json", "Default: text." },
	{ 0 },
};

static struct error *run(void *parsed, const struct operands *operands, int *status)
{
	const struct settings *settings = parsed;
	CLEANUP(checks_free) checks all = { 0 };
	CLEANUP(buffer_free) struct buffer out = { 0 };
	enum output_format format;

	if (operands->command)
		return error_with_cure(error_new(ERROR_USAGE, "doctor runs no command"),
				       "to profile one, use `sonde report -- COMMAND`");
	TRY(input_parse_format(settings->format, TEXT_OR_JSON, &format));
	TRY(doctor_check_kernel(&all));
	TRY(doctor_check_software(&all));
	if (format == FORMAT_JSON)
		doctor_json_append(&out, &all);
	else
		doctor_text_append(&out, &all, console_has_colour());
	*status = all.count && all.items[0].state == CHECK_WORKS ? 0 : 1;
	return buffer_flush(&out, STDOUT_FILENO);
}

static const struct option_group groups[] = {
	{ "Doctor", doctor_options, 0 },
	{ 0 },
};

const struct command doctor_command = {
	.name = "doctor",
	.summary = "Show what works on this machine, and how to enable the rest",
	.about = "It tries each feature as the current user and changes nothing. For whatever fails it names "
		 "the cause and the setting or package that would help.",
	.manual = "install.md",
	.usage = "[OPTIONS]",
	.examples = "  sonde doctor                  check as this user; nothing is changed\n"
		    "  sonde doctor --format json    the same for a script\n",
	.groups = groups,
	.perf_only = "",
	.settings_size = sizeof(struct settings),
	.run = run,
};
