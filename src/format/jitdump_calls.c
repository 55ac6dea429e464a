#include "format/jitdump_calls.h"

#include "jit/dump_format.h"

bool jitdump_split_calls(struct cursor *payload, struct jitdump_calls *calls)
{
	*calls = (struct jitdump_calls){ 0 };
	if (payload->left < JITDUMP_CALLS_FOOTER_SIZE)
		return false;

	size_t before = payload->left - JITDUMP_CALLS_FOOTER_SIZE;
	struct cursor footer = cursor_over(payload->at + before, JITDUMP_CALLS_FOOTER_SIZE, payload->swapped);
	uint32_t size = cursor_u32(&footer), version = cursor_u32(&footer);

	if (memcmp(footer.at, JITDUMP_CALLS_MARK, JITDUMP_CALLS_MARK_SIZE) != 0 || size > before)
		return false;
	payload->left = before - size;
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
