#include "cli/export_panels.h"

#include "engine/cures.h"
#include "engine/findings.h"
#include "record/events/memory.h"
#include "view/memory/sharing.h"
#include "view/values/json.h"

#define MIN_HOT_PERCENT 1.0

/* By samples, and then by place, since the ids of frames depend on the threads' timing. */
static const struct frame *hottest_user_frame(const struct engine *engine)
{
	const struct frame *hottest = NULL;

	vector_for_each(entry, &engine_dictionary(engine)->frames) {
		const struct frame *frame = *entry;

		if (frame->samples && frame->key.object && frame->kind != CODE_KERNEL &&
		    (!hottest || frame->samples > hottest->samples ||
		     (frame->samples == hottest->samples && frame->key.offset < hottest->key.offset)))
			hottest = frame;
	}
	return hottest;
}

static struct error *append_parameters_cure(const struct engine *engine, const struct frame *frame,
					    struct buffer *cure)
{
	enum language language;

	buffer_printf(cure, "the hottest code is in %s: ", frame_object_name(frame));
	if (frame->kind == CODE_JIT) {
		buffer_string(cure, "JIT code has no DWARF, so leave out --values");
		return NULL;
	}
	if (frame->unnamed >= UNNAMED_BINARY_MISSING && frame->unnamed <= UNNAMED_BINARY_UNREADABLE)
		return findings_explain(engine, &(struct unnamed_group){ frame }, cure);
	TRY(frame_language(engine, frame, &language));
	buffer_printf(cure,
		      "if its functions take parameters, install its debug symbols, or build it %s and "
		      "record again",
		      language_add_debug_info(language));
	return NULL;
}

static struct error *explain_no_parameters(const struct engine *engine)
{
	CLEANUP(buffer_free) struct buffer cure = { 0 };
	const struct frame *frame = hottest_user_frame(engine);

	if (frame)
		TRY(append_parameters_cure(engine, frame, &cure));
	return error_with_cure(
		error_new(ERROR_UNAVAILABLE, "no sampled function has parameters that DWARF describes"), "%s",
		frame ? buffer_text(&cure) : "there are no samples in user space; record a longer run");
}

static struct error *write_values(struct engine *engine, const struct input_settings *settings,
				  struct buffer *out)
{
	CLEANUP(values_free) struct values values = { 0 };
	struct filter everything = { 0 };
	struct values_options options = { &everything, .no_inlines = settings->inlines == CHOICE_NO };
	bool has_parameters = false;

	TRY(values_collect(engine, &options, &values));
	vector_for_each(function, &values.functions)
		has_parameters |= (*function)->parameter_count > 0;
	if (!has_parameters)
		return explain_no_parameters(engine);
	values_json_append(out, &values, values.source == SOURCE_BREAKPOINT ? 0 : MIN_HOT_PERCENT);
	return NULL;
}

static struct error *write_sharing(struct engine *engine, const struct input_settings *settings,
				   struct buffer *out)
{
	CLEANUP(accesses_free) struct accesses accesses = { 0 };
	CLEANUP(sharing_free) struct sharing sharing = { 0 };

	(void)settings;
	TRY(accesses_collect(engine, SOURCE_ANY, &accesses));
	TRY(sharing_find(&accesses, &(struct sharing_options){ 0 }, &sharing));
	if (sharing.lines.count)
		sharing_json_append(out, &accesses, &sharing);
	return NULL;
}

struct panel {
	const char *flag;
	enum choice choice;
	bool is_likely; /* the recording seems to have what it needs */
	struct error *(*write)(struct engine *engine, const struct input_settings *settings,
			       struct buffer *out);
	struct buffer *out;
};

static struct error *read_again(const struct panel *panel, const struct input_settings *settings,
				struct session *session)
{
	CLEANUP(session_free)
	struct session again = { .fd = session->fd, .merges_hybrid = true, .progress = session->progress };
	struct input_settings same = *settings;

	same.path = session->path;
	same.paths.count = same.attach.count = 0;
	same.duration = same.jit = same.event = same.frequency = same.record_flags = NULL;

	struct error *error = input_prepare(&same, &(struct operands){ 0 }, FORMAT_JSON, &again);

	error = error ? error : input_open(&same, &again);
	error = error ? error : panel->write(again.engine, settings, panel->out);
	if (!error && panel->out->size)
		notes_copy(input_notes(session), engine_notes(again.engine));
	if (again.progress == session->progress)
		again.progress = NULL;
	if (again.fd == session->fd)
		again.fd = 0;
	return error;
}

static struct error *collect(const struct panel *panel, const struct input_settings *settings,
			     struct session *session)
{
	bool is_demanded = panel->choice == CHOICE_YES;

	if (panel->choice == CHOICE_NO || !(is_demanded || panel->is_likely))
		return NULL;
	if (session->paths.count || input_is_stream(session->path)) {
		if (is_demanded)
			return error_with_cure(error_new(ERROR_UNAVAILABLE,
							 "%s needs one recording, in a file", panel->flag),
					       "name one with -i, or leave out %s", panel->flag);
		notes_add(input_notes(session),
			  "the page has values and cache lines only for one recording, read from a file");
		return NULL;
	}

	struct error *error = read_again(panel, settings, session);

	if (!error && is_demanded && !panel->out->size)
		notes_add(input_notes(session), "%s found nothing to show, so the page lacks that view",
			  panel->flag);
	if (!error || error->kind != ERROR_UNAVAILABLE || is_demanded)
		return error;
	error_destroy(error);
	return NULL;
}

static bool has_several_threads(const struct profile *profile)
{
	vector_for_each(entry, &profile->entries)
		if (entry->context->tid != profile->entries.items[0].context->tid)
			return true;
	return false;
}

void panels_request(const struct panel_settings *wanted, struct record_request *request)
{
	if (wanted->values == CHOICE_YES) {
		request->for_values = true;
		request->call_graph = "dwarf";
	}
	if (wanted->sharing == CHOICE_YES)
		request->memory_event = MEMORY_TIMER_EVENT;
}

struct error *panels_collect(const struct panel_settings *wanted, const struct input_settings *settings,
			     struct session *session, struct export_input *input)
{
	const struct metadata *metadata = engine_metadata(recordings_first(session->recordings));
	bool registers = metadata_samples(metadata, PERF_SAMPLE_REGS_USER) ||
			 metadata_samples(metadata, PERF_SAMPLE_REGS_INTR);
	bool addresses = (registers || metadata_samples(metadata, PERF_SAMPLE_ADDR)) &&
			 has_several_threads(input->profile);

	TRY(collect(&(struct panel){ "--values", wanted->values, registers, write_values, &input->values },
		    settings, session));
	return collect(
		&(struct panel){ "--sharing", wanted->sharing, addresses, write_sharing, &input->sharing },
		settings, session);
}
