#include "analysis/memory/access_reader.h"

#include <linux/hw_breakpoint.h>

#include "engine/function_bounds.h"
#include "format/sample_values.h"
#include "image/code.h"

enum {
	MAX_FUNCTION_SIZE = 4 << 20
};

/* The function around a frame. */
struct function_place {
	const struct frame_key *key;
	struct binary *binary; /* NULL for JIT code */
	uint64_t start, size; /* `size` is 0 if there is none */
	uint64_t offset; /* of the frame in it */
	uint64_t ip; /* of one of the frame's samples */
};

static struct error *find_in_binary(const struct worker *worker, struct function_place *place)
{
	const struct image_symbol *symbol;
	struct elf_address address;

	TRY(binaries_acquire(worker->binaries, place->key->object, &place->binary));
	if (image_arch(place->binary->image) != worker->metadata->arch ||
	    !image_address_of(place->binary->image, FILE_OFFSET(place->key->offset), &address))
		return NULL;
	TRY(function_at(place->binary, place->key->object, address, &symbol));
	if (!symbol)
		return NULL;
	place->start = symbol->start;
	place->size = symbol->end - symbol->start;
	place->offset = address.value - place->start;
	return NULL;
}

static struct error *find_function(const struct worker *worker, struct function_place *place)
{
	const struct frame_key *key = place->key;

	if (key->jit) {
		place->size = key->jit->ambiguous ? 0 : key->jit->code.size;
		place->offset = key->offset;
		return NULL;
	}
	/* The kernel patches its code as it boots, so its file would mislead. */
	if (!key->object || key->object->kind != OBJECT_BINARY || key->mode != PERF_RECORD_MISC_USER)
		return NULL;
	return find_in_binary(worker, place);
}

static size_t read_code(const struct function_place *place, uint64_t from, uint8_t *bytes, size_t size)
{
	const struct jit_function *jit = place->key->jit;

	if (jit)
		return jit_function_read(jit, jit->code, from, bytes, size) ? size : 0;
	return image_read_code(place->binary->image, ELF_ADDRESS(place->start + from), bytes, size);
}

/* A compiler moves all unlikely code of a function to one place, from which it jumps back. */
static struct error *add_cold_part(const struct function_place *place, struct code_sweep *sweep)
{
	const struct image_symbol *part;

	TRY(function_at(place->binary, place->key->object, ELF_ADDRESS(place->start + sweep->cold_offset),
			&part));
	if (!part || part->end - part->start > MAX_FUNCTION_SIZE)
		return NULL;

	CLEANUP(free_pointer) uint8_t *bytes = malloc(part->end - part->start);

	TRY_ALLOC(bytes);
	code_sweep_add_part(sweep, bytes,
			    image_read_code(place->binary->image, ELF_ADDRESS(part->start), bytes,
					    part->end - part->start),
			    (int64_t)(part->start - place->start));
	return NULL;
}

static struct error *sweep_function(struct access_reader *reader, const struct function_place *place,
				    struct code_sweep **sweep)
{
	const uint64_t key[] = { (uintptr_t)place->key->object, (uintptr_t)place->key->jit, place->start,
				 place->size };

	*sweep = map_put(&reader->sweeps, &key);
	TRY_ALLOC(*sweep);
	if ((*sweep)->code)
		return NULL;

	uint8_t *bytes = arena_zero(&reader->code, 2, place->size);

	TRY_ALLOC(bytes);
	**sweep = (struct code_sweep){ reader->worker->metadata->arch, bytes,
				       read_code(place, 0, bytes, place->size), bytes + place->size,
				       place->ip - place->offset };
	code_sweep_run(*sweep);
	return (*sweep)->has_cold_part && !place->key->jit ? add_cold_part(place, *sweep) : NULL;
}

static struct error *study_place(struct access_reader *reader, const struct function_place *place,
				 bool comes_after, struct access_recipe *recipe)
{
	struct code_sweep *sweep;
	uint8_t bytes[MAX_INSTRUCTION_SIZE];

	*recipe = (struct access_recipe){ DOUBT_NO_CODE };
	if (place->offset >= place->size || place->size > MAX_FUNCTION_SIZE)
		return NULL;
	if (comes_after) {
		TRY(sweep_function(reader, place, &sweep));
		*recipe = access_before(sweep, place->offset);
	} else {
		*recipe = access_at(reader->worker->metadata->arch, bytes,
				    read_code(place, place->offset, bytes,
					      min_u64(sizeof(bytes), place->size - place->offset)));
	}
	return NULL;
}

static struct error *study(struct access_reader *reader, const struct viewpoint *from, uint64_t ip,
			   uint32_t frame)
{
	struct worker *worker = reader->worker;
	struct function_place place = { worker_frame_key(worker, frame), .ip = ip };
	struct studied_frame *studied = &reader->frames.items[frame];
	bool comes_after =
		reader->source == SOURCE_DECODED ||
		(reader->source == SOURCE_WATCHPOINT && access_traps_afterwards(worker->metadata->arch));
	struct error *error = find_function(worker, &place);

	if (!error)
		error = study_place(reader, &place, comes_after, &studied->recipe);
	binary_release(&place.binary);
	studied->frame = worker_place(worker, from, RUNTIME_ADDRESS(ip - studied->recipe.distance), false);
	studied->is_studied = true;
	return error;
}

static void read_hardware(const struct sample *sample, const struct access_recipe *recipe,
			  struct access_reading *reading)
{
	struct accessor_key *accessor = &reading->accessor;
	unsigned operation = sample->data_source >> PERF_MEM_OP_SHIFT;
	uint8_t flags = (operation & PERF_MEM_OP_LOAD ? ACCESS_READ : 0) |
			(operation & PERF_MEM_OP_STORE ? ACCESS_WRITE : 0);

	accessor->data_source = sample->data_source;
	/*
	 * An event that is not exact may name the next instruction, and then that one's operand does not fit.
	 */
	if (sample->event->attr.precise_ip == 1 || (flags & ~recipe->operand.flags))
		accessor->instruction = accessor->size = accessor->flags = 0;
	/* A load of a locked instruction also writes. */
	if (sample->data_source >> PERF_MEM_LOCK_SHIFT & PERF_MEM_LOCK_LOCKED)
		flags |= ACCESS_WRITE | ACCESS_ATOMIC;
	accessor->flags |= flags;
}

/* The event gives the start of what is watched. Registers can tell the very bytes. */
static void read_watchpoint(const struct access_reader *reader, const struct sample *sample,
			    const struct access_recipe *recipe, struct access_reading *reading)
{
	const struct perf_event_attr *attr = &sample->event->attr;
	uint64_t address = 0;
	bool decoded = recipe->distance && !access_address(recipe, &reader->registers, sample->ip, &address);

	reading->address = sample->addr ? sample->addr : attr->bp_addr;
	if (decoded && address < attr->bp_addr + attr->bp_len &&
	    attr->bp_addr < address + recipe->operand.size) {
		reading->address = address;
	} else {
		reading->accessor.size = min_u64(attr->bp_len, UINT8_MAX);
		reading->accessor.instruction = 0;
	}
	if (attr->bp_type != HW_BREAKPOINT_RW && !(reading->accessor.flags & ACCESS_ATOMIC))
		reading->accessor.flags = attr->bp_type == HW_BREAKPOINT_W ? ACCESS_WRITE : ACCESS_READ;
}

static enum access_doubt find_address(const struct access_reader *reader, const struct sample *sample,
				      const struct access_recipe *recipe, struct access_reading *reading)
{
	reading->accessor.size = recipe->operand.size;
	reading->accessor.flags = recipe->operand.flags;
	if (reader->source == SOURCE_DECODED && sample->mode != PERF_RECORD_MISC_USER)
		return DOUBT_KERNEL;
	if (reader->source == SOURCE_DECODED)
		return reader->registers.present
			       ? access_address(recipe, &reader->registers, sample->ip, &reading->address)
			       : DOUBT_NO_REGISTERS;
	reading->accessor.flags &= ~ACCESS_THREAD_LOCAL;
	reading->address = sample->addr;
	if (reader->source == SOURCE_HARDWARE) {
		read_hardware(sample, recipe, reading);
	} else if (reader->source == SOURCE_WATCHPOINT) {
		read_watchpoint(reader, sample, recipe, reading);
	} else if (sample->addr - sample->ip < MAX_INSTRUCTION_SIZE) { /* it was the code that faulted */
		reading->accessor.instruction = reading->accessor.size = 0;
		reading->accessor.flags = ACCESS_READ;
	}
	return reading->address ? DOUBT_NONE : DOUBT_NO_ADDRESS;
}

void access_reader_expect(struct access_reader *reader, const struct sample *sample, uint64_t moment,
			  struct waiting_sample *waiting)
{
	const struct task_state *task = worker_task(reader->worker, sample->pid, sample->tid, moment);
	struct viewpoint from = worker_viewpoint(reader->worker, task, sample->mode, moment);

	__builtin_prefetch(
		worker_place_slot(reader->worker, place_context(from, false), RUNTIME_ADDRESS(sample->ip)));
	/* In pieces: for the whole, gcc chooses `rep movs`, which is slow to start. */
#pragma GCC unroll 16
	for (size_t done = 0; done < sizeof(*sample); done += 32)
		memcpy((char *)&waiting->sample + done, (const char *)sample + done,
		       min_u64(32, sizeof(*sample) - done));
	waiting->from = from;
	waiting->space = task->space;
	waiting->comm = task->comm_id;
}

void access_reader_place(struct access_reader *reader, struct waiting_sample *waiting)
{
	waiting->frame =
		worker_place(reader->worker, &waiting->from, RUNTIME_ADDRESS(waiting->sample.ip), false);
	if (waiting->frame >= reader->frames.count)
		return;

	const struct studied_frame *studied = &reader->frames.items[waiting->frame];

	__builtin_prefetch(studied);
	__builtin_prefetch(&studied->is_studied);
	__builtin_prefetch(&studied->uncounted);
}

struct error *access_reader_read(struct access_reader *reader, const struct waiting_sample *waiting,
				 struct access_reading *reading)
{
	const struct sample *sample = &waiting->sample;
	const struct worker *worker = reader->worker;
	enum arch arch = worker->metadata->arch;
	uint32_t frame = waiting->frame;
	unsigned stack_register = access_stack_register(arch);

	TRY_ALLOC(!worker->failed &&
		  (frame < reader->frames.count || vector_resize(&reader->frames, frame + 1)));
	if (UNLIKELY(!reader->frames.items[frame].is_studied))
		TRY(study(reader, &waiting->from, sample->ip, frame));

	struct studied_frame *studied = &reader->frames.items[frame];

	sample_user_values(sample, &reader->registers);
	*reading = (struct access_reading){
		.studied = studied,
		.accessor = { .space = waiting->space,
			      .instruction = studied->frame + 1,
			      .frame = studied->frame,
			      .comm = waiting->comm,
			      .pid = sample->pid,
			      .tid = sample->tid,
			      .idle_cpu = sample->tid ? 0 : sample->cpu,
			      .page_bits =
				      sample->data_page_size ? __builtin_ctzll(sample->data_page_size) : 0 },
	};
	if (access_is_decodable(arch))
		reading->stack_pointer = register_value(&reader->registers, stack_register);
	reading->accessor.doubt = find_address(reader, sample, &studied->recipe, reading);
	reading->address = access_untagged(arch, reading->address);
	return NULL;
}

void access_reader_free(struct access_reader *reader)
{
	vector_free(&reader->frames);
	map_free(&reader->sweeps);
	arena_free(&reader->code);
}
