#include "engine/within.h"

#include <inttypes.h>

#include "base/clock.h"
#include "engine/internal.h"

static ERROR_RESULT struct error *explain_name(const struct engine *engine, const struct calls *calls,
					       const char *name)
{
	CLEANUP(buffer_free) struct buffer cure = { 0 };

	vector_for_each(known, &calls->names.entries)
		buffer_printf(&cure, "%s'%s'", cure.size ? ", " : "it has those of ",
			      (const char *)known->bytes);
	if (!cure.size)
		buffer_printf(&cure, "run `sonde report --within '%s' -- COMMAND`, which records them", name);
	return error_with_cure(error_new(ERROR_UNAVAILABLE,
					 "%s does not say when calls of '%s' began and ended",
					 engine->metadata->path, name),
			       "%s", buffer_text(&cure));
}

static void note_choice(struct notes *notes, const struct calls *calls, const char *name,
			const struct call_choice *choice)
{
	if (!choice->chosen && choice->faster)
		notes_add(notes,
			  "none of the %" PRIu64
			  " timed calls of %s took longer than %s; the slowest took %s",
			  choice->faster, name, time_text(choice->slower).text,
			  time_text(choice->longest).text);
	else if (!choice->chosen && !choice->moved)
		notes_add(notes, "no call of %s was seen to begin and return", name);
	if (choice->unpaired)
		notes_add(notes,
			  "%" PRIu64 " of %" PRIu64 " calls of %s were not seen to return, and are left out",
			  choice->unpaired,
			  choice->unpaired + choice->chosen + choice->faster + choice->moved, name);
	if (choice->moved)
		notes_add(notes,
			  "%" PRIu64 " calls of %s ended on another thread, as a goroutine that waits does, "
			  "and are left out",
			  choice->moved, name);
	if (calls->has_gaps)
		notes_add(notes,
			  "calls of %s came too fast to time them all, so this is about the %" PRIu64
			  " that were seen; with a command, --every-call times all",
			  name, choice->chosen);
}

struct error *within_find(struct engine *engine, const char *name, uint64_t slower, call_spans *found)
{
	const struct calls *calls = timeline_calls(engine->timeline);
	struct call_choice choice = { interner_find(&calls->names, name, strlen(name)), slower };

	if (choice.function == NO_ID)
		return explain_name(engine, calls, name);
	TRY(call_spans_find(found, calls, &choice));
	vector_for_each(worker, &engine->workers)
		(*worker)->within = found;
	note_choice(&engine->notes, calls, name, &choice);
	return NULL;
}
