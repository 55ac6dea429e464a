#include "cli/export_panels.h"

#include "analysis/memory/labelled_pass.h"
#include "engine/call_weights.h"
#include "engine/cures.h"
#include "engine/findings.h"
#include "record/events/memory.h"
#include "view/json.h"
#include "view/layout/layout.h"
#include "view/memory/sharing.h"
#include "view/values/json.h"

#define MIN_HOT_PERCENT 1.0

enum {
	MAX_PANEL_RECORDINGS = 8
};

/* Its JSON is an array, with an object for each recording that has something to show. */
struct panel {
	const char *flag;
	enum choice choice;
	struct json json;
	size_t recordings; /* in it */
	struct error *reason; /* why the first recording that could not give it could not; or NULL */
};

struct panels {
	struct panel values, sharing, layout;
	struct session *session;
	bool hides_inlines;
};

/* By samples, and then by place, since the ids of frames depend on the threads' timing. */
static const struct frame *hottest_user_frame(const struct engine *engine)
{
	const struct frame *hottest = NULL;

	vector_for_each(entry, &engine_dictionary(engine)->frames) {
		const struct frame *frame = *entry;

		if (frame->samples && frame->key.object && frame->kind != CODE_KERNEL &&
		    frame_has_address(frame) &&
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

/* Takes over an error that says that the recording lacks what the panel needs, and returns any other. */
static struct error *excuse(const struct panels *panels, struct panel *panel, struct error *error)
{
	if (!error || error->kind != ERROR_UNAVAILABLE ||
	    (panel->choice == CHOICE_YES && panels->session->engine))
		return error;
	if (panel->reason)
		error_destroy(error);
	else
		panel->reason = error;
	return NULL;
}

static bool is_wanted(const struct panels *panels, const struct panel *panel, bool is_likely)
{
	/* A panel is made of samples, which conditions on a profile's columns do not reach. */
	if (panel->choice == CHOICE_NO || !(panel->choice == CHOICE_YES || is_likely) ||
	    panels->session->where.conditions.count)
		return false;
	if (panel->recordings == MAX_PANEL_RECORDINGS)
		notes_add(input_notes(panels->session),
			  "the page has the view of %s only for the first %d recordings that give one; "
			  "export another alone to see its own",
			  panel->flag, MAX_PANEL_RECORDINGS);
	return panel->recordings < MAX_PANEL_RECORDINGS;
}

/* The caller appends the recording's own document, and ends the object. */
static struct buffer *open_recording(const struct panels *panels, struct panel *panel,
				     const struct engine *engine)
{
	if (!panel->recordings++)
		json_array(&panel->json, NULL);
	json_object(&panel->json, NULL);
	json_text(&panel->json, "recording", panels->session->engine ? NULL : engine_metadata(engine)->path);
	return json_value(&panel->json, "result");
}

static struct error *write_values(struct panels *panels, struct engine *engine, const struct values *values,
				  const struct notes *notes)
{
	bool has_parameters = false;

	vector_for_each(function, &values->functions)
		has_parameters |= (*function)->parameter_count > 0 || (*function)->is_timed;
	if (!has_parameters)
		return panels->values.choice == CHOICE_YES ? explain_no_parameters(engine) : NULL;
	notes_copy(engine_notes(engine), notes);
	values_json_append(open_recording(panels, &panels->values, engine), values,
			   values->source == SOURCE_BREAKPOINT ? 0 : MIN_HOT_PERCENT);
	json_end(&panels->values.json);
	return NULL;
}

static struct error *write_accesses(struct panels *panels, struct accesses *accesses, bool with_lines,
				    bool with_layouts)
{
	CLEANUP(sharing_free) struct sharing sharing = { 0 };
	CLEANUP(layouts_free) struct layouts layouts = { 0 };

	TRY(accesses_finish(accesses));
	TRY(sharing_find(accesses, &(struct sharing_options){ 0 }, &sharing));
	if (with_layouts)
		TRY(layouts_find(accesses, &sharing, &layouts));
	with_lines &= sharing.lines.count > 0;
	/* Warnings about addresses matter only to a page that shows some. */
	if (with_lines || layouts.typed || panels->sharing.choice == CHOICE_YES ||
	    panels->layout.choice == CHOICE_YES)
		TRY(access_summary_judge(&accesses->summary, accesses->engine));
	if (with_lines) {
		sharing_json_append(open_recording(panels, &panels->sharing, accesses->engine), accesses,
				    &sharing);
		json_end(&panels->sharing.json);
	}
	if (layouts.typed) {
		layouts_json_append(open_recording(panels, &panels->layout, accesses->engine), &layouts);
		json_end(&panels->layout.json);
	}
	return NULL;
}

/* Values need the records in order, so that driver then runs the visitors too. */
static struct error *make_profile(void *context, struct engine *engine, const struct collect_options *options,
				  struct profile *profile)
{
	struct panels *panels = context;
	CLEANUP(labelled_pass_free) struct labelled_pass pass = { 0 };
	CLEANUP(accesses_free) struct accesses accesses = { 0 };
	CLEANUP(values_free) struct values values = { 0 };
	CLEANUP(notes_free) struct notes value_notes = { 0 };
	const struct metadata *metadata = engine_metadata(engine);
	bool has_registers = metadata_samples(metadata, PERF_SAMPLE_REGS_USER) ||
			     metadata_samples(metadata, PERF_SAMPLE_REGS_INTR);
	bool reads_values = is_wanted(panels, &panels->values, has_registers);
	bool reads_lines =
		is_wanted(panels, &panels->sharing,
			  !engine_weighs_calls(engine) &&
				  (has_registers || metadata_samples(metadata, PERF_SAMPLE_ADDR)) &&
				  engine_may_have_threads(engine));
	bool reads_layouts = is_wanted(panels, &panels->layout, metadata_samples(metadata, PERF_SAMPLE_ADDR));
	bool reads_accesses = reads_lines || reads_layouts;
	/* Both need the same addresses, so the one that was asked for answers for their lack. */
	struct panel *of_accesses = panels->layout.choice == CHOICE_YES ? &panels->layout : &panels->sharing;
	struct error *error;

	TRY(labelled_pass_start(engine, options, &pass));
	error = reads_values ? values_choose_event(engine, &value_notes, &values) : NULL;
	reads_values &= !error;
	TRY(excuse(panels, &panels->values, error));
	error = reads_accesses ? accesses_start(engine,
						&(struct access_options){ SOURCE_ANY, panels->hides_inlines,
									  .is_beside_collector = true },
						&accesses, &pass.visitors[pass.visitor_count])
			       : NULL;
	reads_accesses &= !error;
	TRY(excuse(panels, of_accesses, error));
	pass.visitor_count += reads_accesses;

	struct filter everything = { 0 };
	struct values_options value_options = { &everything, .no_inlines = panels->hides_inlines,
						pass.visitors, pass.visitor_count,
						panels->session->weights.slower };

	TRY(reads_values ? values_collect(engine, &value_options, &values)
			 : engine_visit(engine, pass.visitors, pass.visitor_count));
	TRY(labelled_pass_finish(&pass, profile));
	if (reads_values)
		TRY(excuse(panels, &panels->values, write_values(panels, engine, &values, &value_notes)));
	return reads_accesses ? excuse(panels, of_accesses,
				       write_accesses(panels, &accesses, reads_lines, reads_layouts))
			      : NULL;
}

static struct error *finish(struct panel *panel, struct notes *notes)
{
	struct error *reason = panel->reason;

	if (panel->recordings) {
		json_finish(&panel->json);
	} else if (panel->choice == CHOICE_YES && !reason) {
		notes_add(notes, "%s found nothing to show, so the page lacks that view", panel->flag);
	} else if (panel->choice == CHOICE_YES) {
		panel->reason = NULL;
		return reason;
	}
	return NULL;
}

static void panels_free(struct panels *panels)
{
	panels->session->maker = (struct profile_maker){ 0 };
	error_destroy(panels->values.reason);
	error_destroy(panels->sharing.reason);
	error_destroy(panels->layout.reason);
}

void panels_request(const struct panel_settings *wanted, struct record_request *request)
{
	if (wanted->values == CHOICE_YES) {
		request->for_values = true;
		request->call_graph = "dwarf";
	}
	if (wanted->sharing == CHOICE_YES || wanted->layout == CHOICE_YES) {
		request->memory_event = MEMORY_TIMER_EVENT;
		request->without_stacks = !request->for_values;
	}
}

struct error *panels_collect(const struct panel_settings *wanted, const struct input_settings *settings,
			     struct session *session, struct collect_options options, struct profile *profile,
			     struct export_input *input)
{
	CLEANUP(panels_free)
	struct panels panels = { { "--values", wanted->values, { &input->values } },
				 { "--sharing", wanted->sharing, { &input->sharing } },
				 { "--layout", wanted->layout, { &input->layout } },
				 session,
				 settings->inlines == CHOICE_NO };

	session->maker = (struct profile_maker){ &panels, make_profile };
	TRY(input_collect(settings, session, &input->groups, options, profile));
	TRY(finish(&panels.values, input_notes(session)));
	TRY(finish(&panels.layout, input_notes(session)));
	return finish(&panels.sharing, input_notes(session));
}
