#include "analysis/values/returns.h"

#include "analysis/values/slow_time.h"
#include "base/sort.h"

struct error *value_returns_start(struct value_returns *returns, const struct calls *calls, size_t max_listed)
{
	CLEANUP(vector_cleanup) u64_vector durations = { 0 };

	returns->calls = calls;
	returns->max_listed = returns->slower ? max_listed : 0;
	for (uint32_t function = 0; returns->max_listed && function < interner_count(&calls->names);
	     function++) {
		durations.count = 0;
		vector_for_each(call, &calls->list)
			if (call->function == function && call_is_slower(call, returns->slower))
				TRY_ALLOC(vector_push(&durations, call->duration));
		TRY_ALLOC(vector_sort_by_key(&durations));
		TRY_ALLOC(vector_push(
			&returns->listed_from,
			durations.count > max_listed ? durations.items[durations.count - max_listed] : 0));
	}
	return NULL;
}

static struct error *list_if_slowest(struct value_returns *returns, const struct item *item,
				     struct pending_call *pending)
{
	struct value_function *function = pending->shares[0];
	struct value_timing *timing = &function->timing;
	struct slow_call listed = { pending->call };

	/* Twice as many leave room for calls of equal length. */
	if (timing->slowest.count >= 2 * returns->max_listed ||
	    listed.call->duration < returns->listed_from.items[listed.call->function])
		return NULL;
	TRY(value_table_part(returns->table, function, &listed.values));
	TRY_ALLOC(vector_push(&timing->slowest, listed));
	pending->shares[MAX_CALL_SHARES - 1] = listed.values;
	pending->listed = timing->slowest.count;
	pending->return_address = item->depth > 1 ? item->stack[1].address : 0;
	TRY_ALLOC(vector_push(&vector_last(&timing->slowest)->stack, function->symbol));
	return NULL;
}

struct error *value_returns_enter(struct value_returns *returns, const struct call *call,
				  const struct item *item, struct value_function *function,
				  struct pending_call **pending)
{
	struct value_timing *timing = &function->timing;
	bool is_slow = call_is_slower(call, returns->slower);

	*pending = NULL;
	timing->function = call->function;
	timing->unpaired += !call_is_paired(call);
	function->is_timed = true;
	if (returns->slower && !call_is_paired(call))
		return NULL;
	if (returns->slower && !is_slow) {
		TRY(timing->rest ? NULL : value_table_part(returns->table, function, &timing->rest));
		function = timing->rest;
	}
	if (returns->pending.count && !call_is_paired(vector_last(&returns->pending)->call))
		returns->pending.count--;
	TRY_ALLOC(vector_push(&returns->pending, (struct pending_call){ call, { function } }));
	*pending = vector_last(&returns->pending);
	return is_slow ? list_if_slowest(returns, item, *pending) : NULL;
}

/* The return is seen at the function's last instruction, or just after it, in the caller. */
static struct error *add_callers(const struct pending_call *ended, const struct item *item)
{
	size_t skipped = item->depth && item->stack[0].address != ended->return_address;

	return name_stack_append(&ended->shares[0]->timing.slowest.items[ended->listed - 1].stack,
				 item->stack + skipped, item->depth - skipped);
}

struct error *value_returns_leave(struct value_returns *returns, const struct item *item,
				  const struct sample *sample, struct pending_call *ended)
{
	struct pending_call *pending = returns->pending.items;

	ended->call = NULL;
	for (size_t i = returns->pending.count; i-- && !ended->call;) {
		if (pending[i].call->end != sample->time || pending[i].call->end_tid != sample->tid)
			continue;
		*ended = pending[i];
		memmove(&pending[i], &pending[i + 1], (--returns->pending.count - i) * sizeof(*pending));
	}
	for (size_t i = 0; ended->call && i < MAX_CALL_SHARES; i++)
		TRY_ALLOC(!ended->shares[i] ||
			  vector_push(&ended->shares[i]->timing.durations, ended->call->duration));
	return ended->call && ended->listed ? add_callers(ended, item) : NULL;
}

void value_returns_free(struct value_returns *returns)
{
	vector_free(&returns->listed_from);
	vector_free(&returns->pending);
}
