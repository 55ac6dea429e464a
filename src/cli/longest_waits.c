#include "cli/longest_waits.h"

#include <ctype.h>
#include <unistd.h>

#include "cli/terminal/pager.h"
#include "view/report/waits.h"

enum {
	DEFAULT_COUNT = 10
};

struct error *longest_waits_prepare(const char *text, const struct input_settings *settings,
				    enum output_format format, struct session *session, size_t *count)
{
	char *end = NULL;

	*count = *text ? strtoul(text, &end, 10) : DEFAULT_COUNT;
	if (end && (!isdigit((unsigned char)*text) || *end || !*count))
		return error_new(ERROR_USAGE, "--waits takes the number of waits to list, not '%s'", text);
	if (format == FORMAT_CSV)
		return error_with_cure(
			error_new(ERROR_USAGE, "--waits lists stacks, which CSV has no place for"),
			"use --format json");
	if (settings->latency)
		return error_with_cure(
			error_new(ERROR_USAGE,
				  "--latency is about running threads, and --waits about blocked ones"),
			"leave out one of them");
	session->columns.needs |= NEEDS_WAKERS;
	return NULL;
}

static struct error *write_text(const struct session *session, const struct longest_waits *longest,
				bool quiet, bool full_names)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };
	CLEANUP(pager_finish) struct pager pager = pager_start();

	critical_path_print_heading(&out, quiet ? NULL : session->engine);
	return waits_text_write(longest, quiet, full_names, &out, pager.fd);
}

struct error *longest_waits_report(const struct input_settings *settings, struct session *session,
				   enum output_format format, size_t count, bool quiet)
{
	CLEANUP(profile_free) struct profile profile = { 0 };
	CLEANUP(admitted_free) struct admitted admitted = { 0 };
	CLEANUP(longest_waits_free) struct longest_waits longest = { 0 };
	struct column_list columns = longest_waits_columns();

	if (!session->engine)
		return error_with_cure(error_new(ERROR_USAGE, "--waits is about one recording"),
				       "give a single -i");
	TRY(input_collect(settings, session, &columns,
			  (struct collect_options){ .stacks = true, .threads = true, .inlines = true },
			  &profile));
	TRY(input_keep(session));
	TRY(admitted_build(&admitted, &profile, &session->where, &(struct column_list){ 0 }));
	TRY(longest_waits_find(&longest, &admitted, count));
	if (!longest.waits.count)
		notes_add(input_notes(session), "%s has no wait to list", profile.dictionary->info.path);
	return input_finish(session, quiet,
			    format == FORMAT_JSON
				    ? waits_json_write(&longest, STDOUT_FILENO)
				    : write_text(session, &longest, quiet, settings->full_names));
}
