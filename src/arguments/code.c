#include "arguments/code.h"

#include "base/sort.h"
#include "engine/unwinding.h"
#include "image/code.h"
#include "unwind/cfi_row.h"

enum {
	MAX_FUNCTION_SIZE = 1 << 20,
	MAX_MIRRORED_STEPS = 1 << 14,
	MAX_STORED_STEPS = 1 << 16,
	MAX_SWEEPS = 32
};

struct error *frame_shape_at(struct binary *binary, struct elf_address address, struct frame_shape *shape)
{
	*shape = (struct frame_shape){ NO_REGISTER };
	for (enum cfi_kind kind = CFI_EH_FRAME; kind <= CFI_DEBUG_FRAME; kind++) {
		const struct cfi_table *table;
		struct cfi_entry entry;
		struct cfi_row row;

		TRY(unwinding_table(binary, kind, &table));
		if (!cfi_table_find(table, address, &entry) || !cfi_row_at(&entry, address, &row))
			continue;
		shape->is_known = true;
		if (row.cfa.how == CFI_IN_REGISTER)
			*shape = (struct frame_shape){ row.cfa.source, true, (int32_t)row.cfa.offset };
		break;
	}
	return NULL;
}

bool frame_shape_slot(struct frame_shape shape, struct stack_slot place, int64_t *slot)
{
	*slot = (int64_t)(int32_t)place.offset - (place.base == NO_ID ? 0 : shape.offset);
	return place.base == NO_ID || (shape.base != NO_REGISTER && place.base == shape.base);
}

static struct frame_shape find_settled(const struct code_map *map)
{
	uint8_t stack_pointer = frame_convention(map->arch)->stack_pointer;
	uint8_t frame_pointer = frame_convention(map->arch)->frame_pointer;
	struct frame_shape settled = map->steps.items[0].shape;
	bool has_grown = false;

	vector_for_each(step, &map->steps)
		if (step->shape.is_known &&
		    (step->shape.base == frame_pointer || step->shape.base == NO_REGISTER))
			return step->shape;
	vector_for_each(step, &map->steps) {
		if (step->shape.offset > settled.offset) {
			settled = step->shape;
			has_grown = true;
		} else if (has_grown &&
			   (step->shape.offset < settled.offset || step->effect.flow != FLOW_NEXT ||
			    step->effect.base == stack_pointer)) {
			break;
		}
	}
	return settled;
}

/* Each look at the CFI runs the function's program anew, so only what can move the CFA causes one. */
static bool may_reshape(const struct code_map *map, const struct code_step *step)
{
	const struct frame_convention *convention = frame_convention(map->arch);

	return map->arch != ARCH_X86_64 || step->effect.flow > FLOW_BRANCH ||
	       step->effect.flow == FLOW_PADDING || step->effect.flow == FLOW_CALL ||
	       step->effect.written & (1U << convention->stack_pointer | 1U << convention->frame_pointer);
}

struct error *code_map_build(struct code_map *map, struct binary *binary, const struct routine *function)
{
	uint64_t size = min_u64(function->end.value - function->entry.value, MAX_FUNCTION_SIZE), at = 0;
	CLEANUP(free_pointer) uint8_t *code = malloc(size + 1);

	TRY_ALLOC(code);
	map->arch = image_arch(binary->image);
	if (!frame_convention(map->arch))
		return NULL;
	size = image_read_code(binary->image, function->entry, code, size);
	while (at < size) {
		uint64_t address = function->entry.value + at;
		struct code_step step = { address, effect_decode(map->arch, code + at, size - at, address) };

		if (!step.effect.size)
			break;
		if (at && !may_reshape(map, vector_last(&map->steps)))
			step.shape = vector_last(&map->steps)->shape;
		else
			TRY(frame_shape_at(binary, ELF_ADDRESS(address), &step.shape));
		TRY_ALLOC(vector_push(&map->steps, step));
		at += step.effect.size;
	}
	map->is_whole = at == function->end.value - function->entry.value && !function->has_other_parts;
	if (map->steps.count)
		map->settled = find_settled(map);
	return NULL;
}

bool code_step_slot(const struct code_step *step, int64_t *slot)
{
	return step->effect.base != NO_REGISTER &&
	       frame_shape_slot(step->shape,
				(struct stack_slot){ step->effect.base, step->effect.displacement }, slot);
}

/* A bit for each of the first bytes of `slot` that lie in the other range. */
static uint32_t overlap(int64_t slot, int64_t start, int64_t size)
{
	uint32_t bytes = 0;

	for (int i = 0; i < DATUM_SIZE; i++)
		bytes |= (uint32_t)(slot + i >= start && slot + i < start + size) << i;
	return bytes;
}

struct slot_use code_map_slot_use(const struct code_map *map, int64_t slot, uint32_t wanted)
{
	struct slot_use use = { UINT64_MAX };
	uint64_t first_turn = UINT64_MAX;
	uint32_t stored = 0;

	vector_for_each(step, &map->steps) {
		uint64_t next = step->address + step->effect.size;
		int64_t operand;

		if (step->effect.flow > FLOW_PADDING)
			first_turn = min_u64(first_turn, next);
		if (!code_step_slot(step, &operand))
			continue;

		uint32_t touched =
			wanted & overlap(slot, operand, step->effect.takes_address ? 1 : step->effect.width);

		use.escapes |= touched && step->effect.takes_address;
		if (!step->effect.stores)
			continue;
		use.is_assigned |= touched & stored;
		stored |= touched;
		if (stored == wanted)
			use.filled = min_u64(use.filled, next);
	}
	/*
	 * Without such a store it is filled in a way that is not followed here, but still in the first block.
	 */
	if (use.filled == UINT64_MAX)
		use.filled = first_turn;
	return use;
}

static void forget_register(struct mirror *mirrors, unsigned number)
{
	mirrors[number] = (struct mirror){ 0 };
	for (size_t i = 0; i < MIRROR_REGISTERS; i++)
		if (mirrors[i].alias == number)
			mirrors[i].alias_width = mirrors[i].alias = 0;
}

static void note_store(struct mirror *mirrors, const struct effect *effect, int64_t slot)
{
	for (size_t i = 0; i < MIRROR_REGISTERS; i++)
		if (mirrors[i].slot < slot + effect->width && slot < mirrors[i].slot + mirrors[i].width)
			mirrors[i].width = mirrors[i].slot = 0;
	if (effect->from == NO_REGISTER)
		return;

	struct mirror *source = &mirrors[effect->from];
	struct mirror *holders[] = { source, source->alias_width >= effect->moved ? &mirrors[source->alias]
										  : source };

	for (size_t i = 0; i < ARRAY_SIZE(holders); i++)
		if (!holders[i]->width) {
			holders[i]->slot = (int32_t)slot;
			holders[i]->width = effect->moved;
		}
}

static void apply(const struct code_step *step, struct mirror *mirrors)
{
	const struct effect *effect = &step->effect;
	int64_t slot;
	bool in_frame = code_step_slot(step, &slot);

	if (in_frame && effect->stores)
		note_store(mirrors, effect, slot);

	struct mirror source = effect->from == NO_REGISTER ? (struct mirror){ 0 } : mirrors[effect->from];

	for (unsigned i = 0; i < MIRROR_REGISTERS; i++) {
		struct mirror before = mirrors[i];

		if (effect->written >> i & 1 || effect->flow == FLOW_CALL)
			forget_register(mirrors, i);
		if (!(effect->written >> i & 1) && frame_convention(ARCH_X86_64)->callee_saved >> i & 1) {
			mirrors[i].origin = before.origin;
			mirrors[i].origin_width = before.origin_width;
		}
	}
	if (effect->to != NO_REGISTER && in_frame)
		mirrors[effect->to] = (struct mirror){ (int32_t)slot, effect->moved };
	else if (effect->to != NO_REGISTER && effect->from != NO_REGISTER)
		mirrors[effect->to] =
			(struct mirror){ .alias = effect->from,
					 .alias_width = effect->from == effect->to ? 0 : effect->moved,
					 .origin = source.origin,
					 .origin_width = min_u64(source.origin_width, effect->moved) };
}

struct sweep {
	struct code_map *map;
	bool *reached;
	bool changed;
	size_t first_turn; /* the step that ends the first block */
};

static size_t step_at(const struct code_map *map, uint64_t address)
{
	size_t count = vector_count_up_to(&map->steps, address);

	return count && map->steps.items[count - 1].address == address ? count - 1 : SIZE_MAX;
}

static void merge(struct sweep *sweep, size_t index, const struct mirror *arriving)
{
	if (index >= sweep->map->steps.count)
		return;

	struct mirror *held = sweep->map->mirrors[index];

	for (size_t i = 0; i < MIRROR_REGISTERS; i++) {
		if (!sweep->reached[index])
			held[i] = arriving[i];
		if (held[i].width &&
		    (held[i].slot != arriving[i].slot || held[i].width != arriving[i].width)) {
			held[i].width = held[i].slot = 0;
			sweep->changed = true;
		}
		if (held[i].alias_width &&
		    (held[i].alias != arriving[i].alias || held[i].alias_width != arriving[i].alias_width)) {
			held[i].alias_width = held[i].alias = 0;
			sweep->changed = true;
		}
		if (held[i].origin && held[i].origin != arriving[i].origin) {
			held[i].origin = 0;
			sweep->changed = true;
		}
		if (held[i].origin_width > arriving[i].origin_width) {
			held[i].origin_width = arriving[i].origin_width;
			sweep->changed = true;
		}
	}
	sweep->changed |= !sweep->reached[index];
	sweep->reached[index] = true;
}

static void follow(struct sweep *sweep)
{
	const struct code_map *map = sweep->map;

	for (size_t i = 0; i < map->steps.count; i++) {
		const struct effect *effect = &map->steps.items[i].effect;
		struct mirror after[MIRROR_REGISTERS];

		if (!sweep->reached[i])
			continue;
		memcpy(after, map->mirrors[i], sizeof(after));
		apply(&map->steps.items[i], after);
		if (effect->flow <= FLOW_BRANCH)
			merge(sweep, i + 1, after);
		if (effect->flow == FLOW_BRANCH || effect->flow == FLOW_JUMP)
			merge(sweep, step_at(map, effect->target), after);
		/* A jump table leads anywhere but into the prologue. */
		for (size_t to = sweep->first_turn + 1;
		     effect->flow == FLOW_ANYWHERE && to < map->steps.count; to++)
			merge(sweep, to, after);
	}
}

/* Code that no jump leads to is a landing pad, where nothing is known. */
static void enter_unreached(struct sweep *sweep)
{
	static const struct mirror none[MIRROR_REGISTERS];

	for (size_t i = 0; i < sweep->map->steps.count; i++)
		if (!sweep->reached[i] && sweep->map->steps.items[i].effect.flow != FLOW_PADDING)
			merge(sweep, i, none);
}

static struct error *find_mirrors(struct code_map *map)
{
	CLEANUP(free_pointer) bool *reached = calloc(map->steps.count, sizeof(*reached));
	struct sweep sweep = { map, reached, true };

	map->mirrors = calloc(map->steps.count, sizeof(*map->mirrors));
	TRY_ALLOC(reached && map->mirrors);
	reached[0] = true;
	for (size_t i = 0; i < MIRROR_REGISTERS; i++)
		map->mirrors[0][i] = (struct mirror){ .origin = i + 1, .origin_width = 8 };
	while (sweep.first_turn < map->steps.count &&
	       map->steps.items[sweep.first_turn].effect.flow <= FLOW_PADDING)
		sweep.first_turn++;
	for (int i = 0; i < MAX_SWEEPS && sweep.changed; i++) {
		sweep.changed = false;
		follow(&sweep);
		if (!sweep.changed)
			enter_unreached(&sweep);
	}
	map->is_whole = !sweep.changed;
	return NULL;
}

struct error *code_map_mirrors(struct code_map *map, struct elf_address address,
			       const struct mirror **mirrors)
{
	size_t index = step_at(map, address.value);

	*mirrors = NULL;
	if (index == SIZE_MAX || map->arch != ARCH_X86_64 || !map->is_whole ||
	    map->steps.count > MAX_MIRRORED_STEPS)
		return NULL;
	if (!map->mirrors)
		TRY(find_mirrors(map));
	if (map->is_whole)
		*mirrors = map->mirrors[index];
	return NULL;
}

static bool narrow(uint32_t *stored, size_t count, size_t index, uint32_t arriving)
{
	bool changes = index < count && stored[index] & ~arriving;

	if (changes)
		stored[index] &= arriving;
	return changes;
}

/* Returns whether anything changed. A jump table may lead to any step that follows a jump or return. */
static bool follow_stores(const struct code_map *map, int64_t slot, uint32_t *stored, uint32_t *anywhere)
{
	size_t count = map->steps.count;
	bool changed = false, is_run_into = true;

	for (size_t i = 0; i < count; i++) {
		const struct effect *effect = &map->steps.items[i].effect;
		int64_t operand;

		if (!is_run_into)
			changed |= narrow(stored, count, i, *anywhere);

		uint32_t after = stored[i];

		if (effect->stores && code_step_slot(&map->steps.items[i], &operand))
			after |= overlap(slot, operand, effect->width);
		is_run_into = effect->flow <= FLOW_BRANCH;
		if (is_run_into)
			narrow(stored, count, i + 1, after);
		if (effect->flow == FLOW_BRANCH || effect->flow == FLOW_JUMP)
			changed |= narrow(stored, count, step_at(map, effect->target), after);
		if (effect->flow == FLOW_ANYWHERE)
			changed |= narrow(anywhere, 1, 0, after);
	}
	return changed;
}

struct error *code_map_stored(struct code_map *map, struct elf_address address, int64_t slot,
			      uint32_t *stored)
{
	size_t index = step_at(map, address.value), size = map->steps.count * sizeof(*stored);

	if (index == SIZE_MAX || map->steps.count > MAX_STORED_STEPS)
		return NULL;

	uint32_t **known = map_put(&map->stored, &slot);

	TRY_ALLOC(known);
	if (!*known) {
		uint32_t anywhere = UINT32_MAX;
		bool changed = true;

		*known = malloc(size);
		TRY_ALLOC(*known);
		memset(*known, 0xff, size);
		**known = 0;
		for (int i = 0; i < MAX_SWEEPS && changed; i++)
			changed = follow_stores(map, slot, *known, &anywhere);
		if (changed)
			memset(*known, 0, size);
	}
	*stored = (*known)[index];
	return NULL;
}

uint32_t code_map_unwritten(const struct code_map *map, struct elf_address address)
{
	uint32_t written = 0;

	vector_for_each(step, &map->steps) {
		if (step->address == address.value)
			return ~written;
		if (step->effect.flow > FLOW_PADDING)
			break;
		written |= step->effect.written;
	}
	return 0;
}

bool code_map_base_is_astray(const struct code_map *map, struct elf_address address, uint32_t base)
{
	size_t index = step_at(map, address.value), first_use = 0;

	if (index == SIZE_MAX || map->arch != ARCH_X86_64)
		return false;
	while (first_use < map->steps.count && map->steps.items[first_use].effect.base != base)
		first_use++;
	/* Arguments are pushed and popped, and the frame is left, within one block. */
	for (size_t i = index; i > first_use && map->steps.items[i - 1].effect.flow <= FLOW_CALL; i--) {
		const struct effect *effect = &map->steps.items[i - 1].effect;

		if (effect->flow != FLOW_CALL && effect->written >> base & 1)
			return true;
	}
	return index < first_use;
}

bool code_map_touches(const struct code_map *map, int64_t slot, uint64_t size)
{
	vector_for_each(step, &map->steps) {
		int64_t operand;

		if (code_step_slot(step, &operand) && operand >= slot && (uint64_t)(operand - slot) < size)
			return true;
	}
	return false;
}

void code_map_free(struct code_map *map)
{
	vector_free(&map->steps);
	free(map->mirrors);
	vector_for_each(stored, &map->stored.values)
		free(*stored);
	map_free(&map->stored);
}
