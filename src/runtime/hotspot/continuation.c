/*
 * Virtual threads. When one resumes, only its innermost frames may come back to the carrier's stack, and the
 * last of them returns to a barrier. The others stay frozen in stack chunks in the heap, where a frame's
 * pointers to other frames are counts of words.
 */
#include "arch/aarch64_word.h"
#include "runtime/hotspot/frames.h"

enum {
	FIRST_VERSION = 19,
	BARRIER_LEAD_IN = 32,
	MAX_NESTING = 64,
	MAX_CHUNKS = 1024,
	ENTER_LEAD_IN = 192,
	AARCH64_COLOR_BITS = 16
};

/* The barrier starts by loading the stack pointer from that field of the thread. */
static uint64_t entry_offset_in(const uint8_t *code, enum arch arch)
{
	for (size_t at = 0; at + 7 <= BARRIER_LEAD_IN; at += arch == ARCH_X86_64 ? 1 : 4) {
		uint32_t word = load_u32(code + at, false);

		if (arch == ARCH_X86_64 && (word & 0xffffff) == 0xa78b49) /* mov OFFSET(%r15), %rsp */
			return load_u32(code + at + 3, false);
		if (arch == ARCH_AARCH64 &&
		    (word & 0xffc003e0) == 0xf9400380) /* ldr REGISTER, [x28, #OFFSET] */
			return (uint64_t)field(word, 10, 12) * WORD;
	}
	return 0;
}

void hotspot_find_continuations(const struct runtime_attachment *attachment, struct hotspot_layout *layout)
{
	if (layout->version < FIRST_VERSION)
		return;

	uint64_t symbol = attach_local_symbol(attachment, "_ZN12StubRoutines19_cont_returnBarrierE");
	uint8_t code[BARRIER_LEAD_IN];

	layout->return_barrier = symbol ? memory_u64(attachment->memory, symbol) : 0;
	if (!layout->return_barrier ||
	    !memory_read(attachment->memory, layout->return_barrier, code, sizeof(code)))
		return;
	layout->continuation_entry = entry_offset_in(code, attachment->arch);
	layout->continuation = (struct continuation_symbols){
		attach_local_symbol(attachment, "_ZN17ContinuationEntry10_return_pcE"),
		attach_local_symbol(attachment, "_ZN28jdk_internal_vm_Continuation12_tail_offsetE"),
		attach_local_symbol(attachment, "_ZN26jdk_internal_vm_StackChunk14_parent_offsetE"),
		attach_local_symbol(attachment, "_ZN26jdk_internal_vm_StackChunk10_sp_offsetE"),
		attach_local_symbol(attachment, "_ZN26jdk_internal_vm_StackChunk14_bottom_offsetE"),
		attach_local_symbol(attachment, "_ZN26jdk_internal_vm_StackChunk12_size_offsetE"),
		attach_local_symbol(attachment, "_ZN26jdk_internal_vm_StackChunk15_argsize_offsetE"),
		attach_local_symbol(attachment, "_ZN23InstanceStackChunkKlass16_offset_of_stackE"),
		attach_local_symbol(attachment, "ZPointerLoadBadMask"),
		attach_local_symbol(attachment, "ZPointerLoadShift"),
	};
}

/* `offset` is the address of the variable that has the field's offset. */
static uint64_t field_of(const struct java_walk *java, uint64_t object, uint64_t offset)
{
	return object + memory_u32(java->memory, offset);
}

/* ZGC keeps a color in a pointer's low bits. One of a bad color may lead to where the object was. */
static uint64_t read_reference(const struct java_walk *java, uint64_t address)
{
	const struct hotspot_layout *layout = java->layout;
	const struct continuation_symbols *symbols = &layout->continuation;
	struct runtime_memory *memory = java->memory;

	if (layout->has_compressed_oops) {
		uint64_t narrow = memory_u32(memory, address);
		uint64_t shift = memory_u32(memory, layout->vm.statics.oop_shift) % 64;

		return narrow ? memory_u64(memory, layout->vm.statics.oop_base) + (narrow << shift) : 0;
	}

	uint64_t pointer = memory_u64(memory, address);
	uint64_t bad = symbols->bad_color ? memory_u64(memory, symbols->bad_color) : 0;

	if (!bad)
		return pointer;
	memory->failed |= pointer >> AARCH64_COLOR_BITS && pointer & bad;
	return pointer >> (java->walk->arch == ARCH_X86_64 ? memory_u64(memory, symbols->color_shift) % 64
							   : AARCH64_COLOR_BITS);
}

static uint64_t read_relative(const struct java_walk *java, uint64_t base, int64_t slot)
{
	return base + memory_u64(java->memory, base + slot) * WORD;
}

/* Returns a field that counts words, in bytes. */
static uint64_t read_words(const struct java_walk *java, uint64_t chunk, uint64_t offset)
{
	return (uint64_t)memory_u32(java->memory, field_of(java, chunk, offset)) * WORD;
}

static bool add_chunk(struct java_walk *java, uint64_t chunk)
{
	const struct continuation_symbols *symbols = &java->layout->continuation;
	struct runtime_memory *memory = java->memory;
	uint64_t stack = field_of(java, chunk, symbols->stack);
	uint64_t end = stack + (symbols->bottom ? read_words(java, chunk, symbols->bottom)
						: read_words(java, chunk, symbols->size) -
							  read_words(java, chunk, symbols->argument_size));
	uint64_t top = stack + read_words(java, chunk, symbols->stack_pointer);
	uint64_t own_top = top; /* without what a callee has added */

	while (top + LINK_SIZE < end && !frames_are_full(java)) {
		struct frame_place place = { without_signature(memory_u64(memory, top - WORD)), own_top };
		struct code_blob blob;

		if (hotspot_is_interpreter(java->layout, place.pc)) {
			uint64_t link = read_relative(java, top - LINK_SIZE, 0);

			if (link < top || link >= end || !frames_add_interpreted(java, link))
				return false;
			/* The slot after the bytecode's leads to the variables, which are a frame's last
			 * part. */
			if (read_relative(java, link, java->layout->bytecode_slot + WORD) + WORD >= end)
				break;
			own_top = read_relative(java, link, SLOT_SENDER_SP);
			top = link + LINK_SIZE;
		} else if (code_blob_find_return(java->walk, place.pc, &blob) && blob.frame_size &&
			   frames_add_caller(java, &blob, &place)) {
			top = own_top += blob.frame_size;
		} else {
			return false;
		}
	}
	return !memory->failed;
}

/*
 * A ContinuationEntry lies at the bottom of the frame that enters a continuation. The code of that frame
 * shows where it has the continuation, which comes as the first argument. The word before is the entry around
 * it.
 */
static uint64_t continuation_slot(const struct java_walk *java, uint64_t enter_return)
{
	uint8_t code[ENTER_LEAD_IN];
	bool is_x86 = java->walk->arch == ARCH_X86_64;

	memory_read(java->memory, enter_return - sizeof(code), code, sizeof(code));
	for (ptrdiff_t at = sizeof(code) - WORD; at >= 0; at -= is_x86 ? 1 : 4) {
		uint32_t word = load_u32(code + at, false);

		if (is_x86 && word == 0x24748948) /* mov %rsi, SLOT(%rsp) */
			return code[at + 4];
		if (!is_x86 && (word & 0xffc003ff) == 0xf90003e1) /* str x1, [sp, #SLOT] */
			return (uint64_t)field(word, 10, 12) * WORD;
	}
	return 0;
}

bool continuation_leave(struct java_walk *java, struct frame_place *place, bool with_frozen)
{
	const struct continuation_symbols *symbols = &java->layout->continuation;
	struct runtime_memory *memory = java->memory;

	if (!java->layout->continuation_entry)
		return false;

	uint64_t enter_return = memory_u64(memory, symbols->enter_return);
	uint64_t slot = continuation_slot(java, enter_return);
	uint64_t entry = memory_u64(memory, java->thread.address + java->layout->continuation_entry);

	for (int left = MAX_NESTING; left && entry && entry < place->sp; left--)
		entry = memory_u64(memory, entry + slot - WORD);
	*place = (struct frame_place){ enter_return, entry };
	if (!slot || !with_frozen)
		return slot;

	uint64_t chunk =
		read_reference(java, field_of(java, memory_u64(memory, entry + slot), symbols->tail));
	size_t listed = java->frames->size;

	for (int left = MAX_CHUNKS; chunk;
	     chunk = read_reference(java, field_of(java, chunk, symbols->parent)))
		if (!left-- || !add_chunk(java, chunk))
			return false;
	return java->frames->size > listed;
}
