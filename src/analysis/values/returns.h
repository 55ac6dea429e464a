/*
 * Follows the timed calls through a pass in order of time. The recording says at an entry how long the call
 * took, so its arguments go at once to the slow calls or to the rest. Its result follows them at the return.
 */
#pragma once

#include "analysis/values/functions.h"
#include "analysis/values/reading.h"

enum {
	MAX_CALL_SHARES = 3
};

/* A call between its entry and its return. */
struct pending_call {
	const struct call *call;
	/* Where its values count: the function or its `rest`, then perhaps a caller, and the call alone. */
	struct value_function *shares[MAX_CALL_SHARES];
	size_t listed; /* its index among the function's slowest, plus one; or 0 */
	uint64_t return_address;
	const struct call_plan *plan; /* of the copy that was called; or NULL */
};

/* Set `table` and `slower`, and zero the rest. */
struct value_returns {
	struct value_table *table;
	uint64_t slower;
	const struct calls *calls;
	u64_vector listed_from; /* by function: the duration from which a call is among the slowest */
	size_t max_listed;
	VECTOR(struct pending_call) pending;
};

MUST_USE struct error *value_returns_start(struct value_returns *returns, const struct calls *calls,
					   size_t max_listed);

/*
 * Counts the call whose entry is `item`, and sets `*pending` to where its arguments go. That lasts until the
 * next call, and is NULL if they go nowhere.
 */
MUST_USE struct error *value_returns_enter(struct value_returns *returns, const struct call *call,
					   const struct item *item, struct value_function *function,
					   struct pending_call **pending);

/* Takes out a call that returns with this sample, and sets `ended->call` to NULL if there is no more. */
MUST_USE struct error *value_returns_leave(struct value_returns *returns, const struct item *item,
					   const struct sample *sample, struct pending_call *ended);

void value_returns_free(struct value_returns *returns);
