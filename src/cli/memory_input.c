#include "cli/memory_input.h"

#include <unistd.h>

#include "base/privilege.h"
#include "base/text.h"
#include "cli/terminal/console.h"
#include "cli/terminal/pager.h"
#include "record/events/memory.h"

enum {
	LDLAT_DEFAULT = 30,
	LDLAT_MAX = 65535
};

#define AT(member) offsetof(struct memory_settings, member)

const struct option_spec memory_options[] = {
	{ 0, "source", OPTION_TEXT, AT(source), "SOURCE",
	  "Where addresses come from: hardware, watchpoint, decoded or faults. Default: the first that is "
	  "available." },
	{ 0, "ldlat", OPTION_NUMBER, AT(ldlat), "CYCLES",
	  "With Intel's sampling: record only loads that take this long. Default: 30." },
	{ 0, "stdio", OPTION_IGNORED, 0, NULL, "Print text, as is always done." },
	{ 'q', "quiet", OPTION_FLAG, AT(quiet), NULL, "Print no warnings." },
	{ 0 },
};

static struct error *parse_source(const char *text, enum access_source *source)
{
	for (*source = 0; *source < SOURCE_ANY; ++*source)
		if (text && !strcmp(text, access_source_name(*source)))
			return NULL;
	if (!text || !strcmp(text, "auto"))
		return NULL;
	return error_with_cure(error_new(ERROR_USAGE, "unknown source '%s'", text),
			       "--source takes hardware, watchpoint, decoded or faults");
}

struct error *memory_choose_events(const struct memory_settings *settings, enum access_source source,
				   struct buffer *events, struct record_request *request)
{
	bool may_name_event = settings->input.event || settings->input.record_flags;
	const char *operations = settings->operations ?: "load,store";

	if (settings->ldlat.given && settings->ldlat.value - 1 >= LDLAT_MAX)
		return error_new(ERROR_USAGE, "--ldlat takes a number of cycles from 1 to %d", LDLAT_MAX);
	if (!text_is_any(operations, "load", "store", "load,store", "store,load"))
		return error_new(ERROR_USAGE, "--type takes load, store or load,store, not '%s'", operations);
	if (source == SOURCE_WATCHPOINT && !may_name_event)
		return error_with_cure(
			error_new(ERROR_USAGE, "--source watchpoint needs an address to watch"),
			"add --event mem:ADDRESS/8:rw");
	if (source == SOURCE_HARDWARE || source == SOURCE_ANY)
		TRY(memory_events_choose(
			(struct memory_wishes){ settings->ldlat.given ? settings->ldlat.value : LDLAT_DEFAULT,
						strstr(operations, "load"), strstr(operations, "store") },
			events));
	if (source == SOURCE_HARDWARE && !events->size && !may_name_event)
		return error_with_cure(error_new(ERROR_UNAVAILABLE,
						 "this machine offers no sampling of loads and stores, "
						 "as is usual in a virtual one"),
				       "leave out --source to decode timer samples");
	if (!strchr(operations, ',') && !strstr(buffer_text(events), "mem-"))
		console_say("only Intel's sampling can leave out loads or stores, so both are recorded; "
			    "`--where access=%s` chooses later",
			    strcmp(operations, "load") != 0 ? "write" : "read");
	if (source == SOURCE_FAULTS || (!events->size && !access_is_decodable(arch_native())))
		buffer_string(events, settings->input.frequency
					      ? "minor-faults,major-faults"
					      : "minor-faults/period=1/,major-faults/period=1/");
	else if (source == SOURCE_ANY && events->size)
		request->fallback_event = MEMORY_TIMER_EVENT;
	request->memory_event = events->size ? buffer_text(events) : MEMORY_TIMER_EVENT;
	TRY_ALLOC(!events->failed);
	return NULL;
}

static struct error *prepare(const struct memory_settings *settings, const struct operands *operands,
			     enum access_source source, struct memory_session *session)
{
	CLEANUP(buffer_free) struct buffer events = { 0 };
	bool records = input_records(&settings->input, operands);

	if (!records && settings->ldlat.given)
		return error_with_cure(
			error_new(ERROR_USAGE, "--ldlat says how to record, but there is no command"),
			"add `-- COMMAND` or -p PID, or leave it out to read a recording");
	if (records)
		TRY(memory_choose_events(settings, source, &events, &session->session.request));
	return input_prepare(&settings->input, operands, session->format, &session->session);
}

struct error *memory_session_open(const struct memory_settings *settings, const struct operands *operands,
				  struct memory_session *session)
{
	const char *word = operands->words.count ? operands->words.items[0] : NULL;

	if (word && (!session->session.merges || !settings->input.path))
		return error_with_cure(error_new(ERROR_USAGE, "unexpected word '%s'", word),
				       "put a command after --, or name a recording with -i");
	session->session.request.without_stacks = !input_filters_frames(&settings->input);
	session->session.keeps_heap = true;
	TRY(parse_source(settings->source, &session->source));
	TRY(prepare(settings, operands, session->source, session));
	return input_open(&settings->input, &session->session);
}

void memory_session_want_physical(struct memory_session *session, const struct access_summary *summary,
				  const char *path, const char *consequence)
{
	const struct engine *engine = session->session.engine;
	struct notes *notes = input_notes(&session->session);

	if (summary->has_physical || !summary->count)
		return;
	if (engine && engine_records_itself(engine))
		notes_add(notes, "the recording has no physical addresses, so %s; %s", consequence,
			  privilege_cure(PRIVILEGE_ADMIN));
	else
		notes_add(notes,
			  "%s has no physical addresses, so %s; record as root with `sonde record "
			  "-e " MEMORY_TIMER_EVENT " -d -I --phys-data`",
			  path, consequence);
}

struct error *memory_session_finish(const struct memory_settings *settings, struct memory_session *session)
{
	TRY(input_keep(&session->session));

	struct pager pager = session->format == FORMAT_TEXT ? pager_start() : (struct pager){ STDOUT_FILENO };
	struct error *error = buffer_flush(&session->out, pager.fd);

	pager_finish(&pager);
	return input_finish(&session->session, settings->quiet, error);
}

void memory_session_free(struct memory_session *session)
{
	buffer_free(&session->out);
	session_free(&session->session);
}
