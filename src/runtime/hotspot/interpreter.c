/*
 * The sampled frame, when it is interpreted. The frame pointer is the frame's own except at a method's entry,
 * which builds the frame, and in the last instructions of a return, which have removed it.
 */
#include "arch/aarch64_word.h"
#include "runtime/hotspot/frames.h"

enum {
	MAX_CODELETS = 1024,
	MAX_ENTRY_SIZE = 2048, /* of the part that builds the frame */
	MAX_EXIT_SIZE = 96,
	RAX = 0
};

#define FIND(bytes, size, pattern) ((const uint8_t *)memmem(bytes, size, pattern, sizeof(pattern) - 1))

/*	pop %rax; lea -8(%rsp,%rcx,8), %r14; ...; push %rax; push %rbp; mov %rsp, %rbp; push %r13 */
static bool read_entry_x86(struct method_entry *entry, const uint8_t *bytes, size_t size)
{
	const uint8_t *pop = FIND(bytes, size, "\x58\x4c\x8d\x74\xcc\xf8");
	const uint8_t *push = FIND(bytes, size, "\x50\x55\x48\x8b\xec\x41\x55");

	if (!pop || !push || push < pop)
		return false;
	entry->return_popped = entry->start + (pop - bytes) + 1;
	entry->return_pushed = entry->start + (push - bytes) + 1;
	entry->link_pushed = entry->return_pushed + 1;
	entry->linked = entry->link_pushed + 3;
	entry->sender_stored = entry->linked + 2;
	return true;
}

/*	...; stp x29, x30, [sp, #N]; add x29, sp, #N; ...; stp xzr, SENDER, [sp, #N-16] */
static bool read_entry_aarch64(struct method_entry *entry, const uint8_t *bytes, size_t size, uint8_t *sender)
{
	uint64_t linked = 0;

	for (size_t at = 0; at + 4 <= size; at += 4) {
		uint32_t word = load_u32(bytes + at, false);

		if (!linked && (word & 0xffc003ff) == 0x910003fd && field(word, 10, 12))
			linked = entry->start + at + 4;
		if (linked && (word & 0xffc003ff) == 0xa90003ff) {
			entry->linked = linked;
			entry->sender_stored = entry->start + at + 4;
			*sender = field(word, 10, 5);
			return true;
		}
	}
	return false;
}

static bool names_entry(struct runtime_memory *memory, uint64_t name)
{
	static const char native[] = "native ", entry[] = "method entry point";

	if (hotspot_text_starts(memory, name, native, sizeof(native) - 1))
		name += sizeof(native) - 1;
	return hotspot_text_starts(memory, name, entry, sizeof(entry) - 1);
}

bool hotspot_find_entries(const struct runtime_attachment *attachment, struct hotspot_layout *layout)
{
	struct runtime_memory *memory = attachment->memory;
	const struct vm_structs *vm = &layout->vm;
	uint64_t queue = memory_u64(memory, vm->statics.interpreter);
	uint64_t codelet = layout->interpreter_start = memory_u64(memory, queue + vm->queue.start);
	uint8_t bytes[MAX_ENTRY_SIZE];
	bool builds_frames = false;

	layout->interpreter_end = codelet + memory_u32(memory, queue + vm->queue.end);
	for (int left = MAX_CODELETS; left && codelet < layout->interpreter_end; left--) {
		struct method_entry entry = {
			codelet, codelet + memory_u32(memory, codelet + vm->queue.codelet_size)
		};
		size_t size = min_u64(entry.end - entry.start, sizeof(bytes));

		codelet = entry.end;
		if (!names_entry(memory, memory_u64(memory, entry.start + vm->queue.codelet_name)))
			continue;
		if (layout->entry_count == HOTSPOT_MAX_ENTRIES ||
		    !memory_read(memory, entry.start, bytes, size))
			return false;
		builds_frames |= attachment->arch == ARCH_X86_64
					 ? read_entry_x86(&entry, bytes, size)
					 : read_entry_aarch64(&entry, bytes, size, &layout->sender_register);
		layout->entries[layout->entry_count++] = entry;
	}
	return builds_frames;
}

static uint64_t sampled_register(const struct java_walk *java, unsigned number)
{
	uint64_t value = 0;

	frame_state_register(java->registers, number, &value);
	return value;
}

static const struct method_entry *entry_at(const struct hotspot_layout *layout, uint64_t address)
{
	for (uint32_t i = 0; i < layout->entry_count; i++)
		if (address >= layout->entries[i].start && address < layout->entries[i].end)
			return &layout->entries[i];
	return NULL;
}

static uint64_t return_address_in_entry(const struct java_walk *java, const struct method_entry *entry)
{
	const struct runtime_walk *walk = java->walk;
	uint64_t pc = java->top.pc;

	if (walk->arch == ARCH_AARCH64)
		return sampled_register(java, frame_convention(walk->arch)->return_column);
	if (pc >= entry->return_popped && pc < entry->return_pushed)
		return sampled_register(java, RAX);
	return memory_u64(java->memory, java->top.sp + (pc >= entry->link_pushed ? WORD : 0));
}

/* An interpreted caller is found by its frame pointer, wherever its stack pointer was. */
static void settle(const struct java_walk *java, struct frame_place *caller)
{
	caller->pc = without_signature(caller->pc);
	if (hotspot_is_interpreter(java->layout, caller->pc))
		caller->sp = java->top.sp;
}

/*	leave; pop REGISTER; mov REGISTER, %rsp		or	ldp x29, x30, [sp], #16 */
static bool removes_frame(enum arch arch, const uint8_t *code)
{
	if (arch == ARCH_AARCH64)
		return load_u32(code, false) == 0xa8c17bfd;

	/* JDK 25 clears a byte of the thread after the first. */
	const uint8_t *pop = code + (memcmp(code + 1, "\x41\xc6\x87", 3) ? 1 : 9),
		      *move = pop + (*pop == 0x41 ? 2 : 1);

	return code[0] == 0xc9 && (move[-1] & 0xf8) == 0x58 && (move[0] & 0xfe) == 0x48 && move[1] == 0x8b &&
	       (move[2] & 0xf8) == 0xe0;
}

bool interpreter_has_left_frame(const struct java_walk *java, uint64_t pc)
{
	struct runtime_walk *walk = java->walk;
	size_t stride = walk->arch == ARCH_X86_64 ? 1 : 4;
	uint8_t bytes[MAX_EXIT_SIZE + 2 * WORD];

	memory_read(java->memory, pc - MAX_EXIT_SIZE, bytes, sizeof(bytes));
	for (size_t back = stride; back <= MAX_EXIT_SIZE; back += stride) {
		if (!removes_frame(walk->arch, bytes + MAX_EXIT_SIZE - back))
			continue;

		struct trace_path path = { pc - back };

		while (path.pc < pc)
			if (trace_step(walk, &path) >= STEP_RETURN)
				return false;
		return path.pc == pc;
	}
	return false;
}

bool interpreter_finish_exit(struct java_walk *java, struct frame_place place,
			     const struct frame_state *registers, struct frame_place *caller)
{
	const struct code_blob rest = { .start = place.pc, .end = place.pc + MAX_EXIT_SIZE };

	return frames_trace(java, &rest, place, registers, caller);
}

/* The sample goes to the caller. If that is compiled, the interpreter itself stands for the sampled frame. */
static bool add_exit(struct java_walk *java, struct frame_place place, struct frame_place *caller)
{
	struct code_blob blob;

	if (!interpreter_finish_exit(java, place, java->registers, caller))
		return false;
	if (hotspot_is_interpreter(java->layout, caller->pc))
		return true;
	if (!code_blob_find(java->walk, place.pc, &blob))
		return false;
	frames_add_code(java, &blob, place.pc, false);
	return true;
}

/* The frame holds the bytecode only as of its last call; a register has the current one, most of the time. */
static bool add_framed(struct java_walk *java, const struct method_entry *entry, struct frame_place *caller)
{
	const struct hotspot_layout *layout = java->layout;
	uint64_t link = java->top.fp, bytecode = sampled_register(java, layout->bytecode_register);
	uint64_t method = link + SLOT_METHOD < java->top.sp ? sampled_register(java, layout->method_register)
							    : memory_u64(java->memory, link + SLOT_METHOD);
	struct method_header header;

	if (link < java->top.sp || !method_read_header(java->walk, method, &header))
		return false;
	if (bytecode - header.bytecodes >= header.bytecode_size)
		bytecode = entry ? 0 : memory_u64(java->memory, link + layout->bytecode_slot);
	*caller = (struct frame_place){ memory_u64(java->memory, link + SLOT_RETURN),
					entry && java->top.pc < entry->sender_stored
						? sampled_register(java, layout->sender_register)
						: memory_u64(java->memory, link + SLOT_SENDER_SP),
					memory_u64(java->memory, link) };
	settle(java, caller);
	return frames_add_method(java, method, bytecode);
}

bool interpreter_add_sampled(struct java_walk *java, struct frame_place *caller)
{
	const struct hotspot_layout *layout = java->layout;
	const struct method_entry *entry = entry_at(layout, java->top.pc);
	uint64_t method = sampled_register(java, layout->method_register);
	struct frame_place place = java->top;

	/* Some intrinsics, such as Math.sqrt(), build no frame. */
	if (entry && !entry->linked)
		return frames_trace(java, &(struct code_blob){ .start = entry->start, .end = entry->end },
				    place, java->registers, caller) &&
		       frames_add_method(java, method, 0);
	if (entry && java->top.pc < entry->linked) {
		*caller =
			(struct frame_place){ return_address_in_entry(java, entry),
					      sampled_register(java, layout->sender_register), java->top.fp };
		settle(java, caller);
		return frames_add_method(java, method, 0);
	}
	return interpreter_has_left_frame(java, place.pc) ? add_exit(java, place, caller)
							  : add_framed(java, entry, caller);
}
