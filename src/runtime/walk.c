#include "runtime/walk.h"

#include "base/clock.h"

struct runtime_walk *walk_create(enum arch arch, clockid_t clock)
{
	struct runtime_walk *walk = calloc(1, sizeof(*walk));
	struct error *error = walk ? memory_create(&walk->memory) : NULL;

	if (!walk || error) {
		error_destroy(error);
		free(walk);
		return NULL;
	}
	walk->arch = arch;
	walk->clock = clock;
	return walk;
}

void walk_destroy(struct runtime_walk *walk)
{
	if (!walk)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(walk->scratch); i++)
		buffer_free(&walk->scratch[i]);
	memory_free(&walk->memory);
	vector_free(&walk->frames);
	vector_free(&walk->segments);
	free(walk);
}

void walk_begin(struct runtime_walk *walk, const struct frame_state *registers)
{
	const struct frame_convention *convention = frame_convention(walk->arch);

	walk->registers = *registers;
	walk->program_counter = registers->registers[convention->program_counter];
	walk->stack_pointer = registers->registers[convention->stack_pointer];
	walk->frame_pointer = registers->registers[convention->frame_pointer];
	walk->frames.count = walk->segments.count = 0;
	walk->is_cut = walk->lacks_memory = false;
}

bool walk_run(struct runtime_walk *walk, struct runtime_instance *instance, struct runtime_thread *thread,
	      struct remote_memory memory)
{
	walk->instance = instance;
	walk->layout = instance->layout;
	walk->thread = thread;
	walk->released = 0;
	memory_begin(&walk->memory, memory, &thread->habit);

	bool is_whole = instance->runtime->walk(walk);

	walk_release_thread(walk);
	walk_end_at_anchor(walk, 0);
	for (size_t i = 0; i < ARRAY_SIZE(walk->scratch); i++) {
		walk->lacks_memory |= walk->scratch[i].failed;
		if (walk->scratch[i].failed || walk->scratch[i].capacity > WALK_MAX_CODE_SIZE)
			buffer_free(&walk->scratch[i]);
		walk->scratch[i].size = 0;
	}
	return is_whole && !walk->memory.failed && !walk->lacks_memory;
}

void walk_release_thread(struct runtime_walk *walk)
{
	if (walk->released)
		return;
	walk->released = clock_now(walk->clock);
	/* What is read from here on is read once, so the next walk has no use for it. */
	memory_note_habit(&walk->memory, &walk->thread->habit);
}

bool walk_is_in_register(const struct runtime_walk *walk, uint64_t value)
{
	for (unsigned number = 0; number < FRAME_REGISTERS; number++)
		if (walk->registers.known >> number & 1 && walk->registers.registers[number] == value)
			return true;
	return false;
}

bool walk_read_file(struct runtime_walk *walk, const char *path, size_t max_size, struct buffer *out)
{
	walk_release_thread(walk);
	return walk->read_file && walk->read_file(walk->thread->tid, path, max_size, out);
}

static bool add_frame(struct runtime_walk *walk, struct runtime_frame frame)
{
	walk->is_cut |= walk->frames.count == WALK_MAX_FRAMES;
	if (!walk->is_cut)
		walk->lacks_memory |= !vector_push(&walk->frames, frame);
	return !walk->is_cut && !walk->lacks_memory;
}

bool walk_add_function(struct runtime_walk *walk, const struct runtime_function *function, uint32_t line)
{
	walk->lacks_memory |= !function;
	return function && add_frame(walk, (struct runtime_frame){ function, .line = line });
}

bool walk_add_code(struct runtime_walk *walk, uint64_t address, const struct runtime_code *code,
		   bool is_return)
{
	return add_frame(walk, (struct runtime_frame){ NULL, code, address, .is_return = is_return });
}

/* A segment without frames is left out. */
static void end_segment(struct runtime_walk *walk, struct runtime_segment segment)
{
	segment.first = 0;
	if (walk->segments.count)
		segment.first = vector_last(&walk->segments)->first + vector_last(&walk->segments)->count;
	segment.count = walk->frames.count - segment.first;
	if (segment.count)
		walk->lacks_memory |= !vector_push(&walk->segments, segment);
}

void walk_end_at_anchor(struct runtime_walk *walk, uint64_t anchor)
{
	end_segment(walk, (struct runtime_segment){ .place = anchor });
}

void walk_end_at_caller(struct runtime_walk *walk, uint64_t stack_pointer, struct native_caller caller)
{
	end_segment(walk,
		    (struct runtime_segment){ .is_machine = true, .place = stack_pointer, .caller = caller });
}
