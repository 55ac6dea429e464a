#include "view/summary/next_commands.h"

#include "base/clock.h"
#include "base/text.h"
#include "image/name_match.h"
#include "view/short_name.h"

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

enum {
	MAX_COMMANDS = 2,
	MAX_COMMAND_LINES = 3,
	MAX_NAME_WIDTH = 48,
	FEW_SAMPLES = 50,
	MIN_WAITING = 50 * MILLISECOND
};

struct adviser {
	struct summary_screen *screen;
	const struct invocation *invocation;
	unsigned count;
};

/* A command on its way to the screen. */
struct pasteable {
	struct summary_screen lines;
	bool is_spoilt; /* by a word that no line can hold as it is */
};

static void append_quoted(struct buffer *out, const char *word)
{
	bool is_plain =
		*word && *word != '=' &&
		!word[strspn(word,
			     "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%")];

	buffer_string(out, is_plain ? "" : "'");
	for (; *word; word++)
		if (*word == '\'')
			buffer_string(out, "'\\''");
		else
			buffer_char(out, *word);
	buffer_string(out, is_plain ? "" : "'");
}

static bool is_harmless(const char *word)
{
	for (size_t left = strlen(word), size; left; word += size, left -= size)
		if (!(size = text_harmless_size(word, left)))
			return false;
	return true;
}

static void add_word(struct pasteable *command, const char *word)
{
	CLEANUP(buffer_free) struct buffer quoted = { 0 };
	struct summary_screen *lines = &command->lines;

	append_quoted(&quoted, word);

	size_t width = short_text_columns(quoted.bytes, quoted.size) + strlen("  \\");

	if (screen_column(lines) + width > SCREEN_COLUMNS) {
		buffer_string(&lines->text, " \\");
		screen_end_line(lines);
		screen_pad(lines, 3);
	}
	command->is_spoilt |= screen_column(lines) + width > SCREEN_COLUMNS || !is_harmless(word);
	screen_add_item(lines, " ", &quoted);
}

static void add_words(struct pasteable *command, const word_list *words)
{
	vector_for_each(word, words)
		add_word(command, *word);
}

/* `words` come after sonde's name, and `rest` after those and --own. */
static void advise(struct adviser *adviser, const char *purpose, const char *const *words,
		   const word_list *rest)
{
	struct summary_screen *screen = adviser->screen;
	struct pasteable command = { 0 };

	screen_pad(&command.lines, 1);
	add_word(&command, adviser->invocation->program);
	for (; *words; words++)
		add_word(&command, *words);
	if (rest) {
		add_words(&command, &adviser->invocation->own);
		add_words(&command, rest);
	}
	screen_end_line(&command.lines);
	screen->text.failed |= command.lines.text.failed;
	if (!command.is_spoilt && command.lines.lines <= MAX_COMMAND_LINES && adviser->count < MAX_COMMANDS) {
		buffer_printf(&screen->text, "%s %s:", adviser->count++ ? "Or" : "Next,", purpose);
		screen_end_line(screen);
		buffer_append(&screen->text, command.lines.text.bytes, command.lines.text.size);
		screen->line_start = screen->text.size;
		screen->lines += command.lines.lines;
	}
	buffer_free(&command.lines.text);
}

static void advise_reading(struct adviser *adviser, const char *purpose, const char *const *words)
{
	if (adviser->invocation->can_reread)
		advise(adviser, purpose, words, &adviser->invocation->input);
}

static void advise_recording(struct adviser *adviser, const char *purpose, const char *const *words)
{
	if (adviser->invocation->target.count)
		advise(adviser, purpose, words, &adviser->invocation->target);
}

/*
 * A line shows that its code was found. `annotate` takes a name without its outer scopes and its arguments.
 */
static void advise_annotation(struct adviser *adviser, const struct summary *summary,
			      const struct topic *topic)
{
	CLEANUP(buffer_free) struct buffer plain = { 0 }, scratch = { 0 };
	const struct ranked *first = ranking_first_kept(&topic->ranking);
	const struct named *named = first ? name_table_get(&summary->names, first->name) : NULL;
	const char *frames = frame_view_name(summary->frames);
	char generic[NAME_GENERIC_SIZE];

	if (!named || !named->frame || !first->line.file || first->period < topic->ranking.period / 100)
		return;

	const char *name = screen_plain_name(named, &plain);

	if (strlen(name) > MAX_NAME_WIDTH && name_make_generic(name, generic)) {
		generic[strcspn(generic, "(")] = 0;
		name = short_name(generic, MAX_NAME_WIDTH, 1, &scratch);
	}
	if (*name != '-' && (text_equal(name, named->name) || name_has_word(named->name, name)))
		advise_reading(adviser, "see each line of the first function",
			       WORDS("annotate", name, "--frames", frames));
	else
		advise_reading(adviser, "see each line of the hottest functions",
			       WORDS("annotate", "--frames", frames));
	adviser->screen->text.failed |= plain.failed || scratch.failed;
}

static void advise_better_recording(struct adviser *adviser, const struct summary *summary)
{
	const struct topic *work = &summary->topics[TOPIC_WORK], *waits = &summary->topics[TOPIC_WAITS];

	if (summary->leading && summary->leading->event->unit == UNIT_BYTES)
		return;
	if (!waits->event && summary_mostly_waits(summary) && summary->elapsed - summary->cpu >= MIN_WAITING)
		advise_recording(adviser, "find out what it waits for",
				 WORDS("report", "--summary", "--wall"));
	else if (summary->leading && !event_has_stacks(summary->leading->event))
		advise_recording(adviser, "record stacks, which charge libraries to their callers",
				 WORDS("report", "--summary"));
	else if (work->samples < FEW_SAMPLES && (!summary->leading || summary->leading == work))
		advise_recording(adviser, "take more samples",
				 WORDS("report", "--summary", "--freq", "10000"));
}

void next_commands_write(struct summary_screen *screen, const struct summary *summary,
			 const struct invocation *invocation)
{
	struct adviser adviser = { screen, invocation };
	const struct topic *leading = summary->leading, *waits = &summary->topics[TOPIC_WAITS];
	bool has_states = waits->samples && event_is_wall(waits->event);
	bool has_kept = leading && leading->ranking.kept_period > leading->ranking.period / 10;

	if (!summary_commands_lead(summary))
		advise_better_recording(&adviser, summary);
	else if (!engine_critical_path(summary->engine))
		(has_states ? advise_reading
			    : advise_recording)(&adviser, "find the commands that the end had to wait for",
						WORDS("report", "--summary", "--critical-path"));
	if (summary_commands_lead(summary))
		advise_reading(&adviser, "list all commands by their cost",
			       WORDS("report", "--sort", "cmdline", "--no-children", "-g", "none"));
	if (has_states && leading == waits)
		advise_reading(&adviser, "list the longest waits, with their stacks",
			       WORDS("report", "--waits"));
	if (leading == &summary->topics[TOPIC_ALLOCATED] && summary->topics[TOPIC_LIVE].samples)
		advise_reading(&adviser, "see the stacks of what is still live",
			       WORDS("report", "--where", ("event=" HEAP_LIVE_EVENT), "--no-children"));
	if (leading && leading != waits)
		advise_annotation(&adviser, summary, leading);
	if (leading)
		advise_reading(&adviser, "browse all functions, with their callers and callees",
			       has_kept && event_has_stacks(leading->event)
				       ? WORDS("report", "--frames", frame_view_name(summary->frames))
				       : WORDS("report"));
	if (!adviser.count)
		advise(&adviser,
		       leading ? "see what else sonde reports" : "check that this machine can sample",
		       leading ? WORDS("report", "--help") : WORDS("doctor"), NULL);
}
