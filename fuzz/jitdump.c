/* A jitdump: read whole, read while it grows, and as the dump of a recording. */
#include "format/jitdump.h"

#include "format/jitdump_calls.h"
#include "fuzz.h"

static void read_lines(struct cursor payload)
{
	struct jitdump_calls calls;
	struct jitdump_call call;
	struct jitdump_line line;
	struct jitdump_run run;

	if (jitdump_split_calls(&payload, &calls)) {
		while (jitdump_next_call(&calls, &call)) {
			REQUIRE(call.caller < calls.taken);
			touch_text(call.name);
			touch_text(call.file);
		}
		while (jitdump_next_run(&calls, &run))
			REQUIRE(run.call <= calls.count);
	}
	while (jitdump_next_line(&payload, &line))
		touch_text(line.file);
}

static struct error *visit(void *context, const struct jitdump_record *record)
{
	uint64_t *end = context;

	REQUIRE(record->offset >= *end);
	*end = record->offset + record->record_size;
	touch_text(record->name);
	touch(record->payload.at, record->payload.left);
	read_lines(record->payload);
	return NULL;
}

/* The first `pause` bytes are there at the first look. No byte may count for two records. */
static void read_growing(struct cursor input, size_t pause)
{
	CLEANUP(notes_free) struct notes notes = { 0 };
	struct jitdump_progress progress = { 0 };
	uint64_t end = 0;

	REQUIRE(succeeds(
		jitdump_parse(cursor_over(input.at, pause, false), "dump", &progress, &notes, visit, &end)));
	REQUIRE(progress.offset <= pause);

	struct cursor rest = cursor_over(input.at + progress.offset, input.left - progress.offset, false);

	REQUIRE(succeeds(jitdump_parse(rest, "dump", &progress, &notes, visit, &end)));
	REQUIRE(end <= progress.offset && progress.offset <= input.left);
}

void fuzz_jitdump(struct cursor input)
{
	read_growing(input, input.left);
	read_growing(input, choice_of(input) % (input.left + 1));
	put_file("jit-7.dump", input.at, input.left);
	run_command(choice_of(input));
}
