#include "runtime/hotspot/trace.h"

enum {
	MAX_STEPS = 1500,
	SETTLING_STEPS = 40, /* more than lie between the steps of a prologue, an epilogue or a barrier */
	MAX_PENDING = 12,
	MAX_JUMPS = 128
};

struct trace {
	struct runtime_walk *walk;
	const struct code_blob *blob;
	const struct frame_convention *convention;
	bool is_adapter;
};

uint64_t trace_load(struct runtime_walk *walk, const struct trace_path *path, uint64_t address)
{
	for (uint32_t i = 0; i < path->store_count; i++)
		if (path->stores[i].address == address)
			return path->stores[i].value;

	/* A value may be loaded that the path does not need. */
	return memory_peek_u64(&walk->memory, address);
}

enum trace_step trace_store(struct trace_path *path, uint64_t address, uint64_t value)
{
	uint32_t at = 0;

	while (at < path->store_count && path->stores[at].address != address)
		at++;
	if (at == TRACE_MAX_STORES)
		return STEP_LOST;
	path->store_count += at == path->store_count;
	path->stores[at].address = address;
	path->stores[at].value = value;
	return STEP_NEXT;
}

enum trace_step trace_step(struct runtime_walk *walk, struct trace_path *path)
{
	path->target = 0;
	return walk->arch == ARCH_X86_64 ? trace_step_x86(walk, path) : trace_step_aarch64(walk, path);
}

static enum trace_step step(const struct trace *trace, struct trace_path *path)
{
	return path->pc < trace->blob->start || path->pc >= trace->blob->end ? STEP_TRAP
									     : trace_step(trace->walk, path);
}

static bool stays_inside(const struct trace *trace, const struct trace_path *path)
{
	return path->target >= trace->blob->start && path->target < trace->blob->end;
}

/* Code that jumps away leaves its return address as a call would. */
static struct frame_place caller_at_exit(const struct trace *trace, const struct trace_path *path,
					 enum trace_step exit)
{
	const struct frame_convention *convention = trace->convention;
	struct frame_place caller = { path->target, path->registers[convention->stack_pointer],
				      path->registers[convention->frame_pointer] };

	if (exit != STEP_RETURN && trace->walk->arch == ARCH_X86_64) {
		caller.pc = trace_load(trace->walk, path, caller.sp);
		caller.sp += WORD;
	} else if (exit != STEP_RETURN) {
		caller.pc = path->registers[convention->return_column];
	}
	caller.pc = without_signature(caller.pc);
	return caller;
}

/* A method's branches all have the same frame on both sides, so one path is enough. */
static bool trace_method(const struct trace *trace, struct trace_path *path, struct frame_place *caller)
{
	const uint64_t *stack_pointer = &path->registers[trace->convention->stack_pointer];

	for (int steps = 0, calm = 0; calm < SETTLING_STEPS; steps++, calm++) {
		uint64_t before = *stack_pointer;
		enum trace_step kind = step(trace, path);

		if (kind == STEP_LOST || steps == MAX_STEPS)
			return false;
		if (kind == STEP_RETURN || (kind == STEP_JUMP && !stays_inside(trace, path))) {
			*caller = caller_at_exit(trace, path, kind);
			return true;
		}
		if (kind == STEP_JUMP)
			path->pc = path->target;
		if (kind == STEP_TRAP || kind == STEP_JUMP_AWAY)
			break;
		/* A call may never return. Only a barrier goes on, to take back what it pushed. */
		if (kind == STEP_CALL && hotspot_is_generated(trace->walk->layout, path->target) &&
		    (step(trace, path) != STEP_NEXT || *stack_pointer == before))
			break;
		if (*stack_pointer != before)
			calm = 0;
	}

	uint64_t top = *stack_pointer + trace->blob->frame_size;

	*caller = (struct frame_place){ without_signature(trace_load(trace->walk, path, top - WORD)), top,
					trace_load(trace->walk, path, top - 2ULL * WORD) };
	return true;
}

/* Returns false if a path has gone there before. */
static bool visit(uint64_t *targets, size_t *count, uint64_t target)
{
	for (size_t i = 0; i < *count; i++)
		if (targets[i] == target)
			return false;
	if (*count == MAX_JUMPS)
		return false;
	targets[(*count)++] = target;
	return true;
}

/* A return is the surest way out. A direct jump to another stub, mostly for an error, is the least so. */
static bool trace_stub(const struct trace *trace, const struct trace_path *first, struct frame_place *caller)
{
	const struct hotspot_layout *layout = trace->walk->layout;
	struct trace_path pending[MAX_PENDING];
	uint64_t targets[MAX_JUMPS];
	size_t count = 1, target_count = 0;
	enum trace_step found = STEP_LOST;

	pending[0] = *first;
	for (int steps = 0; count && steps < MAX_STEPS; steps++) {
		struct trace_path *path = &pending[count - 1];
		enum trace_step kind = step(trace, path);

		if (kind == STEP_RETURN || (kind == STEP_JUMP_AWAY && trace->is_adapter)) {
			*caller = caller_at_exit(trace, path, kind);
			if (trace->is_adapter && !hotspot_is_interpreter(layout, caller->pc) &&
			    caller->pc != layout->call_stub_return)
				caller->sp = path->registers[layout->sender_register];
			return true;
		}
		if (kind == STEP_JUMP_AWAY || (kind == STEP_JUMP && !stays_inside(trace, path))) {
			if (found != STEP_JUMP_AWAY)
				*caller = caller_at_exit(trace, path, found = kind);
			count--;
		} else if (kind == STEP_JUMP && visit(targets, &target_count, path->target)) {
			path->pc = path->target;
		} else if (kind == STEP_JUMP || kind == STEP_TRAP || kind == STEP_LOST) {
			count--;
		} else if (kind == STEP_BRANCH && stays_inside(trace, path) && path->target > path->pc &&
			   count < MAX_PENDING && visit(targets, &target_count, path->target)) {
			/* Going forward skips the most. */
			pending[count] = *path;
			pending[count++].pc = path->target;
		}
	}
	return found != STEP_LOST;
}

bool trace_to_caller(struct runtime_walk *walk, const struct code_blob *blob, struct frame_place place,
		     const struct frame_state *registers, bool is_adapter, struct frame_place *caller)
{
	const struct trace trace = { walk, blob, frame_convention(walk->arch), is_adapter };
	struct trace_path path = { place.pc };

	for (unsigned number = 0; registers && number < TRACE_REGISTERS; number++)
		frame_state_register(registers, number, &path.registers[number]);
	/* The interpreter returns by a jump through one of these, into which it has popped the address. */
	if (walk->arch == ARCH_X86_64 && hotspot_is_interpreter(walk->layout, place.pc))
		path.popped = 1 << 0 | 1 << 5 | 1 << 13; /* rax, rdi, r13 */
	path.registers[trace.convention->stack_pointer] = place.sp;
	path.registers[trace.convention->frame_pointer] = place.fp;
	return blob->method && blob->frame_size ? trace_method(&trace, &path, caller)
						: trace_stub(&trace, &path, caller);
}

bool trace_follows_native_call(struct runtime_walk *walk, uint64_t address)
{
	const struct hotspot_layout *layout = walk->layout;
	struct runtime_memory *memory = &walk->memory;

	/* The call stub calls Java code through a register. */
	if (address == layout->call_stub_return)
		return false;
	if (walk->arch == ARCH_AARCH64) {
		uint32_t word = memory_u32(memory, address - 4);

		if (word >> 26 == 0x25) /* bl */
			return !hotspot_is_generated(walk->layout, address - 4 + ((int32_t)(word << 6) >> 4));
		return (word & 0xfffffc1f) == 0xd63f0000; /* blr */
	}
	if (memory_u8(memory, address - 5) == 0xe8)
		return !hotspot_is_generated(walk->layout, address + memory_i32(memory, address - 4));
	/* movabs $TARGET, %r10; call *%r10 */
	if (memory_u16(memory, address - 13) == 0xba49 && memory_u32(memory, address - 4) >> 8 == 0xd2ff41)
		return !hotspot_is_generated(walk->layout, memory_u64(memory, address - 11));
	return (memory_u16(memory, address - 2) & 0xf8ff) == 0xd0ff; /* call *REGISTER */
}
