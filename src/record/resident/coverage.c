#include "record/resident/coverage.h"

#include "base/text.h"
#include "record/stages/emit.h"
#include "record/system/program.h"

#define SEE_GROWTH "; " RESIDENT_GROWTH_EVENT " shows by page faults which stacks made resident memory grow"

enum {
	MAX_WARNINGS = 8,
	SUSPECT_SIZE = 1 << 20
};

void coverage_add_code(struct coverage *coverage, const struct code_file *code)
{
	coverage->program = coverage->program ?: code;
	coverage->own_heap = coverage->own_heap ?: code->own_heap;
	coverage->has_libraries |= !text_equal(code->path, coverage->program->path);
}

static bool is_preloaded(const struct coverage *coverage)
{
	return coverage->library.pid && coverage->library.since >= coverage->since;
}

bool coverage_is_lacking(const struct coverage *coverage)
{
	if (coverage->own_heap || (coverage->program && !coverage->has_libraries))
		return true;
	return is_preloaded(coverage) ? coverage->library.flags & HEAP_OWN_MALLOC
				      : coverage->size >= SUSPECT_SIZE;
}

struct error *coverage_warn(struct coverage_judge *judge, struct buffer *text)
{
	size_t count = notes_count(&judge->said);

	if (text->size && count < MAX_WARNINGS)
		notes_add(&judge->said, "%s", buffer_text(text));
	TRY_ALLOC(!text->failed && !judge->said.failed);
	if (notes_count(&judge->said) > count)
		stage_warn(judge->stage, CHUNK_WARNING, "%s", buffer_text(text));
	return NULL;
}

struct error *coverage_judge_target(struct coverage_judge *judge)
{
	const struct record_plan *plan = judge->stage->context->plan;
	CLEANUP(buffer_free) struct buffer text = { 0 };

	if (plan->scope.kind != SCOPE_COMMAND)
		buffer_string(&text,
			      "--heap sees no allocations of a process that is running already" SEE_GROWTH);
	else if (program_changes_privileges(plan->command[0]))
		buffer_printf(
			&text,
			"%s changes its privileges, so --heap sees neither its allocations nor its page "
			"faults; run a copy that does not, or attach to it as root with --heap -p PID",
			path_last_part(plan->command[0]));
	return coverage_warn(judge, &text);
}

struct error *coverage_judge_process(struct coverage_judge *judge, const struct coverage *coverage,
				     int32_t pid, bool has_ended)
{
	const struct stage_context *context = judge->stage->context;
	CLEANUP(buffer_free) struct buffer text = { 0 };

	if (!coverage->program || context->plan->scope.kind != SCOPE_COMMAND ||
	    (coverage->size < COVERAGE_NOTABLE_SIZE && pid != context->target.pid))
		return NULL;

	const char *name = path_last_part(coverage->program->path);

	if (coverage->own_heap)
		buffer_printf(&text,
			      "%s runs %s, which has a heap of its own, so --heap does not see its "
			      "objects" SEE_GROWTH,
			      name, coverage->own_heap);
	else if (!coverage->has_libraries)
		buffer_printf(&text,
			      "%s is linked statically, so --heap sees none of its allocations" SEE_GROWTH,
			      name);
	else if (is_preloaded(coverage) && coverage->library.flags & HEAP_OWN_MALLOC)
		buffer_printf(&text,
			      "%s has a malloc of its own, so --heap sees only what that maps" SEE_GROWTH,
			      name);
	else if (!is_preloaded(coverage) && has_ended)
		buffer_printf(&text,
			      "%s ran without sonde's library, as with a sanitizer, a seccomp filter or a "
			      "cleared LD_PRELOAD, so --heap sees none of its allocations" SEE_GROWTH,
			      name);
	return coverage_warn(judge, &text);
}
