#include "analysis/values/reading.h"

#include <linux/hw_breakpoint.h>

#include "image/code.h"

enum {
	RED_ZONE = 128,
	DIRECT_CALL_SIZE = 5,
	MAX_INSTRUCTION_SIZE = 15
};

enum value_source value_source_of(const struct metadata *metadata, const struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (attr->type == PERF_TYPE_BREAKPOINT && attr->bp_type == HW_BREAKPOINT_X)
		return SOURCE_BREAKPOINT;
	if (attr->type == PERF_TYPE_SOFTWARE)
		return attr->config <= PERF_COUNT_SW_TASK_CLOCK ? SOURCE_TIMER : SOURCE_EVENT;
	if (metadata->arch != ARCH_X86_64 || (!attr->precise_ip && !event->is_ibs))
		return SOURCE_EVENT;
	return metadata_has_amd_cpu(metadata) ? SOURCE_IBS : SOURCE_PEBS;
}

static void take(struct frame_state *state, const struct frame_convention *convention,
		 const struct sample_registers *registers)
{
	if (registers->abi == PERF_SAMPLE_REGS_ABI_64 && registers->values.swapped == FRAME_DATA_SWAPPED)
		frame_state_take_registers(state, convention, registers->mask, registers->values.bytes);
}

static void load_state(struct value_reader *reader, const struct sample *sample)
{
	const struct frame_convention *convention =
		frame_convention(engine_metadata(reader->callers.points->engine)->arch);
	struct frame_state *state = &reader->callers.leaf;

	state->known = state->stack_size = state->stack_start = 0;
	reader->stack_gap = GAP_NO_STACK;
	if (!convention || (sample->mode != PERF_RECORD_MISC_USER && sample->mode != PERF_RECORD_MISC_KERNEL))
		return;
	/* In the kernel, the user's registers and stack are those of the system call. */
	if (sample->mode == PERF_RECORD_MISC_USER)
		take(state, convention, &sample->user_registers);
	if (sample->user_stack.size &&
	    !frame_state_register(state, convention->stack_pointer, &state->stack_start)) {
		state->stack = sample->user_stack.bytes;
		state->stack_size = sample->user_stack.size;
		reader->stack_gap = GAP_NONE;
	}
	take(state, convention, &sample->interrupt_registers);
}

static struct effect effect_at(const struct value_point *point, uint64_t address)
{
	uint8_t code[MAX_INSTRUCTION_SIZE];
	size_t size = point->binary ? image_read_code(point->binary->image, ELF_ADDRESS(address), code,
						      sizeof(code))
				    : 0;

	return size ? effect_decode(ARCH_X86_64, code, size, address) : (struct effect){ 0 };
}

/*
 * With PEBS the stack is copied some instructions after the registers, when the function may have returned.
 * If it has called another since, the return address no longer follows a call of this one.
 */
static void vet_late_stack(struct value_reader *reader)
{
	struct value_callers *callers = &reader->callers;
	const struct value_frame *caller = reader->point->body ? value_caller_of(callers->frames) : NULL;

	if (caller && caller->point->binary == reader->point->binary) {
		struct effect call =
			effect_at(caller->point, caller->point->address.value - DIRECT_CALL_SIZE);

		if (call.flow == FLOW_CALL && call.target == reader->point->body->routine->entry.value)
			return;
	}
	callers->leaf.stack_size = 0;
	callers->count = callers->depth = 1;
	reader->stack_gap = GAP_SKID;
}

/* PEBS has the registers as the instruction left them, which belong to the next. IBS has none of its own. */
static struct error *correct_for_skid(struct value_reader *reader, const struct item *item,
				      struct viewpoint from, enum value_source source, uint64_t *address)
{
	bool is_exact = item->record.misc & PERF_RECORD_MISC_EXACT_IP;

	if (source == SOURCE_IBS ? is_exact : !event_samples(item->event, PERF_SAMPLE_REGS_INTR))
		reader->gap = GAP_SKID;
	if (source == SOURCE_IBS || !is_exact)
		return NULL;

	struct effect effect = effect_at(reader->point, reader->point->address.value);

	if (!effect.size || effect.flow > FLOW_PADDING) {
		reader->gap = GAP_SKID;
		return NULL;
	}
	*address += effect.size;
	return value_point_at(reader->callers.points, &from, RUNTIME_ADDRESS(*address), false,
			      &reader->point);
}

struct error *value_reader_start(struct value_reader *reader, const struct item *item,
				 const struct sample *sample, enum value_source source)
{
	struct value_points *points = reader->callers.points;
	struct worker *worker = engine_worker(points->engine, 0);
	struct viewpoint from =
		worker_viewpoint(worker, worker_task(worker, sample->pid, sample->tid, item->moment),
				 sample->mode, item->moment);
	uint64_t address = sample->ip;

	load_state(reader, sample);
	reader->gap = reader->callers.leaf.known ? GAP_NONE : GAP_NO_REGISTER;
	TRY(value_point_at(points, &from, RUNTIME_ADDRESS(address), false, &reader->point));
	if (source == SOURCE_PEBS || source == SOURCE_IBS)
		TRY(correct_for_skid(reader, item, from, source, &address));
	value_callers_start(&reader->callers, sample, from, reader->point, address);

	/*
	 * A loop can run through a function's first instruction, where a timer cannot tell a call from a
	 * jump.
	 */
	reader->callers.is_at_entry = source == SOURCE_BREAKPOINT && reader->point->is_entry;
	if (source == SOURCE_PEBS && !reader->stack_gap)
		vet_late_stack(reader);
	return value_point_plan(points, reader->point);
}

static enum value_gap gap_of(const struct value_reader *reader, enum frame_fault fault)
{
	switch (fault) {
	case FAULT_ABOVE_COPY:
	case FAULT_BELOW_COPY:
		return reader->stack_gap ? reader->stack_gap : GAP_NOT_COPIED;
	case FAULT_UNKNOWN_REGISTER:
	case FAULT_NO_FRAME:
		return GAP_NO_REGISTER;
	case FAULT_VECTOR_REGISTER:
		return GAP_VECTOR_REGISTER;
	case FAULT_ENTRY_VALUE:
		return reader->stack_gap ? reader->stack_gap : GAP_ENTRY_VALUE;
	case FAULT_BAD_RULE:
		return GAP_EXPRESSION;
	default:
		return GAP_OPTIMISED_OUT;
	}
}

static enum frame_fault read_passed(const struct value_reader *reader, const struct passing *passing,
				    size_t size, struct datum *datum)
{
	const struct location_frame *frame = &reader->callers.frames[0].location;
	enum frame_fault fault =
		location_read(&passing->location, frame, passing->is_indirect ? 8 : size, datum);

	if (!passing->is_indirect)
		return fault;

	uint64_t address = load_u64(datum->bytes, FRAME_DATA_SWAPPED);

	*datum = (struct datum){ 0 };
	return fault ? fault : datum_load(datum, 0, size, frame->state, address);
}

static void read_mirrors(const struct frame_state *state, const struct point_parameter *plan,
			 struct datum *datum)
{
	for (unsigned number = 0; number < MIRROR_REGISTERS; number++) {
		const struct mirror *mirror = &plan->mirrors[number];
		uint64_t value, offset = mirror->slot - plan->slot;

		if (offset < DATUM_SIZE && !frame_state_register(state, number, &value))
			datum_set(datum, offset, mirror->width, value);
	}
}

static enum value_gap read_current(const struct value_reader *reader, const struct point_parameter *plan,
				   size_t size, struct datum *datum)
{
	const struct location_frame *frame = &reader->callers.frames[0].location;

	if (plan->is_unready)
		return GAP_PROLOGUE;

	enum frame_fault fault = location_read(&plan->location, frame, size, datum);
	bool is_doubted = datum->known & plan->stale & plan->wanted;

	datum->known &= ~plan->stale;
	if (fault && plan->mirrors)
		read_mirrors(frame->state, plan, datum);
	if (fault == FAULT_BELOW_COPY && plan->slot < 0 && plan->slot >= -2 * (int64_t)RED_ZONE)
		return GAP_RED_ZONE;
	return is_doubted ? GAP_DOUBTFUL : gap_of(reader, fault);
}

/* Keeps only the bytes that are not padding. A struct counts as available if any of its members is. */
static void settle(const struct data_type *type, uint32_t wanted, struct value_reading *reading)
{
	struct datum *datum = &reading->datum;

	datum->known &= wanted;
	for (size_t i = 0; i < DATUM_SIZE; i++)
		datum->bytes[i] = datum->known >> i & 1 ? datum->bytes[i] : 0;
	if (datum->known == wanted || (datum->known && type->kind == DATA_STRUCT))
		reading->gap = GAP_NONE;
	if (!reading->gap && type->kind >= DATA_STRUCT)
		value_clear_spare_bits(type, datum);
}

static bool differs_from_passed(const struct value_reader *reader, const struct passing *passing, size_t size,
				const struct datum *datum)
{
	const struct location_frame *frame = &reader->callers.frames[0].location;
	struct entry_query query = { passing_register(&passing->location) };
	struct datum passed = { 0 };
	uint64_t value;

	if (query.register_number == NO_ID || passing->is_indirect ||
	    frame->entry_value(frame->context, query, &value))
		return false;
	datum_set(&passed, 0, size, value);
	return memcmp(passed.bytes, datum->bytes, DATUM_SIZE) != 0;
}

struct error *value_read_parameter(struct value_reader *reader, const struct point_scope *scope,
				   uint32_t index, struct value_reading *reading)
{
	struct value_callers *callers = &reader->callers;
	const struct point_parameter *plan = &scope->parameters[index];
	const struct parameter *parameter = &scope->routine->parameters[index];
	const struct passing *passing = scope->routine->host ? NULL : &reader->point->body->passings[index];
	size_t size = parameter->type->size;

	*reading = (struct value_reading){ !plan->wanted       ? GAP_TYPE
					   : plan->is_unpassed ? GAP_OPTIMISED_OUT
							       : reader->gap };
	if (reading->gap)
		return NULL;
	callers->used_call_site = false;
	if (!passing || !callers->is_at_entry)
		reading->gap = read_current(reader, plan, size, &reading->datum);
	else if (passing->location.kind || !parameter->is_kept)
		reading->gap = gap_of(reader, read_passed(reader, passing, size, &reading->datum));
	else
		reading->gap = GAP_CONVENTION;
	settle(parameter->type, plan->wanted, reading);
	reading->is_from_caller = !reading->gap && callers->used_call_site;
	if (!reading->gap && passing && !callers->is_at_entry)
		reading->is_assigned =
			plan->is_assigned || (parameter->type->kind <= DATA_POINTER &&
					      differs_from_passed(reader, passing, size, &reading->datum));

	struct error *error = callers->error;

	callers->error = NULL;
	return error;
}

struct value_reading value_read_register(const struct value_reader *reader, uint32_t number)
{
	struct value_reading reading = { reader->gap };
	uint64_t value;

	if (frame_state_register(&reader->callers.leaf, number, &value))
		reading.gap = GAP_NO_REGISTER;
	else
		datum_set(&reading.datum, 0, sizeof(value), value);
	return reading;
}

struct value_reading value_read_result(const struct value_reader *reader, const struct data_type *type)
{
	struct value_reading reading = value_read_register(reader, 0);

	if (type->kind == DATA_FLOAT)
		return (struct value_reading){ GAP_VECTOR_REGISTER };
	if (type->kind == DATA_UNKNOWN || type->kind > DATA_POINTER || type->size > sizeof(uint64_t))
		return (struct value_reading){ GAP_CONVENTION };
	settle(type, value_shown_bytes(type), &reading);
	return reading;
}
