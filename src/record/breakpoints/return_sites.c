/*
 * With --every-call and stops, each thread gets the return sites of its own calls, so all are paired. In Go,
 * in windows and without stops, the threads of a process share the free slots, which has these limits:
 *
 * - The slots start with the direct calls in the function's own binary. The first calls from any other place
 *   are unpaired, unless they are long.
 * - A hypervisor can make a watchpoint cost tens of microseconds more, which is taken out only roughly.
 * - With more catching threads than slots, the address in the code is watched. A caught exception then passes
 *   for a return if its handler goes on there with the same registers.
 *
 * On aarch64 only return addresses are watched.
 */
#include "record/breakpoints/return_sites.h"

#include "arch/arch.h"

enum {
	MAX_RETURN_PLACES = 256 /* of all processes */
};

typedef VECTOR(struct open_call *) call_list;

struct site_traits {
	bool is_own; /* only this function is called from there */
	bool is_join, may_catch;
};

uint64_t return_address_size(void)
{
	return arch_native() == ARCH_X86_64 ? sizeof(uint64_t) : 0;
}

static bool can_watch_frame(const struct open_call *call)
{
	return return_address_size() && !call->is_go && call->frame % sizeof(uint64_t) == 0;
}

static struct error *find_traits(struct breakpoint_tree *tree, const struct open_call *call,
				 struct site_traits *traits)
{
	const struct breakpoint_module *module =
		breakpoint_tree_module(tree, call->pid, call->return_address);

	*traits = (struct site_traits){ .is_join = !call->is_go, .may_catch = true };
	if (!module)
		return NULL;

	struct breakpoint_binary *binary = module->binary;
	uint64_t address = call->return_address - module->bias;
	size_t known = binary->return_sites.values.count;
	struct return_site *site = map_put(&binary->return_sites, &address);

	TRY_ALLOC(site);
	if (binary->return_sites.values.count > known)
		TRY(return_site_analyse(&binary->code, address, site));
	traits->is_own = site->calls_stub || (site->callee && site->callee + module->bias == call->entry);
	traits->is_join &= site->is_join;
	traits->may_catch = site->may_catch;
	return NULL;
}

struct error *return_sites_vouch(struct breakpoint_tree *tree, const struct open_call *call,
				 const struct hit *hit, uint64_t address, bool *is_sure)
{
	struct site_traits traits;

	*is_sure = call->is_go || call->saved_registers == hit->saved_registers;
	if (!*is_sure || call->is_lingering || breakpoint_tree_has_own_places(tree, call->pid) ||
	    breakpoint_tree_armed_at(tree, call->pid, address) <= open_call_runs_from(call))
		return NULL;
	/* The call may have returned before the slot was set. Its site tells whether more could follow it. */
	TRY(find_traits(tree, call, &traits));
	*is_sure = traits.is_own && (address & SLOT_WATCHES_DATA || !traits.is_join);
	return NULL;
}

static int newest_first(const void *left, const void *right)
{
	const struct open_call *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE(b->start, a->start);
}

static struct error *add_place(return_places *places, struct return_place place)
{
	vector_for_each(known, places)
		if (known->pid == place.pid && known->address == place.address)
			return NULL;
	TRY_ALLOC(places->count >= MAX_RETURN_PLACES || vector_push(places, place));
	return NULL;
}

static struct error *add_lingering(const struct pairing *pairing, return_places *places)
{
	vector_for_each(owner, &pairing->owners.values)
		for (size_t i = 0; i < min_u64(owner->calls.count, BREAKPOINT_SLOTS); i++) {
			const struct open_call *call = &owner->calls.items[i];

			if (call->is_lingering)
				TRY(add_place(places, (struct return_place){ call->frame | SLOT_WATCHES_DATA,
									     call->pid, true }));
		}
	return NULL;
}

/* Lists each owner's open call at that depth from the innermost, if it lacks exits. */
static struct error *list_level(const struct breakpoint_tree *tree, const struct pairing *pairing,
				size_t depth, call_list *calls)
{
	calls->count = 0;
	vector_for_each(owner, &pairing->owners.values) {
		struct open_call *call =
			depth < owner->calls.count ? vector_last(&owner->calls) - depth : NULL;

		if (call && call->lacks_exits && !call->is_lingering &&
		    !breakpoint_tree_has_own_places(tree, call->pid))
			TRY_ALLOC(vector_push(calls, call));
	}
	vector_sort(calls, newest_first);
	return NULL;
}

/* Counts the threads of a process that have made such calls. */
static size_t count_threads(const struct pairing *pairing, int32_t pid)
{
	size_t count = 0;

	vector_for_each(owner, &pairing->owners.values)
		count += owner->has_lacked_exits && owner->pid == pid;
	return count;
}

/* Whether its return address could be reached in another way than by its return. */
static bool needs_frame_watch(const struct open_call *call, struct site_traits traits)
{
	return can_watch_frame(call) && traits.may_catch && (traits.is_join || !traits.is_own);
}

static struct error *add_call(struct breakpoint_tree *tree, const struct pairing *pairing,
			      const struct open_call *call, return_places *places)
{
	struct site_traits traits;

	TRY(find_traits(tree, call, &traits));

	bool takes_frame = needs_frame_watch(call, traits) &&
			   count_threads(pairing, call->pid) <= breakpoint_tree_free_slots(tree, call->pid);

	return add_place(places, (struct return_place){ takes_frame ? call->frame | SLOT_WATCHES_DATA
								    : call->return_address,
							call->pid });
}

/* Adds a held thread's innermost calls that seem to have been left, or those that do not. */
static struct error *add_own(struct breakpoint_tree *tree, const struct call_owner *owner, bool seem_left)
{
	size_t added = 0;

	for (size_t i = owner->calls.count; i-- && added < BREAKPOINT_SLOTS;) {
		const struct open_call *call = &owner->calls.items[i];
		struct site_traits traits;

		if (call->seems_left != seem_left)
			continue;
		TRY(find_traits(tree, call, &traits));

		uint64_t address = needs_frame_watch(call, traits) ? call->frame | SLOT_WATCHES_DATA
								   : call->return_address;

		TRY_ALLOC(vector_push(&tree->return_places,
				      (struct return_place){ address, call->pid, .tid = call->tid }));
		added++;
	}
	return NULL;
}

struct error *return_sites_choose(struct breakpoint_tree *tree, const struct pairing *pairing)
{
	CLEANUP(vector_cleanup) return_places earlier = tree->return_places;
	CLEANUP(vector_cleanup) call_list calls = { 0 };

	tree->return_places = (return_places){ 0 };
	TRY(add_lingering(pairing, &tree->return_places));
	for (size_t depth = 0; depth < BREAKPOINT_SLOTS; depth++) {
		TRY(list_level(tree, pairing, depth, &calls));
		for (size_t i = 0; i < min_u64(calls.count, MAX_RETURN_PLACES); i++)
			TRY(add_call(tree, pairing, calls.items[i], &tree->return_places));
	}
	vector_for_each(place, &earlier)
		if (!place->is_lingering && !place->tid &&
		    breakpoint_tree_armed_at(tree, place->pid, place->address) != UINT64_MAX)
			TRY(add_place(&tree->return_places, *place));
	vector_for_each(owner, &pairing->owners.values) {
		if (!owner->calls.count || !breakpoint_tree_has_own_places(tree, owner->pid) ||
		    !tracer_holds(&tree->tracer, owner->calls.items->tid))
			continue;
		TRY(add_own(tree, owner, false));
		TRY(add_own(tree, owner, true));
	}
	return NULL;
}

/* Such a call is sure not to have returned yet. */
static bool is_followed(const struct breakpoint_tree *tree, const struct open_call *call)
{
	return !call->lacks_exits || call->is_lingering ||
	       breakpoint_tree_armed_at(tree, call->pid, call->return_address) <= open_call_runs_from(call) ||
	       breakpoint_tree_armed_at(tree, call->pid, call->frame | SLOT_WATCHES_DATA) <=
		       open_call_runs_from(call);
}

struct error *return_sites_linger(struct breakpoint_tree *tree, struct pairing *pairing, bool is_forced,
				  bool *is_ready)
{
	CLEANUP(vector_cleanup) call_list calls = { 0 };
	size_t room = breakpoint_tree_room_to_linger(tree);

	*is_ready = true;
	vector_for_each(owner, &pairing->owners.values)
		vector_for_each(call, &owner->calls) {
			bool runs = call->is_admitted && !call->seems_left && is_followed(tree, call);

			call->is_lingering &= runs;
			*is_ready &= !runs || can_watch_frame(call);
			if (runs && can_watch_frame(call))
				TRY_ALLOC(vector_push(&calls, call));
		}
	*is_ready = is_forced || (*is_ready && calls.count <= room);
	vector_sort(&calls, newest_first);
	for (size_t i = 0; *is_ready && i < calls.count; i++)
		calls.items[i]->is_lingering = calls.count - i <= room;
	return NULL;
}
