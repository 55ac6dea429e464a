/* Go before 1.17 is paired by thread and frame alone, so a call whose stack or thread changes is unpaired. */
#include "record/breakpoints/pairing.h"

enum {
	GO_MIN_STACK_SIZE = 2048,
	MAX_LEFT_CALLS = 64, /* that an owner keeps, in case they are on other stacks */
	MAX_SEARCHED = 256,
	MIN_OWNERS_TO_COMPACT = 256
};

struct owner_key {
	uint64_t goroutine;
	int32_t pid, tid;
};

static struct owner_key key_of(const struct hit *hit, bool is_go)
{
	return (struct owner_key){ is_go ? hit->goroutine : 0, hit->pid, is_go ? 0 : hit->tid };
}

static struct call_owner *find_owner(struct pairing *pairing, const struct hit *hit, bool is_go)
{
	struct owner_key key = key_of(hit, is_go);

	return is_go && !pairing->has_goroutines ? NULL : map_get(&pairing->owners, &key);
}

static struct error *report_unpaired(struct pairing *pairing, const struct open_call *open)
{
	struct call call = { open->start, max_u64(pairing->now, open->start), .pid = open->pid, open->tid,
			     .function = open->function };

	TRY_ALLOC(!open->is_admitted || vector_push(&pairing->ended, call));
	return NULL;
}

static void remove_at(struct call_owner *owner, size_t index)
{
	memmove(&owner->calls.items[index], &owner->calls.items[index + 1],
		(--owner->calls.count - index) * sizeof(*owner->calls.items));
}

static struct error *give_up_at(struct pairing *pairing, struct call_owner *owner, size_t index)
{
	TRY(report_unpaired(pairing, &owner->calls.items[index]));
	remove_at(owner, index);
	return NULL;
}

static size_t first_searched(const struct call_owner *owner)
{
	return owner->calls.count - min_u64(owner->calls.count, MAX_SEARCHED);
}

struct error *pairing_count(struct pairing *pairing, const struct hit *hit)
{
	struct call_owner *goroutine = find_owner(pairing, hit, true),
			  *thread = find_owner(pairing, hit, false);
	size_t left = 0;

	pairing->now = hit->time;
	if (goroutine)
		goroutine->hits++;
	if (!thread)
		return NULL;
	thread->hits++;
	for (; left < thread->calls.count; left++) {
		struct open_call *call = vector_last(&thread->calls) - left;

		if (!call->seems_left && call->frame >= hit->stack_pointer)
			break;
		call->seems_left = true;
	}
	for (; left > MAX_LEFT_CALLS; left--)
		TRY(give_up_at(pairing, thread, thread->calls.count - 1));
	return NULL;
}

/* A function that another has tail-called shares its frame and return address. */
static struct error *make_way(struct pairing *pairing, struct call_owner *owner, const struct open_call *call)
{
	for (size_t i = owner->calls.count, first = first_searched(owner); i-- > first;) {
		const struct open_call *old = &owner->calls.items[i];

		if (old->frame == call->frame &&
		    (old->function == call->function || old->return_address != call->return_address ||
		     old->saved_registers != call->saved_registers))
			TRY(give_up_at(pairing, owner, i));
	}
	return NULL;
}

struct error *pairing_enter(struct pairing *pairing, const struct hit *hit, struct open_call call,
			    bool may_be_round, bool *is_call)
{
	struct owner_key key = key_of(hit, call.is_go);
	struct call_owner *owner = map_put(&pairing->owners, &key);

	TRY_ALLOC(owner);
	owner->pid = hit->pid;
	owner->has_lacked_exits |= call.lacks_exits;
	pairing->has_goroutines |= call.is_go;

	const struct open_call *same =
		may_be_round ? pairing_find(pairing, hit, hit->stack_pointer, hit->return_address) : NULL;

	*is_call = !same || same->entry != call.entry || same->seems_left;
	if (!*is_call)
		return NULL;
	call.start = hit->time;
	call.pid = hit->pid;
	call.tid = hit->tid;
	call.frame = hit->stack_pointer;
	call.return_address = hit->return_address;
	call.saved_registers = call.is_go ? 0 : hit->saved_registers;
	call.earlier_hits = owner->hits;
	call.earlier_stopped = owner->stopped;
	TRY(make_way(pairing, owner, &call));
	TRY_ALLOC(vector_push(&owner->calls, call));
	return NULL;
}

/* In a recursion, outer frames can have the same offset. So only the innermost may be taken to have moved. */
static struct open_call *find_in(struct call_owner *owner, uint64_t frame, uint64_t return_address)
{
	bool is_innermost = true;

	for (size_t i = owner ? owner->calls.count : 0; i && i > first_searched(owner); i--) {
		struct open_call *call = &owner->calls.items[i - 1];

		if (call->return_address != return_address)
			continue;
		if (call->frame == frame ||
		    (call->is_go && is_innermost && (call->frame - frame) % GO_MIN_STACK_SIZE == 0))
			return call;
		is_innermost = false;
	}
	return NULL;
}

struct open_call *pairing_find(struct pairing *pairing, const struct hit *hit, uint64_t frame,
			       uint64_t return_address)
{
	return find_in(find_owner(pairing, hit, false), frame, return_address)
		       ?: find_in(find_owner(pairing, hit, true), frame, return_address);
}

/* From one hit's time to the next lies the whole cost of one hit. */
struct error *pairing_end(struct pairing *pairing, const struct hit *hit, struct open_call *open)
{
	struct call_owner *owner = find_owner(pairing, hit, open->is_go);
	size_t index = open - owner->calls.items;
	uint64_t elapsed = hit->time - open->start,
		 cost = (owner->hits - open->earlier_hits) * pairing->hit_cost + owner->stopped -
			open->earlier_stopped;
	struct call call = { open->start,   hit->time, elapsed - min_u64(elapsed, cost + open->extra_cost),
			     open->pid,	    open->tid, hit->tid,
			     open->function };

	TRY_ALLOC(!open->is_admitted || vector_push(&pairing->ended, call));
	/* A goroutine has one stack, so a panic has ended whatever was called later. */
	while (open->is_go && owner->calls.count > index + 1)
		TRY(give_up_at(pairing, owner, owner->calls.count - 1));
	remove_at(owner, index);
	return NULL;
}

struct error *pairing_reuse_frame(struct pairing *pairing, const struct hit *hit, uint64_t frame)
{
	struct call_owner *owner = find_owner(pairing, hit, false);

	for (size_t i = owner ? owner->calls.count : 0, first = owner ? first_searched(owner) : 0;
	     i-- > first;)
		if (owner->calls.items[i].frame == frame)
			TRY(give_up_at(pairing, owner, i));
	return NULL;
}

/* The entry and the store of its return address are reported in either order. */
bool pairing_repeats_entry(struct pairing *pairing, const struct hit *hit)
{
	struct call_owner *owner = find_owner(pairing, hit, false);
	struct open_call *call = owner && owner->calls.count ? vector_last(&owner->calls) : NULL;

	if (!call || call->entry != hit->ip || call->frame != hit->stack_pointer ||
	    call->earlier_hits + 1 != owner->hits || call->is_lingering || call->extra_cost)
		return false;
	owner->hits--;
	call->extra_cost = hit->time - call->start;
	return true;
}

static struct error *empty(struct pairing *pairing, struct call_owner *owner, bool spares_lingering)
{
	size_t kept = 0;

	vector_for_each(call, &owner->calls)
		if (spares_lingering && call->is_lingering)
			owner->calls.items[kept++] = *call;
		else
			TRY(report_unpaired(pairing, call));
	owner->calls.count = kept;
	return NULL;
}

struct error *pairing_give_up(struct pairing *pairing, int32_t pid, int32_t tid)
{
	if (tid) {
		struct call_owner *owner = find_owner(pairing, &(struct hit){ .pid = pid, tid }, false);

		if (!owner)
			return NULL;
		owner->has_lacked_exits = false;
		return empty(pairing, owner, false);
	}
	vector_for_each(owner, &pairing->owners.values)
		if (!pid || owner->pid == pid)
			TRY(empty(pairing, owner, false));
	return NULL;
}

struct error *pairing_close_window(struct pairing *pairing)
{
	vector_for_each(owner, &pairing->owners.values)
		TRY(empty(pairing, owner, true));
	return NULL;
}

static void free_owners(struct pairing *pairing)
{
	vector_for_each(owner, &pairing->owners.values)
		vector_free(&owner->calls);
	map_free(&pairing->owners);
}

void pairing_resume(struct pairing *pairing, const struct hit *hit, uint64_t time)
{
	for (int is_go = false; is_go <= true; is_go++) {
		struct call_owner *owner = find_owner(pairing, hit, is_go);

		if (owner)
			owner->stopped += time - hit->time;
		if (owner && owner->calls.count && vector_last(&owner->calls)->start == hit->time)
			vector_last(&owner->calls)->resumed = time;
	}
}

struct error *pairing_compact(struct pairing *pairing)
{
	CLEANUP(free_owners) struct pairing old = { 0 };

	if (pairing->owners.values.count < max_u64(pairing->next_compaction, MIN_OWNERS_TO_COMPACT))
		return NULL;
	old.owners = pairing->owners;
	memset(&pairing->owners, 0, sizeof(pairing->owners));
	for (uint32_t id = 0; id < old.owners.values.count; id++) {
		struct call_owner *owner = &old.owners.values.items[id], *kept;
		const struct owner_key *key = interner_get(&old.owners.keys, id).bytes;

		if (!owner->calls.count)
			continue;
		TRY_ALLOC(kept = map_put(&pairing->owners, key));
		*kept = *owner;
		*owner = (struct call_owner){ 0 };
	}
	pairing->next_compaction = 2 * pairing->owners.values.count;
	return NULL;
}

void pairing_free(struct pairing *pairing)
{
	free_owners(pairing);
	vector_free(&pairing->ended);
}
