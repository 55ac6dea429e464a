#include "cli/mem_layout.h"

#include "cli/terminal/console.h"
#include "view/layout/layout.h"

static struct error *check(const struct input_settings *input, const struct operands *operands)
{
	if (input->conditions.count)
		return error_with_cure(error_new(ERROR_USAGE, "--where cannot narrow --layout"),
				       "use --data-type, --comms, --pid, --tid, --cpu, --time, --dsos or "
				       "--symbols in its place");
	if (input->paths.count && input->paths.count + operands->words.count > 1)
		return error_with_cure(error_new(ERROR_USAGE, "--layout reads one recording"),
				       "run it on each, or add them up with `sonde mem -s type,field`");
	return NULL;
}

struct error *mem_show_layouts(const struct memory_settings *settings, const struct operands *operands,
			       const char *type, double percent_limit, struct memory_session *session)
{
	CLEANUP(accesses_free) struct accesses accesses = { 0 };
	CLEANUP(sharing_free) struct sharing sharing = { 0 };
	CLEANUP(layouts_free) struct layouts layouts = { 0 };

	TRY(check(&settings->input, operands));
	TRY(memory_session_open(settings, operands, session));
	TRY(accesses_collect(
		session->session.engine,
		&(struct access_options){ session->source, settings->input.inlines == CHOICE_NO },
		&accesses));
	TRY(sharing_find(&accesses, &(struct sharing_options){ 0 }, &sharing));
	TRY(layouts_find(&accesses, &sharing, &layouts));
	if (type) {
		/* A mistyped name should not cost the run. */
		TRY(input_keep(&session->session));
		TRY(layouts_select(&layouts, type));
	}
	if (session->format == FORMAT_JSON)
		layouts_json_append(&session->out, &layouts);
	else
		TRY(layouts_text_append(&session->out, &layouts,
					&(struct layout_style){ percent_limit, type, console_has_colour() }));
	return memory_session_finish(settings, session);
}
