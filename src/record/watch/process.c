#include "record/watch/process.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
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
	const struct watch_module *module;
	const struct watch_match *match;
};

struct look {
	struct watch_process *process;
	struct watch_names *names;
	struct buffer text;
	VECTOR(struct unsure_entry) unsure;
};

static struct error *add_mapping(struct look *look, const struct user_mapping *mapping)
{
	struct watch_process *process = look->process;
	struct watch_module module = { NULL, NULL, mapping->start, mapping->start + mapping->size };

	if (text_ends_with(mapping->path, ".dump") &&
	    text_starts_with(path_last_part(mapping->path), "jit-")) {
		if (!process->dump_path &&
		    asprintf(&process->dump_path, "/proc/%u/root%s", process->pid, mapping->path) < 0) {
			process->dump_path = NULL;
			return error_no_memory();
		}
		return NULL;
	}
	if (!(mapping->protection & PROT_EXEC) || !mapping->inode)
		return NULL;
	TRY(watch_names_binary(look->names, process->pid, mapping, &module.binary));
	module.path = interner_text(&look->names->paths, mapping->path, strlen(mapping->path));
	TRY_ALLOC(module.path);
	process->has_libc |= module.binary->is_libc;
	if (image_bias_of(module.binary->image, RUNTIME_ADDRESS(mapping->start), mapping->size,
			  FILE_OFFSET(mapping->offset), &module.bias))
		TRY_ALLOC(vector_push(&process->modules, module));
	return NULL;
}

static struct error *read_mappings(struct look *look)
{
	CLEANUP(vector_cleanup) u32_vector tids = { 0 };
	CLEANUP(buffer_free) struct buffer maps = { 0 };
	CLEANUP(vector_cleanup) mapping_list mappings = { 0 };
	struct watch_process *process = look->process;

	TRY(proc_list_threads(process->pid, &tids));
	maps_read(process->pid, &tids, &maps);
	TRY(moved_text_list_mappings(process->pid, &maps, &mappings));
	process->modules.count = 0;
	vector_for_each(listed, &mappings)
		TRY(add_mapping(look, &listed->mapping));
	return NULL;
}

struct error *watch_add_address(u64_vector *addresses, uint64_t address)
{
	vector_for_each(known, addresses)
		if (*known == address)
			return NULL;
	TRY_ALLOC(vector_push(addresses, address));
	return NULL;
}

static uint64_t read_word(uint32_t pid, uint64_t address)
{
	uint64_t word = 0;
	struct iovec there = { (void *)(uintptr_t)address, sizeof(word) }, here = { &word, sizeof(word) };

	return process_vm_readv((pid_t)pid, &here, 1, &there, 1, 0) == sizeof(word) ? word : 0;
}

static bool holds(const struct watch_module *module, uint64_t address)
{
	return module->start <= address && address < module->end;
}

/* Sets `*address` from the slots of `user`, and `*is_lazy` if one of them still leads to the loader. */
static struct error *read_slots(const struct watch_process *process, const struct watch_module *user,
				const struct watch_module *home, const struct watch_match *match,
				uint64_t *address, bool *is_lazy)
{
	size_t known = user->binary->slots.values.count;
	u64_vector *slots = map_put(&user->binary->slots, &match);

	TRY_ALLOC(slots);
	if (user->binary->slots.values.count > known)
		TRY(image_find_slots(user->binary->image, match->symbol,
				     ELF_ADDRESS(user->binary == home->binary ? match->address : 0), slots));
	vector_for_each(slot, slots) {
		uint64_t value = read_word(process->pid, *slot + user->bias);

		if (holds(user, value) && image_is_stub(user->binary->image, ELF_ADDRESS(value - user->bias)))
			*is_lazy = true;
		else if (holds(home, value))
			*address = value;
	}
	return NULL;
}

static struct error *add_match(struct look *look, const struct watch_module *module,
			       const struct watch_match *match)
{
	struct watch_process *process = look->process;
	uint64_t address = match->is_resolver ? 0 : match->address + module->bias;
	bool is_lazy = false;

	/* Its own slots are filled first, and by no other version of the function. */
	if (!address)
		TRY(read_slots(process, module, module, match, &address, &is_lazy));
	vector_for_each(user, &process->modules)
		if (!address)
			TRY(read_slots(process, user, module, match, &address, &is_lazy));
	process->has_unbound |= !address;
	process->misses |= (uint32_t)(!address && is_lazy && module->bias) << MISS_BINDING;
	TRY(watch_names_announce(look->names, match->shown, module->path,
				 (struct watched_function_chunk){ .address = address ? address - module->bias
										     : match->address }));
	if (match->entry.stack_check.address) {
		TRY(watch_names_announce(look->names, match->shown, module->path, match->entry.stack_check));
		address = match->entry.stack_check.address + module->bias;
	}
	if (match->entry.jump_count || match->entry.is_preemptible)
		TRY_ALLOC(vector_push(&look->unsure, (struct unsure_entry){ module, match }));
	return address ? watch_add_address(&process->addresses, address) : NULL;
}

static struct error *consider_jit(struct look *look, const char *function, uint64_t address)
{
	struct watch_process *process = look->process;
	const struct watch_request *request = look->names->request;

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
		look->names->states.items[name].is_found = true;
		process->misses |= 1U << MISS_JIT;
		TRY(watch_names_announce(look->names, request->names[name], "",
					 (struct watched_function_chunk){ .address = address }));
	}
	return NULL;
}

static struct error *take_map_entry(void *context, const struct perf_map_entry *entry)
{
	struct look *look = context;

	look->text.size = 0;
	buffer_append(&look->text, entry->name, entry->name_length);
	return consider_jit(look, buffer_text(&look->text), entry->address);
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
static struct error *read_jit_names(struct look *look)
{
	struct watch_process *process = look->process;
	CLEANUP(notes_free) struct notes ignored = { 0 };
	CLEANUP(file_close) int fd = open_if_there(process->dump_path);
	char path[64];

	if (fd >= 0)
		return jitdump_read(fd, process->dump_path, &process->dump, &ignored, take_dump_record, look);
	snprintf(path, sizeof(path), "/proc/%u/root/tmp/perf-%u.map", process->pid, process->pid);
	fd = open_if_there(path);
	return fd < 0 ? NULL : perf_map_read(fd, path, true, &process->map, &ignored, take_map_entry, look);
}

static bool is_program(const struct watch_process *process, const struct watch_module *module)
{
	return module == process->modules.items && !strstr(path_last_part(module->binary->path), ".so");
}

static struct error *find_name(struct look *look, uint32_t name)
{
	struct watch_process *process = look->process;
	bool is_found = false, is_for_good = false;

	vector_for_each(module, &process->modules)
		vector_for_each(match, &module->binary->matches) {
			if (match->name != name || !holds(module, match->address + module->bias))
				continue;
			is_found = true;
			is_for_good |=
				module->binary->is_libc || (is_program(process, module) && process->has_libc);
			TRY(add_match(look, module, match));
		}
	process->wants_jit |= !is_found;
	process->is_settled &= (is_for_good || (is_found && process->had_all)) && !process->has_unbound;
	return NULL;
}

/*
 * Adds breakpoints that tell calls from other hits, if all fit. They go before the entries, so that they are
 * set first.
 */
static struct error *add_telltales(struct look *look, const struct watch_module *module, const char *name,
				   const struct watched_function_chunk *places, size_t count, bool *fits)
{
	u64_vector *addresses = &look->process->addresses;
	size_t known = addresses->count;
	uint64_t entries[WATCH_SLOTS];

	*fits = look->names->request->every_call && count < WATCH_SLOTS;
	for (size_t i = 0; *fits && i < count; i++)
		TRY(watch_add_address(addresses, places[i].address + module->bias));
	*fits &= addresses->count <= WATCH_SLOTS;
	if (!*fits) {
		addresses->count = known;
		return NULL;
	}
	memcpy(entries, addresses->items, known * sizeof(*entries));
	memmove(addresses->items, addresses->items + known, (addresses->count - known) * sizeof(*entries));
	memcpy(addresses->items + addresses->count - known, entries, known * sizeof(*entries));
	for (size_t i = 0; i < count; i++)
		TRY(watch_names_announce(look->names, name, module->path, places[i]));
	return NULL;
}

static struct error *add_jumps(struct look *look, const struct watch_module *module,
			       const struct watch_match *match)
{
	bool fits;

	TRY(add_telltales(look, module, match->shown, match->entry.jumps, match->entry.jump_count, &fits));
	if (fits)
		return NULL;
	look->process->misses |= 1U << MISS_LOOP;
	return watch_names_announce(
		look->names, match->shown, module->path,
		(struct watched_function_chunk){ .role = WATCHED_LOOP_HEAD, .address = match->address });
}

static struct error *add_preemption(struct look *look, const struct watch_module *module)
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
		TRY(add_telltales(look, module, "runtime.asyncPreempt", places, ARRAY_SIZE(places), &fits));
	look->process->misses |= (uint32_t)!fits << MISS_PREEMPTION;
	return NULL;
}

static struct error *find_all(struct look *look)
{
	struct watch_process *process = look->process;

	if (process->has_new_code)
		TRY(read_mappings(look));
	process->has_new_code = process->has_unbound = process->wants_jit = false;
	process->is_settled = true;
	process->addresses.count = 0;
	for (uint32_t name = 0; name < look->names->request->count; name++)
		TRY(find_name(look, name));
	if (process->wants_jit)
		TRY(read_jit_names(look));
	vector_for_each(place, &process->jit_places)
		TRY(watch_add_address(&process->addresses, place->address));
	vector_for_each(unsure, &look->unsure)
		if (unsure->match->entry.jump_count)
			TRY(add_jumps(look, unsure->module, unsure->match));
	vector_for_each(unsure, &look->unsure)
		if (unsure->match->entry.is_preemptible)
			TRY(add_preemption(look, unsure->module));
	return NULL;
}

struct error *watch_process_look(struct watch_process *process, struct watch_names *names)
{
	struct look look = { process, names };
	struct error *error = find_all(&look);

	buffer_free(&look.text);
	vector_free(&look.unsure);
	return error;
}

size_t watch_process_count_matching(const struct watch_process *process)
{
	size_t count = 0;

	vector_for_each(module, &process->modules)
		count += module->binary->matches.count != 0;
	return count;
}

bool watch_process_knows(const struct watch_process *process, const struct watch_binary *binary,
			 uint64_t address)
{
	vector_for_each(module, &process->modules)
		if (module->binary == binary && holds(module, address))
			return true;
	return false;
}

bool watch_process_has_usual_code(const struct watch_process *process)
{
	const struct watch_binary *program = process->modules.count ? process->modules.items->binary : NULL;

	return program && program->was_started && !process->has_unbound &&
	       watch_process_count_matching(process) >= program->matching_modules;
}

void watch_process_note_call(struct watch_process *process, uint64_t address)
{
	vector_for_each(module, &process->modules)
		if (holds(module, address) && module->binary->is_loader)
			return;
	if (!address || !process->modules.count)
		return;

	struct watch_binary *program = process->modules.items->binary;

	program->was_started = is_program(process, process->modules.items);
	program->matching_modules = max_u64(program->matching_modules, watch_process_count_matching(process));
	process->has_started = true;
	process->had_all = !process->wants_jit;
	process->is_settled = process->had_all && !process->has_unbound;
}

struct error *watch_process_copy(struct watch_process *child, uint32_t pid,
				 const struct watch_process *parent)
{
	*child = (struct watch_process){ pid,
					 .has_new_code = parent->has_new_code,
					 .has_libc = parent->has_libc,
					 .has_started = true,
					 .has_unbound = parent->has_unbound,
					 .wants_jit = parent->wants_jit };
	vector_for_each(module, &parent->modules)
		TRY_ALLOC(vector_push(&child->modules, *module));
	vector_for_each(address, &parent->addresses)
		TRY_ALLOC(vector_push(&child->addresses, *address));
	vector_for_each(place, &parent->jit_places)
		TRY_ALLOC(vector_push(&child->jit_places, *place));
	return NULL;
}

void watch_process_free(struct watch_process *process)
{
	vector_free(&process->modules);
	vector_free(&process->addresses);
	vector_free(&process->jit_places);
	free(process->dump_path);
}
