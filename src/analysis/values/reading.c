#include "analysis/values/reading.h"

#include <linux/hw_breakpoint.h>

#include "image/code.h"

enum {
	RED_ZONE = 128,
	DIRECT_CALL_SIZE = 5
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
	reader->capture = capture_of_sample(sample);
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
	enum value_gap gap = value_gap_of_fault(fault);

	return gap == GAP_NOT_COPIED || gap == GAP_ENTRY_VALUE ? reader->stack_gap ?: gap : gap;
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
	reading->gap = read_current(reader, plan, size, &reading->datum);
	if (plan->has_variants) {
		struct hit_state state = { reader->point->binary->image, &callers->frames[0].location,
					   &reader->capture };

		TRY(value_reading_describe(
			&state,
			&(struct value_place){ parameter->type, reading->gap, .datum = reading->datum },
			&reader->scratch, reading));
	} else {
		value_reading_settle(parameter->type, plan->wanted, reading);
	}
	reading->is_from_caller = !reading->gap && callers->used_call_site;
	if (!reading->gap && passing)
		reading->is_assigned =
			plan->is_assigned || (parameter->type->kind <= DATA_POINTER &&
					      differs_from_passed(reader, passing, size, &reading->datum));

	struct error *error = callers->error;

	callers->error = NULL;
	return error;
}

struct error *value_read_planned(struct value_reader *reader, const struct call_plan *plan,
				 const struct call_value *value, struct value_reading *reading)
{
	struct value_callers *callers = &reader->callers;
	struct location_frame frame = callers->frames[0].location;

	*reading = (struct value_reading){ reader->gap, .contents_gap = reader->gap };
	if (reader->gap)
		return NULL;
	callers->used_call_site = false;
	call_plan_set_frame(plan, callers->sample->ip, &reader->capture, &frame);
	TRY(call_value_read(value,
			    &(struct hit_state){ plan->image, &frame, &reader->capture, plan->max_string },
			    &reader->scratch, reading));
	if (reading->gap == GAP_NOT_COPIED || reading->gap == GAP_ENTRY_VALUE)
		reading->gap = reader->stack_gap ?: reading->gap;
	reading->is_from_caller = !reading->gap && callers->used_call_site;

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
