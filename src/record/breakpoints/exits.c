#include "record/breakpoints/exits.h"

#include "arch/effect.h"
#include "engine/unwinding.h"
#include "image/code.h"
#include "image/names.h"
#include "unwind/cfi_entry.h"

enum {
	DIRECT_CALL_SIZE = 5,
	MAX_PIECES = 8,
	MAX_PIECE_SIZE = 1 << 20
};

struct piece {
	uint64_t start, end;
};

/* Goes through the instructions of a function, and of those that it jumps to. */
struct sweep {
	struct code_bounds *code;
	bool is_go;
	uint64_t sought; /* a target of jumps */
	struct piece pieces[MAX_PIECES];
	size_t piece_count;

	struct function_exits exits;
	bool jumps_to_sought, calls_setjmp;
};

static struct error *need_frames(struct code_bounds *code)
{
	bool has_tried = code->has_tried_frames;

	code->has_tried_frames = true;
	return has_tried ? NULL : unwinding_load_table(code->image, CFI_EH_FRAME, &code->frames);
}

/* Leaves `*piece` empty if no function is known there. */
static struct error *find_piece(struct code_bounds *code, uint64_t address, struct piece *piece)
{
	const struct image_symbol *symbol;
	struct cfi_entry entry;

	TRY(image_find_symbol(code->image, ELF_ADDRESS(address), &symbol));
	*piece = symbol && !symbol->unsized ? (struct piece){ symbol->start, symbol->end }
					    : (struct piece){ 0 };
	if (piece->end)
		return NULL;
	TRY(need_frames(code));
	if (cfi_table_find(code->frames, ELF_ADDRESS(address), &entry))
		*piece = (struct piece){ entry.start, saturating_add(entry.start, entry.size) };
	return NULL;
}

static struct error *reach(struct sweep *sweep, uint64_t address)
{
	struct piece piece = { 0 };

	for (size_t i = 0; i < sweep->piece_count; i++)
		if (sweep->pieces[i].start <= address && address < sweep->pieces[i].end)
			return NULL;
	if (sweep->piece_count < MAX_PIECES && !image_is_stub(sweep->code->image, ELF_ADDRESS(address)))
		TRY(find_piece(sweep->code, address, &piece));
	if (piece.end && piece.end - piece.start <= MAX_PIECE_SIZE)
		sweep->pieces[sweep->piece_count++] = piece;
	else
		sweep->exits.is_complete = false;
	return NULL;
}

/* A switch in position-independent code adds its table's address to an offset, just before it jumps. */
static bool adds_registers(const uint8_t *bytes, size_t size)
{
	return size == 3 && (bytes[0] & 0xf8) == 0x48 && bytes[1] == 0x01 && bytes[2] >= 0xc0;
}

static struct error *note_callee(struct sweep *sweep, uint64_t address)
{
	const struct image_symbol *symbol;

	TRY(image_find_symbol(sweep->code->image, ELF_ADDRESS(address), &symbol));
	sweep->calls_setjmp |= symbol && strstr(symbol->name, "setjmp");
	return NULL;
}

static struct error *sweep_piece(struct sweep *sweep, struct piece piece)
{
	struct function_exits *exits = &sweep->exits;
	bool follows_addition = false;

	for (uint64_t at = piece.start; at < piece.end;) {
		uint8_t bytes[MAX_INSTRUCTION_SIZE];
		size_t size = image_read_code(sweep->code->image, ELF_ADDRESS(at), bytes, sizeof(bytes));
		struct effect effect = effect_decode(ARCH_X86_64, bytes, size, at);

		if (!effect.size) {
			exits->is_complete = false;
			break;
		}
		if (effect.flow == FLOW_END && exits->count < BREAKPOINT_SLOTS)
			exits->addresses[exits->count++] = at;
		else if (effect.flow == FLOW_END)
			exits->is_complete = false;
		/* Go makes no tail calls through pointers. */
		if (effect.flow == FLOW_ANYWHERE && !follows_addition && !sweep->is_go)
			exits->is_complete = false;
		if (effect.flow == FLOW_BRANCH || effect.flow == FLOW_JUMP) {
			sweep->jumps_to_sought |= effect.target == sweep->sought;
			TRY(reach(sweep, effect.target));
		}
		if (effect.flow == FLOW_CALL && effect.target && sweep->sought)
			TRY(note_callee(sweep, effect.target));
		follows_addition = adds_registers(bytes, effect.size);
		at += effect.size;
	}
	return NULL;
}

static struct error *sweep_from(struct sweep *sweep, uint64_t address)
{
	sweep->exits.is_complete = image_arch(sweep->code->image) == ARCH_X86_64;
	if (sweep->exits.is_complete)
		TRY(reach(sweep, address));
	for (size_t i = 0; i < sweep->piece_count; i++)
		TRY(sweep_piece(sweep, sweep->pieces[i]));
	return NULL;
}

struct error *function_exits_find(struct code_bounds *code, uint64_t entry, bool is_go,
				  struct function_exits *exits)
{
	struct sweep sweep = { code, is_go };

	TRY(sweep_from(&sweep, entry));
	*exits = sweep.exits;
	return NULL;
}

struct error *return_site_analyse(struct code_bounds *code, uint64_t address, struct return_site *site)
{
	struct sweep sweep = { code, .sought = address };
	uint64_t call_address = address - DIRECT_CALL_SIZE;
	uint8_t bytes[DIRECT_CALL_SIZE];
	struct cfi_entry entry;

	TRY(sweep_from(&sweep, address - 1));
	TRY(need_frames(code));
	*site = (struct return_site){ .is_join = sweep.jumps_to_sought || !sweep.piece_count };
	site->may_catch =
		sweep.calls_setjmp || !sweep.piece_count ||
		(cfi_table_find(code->frames, ELF_ADDRESS(address - 1), &entry) && entry.may_have_handlers);
	if (!sweep.piece_count)
		return NULL;

	size_t size = image_read_code(code->image, ELF_ADDRESS(call_address), bytes, sizeof(bytes));
	struct effect call = effect_decode(ARCH_X86_64, bytes, size, call_address);

	site->callee = call.flow == FLOW_CALL && call.size == DIRECT_CALL_SIZE ? call.target : 0;
	site->calls_stub = site->callee && image_is_stub(code->image, ELF_ADDRESS(site->callee));
	return NULL;
}

/* Bytes that only look like such a call do no harm, since no instruction starts after them. */
struct error *function_exits_find_callers(struct code_bounds *code, uint64_t entry,
					  struct function_exits *sites)
{
	const uint8_t call_opcode = 0xe8;
	struct image_section text = image_code_around(code->image, ELF_ADDRESS(entry));

	*sites = (struct function_exits){ 0 };
	if (image_arch(code->image) != ARCH_X86_64)
		return NULL;
	for (size_t at = 0; at + DIRECT_CALL_SIZE <= text.size && sites->count < BREAKPOINT_SLOTS; at++) {
		uint64_t address = text.address.value + at + DIRECT_CALL_SIZE;
		struct return_site site;

		if (text.bytes[at] != call_opcode ||
		    address + (int32_t)load_u32(text.bytes + at + 1, false) != entry)
			continue;
		TRY(return_site_analyse(code, address, &site));
		if (!site.may_catch || !site.is_join)
			sites->addresses[sites->count++] = address;
	}
	return NULL;
}
