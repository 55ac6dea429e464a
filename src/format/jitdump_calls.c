#include "format/jitdump_calls.h"

#include "jit/dump_format.h"

/* False if the payload does not end in a footer whose calls fit. */
static bool read_footer(struct cursor payload, uint32_t *size, uint32_t *version)
{
	if (payload.left < JITDUMP_CALLS_FOOTER_SIZE)
		return false;

	size_t before = payload.left - JITDUMP_CALLS_FOOTER_SIZE;
	struct cursor footer = cursor_over(payload.at + before, JITDUMP_CALLS_FOOTER_SIZE, payload.swapped);

	*size = cursor_u32(&footer);
	*version = cursor_u32(&footer);
	return !memcmp(footer.at, JITDUMP_CALLS_MARK, JITDUMP_CALLS_MARK_SIZE) && *size <= before;
}

bool jitdump_calls_are_newer(struct cursor payload)
{
	uint32_t size, version;

	return read_footer(payload, &size, &version) && version > JITDUMP_CALLS_VERSION;
}

bool jitdump_split_calls(struct cursor *payload, struct jitdump_calls *calls)
{
	uint32_t size, version;

	*calls = (struct jitdump_calls){ 0 };
	if (!read_footer(*payload, &size, &version))
		return false;
	payload->left -= JITDUMP_CALLS_FOOTER_SIZE + (size_t)size;
	if (version != JITDUMP_CALLS_VERSION)
		return false;
	calls->rest = cursor_over(payload->at + payload->left, size, payload->swapped);
	calls->count = cursor_u32(&calls->rest);
	return true;
}

bool jitdump_next_call(struct jitdump_calls *calls, struct jitdump_call *call)
{
	if (calls->taken == calls->count)
		return false;
	call->caller = cursor_u32(&calls->rest);
	call->line = cursor_u32(&calls->rest);
	call->name = cursor_string(&calls->rest);
	call->file = cursor_string(&calls->rest);
	if (call->caller > calls->taken++)
		cursor_fail(&calls->rest);
	return !calls->rest.overrun;
}

bool jitdump_next_run(struct jitdump_calls *calls, struct jitdump_run *run)
{
	if (!calls->rest.left)
		return false;
	run->offset = cursor_u32(&calls->rest);
	run->call = cursor_u32(&calls->rest);
	if (run->call > calls->count)
		cursor_fail(&calls->rest);
	return !calls->rest.overrun;
}
