#include "record/breakpoints/process.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/remote_memory.h"
#include "base/text.h"
#include "format/jit_mapping.h"
#include "image/code.h"
#include "image/name_match.h"
#include "image/names.h"
#include "record/system/moved_text.h"
#include "record/system/proc.h"

enum {
	JIT_PLACES_FOR_A_NAME = 2 /* the latest, since an older tier can go on running */
};

/* A function whose entry can be hit more than once in a call. */
struct unsure_entry {
	const struct breakpoint_module *module;
	const struct breakpoint_match *match;
};

struct scan {
	struct breakpoint_process *process;
	struct breakpoint_names *names;
	struct buffer text;
	VECTOR(struct unsure_entry) unsure;
	u64_vector entries; /* with returns */
};

static struct error *add_mapping(struct scan *scan, const struct user_mapping *mapping)
{
	struct breakpoint_process *process = scan->process;
	struct breakpoint_module module = { NULL, NULL, mapping->start, mapping->start + mapping->size };

	if (jit_marker_path_length(mapping->path) == strlen(mapping->path)) {
		if (!process->dump_path &&
		    asprintf(&process->dump_path, "/proc/%u/root%s", process->pid, mapping->path) < 0) {
			process->dump_path = NULL;
			return error_no_memory();
		}
		return NULL;
	}
	if (!(mapping->protection & PROT_EXEC) || !mapping->inode)
		return NULL;
	TRY(breakpoint_names_binary(scan->names, process->pid, mapping, &module.binary));
	module.path = interner_text(&scan->names->paths, mapping->path, strlen(mapping->path));
	TRY_ALLOC(module.path);
	process->has_libc |= module.binary->is_libc;
	if (image_bias_of(module.binary->image, RUNTIME_ADDRESS(mapping->start), mapping->size,
			  FILE_OFFSET(mapping->offset), &module.bias))
		TRY_ALLOC(vector_push(&process->modules, module));
	return NULL;
}

static struct error *read_mappings(struct scan *scan)
{
	CLEANUP(vector_cleanup) u32_vector tids = { 0 };
	CLEANUP(buffer_free) struct buffer maps = { 0 };
	CLEANUP(vector_cleanup) mapping_list mappings = { 0 };
	struct breakpoint_process *process = scan->process;

	TRY(proc_list_threads(process->pid, &tids));
	maps_read(process->pid, &tids, &maps);
	TRY(moved_text_list_mappings(process->pid, &maps, &mappings));
	process->modules.count = 0;
	vector_for_each(listed, &mappings)
		TRY(add_mapping(scan, &listed->mapping));
	return NULL;
}

struct error *breakpoint_add_address(u64_vector *addresses, uint64_t address)
{
	vector_for_each(known, addresses)
		if (*known == address)
			return NULL;
	TRY_ALLOC(vector_push(addresses, address));
	return NULL;
}

static bool holds(const struct breakpoint_module *module, uint64_t address)
{
	return module->start <= address && address < module->end;
}

/* Sets `*address` from the slots of `user`, and `*is_lazy` if one of them still leads to the loader. */
static struct error *read_slots(const struct breakpoint_process *process,
				const struct breakpoint_module *user, const struct breakpoint_module *home,
				const struct breakpoint_match *match, uint64_t *address, bool *is_lazy)
{
	size_t known = user->binary->slots.values.count;
	u64_vector *slots = map_put(&user->binary->slots, &match);

	TRY_ALLOC(slots);
	if (user->binary->slots.values.count > known)
		TRY(image_find_slots(user->binary->image, match->symbol,
				     ELF_ADDRESS(user->binary == home->binary ? match->address : 0), slots));
	vector_for_each(slot, slots) {
		uint64_t value = 0;

		remote_memory_read(remote_memory_of_task((int32_t)process->pid), *slot + user->bias, &value,
				   sizeof(value));
		if (holds(user, value) && image_is_stub(user->binary->image, ELF_ADDRESS(value - user->bias)))
			*is_lazy = true;
		else if (holds(home, value))
			*address = value;
	}
	return NULL;
}

/* Says what hits at that runtime address are, for the pairing. */
static struct error *add_place(struct scan *scan, uint64_t address, struct breakpoint_place place)
{
	struct breakpoint_place *known =
		scan->names->request->returns ? map_put(&scan->names->places, &address) : &place;

	TRY_ALLOC(known);
	if (!place.watched.name)
		known->is_exit = true;
	else if (!known->watched.name || place.function <= known->function)
		*known = (struct breakpoint_place){ place.watched, place.function, known->is_exit,
						    place.is_go };
	return NULL;
}

static struct breakpoint_place place_of(const char *name, struct watched_function_chunk fields)
{
	return (struct breakpoint_place){ { name, fields.role, fields.condition,
					    fields.role == WATCHED_STACK_CHECK ? fields.address - fields.entry
									       : 0 } };
}

/* `entry` is an ELF address, and `watched` the runtime address that stands for it. */
static struct error *add_exits(struct scan *scan, const struct breakpoint_module *module,
			       const struct breakpoint_match *match, uint64_t entry, uint64_t watched)
{
	struct breakpoint_binary *binary = module->binary;
	struct breakpoint_place place = place_of(match->shown, match->entry.stack_check);
	size_t known = binary->exits.values.count;
	struct function_exits *exits = map_put(&binary->exits, &entry);
	bool is_go = binary->preemption && strchr(match->symbol, '.');

	TRY_ALLOC(exits && vector_push(&scan->entries, watched));
	if (binary->exits.values.count > known)
		TRY(function_exits_find(&binary->code, entry, is_go, exits));
	place.function = match->name;
	place.is_go = is_go && binary->has_goroutine_register;
	TRY(add_place(scan, watched, place));
	scan->process->lacks_exits |= !exits->is_complete;
	for (size_t i = 0; i < exits->count; i++)
		TRY(breakpoint_add_address(&scan->process->exits, exits->addresses[i] + module->bias));
	return NULL;
}

static struct error *add_return_sites(struct breakpoint_process *process,
				      const struct breakpoint_module *module)
{
	struct breakpoint_binary *binary = module->binary;

	for (uint32_t id = 0; id < binary->exits.values.count; id++) {
		const uint64_t *entry = interner_get(&binary->exits.keys, id).bytes;
		size_t known = binary->callers.values.count;
		struct function_exits *sites = map_put(&binary->callers, entry);

		TRY_ALLOC(sites);
		if (binary->callers.values.count > known)
			TRY(function_exits_find_callers(&binary->code, *entry, sites));
		for (size_t i = 0; i < sites->count; i++)
			TRY(breakpoint_add_address(&process->return_sites,
						   sites->addresses[i] + module->bias));
	}
	return NULL;
}

/* Either all functions have breakpoints on their exits, or none has. */
static struct error *settle_exits(struct scan *scan)
{
	struct breakpoint_process *process = scan->process;

	vector_for_each(place, &process->jit_places) {
		TRY(add_place(scan, place->address,
			      (struct breakpoint_place){ { scan->names->request->names[place->name] },
							 place->name }));
		TRY_ALLOC(vector_push(&scan->entries, place->address));
		process->lacks_exits = true;
	}
	process->lacks_exits |= process->addresses.count + process->exits.count > BREAKPOINT_SLOTS;
	if (process->lacks_exits)
		process->exits.count = 0;
	process->return_sites.count = 0;
	vector_for_each(module, &process->modules)
		TRY(process->lacks_exits ? add_return_sites(process, module) : NULL);
	vector_for_each(address, &scan->entries) {
		struct breakpoint_place *place = map_get(&scan->names->places, address);

		if (place)
			place->lacks_exits = process->lacks_exits;
	}
	vector_for_each(address, &process->exits)
		TRY(add_place(scan, *address, (struct breakpoint_place){ 0 }));
	return NULL;
}

/* Of two names for the same code, the first decides, as it does for readers. */
static struct error *add_plan(struct scan *scan, const struct breakpoint_module *module,
			      const struct breakpoint_match *match, uint64_t entry, uint64_t watched)
{
	struct planned_entry planned = { watched, module->bias };

	TRY(capture_plans_find(&scan->names->plans, module->binary->image, ELF_ADDRESS(entry), match->shown,
			       &planned.plan));
	scan->names->states.items[match->name].is_planned = true;
	TRY_ALLOC(!planned.plan || vector_push(&scan->process->planned, planned));
	return NULL;
}

static struct error *add_match(struct scan *scan, const struct breakpoint_module *module,
			       const struct breakpoint_match *match)
{
	struct breakpoint_process *process = scan->process;
	uint64_t address = match->is_resolver ? 0 : match->address + module->bias;
	bool is_lazy = false;

	/* The module's own GOT slots are filled first, and by no other version of the function. */
	if (!address)
		TRY(read_slots(process, module, module, match, &address, &is_lazy));
	vector_for_each(user, &process->modules)
		if (!address)
			TRY(read_slots(process, user, module, match, &address, &is_lazy));
	process->has_unbound |= !address;
	process->misses |= (uint32_t)(!address && is_lazy && module->bias) << MISS_BINDING;
	TRY(breakpoint_names_announce(
		scan->names, match->shown, module->path,
		(struct watched_function_chunk){ .address = address ? address - module->bias
								    : match->address }));

	uint64_t entry = address - module->bias;

	if (match->entry.stack_check.address) {
		TRY(breakpoint_names_announce(scan->names, match->shown, module->path,
					      match->entry.stack_check));
		address = match->entry.stack_check.address + module->bias;
	}
	if (address && scan->names->plans.request)
		TRY(add_plan(scan, module, match, entry, address));
	if (address && scan->names->request->returns)
		TRY(add_exits(scan, module, match, entry, address));
	if (match->entry.jump_count || match->entry.is_preemptible)
		TRY_ALLOC(vector_push(&scan->unsure, (struct unsure_entry){ module, match }));
	return address ? breakpoint_add_address(&process->addresses, address) : NULL;
}

static struct error *consider_jit(struct scan *scan, const char *function, uint64_t address)
{
	struct breakpoint_process *process = scan->process;
	const struct breakpoint_request *request = scan->names->request;

	for (uint32_t name = 0; name < request->count; name++) {
		struct jit_place *oldest = NULL;
		size_t count = 0;

		if (!address || !name_has_word(function, request->names[name]))
			continue;
		vector_for_each(place, &process->jit_places)
			if (place->name == name && !count++)
				oldest = place;
		if (count == JIT_PLACES_FOR_A_NAME)
			memmove(oldest, oldest + 1,
				(process->jit_places.items + --process->jit_places.count - oldest) *
					sizeof(*oldest));
		TRY_ALLOC(vector_push(&process->jit_places, (struct jit_place){ name, address }));
		scan->names->states.items[name].is_found = true;
		process->misses |= 1U << MISS_JIT;
		TRY(breakpoint_names_announce(scan->names, request->names[name], "",
					      (struct watched_function_chunk){ .address = address }));
	}
	return NULL;
}

struct error *breakpoint_process_take_code(struct breakpoint_process *process, struct breakpoint_names *names,
					   const struct sonde_jit_code *code)
{
	size_t kept = 0;

	vector_for_each(place, &process->jit_places)
		if (place->address - code->address >= code->code_size)
			process->jit_places.items[kept++] = *place;
	process->jit_places.count = kept;
	if (!process->wants_jit || !code->name)
		return NULL;
	return consider_jit(&(struct scan){ process, names }, code->name, code->address);
}

static struct error *take_map_entry(void *context, const struct perf_map_entry *entry)
{
	struct scan *scan = context;

	scan->text.size = 0;
	buffer_append(&scan->text, entry->name, entry->name_length);
	return consider_jit(scan, buffer_text(&scan->text), entry->address);
}

static struct error *take_dump_record(void *context, const struct jitdump_record *record)
{
	return record->name ? consider_jit(context, record->name, record->address) : NULL;
}

static int open_if_there(const char *path)
{
	int fd = -1;

	if (path && !access(path, R_OK))
		error_destroy(file_open_regular(path, &fd, NULL));
	return fd;
}

/* What is wrong with these files is told when the recording is read. */
static struct error *read_jit_names(struct scan *scan)
{
	struct breakpoint_process *process = scan->process;
	CLEANUP(notes_free) struct notes ignored = { 0 };
	CLEANUP(file_close) int fd = open_if_there(process->dump_path);
	struct proc_status status;
	char path[64];

	if (fd >= 0)
		return jitdump_read(fd, process->dump_path, &process->dump, &ignored, take_dump_record, scan);
	if (!process->inner_pid && proc_read_status(process->pid, &status))
		process->inner_pid = status.inner_tid;
	snprintf(path, sizeof(path), "/proc/%u/root/tmp/perf-%u.map", process->pid, process->inner_pid);
	fd = open_if_there(path);
	return fd < 0 ? NULL : perf_map_read(fd, path, true, &process->map, &ignored, take_map_entry, scan);
}

static bool is_program(const struct breakpoint_process *process, const struct breakpoint_module *module)
{
	return module == process->modules.items && !path_is_library(module->binary->path);
}

static struct error *find_name(struct scan *scan, uint32_t name)
{
	struct breakpoint_process *process = scan->process;
	bool is_found = false, is_for_good = false;

	vector_for_each(module, &process->modules)
		vector_for_each(match, &module->binary->matches) {
			if (match->name != name || !holds(module, match->address + module->bias))
				continue;
			is_found = true;
			is_for_good |=
				module->binary->is_libc || (is_program(process, module) && process->has_libc);
			TRY(add_match(scan, module, match));
		}
	process->wants_jit |= !is_found;
	process->is_settled &= (is_for_good || (is_found && process->had_all)) && !process->has_unbound;
	return NULL;
}

/*
 * Adds breakpoints that tell calls from other hits, if all fit. They go before the entries, so that they are
 * set first.
 */
static struct error *add_helper_breakpoints(struct scan *scan, const struct breakpoint_module *module,
					    const char *name, const struct watched_function_chunk *places,
					    size_t count, bool *fits)
{
	u64_vector *addresses = &scan->process->addresses;
	size_t known = addresses->count;
	uint64_t entries[BREAKPOINT_SLOTS];

	*fits = scan->names->request->every_call && count < BREAKPOINT_SLOTS;
	for (size_t i = 0; *fits && i < count; i++)
		TRY(breakpoint_add_address(addresses, places[i].address + module->bias));
	*fits &= addresses->count + scan->process->exits.count + scan->process->lacks_exits <=
		 BREAKPOINT_SLOTS;
	if (!*fits) {
		addresses->count = known;
		return NULL;
	}
	memcpy(entries, addresses->items, known * sizeof(*entries));
	memmove(addresses->items, addresses->items + known, (addresses->count - known) * sizeof(*entries));
	memcpy(addresses->items + addresses->count - known, entries, known * sizeof(*entries));
	for (size_t i = 0; i < count; i++) {
		TRY(breakpoint_names_announce(scan->names, name, module->path, places[i]));
		TRY(add_place(scan, places[i].address + module->bias, place_of(name, places[i])));
	}
	return NULL;
}

static struct error *add_jumps(struct scan *scan, const struct breakpoint_module *module,
			       const struct breakpoint_match *match)
{
	bool fits;

	TRY(add_helper_breakpoints(scan, module, match->shown, match->entry.jumps, match->entry.jump_count,
				   &fits));
	if (fits)
		return NULL;

	uint64_t address = match->address + module->bias;
	struct breakpoint_place *place = map_get(&scan->names->places, &address);

	if (place)
		place->watched.role = WATCHED_LOOP_HEAD;
	/* Between an entry and its return, any other hit in that frame is a round. */
	scan->process->misses |= (uint32_t)(!place || scan->process->lacks_exits) << MISS_LOOP;
	return breakpoint_names_announce(
		scan->names, match->shown, module->path,
		(struct watched_function_chunk){ .role = WATCHED_LOOP_HEAD, .address = match->address });
}

static struct error *add_preemption(struct scan *scan, const struct breakpoint_module *module)
{
	const uint8_t push_rbp = 0x55;
	uint64_t address = module->binary->preemption;
	const struct watched_function_chunk places[] = {
		{ .role = WATCHED_PREEMPTION_FIRST, .address = address },
		{ .role = WATCHED_PREEMPTION_SECOND, .address = address + sizeof(push_rbp) },
	};
	struct image *image = module->binary->image;
	uint8_t first = 0;
	bool fits = false;

	if (image_arch(image) == ARCH_X86_64 && image_read_code(image, ELF_ADDRESS(address), &first, 1) &&
	    first == push_rbp)
		TRY(add_helper_breakpoints(scan, module, "runtime.asyncPreempt", places, ARRAY_SIZE(places),
					   &fits));
	scan->process->misses |= (uint32_t)!fits << MISS_PREEMPTION;
	return NULL;
}

static struct error *find_all(struct scan *scan)
{
	struct breakpoint_process *process = scan->process;

	if (process->has_new_code)
		TRY(read_mappings(scan));
	process->has_new_code = process->has_unbound = process->wants_jit = false;
	process->is_settled = true;
	process->addresses.count = process->exits.count = process->planned.count = 0;
	process->lacks_exits = false;
	for (uint32_t name = 0; name < scan->names->request->count; name++)
		TRY(find_name(scan, name));
	if (process->wants_jit)
		TRY(read_jit_names(scan));
	vector_for_each(place, &process->jit_places)
		TRY(breakpoint_add_address(&process->addresses, place->address));
	if (scan->names->request->returns)
		TRY(settle_exits(scan));
	vector_for_each(unsure, &scan->unsure)
		if (unsure->match->entry.jump_count)
			TRY(add_jumps(scan, unsure->module, unsure->match));
	vector_for_each(unsure, &scan->unsure)
		if (unsure->match->entry.is_preemptible)
			TRY(add_preemption(scan, unsure->module));
	return NULL;
}

struct error *breakpoint_process_scan(struct breakpoint_process *process, struct breakpoint_names *names)
{
	struct scan scan = { process, names };
	struct error *error = find_all(&scan);

	buffer_free(&scan.text);
	vector_free(&scan.unsure);
	vector_free(&scan.entries);
	return error;
}

size_t breakpoint_process_count_matching(const struct breakpoint_process *process)
{
	size_t count = 0;

	vector_for_each(module, &process->modules)
		count += module->binary->matches.count != 0;
	return count;
}

bool breakpoint_process_knows(const struct breakpoint_process *process,
			      const struct breakpoint_binary *binary, uint64_t address)
{
	vector_for_each(module, &process->modules)
		if (module->binary == binary && holds(module, address))
			return true;
	return false;
}

bool breakpoint_process_has_usual_code(const struct breakpoint_process *process)
{
	const struct breakpoint_binary *program =
		process->modules.count ? process->modules.items->binary : NULL;

	return program && program->was_started && !process->has_unbound &&
	       breakpoint_process_count_matching(process) >= program->matching_modules;
}

void breakpoint_process_note_call(struct breakpoint_process *process, uint64_t address)
{
	vector_for_each(module, &process->modules)
		if (holds(module, address) && module->binary->is_loader)
			return;
	if (!address || !process->modules.count)
		return;

	struct breakpoint_binary *program = process->modules.items->binary;

	program->was_started = is_program(process, process->modules.items);
	program->matching_modules =
		max_u64(program->matching_modules, breakpoint_process_count_matching(process));
	process->has_started = true;
	process->had_all = !process->wants_jit;
	process->is_settled = process->had_all && !process->has_unbound;
}

struct error *breakpoint_process_copy(struct breakpoint_process *child, uint32_t pid,
				      const struct breakpoint_process *parent)
{
	*child = (struct breakpoint_process){ pid,
					      .has_new_code = parent->has_new_code,
					      .has_libc = parent->has_libc,
					      .has_started = true,
					      .has_unbound = parent->has_unbound,
					      .wants_jit = parent->wants_jit,
					      .lacks_exits = parent->lacks_exits };
	vector_for_each(address, &parent->exits)
		TRY_ALLOC(vector_push(&child->exits, *address));
	vector_for_each(entry, &parent->planned)
		TRY_ALLOC(vector_push(&child->planned, *entry));
	vector_for_each(module, &parent->modules)
		TRY_ALLOC(vector_push(&child->modules, *module));
	vector_for_each(address, &parent->addresses)
		TRY_ALLOC(vector_push(&child->addresses, *address));
	vector_for_each(place, &parent->jit_places)
		TRY_ALLOC(vector_push(&child->jit_places, *place));
	return NULL;
}

void breakpoint_process_free(struct breakpoint_process *process)
{
	vector_free(&process->modules);
	vector_free(&process->addresses);
	vector_free(&process->exits);
	vector_free(&process->return_sites);
	vector_free(&process->planned);
	vector_free(&process->jit_places);
	free(process->dump_path);
}
