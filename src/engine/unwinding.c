#include "engine/unwinding.h"

#include "engine/live.h"
#include "format/jitdump.h"
#include "image/code.h"

enum {
	/* How far to look around a place that no symbol covers: enough for a PLT stub or an epilogue. */
	REACH_WITHOUT_SYMBOL = 32
};

struct lookup {
	struct worker *worker;
	const struct viewpoint *from;
	enum arch arch; /* of the task */
	struct runtime_address address; /* of the place that was located last */

	/* A JIT function's table is made for one miss, since few of its places are ever asked about. */
	struct buffer jit_record;
	struct cfi_table *jit_table;
};

/* Brings `is_code` up to the worker's frames. */
static bool note_new_frames(struct worker *worker)
{
	while (!worker->failed && worker->is_code.count < interner_count(&worker->keys)) {
		bool is_code = worker_frame_key(worker, worker->is_code.count)->executable;

		worker->failed = !vector_push(&worker->is_code, is_code);
	}
	return !worker->failed;
}

static bool locate(void *context, struct runtime_address address, bool is_return, struct code_place *place)
{
	struct lookup *lookup = context;
	struct worker *worker = lookup->worker;
	uint32_t frame = worker_place(worker, lookup->from, address, is_return);

	if (UNLIKELY(frame >= worker->is_code.count) && !note_new_frames(worker))
		return false;
	*place = (struct code_place){ frame };
	lookup->address = RUNTIME_ADDRESS(address.value - is_return);
	return worker->is_code.items[frame];
}

/* In the terms of the frame's key. */
static uint64_t offset_of(const struct frame_key *key, struct code_place place)
{
	return key->offset - key->is_return + place.offset;
}

static struct error *acquire(const struct lookup *lookup, const struct object *object, struct binary **binary)
{
	TRY(binaries_acquire(lookup->worker->binaries, object, binary));
	if (!lookup->worker->live)
		return NULL;
	return live_find_binary(&lookup->worker->binaries->search, lookup->from->space, lookup->address,
				lookup->from->moment, *binary);
}

static struct error *read_section(struct image *image, enum unwind_section which, struct cfi_section *section)
{
	struct image_section found;

	TRY(image_unwind_section(image, which, &found));
	*section = (struct cfi_section){ found.bytes, found.size, found.address,
					 image_arch(image) == ARCH_I386 };
	return NULL;
}

struct error *unwinding_load_table(struct image *image, enum cfi_kind kind, struct cfi_table **table)
{
	struct cfi_section frames, header;

	if (kind == CFI_DEBUG_FRAME) {
		TRY(read_section(image, SECTION_DEBUG_FRAME, &frames));
		return cfi_table_from_debug_frame(frames, table);
	}
	TRY(read_section(image, SECTION_EH_FRAME, &frames));
	TRY(read_section(image, SECTION_EH_FRAME_HDR, &header));
	return cfi_table_from_eh_frame(frames, header, table);
}

struct error *unwinding_table(struct binary *binary, enum cfi_kind kind, const struct cfi_table **table)
{
	if (!binary->cfi[kind])
		TRY(unwinding_load_table(binary->image, kind, &binary->cfi[kind]));
	*table = binary->cfi[kind];
	return NULL;
}

static struct error *jit_table(struct lookup *lookup, const struct jit_function *function,
			       const struct cfi_table **table)
{
	size_t size = function->unwind_info.size;

	if (size <= function->eh_frame_header_size)
		return NULL;
	cfi_table_destroy(lookup->jit_table);
	lookup->jit_table = NULL;

	uint8_t *bytes = (uint8_t *)buffer_reserve(&lookup->jit_record, size);

	TRY_ALLOC(bytes);
	if (jit_function_read(function, function->unwind_info, 0, bytes, size))
		TRY(cfi_table_from_jit(bytes, size, function->eh_frame_header_size,
				       function->range.end - function->range.start, &lookup->jit_table));
	*table = lookup->jit_table;
	return NULL;
}

static struct error *find_table(void *context, struct code_place place, enum cfi_kind kind,
				const struct cfi_table **table, struct elf_address *address)
{
	struct lookup *lookup = context;
	const struct frame_key *key = worker_frame_key(lookup->worker, place.code);
	CLEANUP(binary_release) struct binary *binary = NULL;

	*address = ELF_ADDRESS(offset_of(key, place));
	if (key->jit)
		return kind == CFI_EH_FRAME ? jit_table(lookup, key->jit, table) : NULL;
	if (key->object->kind != OBJECT_BINARY)
		return NULL;
	TRY(acquire(lookup, key->object, &binary));
	if (image_arch(binary->image) != lookup->arch ||
	    !image_address_of(binary->image, FILE_OFFSET(offset_of(key, place)), address))
		return NULL;
	return unwinding_table(binary, kind, table);
}

/* Sets the view's bounds for a place that is `offset` bytes into a function of `size` bytes. */
static void frame_function(uint64_t offset, uint64_t size, struct code_view *view)
{
	/* Instructions of a fixed width stay aligned in the view. */
	uint64_t skipped = offset > CODE_VIEW_REACH ? align_up(offset - CODE_VIEW_REACH, 4) : 0;

	view->at = offset - skipped;
	view->size = min_u64(size - skipped, sizeof(view->bytes));
	view->starts_function = !skipped;
	view->ends_function = skipped + view->size == size;
}

static void view_jit(const struct jit_function *function, uint64_t offset, struct code_view *view)
{
	uint64_t size = function->range.end - function->range.start;

	if (offset >= size)
		return;
	frame_function(offset, size, view);
	if (!jit_function_read(function, function->code, offset - view->at, view->bytes, view->size) ||
	    jitdump_is_blank(view->bytes, view->size))
		view->size = 0;
}

static struct error *view_image(struct image *image, struct elf_address address, struct code_view *view)
{
	const struct image_symbol *symbol;

	view->entry = image_entry(image);
	TRY(image_find_symbol(image, address, &symbol));
	if (symbol) {
		frame_function(address.value - symbol->start, symbol->end - symbol->start, view);

		size_t wanted = view->size;

		view->size =
			image_read_code(image, ELF_ADDRESS(address.value - view->at), view->bytes, wanted);
		view->ends_function &= view->size == wanted;
		return NULL;
	}
	/* A read stays within a section, so one that starts before this section does not reach the place. */
	for (view->at = REACH_WITHOUT_SYMBOL + address.value % 4;; view->at -= 4) {
		view->size = image_read_code(image, ELF_ADDRESS(address.value - view->at), view->bytes,
					     view->at + REACH_WITHOUT_SYMBOL);
		if (view->size > view->at || view->at < 4)
			break;
	}
	view->starts_function = !view->at; /* as with _init and _fini, which have no CFI */
	return NULL;
}

static void view_generated(const struct lookup *lookup, const struct frame_key *key, struct code_place place,
			   struct code_view *view)
{
	struct runtime_address at = RUNTIME_ADDRESS(lookup->address.value + place.offset);

	if (key->jit) {
		view->role = jit_name_frame_role(key->jit->name);
		view_jit(key->jit, offset_of(key, place), view);
	}
	if (!view->size && lookup->worker->live)
		live_view_code(lookup->worker->live, lookup->from->space, at, lookup->from->moment, view);
}

static struct error *find_view(void *context, struct code_place place, struct code_view *view)
{
	struct lookup *lookup = context;
	const struct frame_key *key = worker_frame_key(lookup->worker, place.code);
	CLEANUP(binary_release) struct binary *binary = NULL;
	struct elf_address address;

	if (key->jit || key->object->kind != OBJECT_BINARY || object_is_jit_memfd(key->object)) {
		view_generated(lookup, key, place, view);
		return NULL;
	}
	TRY(acquire(lookup, key->object, &binary));
	if (image_arch(binary->image) != lookup->arch) {
		view->origin =
			key->object->identity.kind == IMAGE_VDSO ? CODE_MISSING_VDSO : CODE_MISSING_BINARY;
		return NULL;
	}
	view->origin = CODE_BINARY;
	if (image_address_of(binary->image, FILE_OFFSET(offset_of(key, place)), &address))
		TRY(view_image(binary->image, address, view));

	/* A debug file alone has names, but neither the code nor its .eh_frame. */
	if (!view->size)
		view->origin = CODE_MISSING_BINARY;
	return NULL;
}

static struct error *find_go_frame(void *context, struct code_place place, struct go_frame *frame)
{
	struct lookup *lookup = context;
	const struct frame_key *key = worker_frame_key(lookup->worker, place.code);
	CLEANUP(binary_release) struct binary *binary = NULL;
	struct elf_address address;

	if (key->jit || key->object->kind != OBJECT_BINARY)
		return NULL;
	TRY(acquire(lookup, key->object, &binary));
	if (image_arch(binary->image) != lookup->arch ||
	    !image_address_of(binary->image, FILE_OFFSET(offset_of(key, place)), &address))
		return NULL;
	return image_go_frame(binary->image, address, frame);
}

static struct error *run(struct worker *worker, const struct viewpoint *from, const struct sample *sample,
			 struct words chain, struct frame_state *states, size_t state_count,
			 struct unwind_part part, struct unwind_stack *stack)
{
	struct lookup lookup = { worker, from,
				 arch_of_task(worker->metadata->arch,
					      sample->user_registers.abi == PERF_SAMPLE_REGS_ABI_32) };
	const struct unwind_source source = { &lookup, locate, find_table, find_view, find_go_frame };
	const struct unwind_sample input = {
		.arch = worker->metadata->arch,
		.swapped = sample->event->swapped,
		.abi = sample->user_registers.abi,
		.register_mask = sample->user_registers.mask,
		.registers = sample->user_registers.values.bytes,
		.stack = sample->user_stack.bytes,
		.stack_size = sample->user_stack.size,
		.stack_capacity = sample->user_stack_capacity,
		.chain = chain.bytes,
		.chain_length = chain.count,
		.states = states,
		.state_count = state_count,
		.part = part,
	};

	if (!worker->unwinder)
		TRY(unwinder_create(&worker->unwinder));

	struct error *error = unwind(worker->unwinder, &input, &source, stack);

	cfi_table_destroy(lookup.jit_table);
	buffer_free(&lookup.jit_record);
	return error;
}

struct error *unwinding_run(struct worker *worker, const struct viewpoint *from, const struct sample *sample,
			    struct words chain, struct unwind_stack *stack)
{
	return run(worker, from, sample, chain, NULL, 0, (struct unwind_part){ 0 }, stack);
}

struct error *unwinding_run_part(struct worker *worker, const struct viewpoint *from,
				 const struct sample *sample, struct words chain, struct unwind_part part,
				 struct unwind_stack *stack)
{
	return run(worker, from, sample, chain, NULL, 0, part, stack);
}

struct error *unwinding_states(struct worker *worker, const struct viewpoint *from,
			       const struct sample *sample, struct frame_state *states, size_t count,
			       struct unwind_stack *stack)
{
	return run(worker, from, sample, (struct words){ 0 }, states, count, (struct unwind_part){ 0 },
		   stack);
}
